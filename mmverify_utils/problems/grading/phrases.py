"""Read an answer out of one phrase or one sentence."""

import re

from mmverify_utils.problems.grading import options
from mmverify_utils.problems.grading.statements import LONGEST_ANSWER
from mmverify_utils.problems.grading.values import NUMBER_WORD, QUANTITY, ROUGHLY, Value, parse, rounds_to

# A refusal or a hedge is the last word: no earlier answer stands in for it.
WITHHELD = Value("", "")

REFUSAL = re.compile(
    r"\b(?:(?:can ?not|can't|unable to|impossible to|not possible to) (?:be )?(?:\w+ly )?"
    r"(?:see|determin|answer|provid|help|tell|solv|calculat|comput|process|say|find|read|identif|give)"
    r"|(?:not|\w+n't) (?:provide|give|contain|have) (?:\w+ ){0,2}information|(?:enough|sufficient|insufficient|no) info"
    r"|not sure|(?:not|don't) know|none of (?:the|these)|not (?:among|one of|in|listed in) the (?:\w+ )?(?:option|choice))"
    r"|^(?:unknown|unclear|undetermined|n/a)$|无法|不能确定",
    re.IGNORECASE,
)
YES_NO = re.compile(
    r"(?:(?:so|therefore|thus|hence|(?:based on|according to) the \w+),? )?"
    r"(yes|no|true|false|是的|不是)(?:$|[,.!:;]| -)(?! (?:I|we) can)",
    re.IGNORECASE,
)
_VERB = (
    r"\b(?:is|are|was|were|be|equals?|has|have|had|needs?|gets?|gives?|costs?|leaves|total of)\b:?|'s\b|[是为有]|等于"
)
CLAUSE = re.compile(rf"{_VERB}|\b(?:I(?=['’]| (?!and)[a-z])|[Ww]e|[Ll]et|you|me|[Ss]orry|[Ss]ure)\b")
_ADVERB = re.compile(r"^(?:(?:therefore|thus|then|indeed|still|clearly|simply|actually|(?:most )?likely|probably),? )+")
_ABOUT_THE_ANSWER = re.compile(
    r"(?:not|(?:in)?correct|wrong|helpful|in|as|an? (?:\w+ )?(?:number|integer)|\w+ed (?:to|by|on|in|as|from|with))\b|<\w"
)
_REASON = re.compile(
    r",? (?:because|since|which|where|when|so that|as (?:the|it|shown)|rounded)\b|: (?<=[a-z]: )(?=\d+ [a-z]+ [a-z])|, ?(?:(?:not|as|so|but|i\.e|the|with)\b|因)"
    r"|(?<=[\w°%}]) \((?=[^()]*\)$)(?!or\b)(?=\d|[a-zA-Z]{2})"
)
_HEDGE = re.compile(r",? \(?or(?: maybe| possibly| perhaps)? |, (?:maybe|possibly|perhaps) |或者?是?", re.IGNORECASE)
_VAGUE = re.compile(r"(?:either|between|maybe|perhaps) |[\d.]+ to [\d.]+", re.IGNORECASE)
_UPSHOT = re.compile(
    r".*(?:, so|which means|which is(?= \d)|, then|所以|因此)|(?:If|Since|As|Given|When|After|To|In|Based|Rounded)\b.*?, "
)
_FIGURE = re.compile(
    rf"(?P<verb>(?:{_VERB}|[=≈]) ?(?:an? )?{ROUGHLY})?(?<![a-zA-Z\d_^{{.∠])(?<!\w-)"
    rf"(?P<figure>\d+(?::[\d.]*\d)+(?: ?[AaPp]\.? ?[Mm]\b)?|[\[(]-?[\d.]+(?:, ?-?[\d.]+)+[\])]"
    rf"|(?=(?:(?<=[a-z=] )- |[-(]{{0,3}})(?:\.?\d|\\frac|\\sqrt|\\pi))(?>{QUANTITY})|\b(?i:{NUMBER_WORD})\b|(?<=here are )no\b"
    r"|[零两一二三四五六七八九十]+(?=个))(?P<unit>%|°| ?(?:percent|thousand|[mb]illion|[cmk]?m)\b|(?<! )[a-z]\b)?"
)
_CIRCUMSTANCE = re.compile(
    r"\b(?:than|[Ii]n|at|from|for|after|between|above|below|over|under|least|most|[Ss]tep|[Ff]igure|[Tt]he|out of|[Tt]o|per) $"
)
_ALTERNATIVE = re.compile(r"(?: ?[a-z]+)? ?(?:or|to|或) ?(?=[\d\\])")
_NAME = re.compile(r"\b(?:is|are) ((?:[A-Z][a-z]*(?:,? and |,? |$))+)$")


