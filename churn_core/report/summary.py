"""Say what happened and whether it is good, for a reader who knows nothing of the method."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from churn_core.findings import EARLIER_VERDICTS, Finding
from churn_core.outcome import PASSING_GROUNDS, Outcome
from churn_core.report.figures import FIGURES, LOWER_IS_BETTER, deciding_figure, from_to, moves, title_of
from churn_core.report.wording import warnings_of

Tone = Literal["good", "bad", "caution", "neutral"]
Metrics = Mapping[str, Any]

# The reason codes that do not come from the gate
BY_HAND, APPROVED, NOT_APPROVED = "by-hand", "approved", "not-approved"
_ONE_SIDED = (
    "No verdict is possible yet: some kinds of prediction seldom have a label, so the labels may favour either model."
)
_BY_GROUND = {
    "better": "Good: the new model is better than the old one, by more than luck explains.",
    "not-worse": "Acceptable: the new model is at most a little worse than the old one, and may be better.",
    "routine": "Acceptable: nothing shows that the new model is worse than the old one, or that it is better.",
    "always": "Unproven: this run was set to promote whatever the test said.",
    BY_HAND: "Unproven: a person chose this version, with no new test.",
    APPROVED: "Approved: a person has signed off on the new model.",
    NOT_APPROVED: "Not approved: a person has turned the new model down.",
    "worse": "Not good: the new model is worse than the old one, by more than luck explains.",
    "guardrail": "Not good: the new model breaks a limit that was set for it.",
    "broken-data": "Not good: the new data looks broken, so it can neither train a model nor test one.",
    "recall-collapse": "Not good: the new model finds far fewer rows of one class than the old one does.",
    "costlier": "Not good: at the cut-off, the new model's mistakes cost more than the old one's.",
    "lost-feature": "Not safe: the new model lacks a feature of the old one, and nobody asked for that.",
    "lost-class": "Not safe: the new model never predicts one of the old model's classes.",
    "immature-labels": "Not safe: the newest rows seem to be too young for their outcomes to have shown.",
    "no-fair-test": "No verdict is possible: a model may have trained on the rows that would judge it.",
    "one-class": "No verdict is possible: the rows that would judge it all have the same label.",
    "held-back-gain": "Your choice: the new model passes, but one that changes more predictions is clearly better.",
    "untested-refit": "Unproven: the model that would ship changes predictions, and the one that was tested does not.",
    "never": "This run was set not to promote, whatever the test said.",
    "one-sided": _ONE_SIDED,
    "one-sided-trial": _ONE_SIDED,
    "doubt": "Not safe yet: something about this run is unusual.",
    "no-new-rows": "No verdict is possible yet: the champion has trained on every row that could test it.",
    "few-labels": "No verdict is possible yet: too few rows with a label are left to test on.",
    "untestable": "No verdict is possible: these rows and labels cannot show which model is better.",
    "repeated-try": "Unproven: the new model is ahead, but after several tries on the same rows that may be luck.",
    "margin": "Unproven: the new model may be worse than the old one by more than you allow.",
    "too-close": "Unproven: the two models are too close to tell which is better.",
    "no-change": "Nothing to gain: on the rows with a label, the new model puts nothing right and nothing wrong.",
    "awaiting-labels": "No verdict yet: it takes the true outcomes of some rows on which the two models disagree.",
}
# Findings under which the figures that need labels would mislead.
_MISLEADING = ("awaiting-labels", "broken-data", "immature-labels", "no-fair-test", "one-class")
_BY_DECISION = {
    "launched": "This is the first version, so there is no earlier one to beat.",
    "adopted": "Your model is registered, and predicts as it did before.",
    "rolled-back": "An earlier version is in use again.",
}
_SKIPS = {
    "trial-pending": "an earlier candidate is still waiting for labels",
    "approval-pending": "an earlier candidate is still waiting for approval",
    "rejected-before": "this data and these settings made a candidate that was rejected",
    "trial-decided": "the trial was decided before these labels came",
    "rolled-back-before": "this data and these settings made a version that was rolled back",
    "unchanged": "the data and the settings are those of an earlier run",
}
_UNANCHORED = ("no-anchor", "drift")  # the rules by which auto takes the plain fit
# Phrases that explain a p-value: the null hypothesis, and what chance would have had to produce under it.
_LEAD, _LAG = "were no better, luck would make it look this good", "were no worse, luck would make it look this bad"
_MARGIN = "lost all that the margin allows, luck would make it look this good"
_SUPPOSING = dict.fromkeys(("better", "too-close", "repeated-try"), _LEAD)
_SUPPOSING |= {"worse": _LAG, "routine": _LAG, "not-worse": _MARGIN, "margin": _MARGIN}


def headline(outcome: Outcome) -> str:
    title = outcome.decision.replace("-", " ").capitalize()
    if outcome.version:
        return f"{title}: {outcome.model} version {outcome.version} is the champion."
    if outcome.anchor_version:
        return f"{title}: {outcome.model} version {outcome.anchor_version} stays the champion."
    return f"{title}: {outcome.model} has no champion."


def tone(decision: str, ground: str | None, findings: Sequence[Finding]) -> Tone:
    if decision == "rejected":
        return "bad"
    if ground == APPROVED:  # whoever approved it has accepted its warnings
        return "caution" if _failed_verdict(findings) else "good"
    if decision in ("launched", "promoted", "adopted"):
        return "caution" if warnings_of(findings) or ground in ("always", BY_HAND) else "good"
    return "neutral"


def _earlier_verdict(findings: Sequence[Finding]) -> Finding | None:
    """Return the gate's reason, if a person decided after the gate."""
    earlier = (each.details[0] for each in findings if each.code in EARLIER_VERDICTS and each.details)
    return next((each for each in earlier if each.code in _BY_GROUND and each.code != BY_HAND), None)


