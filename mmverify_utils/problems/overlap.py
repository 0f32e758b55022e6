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

THUMBNAIL = 24  # pixels a side
NEAREST = 3  # how many test pictures each training picture is compared with in full
BATCH = 256
DETAIL = 1024  # the longest side at which two pictures are compared
# In grey levels of 255, at the point where two pictures differ most.
COLOUR_TOLERANCE = 40
DETAIL_TOLERANCE = 30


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
    known = _thumbnails(originals)
    # Centred, so that float32 can still tell near-identical tables apart.
    centre = known.mean(axis=0)
    known -= centre
    squares = (known**2).sum(axis=1)
    for start in range(0, len(pictures), BATCH):
        batch = pictures[start : start + BATCH]
        small = _thumbnails(batch) - centre
        nearest = np.argpartition(squares - 2 * small @ known.T, min(NEAREST, len(known)) - 1)[:, :NEAREST]
        for picture, thumbnail, indices in zip(batch, small, nearest, strict=True):
            alike = [originals[i] for i in indices if abs(known[i] - thumbnail).max() <= COLOUR_TOLERANCE]
            image = picture.open() if alike else None
            if image and any(_difference(image, original.open()) <= DETAIL_TOLERANCE for original in alike):
                yield picture


def _thumbnails(pictures: list[ImageFile]) -> "np.ndarray":
    import numpy as np
    from PIL import Image

    small = (picture.open().resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BILINEAR) for picture in pictures)
    return np.stack([np.asarray(image, dtype=np.float32).ravel() for image in small])


def _difference(first: "Image.Image", second: "Image.Image") -> float:
    """The largest local difference. An average would miss one changed digit; the blur forgives resampling."""
    from PIL import Image, ImageChops, ImageFilter

    width, height = min(first.width, second.width), min(first.height, second.height)
    scale = min(1.0, DETAIL / max(width, height))
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    a, b = (
        image.convert("L").resize(size, Image.Resampling.LANCZOS).filter(ImageFilter.GaussianBlur(1))
        for image in (first, second)
    )
    return max(level for level, count in enumerate(ImageChops.difference(a, b).histogram()) if count)
