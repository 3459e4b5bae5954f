"""One report of each kind, from real runs, beside the records that it must agree with."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from runs import FEATURES, SMALL, loans
from samples import noisy
from sklearn.base import clone
from sklearn.datasets import make_classification
from support import history, load, train

from churn_core.comparison import compare
from churn_core.config import AdoptSettings, BacktestSettings, BenchmarkSettings, CompareSettings, ReviewSettings, home
from churn_core.flows.approval import approval
from churn_core.flows.backtest import backtest
from churn_core.flows.benchmark import benchmark
from churn_core.flows.manage import adopt, promote, rollback
from churn_core.flows.review import review
from churn_core.registry.version_comparison import compare_versions
from churn_core.report.backtest import backtest_page, describe_backtest
from churn_core.report.benchmark import describe_benchmark
from churn_core.report.pages import comparison_page
from churn_core.report.text import describe, describe_comparison
from churn_core.studies.datasets import load_dataset
from churn_core.studies.plan import jobs_for

CUTOFF, EARLIER_CUTOFF = 0.3, 0.4
OWN = LGBMClassifier(n_estimators=30, num_leaves=8, n_jobs=1, verbose=-1)  # the adopted model
KINDS = (
    "launch", "skipped", "guardrail", "by hand", "promoted", "held", "broken", "needs labels", "review",
    "awaiting approval", "approved", "adopted", "left to a person", "decided by hand", "rolled back", "not approved",
    "validator overruled", "passed and chosen by hand", "weaker anchor", "plain retrain", "launch, three classes",
    "three classes", "new cut-off", "old cut-off restored", "approved against the gate", "compared files",
    "compared versions", "compared, three classes", "backtest", "backtest that misses", "benchmark",
    "benchmark of one case", "benchmark of the figures",
)  # fmt: skip
DECIDED = KINDS[: KINDS.index("compared files")]


@dataclass
class Case:
    html: str  # empty for an adoption and a rollback, which only print
    terminal: str
    json: dict  # as --json prints it
    given: dict = field(default_factory=dict)  # the settings, and the tables by the name of their setting
    ledger: list = field(default_factory=list)  # as it stood after the decision
    evidence: dict | None = None  # the JSON of the run whose evidence it shows, if that is another run
    scores: pd.DataFrame | None = None  # the columns old, new and label, worked out from the models and the tables
    classes: pd.DataFrame | None = None  # the same for more than two classes, with predictions in place of scores
    learner: str = "LGBMClassifier"
    served_at: float = CUTOFF  # the old model's own cut-off


def applicants(rows, seed):
    table = loans(rows, seed, bureau=1.5)
    return table.assign(region=np.resize(["north", "south", "east"], rows))


def scored(old, new, rows):
    models = {"old": load(old).model, "new": load(new).model}
    columns = {role: model.predict_with_probabilities(rows)[1][:, 1] for role, model in models.items()}
    return pd.DataFrame(columns | {"label": rows["bad"].to_numpy()})


def decided(outcome, **given):
    html = Path(outcome.report).read_text(encoding="utf-8") if outcome.report else ""
    return Case(html, describe(outcome), json.loads(outcome.model_dump_json()), given, history())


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
    for case in cases.values():
        case.given["launch_dropped"] = first["drop"]
    return cases | {"compared versions": compared_versions(pool)}


def by_people():
    """Follow an adopted model through the decisions that people make."""
    book, test = applicants(4000, 0), applicants(3000, 1)
    joblib.dump(clone(OWN).fit(book[:300][FEATURES], book["bad"][:300]), "own.joblib")
    cases = {"adopted": decided(adopt(AdoptSettings(source="own.joblib", model="m", threshold=CUTOFF)))}
    flags = {"eval": test, "time": "day", "operator": "none"}
    cases["left to a person"] = trained(book[:3000], promote="never", **flags)
    cases["decided by hand"] = decided(promote("m"), **cases["left to a person"].given)
    cases["left to a person"].scores = cases["decided by hand"].scores = scored(1, 2, test)
    cases["rolled back"] = decided(rollback("m", reason="Too many referrals"))
    passed = trained(book[:3500], require_approval=True, **flags)
    rejected = trained(book, force=True, **flags)
    passed.given["trees"] = rejected.given["trees"] = 30
    cases["not approved"] = decided(approval("m", "reject", "Model Risk", reason="Too few rows"), **rejected.given)
    cases["validator overruled"] = decided(promote("m", rejected.json["run_id"]), **rejected.given)
    cases["passed and chosen by hand"] = decided(promote("m", passed.json["run_id"]), **passed.given)
    cases["not approved"].evidence = cases["validator overruled"].evidence = rejected.json
    cases["passed and chosen by hand"].evidence = passed.json
    return cases


def under_drift():
    """The feature `a` comes to say less about the risk."""
    book, test = applicants(4000, 0), applicants(3000, 1)
    for table, start in ((book, 1000), (test, 0)):
        table.loc[start:, "a"] = 0.6 * table["a"][start:] + 0.8 * table["a"][start:].to_numpy()[::-1]
    flags = {"eval": test, "time": "day", "operator": "auto", "promote": "unless-worse"}
    trained(book[:1000], learner="logistic", threshold=CUTOFF, **flags)
    cases = {"weaker anchor": trained(book, **flags)}
    rollback("m")
    cases["plain retrain"] = trained(book, max_loss=0.001, **flags)
    cases["weaker anchor"].scores, cases["plain retrain"].scores = scored(1, 2, test), scored(1, 3, test)
    return {kind: replace(case, learner="LogisticRegression") for kind, case in cases.items()}


def three_classes():
    book, test = (applicants(rows, seed) for rows, seed in ((3000, 0), (3000, 1)))
    for table in (book, test):
        table["bad"] = np.select([table["bad"] == 1, table["b"] + table["c"] > 0], ["default", "late"], "paid")
    cases = {"launch, three classes": trained(book[:200], eval=test, time="day", **SMALL)}
    cases["three classes"] = trained(book, eval=test, operator="projected")
    result, path = compare_versions(CompareSettings(old="1", new="2", model="m", data="eval.csv", id="id"))
    cases["compared, three classes"] = compared(result, path.read_text(encoding="utf-8"), None, data=test)
    old, new = (load(version).model.predict(test) for version in (1, 2))
    classes = pd.DataFrame({"old": old, "new": new, "label": test["bad"].to_numpy()})
    cases["three classes"].classes = cases["compared, three classes"].classes = classes
    return cases


def exceptions():
    """The owner changes the cut-off and takes that back. Then a validator approves a model that the gate had held."""
    book, test = applicants(3100, 0), applicants(3000, 1)
    flags = {"eval": test, "time": "day", "operator": "none"}
    trained(book[:500], threshold=EARLIER_CUTOFF, **flags, **SMALL)
    cases = {"new cut-off": trained(book[:3000], threshold=CUTOFF, **flags)}
    cases["new cut-off"].scores, cases["new cut-off"].served_at = scored(1, 2, test), EARLIER_CUTOFF
    cases["old cut-off restored"] = decided(rollback("m", reason="Too many referrals"))
    promote("m", version=2)
    held = trained(book, require_approval=True, promote="better", **flags)
    promote("m", held.json["run_id"])
    signed = decided(approval("m", "approve", "Model Risk", reason="Signed off"), **held.given, trees=30)
    return cases | {"approved against the gate": replace(signed, evidence=held.json)}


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


def benchmarked(**flags):
    """The records of a benchmark are its single measurements, which each job reads back from its saved files."""
    settings = BenchmarkSettings(data_dir=".", steps=3, workers=1, **flags)
    results = benchmark(settings)
    jobs = [
        job
        for name in settings.dataset
        for job in jobs_for(settings, name, load_dataset(name, "."), home() / "benchmark")
    ]
    given = flags | {"measurements": pd.DataFrame([record for job in jobs for record in job.run()])}
    return Case(Path(results["report"]).read_text(), describe_benchmark(results), results, given)


def benchmarks():
    """Generated tables stand in for the paper's. Its Table 3 has no logistic regression, and RCP does not suit one."""
    for seed, name in enumerate(("nomao", "twitter_buzz")):
        features, labels = make_classification(8_000, 20, n_informative=9, random_state=seed)
        pd.DataFrame(features).add_prefix("x").assign(label=labels).to_parquet(f"{name}.parquet")
    methods = ["rcp", "diplopia", "carry", "mcmc", "figure-2", "theory"]
    both, ridge = {"dataset": ["nomao", "twitter_buzz"]}, {"learner": ["ridge"], "splits": 1}
    return {
        "benchmark": benchmarked(**both, learner=["ridge", "logistic"], method=methods, splits=2, chains=2),
        "benchmark of one case": benchmarked(dataset=["nomao"], **ridge, method=["mcmc"], chains=1),
        "benchmark of the figures": benchmarked(**both, **ridge, method=["figure-3"]),
    }


def without_a_registry():
    return {
        "compared files": compared_files(),
        "backtest": replayed(0, operators=["carry"]),
        "backtest that misses": replayed(1, operators=["carry"], operator="carry", promote="always", threshold=0.4),
    } | benchmarks()


# Each needs a home of its own.
STORIES = (decisions, by_people, under_drift, three_classes, exceptions, without_a_registry)
