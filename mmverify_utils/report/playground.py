"""The playground: edit a question or a solution, or choose a picture, and a verifier judges it live."""

from collections.abc import Callable
from dataclasses import replace

import ipywidgets

from mmverify_utils.beyond.repair import repair
from mmverify_utils.beyond.steps.checking import Stepping, check_steps
from mmverify_utils.beyond.steps.resampling import resample
from mmverify_utils.errors import UserError
from mmverify_utils.method import prompts
from mmverify_utils.method.cases import Case, graded
from mmverify_utils.method.options import Checking, Writing
from mmverify_utils.method.verification import verify
from mmverify_utils.models.model import Model
from mmverify_utils.report.show import about, column_html, panels_html, solutions_html
from mmverify_utils.report.upload import PictureUpload
from mmverify_utils.settings import Repairing

TRIES = 4  # at each round of a repair
WIDE = {"width": "96%"}


class Playground:
    """With a `solver` it also offers to repair the solution."""

    def __init__(
        self, verifier: Model, case: Case, options: Checking | Stepping, solver: Model | None, writing: Writing
    ) -> None:
        self.verifier, self.options, self.solver, self.writing = verifier, options, solver, writing
        self.first, self.picture = case.problem, case.problem.picture
        self.question = ipywidgets.Textarea(prompts.question(self.first), description="Question", layout=WIDE)
        self.solution = ipywidgets.Textarea(case.solutions[0].text, description="Solution", rows=6, layout=WIDE)
        self.upload, self.view = PictureUpload(), ipywidgets.HTML()
        self.upload.observe(self._guarded(self._choose), "chosen")
        self._show(self._checked(case.first(1), verifier))

    def controls(self) -> list[ipywidgets.Widget]:
        actions = {"Remove the picture": self._remove, "Verify": self._verify}
        actions |= {"Repair": self._repair} if self.solver else {}
        buttons = [ipywidgets.Button(description=name, button_style="primary" * (name == "Verify")) for name in actions]
        for button, action in zip(buttons, actions.values(), strict=True):
            button.on_click(self._guarded(action))
        rows = [ipywidgets.HBox([self.upload, buttons[0]]), ipywidgets.HBox(buttons[1:])]
        return [self.question, self.solution, *rows]

    def _guarded(self, action: Callable[[], None]) -> Callable[[object], None]:
        def run(_: object) -> None:
            self.view.value = panels_html({"Working": "The first check also loads the model."})
            try:
                action()
            except UserError as error:
                self.view.value = panels_html({"That did not work": str(error)})

        return run

    def _case(self) -> Case:
        problem = replace(self.first, picture=self.picture)
        if problem != self.first or self.question.value != prompts.question(problem):
            problem = replace(problem, question=self.question.value, choices=(), answer=None)  # it was another's
        return Case(problem, (graded(problem, self.solution.value),))

    def _checked(self, case: Case, verifier: Model) -> Case:
        if isinstance(self.options, Stepping):
            return check_steps(verifier, [case], self.options)[0]
        return verify(verifier, [case], self.options)[0]

    def _show(self, case: Case) -> None:
        shown = about(case) | ({} if case.problem.picture else {"Picture": "none"})
        judged = solutions_html(case, mark=isinstance(self.options, Stepping)) if case.verifications else ""
        self.view.value = judged + f'<div style="columns:2;line-height:1.35">{column_html(shown)}</div>'

    def _choose(self) -> None:
        self.picture = self.upload.picture()
        self._show(self._case())

    def _remove(self) -> None:
        self.picture = None
        self._show(self._case())

    def _verify(self) -> None:
        self._show(self._checked(self._case(), self.verifier.live()))

    def _repair(self) -> None:
        """The calculator first. A step verifier then has the solver try again from the first wrong step."""
        assert self.solver, "the button is there only with one"
        solver, verifier = self.solver.live(), self.verifier.live()
        case = self._checked(repair(solver, [self._case()], self.writing, Repairing().rounds)[0], verifier)
        if isinstance(self.options, Stepping):
            [case] = resample(solver, verifier, [case.having(case.pairs * TRIES)], self.writing, self.options)
        best = max(case.pairs, key=lambda pair: pair[1].score or 0)
        self.solution.value = best[0].text
        self._show(case.having([best]))
