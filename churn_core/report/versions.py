"""The report's section on a model's versions."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from math import nan
from typing import Any

from churn_core.outcome import Outcome
from churn_core.report import plots
from churn_core.report.figures import deciding_figure, is_share, title_of
from churn_core.report.section import Section


def across_versions(versions: Sequence[Outcome], withdrawn: Collection[int]) -> Section | None:
    """Return a section that plots churn and the deciding metric by version, or None for fewer than two versions.

    `versions` has the decision that registered each version, and `withdrawn` the numbers of those since rolled back.
    """
    if len(versions) < 2:
        return None
    deciding, numbered = deciding_figure(versions[-1].metric), {each.version or 0: each for each in versions}
    titles = {"churn": "Churn against the version that it replaced", deciding: title_of(deciding)}
    drawn = [
        plots.embed(lineage_plot(numbered, withdrawn, name, title))
        for name, title in titles.items()
        if any(each.metrics.get(name) is not None for each in versions)
    ]
    text = (
        "A line joins each version to the one that it replaced, if that has the figure too. Each was measured on the "
        "evaluation rows of its own run, so its figure may differ from one in a later report."
    )
    remarks = [
        *(f"Version {number} was rolled back." for number in numbered if number in withdrawn),
        *(
            f"Version {number} follows version {each.anchor_version}."
            for number, each in numbered.items()
            if each.anchor_version and each.anchor_version != number - 1
        ),
    ]
    return Section("Across versions", text, plots=drawn, remarks=remarks) if drawn else None


def lineage_plot(versions: dict[int, Outcome], withdrawn: Collection[int], name: str, title: str) -> Any:
    plot = plots.axes(title, "version", percent=is_share(name))
    for label, prefix, colour in (("plain retrain", "plain_", plots.PLAIN), ("dechurn", "", plots.NEW)):
        known = {n: value for n, each in versions.items() if (value := each.metrics.get(prefix + name)) is not None}
        # One broken line for each style, since a line for each version is slow to draw.
        lines: dict[str, list[tuple[float, float]]] = defaultdict(list)
        for number, value in known.items():
            if (before := versions[number].anchor_version or 0) in known:
                lines[":" if number in withdrawn else "-"] += [(before, known[before]), (number, value), (nan, nan)]
        for dashes, points in lines.items():
            plot.plot(*zip(*points, strict=True), color=colour, linestyle=dashes)
        if known:
            plot.scatter(list(known), list(known.values()), s=20, color=colour, label=label, zorder=3)
    for place, number in enumerate(number for number in versions if number in withdrawn):
        shown = None if place else "rolled back"
        plot.axvspan(number - 0.2, number + 0.2, color=plots.WITHDRAWN, linewidth=0, zorder=0, label=shown)
    plot.set_xlim(min(versions) - 0.3, max(versions) + 0.3)
    if name == "churn":
        plot.set_ylim(0, plot.get_ylim()[1] * 1.1)
    return plot
