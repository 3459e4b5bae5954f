"""Results as plain text, for a terminal or a log. `--help` imports this module, so it must not import NumPy."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from churn_core.findings import Finding
from churn_core.outcome import Activity, HistoryEntry, Outcome
from churn_core.report import compared
from churn_core.report.figures import FIGURES, deciding_figure, figure, table
from churn_core.report.impact import Impact, impact_lines, who_sections
from churn_core.report.key_figures import about_counts, coverage, key_figures, score_figures, side_by_side
from churn_core.report.section import cut_short
from churn_core.report.steps import describe_steps, next_steps
from churn_core.report.summary import Metrics, about_p, contrary_swaps, headline, tested_ground, with_total_churn
from churn_core.report.terms import explained

SHOWN_CLASSES, SHOWN_LINES = 8, 13


def describe(outcome: Outcome) -> str:
    rows = side_by_side(outcome)
    details = [
        *contrary_swaps(tested_ground(outcome), outcome.impact),
        *impact_lines(outcome.impact, outcome.metrics),
        *key_figures(outcome),
        *score_figures(outcome.metrics, outcome.scores, outcome.positive),
        *about_p(outcome.ground, outcome.metrics),
        *(f"Note: {note}" for note in outcome.notes),
    ]
    parts = [f"{headline(outcome)}\n{outcome.reason}", table(rows) if rows else ""]
    parts += [*_grades_and_segments(outcome.impact, outcome.metrics, outcome.positive), "\n".join(details)]
    return _with_footer(parts, describe_steps(next_steps(outcome)), outcome.report)


def _grades_and_segments(impact: Impact | None, metrics: Metrics, positive: str | None) -> Iterator[str]:
    """Yield the tables that were asked for, if they are short. The report has the others, and the swap set."""
    asked = {name: tables for name, tables in (impact or {}).items() if name in ("grades", "segments")}
    for section in who_sections(asked, metrics, positive):
        for caption, rows in section.tables or [("", section.table)]:
            title = f"{section.title}{caption and ', '}{caption.lower()}:"
            if len(rows) <= SHOWN_LINES:
                yield f"{title}\n{table(rows, section.left)}"
            else:
                yield f"{title} see the report, since the table is too long to print here."


def _cut_table(rows: Sequence[Sequence[str]], which: str, left: int = 1) -> str:
    """Format the first rows of a table that has a header, and say how many there are in all."""
    return "\n".join([table(rows[: 1 + SHOWN_CLASSES], left), *cut_short(SHOWN_CLASSES, len(rows) - 1, which)])


def _with_footer(parts: Sequence[str], steps: str, report: str | None) -> str:
    body = "\n\n".join(filter(None, parts))
    return "\n\n".join(filter(None, ["\n".join([body, *explained(body)]), steps, report and f"Report: {report}"]))


def describe_activity(activity: Activity) -> list[str]:
    if (last := activity.last_run) is None:
        return []
    streak = f" ({activity.in_a_row} in a row)" if activity.in_a_row > 1 and last.result != "running" else ""
    # The error may be old and no longer true, so it is introduced as the cause at that time.
    undecided = {"failed": f" The cause then: {last.reason}", "unfinished": f" {last.reason}"}.get(last.result, "")
    if last.result in ("awaiting-approval", "needs-labels") and not activity.since_last_change:
        streak = ", but the champion has changed since, and it no longer waits"
    lines = [f"The last train run, at {last.time:%Y-%m-%d %H:%M} UTC: {last.result}{streak}.{undecided}"]
    if (total := sum((counts := activity.since_last_change).values())) > 1:
        results = ", ".join(f"{count} {result}" for result, count in counts.items())
        lines.append(f"{total} runs in a row have brought no new champion: {results}.")
    return lines


def describe_history(entries: Sequence[HistoryEntry]) -> str:
    columns = {name: FIGURES[name][1] for name in (deciding_figure(entry.metric) for entry in entries)}
    columns |= {"p_value": ".2g", "churn": ".2%", "wins": ",", "losses": ","}  # p stands beside its metric
    header = ["time (UTC)", "decision", "run", "data", "version", "anchor", *columns]
    header[header.index("p_value")] = "p (gain test)"  # spelled out, since a reason may quote the p-value of a loss
    rows = [
        [
            f"{entry.time:%Y-%m-%d %H:%M}",
            entry.decision,
            str(entry.run_id)[:8],
            (entry.data_fingerprint or "-")[:8],
            *(figure(number, "d") for number in (entry.version or entry.candidate_version, entry.anchor_version)),
            *(figure(metrics.get(name), spec) for name, spec in columns.items()),
        ]
        for entry in entries
        for metrics in [with_total_churn(entry.metrics)]
    ]
    header_line, *lines = table([header, *rows], left=4).splitlines()
    return "\n".join(
        [header_line, *(f"{line}\n      {entry.reason}" for line, entry in zip(lines, entries, strict=True))]
    )


def describe_comparison(result: Mapping[str, Any], found: Sequence[Finding]) -> str:
    metrics, ground = result["metrics"], result["ground"]
    models, labelled = compared.old_and_new(metrics), bool(metrics["labelled_rows"])
    details = [
        *contrary_swaps(ground, result["impact"]),
        *impact_lines(result["impact"], metrics),
        *coverage(metrics),
        *compared.about_undefined(metrics),
        *about_counts(metrics, result["metric"]),
        *score_figures(metrics, result["scores"], result["positive"]),
        *about_p(ground, metrics),
        *(f"Note: {note}" for note in result["notes"]),
    ]
    cutoff = f"Cut-off: {compared.cutoff_in_words(result['cutoffs'], result['positive'])}."
    directions, classes = compared.directions(result["flips"], metrics), compared.classes(result["classes"], metrics)
    parts = [
        "\n".join(
            [compared.headline(metrics), compared.reason(metrics, found), *compared.left_out(metrics, found), cutoff]
        ),
        table(models) if models else "",
        table(compared.changes(metrics)[1:], left=3),
        _cut_table(directions, "{} commonest directions", left=2) if result["flips"] else "",
        _cut_table([row[:4] for row in classes], "first {} classes") if labelled else "",
        *_grades_and_segments(result["impact"], metrics, result["positive"]),
        "\n".join(details),
    ]
    return _with_footer(parts, describe_steps(compared.next_steps(ground, metrics, found)), result["report"])
