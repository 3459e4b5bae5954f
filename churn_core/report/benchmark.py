"""The benchmark's results, as text and as a page."""

from collections.abc import Iterator
from itertools import groupby
from statistics import fmean
from typing import Any

import numpy as np

from churn_core.report import plots
from churn_core.report.figures import figure, points, table
from churn_core.report.page import Page
from churn_core.report.section import Section
from churn_core.report.steps import Step
from churn_core.report.terms import explained

Results = dict[str, Any]
PAPER = '"Launch and Iterate: Reducing Prediction Churn" (Milani Fard et al., NIPS 2016)'
_ABOUT_MEANS = (
    "These are means over those cases of the paper's Table 3 that were measured. Accuracy is in points, and gain kept "
    "is the share of what a plain retrain adds to it. Compare only rows with the same cases."
)


def _main_table(results: Results) -> list[list[str]]:
    header = [
        "data",
        "learner",
        "method",
        "runs",
        "churn ratio",
        "paper",
        "WLR",
        "paper",
        "p_win",
        "accuracy %, v1 / v2",
        "paper",
    ]
    rows = []
    for row in results["rows"]:
        paper = row["paper"] or {}
        accuracies = [" / ".join(figure(each.get(f"accuracy_v{n}"), ".1%") for n in (1, 2)) for each in (row, paper)]
        ratio = f"{figure(row['churn_ratio'], '.2f')} ± {figure(row['churn_ratio_sd'], '.2f')}".removesuffix(" ± -")
        runs, unit = (row["chains"], "chain") if row["chains"] else (row["splits"], "split")
        rows.append(
            [
                *(row[name] for name in ("dataset", "learner", "method")),
                f"{runs} {unit}{'s' * (runs != 1)}",
                "1" if row["method"] == "baseline" else ratio,
                figure(paper.get("churn_ratio"), ".2f"),
                *(figure(each.get("wlr"), ".2f") for each in (row, paper)),
                figure(row["p_win"], ".0%"),
                accuracies[0].replace("%", ""),
                accuracies[1].replace("%", "") if paper else "-",
            ]
        )
    return [header, *rows]


def _means_table(results: Results) -> list[list[str]]:
    rows = [
        [
            m["method"],
            str(m["cases"]),
            *(figure(m[n], ".2f") for n in ("churn_ratio", "paper_churn_ratio")),
            points(m["accuracy_gain"]),
            figure(m["gain_kept"], ".0%"),
            figure(m["p_win"], ".0%"),
        ]
        for m in results["means"]
    ]
    return [["method", "cases", "churn ratio", "paper", "accuracy vs plain", "gain kept", "p_win"], *rows]


def _about_cases(results: Results) -> str:
    has_diplopia = any(row["method"] == "diplopia" for row in results["rows"])
    diplopia = " Diplopia trains a classifier, so it is compared with a plain classifier, which is not listed."
    return (
        'The baseline is a plain retrain. A column "paper" has the published figure for the one before it. v1 and v2 '
        f"are the model before and after its retrain. WLR and p_win count all runs together.{diplopia * has_diplopia}"
    )


def describe_benchmark(results: Results) -> str:
    parts = [_about_cases(results), table(_main_table(results), left=4)]
    parts += [_ABOUT_MEANS, table(_means_table(results))] if results["means"] else []
    body = "\n\n".join([*parts, ""])
    return body + "\n".join([*explained(body), f"Report, with the figures: {results['report']}"])


def _verdict(results: Results) -> tuple[str, str]:
    """Return the page's title and summary, about the method with the least churn of those run on the most cases."""
    by_method: dict[str, list[Results]] = {}
    for row in results["rows"]:
        if row["method"] != "baseline" and row["churn_ratio"] is not None:
            by_method.setdefault(row["method"], []).append(row)
    about = f"This repeats the experiments of {PAPER} on public data. It says nothing of your own."
    if not by_method:
        return "Benchmark: no method was compared with a plain retrain.", about
    cases = max(map(len, by_method.values()))
    ratio, gain, method = min(
        (fmean(row["churn_ratio"] for row in rows), fmean(row["accuracy_gain"] for row in rows), method)
        for method, rows in by_method.items()
        if len(rows) == cases
    )
    title = f"prevents {1 - ratio:.0%} of a plain retrain's changes" if ratio < 1 else "prevents no changes"
    measured = f"{cases} cases (pairs of data set and learner)" if cases > 1 else "this data set and learner"
    return f'Benchmark: the method "{method}" {title}.', (
        f"It has the least churn of the methods that were measured on {measured}. On average, it changes {ratio:.0%} "
        f"as many predictions as a plain retrain, with accuracy {abs(100 * gain):.2f} points "
        f"{'lower' if gain < 0 else 'higher'}. {about}"
    )


