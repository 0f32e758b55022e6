"""Seeded sets of drawn problems."""

import random
import zlib
from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial
from itertools import count, islice

from mmverify_utils.errors import UserError
from mmverify_utils.problems.drawn.drawing import COLOURS, Drawing
from mmverify_utils.problems.drawn.questions import KIND_NAMES, KINDS, Kind, Question
from mmverify_utils.problems.problem import Problem

SPLITS = ("warm_up", "stage1", "stage2", "reasoner", "dev", "test")
MAX_QUESTIONS = 6  # about one figure; a small scene has few distinct ones
TOPICS = {
    "Books read": ["Anna", "Ben", "Carl", "Dana", "Emma", "Finn", "Grace", "Hugo"],
    "Fruit sold": ["Apple", "Pear", "Plum", "Lime", "Fig", "Peach", "Mango", "Kiwi"],
    "Visitors": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
    "Animals seen": ["Cat", "Dog", "Fox", "Owl", "Bear", "Deer", "Wolf", "Duck"],
    "Flights": ["Paris", "Rome", "Oslo", "Lima", "Cairo", "Delhi", "Tokyo"],
}


def _chart(family: str, rng: random.Random) -> Drawing:
    title = rng.choice(list(TOPICS))
    names = rng.sample(TOPICS[title], 5)
    return Drawing(family, tuple(names), tuple(rng.sample(range(2, 30), 5)), title, rng.randrange(1000))


def _polygon(rng: random.Random) -> Drawing:
    corners = rng.choice(["ABCDE", "PQRST", "JKLMN"])[: rng.choice([3, 4, 4, 5])]
    names = tuple(a + b for a, b in zip(corners, corners[1:] + corners[0], strict=True))
    # No side is as long as two others, so such a polygon exists.
    return Drawing("geometry", names, tuple(rng.sample(range(10, 20), len(names))), "Not to scale", rng.randrange(1000))


def _scene(rng: random.Random) -> Drawing:
    return Drawing(
        "scene", tuple(rng.sample(list(COLOURS), 4)), tuple(rng.sample(range(1, 7), 4)), "", rng.randrange(1000)
    )


def _objects(rng: random.Random) -> Drawing:
    return Drawing(
        "objects", tuple(rng.sample(list(COLOURS), 5)), tuple(rng.sample(range(2, 30), 5)), "", rng.randrange(1000)
    )


FAMILIES: dict[str, tuple[str, Callable[[random.Random], Drawing]]] = {
    "geometry": ("A polygon's sides have these lengths", _polygon),
    "scene": ("A scene has this many shapes of each colour", _scene),
    "objects": ("A scene has objects of these colours, with these numbers on them", _objects),
    "table": ("A table has these rows", partial(_chart, "table")),
    "bars": ("A bar chart has these bars", partial(_chart, "bars")),
    "dots": ("A dot chart has these dots", partial(_chart, "dots")),
}


def split_of(drawing: Drawing) -> str:
    """A figure's content decides its split, so no two splits share a figure, whatever their seeds and sizes."""
    return SPLITS[zlib.crc32(repr((drawing.family, sorted(drawing.facts.items()))).encode()) % len(SPLITS)]


def _ask(
    drawing: Drawing, kinds: Sequence[Kind], asked: list[Question], rng: random.Random
) -> tuple[str, Question] | None:
    for _ in range(50 if kinds else 0):
        kind = rng.choice(kinds)
        question = kind(drawing, rng)
        if question and all(question.steps != earlier.steps for earlier in asked):
            return kind.__name__, question
    return None


def _stream(
    split: str, seed: int, families: Sequence[str], per_figure: int, kinds: Container[str]
) -> Iterator[Problem]:
    offered = {direction: [kind for kind in KINDS[direction] if kind.__name__ in kinds] for direction in KINDS}
    barren = 0  # figures in a row that gave no question
    for number in count():
        rng = random.Random(f"{split} {seed} {number}")
        caption, make = FAMILIES[families[number % len(families)]]
        while split_of(drawing := make(rng)) != split:
            pass
        description = f"{caption}: {', '.join(f'{name} = {value}' for name, value in drawing.facts.items())}."
        asked: list[Question] = []
        if (barren := barren + 1) > 100:
            raise UserError(f"None of these kinds of question suits {', '.join(families)}. Add one to data.kinds.")
        for turn in range(per_figure):
            direction = "inverse" if (number + number // len(families) * (len(families) + 1) + turn) % 2 else "forward"
            if found := _ask(drawing, offered[direction], asked, rng):
                kind, question = found
                asked.append(question)
                barren = 0
                yield Problem(
                    id=f"{split}-{seed}-{drawing.family}-{number}-{turn}",
                    question=question.text,
                    answer=question.answer,
                    picture=drawing,
                    description=description,
                    steps=question.steps,
                    category=drawing.family,
                    kind=kind,
                    direction=direction,
                    condition=question.condition,
                )


def draw_problems(
    split: str, size: int, seed: int, families: Sequence[str], per_figure: int = 1, kinds: Container[str] = KIND_NAMES
) -> list[Problem]:
    """Half forward and half inverse, with the families in turn. A smaller set is the start of a larger one."""
    return list(islice(_stream(split, seed, families, per_figure, kinds), size))