def _failed_verdict(findings: Sequence[Finding]) -> str | None:
    """Return the gate's verdict in words, if it was against a candidate that a person then chose."""
    earlier = _earlier_verdict(findings)
    return _BY_GROUND[earlier.code] if earlier and earlier.code not in (*PASSING_GROUNDS, "never") else None


def tested_ground(outcome: Outcome) -> str | None:
    """Return the gate's ground for this candidate, also where a person decided after the gate."""
    earlier = _earlier_verdict(outcome.findings)
    return earlier.code if earlier else outcome.ground


def labels_mislead(outcome: Outcome) -> bool:
    """Return whether the figures that need labels cannot be trusted, whatever was decided and by whom.

    The cause may be the gate's ground, or only a warning, as it is under `--promote always` and `--promote never`.
    """
    return _mislead(outcome.metrics, tested_ground(outcome), *(each.code for each in outcome.warnings))


def _mislead(metrics: Metrics, *codes: str | None) -> bool:
    return bool(metrics.get("one_sided")) or any(code in _MISLEADING for code in codes)


def _overruling(outcome: Outcome) -> str | None:
    """Say what the verdict had been on a candidate that was promoted by hand, or return None if it had none."""
    codes = {each.code for each in outcome.findings}
    chose = "a person " + ("promoted this model" if outcome.version else "submitted this model for approval")
    if "validator-had-rejected" in codes:
        return f"Overruled: {chose}, though a validator had rejected it."
    if codes.isdisjoint(EARLIER_VERDICTS):
        return None
    if (ground := tested_ground(outcome) or BY_HAND) == "never":
        return f"Decided by hand: {chose}. Its run had been set to leave the decision to a person."
    said = "" if ground == BY_HAND else f' Its verdict was: "{_BY_GROUND[ground]}"'
    if ground in PASSING_GROUNDS:
        return f"Decided by hand: {chose}, after the gate had passed it.{said}"
    had = "rejected it" if "gate-had-rejected" in codes else "not passed it"
    return f"Overruled: {chose}, though the gate had {had}.{said}"


def judgement(ground: str | None, metrics: Metrics, metric: str | None) -> list[str]:
    """Return sentences that say whether the new model is good, and give the figure that shows it."""
    change = [] if _mislead(metrics, ground) else _deciding_change(metrics, metric)
    return [*filter(None, [_BY_GROUND.get(ground or "")]), *change]


def _deciding_change(metrics: Metrics, metric: str | None) -> list[str]:
    name, get, lines = deciding_figure(metric), metrics.get, list[str]()
    if get(name) is not None and get("anchor_" + name) is not None:
        rows = " on the rows with a label" * is_partial(metrics) + ", before the refit" * bool(get("refit_rows"))
        lines.append(f"{title_of(name)} {from_to(name, metrics['anchor_' + name], metrics[name])}{rows}.")
    elif (change := get("change_per_diff")) is not None:
        by = f"{moves(name, change)} {FIGURES[name][0]} by {abs(change):.3f}"
        lines.append(f"In the labelled sample, a changed prediction {by} on average.")
    elif get("labels") and name == "accuracy":
        lines.append(f"In the labelled sample, it puts {get('wins'):,} predictions right and {get('losses'):,} wrong.")
    return lines


def contrary_swaps(ground: str | None, impact: Mapping[str, Any] | None) -> list[str]:
    """Return a sentence if the bad rates of the swap set point the other way than a verdict of better or worse."""
    swaps = (impact or {}).get("tested_swap_set") or (impact or {}).get("swap_set")
    if not swaps or ground not in ("better", "worse"):
        return []
    approved, declined = (swaps[name]["bad_rate"] for name in ("newly_approved", "newly_declined"))
    if approved is None or declined is None or approved == declined or (approved > declined) != (ground == "better"):
        return []
    return [
        f"The swap set leans the other way: the bad rate is {approved:.1%} among the newly approved, and "
        f"{declined:.1%} among the newly declined."
    ]


