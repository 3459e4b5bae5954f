"""Inspect the data, measure churn and its impact, check the guardrails, and sample the diffs that need labels."""

from churn_core.run import guardrails, impact, model_comparison, refit, table_inspection
from churn_core.run.trial_start import begin_trial
from churn_core.tasks.base import step

evaluate_churn = step("evaluate-churn", stage="Evaluating")(model_comparison.measure_churn)
check_guardrails = step("check-guardrails")(guardrails.check_guardrails)
sample_diffs = step("sample-diffs")(begin_trial)
inspect_data = step("inspect-data")(table_inspection.inspect)
measure_impact = step("measure-impact", stage="Finding who is affected, and why")(impact.with_impact)
check_refit = step("check-refit")(refit.check_refit)
