import pytest

from churn_core.outcome import Outcome
from churn_core.report import plots
from churn_core.report.versions import lineage_plot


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


def test_a_version_is_joined_to_the_one_that_it_replaced():
    versions = {
        number: Outcome(model="m", decision="promoted", reason="", anchor_version=anchor, metrics={"accuracy": 0.7})
        for number, anchor in {1: None, 2: 1, 3: 2, 4: 2}.items()
    }
    plot = lineage_plot(versions, {3}, "accuracy", "Accuracy")
    joined = {line.get_linestyle(): line.get_xdata().reshape(-1, 3)[:, :2].tolist() for line in plot.lines}
    assert joined == {"-": [[1, 2], [2, 4]], ":": [[2, 3]]}
    assert "rolled back" in plot.get_legend_handles_labels()[1]
