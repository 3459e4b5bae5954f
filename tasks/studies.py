"""The tasks of the benchmark and the backtest."""

from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from churn_core.studies.datasets import load_dataset
from churn_core.studies.paper import Record
from churn_core.studies.plan import Job
from churn_core.studies.theory import measure_bounds, slope
from churn_core.tasks.base import step

load_benchmark_data = step("load-benchmark-data")(load_dataset)


@step("measure-case", "{job.dataset}-{job.learner}-split-{job.split}")
def measure_case(job: Job) -> list[Record]:
    with threadpool_limits(1, user_api="openmp"):  # this limit is per thread
        return job.run()


@step("check-theorems", "theorems-{dataset}")
def check_theorems(dataset: str, table: pd.DataFrame, seed: int) -> dict[str, Any]:
    sizes = measure_bounds(table, seed)
    return {"dataset": dataset, "sizes": sizes, "slope": slope(sizes)}
