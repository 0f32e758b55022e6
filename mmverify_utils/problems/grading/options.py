"""Find the option that a phrase names, by its letter or by its text. Never the nearest one."""

import re
from functools import lru_cache
from string import ascii_uppercase

from mmverify_utils.problems.grading.markup import plain
from mmverify_utils.problems.grading.values import Value, parse

_REJECTED = r"\)? is (?:not|too|wrong|incorrect)"
# "A" and "I" are also words, so a letter needs brackets, punctuation or the word "option".
_LETTER = re.compile(
    r"(?:(?i:(?:the )?(?:option|choice|letter)|选项) ?)?"
    r"(?:[(\[] ?([A-Za-z]) ?[)\]](?![(\w]*[-+^=])|([A-Za-z])(?:$|\))"
    r"|([A-Z])(?= as |[.:](?![A-Z]\.)| ?\((?!x\))| - [a-zA-Z]{2}|, (?!.\b)|[一-鿿]))"
    r"|(?i:option|choice) ([A-Z])\b"
)
_LETTER_THEN_TEXT = re.compile(r"([A-Z])[, ] ?(.+)")
_MARKED = re.compile(
    r"(?<![a-zA-Z\d\\])(?:\(([A-Z])\)|(?:[Oo]ption|[Cc]hoice|choose|pick|选项) ?\(?([A-Z])(?![A-Za-z])"
    rf"|([A-Z])(?= is (?:the )?(?:correct|right answer|answer)|选项|正确))(?!{_REJECTED})"
)
_GLOSSED = re.compile(r"\b([A-Z]) \(([^()]+)\)")
_NEGATED = re.compile(r"(?:\bnot|n't|\bnor|\bthan|不是?) ?(?:be |an? |the )?$")


@lru_cache(maxsize=1024)
def options(choices: tuple[str, ...]) -> tuple[Value, ...]:
    """Each option as an answer. Its key is its whole text, which keeps "5 cm" apart from "5 m"."""
    return tuple(Value(_key(plain(choice)), choice) for choice in choices)


def lettered(letter: str, choices: tuple[str, ...]) -> Value:
    """The option with this letter, or the letter itself where there is none."""
    index = ascii_uppercase.index(letter.upper())
    return options(choices)[index] if index < len(choices) else parse(letter.upper())


def letter(phrase: str) -> str | None:
    """The option letter that opens a phrase."""
    found = _LETTER.match(phrase)
    return found[found.lastindex or 0] if found and not re.match(_REJECTED, phrase[found.end() :]) else None


def quoted(phrase: str, choices: tuple[str, ...]) -> Value | None:
    """The option whose text is this very phrase."""
    # Where the options' own texts are "(a)", "(b)" and so on, a capital in brackets is still a letter.
    key = _key(phrase) if choices and (phrase in choices or not re.fullmatch(r"\([A-Z]\)", phrase)) else ""
    return only([option for option in options(choices) if option.key == key])


def named(phrase: str, choices: tuple[str, ...]) -> Value | None:
    """The option that is this phrase, or whose letter opens it. The letter wins over any text after it."""
    if option := quoted(phrase, choices):
        return option
    if opening := letter(phrase):
        return lettered(opening, choices)
    if (both := _LETTER_THEN_TEXT.fullmatch(phrase)) and lettered(both[1], choices) == equal(parse(both[2]), choices):
        return lettered(both[1], choices)
    return None


def equal(value: Value, choices: tuple[str, ...]) -> Value | None:
    """The one option with this value, however it is written."""
    return only([option for option in options(choices) if _meaning(option).matches(value)])


def marked(sentence: str, choices: tuple[str, ...]) -> list[Value]:
    """The options that a sentence cites by letter."""
    cited = [found[found.lastindex or 0] for found in _MARKED.finditer(sentence) if not denied(sentence, found)]
    cited += [name for name, text in _GLOSSED.findall(sentence) if lettered(name, choices) == quoted(text, choices)]
    return [lettered(name, choices) for name in cited]


def mentioned(sentence: str, choices: tuple[str, ...]) -> list[Value]:
    """The options whose words a sentence uses. "Quarter past" does not also mention "quarter"."""
    found, rest = [], sentence.casefold()
    for option in sorted(options(choices), key=lambda option: -len(option.text)):
        words = _meaning(option).text.casefold()
        words = words.removesuffix("s") if len(words) > 4 else words
        if len(words) < 2 or words not in rest or words in ("yes", "no") or _meaning(option).number is not None:
            continue
        pattern = re.compile(rf"(?<![a-z\d-]){re.escape(words)}(?:[sd]|ed)?(?![a-z\d])")
        if any(not denied(rest, use) for use in pattern.finditer(rest)):
            found.append(option)
        rest = pattern.sub("|", rest)
    return found


def wordy(choices: tuple[str, ...]) -> bool:
    """Whether there are options and none of them could be a number."""
    return bool(choices) and not any(re.search(r"[\d\\π]", choice) for choice in choices)


def denied(sentence: str, found: re.Match[str]) -> bool:
    return bool(_NEGATED.search(sentence[max(0, found.start() - 12) : found.start()]))


def only(found: list[Value]) -> Value | None:
    return found[0] if len({option.key for option in found}) == 1 else None


@lru_cache(maxsize=4096)
def _meaning(option: Value) -> Value:
    return parse(plain(option.text))


def _key(text: str) -> str:
    return "option " + re.sub(r"(?<!\d) | (?!\d)", "", text.casefold())
