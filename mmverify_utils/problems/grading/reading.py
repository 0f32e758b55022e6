"""Decide what a response's final answer is, without seeing the gold answer."""

import re

from mmverify_utils.problems.grading import options
from mmverify_utils.problems.grading.markup import plain, visible
from mmverify_utils.problems.grading.phrases import read_phrase
from mmverify_utils.problems.grading.prose import read_prose
from mmverify_utils.problems.grading.statements import statements
from mmverify_utils.problems.grading.values import WITHHELD, Value

_SECOND_THOUGHT = re.compile(r"\b(?:wait|actually|however|but|mistake|correction|instead|recheck\w*)\b|不对", re.I)
_RETRACTION = re.compile(
    r"\b(?:I (?:made an? (?:mistake|error)|mis(?:counted|read|calculated)|was wrong)|[Tt]hat(?:'s| is| was) wrong"
    r"|Correction:|(?:Actually|[Ww]ait|No),(?: no,)?(?= it(?:'s| is| should be) ))"
)


def final_answer(response: str, choices: tuple[str, ...], precision: int | None) -> Value | None:
    text = visible(response)
    value, position = _stated(text, choices, precision)
    if value is None:
        value = read_prose(text, choices, precision)
    elif retraction := _RETRACTION.search(text, position):
        value = read_prose(text[retraction.end() :], choices, precision) or value
    return None if value is None or value is WITHHELD else options.equal(value, choices) or value


def _stated(text: str, choices: tuple[str, ...], precision: int | None) -> tuple[Value | None, int]:
    """The last answer that is stated outright, and where."""
    working: tuple[Value | None, int] = (None, 0)
    for position, statement, boxed in statements(text):
        phrase = plain(statement)
        if not (value := read_phrase(phrase, choices, precision, boxed)):
            continue
        chosen = options.letter(phrase) or (options.wordy(choices) and value in options.options(choices))
        if working[0] is None:
            working = (value, position)
            # A box, or a number among options in words, may be only the working behind an option chosen earlier.
            if chosen or not ((boxed and choices) or (value.number is not None and options.wordy(choices))):
                break
        elif not boxed:
            return (value, position) if chosen and not _SECOND_THOUGHT.search(text, position, working[1]) else working
    return working
