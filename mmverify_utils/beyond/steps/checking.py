"""The step verifier's check. It writes each value itself before that is compared, so it cannot copy a wrong one.

It first reads the whole figure. Then it is shown a solution's lines up to some point, and is asked:

    12 + 30 =           for the hidden result, unless the calculator checks that
    41 - 12 = 29:       for the hidden name that has this value
    12 + 30 = 42 OK?    for a Yes or a No on the whole line

Last, it finishes the solution itself. Each line is checked as though those above were right, so all is asked at once.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from pydantic import Field

from mmverify_utils.beyond.repair import corrected, mend
from mmverify_utils.beyond.screening import NO_ANSWER, gives_no_answer
from mmverify_utils.beyond.steps.lines import Line, lines_of
from mmverify_utils.beyond.steps.sums import belongs_to, terms_of
from mmverify_utils.method import prompts
from mmverify_utils.method.cases import Case, Solution, Verification, written
from mmverify_utils.method.options import Count, Few
from mmverify_utils.method.verification import UNREAD
from mmverify_utils.models.calls import Reply, Request, Sampling
from mmverify_utils.models.model import Model
from mmverify_utils.models.spec import Section
from mmverify_utils.problems.grading import pool_votes
from mmverify_utils.problems.problem import Problem

READ = "Read every value in the picture."
ASK = " OK?"
MOST_LINES = 200  # a longer solution gets no verdict
YES_OR_NO, BLANK = Sampling(max_tokens=1, verdict=True), Sampling(max_tokens=8, one_line=True)
_NAMED_VALUE = re.compile(r"\b(\w+) = (-?\d+)(?=, |\.?$)")  # Mon = 12
_RESULT = re.compile(r"(?<=\d =) (-?\d+)(?=:|\.?$)")
_LOOK_UP = re.compile(r"(?<=\d:) (\w+)$")


class Stepping(Section):
    """Notebook 11: the step verifier."""

    labels: Literal["none", "exact", "rollouts"] = "none"  # none leaves it out; exact needs drawn problems
    planted: int = Field(default=3, ge=0, le=100)  # faults planted in each reference solution, to train on
    hide: bool = True  # false leaves only its Yes or No on each line
    calculator: bool = True
    threshold: float = Field(default=0.1, gt=0, lt=1)  # a line fails if P(Yes) is below this
    max_tokens: Count = 160
    rounds: Few = 5  # of cutting and resampling, and the most slips that the calculator repairs in one try
    heat: float = Field(default=1.5, gt=0)  # multiplies the temperature of a new try, or it would repeat the old


class Fault(NamedTuple):
    step: int
    reason: str
    score: float = 0.0


class Question(NamedTuple):
    step: int
    request: Request
    stated: str = ""  # what the line has in the hidden place; nothing is hidden for a Yes or a No


class Plan(NamedTuple):
    """What to ask about one solution. No line is asked about once code has `found` a fault."""

    lines: list[Line]
    found: list[Fault]
    questions: list[Question]
    ending: Request | None  # for the verifier's own way to the answer


def check_steps(verifier: Model, cases: Sequence[Case], options: Stepping) -> list[Case]:
    """A verification of every solution, which names its first wrong step."""
    readings = _readings(verifier, [case.problem for case in cases], options)
    plans = [
        {solution: _plan(case.problem, solution, reading.text, options) for solution in set(case.solutions)}
        for case, reading in zip(cases, readings, strict=True)
    ]
    planned = [(case.problem, own[s]) for case, own in zip(cases, plans, strict=True) for s in case.solutions]
    to_finish = {plan.ending: problem for problem, plan in planned if plan.ending}
    requests = list(dict.fromkeys([*to_finish, *(q.request for _, plan in planned for q in plan.questions)]))
    replies = dict(zip(requests, verifier.generate(requests, "checking steps"), strict=True))
    endings = _endings(verifier, to_finish, replies, options)
    checked = []
    for case, own, reading in zip(cases, plans, readings, strict=True):
        checks = {s: _verification(s, plan, replies, endings, options.threshold) for s, plan in own.items()}
        read = tuple(replace(checks[s], reading=reading.text, reading_tokens=reading.tokens) for s in case.solutions)
        checked.append(replace(case, verifications=read))
    return checked


def lead_in(problem: Problem, reading: str) -> tuple[str, ...]:
    """The turns before a solution's lines."""
    return (READ, reading, prompts.solve(problem)) if reading else (prompts.solve(problem),)


def _readings(verifier: Model, problems: Sequence[Problem], options: Stepping) -> list[Reply]:
    """Rollouts say nothing about a figure's values, so a verifier that learnt from them reads none."""
    seen = [problem.picture for problem in problems if problem.picture and options.labels == "exact"]
    requests = [Request((READ,), picture, Sampling(max_tokens=options.max_tokens)) for picture in seen]
    readings = dict(zip(seen, verifier.generate(requests, "reading"), strict=True))
    return [readings.get(problem.picture, UNREAD) if problem.picture else UNREAD for problem in problems]


