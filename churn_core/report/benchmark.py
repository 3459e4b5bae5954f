"""The benchmark's results, as text and as a page."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from churn_core.report import plots
from churn_core.report.page import Page
from churn_core.report.section import Section
from churn_core.report.text import figure, points, table

Results = dict[str, Any]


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
        "% right, V1 / V2",
        "paper",
    ]
    rows = []
    for row in results["rows"]:
        paper = row["paper"] or {}
        accuracies = [" / ".join(figure(each.get(f"accuracy_v{n}"), ".1%") for n in (1, 2)) for each in (row, paper)]
        ratio = f"{figure(row['churn_ratio'], '.2f')} ± {figure(row['churn_ratio_sd'], '.2f')}".removesuffix(" ± -")
        rows.append(
            [
                *(row[name] for name in ("dataset", "learner", "method")),
                f"{row['chains']} chains" if row["chains"] else f"{row['splits']} splits",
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
    return f"{table(_main_table(results), left=4)}\n\n{means}Report, with the figures: {results['report']}"


def benchmark_page(results: Results) -> Page:
    specs = {"diffs": ",", "min_wins": ",", "max_losses": ",", "empirical_wlr": ".3f", "true_wlr": ".3f"}
    table_1 = [[format(row[name], spec) for name, spec in specs.items()] for row in results["table_1"]]
    spreads = "± is one standard deviation over splits, or over chains. WLR and p_win pool all runs."
    sections: list[Section | None] = [
        Section(
            "Means over Table 3's cases",
            "Accuracy is in points. Compare only rows with the same cases.",
            _means_table(results),
        ),
        Section("Table 3, and further rows", spreads, _main_table(results), left=4),
        Section(
            "Table 1",
            table=[["diffs", "wins needed", "losses allowed", "WLR seen", "true WLR needed"], *table_1],
            left=0,
        ),
        *_figure_2(results["figure_2"]),
        *_figure_3(results["figure_3"]),
        *_theory(results["theory"]),
    ]
    reason = 'dechurn beside "Launch and Iterate: Reducing Prediction Churn" (Milani Fard et al., NIPS 2016).'
    return Page("Benchmark", reason, sections=sections)


def _figure_2(curves: list[Results]) -> Iterator[Section]:
    for case in dict.fromkeys(curve["case"] for curve in curves):
        pair = [curve for curve in curves if curve["case"] == case]
        drawn = []
        for name, title in (("churn", "Churn between consecutive models"), ("accuracy", "Test accuracy")):
            plot = plots.axes(title, "step")
            for curve in pair:
                style = (plots.BLUE, "stabilized") if curve["stabilized"] else (plots.ORANGE, "plain")
                mean, error = np.array(curve[name], dtype=float)
                plots.band(plot, mean, error, *style)
            drawn.append(plots.embed(plot))
        yield Section(f"Figure 2: {case}", f"Chains: {pair[0]['chains']}. Bands are ± one standard error.", plots=drawn)


def _figure_3(sweep: list[Results]) -> Iterator[Section]:
    drawn = []
    for varied, label, fixed, value in (
        ("epsilon", "ε, at α = 0.7", "alpha", 0.7),
        ("alpha", "α, at ε = 0.1", "epsilon", 0.1),
    ):
        runs = sorted((run for run in sweep if run[fixed] == value), key=lambda run: run[varied])
        x = [run[varied] for run in runs]
        gains = {"A* − A": [run["gain_v1"] for run in runs], "B* − B": [run["gain_v2"] for run in runs]}
        ratios = {"churn ratio": [run["churn_ratio"] for run in runs]}
        if runs:
            drawn.append(plots.embed(plots.lines("Accuracy against the baseline", label, x, gains, whole_x=False)))
            drawn.append(plots.embed(plots.lines("Churn ratio", label, x, ratios, whole_x=False, percent=False)))
    if drawn:
        yield Section("Figure 3", "One chain for each setting, all with the same draws.", plots=drawn)


def _theory(studies: list[Results]) -> Iterator[Section]:
    for study in studies:
        rows = study["sizes"]
        sizes, churn = (np.array([row[name] for row in rows]) for name in ("m", "smooth_churn"))
        series = {
            "measured": churn.tolist(),
            "1/√m, through the first point": (churn[0] * np.sqrt(sizes[0] / sizes)).tolist(),
        }
        plot = plots.lines("Smooth churn", "m, the training rows", sizes.tolist(), series)
        cells = [
            [f"{row['m']:,}", *(f"{row[n]:.2g}" for n in ("smooth_churn", "squared_churn", "bound"))] for row in rows
        ]
        yield Section(
            f"Theorems 1 and 3: {study['dataset']}, ridge",
            f"Smooth churn goes as m to the power {study['slope']:.2f}; Theorem 1 gives −0.5.",
            [["m", "smooth churn", "squared", "Theorem 3's bound"], *cells],
            [plots.embed(plot)],
            left=0,
        )
