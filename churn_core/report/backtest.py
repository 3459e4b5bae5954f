"""A backtest's results, as text and as a page."""

from textwrap import indent
from typing import Any

from churn_core.method.operators import PLAIN
from churn_core.report import plots
from churn_core.report.advice import bar_heading, bar_value
from churn_core.report.figures import (
    FIGURES,
    deciding_figure,
    figure,
    is_share,
    points,
    table,
    title_of,
    which_is_better,
)
from churn_core.report.page import Facts, Page, queries
from churn_core.report.pages import notes
from churn_core.report.section import Section
from churn_core.report.steps import Step
from churn_core.report.summary import Tone

Results = dict[str, Any]
OWN = 2  # the index of the user's config in results["loop"], after "retrain every time" and "never retrain"
FEW_RETRAINS = 6
_ABOUT_PLOTS = (
    "Each run is scored on its own next period, and each difference is from retraining every time. Where lines "
    "coincide, the one beneath is drawn wider."
)
_ABOUT_BARS = (
    "A policy is advised only if it meets every bar. Each figure compares it with retraining every time, and lower is "
    "better in each. --max-loss sets the bar on log loss, and --tolerance those on the other metrics."
)


def _name(row: Results) -> str:
    return "plain retrain" if row["operator"] == PLAIN.name else row["operator"]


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
    return [["", "churn", "churn ratio", "flip back", "accuracy", "points above plain"], *rows]


def _policies(results: Results) -> dict[str, Results]:
    rows = [*results["loop"], results["rival"]]
    return {("yours: " if n == OWN else "") + row["policy"]: row for n, row in enumerate(rows)}


def _has_grades(results: Results) -> bool:
    return "grade_churn" in results["loop"][0]


def _loop(results: Results) -> list[list[str]]:
    deciding = deciding_figure(results["metric"])
    shown = [] if deciding in ("accuracy", "log_loss") else [deciding]
    graded = {"grade_churn": ".2%", "grade_churn_ratio": ".2f"} if _has_grades(results) else {}
    rows = [
        [
            name,
            f"{row['promoted']} of {len(row['versions'])}",
            figure(row["churn"], ".2%"),
            figure(row["churn_ratio"], ".2f"),
            *(figure(row[each], spec) for each, spec in graded.items()),
            *(figure(row[each], FIGURES[each][1]) for each in shown),
            points(row["accuracy_gain"]),
            figure(row["log_loss_change"], "+.1%"),
            figure(row["gain_kept"], ".0%"),
        ]
        for name, row in _policies(results).items()
    ]
    more = [*(each.replace("_", " ") for each in graded), *(FIGURES[each][0] for each in shown)]
    return [["", "promoted", "churn", "churn ratio", *more, "accuracy, points", "log loss", "gain kept"], *rows]


def _shown(row: Results) -> list[str]:
    return [points(row["accuracy_gain"]), figure(row["log_loss_change"], "+.1%")]


def _about_loop(results: Results) -> str:
    (always, never), title = results["loop"][:OWN], FIGURES[deciding_figure(results["metric"])][0]
    apart = any(not row["promoted"] and _shown(row) != _shown(never) for row in results["loop"][OWN:])
    unclear = "" if always["gain_kept"] else ", which is not clear here"
    frozen = " A policy that promotes nothing still differs from never retraining, since its launch holds rows out."
    retrains = _retrains(len(always["versions"]))
    return (
        f"The loop: {retrains}, with the champion scored on the next period. A policy is "
        "named by its operator and its gate. Accuracy and log loss are differences from retraining every time, which "
        f"has {always['accuracy']:.2%} and {always['log_loss']:.4f}. A plus is better in accuracy, and worse in log "
        "loss. Gain kept is the share that a policy keeps of "
        f"how much retraining improves {title}{unclear}.{frozen * apart}"
    )


def _settings(results: Results) -> Facts:
    """Return the learner, the cut-off and the metric, on which all that the backtest finds depends."""
    cutoff = "none set"
    if results["flag_rate"]:
        cutoff = f'flags {100 * results["flag_rate"]:g}% of the rows as "{results["positive"]}"'
    elif results["threshold"]:
        cutoff = f'{results["threshold"]:.4g}, on the probability of "{results["positive"]}"'
    metric = FIGURES[deciding_figure(results["metric"])][0]
    return [("Learner", results["learner"]), ("Cut-off", cutoff), ("Metric", metric)]


def _bars(results: Results) -> list[list[str]]:
    bars, rows = results["bars"], []
    for name, row in list(_policies(results).items())[OWN:-1]:
        cells = [bar_value(each, row["losses"][each]) + " (misses)" * (each in row["misses"]) for each in bars]
        verdict = "no" if row["misses"] else "yes" if row["promoted"] else "promotes nothing"
        rows.append([name, verdict, *cells])
    limits = ["the bar: at most", "", *(bar_value(name, most) for name, most in bars.items())]
    return [["", "meets all", *map(bar_heading, bars)], limits, *rows]


def _about_operators(results: Results) -> str:
    return (
        "Each operator by itself, on the latest periods, with nothing held out and every version promoted. So these "
        f"figures differ from the loop's. A new random seed alone flips {results['seed_churn']:.2%} of predictions."
    )


