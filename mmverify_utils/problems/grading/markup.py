"""Remove what is only typography, so that later rules see one spelling of each thing."""

import re
import unicodedata
from collections.abc import Callable

_CHARACTERS = str.maketrans(
    {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # full-width forms
    | dict(zip("−–—×·÷⁄’‘“”º˚、。", "---**//''\"\"°°,.", strict=True))
    | {half: " " + unicodedata.normalize("NFKC", half).replace("⁄", "/") for half in "½⅓⅔¼¾⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"}
    | {"π": r"\pi ", "√": r"\sqrt ", "∞": r"\infty ", "≤": r"\le ", "≥": r"\ge ", "±": r"\pm ", "\u200b": ""}
)
_REWRITES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"[⁻⁰¹²³⁴-⁹]+", lambda m: "^{" + unicodedata.normalize("NFKC", m[0]).replace("−", "-") + "}"),
    (r"\*\*(?<=[\d)]\*\*)(?=[\d(])", "^"),
    (r"\\(?:text(?:bf|it|rm)?|math(?:rm|bf|it)|mbox|boxed) ?\{((?:[^{}]|\{[^{}]*\})*)\}", r" \1 "),
    (r"\^ ?\{ ?\\circ ?\}|\^ ?\\circ|\\degree", "°"),
    (r"\\(?:left|right|displaystyle)(?![a-z])|\\[!$]|\*\*|__|[$`\"€£¥₹☀-➿\ufe0f\U0001f300-\U0001faff]", ""),
    (r"\\q?quad|\\(?<!\\\\)[ ,;:()\[\]]|~", " "),
    (r"</?(?:b|i|u|em|strong)>|(?<=\d)\s(?=\d{3}(?![\d/]))", ""),
    (r"\\[dt]frac", r"\\frac"),
    (r"\\times|\\cdot(?!s)", "*"),
    (r"\\div", "/"),
    (r"\\approx", "≈"),
    (r"\\%", "%"),
    (r"\{,\}", ","),
]
_CODE = re.compile(
    r"\[asy\].*?(?:\[/asy\]|\Z)|```python.*?(?:```|\Z)|https?://\S+|<\|\w+\|>|</s>|<end_of_\w+>|```\w*", re.DOTALL
)
_THINKING = r"(?:think|thinking|thought|reasoning)"
_THOUGHT_START = re.compile(rf"[<◁\[]{_THINKING}[>▷\]]|<\|begin_of_thought\|>", re.IGNORECASE)
_THOUGHT_END = re.compile(rf"[<◁\[]/{_THINKING}[>▷\]]|<\|end_of_thought\|>", re.IGNORECASE)
LONGEST_RESPONSE = 50_000


def visible(response: str) -> str:
    """The end of a response, without its thinking, whether or not that was finished."""
    text = _THOUGHT_START.split(_THOUGHT_END.split(response)[-1], maxsplit=1)[0]
    return _CODE.sub("", text[-LONGEST_RESPONSE:]).strip()


def plain(text: str) -> str:
    """One line, without markdown, maths delimiters, currency signs, font commands or closing punctuation."""
    text = text.translate(_CHARACTERS)
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return " ".join(text.split()).lstrip(",:*_'#> ").rstrip(".,;:*_' ")