def with_total_churn(metrics: Metrics) -> Metrics:
    """Count the changes that a new cut-off makes in `churn` too, for a place that has room for only one figure."""
    return metrics if metrics.get("total_churn") is None else {**metrics, "churn": metrics["total_churn"]}


def served_prefix(metrics: Metrics) -> str:
    """Return the prefix of the champion's figures at its own cut-off. Those under "anchor_" are at the run's."""
    return "anchor_" if metrics.get("policy_churn") is None else "served_"


def is_partial(metrics: Metrics) -> bool:
    """Return whether the figures that need labels leave out some of the rows."""
    labelled = metrics.get("labelled_rows")
    return bool(labelled and (labelled < metrics["eval_rows"] or metrics.get("one_sided_labels")))


def summary(outcome: Outcome) -> str:
    get, name = outcome.metrics.get, deciding_figure(outcome.metric)
    if outcome.decision == "skipped":
        why = next((f", since {why}" for code, why in _SKIPS.items() if code == outcome.findings[0].code), "")
        return f"Nothing was done{why}. The model in use has not changed."
    # A first version that awaits approval has no ground, as no launch has.
    decision = "launched" if outcome.decision == "awaiting-approval" and not outcome.ground else outcome.decision
    if decision in _BY_DECISION:
        lines = [_BY_DECISION[decision]]
        if decision == "launched" and get(name) is not None and get("plain_" + name) is not None:
            heading, spec = FIGURES[name]
            rows = "Before its refit, on held-out rows" if get("refit_rows") else "On rows that it did not train on"
            lines.append(
                f"{rows}, its {heading} is {get(name):{spec}}, against "
                f"{get('plain_' + name):{spec}} for an ordinary fit{' (lower is better)' * (name in LOWER_IS_BETTER)}."
            )
    else:
        lines = [*_verdict(outcome), *_evidence(outcome)]
    if any(each.code == "auto-chose" and each.figures["rule"] in _UNANCHORED for each in outcome.findings):
        lines.append("It is a plain retrain, since an anchor would have lost too much quality: see the notes.")
    behind = {"anchoring-churns-more": "churn", "anchoring-costs-quality": FIGURES[name][0]}
    if worse := [behind[each.code] for each in outcome.findings if each.code in behind]:
        lines.append(f"A plain retrain did better in {' and '.join(worse)}: see the notes.")
    return " ".join([*lines, *["Mind the warning below."] * bool(outcome.warnings)])


def _verdict(outcome: Outcome) -> list[str]:
    """Say what was decided and, if a person decided against the gate, what the gate had said."""
    if outcome.ground == BY_HAND and (overruling := _overruling(outcome)):
        return [overruling]
    lines = [*filter(None, [_BY_GROUND.get(outcome.ground or "")])]
    if outcome.ground == APPROVED and (failed := _failed_verdict(outcome.findings)):
        lines.append(f'The gate had not passed it. Its verdict was: "{failed}"')
    return lines


def _evidence(outcome: Outcome) -> list[str]:
    """Give what the verdict rests on, which is a fault or else the deciding metric, and then the churn."""
    ground, churn = tested_ground(outcome), [] if outcome.metrics.get("churn") is None else [_changes(outcome)]
    if outcome.ground == "broken-data":
        return [str(fault.text) for fault in outcome.findings[0].details[:1]]
    if outcome.ground == "guardrail" and (failures := outcome.findings[0].details):
        return [f"The finding: {failures[0].details[0].text}.", *churn]
    unusual = [str((_earlier_verdict(outcome.findings) or outcome.findings[0]).text)] if ground == "doubt" else []
    change = [] if labels_mislead(outcome) else _deciding_change(outcome.metrics, outcome.metric)
    return [*unusual, *change, *contrary_swaps(ground, outcome.impact), *churn]


def _changes(outcome: Outcome) -> str:
    get, verb = outcome.metrics.get, "changes" if outcome.promotes else "would change"
    rows = f" on {outcome.measured_on}" if outcome.measured_on else ""
    plain = "" if get("plain_churn") is None else f", against {get('plain_churn'):.2%} for a plain retrain"
    policy = f" With the new cut-off, {get('total_churn'):.2%} change in all." if get("policy_churn") else ""
    return f"The new model {verb} {get('churn'):.2%} of the predictions{rows}{plain}.{policy}"


def about_p(ground: str | None, metrics: Metrics) -> list[str]:
    """Return sentences that explain the p-value in the reason, if it has one."""
    if (p := metrics.get("deciding_p_value")) is None or ground not in _SUPPOSING:
        return []
    if p < 0.001:
        odds = "less than 1 time in 1,000"
    else:
        odds = f"at most 1 time in {math.floor(1 / p):,}" if p < 0.1 else f"up to {p:.0%} of the time"
    level = 0.05 if _SUPPOSING[ground] is _LAG else metrics.get("level") or 0.05
    return [f"What p means: if the new model {_SUPPOSING[ground]} {odds}. It is significant if p ≤ {level:.2g}."]
