"""Make a verdict describe the version that ships, when that is the candidate's refit.

The refit has trained on the evaluation rows. So the figures that need labels stay those of the candidate that was
tested, and all others become the refit's, measured against the served champion.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from churn_core.evidence.comparison import Comparison
from churn_core.findings import Finding, finding
from churn_core.method.build import Candidate
from churn_core.outcome import Check
from churn_core.run.plan import Plan
from churn_core.run.refit import Refit, fit_all
from churn_core.run.stages import Stages

_ALSO_AS_TESTED = (
    *("churn", "diffs", "flag_rate", "anchor_flag_rate", "plain_churn", "plain_flag_rate", "threshold"),
    *("grade_churn", "plain_grade_churn"),
)
_WITHOUT_LABELS = (
    *_ALSO_AS_TESTED,
    *("churn_low", "churn_high", "churn_ratio", "policy_churn", "total_churn", "served_flag_rate"),
    *("score_shift", "score_shift_p99", "score_shift_max", "plain_score_shift", "top_overlap", "score_psi"),
    *(f"{of}grade_churn_by_{steps}" for of in ("", "plain_") for steps in ("one", "more")),
    "total_grade_churn",
)


def refit_of(plan: Plan, passed: Candidate, tested: Comparison, stages: Stages) -> tuple[Refit | None, list[Finding]]:
    """Return the refit to ship, if any, and warnings.

    A refit that fails a check is dropped with a warning, and the candidate ships as it was tested.
    """
    if not (plan.settings.refits and len(plan.inputs.evaluation)):
        return None, []
    built = fit_all(plan.inputs, passed, plan.recipe, stages)
    refit = stages.check_refit(plan.inputs, passed, built, tested, plan.settings)
    return (None, [finding("refit-dropped", refit.objection)]) if refit.objection else (refit, [])


def as_shipped(tested: Mapping[str, Any], shipped: Mapping[str, Any]) -> dict[str, Any]:
    """Merge the metrics of the tested pair of models with the label-free metrics of the pair that users will see."""
    kept = {f"tested_{name}": tested[name] for name in _ALSO_AS_TESTED if name in tested and name in shipped}
    return {**tested, **kept, **{name: shipped[name] for name in _WITHOUT_LABELS if name in shipped}}


def refit_figures(refit: Refit, plan: Plan) -> dict[str, Any]:
    rows = refit.built.data.rows_fitted or len(plan.inputs.table)
    cutoff, figures = refit.built.model.cutoff, {"refit_rows": rows, "refit_distance": refit.distance}
    figures |= {"refit_churn": (refit.comparison.served or refit.comparison).churn} if plan.inputs.anchor else {}
    return figures | ({"refit_threshold": cutoff.threshold} if cutoff else {})


def shipped_scores(tested: dict[str, Any] | None, shipped: Comparison) -> dict[str, Any] | None:
    """Return the score tables with the shipped model's churn by cut-off. Calibration needs labels, so it is kept."""
    return tested | {"cutoffs": shipped.shifts.tables()["cutoffs"]} if tested and shipped.shifts else tested


def shipped_checks(tested: Sequence[Check], refit: Refit) -> list[Check]:
    by_labels = [check for check in tested if check.needs_labels]
    return [*(check for check in refit.checks if not check.needs_labels), *by_labels]
