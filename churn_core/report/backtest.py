"""A backtest's results, as text and as a page."""

from textwrap import indent
from typing import Any

from churn_core.method.operators import PLAIN
from churn_core.report import plots
from churn_core.report.page import Page
from churn_core.report.section import Section
from churn_core.report.text import FIGURES, figure, points, table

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


def _policies(results: Results) -> dict[str, Results]:
    """The config's row is the third."""
    rows = enumerate(results["loop"])
    return {("yours: " if n == 2 else "") + row["policy"]: row for n, row in rows}


def _loop(results: Results) -> list[list[str]]:
    deciding = results["metric"].replace("-", "_")
    shown = [] if deciding in ("accuracy", "log_loss") else [deciding]
    rows = [
        [
            name,
            f"{row['promoted']} of {len(row['versions'])}",
            figure(row["churn"], ".2%"),
            figure(row["churn_ratio"], ".2f"),
            points(row["accuracy_gain"]),
            figure(row["log_loss_change"], "+.1%"),
            *(figure(row[each], FIGURES[each][1]) for each in shown),
            figure(row["gain_kept"], ".0%"),
        ]
        for name, row in _policies(results).items()
    ]
    more = [FIGURES[each][0] for each in shown]
    return [["", "promoted", "churn", "ratio", "points", "log loss", *more, "gain kept"], *rows]


def _about_loop(results: Results) -> str:
    always, title = results["loop"][0], FIGURES[results["metric"].replace("-", "_")][0]
    kept = f"The gain is what retraining adds in {title}" + (
        "." if always["gain_kept"] else ", which is not clear here."
    )
    return (
        f"The loop: {len(always['versions'])} runs of train, with the champion scored on the next period. Retraining "
        f"every time has an accuracy of {always['accuracy']:.2%} and a log loss of {always['log_loss']:.4f}. {kept}"
    )


def _about_operators(results: Results) -> str:
    return (
        "Each operator by itself, on the latest periods, with nothing held out and every version promoted. "
        f"A change of seed alone flips {results['seed_churn']:.2%} of predictions."
    )


def describe_backtest(results: Results) -> str:
    closing = [*(f"Note: {note}" for note in results["notes"]), f"Report: {results['report']}"]
    parts = [_about_loop(results), table(_loop(results)), _about_operators(results), table(_summary(results))]
    config = "For your config file:\n" + indent(results["config"].rstrip(), "  ")
    return "\n\n".join([*parts, "\n".join(closing), config, results["recommendation"]])


def _by_version(lineages: dict[str, list[Results]], title: str, name: str, *, relative: bool = False) -> Any:
    """With `relative`, as a difference from the first lineage."""
    first = next(iter(lineages.values()))
    series = {
        label: [
            None if step[name] is None else step[name] - (base[name] if relative else 0)
            for step, base in zip(steps, first, strict=True)
        ]
        for label, steps in lineages.items()
    }
    percent = name not in FIGURES or FIGURES[name][1].endswith("%")
    return plots.lines(title, "run", [step["version"] for step in first], series, percent=percent)


def backtest_page(results: Results) -> Page:
    policies = {name: row["versions"] for name, row in _policies(results).items()}
    drawn = [_by_version(policies, "Churn of the served model", "churn")]
    for name in dict.fromkeys([results["metric"].replace("-", "_"), "accuracy", "log_loss"]):
        title = f"{FIGURES[name][0][0].upper()}{FIGURES[name][0][1:]}, less retraining's"
        drawn.append(_by_version(policies, title, name, relative=True))
    runs = [
        [str(step["version"]), step["decision"], step["operator"] or "", step["reason"]]
        for step in results["loop"][2]["versions"]
    ]
    operators = {_name(row): row["versions"] for row in results["rows"]}
    alone = [
        _by_version(operators, "Churn against the version before", "churn"),
        _by_version(operators, "Rows that flip back", "flip_backs"),
        _by_version(operators, "Accuracy on the next period", "accuracy"),
        _by_version(operators, "Accuracy, less plain retraining's", "accuracy", relative=True),
    ]
    alone[0].axhline(results["seed_churn"], color="black", linestyle=":", label="seed alone")
    flip_backs = " A row flips back when it returns to its class of two versions ago."
    sections: list[Section | None] = [
        Section("The loop", "", _loop(results), [plots.embed(plot) for plot in drawn]),
        Section("For your config file", table=[[""], *([line] for line in results["config"].splitlines())]),
        Section("Your settings, run by run", table=[["run", "decision", "operator", "reason"], *runs], left=4),
        Section("The operators alone", _about_operators(results) + flip_backs, _summary(results)),
        Section("The operators by version", plots=[plots.embed(plot) for plot in alone]),
    ]
    tone = "neutral" if results["recommended"] == PLAIN.name else "good"
    return Page(results["recommendation"], _about_loop(results), tone, results["notes"], sections)
