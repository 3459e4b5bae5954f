"""Sentences for notes on how a model was made or adopted: its learner, its anchor, and what changed."""

from churn_core.errors import listed
from churn_core.report.wording.phrases import Figures, Sentences, by_number

_INPUTS = {
    "parsed": "the columns as dechurn reads them, with numbers and dates parsed and text trimmed",
    "finite": "infinities as missing values",
    "encoded": "dechurn's encoding: standardized numbers, with indicators for text",
}
_OUTPUTS = {
    "probabilities": "its probabilities are used as they are",
    "margins": "its margins are Platt-scaled without an offset on each retrain's rows",
    "scores": "its output is read as a score from −1 to 1",
    "labels": "its label counts as a probability of 1 for that class",
}
_CHAMPIONS_ROWS = {
    "unseen": " that the champion has not seen",
    "imitated": ". The champion may have seen those, so it was imitated by fits that left them out",
    "in-sample": "; the champion may have seen them, so the strength is held to a moderate one",
}


def chooser_in_words(name: str) -> str:
    """Name an operator that chooses among the others. "ensemble" alone would read as a kind of model."""
    return name if name == "auto" else f"--operator {name}"


def _chooser(f: Figures) -> str:
    return chooser_in_words(f.chooser if "chooser" in f else "auto")


def _auto_chose(f: Figures) -> str:
    if f.rule == "drift":
        return (
            f"{_chooser(f)} chose no anchor, because the data drifts: learning the newest rows cuts their log loss by "
            "more than --max-loss. A linear model's retrain has little noise, so an anchor would only delay that gain. "
            "To anchor it all the same, pass --operator projected."
        )
    good, worse, best = f"good in {f.metric}", f"worse in {f.metric}", f"best {f.metric}"
    if f.metric == "accuracy":
        good, worse, best = "accurate", "less accurate", "most accurate setting"
    figures = f" in {' and in '.join(f.worse_in)}" if "worse_in" in f and f.worse_in else ""
    rule = {
        "best-within-budget": f"the {best} within --max-churn",
        "nearest-to-budget": "no setting is safely within --max-churn, and it churns least",
        "usual-deadband": f"nothing shows that it is {worse} than a plain retrain",
        "stronger-deadband": "it is clearly within the loss that is accepted, as the usual strength is",
        "weaker-deadband": "any stronger deadband is worse than a plain retrain"
        + (figures and f" (the next stronger one is worse{figures})"),
        "no-anchor": f"every anchor is worse than a plain retrain{figures and ', even the weakest' + figures}",
        "least-churn": f"the least churn among settings as {good} as a plain retrain",
    }[f.rule]
    rows = f"the {f.rows:,} newest training rows" if f.newest else f"{f.rows:,} cross-fitted training rows"
    choice = f"{_chooser(f)} chose {f.operator}: {rule}, on {rows}{_CHAMPIONS_ROWS[f.champion]}."
    return " ".join([choice, *f.details])


def _anchor_output(f: Figures) -> str:
    cutoff = f", with a cut-off at {f.threshold:g}" if "threshold" in f else ""
    label = f' (for class "{f.label}")' if "label" in f else ""
    return f"For a retrain to stay close to this model, {_OUTPUTS[f.output]}{cutoff}{label}."


def _input_changed(f: Figures) -> str:
    why = f.error if "error" in f else f"{listed([f.column])} has {f.has}"
    return f"Your {f.learner} cannot take the table as it is ({why}), so it gets {_INPUTS[f.form]}."


def _adopted_learner(f: Figures) -> str:
    made = "a clone of the adopted" if f.learner == f.adopted else f"{f.learner}, set as in the adopted"
    rounds = f", with the {f.stopped_at} rounds at which it stopped early" if "stopped_at" in f else ""
    return f"The learner is {made} {f.adopted}{rounds}."


def _setting_changed(f: Figures) -> str:
    before, after = (listed([value]) if value else "none" for value in (f.before, f.after))
    return f"--{f.setting.replace('_', '-')} changed from {before} to {after}."


def _hyper_parameters(f: Figures) -> str:
    changes = "; ".join(f"{name} from {before} to {after}" for name, (before, after) in f.changes.items())
    return f"Hyper-parameters changed: {changes}."


def _renamed(f: Figures) -> str:
    names = ", ".join(f'"{new}" for "{old}"' for old, new in f.renames.items())
    return f"Callers of the new version must send {names}."


