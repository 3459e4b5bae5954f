"""Sentences for what the paired test shows, or for why it cannot decide."""

from churn_core.errors import listed
from churn_core.report.wording.phrases import (
    Figures,
    Sentences,
    metric_change,
    metric_title,
    tally,
)


def _score(f: Figures) -> str:
    votes = tally(f.wins, f.losses) + ", by group" * f.by_group
    return f"{change}, with {votes}" if (change := metric_change(f)) else votes


def _tested(claim: str, f: Figures) -> str:
    """Give a p-value beside the figures that it tests: the metric's, unless wins and losses decide."""
    return f"{claim}: {metric_change(f) or _score(f)} (p = {f.deciding_p:.2g})."


def _unit(f: Figures) -> str:
    return "groups" if f.by_group else "changed predictions"


def _within_margin(f: Figures) -> str:
    title = metric_title(f)
    return _tested(f"{title[0].upper()}{title[1:]} is within the margin", f)


def _routine(f: Figures) -> str:
    change = metric_change(f) or f"of the {_unit(f)}, {f.wins:,} for it and {f.losses:,} against"
    tested = f"p = {f.deciding_p:.2g} in the test for a loss"
    return f"A routine retrain, with no proven gain and no significant loss ({tested}): {change}."


def _too_close(f: Figures) -> str:
    verdict, proof = _tested("Too close to call", f), "At this rate, proof of a gain would take about"
    if "more_rows_needed" in f:
        return f"{verdict} {proof} {f.more_rows_needed:,} more labelled rows, on top of these {f.labelled_rows:,}."
    if "more_diffs_needed" in f:
        pool = ""
        if "unanswered" in f and f.unanswered < f.more_diffs_needed:
            pool = f", and the pool has only {f.unanswered:,} more" if f.unanswered else ", and the pool has no more"
        return f"{verdict} {proof} {f.more_diffs_needed:,} more labelled {_unit(f)}{pool}."
    if metric_change(f):
        return verdict
    lead = "Neither model is ahead" if f.wins == f.losses else "The candidate is behind"
    return f"{verdict} {lead}, so more labels are unlikely to show a gain."


def _awaiting_labels(f: Figures) -> str:
    """Say how many changed predictions still need a label.

    A trial samples a limited number of them, and one for each group, so it may await fewer labels than there are diffs.
    """
    so_far = f"Not settled yet: {_score(f)}. " if f.wins + f.losses else ""
    if "diffs" in f and f.diffs > f.awaiting:
        each = ", counting one for each group" * f.one_a_group
        return f"{so_far}Of the {f.diffs:,} changed predictions, {f.awaiting:,} are waiting for a label{each}."
    return f"{so_far}{f.awaiting:,} changed prediction{' has' if f.awaiting == 1 else 's have'} no label."


def _one_sided_labels(f: Figures) -> str:
    return f"The labels are one-sided{', which --accept-one-sided accepts' * f.flag('accepted')}: {f.details[0]}."


def _held_as_one_sided(f: Figures) -> str:
    return f"{_one_sided_labels(f)} So they cannot show which model is better ({_score(f)})."


def _few_labels_on_one_side(f: Figures) -> str:
    what = f"diffs {f.diffs}" if "diffs" in f else "rows that the old model calls"
    against = f", against {f.others_labelled:,} of the {f.others:,} others" if f.others_labelled else ""
    return f"{f.labelled:,} of the {f.rows:,} {what} {listed(f.classes)} have a label{against}"


def _no_fair_test(f: Figures) -> str:
    if "table" in f:
        return f"No fair test exists: a model has trained on every row of {f.table}."
    return f"No fair test exists: it is unknown which rows {f.champion} trained on, and those rows would flatter it."


SENTENCES: Sentences = {
    "first-version": lambda f: "There was no champion, so this is the first version.",
    "always": lambda f: (
        f"--promote always is set ({_score(f)})."
        if "wins" in f
        else "--promote always is set. The champion cannot run, so nothing was compared."
    ),
    "never": lambda f: (
        f"--promote never is set ({_score(f)})."
        if "wins" in f
        else "--promote never is set, so the first version was not registered."
    ),
    "better": lambda f: _tested("The candidate is better" if metric_change(f) else "The changes are wins", f),
    "not-worse": _within_margin,
    "routine": _routine,
    "worse": lambda f: _tested("The candidate is worse", f),
    "margin": lambda f: _tested("A loss as large as the margin is not ruled out", f),
    "repeated-try": lambda f: (
        f"{_tested('Not clear enough for a repeated try', f)} It is candidate {f.attempt} against this champion on "
        f"these rows, and so needs p ≤ {f.level:.2g}."
    ),
    "too-close": _too_close,
    "no-change": lambda f: "No labelled row is a win or a loss, so nothing speaks for a change.",
    "awaiting-labels": _awaiting_labels,
    "few-labels": lambda f: f"{f.labels} labelled rows are too few to show a loss; it takes {f.needed}.",
    "no-new-rows": lambda f: "The champion trained on every row that has a usable label, so none can judge.",
    "no-fair-test": _no_fair_test,
    "one-class": lambda f: (
        f"All {f.labelled:,} evaluation labels are {listed([f.label])}, so they cannot show harm to another class."
    ),
    "doubt": lambda f: f"{f.details[0]}.",
    "untestable": lambda f: f"{f.details[0]} ({_score(f)})." if f.wins + f.losses else f"{f.details[0]}.",
    # The details of "untestable"
    "large-groups-lose": lambda f: "Most groups gain, but larger ones lose more rows",
    "fixed-sample-unfinished": lambda f: "The fixed sample was closed unfinished",
    "no-weighted-label": lambda f: "No row with any weight has a label",
    "no-old-probabilities": lambda f: (
        f"The old model gives no probabilities, so it has no {metric_title(f)} to beat. Choose another --metric"
    ),
    "needs-labels-for-all-rows": lambda f: (
        f"Labelling the diffs cannot settle {metric_title(f)}: it needs labels for a random sample of all rows, of "
        "each class"
    ),
    "one-sided": _held_as_one_sided,
    "one-sided-trial": _held_as_one_sided,
    "one-sided-labels": _one_sided_labels,
    # The details of those three
    "few-labels-on-one-side": _few_labels_on_one_side,
    "probabilities-stop-at-cutoff": lambda f: (
        f"the old model's probabilities stop short at its cut-off, so the rows that it calls {listed([f.label])} seem "
        "to have been left out"
    ),
    "rows-left-out": lambda f: (
        f"the champion calls {f.found:,} of the {f.rows:,} evaluation rows {listed(f.classes)}, where its calls on "
        f"the training rows would give {f.expected:,.0f}, so such rows seem to have been left out"
    ),
}
