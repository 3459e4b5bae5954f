"""Put a candidate's evaluation through the guardrails and the win-loss test."""

from dataclasses import dataclass

from churn_core.config import GateOptions, TrainSettings
from churn_core.errors import InputError, listed
from churn_core.evidence.comparison import shared_classes
from churn_core.evidence.evaluation import Evaluation
from churn_core.evidence.gate import Verdict, decide
from churn_core.evidence.guardrails import SEGMENT, check_limits, check_segments, undecided_note
from churn_core.evidence.segments import segment_names
from churn_core.evidence.significance import share_interval
from churn_core.evidence.trial import FEATURE, Terms, Trial, sample_order
from churn_core.evidence.weighing import NEGLIGIBLE_UNLABELLED, votes_of, weigh_once
from churn_core.outcome import Check
from churn_core.tables.schema import match_columns


@dataclass(frozen=True, eq=False)
class Judgement:
    verdict: Verdict
    checks: list[Check]
    metrics: dict[str, float]
    notes: list[str]
    trial: Trial | None = None  # when labels are needed


def judge(
    evaluation: Evaluation, classes: list[object], settings: TrainSettings, pinned: Check | None = None
) -> Judgement:
    """A labelled evaluation gets the paper's test. A partly labelled one starts the anytime-valid test."""
    frame, comparison = evaluation.rows.frame, evaluation.anchored
    names = shared_classes(comparison.classes, classes)  # a rare class may be absent from these rows
    segments = match_columns(settings.segment, frame).values()
    rows = evaluation.table.assign(**{SEGMENT + name: segment_names(frame[name]).to_numpy() for name in segments})
    checks = [*check_limits(rows, names, settings), *check_segments(rows), *filter(None, [pinned])]
    notes = undecided_note(checks)
    flipped = (rows["old"] != rows["new"]).to_numpy()
    diffs, groups = rows[flipped], frame[settings.group][flipped] if settings.group else None

    if diffs["label"].isna().sum() <= NEGLIGIBLE_UNLABELLED * len(diffs):
        evidence = weigh_once(votes_of(diffs), comparison.labelled or comparison.rows, settings.margin, groups)
        figures = {
            "group_wins": evidence.votes.wins,
            "group_losses": evidence.votes.losses,
            "p_value": evidence.p_better,
        }
        return Judgement(decide(evidence, settings.promote, checks), checks, figures if settings.group else {}, notes)

    if len(repeated := diffs["id"][diffs["id"].duplicated()]):
        raise InputError(
            f"{evaluation.rows.name} repeats the id {listed(repeated.unique())}, so labels could not be matched.",
            "Give each row its own id. For rows that belong together, use --group.",
        )
    shown = {FEATURE + name: frame[name].array[flipped] for name in evaluation.shown_columns}
    terms = Terms(
        id_column=evaluation.id_column,
        target=settings.target,
        classes=list(names),
        churn=share_interval(comparison.diffs, comparison.rows)[1],
        gate=GateOptions(**settings.model_dump(include=set(GateOptions.model_fields))),
    )
    trial = Trial.begin(terms, sample_order(diffs.assign(**shown), groups, settings.seed))
    evidence = trial.evidence()
    verdict = decide(evidence, settings.promote, checks)
    pending = trial if verdict.decision == "needs-labels" else None
    return Judgement(
        verdict,
        checks,
        {"p_value": evidence.p_better} if comparison.labelled else {},
        notes + trial.cautions(),
        pending,
    )


def judge_trial(trial: Trial, closing: bool) -> Judgement:
    """Limits that need no labels were checked when the trial began; segments are checked before a promotion."""
    evidence, promote = trial.evidence(closing), trial.terms.gate.promote
    verdict, checks = decide(evidence, promote), []
    if verdict.decision == "promoted":
        checks = list(check_segments(trial.labelled))
        verdict = decide(evidence, promote, checks)
    votes = evidence.votes
    metrics = {
        "wins": votes.wins,
        "losses": votes.losses,
        "wlr": votes.wlr,
        "p_win": votes.p_win,
        "p_value": float("nan") if trial.fixed_size and len(trial.unanswered) else evidence.p_better,
        "labels": len(trial.labelled),
    }
    return Judgement(verdict, checks, metrics, undecided_note(checks) + trial.cautions())
