import numpy as np
import pytest
from matplotlib.colors import to_rgb

from churn_core.outcome import Outcome
from churn_core.report import plots
from churn_core.report.versions import across_versions, changes_plot


@pytest.mark.parametrize(("count", "length"), [(2, 5), (4, 45), (20, 20)])
def test_a_legend_sits_below_the_axis_and_its_label_and_nothing_is_cut_off(count, length):
    series = {f"{n}".ljust(length, "x"): [-0.00012, 0.0002] for n in range(count)}
    plot = plots.lines(plots.axes("Churn", "version", percent=False), [1, 2], series, plots.Styles())
    plots.embed(plot)
    plot.figure.draw_without_rendering()
    (legend,) = (each.get_window_extent() for each in plot.figure.legends)
    assert 0 <= legend.y0 < legend.y1 <= plot.get_tightbbox().y0
    assert 0 <= min(legend.x0, plot.get_tightbbox().x0) < legend.x1 <= plot.figure.bbox.x1


def test_a_label_keeps_its_style_and_shares_it_with_no_other():
    styles, labels = plots.Styles(), ["plain retrain", "carry", "auto", *(f"policy {n}" for n in range(30))]
    first = [str(styles.of(label)) for label in labels]
    assert len(set(first)) == len(labels)
    assert [str(styles.of(label)) for label in reversed(labels)] == first[::-1]


def test_each_version_is_compared_on_its_own_rows_and_nothing_joins_two_versions():
    """Accuracy falls from run to run, since the rows get harder, and yet each version beats the one before."""
    figures = {1: (None, 0.9), 2: (0.8, 0.81), 3: (0.7, 0.73)}
    versions = [
        Outcome(
            model="m", decision="promoted", reason="", version=n, anchor_version=n - 1 or None,
            metrics={"anchor_accuracy": old, "accuracy": new},
        )
        for n, (old, new) in figures.items()
    ]  # fmt: skip
    section = across_versions(versions, {3}, 75)
    assert [row[-2:] for row in section.table[1:]] == [["n/a", "90.00%"], ["80.00%", "81.00%"], ["70.00%", "73.00%"]]
    assert [title for title, _ in section.plots] == ["Accuracy, new minus old (higher is better)"]
    assert section.remarks == ["Version 3 was rolled back.", "The table has the latest 3 versions, of 75 in all."]

    plot = changes_plot({"new model": {2: 0.01, 3: 0.03}}, {3}, "accuracy", "Accuracy")
    stems = [segment.tolist() for segment in plot.collections[0].get_segments()]
    assert stems == [[[2.1, 0], [2.1, 0.01]], [[3.1, 0], [3.1, 0.03]]]
    assert [set(line.get_ydata()) for line in plot.lines] == [{0}]
    assert "rolled back" in plot.get_legend_handles_labels()[1]


@pytest.mark.parametrize("same", [[0.1, 0.2, 0.3], [0.1, 0.2, 0.9], [None, 0.2, None]])
def test_lines_that_coincide_all_show(same):
    series = {"never retrain": [0.1, 0.2, 0.3], "carry": [0.1, 0.2, 0.3], "auto": same, "rcp": [0.7, 0.6, 0.5]}
    if same[0] is None:
        series |= {"never retrain": same, "carry": same}
    plot = plots.lines(plots.axes("Churn", "run"), [1, 2, 3], series, plots.Styles())
    plots.embed(plot)
    plot.figure.canvas.draw()
    pixels, (x, y) = np.asarray(plot.figure.canvas.buffer_rgba())[::-1, :, :3], plot.transData.transform((2, 0.2))
    around = pixels[round(y) - 12 : round(y) + 12, round(x) - 12 : round(x) + 12].reshape(-1, 3)
    for line in plot.lines[:3]:
        assert (np.abs(around - 255 * np.array(to_rgb(line.get_color()))).max(axis=1) < 25).sum() >= 5, line
    assert plot.lines[3].get_linewidth() == plot.lines[2].get_linewidth()
