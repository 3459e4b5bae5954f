"""Sentences for the guardrails that a user sets."""

from churn_core.errors import listed
from churn_core.report.wording.phrases import (
    Figures,
    Sentences,
    first_details,
    metric_change,
    metric_title,
    tally,
)


def _segment(f: Figures) -> str:
    return f'{f.column} = "{f.value}"'


def _flips(f: Figures) -> str:
    which = (
        f"with {_segment(f)} flip" if "column" in f else f'flip from "{f.old}" to "{f.new}"' if "old" in f else "flip"
    )
    return f"{f.flips:,} of {f.rows:,} rows {which} ({f.flips / f.rows:.2%})"


def _segment_test(f: Figures) -> str:
    change = f", and {'on its diffs' if f.only_diffs else 'its'} {metric_change(f)}" if metric_change(f) else ""
    return f"{_segment(f)} has {tally(f.wins, f.losses)}{change}"


def _failure(f: Figures) -> str:
    rows = f"; see rows {listed(f.rows, 5, f.of_detail.get('rows_at_fault', 0))}" if f.rows else ""
    return f"{f.rule} failed: {f.details[0]}{rows}."


SENTENCES: Sentences = {
    "guardrail": lambda f: first_details(f, 3, " {} more rules failed."),
    "guardrail-failed": _failure,
    "undecided-guardrails": lambda f: (
        f"Guardrails that are undecided and do not block: {first_details(f, 4, '; and {} more', '; ')}."
    ),
    # What one check finds
    "flips": _flips,
    "pinned-flips": lambda f: f"{f.flips:,} of its {f.rows:,} rows flip",
    "grade-changes": lambda f: f"{f.changes:,} of {f.rows:,} rows change their grade ({f.changes / f.rows:.2%})",
    "no-grades-to-compare": lambda f: "the champion gives no probabilities, and so no grades",
    "no-row-to-judge": lambda f: "there is no row to judge",
    "recall": lambda f: f"recall of {listed([f.label])} is {f.after:.1%} (the champion's is {f.before:.1%})",
    "no-row-of-class": lambda f: f"no evaluation row is labelled {listed([f.label])}",
    "segment-test": _segment_test,
    "segment-few-rows": lambda f: f"{_segment(f)} has only {f.rows} rows",
    "segment-few-labels": lambda f: f"{_segment(f)} has only {f.rows} labelled rows",
    "segment-no-metric": lambda f: f"{_segment(f)} has no {metric_title(f)} to compare",
}
