"""`mmverify run --dry-run`: what a run would ask for and cost, and whether it can start."""

import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from mmverify_utils.errors import UserError
from mmverify_utils.method import rules
from mmverify_utils.models.spec import ModelSpec
from mmverify_utils.problems.sources import probe, read_source
from mmverify_utils.settings import Settings, load_settings

QUESTION = 150  # tokens assumed for an instruction and its question
PICTURE = 765  # and for a picture: what GPT-4o charges for 768 × 768 pixels
TYPICAL = 400  # and for a solution or a verification, in the likely cost
WHOLE_SET = {"mathvista": 1000, "mathverse": 3940, "mathcheck": 480}  # the Hub test sets' sizes


class Work(NamedTuple):
    """An upper bound: every solution distinct, and every reply at its token limit."""

    notebook: str
    what: str
    spec: ModelSpec
    calls: int
    prompt: int  # tokens in each call
    reply: int

    @property
    def dollars(self) -> float:
        return self.calls * (self.prompt * self.spec.input_price + self.reply * self.spec.output_price) / 1e6


def _test_size(s: Settings) -> int:
    if s.data.evaluate_on == "dev":
        return s.data.dev
    return sum(
        source.size
        or (
            WHOLE_SET[source.name] // (5 if source.config else 1)
            if source.name in WHOLE_SET
            else len(read_source(source, 0))
        )
        for source in (*s.data.tests, *s.data.transfer)
    )


def plan(s: Settings, longest: int = sys.maxsize) -> list[Work]:
    """Each notebook's sampling calls, if no reply is over `longest` tokens. Training is local, and costs no money."""
    asked, solution, check = QUESTION + PICTURE, min(s.solving.max_tokens, longest), min(s.checking.max_tokens, longest)
    tests, n, judged = _test_size(s), max(s.selecting.n), s.judging.problems

    def verifying(notebook: str, what: str, spec: ModelSpec, problems: int, each: int) -> Iterator[Work]:
        if s.checking.read_first:
            yield Work(notebook, f"{what}: readings", spec, problems, asked, check)
        yield Work(notebook, what, spec, problems * each, asked + solution + check * s.checking.read_first, check)

    steps = s.data.stage1 * s.search.iterations * s.search.children
    work = [
        Work("02", "search", s.student, steps * (1 + s.search.rollouts), asked, solution),
        Work(
            "02", "direct samples", s.student, min(s.data.stage1, s.search.compared) * s.search.leaves, asked, solution
        ),
        *verifying("03", "teacher's verifications", s.teacher, s.data.stage1 * s.curating.attempts, s.search.leaves),
        Work("03", "answer extraction", s.extractor, s.data.stage1 * s.search.leaves, QUESTION + solution, 48),
        Work("05", "solutions", s.student, (s.data.stage2 + s.data.dev) * s.rejection.solutions, asked, solution),
        *verifying(
            "05",
            "verifications",
            s.student,
            s.data.stage2 * s.rejection.attempts + 2 * s.data.dev,
            s.rejection.solutions,
        ),
        Work(
            "06",
            "teacher's solutions",
            s.reasoner_teacher,
            s.data.reasoner * s.distilling.attempts,
            2 * QUESTION * (1 + s.distilling.shots),
            s.distilling.max_tokens,
        ),
        *verifying("07", "verifiers and controls", s.student, 6 * judged, s.judging.solutions),
        *(
            Work("07", "untrained judge", spec, judged * s.judging.solutions, asked + solution, s.judging.max_tokens)
            for spec in s.untrained_judges
        ),
        Work("08", "solutions", s.student, tests * (2 * n + max(n, s.selecting.vote_n)), asked, solution),
        *verifying("08", "verifications", s.student, 5 * tests, n),
        Work("08", "untrained judge", s.judge or s.student, 2 * tests * n, asked + solution, s.judging.max_tokens),
        Work(
            "09",
            "solutions",
            s.student,
            tests * s.curve.samples * (len(s.curve.shares) + 2) + s.data.reasoner * s.curve.own_attempts,
            asked,
            solution,
        ),
    ]
    return [item._replace(reply=min(item.reply, longest)) for item in work if item.spec.name != rules.NAME]


def _check_data(s: Settings) -> str:
    sources = [
        *s.data.pool,
        *s.data.reasoner_pool,
        *s.data.tests,
        *s.data.transfer,
        *filter(None, [s.judging.benchmark]),
    ]
    for source in sources:
        if source.name != "drawn":
            probe(source)
    return "every source can be read"


def _check_role(s: Settings, role: str) -> str:
    spec, found = s.roles[role], []
    if spec.endpoint:
        from mmverify_utils.models.served import Budget, Served

        with tempfile.TemporaryDirectory() as scratch:
            Served(spec, s.endpoints[spec.endpoint], Budget(Path(scratch), s.spending_cap)).check()
        found.append(f"{spec.endpoint} serves {spec.name}")
    if role in s.local_roles:
        from mmverify_utils.models.local.memory import check_fits

        found.append(check_fits(spec, s.hardware))
    return "; ".join(found) or "needs no model"


def dry_run(profile: str, changes: Mapping[str, Any], notebooks: Sequence[str]) -> None:
    """Print the plan and the checks. It makes no paid call, and downloads no weights."""
    import pandas as pd

    s = load_settings(profile, changes)
    work = [item for item in plan(s) if item.notebook in notebooks]
    rows = [
        (
            w.notebook,
            w.what,
            w.spec.name,
            f"{w.calls:,}",
            f"{w.calls * w.prompt:,}",
            f"{w.calls * w.reply:,}",
            f"{w.dollars:,.2f}",
        )
        for w in work
    ]
    print(
        pd.DataFrame(rows, columns=["notebook", "work", "model", "calls", "tokens in", "tokens out", "US$"]).to_string(
            index=False
        )
    )
    print(
        f"\nAt most {sum(w.calls for w in work):,} calls and US$ {sum(w.dollars for w in work):,.2f}; "
        f"the spending cap is US$ {s.spending_cap:,.2f}."
    )
    print("These are upper bounds: every solution distinct, every reply at its limit, and nothing stored yet.")
    likely = sum(item.dollars for item in plan(s, TYPICAL) if item.notebook in notebooks)
    print(f"If no reply is over {TYPICAL} tokens, the cost is about US$ {likely:,.2f}.\n")
    failures = 0
    for name in "data", *s.roles:
        try:
            print(f"ok      {name}: {_check_data(s) if name == 'data' else _check_role(s, name)}", flush=True)
        except UserError as error:
            failures += 1
            print(f"FAILED  {name}: {error}", flush=True)
    if failures:
        raise UserError(f"{failures} of the checks failed. Fix them before the run.")
