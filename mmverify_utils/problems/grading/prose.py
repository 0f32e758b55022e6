"""Find the answer in a response that never says "the answer is"."""

import re
from collections.abc import Iterator

from mmverify_utils.problems.grading import options
from mmverify_utils.problems.grading.markup import plain
from mmverify_utils.problems.grading.phrases import CLAUSE, REFUSAL, YES_NO, read_phrase, read_sentence
from mmverify_utils.problems.grading.statements import LONGEST_ANSWER, SENTENCE_END
from mmverify_utils.problems.grading.values import Value, parse

_CONCLUSION = re.compile(r"\W*(?:(?:therefore|so|thus|hence|in conclusion|finally)\b|所以|因此|故|综上)", re.IGNORECASE)
_ASIDE = re.compile(
    r".* \| |\W*$|\W*(?:Note|Sure|I hope|I see (?!\d)|I understand|Let me know|Is there any|Do you|Would you)\b"
)
_LIST_NUMBER = re.compile(r"^ *\d+[.)] ", re.MULTILINE)
_OPTION_LINE = r"\W{{0,9}}{}[).:]\** .*+\n*+"
_OPTION_LIST = re.compile(  # going through the options in turn chooses none of them
    "^" + "".join(f"(?:{_OPTION_LINE.format(letter)}){'?' * (letter > 'B')}" for letter in "ABCDEFGH"), re.MULTILINE
)
_APPENDIX = re.compile(r"\n\W{0,9}(?:Here(?:'s| is| are)|Explanation|(?:To |Let's )?(?:[Cc]heck|[Vv]erif))")
_CUT_OFF = re.compile(r"(?:[-+=/,(×:{]|\b(?:the|a|of|is|are|and|to|so|by|we|then))$")
_BOLD = re.compile(r"\*\*([^*]{0,80}[^*:])\*\*(?!:)")
_MOST_SENTENCES = 40


def read_prose(text: str, choices: tuple[str, ...], precision: int | None) -> Value | None:
    """Read a bare answer, or else the first of the telling sentences that holds one."""
    if (appendix := _APPENDIX.search(text)) and (value := read_prose(text[: appendix.start()], choices, precision)):
        return value
    sentences = [part.strip() for part in SENTENCE_END.split(_LIST_NUMBER.sub("- ", _OPTION_LIST.sub("", text)))]
    sentences = [sentence for sentence in sentences if len(sentence) <= LONGEST_ANSWER and not _ASIDE.match(sentence)]
    if not sentences:
        return None
    opening = plain(sentences[0])
    if option := options.quoted(opening, choices):
        return option
    if YES_NO.match(opening) or options.letter(opening):
        return read_phrase(opening, choices, precision)
    if _CUT_OFF.search(text[-10:]) and not text.endswith("---"):
        return None
    for sentence in _telling(sentences[-_MOST_SENTENCES:], text, choices):
        line, stressed = plain(sentence), [plain(words) for words in _BOLD.findall(sentence)]
        bare = not CLAUSE.search(line) and len(re.findall("[a-zA-Z]{2,}", line)) <= 3
        if value := options.quoted(line, choices) or (_short(line, choices, precision) if bare else None):
            return value
        if len(stressed) == 1 and not REFUSAL.search(line) and (value := _short(stressed[0], choices, precision)):
            return value
        if bare and len(sentences) == 1 and not re.search(r"[:=]|\d [a-z]{3,} [a-z]{3}|[一-鿿]{4}", line):
            return read_phrase(line, choices, precision)
        if value := read_sentence(line, choices, precision):
            return value
        if len(stressed) == 1 and re.search(r"\b(?:is|are) \*\*[^*]+(?:\*\*)?$", sentence):
            return read_phrase(stressed[0], choices, precision)
    return read_phrase(opening, choices, precision) if len(sentences) == 1 and parse(opening).symbolic else None


def _telling(sentences: list[str], text: str, choices: tuple[str, ...]) -> Iterator[str]:
    """The sentences that may hold the answer, the likeliest first. The middle of the working is never among them."""
    conclusions = [sentence for sentence in sentences if _CONCLUSION.match(sentence)][-1:]
    bold = [
        sentence for sentence in sentences if any(not words.startswith("Step") for words in _BOLD.findall(sentence))
    ]
    numeric = [sentence for sentence in sentences[-3:] if re.search(r"\d", sentence)]
    naming = [sentence for sentence in (sentences[0], *sentences[-3:]) if options.mentioned(sentence, choices)]
    closing = [sentences[-1], *numeric[-1:]]
    if conclusions and conclusions[0] in closing:
        yield conclusions[0]
    leads = sentences[0] in bold or (len(sentences) > 1 and sentences[1].startswith(("This is because", "They are")))
    yield from sentences[:1] if leads else bold[-1:]
    yield from (sentence for sentence in closing if not sentence.startswith(("- ", "* ")) or "=" in sentence)
    yield from conclusions
    if sentences[0].startswith("There ") or re.search(re.escape(sentences[0][-20:]) + r"\W?\s*\n\s*\n", text[:1000]):
        yield sentences[0]
    yield from reversed(naming)
    yield sentences[-1]


def _short(words: str, choices: tuple[str, ...], precision: int | None) -> Value | None:
    """The number, option, yes or no that these few words are."""
    value = read_phrase(words, choices, precision)
    sure = value and (value.number is not None or value.key in ("yes", "no") or options.letter(words))
    return value if sure or value in options.options(choices) else None
