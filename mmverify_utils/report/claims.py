"""The paper's ten claims, each with our estimate and a verdict that is computed from its interval."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import pandas as pd

from mmverify_utils.report import estimates, judging, paper
from mmverify_utils.report.estimates import Estimate
from mmverify_utils.report.results import correct, gain, gain_over_vote

NO_HELP = 3.0  # points: the paper's own largest gain over the vote is 3.1, so a gain surely below this is "no help"
ENOUGH = 30  # problems; on fewer, differences that happen to be equal give an interval of no width


def verdict(parts: Iterable[Estimate]) -> str:
    """A claim says that each of these is above zero. It fails if one is surely below."""
    listed = list(parts)
    if any(part.problems < ENOUGH for part in listed):
        return "inconclusive"
    if any(part.high < 0 for part in listed):
        return "fails"
    return "holds" if all(part.low > 0 for part in listed) else "inconclusive"


def _below(estimate: Estimate, bound: float) -> Estimate:
    return Estimate(bound - estimate.value, bound - estimate.high, bound - estimate.low, estimate.problems)


def claims(
    lengths: pd.DataFrame,
    judgements: pd.DataFrame,
    criticism: pd.DataFrame,
    picks: pd.DataFrame,
    curve: pd.DataFrame,
    sizes: Sequence[int],
    n: int,
) -> pd.DataFrame:
    """`picks` are one test set's, `sizes` the values of N, and `n` the headline one."""
    rows: list[tuple[object, ...]] = []

    def add(claim: str, evidence: str, measure: str, shown: Estimate | None, parts: Sequence[Estimate] = ()) -> None:
        outcome = verdict(parts or [shown]) if shown else "not testable here"
        rows.append((f"C{len(rows) + 1}", claim, evidence, measure, *(shown or [None] * 4), outcome))

    longer = estimates.paired(lengths, "tokens", "source", "search", "direct")
    add("Search gives longer solutions", "Figure 3", "tokens, search minus direct", longer)

    untrained = [name for name in judgements["judge"].unique() if name.startswith("untrained")]
    edges = [judging.f1_gain(judgements, "stage2", name) for name in untrained]
    add(
        "The verifier judges better than untrained models",
        "Figure 1",
        "macro-F1 over the best untrained judge",
        min(edges),
        edges,
    )

    few = int(criticism["n"].max())
    helps = gain_over_vote(criticism, "base", "self", few)
    add(
        "Self-criticism does not help",
        "Table 6",
        f"its pick minus the vote, N={few}; holds if below +{NO_HELP:.0f}",
        helps,
        [_below(helps, NO_HELP)],
    )

    add(
        "Stage 2 beats stage 1",
        "no figure known to us",
        f"accuracy, N={n}",
        gain(picks, ("base", "stage2", n), ("base", "stage1", n)),
    )

    wins = [gain_over_vote(picks, "base", "stage2", size) for size in sizes]
    add("The verifier beats the vote at every N", "gains of 1.2 to 2.7", "the smallest gain over N", min(wins), wins)

    add(
        "Distillation improves the solver",
        "gains of 1.1 to 2.3",
        f"reasoner's vote minus base's, N={n}",
        gain(picks, ("reasoner", "vote", n), ("base", "vote", n)),
    )

    rivals = [(solver, method, n) for solver in ("base", "reasoner") for method in ("vote", "judge")] + [
        ("base", "stage2", n)
    ]
    leads = [gain(picks, ("reasoner", "stage2", n), rival) for rival in rivals]
    add(
        "Reasoner plus verifier is the best pairing",
        "a lead of 2.8 at N=8",
        f"over the next best pairing, N={n}",
        min(leads),
        leads,
    )

    points = [
        own.set_index("problem")["accuracy"] for _, own in curve[curve["teacher"] == "text teacher"].groupby("examples")
    ]
    rise = estimates.mean(points[-1] - points[0])
    drops = [step for a, b in pairwise(points) if (step := estimates.mean(b - a)).high < 0]
    add(
        "The reasoner improves steadily with data",
        "Figure 4",
        "one sample, largest set minus smallest",
        rise,
        [rise, *drops],
    )

    least, most = (
        correct(picks, "reasoner", "judge", size) - correct(picks, "reasoner", "vote", size)
        for size in (min(sizes), max(sizes))
    )
    behind = estimates.mean(most)
    parts = [_below(behind, 0), estimates.mean(least - most)]
    add(
        "An untrained judge trails the vote, more so as N grows",
        "behind by 3.7 to 7.2, on its base solver",
        f"judge minus vote on the reasoner, N={max(sizes)}",
        behind,
        parts,
    )

    bar = paper.numbers()["paper"]["models"]["GPT-4o"]["mathvista"]
    on_mathvista = picks["test_set"].iloc[0] == "mathvista"
    lead = estimates.mean(correct(picks, "reasoner", "stage2", n) - bar / 100) if on_mathvista else None
    add(
        "The 7B pair beats GPT-4o and humans on MathVista",
        "65.3 against 63.8 and 60.3",
        "over GPT-4o's published score",
        lead,
    )
    return pd.DataFrame(
        rows, columns=["id", "claim", "paper", "measure", "estimate", "low", "high", "problems", "verdict"]
    )


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """The table as the notebook, the report and the README show it."""
    ours = [
        "" if pd.isna(row.estimate) else f"{Estimate(row.estimate, row.low, row.high, 0)}: {row.measure}"
        for row in table.itertuples()
    ]
    return pd.DataFrame(
        {
            "": table["id"],
            "Claim": table["claim"],
            "Paper's evidence": table["paper"],
            "Ours": ours,
            "Verdict": table["verdict"],
        }
    )
