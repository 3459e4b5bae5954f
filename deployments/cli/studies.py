"""Commands that measure the method."""

from churn_core.config import BenchmarkSettings
from churn_core.deployments.cli.flags import Json, with_settings
from churn_core.deployments.cli.terminal import show, working
from churn_core.deployments.running import local_services


@with_settings(BenchmarkSettings)
def benchmark(settings: BenchmarkSettings, as_json: Json = False) -> None:
    """Reproduce the paper's experiments. All of them take most of an hour; a rerun resumes."""
    with working(), local_services("benchmark") as flows:
        from churn_core.report.benchmark import describe_benchmark

        results = flows.benchmark(settings)
    show(describe_benchmark(results), results, as_json)
