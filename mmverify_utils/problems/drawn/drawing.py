"""A drawn figure: its specification, and its pixels."""

import json
import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL import Image, ImageDraw

SIDE = 512  # one SmolVLM tile
INKS = ["#4c72b0", "#dd8452", "#55a868", "#c44e52", "#8172b3", "#937860"]
COLOURS = {"red": "#d62728", "blue": "#1f5fd0", "green": "#2ca02c", "yellow": "#f2c500", "black": "#111111"}


@dataclass(frozen=True, slots=True)
class Drawing:
    """Named whole numbers, shown in one family's way. `style` seeds what does not matter, such as the colours."""

    family: str
    names: tuple[str, ...]
    values: tuple[int, ...]
    title: str = ""
    style: int = 0

    @property
    def facts(self) -> dict[str, int]:
        return dict(zip(self.names, self.values, strict=True))

    @property
    def key(self) -> str:
        """The specification, not the pixels, which vary with font libraries."""
        return json.dumps([self.family, self.names, self.values, self.title, self.style])

    def open(self) -> "Image.Image":
        from PIL import Image, ImageDraw

        image = Image.new("RGB", (SIDE, SIDE), "white")
        pen = ImageDraw.Draw(image)
        _write(pen, SIDE / 2, 36, self.title, 30)
        PAINTERS[self.family](pen, self, random.Random(self.style))
        return image


def _write(pen: "ImageDraw.ImageDraw", x: float, y: float, text: object, size: int = 28) -> None:
    pen.text((x, y), str(text), fill="black", anchor="mm", font_size=size)


def _table(pen: "ImageDraw.ImageDraw", drawing: Drawing, style: random.Random) -> None:
    height, ink = style.randint(64, 78), style.choice(INKS)
    for row, (name, value) in enumerate(drawing.facts.items()):
        top = 84 + row * height
        for left, right, text in (70, 300, name), (300, 442, value):
            pen.rectangle((left, top, right, top + height), outline=ink, width=3)
            _write(pen, (left + right) / 2, top + height / 2, text, 34)


def _axes(pen: "ImageDraw.ImageDraw", drawing: Drawing) -> list[tuple[float, float]]:
    """Draw a chart's axes, names and value labels, and return each value's point."""
    pen.line([(20, 80), (20, 440), (500, 440)], fill="black", width=2)
    width = 476 / len(drawing.names)
    points = [(22 + (i + 0.5) * width, 440 - 320 * v / max(drawing.values)) for i, v in enumerate(drawing.values)]
    for (x, y), (name, value) in zip(points, drawing.facts.items(), strict=True):
        _write(pen, x, 466, name, 26)
        _write(pen, x, y - 28, value, 32)
    return points


def _bars(pen: "ImageDraw.ImageDraw", drawing: Drawing, style: random.Random) -> None:
    half, ink = style.randint(24, 36), style.choice(INKS)
    for x, y in _axes(pen, drawing):
        pen.rectangle((x - half, y, x + half, 439), fill=ink)


def _dots(pen: "ImageDraw.ImageDraw", drawing: Drawing, style: random.Random) -> None:
    ink = style.choice(INKS)
    for x, y in _axes(pen, drawing):
        pen.line([(x, y), (x, 439)], fill="#bbbbbb", width=2)
        pen.circle((x, y), 9, fill=ink)


def _polygon(pen: "ImageDraw.ImageDraw", drawing: Drawing, style: random.Random) -> None:
    def point(angle: float, radius: float) -> tuple[float, float]:
        return SIDE / 2 + radius * math.sin(angle), 280 - radius * math.cos(angle)

    step = 2 * math.pi / len(drawing.names)
    angles = [(i - 0.5) * step + style.uniform(-0.1, 0.1) for i in range(len(drawing.names))]
    pen.polygon([point(angle, 150) for angle in angles], outline=style.choice(INKS), width=5)
    for i, (name, value) in enumerate(drawing.facts.items()):
        _write(pen, *point(angles[i], 172), name[0], 22)
        _write(pen, *point(i * step, 150 * math.cos(step / 2) + 30 + 45 * abs(math.sin(i * step))), f"{name} = {value}")


def _scene(pen: "ImageDraw.ImageDraw", drawing: Drawing, style: random.Random) -> None:
    for row, (name, count) in enumerate(drawing.facts.items()):
        sides = style.choice([3, 4, 40])
        for column in range(count):
            centre = (48 + 60 * column + style.randint(-3, 3), 90 + 110 * row + style.randint(-8, 8))
            pen.regular_polygon((centre, 26), sides, fill=COLOURS[name])


def _objects(pen: "ImageDraw.ImageDraw", drawing: Drawing, style: random.Random) -> None:
    for place, (name, value) in enumerate(drawing.facts.items()):
        x, y = 96 + 320 * (place % 2) + style.randint(-12, 36) * (-1) ** place, 72 + 92 * place + style.randint(-6, 6)
        pen.regular_polygon((x, y, 66), style.choice([4, 6, 40]), fill=COLOURS[name])
        pen.circle((x, y), 30, fill="white")
        _write(pen, x, y, value, 36)


PAINTERS: dict[str, Callable[["ImageDraw.ImageDraw", Drawing, random.Random], None]] = {
    "table": _table,
    "bars": _bars,
    "dots": _dots,
    "geometry": _polygon,
    "scene": _scene,
    "objects": _objects,
    "blank": lambda *_: None,
}
