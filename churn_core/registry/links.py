"""Links to pages of MLflow's UI. A page's address is relative, so it works behind any proxy."""

import os
from urllib.parse import quote

from churn_core.addresses import local_ui, public_url
from churn_core.outcome import Outcome
from churn_core.registry.connection import Store
from churn_core.report.page import REPORT_FILE


def run_page(experiment: str, run: str) -> str:
    return f"#/experiments/{experiment}/runs/{run}"


def report_page(experiment: str, run: str) -> str:
    return f"{run_page(experiment, run)}/artifacts/{REPORT_FILE}"


def pages_of(store: Store, outcome: Outcome) -> dict[str, str]:
    """Return the full URLs of an outcome's pages in MLflow, keyed by link text."""
    found = {}
    if outcome.run_id and (experiment := store.find_experiment(outcome.model)):
        if outcome.report:
            found["Report"] = report_page(experiment.experiment_id, outcome.run_id)
        found["This run in MLflow"] = run_page(experiment.experiment_id, outcome.run_id)
    for number in filter(None, [outcome.version or outcome.anchor_version, outcome.candidate_version]):
        found[f"Version {number} in MLflow"] = f"#/models/{quote(outcome.model, safe='')}/versions/{number}"
    usual = store.uri if store.uri.startswith("http") else local_ui("mlflow")
    root = public_url(os.environ.get("DECHURN_MLFLOW_UI_URL") or usual)
    return {label: f"{root}/{page}" for label, page in found.items()}
