"""Training problems that also occur in a test set: the same question about the same picture."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from mmverify_utils.problems import wording
from mmverify_utils.problems.images import ImageFile
from mmverify_utils.problems.problem import Problem

if TYPE_CHECKING:
    import numpy as np
    from PIL import Image

GREY, COLOUR = 64, 16  # the thumbnails' sides
NEAREST = 3  # how many test pictures each training picture is compared with in full
BATCH = 256
DETAIL = 1024  # the longest side at which two pictures are compared
# In grey levels of 255, at the point where two pictures differ most.
COLOUR_TOLERANCE = 40
DETAIL_TOLERANCE = 25


def remove_overlap(train: Sequence[Problem], test: Sequence[Problem]) -> tuple[list[Problem], list[Problem]]:
    """`train`, in its order, as (kept, removed)."""
    questions = [_normalised(problem.question) for problem in train]
    seen = {(_normalised(problem.question), _key(problem)) for problem in test}
    test_files = _files_by_question(test)
    for question, pictures in _files_by_question(train).items():
        if question in test_files:
            unseen = [picture for picture in pictures if (question, picture.key) not in seen]
            seen.update((question, picture.key) for picture in _copies(unseen, test_files[question]))
    kept: list[Problem] = []
    removed: list[Problem] = []
    for question, problem in zip(questions, train, strict=True):
        (removed if (question, _key(problem)) in seen else kept).append(problem)
    return kept, removed


def _key(problem: Problem) -> str | None:
    return problem.picture.key if problem.picture else None


def _normalised(question: str) -> str:
    question, _ = wording.split_options(wording.without_hint(question))
    question = unicodedata.normalize("NFKC", question).casefold()
    return re.sub(r"\(unit:[^()]*\)|[\s$]|\(\s*\)", "", question).rstrip(".?:。")


def _files_by_question(problems: Sequence[Problem]) -> dict[str, list[ImageFile]]:
    """A drawing is left out: its key says all there is to say about it."""
    groups: dict[str, dict[str, ImageFile]] = defaultdict(dict)
    for problem in problems:
        if isinstance(problem.picture, ImageFile):
            groups[_normalised(problem.question)][problem.picture.key] = problem.picture
    return {question: list(pictures.values()) for question, pictures in groups.items()}


def _copies(pictures: list[ImageFile], originals: list[ImageFile]) -> Iterator[ImageFile]:
    """Thumbnails find the likely originals. They cannot tell a 3 from an 8, so a full comparison decides."""
    import numpy as np

    if not pictures:
        return
    known, known_colours = _thumbnails(originals)
    # Centred, so that float32 can still tell near-identical tables apart.
    centre = known.mean(axis=0)
    known -= centre
    squares = (known**2).sum(axis=1)
    for start in range(0, len(pictures), BATCH):
        batch = pictures[start : start + BATCH]
        greys, colours = _thumbnails(batch)
        distances = squares - 2 * (greys - centre) @ known.T
        nearest = np.argpartition(distances, min(NEAREST, len(known)) - 1)[:, :NEAREST]
        for picture, colour, indices in zip(batch, colours, nearest, strict=True):
            alike = [originals[i] for i in indices if abs(known_colours[i] - colour).max() <= COLOUR_TOLERANCE]
            image = picture.open() if alike else None
            if image and any(_difference(image, original.open()) <= DETAIL_TOLERANCE for original in alike):
                yield picture


def _thumbnails(pictures: list[ImageFile]) -> "tuple[np.ndarray, np.ndarray]":
    """A fine one in grey, and a coarse one in colour, which JPEG keeps only coarsely."""
    import numpy as np
    from PIL import Image

    greys, colours = np.empty((len(pictures), GREY**2), np.float32), np.empty((len(pictures), 3 * COLOUR**2), np.int16)
    for index, picture in enumerate(pictures):
        small = picture.open().resize((GREY, GREY), Image.Resampling.BILINEAR)
        greys[index] = np.asarray(small.convert("L")).ravel()
        colours[index] = np.asarray(small.resize((COLOUR, COLOUR), Image.Resampling.BILINEAR)).ravel()
    return greys, colours


def _difference(first: "Image.Image", second: "Image.Image") -> float:
    """The largest local difference. An average would miss one changed digit; the blur forgives resampling."""
    from PIL import Image, ImageChops, ImageFilter

    size = (min(first.width, second.width), min(first.height, second.height))
    factor = -(-max(size) // DETAIL)
    greys = first.convert("L"), second.convert("L")
    differences = []
    # Nearest-neighbour resizing drops whole strokes, which only the same method reproduces.
    for method in (Image.Resampling.BICUBIC, Image.Resampling.NEAREST)[: 1 if first.size == second.size else 2]:
        a, b = (grey.resize(size, method).reduce(factor).filter(ImageFilter.GaussianBlur(1)) for grey in greys)
        differences.append(max(level for level, count in enumerate(ImageChops.difference(a, b).histogram()) if count))
    return min(differences)
