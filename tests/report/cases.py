"""One report of each kind, from real runs, beside the records that it must agree with."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from runs import SMALL, loans
from samples import noisy
from support import history, load, train

from churn_core.comparison import compare
from churn_core.config import BacktestSettings, CompareSettings, ReviewSettings
from churn_core.flows.approval import approval
from churn_core.flows.backtest import backtest
from churn_core.flows.manage import promote, rollback
from churn_core.flows.review import review
from churn_core.registry.version_comparison import compare_versions
from churn_core.report.backtest import backtest_page, describe_backtest
from churn_core.report.pages import comparison_page
from churn_core.report.text import describe, describe_comparison

CUTOFF = 0.3
KINDS = (
    "launch", "skipped", "guardrail", "by hand", "promoted", "held", "broken", "needs labels", "review",
    "awaiting approval", "approved", "compared files", "compared versions", "backtest", "backtest that misses",
)  # fmt: skip


@dataclass
class Case:
    html: str
    terminal: str
    json: dict  # as --json prints it
    given: dict = field(default_factory=dict)  # the settings, and the tables by the name of their setting
    ledger: list = field(default_factory=list)  # as it stood after the decision
    evidence: dict | None = None  # the JSON of the run whose evidence it shows, if that is another run
    scores: pd.DataFrame | None = None  # the columns old, new and label, worked out from the models and the tables


def applicants(rows, seed):
    table = loans(rows, seed, bureau=1.5)
    return table.assign(region=np.resize(["north", "south", "east"], rows))


def scored(old, new, rows):
    models = {"old": load(old).model, "new": load(new).model}
    columns = {role: model.predict_with_probabilities(rows)[1][:, 1] for role, model in models.items()}
    return pd.DataFrame(columns | {"label": rows["bad"].to_numpy()})


def decided(outcome, **given):
    html, printed = Path(outcome.report).read_text(encoding="utf-8"), json.loads(outcome.model_dump_json())
    return Case(html, describe(outcome), printed, given, history())


def trained(data, **flags):
    tables = {"data": data} | ({"eval": flags.pop("eval")} if "eval" in flags else {})
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    usual = {"target": "bad", "add": [], "workers": 1} | ({"eval": "eval.csv"} if "eval" in tables else {})
    return decided(train("data.csv", **usual | flags), **tables, **flags)


def decisions():
    """Follow one model through every kind of decision."""
    book, test, pool = applicants(5000, 0), applicants(3000, 1), applicants(1500, 2)
    first = {"eval": test, "time": "day", "threshold": CUTOFF, "drop": ["bureau"], **SMALL}
    cases = {"launch": trained(book[:1000], **first), "skipped": trained(book[:1000], **first)}
    limited = {"operator": "none", "max_churn": 0.01, "segment": ["region"]}
    cases["guardrail"] = trained(book[:2000], eval=test, **limited)
    cases["by hand"] = decided(promote("m", reason="Agreed with risk"), **cases["guardrail"].given)
    cases["guardrail"].scores = cases["by hand"].scores = scored(1, 2, test)
    rollback("m")
    cases["promoted"] = trained(book[:2000], eval=test, add=["bureau"], operator="carry", alpha=0.3, chains=2)
    cases["promoted"].scores = scored(1, 3, test)
    cases["held"] = trained(book[:2100], eval=test, operator="ensemble")
    flipped = book[:3000].assign(bad=book["bad"].where(book.index < 2000, 1 - book["bad"]))
    cases["broken"] = trained(flipped, operator="none", promote="unless-worse")
    unlabelled = pool.drop(columns="bad")
    cases["needs labels"] = trained(book[:4000], eval=unlabelled, operator="none", promote="unless-worse")
    pool[["id", "bad"]].to_csv("labels.csv", index=False)
    answer = review(ReviewSettings(file=str(Path("labels.csv").resolve()), model="m"))
    cases["review"] = decided(answer, **cases["needs labels"].given)
    cases["review"].scores = scored(3, 4, pool)
    cases["needs labels"].scores = cases["review"].scores.assign(label=np.nan)
    signed = {"require_approval": True, "promote": "unless-worse", "grades": [0.1, 0.3]}
    cases["awaiting approval"] = trained(book, operator="projected", **signed)
    cases["awaiting approval"].given["trees"] = load(5).model.predictor.estimator.inner.num_trees()
    cases["approved"] = decided(
        approval("m", "approve", "Model Risk", reason="Signed off"), **cases["awaiting approval"].given
    )
    cases["approved"].evidence = cases["awaiting approval"].json
    return cases | {"compared versions": compared_versions(pool)}


def compared(result, html, scores, **given):
    printed = result.to_dict() | {"report": "compare.html"}
    return Case(html, describe_comparison(printed, result.findings), printed, given, scores=scores)


def compared_versions(pool):
    """The labels' file has several columns, and no --target says which is the label."""
    pool.drop(columns="bad").to_csv("live.csv", index=False)
    pool[["id", "region", "bad"]].to_csv("late.csv", index=False)
    settings = CompareSettings(old="1", new="3", model="m", data="live.csv", labels="late.csv", id="id")
    result, path = compare_versions(settings)
    return compared(result, path.read_text(encoding="utf-8"), scored(1, 3, pool), data=pool)


def compared_files():
    """The new file lacks 40% of the old one's ids."""
    rng = np.random.default_rng(0)
    risk = rng.beta(2, 5, 5000)
    noisy_risk = {
        role: np.clip(risk + rng.normal(0, sd, 5000), 0.01, 0.99) for role, sd in (("old", 0.15), ("new", 0.02))
    }
    rows = pd.DataFrame(noisy_risk | {"label": (rng.random(5000) < risk) * 1, "id": range(5000)}).round(6)
    files = {"old": rows[["id", "old"]], "new": rows[["id", "new"]][:3000], "labels": rows[["id", "label"]][:2700]}
    for name, table in files.items():
        table.to_csv(f"{name}.csv", index=False)
    result = compare("old.csv", "new.csv", "labels.csv", id="id", threshold=CUTOFF)
    html = comparison_page(result, "old.csv", "new.csv", CompareSettings(old="old.csv", new="new.csv")).html()
    return compared(result, html, rows[:3000].assign(label=rows["label"][:2700]), **files)


def replayed(turn, **flags):
    periods = [noisy(400, period, turn * period) for period in range(5)]
    table = pd.concat([X.assign(label=y, when=period) for period, (X, y) in enumerate(periods)])
    table.to_parquet("past.parquet", index=False)
    flags = {"learner": "logistic", "periods": 5, "history": 1, "chains": 0, "workers": 1} | flags
    results = backtest(BacktestSettings(data="past.parquet", target="label", time="when", **flags))
    results |= {"report": "backtest.html"}
    return Case(backtest_page(results).html(), describe_backtest(results), results, flags | {"data": table})


def all_cases():
    return decisions() | {
        "compared files": compared_files(),
        "backtest": replayed(0, operators=["carry"]),
        "backtest that misses": replayed(1, operators=["carry"], operator="carry", promote="always", threshold=0.4),
    }
