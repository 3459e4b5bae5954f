import pytest

from churn_core.report import plots


@pytest.mark.parametrize(("count", "length"), [(4, 5), (4, 45), (8, 20), (9, 45)])
def test_a_long_legend_sits_below_the_axis_and_its_label(count, length):
    plot = plots.lines("Churn", "version", [1, 2], {f"{n}".ljust(length, "x"): [0.1, 0.2] for n in range(count)})
    plots.embed(plot)
    plot.figure.draw_without_rendering()
    (legend,) = plot.figure.legends
    assert 0 <= legend.get_window_extent().y0 < legend.get_window_extent().y1 <= plot.get_tightbbox().y0
