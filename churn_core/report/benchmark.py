"""The benchmark's results, as text and as a page."""

from collections.abc import Iterator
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


def describe_benchmark(results: Results) -> str:
    means = f"Means over Table 3's cases:\n{table(_means_table(results))}\n\n" if results["means"] else ""
    body = f"{table(_main_table(results), left=4)}\n\n{means}"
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
    title = (
        f"anchoring prevents up to {1 - ratio:.0%} of a retrain's changes"
        if ratio < 1
        else "anchoring prevents no changes"
    )
    return f"Benchmark: {title}.", (
        f'The calmest method, "{method}", changes {ratio:.0%} as many predictions as a plain retrain, with accuracy '
        f"{abs(100 * gain):.2f} points {'lower' if gain < 0 else 'higher'}"
        f"{f', on average over {cases} pairs of data and learner' * (cases > 1)}. {about}"
    )


def benchmark_page(results: Results) -> Page:
    specs = {"diffs": ",", "min_wins": ",", "max_losses": ",", "empirical_wlr": ".3f", "true_wlr": ".3f"}
    table_1 = [[format(row[name], spec) for name, spec in specs.items()] for row in results["table_1"]]
    each = (
        'The baseline is a plain retrain. A column "paper" has the published figure for the one before it. v1 and v2 '
        "are the model before and after its retrain. WLR and p_win count all runs together."
    )
    means = (
        "Means over the cases of the paper's Table 3. Accuracy is in points, and gain kept is the share of what a "
        "plain retrain adds to it. Compare only rows with the same cases."
    )
    sections = [
        Section("The methods on average", means, _means_table(results)) if results["means"] else None,
        Section("Each case (the paper's Table 3, and more)", each, _main_table(results), left=4),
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
        text = f"Each step retrains on a random part of the data. Chains: {pair[0]['chains']}. Shading is their error."
        yield Section(f"A chain, step by step: {case} (Figure 2)", text, plots=drawn)


def _figure_3(sweep: list[Results]) -> Iterator[Section]:
    drawn, styles = [], plots.Styles({"anchored": plots.NEW})
    for varied, label, fixed, value in (
        ("epsilon", "ε, at α = 0.7", "alpha", 0.7),
        ("alpha", "α, at ε = 0.1", "epsilon", 0.1),
    ):
        runs = sorted((run for run in sweep if run[fixed] == value), key=lambda run: run[varied])
        x = [run[varied] for run in runs]
        gains = {"first version": [run["gain_v1"] for run in runs], "second version": [run["gain_v2"] for run in runs]}
        ratios = {"anchored": [run["churn_ratio"] for run in runs]}
        if runs:
            accuracy = plots.axes("Accuracy minus a plain retrain's (higher is better)", label, whole_x=False)
            churn = plots.axes("Churn ratio", label, whole_x=False, percent=False)
            drawn += [
                plots.embed(plots.lines(p, x, series, styles)) for p, series in ((accuracy, gains), (churn, ratios))
            ]
    if drawn:
        text = (
            "α is the pull toward the old model, and ε how firmly its mistakes are corrected. There is one chain for "
            "each setting, all with the same draws."
        )
        yield Section("The strength of the anchor (Figure 3)", text, plots=drawn)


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
