"""Run a backtest and write its report, for the command and the Python function alike."""

from html import escape
from pathlib import Path
from types import ModuleType
from typing import Any

from churn_core.config import BacktestSettings
from churn_core.report.backtest import backtest_page, describe_backtest


class Backtest(dict[str, Any]):
    """The result of a backtest, as a dict with the fields of `dechurn backtest --json`.

    It prints as the command does, and a notebook shows its report. The main keys are below.

    Attributes
    ----------
    loop : list of dict
        The churn and quality of each retraining policy: always and never retraining, your config, and others.
    rival : dict
        The same figures for serving the mean of the last five plain retrains.
    rows : list of dict
        The churn and accuracy of each operator alone.
    recommendation : str
        The advice, in English.
    config : str
        The advised settings, as lines for a config file.
    bars : dict
        The most that an advised policy may have of churn and of each loss. Each policy has its `losses` and `misses`.
    learner : str
        The learner that was replayed.
    metric : str
        The metric that judged the candidates.
    data_rows : int
        The number of rows in the table.
    report : str
        The path of the HTML report.

    Examples
    --------
    >>> import churn_core
    >>> from sklearn.datasets import load_breast_cancer
    >>> frame = load_breast_cancer(as_frame=True).frame
    >>> result = churn_core.backtest(frame, target="target", periods=5, operators="carry", chains=0)
    >>> result["data_rows"], "carry" in [row["operator"] for row in result["rows"]]
    (569, True)
    """

    def __repr__(self) -> str:
        return describe_backtest(self)

    def _repr_html_(self) -> str:
        page = escape(backtest_page(self).html())
        return f'<div><iframe sandbox srcdoc="{page}" style="width:100%;height:640px;border:0"></iframe></div>'


def run_backtest(flows: ModuleType, settings: BacktestSettings, report: Path) -> Backtest:
    results = Backtest(flows.backtest(settings), report=str(report))
    report.write_text(backtest_page(results).html(), encoding="utf-8")
    return results
