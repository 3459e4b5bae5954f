"""Record a decision in MLflow, and announce it in Prefect."""

import re

from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event

from churn_core.outcome import Outcome
from churn_core.report.text import describe
from churn_core.run.attempt import Attempt
from churn_core.run.inputs import RunInputs
from churn_core.tasks.base import step
from churn_core.tasks.store.packaging import log_model, log_records
from churn_core.tasks.store.registry import Registry
from churn_core.tasks.store.runs import Run
from churn_core.tasks.store.trials import save_trial


@step("log-model", stage="Logging to MLflow")
def log_candidate(run: Run, result: Attempt, inputs: RunInputs, seed: int) -> None:
    """Every candidate stays in its run, promoted or not."""
    candidate, stored = result.candidate, result.successor
    run.log_chains(result.traces, seed)
    run.log(anchor_conversion=candidate.conversion, operator=candidate.operator if candidate.champion else None)
    if result.judged:
        run.log(eval_sketch=result.judged.rows, said=result.judged.said)
    if result.trial:
        save_trial(run, result.trial)
    log_records(run, stored, inputs.train.view())
    log_model(run, stored.model, stored.card, inputs.train.view(), stored.learner)


@step("publish")
def publish(registry: Registry, run: Run, outcome: Outcome, source_run: str | None = None) -> Outcome:
    """Record the decision. A promotion registers the model of `source_run`, by default this run's."""
    run.log(metrics=outcome.metrics, metric=outcome.metric, positive=outcome.positive)
    if outcome.promotes:
        return registry.promote(run, outcome, source_run or run.id)
    run.conclude(outcome)
    return outcome


def announce(outcome: Outcome) -> None:
    """Show the verdict as an artifact, and emit `dechurn.model.DECISION` for automations.

    It is not a task, so that both belong to the flow run itself.
    """
    text = describe(outcome)
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])  # users' text stays text
    slug = re.sub("[^a-z0-9]+", "-", outcome.model.lower())
    create_markdown_artifact(f"{fence}\n{text}\n{fence}", key=f"verdict-{slug}", description=outcome.decision)
    resource = {"prefect.resource.id": f"dechurn.model.{outcome.model}", "prefect.resource.name": outcome.model}
    emit_event(f"dechurn.model.{outcome.decision}", resource, payload=outcome.model_dump(mode="json"))
