"""The report's sections on probabilities."""

import numpy as np

from churn_core.evidence.comparison import Comparison
from churn_core.evidence.shifts import Shifts
from churn_core.report import plots
from churn_core.report.key_figures import score_figures
from churn_core.report.section import Section, cut_short
from churn_core.report.summary import Metrics, is_partial
from churn_core.runtime.names import UNKNOWN

LARGEST_ROWS = 6


def score_sections(
    comparison: Comparison, metrics: Metrics, key: str, *, blind: bool = False, tested: Comparison | None = None
) -> list[Section | None]:
    """Return the sections on how the probabilities move, and on the rows where they move most.

    `key` is the heading of the id column. With `blind`, rows that may yet go to labellers are not shown. Pass `tested`
    if the new model in `comparison` has trained on these rows: calibration is then taken from it.
    """
    if not (shifts := comparison.shifts):
        return []
    calibration = _calibration(
        (tested or comparison).shifts or shifts, is_partial(metrics), bool(metrics.get("refit_rows"))
    )
    text = " ".join(score_figures(metrics, shifts.tables(), comparison.standard.positive))
    drawn = [plot for plot in (_by_cutoff(shifts), calibration) if plot]
    shown = (comparison.label != UNKNOWN) | (comparison.old == comparison.new) | (not blind)
    rows = [
        [str(comparison.ids.iloc[row]), comparison.classes[code], f"{old:.3f}", f"{new:.3f}", f"{new - old:+.3f}"]
        for row, code, old, new in shifts.largest(LARGEST_ROWS, shown)
        if comparison.ids is not None
    ]
    header = [key, "probability of", "old", "new", "change"]
    remarks = cut_short(len(rows), comparison.rows, "{} rows that move most")
    remarks += ["It leaves out changed predictions that have no label yet."] * (not shown.all())
    largest = Section("The probabilities that move most", "", [header, *rows], left=2, remarks=remarks, verbatim=True)
    return [Section("How the probabilities move", text, plots=drawn), largest if rows else None]


def first_calibration(comparison: Comparison, metrics: Metrics) -> Section | None:
    """Return the calibration of a first version, which has no old model beside it."""
    shifts = comparison.shifts
    plot = shifts and _calibration(shifts, is_partial(metrics), bool(metrics.get("refit_rows")), with_old=False)
    return Section("Whether the probabilities come true", plots=[plot]) if plot else None


def _by_cutoff(shifts: Shifts) -> tuple[str, str] | None:
    if not (churn := shifts.by_cutoff()):
        return None
    plot = plots.axes("Churn at each cut-off", "cut-off", whole_x=False)
    plot.plot(list(churn), list(churn.values()), color=plots.NEW)
    if own := shifts.threshold:
        plot.scatter(own, churn[own], color=plots.MARK, zorder=3, label=f"the cut-off, {own:.3g}")
    plot.set(xlim=(0, 1), ylim=(0, 1.15 * max(churn.values()) or 0.01))
    return plots.embed(plot)


def _calibration(shifts: Shifts, partial: bool, refitted: bool, with_old: bool = True) -> tuple[str, str] | None:
    curves = ({"old": shifts.calibration(shifts.old)} if with_old else {}) | {"new": shifts.calibration(shifts.new)}
    if not curves["new"]:
        return None
    which = "probability" if shifts.positive is not None else "probability of the top class"
    which += ", of the rows with a label" * partial
    plot = plots.axes("Calibration: the share that came true", which, whole_x=False)
    points = {name: np.array([[b["probability"], b["observed"]] for b in bins]) for name, bins in curves.items()}
    top = min(1, 1.1 * max(each.max() for each in points.values())) or 1
    plot.plot([0, top], [0, top], color=plots.MARK, linewidth=0.8, linestyle=":", label="perfect")
    for name, each in points.items():
        colour = plots.NEW if name == "new" else plots.OLD
        label = f"{name} model" + " before its refit" * (refitted and name == "new")
        plot.plot(*each.T, marker="o", markersize=4, color=colour, label=label)
    return plots.embed(plot)
