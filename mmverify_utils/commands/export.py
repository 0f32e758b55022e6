"""`mmverify export`: a stage's training data, or a method's chosen responses, for other tools."""

from contextlib import suppress
from pathlib import Path

from mmverify_utils.beyond.repair import calculated, repair
from mmverify_utils.errors import UserError
from mmverify_utils.method import curation, selection
from mmverify_utils.method.cases import Case
from mmverify_utils.method.chats import chat_examples
from mmverify_utils.method.distillation import reasoner_examples
from mmverify_utils.method.solving import matched_examples, reference_examples, sample
from mmverify_utils.method.verification import verify
from mmverify_utils.models.calls import Example
from mmverify_utils.report import layouts
from mmverify_utils.run import Run

MODELS = ("base", "stage1", "stage2", "reasoner", "matched")
METHODS = ("vote", "verifier", "calculator", "repair")


def export(run: str | Path, what: str, out: str | Path, solver: str = "base", n: int | None = None) -> list[Path]:
    """Write what a model was trained on, or the response that a method picks among n of `solver`'s, into `out`."""
    out = Path(out).expanduser()
    if what not in (*MODELS, *METHODS):
        raise UserError(f"Cannot export {what!r}. Choose a model's data ({', '.join(MODELS)}) or {', '.join(METHODS)}.")
    if solver not in ("base", "reasoner", "matched") or not (n is None or 1 <= n <= 1024):
        raise UserError("The solver is base, reasoner or matched, and N is 1 to 1,024.")
    if out.exists() and any(out.iterdir()):
        raise UserError(f"{out} is not empty. Name a new folder for the export.")
    opened = Run.of(run)
    if what in MODELS:
        return layouts.write_chats(training_examples(opened, what), what, out)
    chosen = {name: _chosen(opened, what, solver, n, name) for name in opened.load("tests")}
    return [layouts.write_responses(responses, name, out) for name, responses in chosen.items()]


def training_examples(run: Run, name: str) -> list[Example]:
    """Made again from the run's values and stored calls, and checked against the request that trained the adapter."""
    if not run.load(name).adapter:
        raise UserError(f"In this run, {name} was not trained, so it has no training data.")
    run.store.complete, run.store.excused = True, bool  # a call that the run never made is now an error
    examples = _examples(run, name)
    if not _was_trained_on(run, name, examples):
        raise UserError(
            f"The package does not give the examples that {name} was trained on: a notebook or the method was edited. "
            "Export them from that notebook, with mmverify_utils.report.layouts.write_chats(examples, name, folder)."
        )
    return examples


def _was_trained_on(run: Run, name: str, examples: list[Example]) -> bool:
    s, trained = run.settings, run.load(name)
    parent = run.model(s.student) if name == "base" else run.load("stage1" if name == "stage2" else "base")
    training = getattr(s, {"base": "warm_up", "matched": "stage1"}.get(name, name) + "_training")
    tokens = sum(run.load(stage).trained_tokens for stage in ("stage1", "stage2")) if name == "matched" else 0
    with suppress(UserError):
        return bool(parent.train(examples, training, tokens).trained_tokens == trained.trained_tokens)
    return False


def _examples(run: Run, name: str) -> list[Example]:
    """As notebooks 02, 04, 05, 06 and 08 gather them."""
    s, splits = run.settings, run.load("splits")
    practice = splits.get("practice", [])
    if name == "base":
        return reference_examples(splits["warm_up"])
    if name == "reasoner":
        return reasoner_examples(run.load("distilled"))
    if name == "matched":
        return matched_examples(splits["stage1"] + practice + splits["stage2"], run.load("searched"))
    if name == "stage1":
        chats = chat_examples(s.curating.chat_data) if s.curating.chat_data else []
        return curation.working_examples(practice) + curation.verifier_examples(run.load("kept1")) + chats
    cases = sample(run.load("base"), splits["stage2"], s.rejection.solutions, s.solving)
    attempts = curation.rejection_sample(run.load("stage1"), cases, s.checking, s.rejection)
    kept = [curation.balance(curation.best_attempt(tries), s.curating.per_verdict) for tries in attempts]
    return curation.verifier_examples(curation.both_verdicts(kept, "run notebook 05 again", run.load("kept1")))


def _chosen(run: Run, method: str, solver: str, n: int | None, test_set: str) -> list[layouts.Response]:
    """As notebooks 08 and 10 pick them. A call that the run did not make is made now."""
    s, model = run.settings, run.load(solver)
    cases: list[Case] = sample(model, run.load("tests")[test_set], n or s.selecting.headline, s.solving)
    rule: selection.Rule = selection.vote
    if method == "verifier":
        cases, rule = verify(run.load("stage2"), cases, s.checking), selection.RULES[s.selecting.rule]
    elif method == "calculator":
        cases, rule = [calculated(case) for case in cases], selection.filter_then_vote
    elif method == "repair":
        cases = repair(model, cases, s.solving, s.repairing.rounds)
    picks = [rule(selection.candidates(case)) for case in cases]
    return [(c.problem, "" if at is None else c.solutions[at].text) for c, at in zip(cases, picks, strict=True)]
