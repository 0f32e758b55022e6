"""`report.html`: one self-contained page for a run."""

from collections.abc import Mapping
from html import escape
from pathlib import Path

import pandas as pd
from PIL import Image

from mmverify_utils import folders
from mmverify_utils.method.cases import Case
from mmverify_utils.report import claims, show

HEAD = """<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>MM-Verify report</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
figure { margin: 2rem 0 }
figure img { max-width: 100% }
</style>"""


def _figure(path: Path) -> str:
    with Image.open(path) as image:
        alt = image.info.get("Description", path.stem)
    caption = escape(f"Notebook {path.name[:2]}. {alt}.")
    return f"<figure>{show.image_html(alt, 'png', path.read_bytes())}<figcaption>{caption}</figcaption></figure>"


def page(
    folder: Path,
    caveat: str,
    verdicts: pd.DataFrame,
    results: pd.DataFrame,
    examples: Mapping[str, Case],
    cost: Mapping[str, float],
) -> bytes:
    facts = folders.facts(folder)
    flat = {name: pd.json_normalize(table).map(str).melt(var_name="name") for name, table in facts.items()}
    sections = {
        "The paper's claims": show.table_html(claims.readable(verdicts)),
        "Figures": "".join(map(_figure, sorted((folder / "figures").glob("*.png")))),
        "Best of N": show.table_html(results),
        "Example cases": "".join(f"<h3>{escape(name)}</h3>{show.case_html(case)}" for name, case in examples.items()),
        "Cost": show.table_html(
            pd.DataFrame([(name, f"{round(value, 2):,}") for name, value in cost.items()], columns=["name", "value"])
        ),
        "Settings": show.table_html(flat["settings"]),
        "Versions": show.table_html(flat["versions"]),
    }
    body = "".join(f"<h2>{escape(title)}</h2>{content}" for title, content in sections.items())
    title = f"<h1>MM-Verify, reproduced</h1><p>{escape(caveat)}</p>"
    return f'<!doctype html><html lang="en"><head>{HEAD}</head><body>{title}{body}</body></html>'.encode()
