"""Things to touch. Each also has a static form, which is what GitHub and a reopened notebook show."""

import os
import uuid
from collections.abc import Sequence

import ipywidgets
from IPython.display import HTML, display

from mmverify_utils.beyond.steps.checking import Stepping
from mmverify_utils.method.cases import Case
from mmverify_utils.method.options import Checking, Writing
from mmverify_utils.method.search import Node
from mmverify_utils.method.selection import Rule, candidates, vote
from mmverify_utils.models.model import Model
from mmverify_utils.problems.grading import extract
from mmverify_utils.progress import TO_TERMINAL
from mmverify_utils.report.playground import Playground
from mmverify_utils.report.results import sort_cases
from mmverify_utils.report.show import about, column_html, panels_html, solutions_html

HEIGHT = "400px"  # of a view, so that a widget fits in JupyterLab on a screen of 1280 × 720
# A saved widget reopens as a line of error text, since its kernel has gone. The static form stands in for it.
_HIDE_DEAD = ".jp-OutputArea:has(#{name}) .jp-OutputArea-output.jupyter-widgets {{display: none}}"


def side_by_side(left: Sequence[ipywidgets.Widget], right: ipywidgets.Widget, share: int = 40) -> ipywidgets.Widget:
    """Each side scrolls by itself. The left one has this `share` of the width, in percent."""
    half = {"max_height": HEIGHT, "overflow": "auto"}
    for widget in *left, right:
        widget.layout.flex = "0 0 auto"
    return ipywidgets.HBox(
        [
            ipywidgets.VBox(left, layout=half | {"width": f"{share}%"}),
            ipywidgets.VBox([right], layout=half | {"width": f"{100 - share}%"}),
        ]
    )


def present(parts: Sequence[ipywidgets.Widget], static: str) -> None:
    """The static form and then, in a live notebook, the widget. That hides the static form for as long as it lives."""
    note = "<p><i>Run this cell in JupyterLab to get its controls.</i></p>"
    if TO_TERMINAL in os.environ:
        display(HTML(static + note))
        return
    name = f"static-{uuid.uuid4().hex}"
    display(HTML(f'<div id="{name}">{static}{note}</div><style>{_HIDE_DEAD.format(name=name)}</style>'))
    hider = ipywidgets.HTML(f"<style>#{name} {{display: none}}</style>", layout={"display": "none"})
    widget = ipywidgets.VBox([*parts, hider])
    view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
    display({"application/vnd.jupyter.widget-view+json": view, "text/plain": ""}, raw=True)


def tree_explorer(root: Node) -> None:
    """Choose a node, which is listed after its reward, and see its steps and its rollouts."""
    nodes = list(root.walk())[1:] or [root]
    labels = [f"{node.reward:.2f}  {'· ' * (node.depth - 1)}{node.step[:70]}" for node in nodes]
    options = [(label, i) for i, label in enumerate(labels)]
    choice, view = ipywidgets.Select(options=options, rows=4, layout={"width": "96%"}), ipywidgets.HTML()
    problem = ipywidgets.HTML(column_html(about(Case(root.problem, ()))))

    def draw(_: object = None) -> None:
        node = nodes[choice.value]
        steps = panels_html({"Steps so far": node.text, "Reward": f"{node.reward:.2f}"})
        view.value = steps + solutions_html(Case(node.problem, tuple(node.rollouts)))

    choice.observe(draw, "value")
    draw()
    present([side_by_side([choice, problem], view)], problem.value + view.value)


def _pick(case: Case, rule: Rule, scored: bool) -> str:
    """The answer that a rule picks, and the support that it had."""
    pool = candidates(case)
    if (at := rule(pool)) is None:
        return "nothing: no solution has an answer"
    alike = [candidate for candidate in pool if candidate.answer == pool[at].answer]
    said = f"{extract(case.solutions[at].text, case.problem.choices)}: {len(alike)} of {len(pool)} solutions give it"
    total = f", and their scores add up to {sum(c.score for c in alike):.2g} of {sum(c.score for c in pool):.2g}"
    return said + total * scored


def case_browser(cases: Sequence[Case], rule: Rule, vote: Rule = vote) -> None:
    """Step through the problems on which the verifier and the vote part ways."""
    groups = {name: found for name, found in sort_cases(cases, rule, vote).items() if found}
    group = ipywidgets.ToggleButtons(
        options=[(f"{name} ({len(found)})", name) for name, found in groups.items()], style={"button_width": "auto"}
    )
    number = ipywidgets.BoundedIntText(1, min=1, description="case", layout={"width": "160px"})
    problem, view = ipywidgets.HTML(), ipywidgets.HTML()

    def draw(_: object = None) -> None:
        number.max = len(groups[group.value])
        case = groups[group.value][number.value - 1]
        picked = {"The vote picks": _pick(case, vote, False), "The verifier picks": _pick(case, rule, True)}
        problem.value = column_html(about(case))
        view.value = panels_html({"Showing": f"{group.value}, case {number.value}"} | picked) + solutions_html(case)

    group.observe(draw, "value")
    number.observe(draw, "value")
    draw()
    present([ipywidgets.HBox([group, number]), side_by_side([problem], view, 27)], problem.value + view.value)


def playground(
    verifier: Model,
    case: Case,
    options: Checking | Stepping,
    solver: Model | None = None,
    writing: Writing | None = None,
) -> None:
    """Edit a solution, and have it judged live. `Stepping` options say that the verifier is a step verifier."""
    board = Playground(verifier, case, options, solver, writing or Writing())
    present([side_by_side(board.controls(), board.view)], board.view.value)
