"""Evaluate numerals and constant expressions, such as `2 1/2` or `\\frac{3\\sqrt{2}}{4}`.

Fixed-precision decimals make this bounded and the same on every machine: 9^9^9 overflows at once.
"""

import re
from decimal import ROUND_HALF_UP, Context, Decimal, localcontext

_UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_SMALL, _HAN = f"{_UNITS} seventeen eighteen nineteen".split(), ["", *"一二三四五六七八九"]
WORDS = {word: str(n) for n, word in enumerate(_SMALL)} | {"零": "0", "两": "2"}
WORDS |= {"one half": "1/2", "one third": "1/3", "two thirds": "2/3", "one quarter": "1/4", "three quarters": "3/4"}
WORDS |= {
    f"{ten} {_SMALL[unit]}".removesuffix(" zero"): str(10 * n + unit)
    for n, ten in enumerate(_TENS.split(), 2)
    for unit in range(10)
}
WORDS |= {(_HAN[n // 10] * (n >= 20) + "十" * (n >= 10) + _HAN[n % 10]): str(n) for n in range(1, 100)}

NUMERAL = r"(?:\d{1,3}(?:,\d{3})++(?!\d)|\d++)(?:\.\d++)?(?:[eE][-+]?\d++)?|\.\d++"
_TOKEN = re.compile(rf"{NUMERAL}|\\?[a-z]+|\S")
_MIXED = re.compile(r"(?<![\d.^/])(\d+)(?: (\d+)/(\d+)| ?\\frac ?\{(\d+)\}\{(\d+)\})")
_BARE_FRACTION = re.compile(r"\\frac ?(\d) ?(\d)")
_CLOSING = {"(": ")", "{": "}", "[": "]"}
_PI = Decimal("3.14159265358979323846264338327950288419716939937510582097494")
_WORKING, _COMPARED = Context(prec=60), Context(prec=15)
_TRUSTED = Context(prec=50, Emax=999)  # drops the working digits that roots and quotients spoil


def evaluate(text: str) -> Decimal | None:
    """None if the text is not arithmetic. An ArithmeticError if it has no value that we can hold."""
    text = _MIXED.sub(lambda m: f"({m[1]}+{m[2] or m[4]}/{m[3] or m[5]})", text)
    tokens = _TOKEN.findall(_BARE_FRACTION.sub(r"\\frac{\1}{\2}", text))[::-1]
    if len(tokens) > 120 or any(len(token) > _TRUSTED.prec for token in tokens):
        raise OverflowError(text)
    try:
        with localcontext(_WORKING):
            value = _sum(tokens)
    except (ValueError, IndexError):
        return None
    return None if tokens else _TRUSTED.plus(value)


def spell(number: Decimal, precision: int | None) -> str:
    """The one spelling of a number: rounded half up to `precision` places, and otherwise to 15 digits."""
    with localcontext(_WORKING):
        if precision is not None and abs(precision) < _TRUSTED.prec:
            number = number.scaleb(precision).to_integral_value(ROUND_HALF_UP).scaleb(-precision)
        if number != number.to_integral_value():
            number = _COMPARED.plus(number)
        return f"{number.normalize() + 0:f}"


def _sum(tokens: list[str]) -> Decimal:
    value = _product(tokens)
    while tokens and tokens[-1] in "+-":
        value += _product(tokens)
    return value


def _product(tokens: list[str]) -> Decimal:
    value = _power(tokens)
    while tokens and tokens[-1] not in "+-)}]":
        if tokens[-1][-1].isdigit():
            raise ValueError("two numerals side by side are not a product")
        operator = tokens.pop() if tokens[-1] in "*/" else "*"
        value = value / _power(tokens) if operator == "/" else value * _power(tokens)
    return value


def _power(tokens: list[str]) -> Decimal:
    if tokens[-1] in "+-":
        return _power(tokens) if tokens.pop() == "+" else -_power(tokens)
    value = _atom(tokens)
    if tokens and tokens[-1] == "^":
        tokens.pop()
        value **= _power(tokens)
    return value


def _atom(tokens: list[str]) -> Decimal:
    token = tokens.pop()
    if token in _CLOSING:
        value = _sum(tokens)
        if tokens.pop() != _CLOSING[token]:
            raise ValueError("unbalanced brackets")
        return value
    match token.removeprefix("\\"):
        case "pi":
            return _PI
        case "frac":
            return _atom(tokens) / _atom(tokens)
        case "sqrt":
            degree = _atom(tokens) if tokens[-1] == "[" else Decimal(2)
            return _atom(tokens) ** (1 / degree)
    if not token[-1].isdecimal():
        raise ValueError(f"{token} is not a number")
    return Decimal(token.replace(",", ""))
