"""Measure churn, and test whether the changes are wins."""

from churn_core.config import ReviewSettings, TrainSettings
from churn_core.evidence.comparison import shared_classes
from churn_core.evidence.evaluation import Evaluation
from churn_core.evidence.guardrails import check_pinned
from churn_core.evidence.judging import Judgement, judge, judge_trial
from churn_core.evidence.sheets import read_answers
from churn_core.evidence.trial import Trial
from churn_core.method.prepared import Prepared
from churn_core.models.model import Classifier
from churn_core.progress import progress
from churn_core.tables.labels import class_codes
from churn_core.tasks.base import step


@step("evaluate-churn")
def evaluate_churn(prepared: Prepared, candidate: Classifier, plain: Classifier) -> Evaluation:
    progress().stage("Evaluating")
    rows, card = prepared.evaluation, prepared.card
    before = prepared.anchor.predict(rows.frame) if prepared.anchor else None
    shown = [name for name in rows.frame if name in prepared.features]
    return Evaluation(rows, candidate.predict(rows.frame), plain.predict(rows.frame), before, card.id, shown)


@step("test-wlr")
def run_wlr_test(
    prepared: Prepared, evaluation: Evaluation, candidate: Classifier, settings: TrainSettings
) -> Judgement:
    pinned = None
    if prepared.pinned and prepared.anchor:
        old, new = (model.predict(prepared.pinned.frame) for model in (prepared.anchor, candidate))
        classes = shared_classes(old, new)
        pinned = check_pinned(prepared.pinned.ids(settings.id), class_codes(old, classes) != class_codes(new, classes))
    return judge(evaluation, prepared.classes, settings, pinned)


@step("read-labels")
def read_sheet(trial: Trial, settings: ReviewSettings) -> tuple[Trial, list[str]]:
    if settings.file is None:
        return trial, []
    answers, notes = read_answers(trial, settings.file, settings)
    updated = trial.with_answers(answers)
    if updated.answers.equals(trial.answers):
        notes.append(f"{settings.file} brings no new label.")
    return updated, notes


@step("test-wlr-on-sample")
def run_trial_test(trial: Trial, closing: bool) -> Judgement:
    return judge_trial(trial, closing)
