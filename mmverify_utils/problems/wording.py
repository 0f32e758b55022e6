"""Taking apart the hints, option lists and letters that data sets write into questions and answers."""

import re
from collections.abc import Sequence
from fractions import Fraction
from string import ascii_uppercase as LETTERS

_PREAMBLE = re.compile(r"\s*(?:<image>\s*)?(?:Hint: Please answer.*\n\s*)?(?:Question:\s*)?")
_HEADING = re.compile(r"(?im)^[ \t]*(?:choices?|options?)[ \t]*[:：]?[ \t]*\n")
_LABEL = re.compile(r"(?m)^[ \t]*(?:\(([A-Z])\)|([A-Z])[.:：)])")
_LETTER = re.compile(r"(?i)(?:option )?\(?([A-Z])(?:[.:)]\.?\s*(.*))?")
_CLOSING = re.compile(r"(?i)(?:the )?(?:final )?answer(?: is|:)")


def without_hint(text: str) -> str:
    """The question, without the image marker and the instruction about the answer's form."""
    return _PREAMBLE.sub("", text, count=1).strip().removesuffix("<image>").strip()


def split_options(text: str) -> tuple[str, tuple[str, ...]]:
    """The question and the options listed under it; the whole text unless their letters run A, B, C…"""
    if headings := list(_HEADING.finditer(text)):
        before, *parts = _LABEL.split(text[headings[-1].end() :])
        letters = "".join(a or b for a, b in zip(parts[::3], parts[1::3], strict=True))
        if not before.strip() and len(letters) > 1 and letters == LETTERS[: len(letters)]:
            return text[: headings[-1].start()].strip(), tuple(option.strip() for option in parts[2::3])
    return text, ()


def without_labels(choices: tuple[str, ...]) -> tuple[str, ...]:
    """("A. 3", "B. 4") is ("3", "4"): prompts add their own letters."""
    _, options = split_options("\n".join(("Choices:", *choices)))
    return options if len(options) == len(choices) and all(options) else choices


def option_by_letter(answer: str, choices: Sequence[str]) -> str | None:
    """The option that "B", "(b)" or "B. 4" names."""
    if (named := _LETTER.fullmatch(answer)) and (index := LETTERS.find(named[1].upper())) in range(len(choices)):
        return choices[index] if not named[2] or named[2] == choices[index] else None
    return None


def option_by_text(answer: str, choices: Sequence[str]) -> str | None:
    """The option that is `answer`, but for letter case or the spelling of a number."""
    return answer if answer in choices else next((c for c in choices if _value(c) == _value(answer)), None)


def steps(solution: str) -> tuple[str, ...]:
    """A solution's lines, without a closing line that only states the answer."""
    lines = [line.strip() for line in solution.splitlines() if line.strip()]
    return tuple(lines[:-1] if lines and _CLOSING.match(lines[-1]) else lines)


def _value(text: str) -> Fraction | str:
    return Fraction(text) if re.fullmatch(r"[-+]?\d{1,30}(\.\d{1,30}|/[1-9]\d{0,30})?", text) else text.casefold()
