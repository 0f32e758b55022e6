"""Published numbers, always labelled as their authors'."""

import tomllib
from typing import Any

import pandas as pd

from mmverify_utils import folders


def numbers() -> dict[str, Any]:
    return tomllib.loads((folders.shipped("data") / "paper.toml").read_text(encoding="utf-8"))


def best_of_n(results: pd.DataFrame) -> pd.DataFrame:
    """The paper's MathVista table, with ours beside it if this run was tested on MathVista."""
    published = numbers()["paper"]["best_of_n"]
    ours = results[results["test_set"] == "mathvista"].set_index(["solver", "method", "n"])["accuracy"]
    rows = []
    for row in published["rows"]:
        cells = {"the paper's system": row["name"]}
        for n, accuracy in zip(published["n"], row["accuracy"], strict=True):
            cells[f"paper, N={n}"] = accuracy
            if (key := (row["solver"], row["method"], n)) in ours:
                cells[f"ours, N={n}"] = ours[key]
        rows.append(cells)
    return pd.DataFrame(rows)


def models(results: pd.DataFrame, n: int) -> pd.DataFrame:
    """The paper's comparison of models, with a row for ours if this run was tested on either benchmark."""
    rows = {f"{name} (paper)": scores for name, scores in numbers()["paper"]["models"].items()}
    best = results[(results["solver"] == "reasoner") & (results["method"] == "stage2") & (results["n"] == n)]
    ours = {
        row.test_set: row.accuracy for row in best.itertuples() if row.test_set.startswith(("mathvista", "mathverse"))
    }
    if ours:
        rows[f"our reasoner + verifier, N={n}"] = ours
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model").reset_index()


def mathcheck_judges() -> pd.DataFrame:
    rows = [
        {"judge": f"{name} (published with MathCheck)", **scores} for name, scores in numbers()["mathcheck"].items()
    ]
    return pd.DataFrame(rows)
