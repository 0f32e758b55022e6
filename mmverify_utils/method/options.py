"""The method's settings. Each is a table of a profile; docs/settings.md lists them."""

from typing import Annotated

from pydantic import Field

from mmverify_utils.models.calls import Sampling
from mmverify_utils.models.spec import Section

Count = Annotated[int, Field(ge=1)]


class Writing(Section):
    """How a model samples."""

    temperature: float = Field(default=0.7, ge=0)
    top_p: float = Field(default=1.0, gt=0, le=1)
    top_k: int = Field(default=0, ge=0)
    max_tokens: Count = 160

    def sampling(self, one_line: bool = False) -> Sampling:
        return Sampling(self.temperature, self.max_tokens, self.top_p, self.top_k, one_line)


class Search(Section):
    children: Count = 3  # k
    rollouts: Count = 2  # l
    iterations: Count = 8
    leaves: Count = 20  # n
    compared: Count = 100  # problems that are also sampled directly, to compare lengths


class Checking(Section):
    """How a solution is verified."""

    read_first: bool = True  # work from the picture before the solution is shown; false is the paper's form
    max_tokens: Count = 160


class Rejection(Section):
    """Stage 2: the stage-1 verifier writes `attempts` verifications of each of `solutions` solutions."""

    solutions: Count = 6
    attempts: Count = 2
    temperature: float = Field(default=0.7, gt=0)


class Distilling(Writing):
    attempts: Count = 1  # of the teacher, on each problem
    shots: int = Field(default=0, ge=0)  # worked examples that show a small teacher the form of a solution
    check_steps: bool = False  # also drop a solution to a drawn problem if a step is false or in another form
    rehearse_below: float = Field(default=0, ge=0, le=1)  # a kind that the teacher solves less often is rehearsed


class Stopping(Section):
    """When adaptive selection stops, and how it goes on."""

    score: float = Field(default=0.9, gt=0, le=1)
    repeats: Count = 4
    most: int = Field(default=0, ge=0)  # samples; 0 leaves it to N
    resume: bool = False  # a new sample starts after the lines on which solver and verifier agree
    heat: float = Field(default=1, gt=0)  # multiplies the temperature of every sample after the first
