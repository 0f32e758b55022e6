"""What a short answer means: a number, a list, an expression or words."""

import re
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

from mmverify_utils.problems.grading.arithmetic import NUMERAL, WORDS, evaluate, spell

_SCALES = {"%": -2, "percent": -2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12, "万": 4, "亿": 8}
_UNIT_NAMES = {
    "mm": "millimet(?:er|re)s?|毫米",
    "cm": "centimet(?:er|re)s?|厘米",
    "km": "kilomet(?:er|re)s?|千米|公里",
    "m": "met(?:er|re)s?|米",
    "in": "inch(?:es)?",
    "ft": "feet|foot",
    "kg": "kilograms?|千克",
    "g": "grams?|克",
    "ml": "millilit(?:er|re)s?",
    "l": "lit(?:er|re)s?",
    "s": "sec(?:ond)?s?|秒",
    "min": "min(?:ute)?s?|分钟",
    "h": "h(?:ou)?rs?|小时",
}
_UNITS = {unit: re.compile(f"{unit}|{names}") for unit, names in _UNIT_NAMES.items()}
_SYNONYMS = {"是": "yes", "是的": "yes", "否": "no", "不是": "no", "true": "yes", "false": "no", "grey": "gray"}

QUANTITY = rf"(?>{NUMERAL}|\\?(?:frac|sqrt|pi)(?![a-z])|[-+*/^(){{}}\[\] ])+"
_BELOW_100 = "|".join(word.replace(" ", "[ -]") for word in sorted(WORDS, key=len, reverse=True) if word.isascii())
NUMBER_WORD = rf"(?:{_BELOW_100})\b(?: hundred(?:(?: and)? (?:{_BELOW_100})\b)?)?"
_FILLERS = r"approximately|approx\.?|about|around|roughly|exactly|only|just|equal to|a total of|Rs\.?|USD?"
ROUGHLY = rf"(?:(?:{_FILLERS}) |大?约为?|≈ ?)*"
_ROUGHLY = re.compile(ROUGHLY, re.IGNORECASE)
_WORD = re.compile(rf"(negative |minus |负)?({NUMBER_WORD}|\d|[零两一二三四五六七八九十]+(?=$|[个只条种]))", re.I)
# After a number, a lone letter is a variable unless it is a common unit; a second number makes it something else.
_UNIT = (
    r"(?:[%°Ω]|[mgshlLNJVWKA]\b|(?<= )[a-zA-Z]{2}|[kcmd]m|[km]g|ft|st|nd|rd|th|[一-鿿])"
    r"(?:\^ ?\{?-?\d\}?|[^\d\\=+])*+"
)
_NOT_UNIT = r"(?:or|and|to|sin|cos|tan|log|ln|squared|cubed|point|dozen|(?:third|fourth|fifth|sixth|eighth|tenth)s?)\b"
_MEASURE = re.compile(rf"({QUANTITY})((?!{_NOT_UNIT}){_UNIT})?")
_TIME = re.compile(r"0?(\d{1,2})(:\d\d)? ?([ap])\.? ?m", re.IGNORECASE)
_RANGE = re.compile(r"[\d.]+%?-[\d.]+")
# What stands left of "=" only names the value if it has no operator, or no variable.
_LABEL = re.compile(r"(?:[^-+*/^<>=]|(?<=[a-z]{2})-)*|(?:[^a-zA-Z]|\\[a-z]+|[a-zA-Z]{2,})*+")
_SEPARATOR = re.compile(r",? (?<!hundred )(?:and|or|&) |[和或]|;|(?<!\d),|,(?!\d{3}(?!\d))", re.IGNORECASE)
_SYMBOLIC = re.compile(r"[\\^=<>+*/|(\[]|\d ?[a-z]\b|\b[a-z] ?-|- ?[a-z]\b")
_PROSE = re.compile(r"(?<![\\a-zA-Z{])(?!sqrt|frac|arc|[cs][oi][sn]h)[a-zA-Z]{4}")


@dataclass(frozen=True, slots=True)
class Value:
    """Two answers are the same when their keys are, or when one's key is another reading of the other."""

    key: str
    text: str
    number: Decimal | None = None
    readings: tuple[str, ...] = ()  # 25% may be asked for as 25 or as 0.25
    unit: str = ""
    symbolic: bool = False  # only algebra can tell what else equals it
    several: bool = False

    def matches(self, other: "Value") -> bool:
        if self.unit and other.unit and self.unit != other.unit:
            return False
        return self.key in (other.key, *other.readings) or other.key in self.readings


