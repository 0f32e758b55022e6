"""Rules that pick one of N solutions. A rule sees no gold answer, so a tie cannot look at it.

Each returns a position, or None when no solution has an answer. Ties go to the larger vote, then the earlier sample.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import fsum

from mmverify_utils.method.cases import Case


@dataclass(frozen=True, slots=True)
class Candidate:
    """Without a verdict a candidate is neither accepted nor rejected, and scores one half."""

    answer: str | None
    verdict: bool | None = None
    score: float = 0.5


Rule = Callable[[Sequence[Candidate]], int | None]


def candidates(case: Case) -> list[Candidate]:
    if not case.verifications:
        return [Candidate(solution.answer) for solution in case.solutions]
    return [Candidate(s.answer, v.verdict, 0.5 if v.score is None else v.score) for s, v in case.pairs]


def _best(pool: Sequence[Candidate], merit: Callable[[Candidate], float]) -> int | None:
    votes = Counter(c.answer for c in pool)
    answered = [i for i, c in enumerate(pool) if c.answer is not None]
    return max(answered, key=lambda i: (merit(pool[i]), votes[pool[i].answer], pool[i].score), default=None)


def vote(pool: Sequence[Candidate]) -> int | None:
    """The commonest answer, whatever a verifier says."""
    return _best([Candidate(c.answer) for c in pool], lambda _: 0)


def filter_then_vote(pool: Sequence[Candidate]) -> int | None:
    """The commonest answer among those with a Yes; if there is none, among all."""
    accepted = [c if c.verdict else Candidate(None) for c in pool]
    return vote(accepted if any(c.answer is not None for c in accepted) else pool)


def highest_score(pool: Sequence[Candidate]) -> int | None:
    """The solution that the verifier is surest of."""
    return _best(pool, lambda c: c.score)


def weight(pool: Sequence[Candidate], answer: str | None) -> float:
    return fsum(c.score for c in pool if c.answer == answer)


def weighted_vote(pool: Sequence[Candidate]) -> int | None:
    """A vote in which each solution counts as much as its score."""
    return _best(pool, lambda c: weight(pool, c.answer))


RULES: dict[str, Rule] = {rule.__name__: rule for rule in (filter_then_vote, highest_score, weighted_vote)}
