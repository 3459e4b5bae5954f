"""Check a run's candidate against the guardrails that its settings name."""

from churn_core.config import TrainSettings
from churn_core.evidence.comparison import Comparison, shared_classes
from churn_core.evidence.guardrails import check_grades, check_limits, check_pinned, check_segments
from churn_core.outcome import Check
from churn_core.run.inputs import RunInputs
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.names import class_codes


def all_classes(inputs: RunInputs, comparison: Comparison, settings: TrainSettings) -> tuple[str, ...]:
    """Return the classes of both models and of the comparison. The evaluation rows alone may lack a rare one."""
    return shared_classes(comparison.classes, inputs.classes, exact=settings.exact_labels)


def check_guardrails(
    inputs: RunInputs, comparison: Comparison, candidate: Classifier, settings: TrainSettings
) -> list[Check]:
    """Check the limits on flips and grades, the segments and the rows that must not flip.

    Limits count every flip that users would see, including those caused by a new cut-off or new grades.
    """
    rows = (comparison.served or comparison).table
    checks = [
        *check_limits(rows, all_classes(inputs, comparison, settings), settings),
        *check_grades(comparison, settings),
    ]
    checks += check_segments(comparison)
    if inputs.pinned and inputs.resolved_policy.served:
        old, new = (model.predict(inputs.pinned.view()) for model in (inputs.resolved_policy.served, candidate))
        classes = shared_classes(old, new, exact=settings.exact_labels)
        checks.append(
            check_pinned(inputs.pinned.ids(settings.id), class_codes(old, classes) != class_codes(new, classes))
        )
    return checks
