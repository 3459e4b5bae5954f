"""What to do next, after each kind of decision."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from textwrap import indent

from churn_core.findings import Finding
from churn_core.outcome import Outcome
from churn_core.report.summary import APPROVED, NOT_APPROVED, Metrics

PROMISING = 0.16  # a p-value: a lead of one standard error, which about ten times the labels would prove


@dataclass(frozen=True)
class Step:
    """A suggested action, with its shell command and, if there is one, its Python equivalent."""

    text: str
    command: str = ""
    python: str = ""


def _flag(text: str, name: str) -> Step:
    return Step(text, f"--{name}", f"{name.replace('-', '_')}=True")


def _gate(text: str, rule: str) -> Step:
    return Step(text, f"--promote {rule}", f"promote={rule!r}")


def _call(text: str, verb: str, model: str, **options: str | int | None) -> Step:
    given = {name: value for name, value in {"model": model, **options}.items() if value}
    flags = " ".join(f"--{name} {shlex.quote(str(value))}" for name, value in given.items())
    keywords = ", ".join(f"{name}={value!r}" for name, value in given.items())
    return Step(text, f"dechurn {verb} {flags}", f"churn_core.{verb}({keywords})")


_ROUTINE = _gate("If this is a routine retrain, which need not prove a gain, train again with:", "unless-worse")
_EXPORT = "If you serve a file, export it again."
_IMPROVE = Step("Improve the candidate: train again with more rows, new features or another learner.")
_EVAL = "--eval FILE", "eval=frame"
_FRESH_ROWS = Step("Test on new rows that have labels. Train again with:", *_EVAL)
_REMEDIES = {
    "worse": [Step("Look for a fault in the new data or settings, and train again.")],
    "guardrail": [Step("See which rows break the limit. Mend the cause, or change the limit, and train again.")],
    "broken-data": [
        Step("Mend the data, as the reason says, and train again."),
        _gate("If the change in the data is meant, train once with:", "always"),
    ],
    "recall-collapse": [
        Step("Look for a change in the labels, the class weights or the learner, and train again."),
        Step(
            "If you can accept a lower recall, set its floor. Train again with:",
            "--min-recall CLASS=SHARE",
            "min_recall={name: share}",
        ),
    ],
    "costlier": [Step("Make cost the deciding metric. Train again with:", "--metric cost", "metric='cost'")],
    "lost-feature": [
        Step("If the column has a new name, train again with:", "--rename OLD=NEW", "rename={old: new}"),
        Step("If the model is to do without it, train again with:", "--drop COLUMN", "drop=[column]"),
    ],
    "lost-class": [
        Step("Put that class's rows back, and train again."),
        _gate("If it is gone for good, train once with:", "always"),
    ],
    "immature-labels": [
        Step("Say how long an outcome takes to show. Retrains inherit it:", "--mature-after 90d", "mature_after='90d'"),
        Step("If every label is final, and the fall is real, train again with:", "--mature-after 0", "mature_after=0"),
    ],
    "no-fair-test": [
        Step("Test on rows that neither model has trained on. Train again with:", *_EVAL),
        Step("Or adopt the model again, with --trained-on TABLE or --trained-until TIME to say what it trained on."),
    ],
    "one-class": [Step("Check the labels, or test on rows of every class. Train again with:", *_EVAL)],
    "held-back-gain": [Step("To take the whole gain, train once with:", "--operator none", "operator='none'")],
    "untested-refit": [Step("Train again once there are more new rows, so that the candidate learns from some.")],
    "one-sided": [
        Step("Get labels for a random sample of all rows, whatever the champion said of them, and train again."),
        _flag("Or let these labels decide, though they may mislead. Train again with:", "accept-one-sided"),
    ],
    "doubt": [Step("Check what the reason names. If that is a fault, mend it and train again.")],
    "few-labels": [_FRESH_ROWS],
    "no-new-rows": [Step("Train again once there are new rows, with labels that are mature."), _FRESH_ROWS],
    "untestable": [Step("Train again with what the reason says is lacking.")],
    "repeated-try": [_FRESH_ROWS],
    "margin": [_FRESH_ROWS, Step("If you can accept a larger loss, train again with:", "--margin LOSS", "margin=loss")],
    "no-change": [_IMPROVE],
}


def next_steps(outcome: Outcome) -> list[Step]:
    """Return what the user can do after an outcome, the likeliest choice first."""
    model = outcome.model
    if outcome.decision == "skipped":
        return _after_skip(outcome.findings[0], model)
    if outcome.decision == "awaiting-approval":
        return _deciding(
            model,
            (outcome.candidate_run or outcome.run_id or "")[:8],
            bool(outcome.anchor_version),
            outcome.candidate_version,
        )
    if outcome.ground == NOT_APPROVED:
        return [Step("Mend what the reason names, and train again. The same data and settings will be skipped.")]
    if outcome.version:
        return _after_change(outcome, model)
    if outcome.decision == "needs-labels":
        return _labelling(model)
    if outcome.ground == "one-sided-trial":
        accept = Step(
            "Or let these labels decide, though they may mislead:",
            f"dechurn review --model {shlex.quote(model)} --accept-one-sided",
            f"churn_core.review(model={model!r}, accept_one_sided=True)",
        )
        return [*_labelling(model), accept]
    champion = outcome.anchor_version
    keep = Step(f"Keep version {champion}: do nothing, and no prediction changes.")
    remedies = _when_close(outcome) if outcome.ground == "too-close" else _REMEDIES.get(outcome.ground or "", [])
    run = (outcome.candidate_run or outcome.run_id or "")[:8]
    why = "if you accept the harm" if outcome.decision == "rejected" else "if you want the change without proof"
    how = "Put the candidate in use:" if outcome.ground == "never" or not champion else f"Promote it anyway, {why}:"
    how = "Or take the smaller gain, with fewer changes:" if outcome.ground == "held-back-gain" else how
    if outcome.ground in ("broken-data", "immature-labels", "no-new-rows"):
        return remedies
    return [*[keep] * bool(champion), *remedies, _call(how, "promote", model, run=run)]


def worth_more_labels(metrics: Metrics) -> bool:
    """Return whether a realistic number of further labels would probably prove the new model better."""
    return metrics["p_value"] is not None and bool(metrics["p_value"] <= PROMISING)


def _when_close(outcome: Outcome) -> list[Step]:
    if not worth_more_labels(outcome.metrics):
        return [_IMPROVE, _ROUTINE]
    needed = outcome.metrics.get("more_rows_needed")
    rows = f"about {needed:,} more labelled rows" if needed else "more labelled rows"
    rows = "a larger pool" if outcome.metrics.get("labels") else rows
    return [Step(f"The new model is ahead, so test it on {rows}. Train again with:", *_EVAL), _ROUTINE]


def _labelling(model: str) -> list[Step]:
    return [
        Step(
            "Export a random sample of the rows in dispute:",
            f"dechurn diffs --model {shlex.quote(model)} --output sheet.csv",
            f"sheet = churn_core.diffs({model!r})",
        ),
        Step(
            "Fill in each row's true outcome, from the top, and hand it back:",
            f"dechurn review sheet.csv --model {shlex.quote(model)}",
            f"churn_core.review(sheet, model={model!r})",
        ),
    ]


def _deciding(model: str, run: str, has_champion: bool, version: int | None) -> list[Step]:
    named = f"--model {shlex.quote(model)}"
    compare = f"dechurn compare champion candidate {named} --data FILE"
    predict = f"dechurn predict FILE {named} --version candidate --output shadow.csv"
    number = f" as version {version}" if version else ""
    return [
        Step("Try it on live rows:", compare if has_champion else predict),
        _call(f"Approve it{number}, adding --by NAME and --reason TEXT for the record:", "approve", model, run=run),
        _call("Or reject it:", "reject", model, run=run),
    ]


def _after_change(outcome: Outcome, model: str) -> list[Step]:
    named = f"--model {shlex.quote(model)}"
    use = f"dechurn predict FILE {named} --output predictions.csv", f"churn_core.load({model!r}).predict(frame)"
    if outcome.decision == "rolled-back":
        return [Step(f"Restart whatever serves the champion, so that it loads this version. {_EXPORT}")]
    if outcome.decision == "launched" or (outcome.version == 1 and not outcome.anchor_version):
        retrain = f"dechurn train FILE {named}", f"churn_core.train(frame, model={model!r})"
        if outcome.decision == "adopted":
            retrain = _first_retrain(outcome)
        if cluster := next((each for each in outcome.findings if each.code == "trained-on-cluster"), None):
            rows = cluster.figures.get("sample_rows")
            flag, keyword = (f" --sample-rows {rows}", f", sample_rows={rows}") if rows else ("", "")
            retrain = (
                f"dechurn train FOLDER {named} --dask-address ADDRESS{flag}",
                f"churn_core.train(folder, model={model!r}, dask_address=address{keyword})",
            )
        return [
            Step(f"Predict with version {outcome.version}:", *use),
            Step("When new data arrives, retrain from it:", *retrain),
        ]
    restart = f"whatever serves the champion. {_EXPORT} What loads it now gets version {outcome.version}, as this does:"
    if not outcome.anchor_version:  # it was unclear which version was the champion
        return [Step(f"Restart {restart}", *use)]
    back = partial(_call, verb="rollback", model=model, to=outcome.anchor_version)
    if outcome.warnings and outcome.ground != APPROVED:
        return [back("If you cannot accept the warning, go back:"), Step(f"Otherwise, restart {restart}", *use)]
    return [Step(f"Restart {restart}", *use), back(f"To go back to version {outcome.anchor_version}:")]


def _first_retrain(adoption: Outcome) -> tuple[str, str]:
    """An adopted model does not name its label, and needs fresh rows to be tested on unless its own are known."""
    unknown = any(each.code == "training-rows-unknown" for each in adoption.findings)
    flag, keyword = (" --eval FRESH_ROWS", ", eval=fresh_rows") if unknown else ("", "")
    return (
        f"dechurn train FILE --model {shlex.quote(adoption.model)} --target LABEL{flag}",
        f"churn_core.train(frame, model={adoption.model!r}, target=label{keyword})",
    )


def _after_skip(reason: Finding, model: str) -> list[Step]:
    if (code := reason.code) == "approval-pending":
        page = Step(
            "Read that candidate's page:", f"dechurn report --model {shlex.quote(model)} --output candidate.html"
        )
        answers = _deciding(model, reason.figures["run"], False, reason.figures.get("version"))[1:]
        return [page, *answers, _flag("Or replace it, and train again with:", "force")]
    if code == "trial-pending":
        return [*_labelling(model), _flag("Or drop that trial, and train again with:", "force")]
    if code == "trial-decided":
        return [Step("See what was decided:", f"dechurn history --model {shlex.quote(model)}")]
    return [
        Step("Nothing is needed. Train again when the data or the settings have changed."),
        _flag("To train on the same ones anyway, add:", "force"),
    ]


def describe_steps(steps: Sequence[Step]) -> str:
    lines = (f"  - {step.text}\n{indent(step.command, ' ' * 6)}".rstrip() for step in steps)
    return "\n".join(["What to do next:", *lines])
