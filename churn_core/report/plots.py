"""Plots, as SVG data URIs that a page can embed. Each colour has a single meaning throughout a page."""

import base64
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

NEW, PLAIN, OLD = "#1f5fa8", "#d9730d", "#8b929c"  # the new model or your settings; a plain retrain; the old model
MARK, CHAIN, WITHDRAWN = "#111111", "#3a9d96", "#f6d5d8"  # MARK is for points and lines of reference
_COLOURS = {
    "plain retrain": PLAIN,
    "retrain every time": PLAIN,
    "never retrain": OLD,
    "carry": "#2e8b57",
    "deadband": "#8e44ad",
    "rcp": "#c0392b",
    "diplopia": "#e377c2",
    "distill": "#8a6d1d",
    "auto": "#00b8d9",
}
_SPARE = ("#9bb800", "#7a1f4b", "#e6b800", "#004d40", "#9fa8ff", "#ff8a80")
_MARKERS, _DASHES = "s^vDPX", ("--", "-.", ":")
WIDTH, HEIGHT, GAP = 4.6, 2.9, 0.06  # in inches, without the legend
AXES_POINTS = 72 * np.array([0.83 * WIDTH, 0.72 * HEIGHT])  # about the size of the axes, in points
NEAR = 0.5  # in points: a line that shows by no more than this beside another counts as hidden
WIDER = 2.2  # in points: how much wider a line is drawn than one that would hide it


class Styles:
    """A style for each label, which is the same in every plot that shares this object."""

    def __init__(self, colours: Mapping[str, str] | None = None) -> None:
        self._colours, self._others = _COLOURS | dict(colours or {}), list[str]()

    def of(self, label: str) -> dict[str, Any]:
        if label in self._colours:
            return {"color": self._colours[label], "marker": "o", "markersize": 4}
        if label not in self._others:
            self._others.append(label)
        turn, place = divmod(self._others.index(label), len(_SPARE))
        shape = {"marker": _MARKERS[(place + turn) % len(_MARKERS)], "linestyle": _DASHES[turn % len(_DASHES)]}
        return {"color": _SPARE[place], "markersize": 4, **shape}


def axes(title: str, x: str, *, percent: bool = True, whole_x: bool = True) -> Any:
    plot = Figure(figsize=(WIDTH, HEIGHT)).subplots()
    plot.set_title(title, loc="left", fontsize=11)
    plot.set_xlabel(x)
    plot.spines[["top", "right"]].set_visible(False)
    plot.grid(axis="y", alpha=0.25)
    plot.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    plot.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole_x, min_n_ticks=2 - whole_x))
    if percent:
        plot.yaxis.set_major_formatter(PercentFormatter(1))
    else:
        plot.ticklabel_format(axis="y", style="plain", useOffset=False)
    return plot


def against_churn(title: str, percent: bool) -> Any:
    plot = axes(title, "churn", percent=percent, whole_x=False)
    plot.xaxis.set_major_formatter(PercentFormatter(1))
    return plot


def embed(plot: Any) -> tuple[str, str]:
    """Render a plot, and return its title and its data URI."""
    _uncover(plot)
    _lay_out(plot)
    svg = io.BytesIO()
    with rc_context({"svg.hashsalt": "dechurn"}):
        plot.figure.savefig(svg, format="svg", metadata={"Date": None})
    return plot.get_title("left"), "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _uncover(plot: Any) -> None:
    """Widen each line that a later one would hide anywhere, so that it shows on both sides of that one."""
    spans = np.abs([np.diff(plot.get_xlim())[0], np.diff(plot.get_ylim())[0]])
    above: list[tuple[np.ndarray, float, float]] = []  # each later line's points, its width, and how much it grew
    for line in reversed([line for line in plot.lines if line.get_transform() is plot.transData]):
        points = line.get_xydata() / spans * AXES_POINTS
        extra = max((grown + WIDER for other, width, grown in above if _hides(other, width, points)), default=0)
        line.set(linewidth=line.get_linewidth() + extra, markersize=line.get_markersize() + extra)
        above.append((points, line.get_linewidth(), extra))


def _hides(line: np.ndarray, width: float, points: np.ndarray) -> bool:
    """Return whether a line covers a whole segment of another or, if that has just one, its point."""
    if len(alone := points[np.isfinite(points).all(axis=1)]) == 1:
        return bool(_distances(alone, line)[0] <= width / 2 + NEAR)
    ends, middles = _distances(points, line), _distances((points[1:] + points[:-1]) / 2, line)
    covered = np.max([ends[1:], ends[:-1], middles], axis=0) <= width / 2 + NEAR
    return bool((covered & (np.hypot(*np.diff(points, axis=0).T) > 2 * width)).any())


def _distances(points: np.ndarray, line: np.ndarray) -> np.ndarray:
    """Return each point's distance from a line that may have gaps, or infinity for a point that is missing."""
    steps, offsets = np.nan_to_num(np.diff(line, axis=0, append=line[-1:])), points[:, None] - line
    along = np.clip((offsets * steps).sum(axis=2) / np.maximum((steps**2).sum(axis=1), 1e-12), 0, 1)
    distances = np.linalg.norm(offsets - along[..., None] * steps, axis=2)
    return np.where(np.isnan(distances), np.inf, distances).min(axis=1, initial=np.inf)


def _lay_out(plot: Any) -> None:
    """Make room for the y axis's tick labels, and for a legend below the plot in as many columns as fit."""
    figure, entries = plot.figure, len(plot.get_legend_handles_labels()[1])
    renderer, below = FigureCanvasAgg(figure).get_renderer(), 0.0
    for columns in range(min(entries, 4), 0, -1):
        figure.legends.clear()
        legend = figure.legend(frameon=False, fontsize=9, loc="lower center", ncols=columns, borderaxespad=0.2)
        width, below = legend.get_window_extent(renderer).size / figure.dpi + GAP
        if width <= WIDTH:
            break
    left = plot.yaxis.get_tightbbox(renderer).width / figure.dpi + 2 * GAP
    figure.set_figheight(height := HEIGHT + below)
    figure.subplots_adjust(left=left / WIDTH, right=0.95, bottom=(below + 0.5) / height, top=1 - 0.32 / height)


def band(plot: Any, mean: np.ndarray, error: np.ndarray, colour: str, label: str | None = None) -> None:
    steps = np.arange(1, len(mean) + 1)
    plot.plot(steps, mean, color=colour, label=label, marker="." if len(mean) < 10 else None)
    plot.fill_between(steps, mean - error, mean + error, color=colour, alpha=0.2, linewidth=0)


def lines(plot: Any, x: Sequence[float], series: Mapping[str, Sequence[float | None]], styles: Styles) -> Any:
    for label, values in series.items():
        plot.plot(x, np.array(values, dtype=float), label=label, **styles.of(label))
    return plot
