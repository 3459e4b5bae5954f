"""Labels that take time to mature: how often the check holds a run, and a year on Lending Club.

`holds` puts each month of the loop's tables before the check: as it is, with a real fall in the rare class, and with
immature labels. `year` retrains LightGBM monthly on Lending Club's loans of 2018, whose last months are immature.

Usage: python benchmarks/late_labels.py DATA_DIR [holds] [year]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from loop import TABLES, dated
from sklearn.metrics import log_loss

from churn_core.config import TrainSettings
from churn_core.evidence.maturity import find_fade, find_fade_without_times
from churn_core.report.wording import reason_of
from churn_core.run.attempt import attempt
from churn_core.run.learners import choose_learner
from churn_core.run.past import RunHistory
from churn_core.run.plan import Plan
from churn_core.run.preparation import prepare
from churn_core.run.settings import with_inherited_roles
from churn_core.run.stages import Stages

PERIODS = 14
# The share of the rare class that is left, by a row's age in months.
SHAPES = {
    "as it is": lambda age: np.ones(len(age)),
    **{f"a real fall of {fall:.0%}": lambda age, fall=fall: 1 - fall * (age < 1) for fall in (0.1, 0.2, 0.4)},
    "labels take up to 1 month": lambda age: age,
    "labels take up to 3 months": lambda age: age / 3,
}
YEARS = {
    "no delay set": {},
    "90d": {"mature_after": "90d"},
    "0": {"mature_after": "0"},
    "90d, plain": {"mature_after": "90d", "operator": "none"},
    "0, plain": {"mature_after": "0", "operator": "none"},
}
SET_ASIDE, MATURE_UNTIL = 0.2, "2018-06-01"


def holds(data: Path) -> pd.DataFrame:
    found, rng = [], np.random.default_rng(0)
    for name in TABLES:
        whole = dated(data, name)
        for period in range(3, PERIODS):
            table = whole[: len(whole) * period // PERIODS]
            age = np.arange(len(table))[::-1] * PERIODS / len(whole)
            for shape, left in SHAPES.items():
                labels = table["label"].where(rng.random(len(table)) < left(age), table["label"].mode()[0])
                fades = {
                    "by time": find_fade(table["when"], labels),
                    "no time": find_fade_without_times(age < 1, labels),
                }
                found += [{"table": name, "check": k, "month": shape, "held": bool(v)} for k, v in fades.items()]
    return pd.DataFrame(found).pivot_table("held", ["check", "month"], "table", "sum", margins=True, sort=False)[:-1]


def year(loans: pd.DataFrame, chosen: dict[str, str], path: str) -> dict[str, object]:
    """A launch in April and eight retrains. A fifth of the loans up to June are set aside, to score each champion."""
    aside = (np.random.default_rng(0).random(len(loans)) < SET_ASIDE) & (loans["issue_d"] <= MATURE_UNTIL)
    flags = {"target": "label", "id": "id", "time": "issue_d", "learner": "lightgbm", "threshold": 0.3, "chains": 0}
    given = TrainSettings(data=path, model="loans", promote="unless-worse", **flags, **chosen)
    champion, past, said, decisions = None, RunHistory(), [], {}
    for month in pd.date_range("2018-04-01", "2018-12-01", freq="MS"):
        loans[~aside & (loans["issue_d"] <= month)].to_parquet(path, index=False)
        settings = with_inherited_roles(given, champion)
        inputs = prepare(settings, champion)
        result = attempt(Plan.of(settings, inputs, choose_learner(settings, champion, inputs.train), past), Stages())
        champion = result.successor if result.outcome.promotes else champion
        past = past.then(result.judged) if result.judged else past
        decisions[f"{month:%b}"] = result.outcome.ground or result.outcome.decision
        said.append(champion.model.predict(loans[aside]))
        print(f"{chosen}, {month:%b}: {reason_of(result.outcome.findings)}", file=sys.stderr, flush=True)
    risk, newest = (
        champion.model.probabilities(rows)[:, 1] for rows in (loans[aside], loans[loans["issue_d"] == month])
    )
    return decisions | {
        "versions": champion.version,
        "churn a month": np.mean(np.diff(said, axis=0) != 0).round(4),
        "default rate, set aside": loans["label"][aside].mean().round(4),
        "predicted, set aside": risk.mean().round(4),
        "predicted, December's loans": newest.mean().round(4),
        "log loss, set aside": round(log_loss(loans["label"][aside], risk), 4),
    }


if __name__ == "__main__":
    data, parts = Path(sys.argv[1]), sys.argv[2:] or ["holds", "year"]
    if "holds" in parts:
        print(f"Months held, of 11 a table:\n{holds(data).to_string()}", flush=True)
    if "year" in parts:
        loans = pd.read_parquet(data / "lending_club.parquet")
        with tempfile.TemporaryDirectory() as folder:
            years = {name: year(loans, chosen, f"{folder}/loans.parquet") for name, chosen in YEARS.items()}
        print(pd.DataFrame(years).to_string())
