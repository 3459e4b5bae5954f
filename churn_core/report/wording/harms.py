"""Sentences for what a new model loses or changes, beyond what the deciding metric shows."""

from collections.abc import Mapping

from churn_core.errors import listed
from churn_core.report.wording.phrases import (
    Figures,
    Sentences,
    by_number,
    in_metric,
    metric_change,
    metric_title,
)


def _recall_collapse(f: Figures) -> str:
    change = (
        f"by about {1 - f.after / f.before:.0%} or more" if f.estimated else f"from {f.before:.0%} to {f.after:.0%}"
    )
    return (
        f"Recall of {listed([f.label])} collapses {change}: the new model misses {f.lost:,} rows that the old one "
        f"found, and finds {f.gained:,} that it missed."
    )


def _cutoff(figures: Mapping[str, float]) -> str:
    if "on_margin" in figures:
        return "one on the champion's margin"
    if "flag_rate" in figures:
        return f"a flag rate of {100 * figures['flag_rate']:g}%"
    return f"{figures['threshold']:g}" if "threshold" in figures else "the likeliest class"


def _policy_change(f: Figures) -> str:
    change = f"The cut-off changes, from {_cutoff(f.before)} to {_cutoff(f.after)}. That is a change of policy"
    if "in_all" in f:
        undone = (f.by_cutoff + f.by_model - f.in_all) // 2
        return (
            f"{change}: it flips {f.by_cutoff:,} of the champion's predictions by itself, the new model then flips "
            f"{f.by_model:,}{f' ({undone:,} of them back)' * (undone > 0)}, and {f.in_all:,} change in all. "
            "Both models are judged at the new cut-off, which only a promotion puts in force."
        )
    return change + ", whose flips cannot be told from the model's" * f.flag("inseparable") + "."


def _grades_change(f: Figures) -> str:
    before, after = (", ".join(f"{edge:g}" for edge in edges) for edges in (f.before, f.after))
    if not after:
        return f"The new model has no grades, where the champion has the edges {before}."
    total = f" With the new edges, {f.total:.2%} of the rows get another grade." if "total" in f else ""
    return f"The grades' edges change, from {before} to {after}. Grade churn uses the new ones for both models.{total}"


def _held_back_gain(f: Figures) -> str:
    return (
        f"Anchoring holds back part of the gain from {listed(f.columns)}, so the choice is yours. The candidate has a "
        f"{'weighted ' * f.weighted}log loss of {f.log_loss:.4f} and changes {f.churn:.2%} of the predictions. "
        f"A plain retrain has {f.plain_log_loss:.4f} and changes {f.plain_churn:.2%}."
    )


SENTENCES: Sentences = {
    "lost-feature": lambda f: (
        f"The champion reads {listed(f.columns)}, which {f.table} lacks, so the candidate has not learned from "
        f"{by_number(f, 'columns', 'it', 'them')}."
    ),
    "lost-class": lambda f: (
        f"No row of {f.table} has the class {listed(f.classes)}, so the candidate never predicts it."
    ),
    "predicts-one-class": lambda f: f"The new model predicts only {listed([f.label])}, on all {f.rows:,} rows.",
    "recall-collapse": _recall_collapse,
    "grades-change": _grades_change,
    "recall-falls": lambda f: (
        f"Recall of {listed([f.label])} falls from {f.before:.0%} to {f.after:.0%}, on {f.rows:,} rows"
        f"{' that have a label' * f.partly_labelled}."
    ),
    "flag-rate-changes": lambda f: (
        f"The flag rate of {listed([f.label])} {'rises' if f.after > f.before else 'falls'} from {f.before:.2%} to "
        f"{f.after:.2%}."
    ),
    "more-classes": lambda f: f"So it is for {f.count} more {'class' if f.count == 1 else 'classes'}.",
    "flag-rate-missed": lambda f: (
        f"The new model flags {f.rate:.2%} of these rows, not the {f.asked:.2%} asked for. Many rows may share one "
        "probability, or they differ from the training rows."
    ),
    "flag-rate-in-sample": lambda f: (
        "The new model has trained on these rows, so its flag rate on later ones may differ."
    ),
    "costlier": lambda f: f"The candidate makes costlier mistakes at the cut-off: {metric_change(f)} (p = {f.p:.2g}).",
    "policy-change": _policy_change,
    "cutoff-restored": lambda f: (
        f"The cut-off changes with the version, from {_cutoff(f.before)} to {_cutoff(f.after)}."
    ),
    # The candidate against a plain retrain
    "held-back-gain": _held_back_gain,
    "anchoring-churns-more": lambda f: (
        f"Anchoring did worse than a plain retrain: it changed {f.diffs:,} predictions, against {f.plain_diffs:,}."
    ),
    "anchoring-costs-quality": lambda f: (
        f"Anchoring did worse than a plain retrain on the evaluation rows: its {metric_title(f)} is "
        f"{in_metric(f, f.candidate)}, against {in_metric(f, f.plain)}. For a weaker anchor, lower --max-loss if the "
        "operator is auto, and otherwise --alpha. --operator none uses no anchor."
    ),
    "candidates-fall-behind": lambda f: (
        f"Over {f.runs} runs, the candidates have fallen behind a plain retrain in {metric_title(f)}: "
        f"{'the next run will loosen the anchor' if f.auto else 'weaken the anchor, or use auto'}."
    ),
    "champion-falls-behind": lambda f: (
        f"Over {f.runs} runs, the champion has fallen behind a plain retrain in {metric_title(f)}."
        + " For routine retrains, use --promote unless-worse." * (f.gate != "unless-worse")
    ),
    # The candidate against its chains
    "worse-than-every-chain": lambda f: (
        f"The candidate loses {in_metric(f, f.loss)} in {metric_title(f)}, far more than any of its {f.chains} chains. "
        "Its fit may have gone wrong: try another --seed"
    ),
    "gain-within-spread": lambda f: (
        f"The gain is smaller than its spread over the chains, {in_metric(f, f.spread)}: a retrain may not repeat it."
    ),
    "chains-over-max-churn": lambda f: (
        f"{f.over} of {f.chains} chains go over --max-churn, so the next retrain may too."
    ),
    # The candidate's refit
    "untested-refit": lambda f: (
        f"The candidate equals the champion on all {f.rows:,} evaluation rows, so the test says nothing of its refit, "
        f"which changes {f.refit_diffs:,} of those predictions."
    ),
    "refit-dropped": lambda f: f"The refit was dropped, so the candidate ships. {f.details[0]}",
    "refit-has-another-class": lambda f: "The evaluation rows have another class, and the cut-off is for two.",
    "refit-too-far": lambda f: (
        f"It differs from the candidate on {f.distance:.1%} of the rows, and the limit is {f.limit:.1%}."
    ),
    "refit-worse": lambda f: (
        f"Its {metric_title(f)} is significantly worse than the candidate's, on rows that it has seen."
    ),
}
