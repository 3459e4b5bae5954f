"""What to do next, after each kind of decision."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import indent

from churn_core.outcome import Outcome
from churn_core.report.summary import AWAITS_LABELS, DECIDED, Metrics, parted

PROMISING = 0.16  # a p-value: a lead of one standard error, which about ten times the labels would prove


@dataclass(frozen=True)
class Step:
    """One choice, and what to type for it."""

    text: str
    command: str = ""


_ROUTINE = Step(
    "If this is a routine retrain, which need not prove a gain, train again with:", "--promote unless-worse"
)
_IMPROVE = Step("Improve the candidate: train again with more rows, new features or another learner.")
_FRESH_ROWS = Step("Test on new rows that have labels. Train again with:", "--eval FILE")
_REMEDIES = {
    "worse": [Step("Look for a fault in the new data or settings, and train again.")],
    "guardrail": [Step("See which rows break the limit. Mend the cause, or change the limit, and train again.")],
    "broken-data": [
        Step("Mend the data, as the reason says, and train again."),
        Step("If the change in the data is meant, train once with:", "--promote better"),
    ],
    "one-sided": [
        Step("Get labels for a random sample of all rows, whatever the champion said of them, and train again."),
        Step("Or let these labels decide, though they may mislead. Train again with:", "--accept-one-sided"),
    ],
    "doubt": [Step("Check what the reason names, and train again once it is put right.")],
    "few-labels": [_FRESH_ROWS],
    "untestable": [Step("Train again with what the reason says is lacking.")],
    "repeated-try": [_FRESH_ROWS],
    "margin": [_FRESH_ROWS, Step("If you can accept a larger loss, train again with:", "--margin LOSS")],
    "no-change": [_IMPROVE],
}


def next_steps(outcome: Outcome) -> list[Step]:
    """The likeliest choice first."""
    model = f"--model {shlex.quote(outcome.model)}"
    if outcome.decision == "skipped":
        return _after_skip(outcome.reason, model)
    if outcome.version:
        return _after_change(outcome, model)
    if outcome.decision == "needs-labels":
        return _labelling(model)
    if outcome.ground == "one-sided-trial":
        accept = Step(
            "Or let these labels decide, though they may mislead:", f"dechurn review {model} --accept-one-sided"
        )
        return [*_labelling(model), accept]
    champion = outcome.anchor_version
    keep = Step(f"Keep version {champion}: do nothing, and no prediction changes.")
    remedies = _when_close(outcome) if outcome.ground == "too-close" else _REMEDIES.get(outcome.ground or "", [])
    run = (outcome.candidate_run or outcome.run_id or "")[:8]
    why = "if you accept the harm" if outcome.decision == "rejected" else "if you want the change without proof"
    promote = Step(
        "Put the candidate in use:" if outcome.ground == "never" or not champion else f"Promote it anyway, {why}:",
        f"dechurn promote {model}" + f" --run {run}" * bool(run),
    )
    if outcome.ground == "broken-data":
        return remedies
    return [*[keep] * bool(champion), *remedies, promote]


def worth_more_labels(metrics: Metrics) -> bool:
    """Whether they would likely favour the new model, in a number that could be had."""
    return metrics["p_value"] is not None and bool(metrics["p_value"] <= PROMISING)


def _when_close(outcome: Outcome) -> list[Step]:
    if not worth_more_labels(outcome.metrics):
        return [_IMPROVE, _ROUTINE]
    needed = outcome.metrics.get("more_rows_needed")
    rows = f"about {needed:,} more labelled rows" if needed else "more labelled rows"
    rows = "a larger pool" if outcome.metrics.get("labels") else rows
    return [Step(f"The new model is ahead, so test it on {rows}. Train again with:", "--eval FILE"), _ROUTINE]


def _labelling(model: str) -> list[Step]:
    return [
        Step("Export a random sample of the rows in dispute:", f"dechurn diffs {model} --output sheet.csv"),
        Step("Fill in each row's true outcome, from the top, and hand it back:", f"dechurn review sheet.csv {model}"),
    ]


def _after_change(outcome: Outcome, model: str) -> list[Step]:
    use = f"dechurn predict FILE {model} --output predictions.csv"
    if outcome.decision == "rolled-back":
        return [Step("Restart whatever serves the champion, so that it loads this version.")]
    if not outcome.anchor_version:
        retrain = Step("When new data arrives, retrain from it:", f"dechurn train FILE {model}")
        return [Step(f"Predict with version {outcome.version}:", use), retrain]
    back = f"dechurn rollback {model} --to {outcome.anchor_version}"
    if parted(outcome.reason)[1]:
        return [Step("If you cannot accept the warning, go back:", back), Step("Otherwise, predict as usual:", use)]
    return [
        Step(
            f"Restart whatever serves the champion. What loads it now gets version {outcome.version}, as this does:",
            use,
        ),
        Step(f"To go back to version {outcome.anchor_version}:", back),
    ]


def _after_skip(reason: str, model: str) -> list[Step]:
    if AWAITS_LABELS in reason:
        return [*_labelling(model), Step("Or drop that trial, and train again with:", "--force")]
    if DECIDED in reason:
        return [Step("See what was decided:", f"dechurn history {model}")]
    return [
        Step("Nothing is needed. Train again when the data or the settings have changed."),
        Step("To train on the same ones anyway, add:", "--force"),
    ]


def describe_steps(steps: Sequence[Step]) -> str:
    lines = (f"  - {step.text}\n{indent(step.command, ' ' * 6)}".rstrip() for step in steps)
    return "\n".join(["What to do next:", *lines])
