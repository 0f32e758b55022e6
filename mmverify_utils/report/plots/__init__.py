"""Every figure. Each function returns a matplotlib Figure, which `run.figure` marks, saves and shows."""

from mmverify_utils.report.plots.evaluation import (
    accuracy_against_n,
    accuracy_against_tokens,
    calibration,
    gains,
    headline,
    judge_on_long_solutions,
    judges,
    scaling_curve,
    shares,
    sweep,
)
from mmverify_utils.report.plots.stages import (
    acceptance,
    category_mix,
    filter_table,
    gallery,
    lengths,
    loss,
    search_tree,
    solved,
)

__all__ = [
    "acceptance",
    "accuracy_against_n",
    "accuracy_against_tokens",
    "calibration",
    "category_mix",
    "filter_table",
    "gains",
    "gallery",
    "headline",
    "judge_on_long_solutions",
    "judges",
    "lengths",
    "loss",
    "scaling_curve",
    "search_tree",
    "shares",
    "solved",
    "sweep",
]