# A refusal or a hedge is the last word: no earlier answer stands in for it.
WITHHELD = Value("", "")


@lru_cache(maxsize=4096)
def parse(text: str, precision: int | None = None) -> Value:
    """Read a short answer that has been through `plain`."""
    text = text.strip()
    if time := _TIME.fullmatch(text):
        return Value(f"{time[1]}{time[2] or ':00'}{time[3].lower()}m", text)
    try:
        if value := _collection(text, precision) or _equation(text, precision) or _number(text, precision):
            return value
    except ArithmeticError:
        return Value(text.replace(" ", ""), text)
    if _SYMBOLIC.search(text) and not _PROSE.search(text.rpartition("=")[2]):
        return Value(text.replace(" ", ""), text, symbolic=True)
    words = re.sub(r"^(?:the|an?) | (?=:)|(?<=:) ", "", text.casefold()).strip("! ")
    return Value(_SYNONYMS.get(words, words), text)


def _number(text: str, precision: int | None) -> Value | None:
    digits = _in_digits(_ROUGHLY.sub("", text, count=1))
    measure = _MEASURE.fullmatch(digits)
    if not measure or _RANGE.match(digits) or (number := evaluate(measure[1])) is None:
        return None
    suffix = re.match(r"%|[万亿]|[a-z]+|[一-鿿]*", (measure[2] or "").lower())
    name, key = suffix[0] if suffix else "", spell(number, precision)
    if power := _SCALES.get(name):
        scaled = spell(number.scaleb(power), precision)
        scaled = key if scaled == "0" else scaled  # 3% is not 0, however coarse the precision
        return Value(f"{key}|{scaled}", text, number, (key, scaled))
    unit = next((unit for unit, names in _UNITS.items() if names.fullmatch(name)), "")
    return Value(key, text, number, unit="" if (measure[2] or "").startswith("in ") else unit)


def _in_digits(text: str) -> str:
    """Replace a number in words that opens the text."""
    if not (word := _WORD.match(text)):
        return text
    hundreds, _, rest = word[2].lower().replace("-", " ").replace(" and", "").rpartition(" hundred")
    numeral = WORDS.get(rest.strip(), rest)
    return "-" * bool(word[1]) + (WORDS[hundreds] + numeral.zfill(2) if hundreds else numeral) + text[word.end() :]


def _equation(text: str, precision: int | None) -> Value | None:
    """`x = 2 + 3 = 5` is 5, and `4\\sqrt{2} ≈ 5.66` is both; but `x^2 + y^2 = 49` stays an equation."""
    *earlier, last = (side.strip() for side in re.split("[=≈]", text))
    if (
        not earlier
        or (len(earlier) == 1 and not _LABEL.fullmatch(earlier[0]))
        or not (value := _number(last, precision))
    ):
        return None
    with suppress(ArithmeticError):
        exact = _number(earlier[-1], precision)
        if exact and exact.key != value.key and rounds_to(exact, value):
            return Value(f"{exact.key}|{value.key}", text, value.number, (exact.key, value.key, *value.readings))
    return value


def rounds_to(exact: Value, rounded: Value) -> bool:
    """Whether one number only restates another, as 0.33 and 33% restate 1/3."""
    if exact.number is None or rounded.number is None:
        return False
    shown = rounded.readings or (rounded.key,)
    return any(spell(exact.number, len(digits.partition(".")[2])) == digits for digits in shown)


def _collection(text: str, precision: int | None) -> Value | None:
    """Brackets keep order, as in a point or an interval. Braces, commas and "and" do not."""
    ordered = text[:1] in ("(", "[") and text[-1] in ")]"
    inner = text[1:-1] if ordered else text.removeprefix(r"\{").removesuffix(r"\}")
    parts = inner.split(",") if ordered else _SEPARATOR.split(inner)
    if len(parts) < 2 or any(sum(map(part.count, "([{")) != sum(map(part.count, ")]}")) for part in parts):
        return None
    items = [parse(part, precision) for part in parts]
    keys = [item.key for item in items]
    names = [part.partition("=")[0].strip() for part in parts if "=" in part]
    if len(set(names)) == len(parts):  # x = 1, y = 2 differs from x = 2, y = 1
        keys = [f"{name}={key}" for name, key in zip(names, keys, strict=True)]
    key = text[0] + ",".join(keys) + text[-1] if ordered else "{" + ",".join(sorted(keys)) + "}"
    return Value(key, text, symbolic=any(item.symbolic for item in items), several=True)
