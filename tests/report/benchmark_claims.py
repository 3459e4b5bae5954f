"""The sentences and tables of a benchmark's report, as in `claims`. Their figures come from its single measurements."""

from statistics import fmean, stdev

import numpy as np
from scipy.stats import binom, linregress

# The paper's Table 1, and from its Table 3 for ridge: the churn ratio, the WLR and the two versions' accuracies.
TABLE_1 = [
    ["10", "9", "1", "9.000", "26.195"],
    ["100", "59", "41", "1.439", "1.972"],
    ["1,000", "527", "473", "1.114", "1.234"],
    ["10,000", "5,083", "4,917", "1.034", "1.068"],
]
TABLE_3 = {
    ("nomao", "ridge", "baseline"): ("1.00", "1.24", "93.1 / 93.4"),
    ("nomao", "ridge", "rcp"): ("0.54", "1.40", "93.1 / 93.4"),
    ("nomao", "ridge", "mcmc"): ("0.54", "1.31", "93.2 / 93.4"),
    ("twitter_buzz", "ridge", "baseline"): ("1.00", "1.71", "89.7 / 89.9"),
    ("twitter_buzz", "ridge", "rcp"): ("0.85", "3.54", "89.7 / 90.0"),
    ("twitter_buzz", "ridge", "mcmc"): ("0.65", "1.53", "90.1 / 90.2"),
}


class Row:
    """One method's runs on one data set and learner, each beside the plain pair of models of its split."""

    def __init__(self, key, measurements):
        def runs_of(method):
            return [run for run in measurements if (run.dataset, run.learner, run.method) == (*key[:2], method)]

        self.key, self.method, self.runs = key, key[2], runs_of(key[2])
        plain = {run.split: run for run in runs_of("diplopia-baseline" if self.method == "diplopia" else "baseline")}
        self.ratios = [run.churn / plain[run.split].churn for run in self.runs]
        self.ratio = fmean(self.ratios)
        self.gain = fmean(run.accuracy - plain[run.split].accuracy for run in self.runs)
        self.plain_gain = fmean(plain[run.split].accuracy - plain[run.split].anchor_accuracy for run in self.runs)
        self.wins, self.losses = sum(run.wins for run in self.runs), sum(run.losses for run in self.runs)
        self.p_win = binom.sf(58, 100, self.wins / (self.wins + self.losses))  # by Table 1, 59 of 100 pass

    def cells(self):
        ratio, wlr, accuracies = TABLE_3.get(self.key, ("-", "-", "-"))
        spread = f" ± {stdev(self.ratios):.2f}" if len(self.runs) > 1 else ""
        v1, v2 = (100 * fmean(getattr(run, name) for run in self.runs) for name in ("anchor_accuracy", "accuracy"))
        return [
            *self.key,
            f"{len(self.runs)} {'chain' if self.method == 'mcmc' else 'split'}{'s' * (len(self.runs) > 1)}",
            *("1" if self.method == "baseline" else f"{self.ratio:.2f}{spread}", ratio),
            *(f"{self.wins / self.losses:.2f}", wlr),
            f"{self.p_win:.0%}",
            *(f"{v1:.1f} / {v2:.1f}", accuracies),
        ]


def rows_of(r):
    measurements = list(r.given.measurements.itertuples())
    keys = dict.fromkeys((run.dataset, run.learner, run.method) for run in measurements)
    return [Row(key, measurements) for key in keys if key[2] not in ("diplopia-baseline", "figure-2", "figure-3")]


def by_method(rows):
    return {row.method: [each for each in rows if each.method == row.method] for row in rows}


def verdict(r):
    methods = by_method([row for row in rows_of(r) if row.method != "baseline"])
    if not methods:
        return "Benchmark: no method was compared with a plain retrain."
    cases = len(r.given.dataset) * len(r.given.learner)
    ratios = {name: fmean(row.ratio for row in rows) for name, rows in methods.items() if len(rows) == cases}
    best = min(ratios, key=ratios.get)
    gain = fmean(row.gain for row in methods[best])
    measured = f"{cases} cases (pairs of data set and learner)" if cases > 1 else "this data set and learner"
    prevented = f"{1 - ratios[best]:.0%} of a plain retrain's changes" if ratios[best] < 1 else "no changes"
    return (
        f'Benchmark: the method "{best}" prevents {prevented}. It has the least churn of the methods that were '
        f"measured on {measured}. On average, it changes {ratios[best]:.0%} as many predictions as a plain retrain, "
        f"with accuracy {abs(100 * gain):.2f} points {'higher' if gain >= 0 else 'lower'}."
    )


