"""Find the option that a phrase names, by its letter or by its text. Never the nearest one."""

import re
from functools import lru_cache
from string import ascii_uppercase

from mmverify_utils.problems.grading.markup import plain
from mmverify_utils.problems.grading.values import Value, parse

# "A" and "I" are also words, so a letter needs brackets, punctuation or the word "option".
_LETTER = re.compile(
    r"(?:(?i:(?:the )?(?:option|choice|letter)|选项) ?)?"
    r"(?:[(\[] ?([A-Za-z]) ?[)\]](?![(\w]*[-+^=])|([A-Za-z])$|([A-Z])(?=[.:)](?![A-Z]\.)| \(| - \D|, (?!.\b)|[一-鿿]))"
    r"|(?i:option|choice) ([A-Z])\b"
)
_LETTER_THEN_TEXT = re.compile(r"([A-Z]),? (.+)")
_MARKED = re.compile(r"(?<![\w\\])\(([A-Z])\)|(?:\b[Oo]ption|\b[Cc]hoice|选项) ?\(?([A-Z])(?![A-Za-z])")
_NEGATED = re.compile(r"(?:\bnot|n't|\bnor|\bthan|不是?) ?(?:be |an? |the )?$")


@lru_cache(maxsize=1024)
def options(choices: tuple[str, ...]) -> tuple[Value, ...]:
    """Each option as an answer. Its key is its whole text, which keeps "5 cm" apart from "5 m"."""
    return tuple(Value("option " + _squeeze(plain(choice)), choice) for choice in choices)


def lettered(letter: str, choices: tuple[str, ...]) -> Value:
    """The option with this letter, or the letter itself where there is none."""
    index = ascii_uppercase.index(letter.upper())
    return options(choices)[index] if index < len(choices) else parse(letter.upper())


def named(phrase: str, choices: tuple[str, ...]) -> Value | None:
    """The option that is this phrase, or whose letter opens it. The letter wins over any text after it."""
    if exact := _only([option for option in options(choices) if option.key == "option " + _squeeze(phrase)]):
        return exact
    if letter := _LETTER.match(phrase):
        return lettered(letter[letter.lastindex or 0], choices)
    if (both := _LETTER_THEN_TEXT.fullmatch(phrase)) and lettered(both[1], choices) == equal(parse(both[2]), choices):
        return lettered(both[1], choices)
    return None


def equal(value: Value, choices: tuple[str, ...]) -> Value | None:
    """The one option with this value, however it is written."""
    return _only([option for option in options(choices) if _meaning(option).matches(value)])


def marked(sentence: str, choices: tuple[str, ...]) -> list[Value]:
    """The options that a sentence cites by letter."""
    return [
        lettered(found[1] or found[2], choices) for found in _MARKED.finditer(sentence) if not denied(sentence, found)
    ]


def mentioned(sentence: str, choices: tuple[str, ...]) -> list[Value]:
    """The options whose words a sentence uses. "Quarter past" does not also mention "quarter"."""
    found, rest = [], sentence.casefold()
    for option in sorted(options(choices), key=lambda option: -len(option.text)):
        words = _meaning(option).text.casefold()
        if len(words) < 2 or words not in rest or words in ("yes", "no") or _meaning(option).number is not None:
            continue
        pattern = re.compile(rf"(?<![a-z\d-]){re.escape(words)}(?:[sd]|ed)?(?![a-z\d])")
        if any(not denied(rest, use) for use in pattern.finditer(rest)):
            found.append(option)
        rest = pattern.sub("|", rest)
    return found


def denied(sentence: str, found: re.Match[str]) -> bool:
    return bool(_NEGATED.search(sentence[max(0, found.start() - 12) : found.start()]))


def _only(found: list[Value]) -> Value | None:
    return found[0] if len({option.key for option in found}) == 1 else None


@lru_cache(maxsize=4096)
def _meaning(option: Value) -> Value:
    return parse(plain(option.text))


def _squeeze(text: str) -> str:
    return re.sub(r"(?<!\d) | (?!\d)", "", text.casefold())
