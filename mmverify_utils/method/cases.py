"""The method's vocabulary."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from mmverify_utils.models.calls import Reply
from mmverify_utils.problems.grading import Outcome, canonical, grade
from mmverify_utils.problems.problem import Problem


@dataclass(frozen=True, slots=True)
class Solution:
    """`answer` is the form by which votes are grouped. `outcome` is None when the problem has no gold answer."""

    text: str
    tokens: int
    answer: str | None
    outcome: Outcome | None

    @property
    def right(self) -> bool:
        return self.outcome is Outcome.CORRECT


@dataclass(frozen=True, slots=True)
class Verification:
    """A check of one solution. `score` is P(Yes); without a verdict, both are None, which never means No."""

    text: str
    verdict: bool | None
    score: float | None
    tokens: int = 0
    reading: str = ""  # what the verifier made of the picture before it saw the solution
    reading_tokens: int = 0
    whole: bool = True  # it was not cut off
    measured: bool = True  # the score is a probability, not the text's verdict as 0 or 1


@dataclass(frozen=True, slots=True)
class Case:
    """A problem, its solutions and, once they are checked, one verification of each."""

    problem: Problem
    solutions: tuple[Solution, ...]
    verifications: tuple[Verification, ...] = ()

    @property
    def pairs(self) -> list[tuple[Solution, Verification]]:
        return list(zip(self.solutions, self.verifications, strict=True))

    def first(self, n: int) -> "Case":
        return replace(self, solutions=self.solutions[:n], verifications=self.verifications[:n])

    def having(self, pairs: Iterable[tuple[Solution, Verification]]) -> "Case":
        listed = list(pairs)
        return Case(self.problem, tuple(s for s, _ in listed), tuple(v for _, v in listed))

    def where(self, test: Callable[[Solution, Verification], bool]) -> "Case":
        return self.having(pair for pair in self.pairs if test(*pair))


def graded(problem: Problem, text: str, tokens: int = 0, finished: bool = True) -> Solution:
    """A solution that was cut off has no answer, whatever number it happened to end on."""
    stated = text if finished else ""
    outcome = None if problem.answer is None else grade(stated, problem.answer, problem.choices, problem.precision)
    return Solution(text, tokens, canonical(stated, problem.choices, problem.precision), outcome)


def written(problem: Problem, reply: Reply, opening: str = "", spent: int = 0) -> Solution:
    """A model's reply as a solution. It may continue an `opening`, which cost `spent` tokens."""
    return graded(problem, opening + reply.text, spent + reply.tokens, reply.finish == "stop")


def labelled(text: str, right: bool) -> Solution:
    """A solution whose outcome a benchmark gives."""
    return Solution(text, 0, None, Outcome.CORRECT if right else Outcome.WRONG)
