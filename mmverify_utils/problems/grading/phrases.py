"""Read an answer out of one phrase or one sentence."""

import re

from mmverify_utils.problems.grading import options
from mmverify_utils.problems.grading.figures import HEDGE, VERB, find_figure
from mmverify_utils.problems.grading.statements import LONGEST_ANSWER
from mmverify_utils.problems.grading.values import WITHHELD, Value, parse, rounds_to

REFUSAL = re.compile(
    r"\b(?:(?:can ?not|can't|unable to|impossible to|not possible to) (?:be )?(?:\w+ly )?"
    r"(?:see|determin|answer|provid|help|tell|solv|calculat|comput|process|say|find|read|identif|give)"
    r"|(?:not|\w+n't) (?:provide|give|contain|have) (?:\w+ ){0,2}information|(?:enough|(?:in)?sufficient|no) info"
    r"|not sure|no (?:idea|clue)"
    r"|(?:not|don't) know|none of (?:the|these)|not (?:among|one of|in) the (?:\w+ )?(?:option|choice))"
    r"|^(?:unknown|unclear|undetermined|n/a)$|无法|不能确定",
    re.IGNORECASE,
)
YES_NO = re.compile(
    r"(?:(?:(?:.*, )?so|therefore|thus|hence|(?:based on|according to) the \w+),? )?"
    r"(yes|no|true|false|是的|不是)(?:$|[,.!:;]| -| (?:it|they|there|the)\b)(?! (?:I can|we can|or |maybe ))",
    re.IGNORECASE,
)
CLAUSE = re.compile(rf"{VERB}|\b(?:I(?='| (?!and)[a-z])|[Ww]e|[Ll]et|you|me|[Ss]orry|[Ss]ure)\b")
_ADVERB = re.compile(r"^(?:(?:therefore|thus|then|indeed|still|most|clearly|simply|definitely|likely|probably),? )+")
# "The answer is rounded to two places" speaks of the answer without giving it.
_ABOUT_THE_ANSWER = re.compile(
    r"(?:not|(?:in)?correct|wrong|helpful|in|as|an? (?:\w+ )?(?:number|integer)|\w+ed (?:to|by|on|in|as|from|with))\b"
)
# Where an answer ends and remarks on it begin. A stated answer comes first, so more can be cut after one.
_REMARK = re.compile(
    r",? (?:because|since|which|that|where|when|with|as (?:the|it|shown)|rounded|at(?= \w ?=))\b"
    r"|, ?(?:(?:not|as|i\.e)\b|因)"
    r"|: (?<=[a-z]: )(?=\d+ [a-z]+ [a-z])|(?<=[\w°%}]) \((?=[^()]*\)$)(?!or\b)(?=\d|[a-zA-Z]{2})"
)
_AFTER_ANSWER = re.compile(rf"{_REMARK.pattern}|, (?:so|but|the)\b|; [a-z]{{2}}| - [a-zA-Z]{{3}}")
_VAGUE = re.compile(r"(?:either|between|maybe|perhaps) |[\d.]+ to [\d.]+", re.IGNORECASE)
_PREMISE = re.compile(
    r".*(?:, so|which means|which is(?= \d)|, then|所以|因此)|(?:If|Since|As|Given|When|After|To|In|Based)\b.*?, "
)
_NAME = re.compile(r"\b(?:is|are|it's) ((?:[A-Z][a-z]*+(?:,? and |,? |$))+)$")


def read_phrase(phrase: str, choices: tuple[str, ...], precision: int | None, boxed: bool = False) -> Value | None:
    """Read the words that follow "the answer is". None if they turn out not to be an answer."""
    if len(phrase) > LONGEST_ANSWER:
        return WITHHELD
    phrase = _ADVERB.sub("", phrase)
    if option := options.quoted(phrase, choices):
        return option
    claim = _AFTER_ANSWER.split(phrase, maxsplit=1)[0]
    if boxed and not options.letter(claim) and parse(claim).number is None:
        claim = phrase
    if word := YES_NO.match(claim):
        return parse(word[1])
    first, *others = HEDGE.split(claim)
    option = options.named(first, choices)
    if option and not any(options.named(other, choices) for other in others):
        return option if len({option, *options.marked(claim, choices)}) == 1 else parse(claim)
    if others and not all(re.search(r"[=<>]|\\[lg]e", part) for part in (first, *others)):
        return _agreed([first, *others], choices, precision)
    if REFUSAL.search(claim) or _VAGUE.match(claim):
        return WITHHELD
    if not any(map(str.isalnum, claim)) or "\\boxed" in claim or (not boxed and _ABOUT_THE_ANSWER.match(claim)):
        return None
    value = parse(claim, precision)
    if option := options.equal(value, choices) or options.only(options.marked(phrase, choices)):
        return option if choices or value.number is None else value
    if value.number is not None or boxed:
        return value
    if CLAUSE.search(claim):
        return read_sentence(phrase, choices, precision)
    if len(re.findall("[a-z]{2,}", claim)) > 3 and not value.symbolic and not value.several:
        return read_sentence(phrase, choices, precision) or value
    return options.only(options.mentioned(claim, choices)) or value


def read_sentence(sentence: str, choices: tuple[str, ...], precision: int | None) -> Value | None:
    """The option, number or name that a sentence asserts. None if it asserts none, or several."""
    if cited := options.marked(sentence, choices):
        return options.only(cited)
    if word := YES_NO.match(sentence):
        return parse(word[1])
    if REFUSAL.search(sentence):
        return options.only([o for o in options.mentioned(sentence, choices) if REFUSAL.search(o.text)]) or WITHHELD
    premise = _PREMISE.match(sentence)
    for claim in (sentence[premise.end() :], sentence) if premise else (sentence,):
        for part in dict.fromkeys((_REMARK.split(claim, maxsplit=1)[0], claim)):
            if cited := options.mentioned(part, choices):
                return options.only(cited)
            if not options.wordy(choices) and (value := find_figure(part, precision, needs_verb=part != claim)):
                return value
    name = _NAME.search(sentence)
    value = read_phrase(name[1], choices, precision, boxed=True) if name else None
    return value if not choices or value in options.options(choices) else None


def _agreed(parts: list[str], choices: tuple[str, ...], precision: int | None) -> Value:
    """Alternatives are an answer only when they are the same one, as in "1/4 or 25%"."""
    first, *others = (options.named(part, choices) or parse(part.strip(") "), precision) for part in parts)
    same = all(first in (other, options.equal(other, choices)) or rounds_to(first, other) for other in others)
    return first if same else WITHHELD
