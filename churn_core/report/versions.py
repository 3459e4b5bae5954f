"""The report's section on a model's versions.

Each version was evaluated on other rows, so its figures are compared only with those of the version that it replaced,
on those same rows. Nothing joins one version's figures to the next one's.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from churn_core.outcome import Outcome
from churn_core.report import plots
from churn_core.report.figures import FIGURES, UNDEFINED, deciding_figure, figure, is_share, title_of, which_is_better
from churn_core.report.section import Section, cut_short
from churn_core.report.summary import labels_mislead

Values = Mapping[int, float]  # by version
_MODELS = {"plain retrain": ("plain_", plots.PLAIN, -0.1), "new model": ("", plots.NEW, 0.1)}  # prefix, colour, offset


def across_versions(versions: Sequence[Outcome], withdrawn: Collection[int], count: int) -> Section | None:
    """Return a section that compares each version with the one that it replaced, or None for fewer than two versions.

    `versions` has the decision that registered each of the latest of `count` versions, and `withdrawn` the numbers of
    those since rolled back.
    """
    if len(versions) < 2:
        return None
    name = deciding_figure(next((each.metric for each in reversed(versions) if each.metric), None))
    numbered, heading = {each.version or 0: each for each in versions}, FIGURES[name][0]
    titles = {
        "churn": "Churn against the version that it replaced",
        name: f"{title_of(name)}, new minus old ({which_is_better(name)})",
    }
    changes = {each: {model: _changes(numbered, each, of) for model, (of, *_) in _MODELS.items()} for each in titles}
    drawn = [
        plots.embed(changes_plot(changes[each], withdrawn, each, title))
        for each, title in titles.items()
        if len(changes[each]["new model"]) > 1
    ]
    text = (
        "Each version is compared with the one that it replaced, on the rows that evaluated it. Those rows differ from "
        f"run to run, so read across a row of the table, and not down a column. In {heading}, {which_is_better(name)}."
    )
    header = ["version", "replaced", "rows", "churn", f"old {heading}", f"new {heading}"]
    remarks = [f"Version {number} was rolled back." for number in numbered if number in withdrawn]
    remarks += [
        f"Version {number} also changed the cut-off. Its figures here have both models at the new one. With that "
        f"change, its churn is {each.metrics['total_churn']:.2%}."
        for number, each in numbered.items()
        if each.metrics.get("policy_churn")
    ]
    remarks += cut_short(len(versions), count, "latest {} versions")
    table = [header, *(_row(each, name) for each in versions)]
    return Section("Across versions", text, table, drawn, left=2, remarks=remarks)


def _figure(version: Outcome, prefix: str, name: str) -> float | None:
    """Return a figure of a version's run, unless it needs labels and those could not be trusted."""
    return None if name != "churn" and labels_mislead(version) else version.metrics.get(prefix + name)


def _row(version: Outcome, name: str) -> list[str]:
    return [
        str(version.version),
        str(version.anchor_version or "none"),
        figure(version.metrics.get("eval_rows"), ",.0f", UNDEFINED),
        figure(_figure(version, "", "churn"), ".2%", UNDEFINED),
        *(figure(_figure(version, prefix, name), FIGURES[name][1], UNDEFINED) for prefix in ("anchor_", "")),
    ]


def _changes(versions: Mapping[int, Outcome], name: str, prefix: str) -> Values:
    """Return each version's churn, or how much a figure differs from that of the version that it replaced."""
    found = {}
    for number, each in versions.items():
        old, new = 0 if name == "churn" else _figure(each, "anchor_", name), _figure(each, prefix, name)
        if old is not None and new is not None:
            found[number] = new - old
    return found


def changes_plot(changes: Mapping[str, Values], withdrawn: Collection[int], name: str, title: str) -> Any:
    """Draw each change as a stem from zero, with a plain retrain's beside the new model's."""
    plot, numbers = plots.axes(title, "version", percent=is_share(name)), list(changes["new model"])
    plot.axhline(0, color=plots.MARK, linewidth=0.6)
    for model, values in changes.items():
        if values:
            _, colour, offset = _MODELS[model]
            x, y = [number + offset for number in values], list(values.values())
            plot.vlines(x, 0, y, color=colour)
            plot.scatter(x, y, s=20, color=colour, label=model, zorder=3)
    for place, number in enumerate(number for number in numbers if number in withdrawn):
        shown = None if place else "rolled back"
        plot.axvspan(number - 0.3, number + 0.3, color=plots.WITHDRAWN, linewidth=0, zorder=0, label=shown)
    plot.set_xlim(min(numbers) - 0.5, max(numbers) + 0.5)
    return plot
