"""Every word that a model is shown. Changing one redoes the calls that hold it, and no others.

An instruction comes before its question, so the questions about one picture share it in the fast path.
"""

import re
from string import ascii_uppercase

from mmverify_utils.problems.problem import Problem

ANSWER = "The answer is"
VERDICT = "Verdict:"
CHECK = f"Check it step by step. End with {VERDICT} Yes or No."
# The verdict's label and word, through Markdown's emphasis. "Yes or No" only repeats the instruction.
VERDICT_PATTERN = re.compile(r"\bverdict\W{0,8}(?:is\W{1,8})?(yes|no)\b(?!\s*(?:or\b|/))", re.IGNORECASE)


def question(problem: Problem) -> str:
    options = [f"({letter}) {choice}" for letter, choice in zip(ascii_uppercase, problem.choices, strict=False)]
    return "\n".join([problem.question, *options])


def solve(problem: Problem) -> str:
    return f'Solve this, one step a line. End with "{ANSWER}".\n{question(problem)}'


def solve_from_description(problem: Problem) -> str:
    return f'Solve this, one step a line. End with "{ANSWER}".\n{problem.description}\n{question(problem)}'


def reference(problem: Problem) -> str:
    return "\n".join([*problem.steps, f"{ANSWER} {problem.answer}."])


def read(problem: Problem) -> str:
    return f"You will check a solution. First work out from the picture what you need.\n{question(problem)}"


def check(problem: Problem, solution: str, reading: str | None = None, gold: bool = False) -> tuple[str, ...]:
    """A verifier's turns. Only a teacher is shown the `gold` answer."""
    # A solution may not speak for its verifier.
    shown = f"Solution:\n{VERDICT_PATTERN.sub('(removed)', solution).strip()}"
    if gold:
        shown += f"\n(The right answer is {problem.answer}. Reach it yourself, and do not say that you were told.)"
    if reading is None:
        return (f"Here are a problem and a solution.\n{question(problem)}\n{shown}\n{CHECK}",)
    return read(problem), reading, f"{CHECK}\n{shown}"


def extract(problem: Problem, solution: str) -> str:
    return (
        f"Problem:\n{question(problem)}\n\nSolution:\n{solution}\n\n"
        f'Do not solve the problem. Copy out the final answer that this solution gives, as "{ANSWER} ...". '
        'If it gives none, reply "Nothing is stated."'
    )