def read_phrase(phrase: str, choices: tuple[str, ...], precision: int | None, boxed: bool = False) -> Value | None:
    """Read the words that follow "the answer is". None if they turn out not to be an answer."""
    if len(phrase) > LONGEST_ANSWER:
        return WITHHELD
    phrase = _ADVERB.sub("", phrase)
    if option := options.quoted(phrase, choices):
        return option
    claim = _REASON.split(phrase, maxsplit=1)[0]
    if boxed and not options.letter(claim) and parse(claim).number is None:
        claim = phrase
    first, *others = _HEDGE.split(claim)
    option = options.named(first, choices)
    if option and not any(options.named(other, choices) for other in others):
        return option if len({option, *options.marked(claim, choices)}) == 1 else parse(claim)
    if others and not all(re.search(r"[=<>]|\\[lg]e", part) for part in (first, *others)):
        return _agreed([first, *others], choices, precision)
    if REFUSAL.search(claim) or _VAGUE.match(claim):
        return WITHHELD
    if word := YES_NO.match(claim):
        return parse(word[1])
    if not any(map(str.isalnum, claim)) or "\\boxed" in claim or (not boxed and _ABOUT_THE_ANSWER.match(claim)):
        return None
    value = parse(claim, precision)
    if option := options.equal(value, choices) or options.only(options.marked(phrase, choices)):
        return option if choices or value.number is None else value
    if value.number is not None or boxed:
        return value
    if CLAUSE.search(claim):
        return read_sentence(phrase, choices, precision)
    if len(re.findall("[a-z]{2,}", claim)) > 3 and not value.symbolic and not value.key.startswith("{"):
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
    in_words = bool(choices) and not any(re.search(r"[\d\\π]", choice) for choice in choices)
    upshot = _UPSHOT.match(sentence)
    for claim in (sentence[upshot.end() :], sentence) if upshot else (sentence,):
        for part in dict.fromkeys((_REASON.split(claim, maxsplit=1)[0], claim)):
            if cited := options.mentioned(part, choices):
                return options.only(cited)
            if not in_words and (value := _formula(part, precision) or _figure(part, precision)):
                return value
    name = _NAME.search(sentence)
    value = read_phrase(name[1], choices, precision, boxed=True) if name else None
    return value if not choices or value in options.options(choices) else None


def _formula(claim: str, precision: int | None) -> Value | None:
    """An expression or a list of numbers that ends the sentence."""
    *lead, tail = re.split(r"\b(?:is|are)\b:? ", claim)
    if not lead or re.search(r"[A-Z∠]|angle|\b(?<!\\)(?!and|sin|cos|tan|log)[a-z]{3}|boxed", tail):
        return None
    value = parse(tail, precision)
    return value if value.symbolic or value.key.startswith("{") else None


def _figure(claim: str, precision: int | None) -> Value | None:
    """The number after the last verb or equals sign, or else the only one that is not a date, a bound or the like."""
    found = [figure for figure in _FIGURE.finditer(claim) if not options.denied(claim, figure)]
    asserted = [figure for figure in found if figure["verb"]]
    asserted = asserted or [figure for figure in found if not _CIRCUMSTANCE.search(claim[: figure.start()][-10:])]
    if not asserted or re.search(r"(?:[+*/^] ?|\S\()$", asserted[-1][0]):  # or only the start of a formula
        return None
    last, value = asserted[-1], _value(asserted[-1], precision)
    if other := _ALTERNATIVE.match(claim, last.end()):
        second = _FIGURE.match(claim, other.end())
        return value if second and rounds_to(value, _value(second, precision)) else WITHHELD
    if len(asserted) > 1:
        between = claim[asserted[-2].end() : last.start()]
        if _HEDGE.search(f" {between} "):
            return WITHHELD
        if last["verb"] and "≈" in last["verb"] and not between.strip():
            return parse(claim[asserted[-2].start("figure") : last.end()], precision)
        if not last["verb"] or (re.search(r"\b(?:and|while)\b", between) and "=" not in last["verb"]):
            return None
    return value


def _value(figure: re.Match[str], precision: int | None) -> Value:
    text = figure["figure"].rstrip("(+-*/ ")
    text = text.rstrip(")") if "(" not in text and "[" not in text else text
    return parse("0" if text == "no" else text + (figure["unit"] or ""), precision)


def _agreed(parts: list[str], choices: tuple[str, ...], precision: int | None) -> Value:
    """Alternatives are an answer only when they are the same one, as in "1/4 or 25%"."""
    first, *others = (options.named(part, choices) or parse(part.strip(") "), precision) for part in parts)
    same = all(first in (other, options.equal(other, choices)) or rounds_to(first, other) for other in others)
    return first if same else WITHHELD
