"""Questions about a drawing, each with its answer and the best way that we know to reach it.

A step is one line: readings (`Mon = 12, Tue = 30`) or one operation (`12 + 30 = 42`). A kind returns None when it
does not suit the drawing, or would have more than one answer.
"""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, permutations

from mmverify_utils.problems.drawn.drawing import Drawing


@dataclass(frozen=True)
class Question:
    """An inverse question has a `condition` such as `? + ? = 41`, which its answer satisfies."""

    text: str
    answer: str
    steps: tuple[str, ...]
    condition: str = ""


def _read(drawing: Drawing, names: Iterable[str]) -> str:
    return ", ".join(f"{name} = {drawing.facts[name]}" for name in names)


def _add(values: list[int]) -> list[str]:
    totals = list(accumulate(values))
    return [f"{total} + {value} = {total + value}" for total, value in zip(totals, values[1:], strict=False)]


def _look_up(drawing: Drawing, operation: str, value: int) -> str:
    name = next((name for name, known in drawing.facts.items() if known == value), "none")
    return f"{operation} = {value}: {name}"


def _things(drawing: Drawing) -> str:
    return {"table": "rows", "geometry": "sides", "scene": "colours"}.get(drawing.family, drawing.family)


def total(drawing: Drawing, rng: random.Random) -> Question | None:
    names = rng.sample(drawing.names, rng.choice([2, 3]))
    listed = f"{', '.join(names[:-1])} and {names[-1]}"
    text = rng.choice([f"What is the total of {listed}?", f"What do {listed} add up to?", f"Find the sum of {listed}."])
    values = [drawing.facts[name] for name in names]
    return Question(text, str(sum(values)), (_read(drawing, names), *_add(values)))


def difference(drawing: Drawing, rng: random.Random) -> Question | None:
    (low, b), (high, a) = sorted((drawing.facts[name], name) for name in rng.sample(drawing.names, 2))
    text = rng.choice(
        [f"How much more is {a} than {b}?", f"By how much does {a} exceed {b}?", f"What is {a} minus {b}?"]
    )
    return Question(text, str(high - low), (_read(drawing, [a, b]), f"{high} - {low} = {high - low}"))


def excess(drawing: Drawing, rng: random.Random) -> Question | None:
    a, b, c = names = rng.sample(drawing.names, 3)
    x, y, z = (drawing.facts[name] for name in names)
    text = rng.choice([f"Add {a} and {b}, then subtract {c}.", f"By how much do {a} and {b} together exceed {c}?"])
    steps = (_read(drawing, names), *_add([x, y]), f"{x + y} - {z} = {x + y - z}")
    return Question(text, str(x + y - z), steps) if x + y > z else None


def whole(drawing: Drawing, rng: random.Random) -> Question | None:
    wordings = {
        "geometry": ["What is the perimeter?", "How long is the whole boundary?"],
        "scene": ["How many shapes are there?", "Count all the shapes."],
    }.get(drawing.family, ["What is the total of all the values?", "Add up every value."])
    steps = (_read(drawing, drawing.names), *_add(list(drawing.values)))
    return Question(rng.choice(wordings), str(sum(drawing.values)), steps)


def _pair(drawing: Drawing, rng: random.Random, sign: str, wordings: list[str]) -> Question | None:
    """Go through the values in order: work out what partner each would need, and look for it."""
    facts = drawing.facts
    results = {(a, b): facts[a] + facts[b] if sign == "+" else facts[a] - facts[b] for a, b in permutations(facts, 2)}
    target = rng.choice([result for result in results.values() if result > 0])
    pairs = [pair for pair, result in results.items() if result == target]
    if len({frozenset(pair) for pair in pairs}) > 1 or (sign == "+" and target / 2 in drawing.values):
        return None
    partner, first = min(pairs, key=lambda pair: drawing.names.index(pair[1]))
    tries = [
        _look_up(drawing, f"{target} - {value}", target - value)
        if sign == "+"
        else _look_up(drawing, f"{value} + {target}", value + target)
        for value in drawing.values[: drawing.names.index(first) + 1]
        if sign == "-" or value < target
    ]
    text = rng.choice(wordings).format(_things(drawing), target)
    return Question(text, f"{first} and {partner}", (_read(drawing, facts), *tries), f"? {sign} ? = {target}")


def pair_with_sum(drawing: Drawing, rng: random.Random) -> Question | None:
    return _pair(
        drawing, rng, "+", ["Which two {} sum to {}?", "Which two {} add up to {}?", "Name two {} that total {}."]
    )


def pair_with_gap(drawing: Drawing, rng: random.Random) -> Question | None:
    return _pair(drawing, rng, "-", ["Which two {} differ by {}?", "Name two {} whose difference is {}."])


def trio(drawing: Drawing, rng: random.Random) -> Question | None:
    """Take the named value off the target, which leaves a pair to find among the others."""
    name, pair = rng.choice(drawing.names), _pair(drawing, rng, "+", [""])
    if not pair or name in pair.answer.split() or len(drawing.names) < 4:
        return None
    value, rest = drawing.facts[name], int(pair.condition.split()[-1])
    tries = [step for step in pair.steps[1:] if not step.startswith(f"{rest} - {value} =")]
    steps = (pair.steps[0], _read(drawing, [name]), f"{value + rest} - {value} = {rest}", *tries)
    wording = rng.choice(["{} and which two other {} sum to {}?", "With {}, which two other {} total {}?"])
    text = wording.format(name, _things(drawing), value + rest)
    return Question(text, pair.answer, steps, f"{value} + ? + ? = {value + rest}")


def _shortfall(drawing: Drawing, names: Sequence[str], x: int, text: str) -> Question:
    """Add up what is there, and take it off the target. `text` has a place for the target."""
    values = [drawing.facts[name] for name in names]
    now = sum(values)
    steps = (_read(drawing, names), *_add(values), f"{now + x} - {now} = {x}")
    return Question(text.format(now + x), str(x), steps, f"{now} + ? = {now + x}")


def top_up(drawing: Drawing, rng: random.Random) -> Question | None:
    a, b = rng.sample(drawing.names, 2)
    text = rng.choice([f"Which x makes {a} plus {b} plus x equal {{}}?", f"{a}, {b} and x add up to {{}}. What is x?"])
    return _shortfall(drawing, [a, b], rng.randint(11, 49), text)


def extension(drawing: Drawing, rng: random.Random) -> Question | None:
    if drawing.family != "geometry":
        return None
    x, side = rng.randint(2, 19), rng.choice(drawing.names)
    growth = rng.choice([f"{side} grows by x.", f"Side {side} is made x longer."])
    return _shortfall(drawing, drawing.names, x, growth + " Which x makes the perimeter {}?")


Kind = Callable[[Drawing, random.Random], Question | None]
KINDS: dict[str, list[Kind]] = {
    "forward": [total, difference, excess, whole],
    "inverse": [pair_with_sum, pair_with_gap, extension, trio, top_up],
}
KIND_NAMES = tuple(kind.__name__ for kinds in KINDS.values() for kind in kinds)