def benchmark_page(results: Results) -> Page:
    specs = {"diffs": ",", "min_wins": ",", "max_losses": ",", "empirical_wlr": ".3f", "true_wlr": ".3f"}
    table_1 = [[format(row[name], spec) for name, spec in specs.items()] for row in results["table_1"]]
    sections = [
        Section("The methods on average", _ABOUT_MEANS, _means_table(results)) if results["means"] else None,
        Section("Each case (the paper's Table 3, and more)", _about_cases(results), _main_table(results), left=4),
        Section(
            "What it takes to prove a gain (Table 1)",
            "For a sample of so many labelled diffs: the wins that pass the test, and the true WLR at which 19 samples "
            "in 20 have them.",
            [["diffs", "wins needed", "losses allowed", "WLR seen", "true WLR needed"], *table_1],
            left=0,
        ),
        *_figure_2(results["figure_2"]),
        *_figure_3(results["figure_3"]),
        *_theory(results["theory"]),
    ]
    names = [each["dataset"] for each in (*results["rows"], *results["theory"])]
    facts = [("Data", ", ".join(dict.fromkeys(names)))] if names else []
    step = Step("See what anchoring would do for your own table:", "dechurn backtest FILE --target COLUMN")
    return Page(*_verdict(results), "neutral", facts, [step], sections)


def _figure_2(curves: list[Results]) -> Iterator[Section]:
    for case in dict.fromkeys(curve["case"] for curve in curves):
        pair = [curve for curve in curves if curve["case"] == case]
        drawn = []
        for name, title in (("churn", "Churn between consecutive models"), ("accuracy", "Test accuracy")):
            plot = plots.axes(title, "step")
            for curve in pair:
                style = (plots.NEW, "anchored") if curve["stabilized"] else (plots.PLAIN, "plain retrain")
                mean, error = np.array(curve[name], dtype=float)
                plots.band(plot, mean, error, *style)
            drawn.append(plots.embed(plot))
        chains = pair[0]["chains"]
        shown = f"the mean of {chains} chains, shaded by its standard error" if chains > 1 else "one chain"
        text = f"Each step retrains on a random part of the data. Each line is {shown}, on the first split."
        yield Section(f"A chain, step by step: {case} (Figure 2)", text, plots=drawn)


def _figure_3(sweep: list[Results]) -> Iterator[Section]:
    text = (
        "α is the pull toward the old model, and ε how firmly its mistakes are corrected. There is one chain for "
        "each setting, all with the same draws."
    )
    for case, group in groupby(sweep, lambda run: f"{run['dataset']}, {run['learner']}"):
        runs = list(group)
        by_epsilon = _sweep_plots([run for run in runs if run["alpha"] == 0.7], "epsilon", "ε, at α = 0.7")
        by_alpha = _sweep_plots([run for run in runs if run["epsilon"] == 0.1], "alpha", "α, at ε = 0.1")
        yield Section(f"The strength of the anchor: {case} (Figure 3)", text, plots=[*by_epsilon, *by_alpha])


def _sweep_plots(runs: list[Results], varied: str, label: str) -> list[tuple[str, str]]:
    runs, styles = sorted(runs, key=lambda run: run[varied]), plots.Styles({"anchored": plots.NEW})
    x = [run[varied] for run in runs]
    gains = {"first version": [run["gain_v1"] for run in runs], "second version": [run["gain_v2"] for run in runs]}
    ratios = {"anchored": [run["churn_ratio"] for run in runs]}
    accuracy = plots.axes("Accuracy minus a plain retrain's (higher is better)", label, whole_x=False)
    churn = plots.axes("Churn ratio", label, whole_x=False, percent=False)
    return [plots.embed(plots.lines(plot, x, series, styles)) for plot, series in ((accuracy, gains), (churn, ratios))]


def _theory(studies: list[Results]) -> Iterator[Section]:
    for study in studies:
        rows = study["sizes"]
        sizes, churn = (np.array([row[name] for row in rows]) for name in ("m", "smooth_churn"))
        series = {
            "measured": churn.tolist(),
            "1/√m, through the first point": (churn[0] * np.sqrt(sizes[0] / sizes)).tolist(),
        }
        styles = plots.Styles(dict(zip(series, (plots.CHAIN, plots.MARK), strict=True)))
        plot = plots.lines(plots.axes("Smooth churn", "m, the training rows"), sizes.tolist(), series, styles)
        cells = [
            [f"{row['m']:,}", *(f"{row[n]:.2g}" for n in ("smooth_churn", "squared_churn", "bound"))] for row in rows
        ]
        yield Section(
            f"More rows, less churn: {study['dataset']}, ridge (Theorems 1 and 3)",
            f"With m training rows, smooth churn goes as m to the power {study['slope']:.2f}; the paper's theory gives "
            "−0.5. Its squared form should stay under the bound.",
            [["m", "smooth churn", "squared", "Theorem 3's bound"], *cells],
            [plots.embed(plot)],
            left=0,
        )
