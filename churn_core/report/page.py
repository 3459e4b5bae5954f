"""The HTML report: one file, verdict first. Jinja escapes everything that goes into it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.ticker import PercentFormatter

from churn_core import __version__
from churn_core.errors import without_secrets
from churn_core.evidence.comparison import Comparison
from churn_core.evidence.gate import Verdict
from churn_core.evidence.metrics import field_of
from churn_core.evidence.segments import Hotspot
from churn_core.evidence.stability import Stability
from churn_core.method.tuning import Choice
from churn_core.outcome import Check, Outcome
from churn_core.report import plots
from churn_core.report.scores import score_sections
from churn_core.report.section import Section
from churn_core.report.text import (
    FIGURES,
    comparison_figures,
    comparison_verdict,
    deciding_figure,
    figure,
    findings,
    flip_rows,
    headline,
    side_by_side,
)

MATRIX_CLASSES = 12
LISTED_ROWS = 40


@dataclass(frozen=True)
class Page:
    title: str
    reason: str
    tone: str = "neutral"
    notes: Sequence[str] = ()
    sections: list[Section | None] = field(default_factory=list)

    def html(self) -> str:
        jinja = Environment(loader=PackageLoader("churn_core.report", "."), autoescape=True, undefined=StrictUndefined)
        return jinja.get_template("page.html").render(page=self, version=__version__)


def outcome_page(outcome: Outcome, *sections: Section | None) -> Page:
    tone = "good" if outcome.promotes else "bad" if outcome.decision == "rejected" else "neutral"
    rows = side_by_side(outcome)
    models = Section("The models side by side", " ".join(findings(outcome)), rows) if rows else None
    return Page(headline(outcome), outcome.reason, tone, outcome.notes, [models, guardrails(outcome.checks), *sections])


def comparison_page(verdict: Verdict, old: str, new: str) -> Page:
    comparison = verdict.comparison
    assert comparison
    tone = {"promoted": "good", "rejected": "bad"}.get(verdict.decision, "neutral")
    sections = [
        figures(verdict.metrics),
        *score_sections(comparison),
        flips(comparison),
        classes(comparison),
        examples(verdict.examples),
    ]
    title, reason = comparison_verdict(verdict.metrics, verdict.reason)
    return Page(
        title, f"{reason} Old: {without_secrets(old)}. New: {without_secrets(new)}.", tone, verdict.notes, sections
    )


def guardrails(checks: Sequence[Check]) -> Section | None:
    ranked = sorted(checks, key=lambda check: ("failed", "undecided", "passed").index(check.status))
    rows = [[check.status, check.rule, check.detail, ", ".join(check.rows)] for check in ranked[:LISTED_ROWS]]
    text = f"The first {LISTED_ROWS} of {len(checks):,}." if len(checks) > LISTED_ROWS else ""
    return Section("Guardrails", text, [["result", "rule", "finding", "rows"], *rows], left=4) if rows else None


def figures(metrics: dict[str, Any]) -> Section:
    return Section("The figures", "Intervals are 95%.", [["", ""], *comparison_figures(metrics)])


def directions(comparison: Comparison, title: str) -> Section:
    flips = comparison.flips()
    rows = flip_rows(flips[:MATRIX_CLASSES])
    text = f"The largest of {len(flips):,} directions." if len(flips) > MATRIX_CLASSES else ""
    return Section(title, text, rows, left=2)


def flips(comparison: Comparison) -> Section:
    if len(comparison.classes) > MATRIX_CLASSES:
        return directions(comparison, "The flip matrix")
    rows = [
        [name, *(f"{n:,}" for n in counts)]
        for name, counts in zip(comparison.classes, comparison.matrix(), strict=True)
    ]
    text = "Rows by old prediction (down) and new prediction (across). Everything off the diagonal is churn."
    return Section("The flip matrix", text, [["old \\ new", *comparison.classes], *rows])


def classes(comparison: Comparison) -> Section:
    columns = {"rows": ",", "anchor_recall": ".1%", "recall": ".1%", "flips_out": ",", "flips_in": ","}
    rows = [
        [each["class"], *(figure(each[name], spec) for name, spec in columns.items())] for each in comparison.by_class()
    ]
    header = ["class", "labelled", "old recall", "new recall", "flips out", "flips in"]
    return Section("By class", table=[header, *rows])


def concentration(spots: Sequence[Hotspot]) -> Section:
    rows = [[s.column, s.segment, f"{s.rows:,}", f"{s.churn:.1%}", f"{s.times_overall:.1f}×"] for s in spots]
    table = [["column", "segment", "rows", "churn", "× overall"], *rows] if rows else []
    return Section(
        "Where churn concentrates", "" if rows else "No segment churns clearly more than the rest.", table, left=2
    )


def examples(rows: pd.DataFrame) -> Section | None:
    def cell(value: Any) -> str:
        if pd.isna(value):
            return ""
        return f"{value:.6g}" if isinstance(value, float) else str(value).removesuffix(" 00:00:00")[:80]

    cells = [[cell(value) for value in row] for row in rows.itertuples(index=False)]
    return Section("Example flipped rows", table=[list(rows.columns), *cells], left=rows.shape[1]) if cells else None


def schema_changes(changes: Sequence[tuple[str, str]]) -> Section:
    table = [["change", "name"], *map(list, changes)] if changes else []
    return Section("Schema changes", "" if changes else "The columns and classes are the champion's.", table, left=2)


def chain_curves(curves: dict[str, tuple[np.ndarray, np.ndarray]], chains: int) -> Section | None:
    drawn = []
    for name, title in (("churn", "Churn against the step before"), ("accuracy", "Accuracy")):
        if name in curves and np.isfinite(curves[name][0]).any():
            plot = plots.axes(title, "step")
            plots.band(plot, *curves[name])
            drawn.append(plots.embed(plot))
    return Section("The chains", f"The mean of {chains} chains, ± one standard error.", plots=drawn) if drawn else None


def chain_spread(stability: Stability | None) -> Section | None:
    if stability is None or stability.chains["gain"].isna().all():
        return None
    metric, chains, own = stability.metric, stability.chains, stability.own
    plot = plots.axes(f"Gain in {metric.title} against churn", "churn", percent=metric.spec[-1] == "%", whole_x=False)
    plot.xaxis.set_major_formatter(PercentFormatter(1))
    plot.axhline(0, color=plots.GREY, linewidth=0.8)
    plot.scatter(chains["churn"], chains["gain"], s=14, color=plots.BLUE, alpha=0.6, label="a chain")
    plot.scatter(own["churn"], own["gain"], s=60, color=plots.ORANGE, marker="D", label="the candidate")
    text = (
        f"Each of {len(chains)} chains makes the candidate again from the champion, on some of its rows. "
        "With fewer rows they tend to gain less; their spread shows how much is chance."
    )
    return Section("The chains", text, plots=[plots.embed(plot)])


def across_versions(versions: Sequence[Outcome]) -> Section | None:
    if len(versions) < 2:
        return None
    numbers, drawn = [outcome.version or 0 for outcome in versions], []
    deciding = deciding_figure(versions[-1])
    for name, title in (("churn", "Churn against the version before"), (deciding, _title(deciding))):
        series = {
            label: [v.metrics.get(prefix + name) for v in versions]
            for label, prefix in (("dechurn", ""), ("plain retrain", "plain_"))
        }
        if any(value is not None for value in series["dechurn"]):
            plot = plots.lines(title, "version", numbers, dict(series), percent=name == "churn" or _is_share(name))
            plot.set_xlim(min(numbers) - 0.3, max(numbers) + 0.3)
            plot.set_ylim(
                bottom=0 if name == "churn" else None, top=plot.get_ylim()[1] * 1.1 if name == "churn" else None
            )
            drawn.append(plots.embed(plot))
    return (
        Section("Across versions", "Each version on the evaluation rows of its own run.", plots=drawn)
        if drawn
        else None
    )


def trade_off(choice: Choice | None) -> Section | None:
    if choice is None or not choice.points:
        return None
    deciding = field_of(choice.metric)
    title = f"{_title(deciding)} against churn, in validation"
    plot = plots.axes(title, "churn", percent=_is_share(deciding), whole_x=False)
    plot.xaxis.set_major_formatter(PercentFormatter(1))
    for name, colour in zip(dict.fromkeys(point.operator.name for point in choice.points), plots.PALETTE, strict=False):
        family = [point for point in choice.points if point.operator.name == name]
        label = name if family[0].operator.anchors else "plain retrain"
        plot.plot(
            [p.churn for p in family], [p.accuracy for p in family], marker="o", markersize=4, color=colour, label=label
        )
    (chosen,) = (point for point in choice.points if point.operator == choice.operator)
    plot.scatter(
        chosen.churn, chosen.accuracy, s=150, facecolors="none", edgecolors="black", label=f"chosen: {chosen.operator}"
    )
    return Section(
        "What auto chose", "Each point is one strength. No evaluation row was used.", plots=[plots.embed(plot)]
    )


def _title(name: str) -> str:
    heading = FIGURES[name][0]
    return heading[0].upper() + heading[1:]


def _is_share(name: str) -> bool:
    return FIGURES[name][1].endswith("%")
