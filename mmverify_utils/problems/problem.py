"""A problem, with everything that is known about it."""

from dataclasses import dataclass

from mmverify_utils.problems.drawn.drawing import Drawing
from mmverify_utils.problems.images import ImageFile

# Both have `key`, which identifies the picture in the call store, and `open()`, which gives an RGB image.
Picture = Drawing | ImageFile


@dataclass(frozen=True, slots=True)
class Problem:
    """A student sees only `question`, `choices` and `picture`."""

    id: str
    question: str
    answer: str | None = None  # for multiple choice, the option's text
    picture: Picture | None = None
    choices: tuple[str, ...] = ()
    precision: int | None = None  # decimal places to which the answer is stated
    description: str = ""  # the picture in words, for a text-only teacher
    steps: tuple[str, ...] = ()  # a reference solution, one line a step, without the closing answer line
    category: str = ""  # the family, source set or version
    kind: str = ""  # the type of question, where known
    direction: str = ""  # "forward" or "inverse", where known
    condition: str = ""  # what a drawn inverse problem's answer must satisfy, for the rule-based teacher
