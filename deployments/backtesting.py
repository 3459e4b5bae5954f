"""Run a backtest and write its report, for the command and the Python function alike."""

from html import escape
from pathlib import Path
from types import ModuleType
from typing import Any

from churn_core.config import BacktestSettings
from churn_core.report.backtest import backtest_page, describe_backtest


class Backtest(dict[str, Any]):
    """The fields of `dechurn backtest --json`. It prints as the command does, and a notebook shows its report."""

    def __repr__(self) -> str:
        return describe_backtest(self)

    def _repr_html_(self) -> str:
        page = escape(backtest_page(self).html())
        return f'<div><iframe sandbox srcdoc="{page}" style="width:100%;height:640px;border:0"></iframe></div>'


def run_backtest(flows: ModuleType, settings: BacktestSettings, report: Path) -> Backtest:
    results = Backtest(flows.backtest(settings), report=str(report))
    report.write_text(backtest_page(results).html(), encoding="utf-8")
    return results
