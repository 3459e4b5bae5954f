"""Plots, as SVG data URIs that a page can embed."""

import base64
import io
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

BLUE, ORANGE, GREY = "#1f5fa8", "#c96a12", "#6b7280"
PALETTE = (BLUE, ORANGE, "#2e8b57", "#8e44ad", "#b03a48", GREY, "#0e9aa7", "#8a6d1d")


def axes(title: str, x: str, *, percent: bool = True, whole_x: bool = True) -> Any:
    plot = Figure(figsize=(4.6, 2.9)).subplots()
    plot.figure.subplots_adjust(left=0.16, right=0.97, bottom=0.17, top=0.89)
    plot.set_title(title, loc="left", fontsize=11)
    plot.set_xlabel(x)
    plot.spines[["top", "right"]].set_visible(False)
    plot.grid(axis="y", alpha=0.25)
    plot.yaxis.set_major_locator(MaxNLocator(5))
    if percent:
        plot.yaxis.set_major_formatter(PercentFormatter(1))
    if whole_x:
        plot.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return plot


def embed(plot: Any) -> tuple[str, str]:
    """The plot's title, and its data URI."""
    labels = plot.get_legend_handles_labels()[1]
    if len(labels) > 3:  # too many to fit among the lines
        columns = 3 if max(map(len, labels)) < 16 else 2 if max(map(len, labels)) < 30 else 1
        height = 2.9 + 0.17 * -(-len(labels) // columns)
        plot.figure.set_figheight(height)
        plot.figure.subplots_adjust(bottom=1 - 2.35 / height, top=1 - 0.32 / height)
        plot.figure.legend(frameon=False, fontsize=8, loc="lower center", ncols=columns)
    elif labels:
        plot.legend(frameon=False, fontsize=8)
    svg = io.BytesIO()
    with rc_context({"svg.hashsalt": "dechurn"}):
        plot.figure.savefig(svg, format="svg", metadata={"Date": None})
    return plot.get_title("left"), "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def band(plot: Any, mean: np.ndarray, error: np.ndarray, colour: str = BLUE, label: str | None = None) -> None:
    steps = np.arange(1, len(mean) + 1)
    plot.plot(steps, mean, color=colour, label=label, marker="." if len(mean) < 10 else None)
    plot.fill_between(steps, mean - error, mean + error, color=colour, alpha=0.2, linewidth=0)


def lines(
    title: str, x_label: str, x: Sequence[float], series: Mapping[str, Sequence[float | None]], **style: bool
) -> Any:
    plot = axes(title, x_label, **style)
    for (label, values), colour in zip(series.items(), cycle(PALETTE)):
        plot.plot(x, np.array(values, dtype=float), marker="o", markersize=4, color=colour, label=label)
    return plot
