"""From predictions and labels to the evidence that the gate judges."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from churn_core.evidence.sequential import anytime_p_value
from churn_core.evidence.significance import LEVEL, WinLoss, not_worse_p_value

# With no more than this share of the diffs unlabelled, an evaluation counts as labelled.
NEGLIGIBLE_UNLABELLED = 0.1


@dataclass(frozen=True)
class Evidence:
    """One-sided p-values, and the independent votes behind them."""

    votes: WinLoss
    p_better: float
    p_worse: float
    p_not_worse: float = 1.0  # against "accuracy falls by the margin or more"
    awaiting: int = 0  # diffs whose labels could still settle it
    unit: str = "diffs"
    objection: str | None = None  # why the votes cannot be taken at face value


def votes_of(diffs: pd.DataFrame) -> np.ndarray:
    """+1 for each win, −1 for each loss, and 0 for a diff that is unlabelled or that both get wrong."""
    return (diffs["label"] == diffs["new"]).to_numpy(int) - (diffs["label"] == diffs["old"]).to_numpy(int)


def count(votes: np.ndarray) -> WinLoss:
    return WinLoss(int((votes > 0).sum()), int((votes < 0).sum()))


def weigh_once(votes: np.ndarray, rows: int, margin: float, groups: pd.Series | None = None) -> Evidence:
    """The paper's test, for the diffs among `rows` labelled rows. A group casts one vote, by its majority."""
    by_row = outcome = count(votes)
    clustering = 1.0
    if groups is not None:
        nets = pd.Series(votes).groupby(group_numbers(groups)).sum().to_numpy()
        outcome, clustering = count(nets), max(1.0, (nets**2).sum() / max(1, by_row.diffs))
    p_not_worse = not_worse_p_value(by_row, rows, margin, clustering)
    evidence = Evidence(outcome, outcome.p_value, outcome.p_worse, p_not_worse)
    return evidence if groups is None else by_group(evidence, by_row.wins - by_row.losses)


def by_group(evidence: Evidence, net_rows: float) -> Evidence:
    """Most groups may gain a little while a few large ones lose more, which is no improvement."""
    if evidence.p_better <= LEVEL and net_rows <= 0:
        return replace(
            evidence, unit="groups", p_better=1.0, objection="Most groups gain, but larger ones lose more rows"
        )
    return replace(evidence, unit="groups")


def weigh_sample(votes: np.ndarray, churn: float, margin: float, awaiting: int, fixed: bool = False) -> Evidence:
    """Test a random sample of a pool's diffs: anytime-valid, or with `fixed` the paper's test.

    Accuracy changes by churn × (2 × win rate − 1) at worst, which turns the margin into a win rate.
    """
    outcome, null = count(votes), (1 - margin / churn) / 2
    if fixed:
        p_not_worse = outcome.p_above(null) if null > 0 else 0.0
        return Evidence(outcome, outcome.p_value, outcome.p_worse, p_not_worse)
    p_not_worse = anytime_p_value(votes, null) if null > 0 else 0.0
    return Evidence(outcome, anytime_p_value(votes), anytime_p_value(-votes), p_not_worse, awaiting)


def group_numbers(groups: pd.Series) -> np.ndarray:
    """A number for each group. A row with no group is one of its own."""
    numbers = pd.factorize(groups)[0]
    return np.where(numbers < 0, -1 - np.arange(len(numbers)), numbers)
