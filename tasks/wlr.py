"""Test whether the changes are wins."""

from churn_core.config import ReviewSettings
from churn_core.evidence.paired import TestResult
from churn_core.evidence.sheets import read_answers
from churn_core.evidence.trial import Trial
from churn_core.findings import Finding, note
from churn_core.run.stages import paired_test
from churn_core.tables.sources import display_name
from churn_core.tasks.base import step

run_wlr_test = step("test-wlr")(paired_test)


@step("read-labels")
def read_sheet(trial: Trial, settings: ReviewSettings) -> tuple[Trial, list[Finding]]:
    if settings.accept_one_sided:
        trial = trial.on_terms(accept_one_sided=True)
    if settings.file is None:
        return trial, []
    answers, notes = read_answers(trial, settings.file, settings)
    updated = trial.with_answers(answers)
    if updated.answers.equals(trial.answers):
        notes.append(note("no-new-label", table=display_name(settings.file)))
    return updated, notes


@step("test-wlr-on-sample")
def run_trial_test(trial: Trial, closing: bool) -> TestResult:
    return trial.test(closing)
