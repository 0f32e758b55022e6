"""The README and the docs, and their code blocks."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


class Block(NamedTuple):
    name: str
    language: str
    text: str


BLOCKS = [
    Block(f"{page.stem}-{number}", *found)
    for page in PAGES
    for number, found in enumerate(re.findall(r"^ *```(\w*)\n(.*?)^ *```", page.read_text("utf-8"), re.S | re.M), 1)
]
