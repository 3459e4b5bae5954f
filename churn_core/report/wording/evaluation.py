"""Sentences for notes on the evidence: the evaluation rows, and a trial's labels."""

from churn_core.errors import listed
from churn_core.report.wording.phrases import Figures, Sentences

SHOWN_CLASSES = 4


def _rare_classes(f: Figures) -> str:
    counts = [f"{rows} of class {listed([name])}" for rows, name in zip(f.rows, f.classes, strict=True)]
    others = f.length("classes") - SHOWN_CLASSES
    more = f", and under {f.needed} of {others} more classes" if others > 0 else ""
    remedy = "Add such rows to --eval" if f.has_eval else "Raise --holdout, or pass more such rows with --eval"
    found = ", ".join(counts[:SHOWN_CLASSES])
    return f"The evaluation rows have only {found}{more}: too few to show a fall in recall. {remedy}."


def _non_random(why: str) -> str:
    return (
        f"The labels may cover a non-random part of the sample: {why}. If a row's chance of being labelled depends on "
        "its class or difficulty, the verdict is biased."
    )


def _detectable(f: Figures) -> str:
    if f.fixed:
        return f"Tested once, {f.labels:,} labels detect a true WLR of {f.wlr:.2f} or more with 95% chance."
    return (
        f"{f.labels:,} labels in all detect a true WLR of {f.wlr:.2f} or more at least half the time. You can add more."
    )


SENTENCES: Sentences = {
    # The split
    "tied-times": lambda f: f'Too many rows share one "{f.time}" to hold them all out, so those were split at random.',
    "few-groups": lambda f: (
        f"{f.held_out:.0%} of the rows are held out, not {f.holdout:.0%}: there are too few groups."
    ),
    "judged-before-refit": lambda f: (
        f"Too few rows are new to {f.champion} to judge on. So the candidate faces that version as it was before its "
        "refit, on rows that were then held out."
        + " Only the rows of the cluster's sample count: pass --eval to judge on more."
        * f.sampled
    ),
    "stored-scores-cover": lambda f: (
        f"The stored scores cover {f.training:,} of {f.training_rows:,} training rows and {f.evaluation:,} of "
        f"{f.evaluation_rows:,} evaluation rows; only those are anchored and compared."
    ),
    "few-rows-of-rare-class": _rare_classes,
    "repeated-evaluation-ids": lambda f: (
        f"{f.count:,} ids have several evaluation rows that differ, such as {f.listed('ids')}. "
        "The rows of an id cast one vote."
    ),
    "worn-evaluation-set": lambda f: (
        f"This evaluation set is wearing out: it has now judged {f.uses} candidates. Under better and not-worse, each "
        "that fails raises the bar for the next. Bring fresh rows with --eval."
    ),
    "guardrails-unchecked": lambda f: (
        f"With no champion to compare with, these were not checked: {', '.join(f.flags)}."
    ),
    # Labels that are not mature, or not complete
    "evaluation-lacks-time": lambda f: f'{f.table} has no "{f.time}", so its labels are taken to be mature.',
    "immature-evaluation-rows": lambda f: (
        f"{f.rows:,} rows of {f.table} were left out, since their labels are not mature."
    ),
    "no-mature-label": lambda f: f"No label in {f.table} is mature yet, so none of them counts.",
    "partly-labelled": lambda f: (
        f"Only {f.labelled:,} of {f.rows:,} rows have a label. Labelling the diffs cannot settle {f.metric}: the "
        "verdict holds only if those rows are a random sample of all."
    ),
    # Rows that a model may have trained on
    "overlap-by-id": lambda f: f"{f.rows:,} rows of {f.table} overlap the training rows by id, and were left out.",
    "trained-on-rows": lambda f: f"{f.rows:,} rows of {f.table} were left out, since a model has trained on them.",
    "overlap-by-value": lambda f: (
        f"{f.equal:,} of {f.rows:,} rows in {f.table} equal a training row. Overlap flatters the models; with --id, "
        "rows that were trained on are left out."
    ),
    "overlap-by-group": lambda f: f"{f.rows:,} rows of {f.table} belong to a group that is in the training data.",
    "some-training-rows-unknown": lambda f: (
        "Some of the champion's training rows are unknown. If any are among the evaluation rows, it looks better than "
        "it is" + ("." if f.has_eval else ": evaluate on fresh rows with --eval.")
    ),
    "no-training-row-found": lambda f: (
        f"No row of {f.table} equals one that {f.champion} trained on, so all count as new. If its rows are there in "
        "another form, they flatter it: adopt it again with --trained-until, or with an --id that both tables share."
    ),
    "compared-on-training-rows": lambda f: (
        f"{f.rows:,} of these rows were among the training rows of either version, which flatters it."
    ),
    # The cut-off of a comparison
    "default-cutoff": lambda f: (
        "Rows are flagged from a probability of 0.5. --threshold or --flag-rate sets your own cut-off."
    ),
    "segments-need-two-classes": lambda f: "--segment is ignored, since approval rates need a model of two classes.",
    "cutoffs-differ": lambda f: (
        "The versions have different cut-offs, so some flips are a change of policy. With --threshold, both take the "
        "same one, and only the models' flips remain."
    ),
    # A trial's labels
    "no-new-label": lambda f: f"{f.table} brings no new label.",
    "labels-outside-diffs": lambda f: (
        f"{f.labels:,} labels are for ids that are not among the diffs, and do not count."
    ),
    "uneven-labels-unused": lambda f: (
        f"The test takes the {f.used:,} labels of the random sample, not {f.unused:,} uneven others."
    ),
    "labels-favour-a-direction": lambda f: _non_random(
        "some directions of flip are labelled far more often than others"
    ),
    "labels-skip-diffs": lambda f: _non_random(f"{f.skipped:,} of the first {f.reached:,} sampled diffs have none"),
    "detectable-gain": _detectable,
    "labels-of-unequal-worth": lambda f: (
        f"That makes {f.labels:,} labels. How many the test needs cannot be told in advance, since some rows count for "
        "more than others in this metric."
    ),
    "too-few-labels-to-detect": lambda f: (
        f"{f.labels:,} labels in all are too few to show much: only a near clean sweep could pass."
    ),
}
