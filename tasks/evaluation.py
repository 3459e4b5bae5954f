"""Measure churn, and test whether the changes are wins."""

from churn_core.config import TrainSettings
from churn_core.evidence.evaluation import Evaluation
from churn_core.evidence.gate import Verdict, decide
from churn_core.models.model import Classifier
from churn_core.progress import progress
from churn_core.tables.examples import Examples
from churn_core.tasks.base import step


@step("evaluate-churn")
def evaluate_churn(rows: Examples, candidate: Classifier, plain: Classifier, champion: Classifier | None) -> Evaluation:
    progress().stage("Evaluating")
    before = champion.predict(rows.frame) if champion else None
    return Evaluation(rows, candidate.predict(rows.frame), plain.predict(rows.frame), before)


@step("test-wlr")
def run_wlr_test(evaluation: Evaluation, settings: TrainSettings) -> Verdict:
    return decide(evaluation.anchored.win_loss, settings.promote)