def _plan(problem: Problem, solution: Solution, reading: str, options: Stepping) -> Plan:
    def ask(opening: str, sampling: Sampling) -> Request:
        return Request((*lead_in(problem, reading), *filter(None, [opening])), problem.picture, sampling)

    lines = lines_of(solution.text) if solution.text.strip().count("\n") < MOST_LINES else []
    blanks = [] if not options.hide else [_LOOK_UP] if options.calculator else [_RESULT, _LOOK_UP]
    found: list[Fault] = []
    questions = []
    for number, text, before in lines:
        if found := [Fault(number, reason) for reason in _plain_faults(text, reading, options)]:
            break
        for blank in filter(None, (pattern.search(text) for pattern in blanks)):
            questions.append(Question(number, ask(before + text[: blank.start()], BLANK), blank[1]))
        questions.append(Question(number, ask(before + text + ASK, YES_OR_NO)))
    # It works out a number from the start, or it would follow the solution astray. A search is easier to follow.
    ending = None
    if options.hide and lines and (_is_number(solution) or not found):
        ending = ask("" if _is_number(solution) else lines[-1].before, Sampling(max_tokens=options.max_tokens))
    return Plan(lines, found, questions, ending)


def _is_number(solution: Solution) -> bool:
    return bool(re.match(r"-?\d", solution.answer or ""))


def _plain_faults(line: str, reading: str, options: Stepping) -> Iterator[str]:
    """A value that the verifier read otherwise, a name that it did not see beside those that it did, or a slip."""
    read, stated = dict(_NAMED_VALUE.findall(reading)) if options.hide else {}, _NAMED_VALUE.findall(line)
    if any(name in read for name, _ in stated):
        for name, value in stated:
            if read.get(name) != value:
                yield f'"{name} = {value}" should be "{name} = {read[name]}"' if name in read else f"I see no {name}"
    if options.calculator and (right := corrected(line)):
        yield f"the calculator gives {right.strip()}"


def _endings(
    verifier: Model, asked: Mapping[Request, Problem], replies: Mapping[Request, Reply], options: Stepping
) -> dict[Request, Solution]:
    """The solutions that the verifier finished itself. With the calculator, its own slips are repaired."""
    drafts = [written(problem, replies[request], request.opening) for request, problem in asked.items()]
    rounds = options.rounds if options.calculator else 0
    return dict(zip(asked, mend(verifier, [*asked.values()], [*asked], drafts, rounds, corrected), strict=True))


def _has_an_answer(own: Solution) -> bool:
    return prompts.ANSWER in own.text and own.answer is not None


def _disagreements(solution: Solution, lines: Sequence[Line], own: Solution) -> Iterator[Fault]:
    """An operation that is no part of the verifier's own working, and an answer that is not its answer."""
    if not _has_an_answer(own):
        return
    working = [line.text for line in lines_of(own.text)]
    terms = terms_of(working) if _is_number(solution) and _is_number(own) else []
    for line in lines:
        if not belongs_to(terms, line.text):
            yield Fault(line.number, f"it is no part of my working, which is {'; '.join(working)}")
    if len(set(pool_votes([own.answer, solution.answer]))) > 1:
        yield Fault(lines[-1].number, f'I would write "{working[-1]}"')


def _score(reply: Reply, threshold: float) -> float:
    """P(Yes), with the odds scaled to make the threshold one half. Planted faults make its No too likely."""
    p = float("yes" in reply.text.lower()) if reply.p_yes is None else reply.p_yes
    return p * (1 - threshold) / (p * (1 - threshold) + (1 - p) * threshold)


def _verification(
    solution: Solution,
    plan: Plan,
    replies: Mapping[Request, Reply],
    endings: Mapping[Request, Solution],
    threshold: float,
) -> Verification:
    """A solution's score is that of its least sure line."""
    answers = [replies[question.request] for question in plan.questions]
    if any(reply.finish in ("overflow", "refused") for reply in answers) or solution.text.strip() and not plan.lines:
        return Verification("It is too long to check, or the model refused.", None, None)
    faults, scores, tokens = [*plan.found], [], sum(reply.tokens for reply in answers)
    confirmed = False  # a lone answer follows from nothing, so its Yes or No is no guide once the answer is confirmed
    if plan.ending:
        ending = endings[plan.ending]
        faults += _disagreements(solution, plan.lines, ending)
        tokens += ending.tokens
        confirmed = len(plan.lines) == 1 and _has_an_answer(ending) and not faults
    for (step, _, stated), reply in zip(plan.questions, answers, strict=True):
        if not stated:
            scores.append(1.0 if confirmed else _score(reply, threshold))
            faults += [Fault(step, "it does not follow from the lines above", scores[-1])] * (scores[-1] < 0.5)
        elif (own := re.match(r"\s*(-?\w+)", reply.text)) and own[1] != stated:
            faults.append(Fault(step, f'"{stated}" should be "{own[1]}"'))
    if faults:
        first = min(faults, key=lambda fault: fault.step)
        score = 0.0 if gives_no_answer(solution) else min(fault.score for fault in faults)
        return Verification(f"Step {first.step} fails: {first.reason}\n{prompts.VERDICT} No", False, score, tokens)
    if gives_no_answer(solution):
        return NO_ANSWER
    return Verification(f"Each step holds\n{prompts.VERDICT} Yes", True, min(scores), tokens)
