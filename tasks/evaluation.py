"""Inspect the data, measure churn, check it against the guardrails, and sample the diffs that need labels."""

from churn_core.run import evaluation, inspection, measuring, refit
from churn_core.tasks.base import step

evaluate_churn = step("evaluate-churn", stage="Evaluating")(measuring.measure_churn)
check_guardrails = step("check-guardrails")(evaluation.check_guardrails)
sample_diffs = step("sample-diffs")(evaluation.begin_trial)
inspect_data = step("inspect-data")(inspection.inspect)
check_refit = step("check-refit")(refit.check_refit)