def describe_backtest(results: Results) -> str:
    closing = [*(f"Note: {note}" for note in results["notes"]), f"Report: {results['report']}"]
    parts = [
        " ".join(f"{name}: {value}." for name, value in _settings(results)),
        *(" ".join([_about_loop(results), *_caution(results)]), table(_loop(results))),
        *(_ABOUT_BARS, table(_bars(results), left=2)),
        *(_about_operators(results), table(_summary(results))),
    ]
    config = "For your config file, beside this backtest's other settings:\n" + indent(results["config"].rstrip(), "  ")
    return "\n\n".join([*parts, "\n".join(closing), config, results["recommendation"]])


def _by_run(
    lineages: dict[str, list[Results]], styles: plots.Styles, title: str, name: str, *, relative: bool = False
) -> Any:
    """Plot one figure run by run, with a line for each lineage. With `relative`, subtract the first lineage."""
    first = next(iter(lineages.values()))
    series = {
        label: [
            None if step[name] is None or base[name] is None else step[name] - (base[name] if relative else 0)
            for step, base in zip(steps, first, strict=True)
        ]
        for label, steps in lineages.items()
    }
    return plots.lines(plots.axes(title, "run", percent=is_share(name)), [s["version"] for s in first], series, styles)


def _retrains(number: int) -> str:
    return f"{number} retrain{'s' * (number != 1)}"


def _nearest(results: Results) -> list[str]:
    """Say how to use the nearest policy, if none is advised but that one cuts churn."""
    if not results["nearest_config"]:
        return []
    lines = "; ".join(results["nearest_config"].splitlines())
    return [f'If you can accept its loss, "{results["best_policy"]}" gives {results["trade"]}. Its settings: {lines}.']


def _caution(results: Results) -> list[str]:
    few = len(results["loop"][0]["versions"]) < FEW_RETRAINS
    return ["So few retrains may mislead: replay more periods if you can."] * few


def _verdict(results: Results) -> tuple[str, str, Tone, list[Step]]:
    policy, trade, config = results["best_policy"], results["trade"], results["config"].rstrip()
    replayed = " ".join(
        [f"This is a replay of {_retrains(len(results['loop'][0]['versions']))} on past rows.", *_caution(results)]
    )
    if results["recommended"] == PLAIN.name:
        steps = [
            Step("Retrain in the ordinary way, where no test can stop a new version. Put this in your config:", config),
            *[Step("Or accept the nearest policy's loss: its settings are below.")] * bool(results["nearest_config"]),
        ]
        title = "Backtest: no anchored policy that was tried meets every bar."
        return title, f"{results['shortfall']} {replayed}", "caution", steps
    replayed = f"Churn is the share of predictions that change. {replayed}"
    if policy == results["loop"][OWN]["policy"]:
        title, action = "your settings work well on this table", "Keep your settings. In a config file, they are:"
    else:
        title, action = (
            "other settings would do better than yours",
            f'Use the policy "{policy}". Put this in your config file:',
        )
    steps = [Step(action, config), Step("Then retrain whenever new data arrives:", "dechurn train --config FILE")]
    return f"Backtest: {title}.", f"Good: the settings below give {trade}. {replayed}", "good", steps


def backtest_page(results: Results) -> Page:
    policies = {name: row["versions"] for name, row in _policies(results).items()}
    styles = plots.Styles({list(policies)[OWN]: plots.NEW})
    drawn = [_by_run(policies, styles, "Churn of the model in use", "churn")]
    if _has_grades(results):
        drawn.append(_by_run(policies, styles, "Grade churn of the model in use", "grade_churn"))
    for name in dict.fromkeys([deciding_figure(results["metric"]), "accuracy", "log_loss"]):
        title = f"{title_of(name)} difference ({which_is_better(name)})"
        drawn.append(_by_run(policies, styles, title, name, relative=True))
    runs = [
        [str(step["version"]), step["decision"], step["reason"], step["operator"] or ""]
        for step in results["loop"][OWN]["versions"]
    ]
    operators = {_name(row): row["versions"] for row in results["rows"]}
    alone = [
        _by_run(operators, styles, "Churn against the version before", "churn"),
        _by_run(operators, styles, "Rows that flip back", "flip_backs"),
        _by_run(operators, styles, "Accuracy on the next period", "accuracy"),
        _by_run(operators, styles, "Accuracy minus a plain retrain's (higher is better)", "accuracy", relative=True),
    ]
    alone[0].axhline(results["seed_churn"], color=plots.MARK, linestyle=":", label="seed alone")
    flip_backs = " A row flips back when it returns to its class of two versions ago."
    sections = [
        Section("Which policies meet the bars", _ABOUT_BARS, _bars(results), left=2, remarks=_nearest(results)),
        Section("The policies side by side", _about_loop(results), _loop(results)),
        Section("The policies, run by run", _ABOUT_PLOTS, plots=[plots.embed(plot) for plot in drawn]),
        notes(results["notes"]),
        Section(
            "Your settings, run by run",
            "Run 1 is the launch. Each reason quotes the rows that its run held out, and the plots the next period's.",
            [["run", "decision", "reason", "operator"], *runs],
            left=4,
        ),
        Section(
            "The operators alone",
            _about_operators(results) + flip_backs,
            _summary(results),
            [plots.embed(plot) for plot in alone],
        ),
    ]
    title, summary, tone, steps = _verdict(results)
    facts = [("Data", f"{results['data']}, {results['data_rows']:,} rows"), *_settings(results)]
    facts += queries({"Query": results["query"]})
    return Page(title, summary, tone, facts, steps, sections)
