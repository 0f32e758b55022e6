"""What a notebook displays. Models' and users' text is always escaped, and set in <pre>, which MathJax leaves alone."""

import base64
import inspect
import io
from collections.abc import Callable, Mapping
from html import escape
from statistics import fmean
from typing import Any

import pandas as pd
from IPython.display import HTML, Markdown, display

from mmverify_utils.method import prompts
from mmverify_utils.method.cases import Case, Solution, Verification
from mmverify_utils.models.model import Model
from mmverify_utils.problems.problem import Picture

_BOX = "text-align:left;vertical-align:top;padding:6px 12px;border:1px solid #8886"
_STAGES = {  # number: label, column, row, and the stages that it feeds
    1: ("data", 0, 0, [2]),
    2: ("search", 1, 0, [3, 6]),
    3: ("filter", 2, 0, [4]),
    4: ("stage 1", 3, 0, [5]),
    5: ("stage 2", 4, 0, [7, 8]),
    6: ("reasoner", 2, 1, [8]),
    7: ("judging", 5, 0, [9]),
    8: ("best of N", 5, 1, [9]),
    9: ("claims", 6, 1, []),
}


def _pre(text: str) -> str:
    style = "white-space:pre-wrap;word-break:normal;overflow-wrap:anywhere;margin:0;padding:0;background:none"
    return f'<pre style="{style}">{escape(text)}</pre>'


def image_html(alt: str, kind: str, content: bytes) -> str:
    return f'<img alt="{escape(alt)}" src="data:image/{kind};base64,{base64.b64encode(content).decode()}">'


def _picture(picture: Picture) -> str:
    image = picture.open()
    image.thumbnail((280, 280))
    image.quantize(64).save(buffer := io.BytesIO(), "png")
    return image_html("The problem's picture", "png", buffer.getvalue())


def _grid(head: list[str], rows: list[list[str]]) -> str:
    lines = [[f'<th style="{_BOX}">{escape(name)}</th>' for name in head]]
    lines += [[f'<td style="{_BOX}">{cell}</td>' for cell in row] for row in rows]
    body = "".join(f"<tr>{''.join(line)}</tr>" for line in lines)
    return f'<table style="margin:6px 0;border-collapse:collapse">{body}</table>'


def panels_html(parts: Mapping[str, str | Picture | None]) -> str:
    shown = {title: part for title, part in parts.items() if part}
    return _grid(list(shown), [[_pre(part) if isinstance(part, str) else _picture(part) for part in shown.values()]])


def _outcome(solution: Solution) -> str:
    return "" if solution.outcome is None else f"{'✓' if solution.right else '✗'} {solution.outcome.replace('_', ' ')}"


def _score(verification: Verification) -> str:
    return "no verdict" if verification.score is None else f"{verification.score:.2f}"


def case_html(case: Case) -> str:
    """Equal solutions share a row."""
    problem = case.problem
    reading = case.verifications[0].reading if case.verifications else ""
    top = {
        "Picture": problem.picture,
        "Question": prompts.question(problem),
        "Gold answer": problem.answer,
        "Read before any solution": reading,
    }
    texts = [solution.text for solution in case.solutions]
    rows = []
    for text in dict.fromkeys(texts):
        at = texts.index(text)
        rows.append([f"×{texts.count(text)}", _pre(text), _outcome(case.solutions[at])])
        if case.verifications:
            rows[-1] += [_pre(case.verifications[at].text), _score(case.verifications[at])]
    head = ["", "Solution", "Outcome", *(["Verification", "P(Yes)"] if case.verifications else [])]
    return panels_html(top) + (_grid(head, rows) if rows else "")


def table_html(rows: pd.DataFrame) -> str:
    def cell(value: Any) -> str:
        return "" if pd.isna(value) else f"{value:.1f}" if isinstance(value, float) else escape(str(value))

    grid = _grid(
        [str(name) for name in rows.columns], [[cell(value) for value in row] for row in rows.itertuples(index=False)]
    )
    return f'<div class="tex2jax_ignore mathjax_ignore">{grid}</div>'


def panels(parts: Mapping[str, str | Picture | None]) -> None:
    """Texts and pictures side by side, under their titles."""
    display(HTML(panels_html(parts)))


def case(shown: Case) -> None:
    display(HTML(case_html(shown)))


def table(rows: pd.DataFrame) -> None:
    display(HTML(table_html(rows)))


def finding(text: str, origin: str) -> None:
    """A sentence that was computed from the results, with where they came from."""
    style = "border-left:4px solid #d55e00;padding:4px 12px"
    line = f'<p class="tex2jax_ignore mathjax_ignore" style="{style}">{escape(text)} <i>({origin})</i></p>'
    display(HTML(line))


def training(model: Model, origin: str) -> None:
    if not (adapter := model.adapter):
        return finding(f"{model.spec.name} is used as it is, untrained.", origin)
    tenth = max(1, len(adapter.losses) // 10)
    return finding(
        f"Trained on {adapter.examples:,} examples ({adapter.dropped:,} more were too long), "
        f"{adapter.tokens:,} tokens in "
        f"{len(adapter.losses):,} steps. The loss per token went from {fmean(adapter.losses[:tenth]):.2f} in the first "
        f"tenth to {fmean(adapter.losses[-tenth:]):.2f} in the last.",
        origin,
    )


def source(*functions: Callable[..., Any]) -> None:
    """The package's own lines, so that no second copy can drift."""
    code = "\n\n".join(inspect.cleandoc("\n" + inspect.getsource(function)) + "\n" for function in functions)
    display(Markdown(f"```python\n{code}```"))


def pipeline(here: int) -> None:
    corners = {number: (6 + 118 * column, 6 + 44 * row) for number, (_, column, row, _) in _STAGES.items()}
    lines, boxes = [], []
    for number, (label, _, _, feeds) in _STAGES.items():
        x, y = corners[number]
        lines += [
            f'<path d="M{x + 98} {y + 14}L{corners[n][0]} {corners[n][1] + 14}" stroke="#888" stroke-width="1.5"/>'
            for n in feeds
        ]
        fill, ink = ("#b34700", "white") if number == here else ("#eee", "#222")
        boxes.append(
            f'<rect x="{x}" y="{y}" width="98" height="28" rx="6" fill="{fill}"/>'
            f'<text x="{x + 49}" y="{y + 19}" fill="{ink}" text-anchor="middle">0{number} {label}</text>'
        )
    drawing = (
        '<svg xmlns="http://www.w3.org/2000/svg" width="820" height="84" font-family="sans-serif" font-size="13">'
        f"{''.join(lines + boxes)}</svg>"
    )
    # As an image, since JupyterLab hides SVG output until a notebook is trusted.
    display(HTML(image_html(f"The nine stages, with stage {here} marked", "svg+xml", drawing.encode())))
