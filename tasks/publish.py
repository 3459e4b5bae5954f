"""Record a run in MLflow, and register its candidate if that earned it."""

from churn_core.method.preparation import Prepared
from churn_core.models.model import Classifier
from churn_core.outcome import Outcome
from churn_core.progress import progress
from churn_core.tasks.base import step
from churn_core.tasks.store.packaging import log_model
from churn_core.tasks.store.registry import Registry
from churn_core.tasks.store.runs import Run


@step("publish")
def publish(registry: Registry, run: Run, model: Classifier, prepared: Prepared, outcome: Outcome) -> Outcome:
    """Every candidate stays in its run; only a promoted one becomes a version."""
    progress().stage("Saving the model")
    run.log(metrics=outcome.metrics)
    uri = log_model(run, model, prepared.card, prepared.memory)
    if not outcome.promotes:
        run.conclude(outcome)
        return outcome
    return outcome.model_copy(update={"version": registry.promote(run, uri, outcome).version})
