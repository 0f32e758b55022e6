"""Repair by the step verifier: cut a solution at its first wrong step, and let the solver write on from there."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from mmverify_utils.beyond.repair import corrected, mend
from mmverify_utils.beyond.steps.checking import Stepping, check_steps
from mmverify_utils.beyond.steps.lines import failed_step, lines_of
from mmverify_utils.method.cases import Case, Solution, Verification, written
from mmverify_utils.method.options import MOST_SAMPLES, Writing
from mmverify_utils.method.solving import continuation
from mmverify_utils.models.model import Model

_CORRECTION = re.compile(r'fails: "(.+)" should be "(.+)"')


def resample(solver: Model, verifier: Model, cases: Sequence[Case], writing: Writing, options: Stepping) -> list[Case]:
    """Checked cases, with new tries wherever every solution failed. If those fail too, the first ones stand."""
    latest = list(cases)
    for attempt in range(1, options.rounds + 1):
        stuck = [i for i, case in enumerate(latest) if not _has_a_yes(case)]
        tries = _written_on(solver, [latest[i] for i in stuck], attempt, writing, options)
        for i, case in zip(stuck, check_steps(verifier, tries, options), strict=True):
            latest[i] = case
    return [last if _has_a_yes(last) else _charged(first, last) for first, last in zip(cases, latest, strict=True)]


def sound_start(solution: Solution, check: Verification) -> str:
    """The lines above the first wrong one. If the check says what a value should be, that line too, up to there."""
    line = next((line for line in lines_of(solution.text) if line.number == failed_step(check)), None)
    if line and (correction := _CORRECTION.search(check.text)):
        return line.before + line.text.rpartition(correction[1])[0] + correction[2]
    return line.before if line else ""


def _has_a_yes(case: Case) -> bool:
    return any(check.verdict for check in case.verifications)


def _written_on(solver: Model, cases: Sequence[Case], attempt: int, writing: Writing, options: Stepping) -> list[Case]:
    """A new try from each solution's sound start. What is thrown away still counts as tokens."""
    sampling = replace(writing.sampling(), temperature=writing.temperature * options.heat)
    problems, requests, starts = [], [], []
    for case in cases:
        # No new try has the index of an earlier one.
        for index, (solution, check) in enumerate(case.pairs, attempt * MOST_SAMPLES):
            start = sound_start(solution, check)
            problems.append(case.problem)
            requests.append(continuation(solver, case.problem, start, sampling, index))
            starts.append((start, solution.tokens + check.tokens))
    replies = solver.generate(requests, "resampling")
    drafts = [written(p, reply, *start) for p, reply, start in zip(problems, replies, starts, strict=True)]
    mended = iter(mend(solver, problems, requests, drafts, options.rounds * options.calculator, corrected))
    return [Case(case.problem, tuple(islice(mended, len(case.solutions)))) for case in cases]


def _charged(first: Case, last: Case) -> Case:
    """The first solutions, at the cost of all the tries."""
    costs = [solution.tokens for solution in last.solutions]
    return replace(first, solutions=tuple(replace(s, tokens=n) for s, n in zip(first.solutions, costs, strict=True)))
