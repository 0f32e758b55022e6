"""Repair: correct a text's first false equation, and let its writer go on from there."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

from mmverify_utils.beyond.calculator import first_slip
from mmverify_utils.method import prompts
from mmverify_utils.method.cases import Case, Solution, Verification, written
from mmverify_utils.method.options import Checking, Writing
from mmverify_utils.method.solving import continuation
from mmverify_utils.models.calls import Request, Sampling
from mmverify_utils.models.model import Model
from mmverify_utils.problems.grading import pool_votes
from mmverify_utils.problems.problem import Problem

Corrector = Callable[[str], str | None]


def corrected(text: str) -> str | None:
    """The text up to its first false result, with that put right and its line closed. None if its arithmetic holds."""
    slip = first_slip(text)
    return f"{text[: slip.start]}{slip.correction}\n" if slip else None


def mend(
    model: Model,
    problems: Sequence[Problem],
    requests: Sequence[Request],
    drafts: Sequence[Solution],
    rounds: int,
    corrected: Corrector,
) -> list[Solution]:
    """Repair the draft that each request gave, `rounds` times at most. The tokens that are thrown away still count."""
    drafts = list(drafts)
    for _ in range(rounds):
        openings = {i: opening for i, draft in enumerate(drafts) if (opening := corrected(draft.text))}
        again = [requests[i].starting_with(opening) for i, opening in openings.items()]
        for (i, opening), reply in zip(openings.items(), model.generate(again, "repairing"), strict=True):
            drafts[i] = written(problems[i], reply, opening, drafts[i].tokens)
    return drafts


def repair(
    solver: Model, cases: Sequence[Case], writing: Writing, rounds: int, corrected: Corrector = corrected
) -> list[Case]:
    """The same cases with each solution repaired."""
    places = [(case.problem, index) for case in cases for index in range(len(case.solutions))]
    requests = [continuation(solver, problem, "", writing.sampling(), index) for problem, index in places]
    drafts = [solution for case in cases for solution in case.solutions]
    mended = iter(mend(solver, [problem for problem, _ in places], requests, drafts, rounds, corrected))
    return [Case(case.problem, tuple(islice(mended, len(case.solutions)))) for case in cases]


def own_working(
    verifier: Model, problems: Sequence[Problem], checking: Checking, rounds: int, corrected: Corrector = corrected
) -> list[Solution]:
    """What the verifier writes before it is shown a solution, repaired in the same way."""
    sampling = Sampling(max_tokens=checking.max_tokens)
    requests = [Request((prompts.read(problem),), problem.picture, sampling) for problem in problems]
    replies = verifier.generate(requests, "reading")
    drafts = [written(problem, reply) for problem, reply in zip(problems, replies, strict=True)]
    return mend(verifier, problems, requests, drafts, rounds, corrected)


def calculated(case: Case, corrected: Corrector = corrected) -> Case:
    """The calculator as a verifier: a Yes for each solution whose arithmetic holds. It generates no tokens."""
    holds = [corrected(solution.text) is None for solution in case.solutions]
    return replace(case, verifications=tuple(Verification("", ok, float(ok), measured=False) for ok in holds))


def backed(case: Case, working: Solution, trust: float) -> Case:
    """Scores for a weighted vote: `trust` for a solution with the verifier's own answer, and one for any other."""
    own, *answers = pool_votes([solution.answer for solution in (working, *case.solutions)])
    agrees = [own is not None and answer == own for answer in answers]
    checks = [Verification("", same, trust if same else 1, 0, working.text, working.tokens) for same in agrees]
    return replace(case, verifications=tuple(checks))
