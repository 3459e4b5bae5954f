"""The stages of a run, in this process. The flow's subclass runs each as a Prefect task."""

from churn_core.evidence.comparison import Comparison
from churn_core.evidence.paired import TestResult
from churn_core.evidence.trial import Trial
from churn_core.method.steps import Steps
from churn_core.run import guardrails, model_comparison, table_inspection
from churn_core.run.refit import check_refit
from churn_core.run.trial_start import begin_trial


def paired_test(comparison: Comparison, trial: Trial | None, margin: float) -> TestResult:
    """Run the metric's paired test or, for a trial that is still collecting labels, the anytime-valid test."""
    return trial.test() if trial else comparison.test(margin)


class Stages(Steps):
    reports = True  # if False, a retrain's chains run only when they could change the decision

    inspect = staticmethod(table_inspection.inspect)
    measure = staticmethod(model_comparison.measure_churn)
    check_guardrails = staticmethod(guardrails.check_guardrails)
    sample_diffs = staticmethod(begin_trial)
    test = staticmethod(paired_test)
    check_refit = staticmethod(check_refit)