SENTENCES: Sentences = {
    # The operator
    "auto-chose": _auto_chose,
    "auto-fell-back": lambda f: " ".join(
        [
            f"{_chooser(f)} fell back on {f.operator}, a moderate fixed strength: too few rows to validate on.",
            *f.details,
        ]
    ),
    "ships-an-ensemble": lambda f: (
        f"This version is an ensemble of {f.members} models, since dechurn cannot merge fits of {f.learner} into one. "
        "It has no export, native model or reasons. Boosters, forests and linear models have them."
    ),
    "chains-not-used": lambda f: (
        "The plain fit was aimed at, and not the chains' mean, which was clearly worse on rows that both had left out."
    ),
    "launched-without-chains": lambda f: (
        "No chains ran, and this version is a plain fit: with more than two classes, a launch on chains can make a "
        "booster less accurate. For the paper's launch, pass --operator diplopia."
    ),
    "anchor-is-a-file": lambda f: "Carry-over and the deadband are not eligible: the anchor is only a file of scores.",
    "anchor-needs-dropped-columns": lambda f: (
        f"Carry-over and the deadband are not eligible: they would need {f.listed('columns')} when serving, which the "
        "new model drops."
    ),
    "anchor-output": _anchor_output,
    "looser-anchor": lambda f: (
        f"The anchor is {f.steps} step{'s' * (f.steps > 1)} looser than usual, since earlier candidates fell behind a "
        "plain retrain."
    ),
    "no-chains": lambda f: (
        f"{f.error} So no chains ran"
        + (", and this is the learner's own fit. Its retrains are anchored by the deadband." if f.launch else ".")
    ),
    # A table on a cluster
    "trained-on-cluster": lambda f: (
        f"The Dask cluster read the {f.rows:,} rows of {f.table}, and the fits ran there. The hold-out, the data "
        f"checks and the anchoring used a random sample of {f.sampled:,}, and any other note counts rows of that. "
        "No chains ran."
    ),
    "outside-champions-sample": lambda f: (
        f"{f.rows:,} rows of {f.table} cannot be evaluated on: the champion trained on a cluster, and recorded only "
        "a sample of its rows. For more evaluation rows, pass --eval with rows that are all new. A --rebuild starts a "
        "new record."
    ),
    "duplicates-outside-sample": lambda f: "Duplicate rows outside that sample were trained on.",
    "read-locally": lambda f: (
        f"This process read {f.table} itself. The Dask cluster cannot train on it, since {f.why}."
    ),
    # The learner
    "input-changed": _input_changed,
    "adopted-learner": _adopted_learner,
    "learner-changed": lambda f: f"The champion's learner is {f.before or 'your own'}; this candidate's is {f.after}.",
    "preset-changed": lambda f: f"For --operator {f.operator}, the {f.preset} preset is now {f.estimator}.",
    "hyper-parameters-changed": _hyper_parameters,
    "pipeline-skips-columns": lambda f: (
        f"Your Pipeline lists its columns, so it does not learn from {f.listed('columns')}."
    ),
    "unconstrained-features": lambda f: (
        f"{f.listed('columns')} {by_number(f, 'columns', 'is', 'are')} left free in {f.listed('settings')}. "
        "To change that, give it with --param."
    ),
    # The cut-off
    "learners-cutoff": lambda f: f"The learner has a cut-off of its own, {f.threshold:.4g} on {listed([f.label])}.",
    "cutoff-on-another-learner": lambda f: (
        f"The cut-off of {f.threshold:g} is inherited, but another learner's probabilities may be on another scale, as "
        "they are if one has class weights. Check the flag rate, or set --flag-rate."
    ),
    "flag-rate-inherited": lambda f: (
        "The champion's cut-off is not on a probability, so the candidate flags the same share of rows, "
        f"{f.flag_rate:.2%}. --threshold or --flag-rate sets another."
    ),
    "uncalibrated": lambda f: (
        "This version was stored uncalibrated, so its probabilities are rough. A retrain's are not."
    ),
    # What has changed since the champion
    "setting-changed": _setting_changed,
    "metric-changed": lambda f: (
        f"The deciding metric is {f.after}. With the champion's settings, it would be {f.before}."
    ),
    "refit-changed": lambda f: f"--refit is now {'on' if f.refit else 'off'}.",
    "features-renamed": _renamed,
    "features-added": lambda f: (
        f"The candidate also learns from {f.listed('columns')}, so its callers must send "
        f"{by_number(f, 'columns', 'that', 'those')} too."
    ),
    "features-dropped": lambda f: (
        f"The champion reads {f.listed('columns')}, but this candidate does not learn from "
        f"{by_number(f, 'columns', 'it', 'them')}."
    ),
    "new-classes": lambda f: f"New classes: {f.listed('classes')}.",
    # An adopted model
    "adopted-cutoff": lambda f: (
        f"It flags {listed([f.label])} from a probability of {f.threshold:g}, and so will its successors."
    ),
    "adopted-grades": lambda f: (
        f"Its risk grades, and its successors', end at these probabilities of {listed([f.label])}: {f.edges}."
    ),
    "threshold-from-sample": lambda f: (
        "That threshold was found on --data. If the model trained on those rows, it may be too high."
    ),
    "no-probabilities": lambda f: "It gives no probabilities. Its successors will.",
    "empty-text-is-a-category": lambda f: (
        f"In {f.listed('columns')}, the empty string is a category, so an empty cell of a CSV file is read as that. If "
        "your code takes such cells for missing values, adopt it with --data in Parquet, as your code passes the rows."
    ),
    "no-sample": lambda f: "With --data, adopt would check dechurn's predictions against the model's own.",
    "sample-not-compared": lambda f: (
        "The model itself does not take --data as it is, so its predictions could not be compared."
    ),
    "gives-expected": lambda f: f'On {f.rows:,} rows, it gives the {f.kind} in "{f.column}".',
    "other-library-versions": lambda f: str(f.error),
    "settings-unknown": lambda f: f"Its first retrain will ask for settings, since {f.error}. {f.remedy}",
    "training-rows-known": lambda f: (
        f"The {f.rows:,} rows that it trained on will not judge it. "
        f"They are known by {listed([f.id]) if f.id else 'their values'}."
    ),
    "training-rows-unknown": lambda f: (
        "Its training rows are unknown, so a retrain can only be tested on fresh rows, with --eval. To lift that, "
        "adopt it with --trained-on TABLE or --trained-until TIME."
    ),
}
