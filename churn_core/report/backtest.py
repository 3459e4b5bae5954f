"""A backtest's results, as text and as a page."""

from typing import Any

from churn_core.method.operators import PLAIN
from churn_core.report import plots
from churn_core.report.page import Page
from churn_core.report.section import Section
from churn_core.report.text import figure, points, table

Results = dict[str, Any]


def _name(row: Results) -> str:
    return "plain" if row["operator"] == PLAIN.name else row["operator"]


def _summary(results: Results) -> list[list[str]]:
    rows = [
        [
            _name(row),
            figure(row["churn"], ".2%"),
            figure(row["churn_ratio"], ".2f"),
            figure(row["flip_backs"], ".2%"),
            figure(row["accuracy"], ".2%"),
            points(row["accuracy_gain"]),
        ]
        for row in results["rows"]
    ]
    return [["", "churn", "ratio", "flip back", "accuracy", "vs plain"], *rows]


def _context(results: Results) -> str:
    return (
        f"Means over {results['versions'] - 1} retrains, each scored on the next period. "
        f"A change of seed alone flips {results['seed_churn']:.2%} of predictions."
    )


def describe_backtest(results: Results) -> str:
    closing = [*(f"Note: {note}" for note in results["notes"]), f"Report: {results['report']}"]
    return "\n\n".join([_context(results), table(_summary(results)), "\n".join(closing), results["recommendation"]])


def backtest_page(results: Results) -> Page:
    lineages = {_name(row): row["versions"] for row in results["rows"]}
    plain = lineages["plain"]
    numbers = [step["version"] for step in plain]

    def series(name: str) -> dict[str, list[float | None]]:
        return {label: [step[name] for step in steps] for label, steps in lineages.items()}

    churn = plots.lines("Churn against the version before", "version", numbers, series("churn"))
    churn.axhline(results["seed_churn"], color="black", linestyle=":", label="seed alone")
    gains = {
        label: [a["accuracy"] - b["accuracy"] for a, b in zip(steps, plain, strict=True)]
        for label, steps in lineages.items()
    }
    drawn = [
        churn,
        plots.lines("Rows that flip back", "version", numbers, series("flip_backs")),
        plots.lines("Accuracy on the next period", "version", numbers, series("accuracy")),
        plots.lines("Accuracy against plain retraining", "version", numbers, gains),
    ]
    choices = [[str(step["version"]), step["operator"]] for step in lineages.get("auto", [])]
    sections = [
        Section(
            "The operators side by side",
            "A row flips back when it returns to its class of two versions ago.",
            _summary(results),
        ),
        Section("By version", plots=[plots.embed(plot) for plot in drawn]),
        Section("What auto chose", table=[["version", "operator"], *choices], left=2) if choices else None,
    ]
    tone = "neutral" if results["recommended"] == PLAIN.name else "good"
    return Page(results["recommendation"], _context(results), tone, results["notes"], sections)
