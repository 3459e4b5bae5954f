"""Summarize the benchmark's single measurements as tables and curves."""

from typing import Any

import numpy as np
import pandas as pd

from churn_core.evidence.metrics import ratio
from churn_core.evidence.significance import WinLoss, min_wins, true_wlr_needed
from churn_core.method.chain import Trace
from churn_core.method.forecast import mean_curves
from churn_core.studies.datasets import PAPER
from churn_core.studies.paper import Record

CASE = ["dataset", "learner"]


def table_1() -> list[Record]:
    wins = {diffs: min_wins(diffs) or diffs for diffs in (10, 100, 1_000, 10_000)}
    return [
        {"diffs": n, "min_wins": w, "max_losses": n - w, "empirical_wlr": w / (n - w), "true_wlr": true_wlr_needed(n)}
        for n, w in wins.items()
    ]


def summarize(records: list[Record]) -> dict[str, Any]:
    runs = _against_baselines(pd.DataFrame(records))
    measured = runs[~runs["method"].str.contains("figure|-baseline")]
    rows = [_row(group) for _, group in measured.groupby([*CASE, "method"], sort=False)]
    sweep = runs[runs["method"] == "figure-3"].filter([*CASE, "alpha", "epsilon", "churn_ratio", "gain_v1", "gain_v2"])
    return {
        "rows": rows,
        "means": _means(pd.DataFrame(rows)),
        "table_1": table_1(),
        "figure_2": _curves(runs),
        "figure_3": sweep.to_dict("records"),
    }


def _against_baselines(runs: pd.DataFrame) -> pd.DataFrame:
    """Add each run's churn ratio and accuracy gains, relative to the plain pair of models of its split.

    Diplopia has a plain pair of its own, made of two classifiers.
    """
    runs = runs.assign(family=runs["method"].str.startswith("diplopia"))
    key = [*CASE, "split", "family"]
    plain = runs[runs["method"].str.endswith("baseline")].set_index(key)[["churn", "anchor_accuracy", "accuracy"]]
    runs = runs.join(plain.add_prefix("plain_"), on=key)
    return runs.assign(
        churn_ratio=runs["churn"] / runs["plain_churn"].where(runs["plain_churn"] > 0),
        gain_v1=runs["anchor_accuracy"] - runs["plain_anchor_accuracy"],
        gain_v2=runs["accuracy"] - runs["plain_accuracy"],
    )


def _row(runs: pd.DataFrame) -> Record:
    dataset, learner, method = runs[[*CASE, "method"]].iloc[0]
    pooled = WinLoss(int(runs["wins"].sum()), int(runs["losses"].sum()))
    chained = method.startswith("mcmc")
    return {
        "dataset": dataset,
        "learner": learner,
        "method": method,
        "churn_ratio": runs["churn_ratio"].mean(),
        "churn_ratio_sd": runs["churn_ratio"].std(),
        "churn": runs["churn"].mean(),
        "wlr": pooled.wlr,
        "p_win": pooled.p_win,
        "accuracy_v1": runs["anchor_accuracy"].mean(),
        "accuracy_v2": runs["accuracy"].mean(),
        "accuracy_gain": runs["gain_v2"].mean(),
        "plain_gain": (runs["plain_accuracy"] - runs["plain_anchor_accuracy"]).mean(),
        "accuracy_gain_sd": runs["gain_v2"].std(),
        "splits": runs["split"].nunique(),
        "chains": len(runs) if chained else 0,
        "steps": runs["steps"].mean() if chained else None,
        "hyper_parameters": list(runs.groupby("split")["params"].first()),
        "choices": list(runs["operator"]) if method == "auto" else None,
        "paper": PAPER.get((dataset, learner, method)),
    }


def _means(rows: pd.DataFrame) -> list[Record]:
    """Return each method's means over those of Table 3's nine cases that were run."""
    cases = rows[[(dataset, learner, "rcp") in PAPER for dataset, learner in rows[CASE].to_numpy()]]
    return [
        {"method": method, "cases": len(group)}
        | group[["churn_ratio", "accuracy_gain", "plain_gain", "p_win"]].mean().to_dict()
        | {"gain_kept": 1 + ratio(group["accuracy_gain"].mean(), max(0, group["plain_gain"].mean()))}
        | {"paper_churn_ratio": np.mean([paper["churn_ratio"] if paper else np.nan for paper in group["paper"]])}
        for method, group in cases.groupby("method", sort=False)
    ]


def _curves(runs: pd.DataFrame) -> list[Record]:
    if "trace_churn" not in runs:
        return []
    curves = []
    for (dataset, learner, method), group in runs.dropna(subset="trace_churn").groupby([*CASE, "method"]):
        traces = [Trace(*pair) for pair in group.loc[group["split"] == 0, ["trace_churn", "trace_accuracy"]].to_numpy()]
        bands = {name: [values.tolist() for values in band] for name, band in mean_curves(traces).items()}
        curves.append({"case": f"{dataset}, {learner}", "stabilized": method == "mcmc", "chains": len(traces), **bands})
    return curves
