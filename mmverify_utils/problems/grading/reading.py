"""Decide what a response's final answer is, without seeing the gold answer."""

import re

from mmverify_utils.problems.grading import options
from mmverify_utils.problems.grading.markup import plain, visible
from mmverify_utils.problems.grading.statements import LONGEST_ANSWER, SENTENCE_END, statements
from mmverify_utils.problems.grading.values import NUMBER_WORD, QUANTITY, ROUGHLY, Value, parse, rounds_to

# A refusal or a hedge is the last word: no earlier answer stands in for it.
WITHHELD = Value("", "")

_REFUSAL = re.compile(
    r"\b(?:can ?not|can't|unable to|impossible to|not possible to) (?:be )?(?:\w+ly )?"
    r"(?:see|determin|answer|provid|help|tell|solv|calculat|comput|process|say|find|read|identif|give)"
    r"|\b(?:not|n't) (?:provide|give|contain|have) (?:\w+ ){0,2}information|\b(?:enough|sufficient|insufficient) info"
    r"|\bnot sure|\b(?:not|don't) know|^(?:unknown|unclear|undetermined|n/a)$|\bnone of (?:the|these)"
    r"|\bnot (?:among|one of|in|listed in) the (?:\w+ )?(?:option|choice)|无法|不能确定",
    re.IGNORECASE,
)
_ABOUT_THE_ANSWER = re.compile(
    r"(?:not|(?:in)?correct|wrong|helpful|in|as|an? (?:\w+ )?(?:number|integer)|\w+ed (?:to|by|on|in|as|from|with))\b"
)
_REASON = re.compile(
    r",? (?:because|since|which|where|when|so that|as (?:the|it|shown)|rounded)\b|,(?: ?(?:not|as|so|but|i\.e|the)\b|因)"
    r"|(?<=[\w°%}]) \((?=[^()]*\)$)(?!or\b)(?=\d|[a-zA-Z]{2}|[A-Z]\))"
)
_HEDGE = re.compile(r",? \(?or(?: maybe| possibly| perhaps)? |或者?是?")
_VAGUE = re.compile(r"(?:either|between|maybe|perhaps) ", re.IGNORECASE)
_YES_NO = re.compile(r"(yes|no|true|false|是的|不是)(?:$|[,.!:;]| -)", re.IGNORECASE)
_VERB = r"\b(?:is|are|was|were|be|equals?|has|have|had|needs?|gets?|gives?|costs?)\b:?|[=≈]|[是为有]|等于"
_CLAUSE = re.compile(_VERB.replace("[=≈]|", "") + r"|\b(?:I|[Ww]e|[Ll]et|you|me|[Ss]orry|[Ss]ure)\b")
_FIGURE = re.compile(
    rf"(?P<verb>(?:{_VERB}) ?{ROUGHLY})?(?<![a-zA-Z\d_^{{.])"
    rf"(?P<figure>\d+(?::\d+)+(?: ?[AaPp]\.?[Mm])?|\[[-\d., ]+\]|(?=[-(]*(?:\.?\d|\\frac|\\sqrt|\\pi))(?>{QUANTITY})"
    rf"|\b(?i:{NUMBER_WORD})\b)(?P<unit>%| ?(?:percent|thousand|[mb]illion|[cmk]?m)\b|(?<! )[a-z]\b)?"
)
_CIRCUMSTANCE = re.compile(
    r"\b(?:than|in|at|from|for|after|between|above|below|over|under|least|most|[Ss]tep|[Ff]igure|the|nearest|to) $"
)
_CONCLUSION = re.compile(r"\W*(?:therefore|so|thus|hence|in conclusion|finally|this means)\b|所以|因此|故|综上", re.I)
_ASIDE = re.compile(r".*\|.*\||.* \| |\s*(?:\d+|\W*)$|\W*Note\b")
_CUT_OFF = re.compile(r"(?:[-+=/,(×]|\b(?:the|a|of|is|are|and|to|so|by|we|then))$")
_BOLD = re.compile(r"\*\*([^*]{1,80}[^*:]|[^*:])\*\*(?!:)")
_MOST_SENTENCES = 60


def final_answer(response: str, choices: tuple[str, ...], precision: int | None) -> Value | None:
    text = visible(response)
    value = None
    for statement, boxed in statements(text):
        if value := _phrase(plain(statement), choices, precision, exact=boxed):
            break
    else:
        value = _prose(text, choices, precision)
    return None if value is None or value is WITHHELD else options.equal(value, choices) or value


