"""Commands that measure the method."""

from churn_core.config import BacktestSettings, BenchmarkSettings
from churn_core.deployments.cli.flags import Json, with_settings
from churn_core.deployments.cli.services import running
from churn_core.deployments.cli.terminal import show
from churn_core.deployments.messages import report_path


@with_settings(BenchmarkSettings)
def benchmark(settings: BenchmarkSettings, as_json: Json = False) -> None:
    """Reproduce the paper's experiments. All of them take an hour or more; a rerun resumes."""
    with running("benchmark") as flows:
        from churn_core.report.benchmark import describe_benchmark

        results = flows.benchmark(settings)
    show(describe_benchmark(results), results, as_json)


@with_settings(BacktestSettings, "data")
def backtest(settings: BacktestSettings, as_json: Json = False) -> None:
    """Show what monthly retrains would have done on your history. Without --time, the rows' order is their time."""
    report = report_path(settings.report)
    with running("backtest") as flows:
        from churn_core.deployments.backtesting import run_backtest

        results = run_backtest(flows, settings, report)
    show(str(results), results, as_json)
