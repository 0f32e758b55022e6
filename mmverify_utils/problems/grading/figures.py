"""Pick out the number or formula that a clause asserts, among the others that it holds."""

import re

from mmverify_utils.problems.grading.options import denied
from mmverify_utils.problems.grading.values import NUMBER_WORD, QUANTITY, ROUGHLY, WITHHELD, Value, parse, rounds_to

VERB = r"\b(?:is|are|was|were|be|equals?|has|have|had|needs?|gets?|gives?|costs?|total of)\b:?|'s\b|[是为有]|等于"
HEDGE = re.compile(r",? \(?or(?: maybe| possibly| perhaps)? |, (?:maybe|possibly|perhaps) |或者?是?", re.IGNORECASE)
_FIGURE = re.compile(
    rf"""(?P<verb>(?:{VERB}|[=≈])\ ?(?:an?\ )?(?-x:{ROUGHLY}))?
    (?<![a-zA-Z\d_^{{.∠])(?<!\w-)                                      # not part of a name, such as x_1 or GPT-4
    (?P<figure>
        \d+(?::[\d.]*\d)+(?:\ ?[AaPp]\.?\ ?[Mm]\b)?                    # a time or a ratio
      | [\[(]-?[\d.]+(?:,\ ?-?[\d.]+)+[\])]                            # a point or a list
      | (?=(?:(?<=[a-z=]\ )-\ |[-(]{{0,3}})(?:\.?\d|\\frac|\\sqrt|\\pi))(?>{QUANTITY})
      | \b(?i:{NUMBER_WORD})\b | (?<=here\ are\ )no\b | [零两一二三四五六七八九十]+(?=个)
    )
    (?P<unit>[%°] | \ ?(?:percent|thousand|[mb]illion|[cmk]?m)\b | (?<!\ )[a-z]\b)?""",
    re.VERBOSE,
)
_CIRCUMSTANCE = re.compile(
    r"\b(?:than|in|at|from|for|after|between|above|below|over|under|least|most|step|figure|the|out of|to|per) $",
    re.IGNORECASE,
)
_ALTERNATIVE = re.compile(r"(?: ?[a-z]+)? ?(?:or|to|或) ?(?=[\d\\])")
_NOT_FORMULA = re.compile(r"[A-Z∠]|angle|boxed|\b(?<!\\)(?!and|sin|cos|tan|log)[a-z]{3}")
_UNFINISHED = re.compile(r"(?:[+*/^] ?|\S\()$")


def find_figure(clause: str, precision: int | None, needs_verb: bool) -> Value | None:
    """The number after the last verb or equals sign, or else the only one that is not a date, a bound or the like."""
    *lead, tail = re.split(r"\b(?:is|are)\b:? ", clause)
    if lead and not _NOT_FORMULA.search(tail) and ((value := parse(tail, precision)).symbolic or value.several):
        return value
    found = [figure for figure in _FIGURE.finditer(clause) if not denied(clause, figure)]
    asserted = [figure for figure in found if figure["verb"]]
    if not asserted and not needs_verb:
        asserted = [figure for figure in found if not _CIRCUMSTANCE.search(clause[: figure.start()][-10:])]
    if not asserted or _UNFINISHED.search(asserted[-1][0]):
        return None
    last, value = asserted[-1], _value(asserted[-1], precision)
    if other := _ALTERNATIVE.match(clause, last.end()):
        second = _FIGURE.match(clause, other.end())
        return value if second and rounds_to(value, _value(second, precision)) else WITHHELD
    if len(asserted) > 1:
        between, verb = clause[asserted[-2].end() : last.start()], last["verb"] or ""
        if HEDGE.search(f" {between} "):
            return WITHHELD
        if "≈" in verb and not between.strip():
            return parse(clause[asserted[-2].start("figure") : last.end()], precision)
        if not verb or (re.search(r"\b(?:and|while)\b", between) and "=" not in verb):
            return None
    return value


def _value(figure: re.Match[str], precision: int | None) -> Value:
    text = figure["figure"].rstrip("(+-*/ ")
    text = text.rstrip(")") if "(" not in text and "[" not in text else text
    return parse("0" if text == "no" else text + (figure["unit"] or ""), precision)
