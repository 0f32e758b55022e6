"""The reasoner: a text-only teacher solves from descriptions, and the student learns to do so from pictures."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from mmverify_utils.errors import UserError
from mmverify_utils.method import prompts, rules
from mmverify_utils.method.cases import Case, graded, written
from mmverify_utils.method.options import Distilling
from mmverify_utils.method.solving import reference_examples, solution_examples
from mmverify_utils.models.calls import Example, Request
from mmverify_utils.models.model import Model
from mmverify_utils.problems.drawn.drawing import Drawing
from mmverify_utils.problems.problem import Problem


def teacher_turns(problem: Problem, worked: Sequence[Problem], shots: int) -> tuple[str, ...]:
    """Worked examples of the same kind, then the description and the question. No picture, and no gold answer."""
    alike = islice((other for other in worked if other.kind == problem.kind and other.steps), shots)
    lead = [turn for other in alike for turn in (prompts.solve_from_description(other), prompts.reference(other))]
    return *lead, prompts.solve_from_description(problem)


def distil(
    teacher: Model, problems: Sequence[Problem], options: Distilling, worked: Sequence[Problem] = ()
) -> list[Case]:
    """The teacher's solutions, right and wrong. The rule-based teacher gives the reference steps."""
    ruled = teacher.spec.name == rules.NAME
    described = [p for p in problems if (p.steps if ruled else p.description or not p.picture)]
    if not described:
        raise UserError(
            f"The reasoner's problems lack a `{'solution' if ruled else 'description'}` column for its teacher. "
            'Add one, or train the reasoner on drawn problems: reasoner_pool = [{name = "drawn"}] under [data].'
        )
    if ruled:
        return [Case(p, (graded(p, prompts.reference(p)),)) for p in described]
    requests = [
        Request(teacher_turns(problem, worked, options.shots), None, options.sampling(), teacher.seed, attempt)
        for problem in described
        for attempt in range(options.attempts)
    ]
    # The student learns the thinking as part of its solution, without the teacher's tags.
    replies = (
        replace(reply, text=re.sub(r"</?think>", "", reply.text).strip())
        for reply in teacher.generate(requests, "teacher's solutions")
    )
    return [Case(p, tuple(written(p, reply) for reply in islice(replies, options.attempts))) for p in described]


def screen(cases: Sequence[Case], options: Distilling) -> list[Case]:
    """A small teacher often reaches a right answer through false steps, and a student would learn those too."""
    return [
        replace(c, solutions=tuple(s for s in c.solutions if not rules.first_fault(c.problem, s.text)))
        if options.check_steps and isinstance(c.problem.picture, Drawing)
        else c
        for c in cases
    ]


def reasoner_examples(cases: Sequence[Case]) -> list[Example]:
    """Wrong solutions are dropped."""
    if examples := solution_examples(cases):
        return examples
    raise UserError(
        f"The teacher solved none of the reasoner's {len(cases)} problems. "
        "Raise data.reasoner, distilling.attempts or distilling.max_tokens, or name a stronger [reasoner_teacher]."
    )


def untaught(cases: Sequence[Case], options: Distilling) -> set[str]:
    """The kinds of problem that the teacher seldom solves."""
    tried = Counter(case.problem.kind for case in cases)
    solved = Counter(case.problem.kind for case in cases if any(solution.right for solution in case.solutions))
    return {kind for kind, count in tried.items() if solved[kind] < options.rehearse_below * count}


def rehearsal(cases: Sequence[Case], warm_up: Sequence[Problem], options: Distilling) -> list[Example]:
    """The warm-up's examples of those kinds. Without them the student forgets how to solve them."""
    kinds = untaught(cases, options)
    return reference_examples([problem for problem in warm_up if problem.kind in kinds])


def nested(
    examples: Sequence[Example], shares: Sequence[float], rehearsed: Sequence[Example] = ()
) -> list[Sequence[Example]]:
    """Growing subsets, each within the next and with the same share of rehearsal, so that only the amount differs."""
    sizes = sorted({max(1, round(share * len(examples))) for share in shares})
    return [[*examples[:size], *rehearsed[: len(rehearsed) * size // len(examples)]] for size in sizes]
