"""The method's settings. Each is a table of a profile; docs/settings.md lists them."""

from typing import Annotated

from pydantic import Field

from mmverify_utils.models.calls import Sampling
from mmverify_utils.models.spec import Section

Count = Annotated[int, Field(ge=1, le=1_000_000)]
MOST_SAMPLES = 1024
Few = Annotated[int, Field(ge=1, le=MOST_SAMPLES)]  # for each problem, so that it multiplies the work


class Writing(Section):
    """How a model samples."""

    temperature: float = Field(default=0.7, ge=0)
    top_p: float = Field(default=1.0, gt=0, le=1)
    top_k: int = Field(default=0, ge=0)
    max_tokens: Count = 160

    def sampling(self, one_line: bool = False) -> Sampling:
        return Sampling(self.temperature, self.max_tokens, self.top_p, self.top_k, one_line)


class Search(Section):
    children: Few = 3  # k
    rollouts: Few = 2  # l
    iterations: Few = 8
    leaves: Few = 20  # n
    compared: Count = 100  # problems that are also sampled directly, to compare lengths


class Checking(Section):
    """How a solution is verified."""

    read_first: bool = True  # work from the picture before the solution is shown; false is the paper's form
    max_tokens: Count = 160


class Rejection(Section):
    """Stage 2: the stage-1 verifier writes `attempts` verifications of each of `solutions` solutions."""

    solutions: Few = 6
    attempts: Few = 2
    temperature: float = Field(default=0.7, gt=0)


class Distilling(Writing):
    attempts: Few = 1  # of the teacher, on each problem
    shots: int = Field(default=0, ge=0)  # worked examples that show a small teacher the form of a solution