def _phrase(phrase: str, choices: tuple[str, ...], precision: int | None, exact: bool = False) -> Value | None:
    """Read the words that follow "the answer is". None if they turn out not to be an answer."""
    if len(phrase) > LONGEST_ANSWER:
        return WITHHELD
    option = options.named(phrase, choices)
    if option and plain(option.text).casefold() in phrase.casefold() and choices and not _HEDGE.search(phrase):
        return option
    claim = _REASON.split(phrase, maxsplit=1)[0] if not exact or option else phrase
    first, *others = _HEDGE.split(claim)
    if others and not all("=" in part or "<" in part or ">" in part for part in (first, *others)):
        return option if option and _HEDGE.search(option.text) else _agreed([first, *others], choices, precision)
    if option and len({option, *options.marked(claim, choices)}) == 1:
        return option
    if _REFUSAL.search(claim) or _VAGUE.match(claim):
        return WITHHELD
    if word := _YES_NO.match(claim):
        return parse(word[1])
    if not any(map(str.isalnum, claim)) or (not exact and _ABOUT_THE_ANSWER.match(claim)):
        return None
    value = parse(claim, precision)
    if value.number is not None or options.equal(value, choices):
        return value
    if _CLAUSE.search(claim) and not exact:
        return _sentence(claim, choices, precision)
    return (
        options.named(claim, choices)
        if not option and options.named(claim, choices)
        else (_one(options.mentioned(claim, choices)) or value)
    )


def _agreed(parts: list[str], choices: tuple[str, ...], precision: int | None) -> Value:
    """Alternatives are an answer only when they are the same one, as in "1/4 or 25%"."""
    first, *others = (options.named(part, choices) or parse(part.strip(") "), precision) for part in parts)
    same = all(first in (other, options.equal(other, choices)) or rounds_to(first, other) for other in others)
    return first if same else WITHHELD


def _prose(text: str, choices: tuple[str, ...], precision: int | None) -> Value | None:
    """With no stated answer, read a bare one, or the sentence that concludes, or else the one that opens."""
    sentences = [part for part in SENTENCE_END.split(text) if not _ASIDE.match(part)]
    if len(text) <= LONGEST_ANSWER:
        whole = plain(text)
        bare = len(sentences) <= 1 and not _CLAUSE.search(whole) and len(re.findall("[a-zA-Z]{3,}", whole)) <= 3
        if (bare and not _CUT_OFF.search(whole)) or options.named(whole, choices):
            return _phrase(whole if bare else plain(text.partition("\n")[0]), choices, precision)
    if not sentences or _CUT_OFF.search(text[-10:]):
        return None
    opening = plain(sentences[0][:LONGEST_ANSWER])
    if word := _YES_NO.match(opening):
        return parse(word[1])
    if choices and (option := options.named(opening, choices)):
        return option
    sentences = [sentence for sentence in sentences[-_MOST_SENTENCES:] if len(sentence) <= LONGEST_ANSWER]
    conclusions = [sentence for sentence in sentences if _CONCLUSION.match(sentence)]
    bold = [sentence for sentence in sentences if _BOLD.search(sentence)]
    for sentence in (*conclusions[-1:], *bold[:1], *reversed(sentences)):
        stressed = _BOLD.findall(sentence)
        if len(stressed) == 1 and (value := _sentence(plain(stressed[0]), choices, precision)):
            return value
        if value := _sentence(plain(sentence), choices, precision):
            return value
    return None


def _sentence(sentence: str, choices: tuple[str, ...], precision: int | None) -> Value | None:
    """The option or the number that a sentence asserts."""
    if cited := options.marked(sentence, choices) or options.mentioned(sentence, choices):
        return _one(cited) or WITHHELD
    if _REFUSAL.search(sentence):
        return WITHHELD
    found = [figure for figure in _FIGURE.finditer(sentence) if not options.denied(sentence, figure)]
    asserted = [figure for figure in found if figure["verb"]][-1:] or [
        figure for figure in found if not _CIRCUMSTANCE.search(sentence[: figure.start()][-10:])
    ]
    if len(asserted) != 1:
        return None
    figure = asserted[0]
    value = parse(figure["figure"].rstrip("(+-*/ ") + (figure["unit"] or ""), precision)
    return value


def _one(values: list[Value]) -> Value | None:
    return values[0] if len({value.key for value in values}) == 1 else None