def about(r):
    return (
        f'Data: {", ".join(r.given.dataset)}. This repeats the experiments of "Launch and Iterate: Reducing '
        'Prediction Churn" (Milani Fard et al., NIPS 2016) on public data. It says nothing of your own. See what '
        "anchoring would do for your own table: dechurn backtest FILE --target COLUMN"
    )


def about_tables(r):
    """The checks of the cells bear these out."""
    diplopia = " Diplopia trains a classifier, so it is compared with a plain classifier, which is not listed."
    return (
        'The baseline is a plain retrain. A column "paper" has the published figure for the one before it. v1 and v2 '
        "are the model before and after its retrain. WLR and p_win count all runs together. These are means over "
        "those cases of the paper's Table 3 that were measured. Accuracy is in points, and gain kept is the share of "
        "what a plain retrain adds to it. Compare only rows with the same cases. For a sample of so many labelled "
        "diffs: the wins that pass the test, and the true WLR at which 19 samples in 20 have them. WLR: The win-loss "
        "ratio: wins for each loss. Above 1, the new model is ahead."
        f"{diplopia * ('diplopia' in r.given.method)} Report, with the figures: {r.report}"
    )


def p_win(r):
    return rows_of(r) and "p_win: The chance that labelling 100 changed predictions would prove a gain."


def figure_2(r):
    chains = r.given.chains
    traces = r.given.measurements.dropna(subset="trace_churn").query("split == 0")
    for curve in r.figure_2:
        method = "mcmc" if curve.stabilized else "figure-2"
        own = traces[(traces["dataset"] + ", " + traces["learner"] == curve.case) & (traces["method"] == method)]
        churn = np.array(own["trace_churn"].tolist())
        error = churn.std(axis=0, ddof=1) / chains**0.5 if chains > 1 else 0 * churn[0]
        assert len(churn) == chains
        np.testing.assert_allclose(np.array(curve.churn, float), [churn.mean(axis=0), np.nan_to_num(error)])
    shown = f"the mean of {chains} chains, shaded by its standard error" if chains > 1 else "one chain"
    return f"Each step retrains on a random part of the data. Each line is {shown}, on the first split."


def figure_3(r):
    runs = r.given.measurements.query("method == 'figure-3'")
    assert not runs.duplicated(["dataset", "learner", "alpha", "epsilon"]).any()
    return (
        "α is the pull toward the old model, and ε how firmly its mistakes are corrected. There is one chain for "
        "each setting, all with the same draws."
    )


def theorems(r):
    logs = ([np.log([size.m, size.smooth_churn]) for size in study.sizes] for study in r.theory)
    return " ".join(
        f"With m training rows, smooth churn goes as m to the power {linregress(*np.transpose(points)).slope:.2f}; the "
        "paper's theory gives −0.5. Its squared form should stay under the bound."
        for points in logs
    )


def means_of(method, rows):
    gain, plain_gain = fmean(row.gain for row in rows), fmean(row.plain_gain for row in rows)
    published = [float(TABLE_3[row.key][0]) for row in rows if row.key in TABLE_3]
    return [
        method,
        str(len(rows)),
        f"{fmean(row.ratio for row in rows):.2f}",
        f"{fmean(published):.2f}" if published else "-",
        f"{100 * gain:+z.2f}",
        f"{(plain_gain + gain) / plain_gain:.0%}" if plain_gain > 0 else "-",
        f"{fmean(row.p_win for row in rows):.0%}",
    ]


def benchmark_tables(r):
    """Return the rows of each table, by the title of its section."""
    rows = rows_of(r)
    in_paper = by_method([row for row in rows if row.key[1] == "ridge"])
    return {
        "The methods on average": [means_of(*each) for each in in_paper.items()],
        "Each case (the paper's Table 3, and more)": [row.cells() for row in rows],
        "What it takes to prove a gain (Table 1)": TABLE_1,
    } | {
        f"More rows, less churn: {study.dataset}, ridge (Theorems 1 and 3)": [
            [f"{size.m:,}", f"{size.smooth_churn:.2g}", f"{size.squared_churn:.2g}", f"{size.bound:.2g}"]
            for size in study.sizes
        ]
        for study in r.theory
    }


BENCHMARKS = [verdict, about, about_tables, p_win, figure_2, figure_3, theorems]
