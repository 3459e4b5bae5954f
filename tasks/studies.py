"""The tasks of the benchmark and the backtest."""

from typing import Any

import pandas as pd

from churn_core.models.champion import Champion
from churn_core.registry.connection import open_store
from churn_core.registry.history import label_delay_of
from churn_core.registry.loading import load_version
from churn_core.registry.registered_model import Registry
from churn_core.runtime.model import Model
from churn_core.studies.backtest import Lineage, Version
from churn_core.studies.datasets import load_dataset
from churn_core.studies.loop import Loop, Replay, Step
from churn_core.studies.paper import Record
from churn_core.studies.plan import Job
from churn_core.studies.theory import measure_bounds, slope
from churn_core.tasks.base import step

load_benchmark_data = step("load-benchmark-data")(load_dataset)


@step("measure-case", "{job.dataset}-{job.learner}-split-{job.split}", side_by_side=True)
def measure_case(job: Job) -> list[Record]:
    return job.run()


@step("check-theorems", "theorems-{dataset}")
def check_theorems(dataset: str, table: pd.DataFrame, seed: int) -> dict[str, Any]:
    sizes = measure_bounds(table, seed)
    return {"dataset": dataset, "sizes": sizes, "slope": slope(sizes)}


@step("fit-plain-version", "plain-version-{job.number}", side_by_side=True)
def fit_plain_version(job: Version) -> tuple[Model, float]:
    return job.fit_plain()


@step("replay-operator", "replay-{job.operator.name}", side_by_side=True)
def replay_operator(job: Lineage) -> list[dict[str, Any]]:
    return job.replay()


def find_inheritance(model: str | None) -> tuple[Champion | None, dict[str, str]]:
    """Return what the model's next run would inherit: its champion, and its label delay."""
    if model is None:
        return None, {}
    with open_store() as store:
        registry = Registry(store, model)
        state = registry.state()
        champion = None if state.champion is None else load_version(registry, state.champion, required=False)
        return champion, label_delay_of(state)


resolve_inheritance = step("resolve-champion")(find_inheritance)
read_loop = step("load-data", stage="Reading the data")(Loop.of)
launch_loop = step("replay-launch", stage="Replaying the launch")(Loop.launch)
fit_references = step("fit-references")(Loop.references)


@step("replay-policy", "loop: {job.name}", side_by_side=True)
def replay_policy(job: Replay) -> list[Step]:
    return job.run()
