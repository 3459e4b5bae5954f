"""Reproduce the paper's experiments. A second run reuses every measurement that the first one finished."""

from typing import Any

from prefect import flow

from churn_core.config import BenchmarkSettings, home
from churn_core.flows.parallel import run_all
from churn_core.outcome import finite
from churn_core.progress import progress
from churn_core.registry.connection import BENCHMARK, open_store
from churn_core.registry.runs import start_run
from churn_core.report.benchmark import benchmark_page
from churn_core.studies.datasets import DATASETS
from churn_core.studies.plan import checks_theorems, jobs_for
from churn_core.studies.summary import summarize
from churn_core.tasks.studies import check_theorems, load_benchmark_data, measure_case


@flow(name="benchmark", description="Reproduce the paper's experiments.", persist_result=False)
def benchmark(settings: BenchmarkSettings) -> dict[str, Any]:
    """Reproduce the paper's experiments.

    All of them take an hour or more. A second run reuses every measurement that the first one finished.

    Parameters
    ----------
    settings : BenchmarkSettings
        The flags of `dechurn benchmark`, which choose the data sets, learners and methods.

    Returns
    -------
    dict
        The fields of `dechurn benchmark --json`, with the MLflow run in `run_id` and the report's path in `report`.

    Raises
    ------
    DechurnError
        If a data set cannot be loaded, or a server cannot be reached.

    Examples
    --------
    Build the settings like this, and call `flows.benchmark(settings)` inside `local_services("benchmark")`.

    >>> from churn_core.config import BenchmarkSettings
    >>> settings = BenchmarkSettings(dataset=["nomao"], learner=["ridge"], method=["rcp"], splits=1)
    >>> settings.steps
    30
    """
    folder = home() / "benchmark"
    folder.mkdir(parents=True, exist_ok=True)
    jobs, theory = [], []
    progress().stage("Reading the data")
    for name in dict.fromkeys(settings.dataset or DATASETS):
        table = load_benchmark_data(name, settings.data_dir)
        jobs += jobs_for(settings, name, table, folder)
        if checks_theorems(settings):
            theory.append(check_theorems(name, table, settings.seed))

    with open_store() as store, start_run(store, BENCHMARK, "benchmark") as run:
        run.log(params=settings.model_dump(exclude_none=True))
        progress().stage("Measuring", sum(1 for job in jobs for _ in job.units()))
        records = [record for records in run_all(measure_case, jobs, settings.workers) for record in records]
        results = finite(summarize(records) | {"theory": theory})
        figures = ("churn_ratio", "wlr", "p_win", "accuracy_v1", "accuracy_v2")
        run.log_metrics(
            {f"{r['dataset']}/{r['learner']}/{r['method']}/{n}": r[n] for r in results["rows"] for n in figures}
        )
        store.client.log_dict(run.id, {"format": 1, **results}, "results.json")
        report = run.attach_report(benchmark_page(results).html())
        store.client.set_terminated(run.id)
    return results | {"run_id": run.id, "report": str(report)}
