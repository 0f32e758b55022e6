"""`mmverify compare`: a sweep in one table and one figure."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from mmverify_utils.errors import UserError
from mmverify_utils.folders import facts
from mmverify_utils.report import estimates, plots, results, tables


def compare(runs: Sequence[str | Path], out: str | Path | None = None) -> pd.DataFrame:
    """For each run: the settings that differ, stage 2's gain over its vote, and its difference from the first run.

    Runs that differ only in their seeds also get the mean and standard deviation of the gain across them.
    """
    folders = list(dict.fromkeys(map(Path, runs)))
    if missing := [folder for folder in folders if not (folder / "picks.csv").exists()]:
        raise UserError(f"{missing[0]} has no picks.csv. Run its notebook 08 first.")
    settings = pd.json_normalize([facts(folder)["settings"] for folder in folders]).map(str)
    picks = [
        results.first_set(
            pd.read_csv(folder / "picks.csv", dtype={"problem": str, "test_set": str}, keep_default_na=False)
        )
        for folder in folders
    ]
    if not (shared := set.intersection(*(set(own.loc[own["method"] == "stage2", "n"]) for own in picks))):
        raise UserError("These runs have no N in common. Give them the same selecting.n.")
    wanted = int(settings["selecting.headline_n"].iloc[0])
    n = wanted if wanted in shared else max(shared)
    rows = []
    for folder, own in zip(folders, picks, strict=True):
        ours, first = (results.correct(table, "base", "stage2", n) for table in (own, picks[0]))
        paired = own["test_set"].iloc[0] == picks[0]["test_set"].iloc[0] and ours.index.equals(first.index)
        gain = results.gain_over_vote(own, "base", "stage2", n)
        rows.append(
            (
                str(folder),
                n,
                len(ours),
                100 * ours.mean(),
                *gain[:3],
                *(estimates.mean(ours - first)[:3] if paired else [None] * 3),
            )
        )
    columns = [
        "run",
        "n",
        "problems",
        "accuracy",
        "gain",
        "gain_low",
        "gain_high",
        "vs_first",
        "vs_first_low",
        "vs_first_high",
    ]
    table = pd.DataFrame(rows, columns=columns)
    recipes = table["gain"].groupby(settings.drop(columns=["seed", "test_seed"]).agg("|".join, axis=1))
    table = table.assign(
        seeds=recipes.transform("size"), gain_mean=recipes.transform("mean"), gain_sd=recipes.transform("std")
    )
    table = pd.concat([table[["run"]], settings.loc[:, settings.nunique() > 1], table.drop(columns="run")], axis=1)
    if out:
        Path(out).mkdir(parents=True, exist_ok=True)
        for suffix, text in tables.exports(table).items():
            Path(out, f"comparison.{suffix}").write_text(text, encoding="utf-8")
        plots.sweep(table).savefig(Path(out, "comparison.png"))
    return table


def describe(table: pd.DataFrame, out: str) -> str:
    text = table.to_string(index=False, float_format="{:.1f}".format, na_rep="")
    return f"{text}\n\nThe table and its figure are in {out}."
