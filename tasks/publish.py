"""Record a decision in MLflow, and announce it in Prefect."""

import re

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event

from churn_core.outcome import Outcome
from churn_core.report.summary import headline
from churn_core.run.attempt import Attempt
from churn_core.run.inputs import RunInputs
from churn_core.tasks import markdown
from churn_core.tasks.base import step
from churn_core.tasks.store.deciding import Desk
from churn_core.tasks.store.ledger import Entry
from churn_core.tasks.store.packaging import log_model, log_records
from churn_core.tasks.store.registry import Registry
from churn_core.tasks.store.runs import Run
from churn_core.tasks.store.standing import Standing
from churn_core.tasks.store.trials import save_trial


@step("log-model", stage="Logging to MLflow")
def log_candidate(registry: Registry, run: Run, result: Attempt, inputs: RunInputs, seed: int) -> None:
    """Every candidate stays in its run, promoted or not."""
    candidate, stored = result.candidate, result.successor
    run.log_chains(result.traces, seed)
    run.log(anchor_conversion=candidate.conversion, operator=candidate.operator if candidate.champion else None)
    if result.judged:
        run.log(eval_sketch=result.judged.rows, said=result.judged.said)
    records = registry.records(run.id)
    if result.trial:
        save_trial(records, result.trial)
        run.log(trial=run.id)
    log_records(records, stored, inputs.train.view())
    log_model(run, stored.model, stored.card, inputs.train.view(), stored.learner)


@step("publish")
def publish(
    desk: Desk, run: Run, outcome: Outcome, seen: Standing | None = None, source: Entry | None = None
) -> Outcome:
    """Record the decision and carry it out, with the arguments of `Desk.decide`."""
    run.log(metrics=outcome.metrics, metric=outcome.metric, positive=outcome.positive)
    return desk.decide(run, outcome, seen, source)


def announce(outcome: Outcome) -> None:
    """Show the verdict as an artifact, and emit `dechurn.model.DECISION` for automations.

    It is not a task, so that both belong to the flow run itself.
    """
    get_run_logger().info(f"{headline(outcome)} {outcome.reason}")
    create_markdown_artifact(markdown.verdict(outcome), key=_key("verdict", outcome.model), description="The verdict")
    resource = {"prefect.resource.id": f"dechurn.model.{outcome.model}", "prefect.resource.name": outcome.model}
    emit_event(f"dechurn.model.{outcome.decision}", resource, payload=outcome.model_dump(mode="json"))


def announce_advice(subject: str, advice: str, config: str) -> None:
    """A backtest's."""
    get_run_logger().info(advice)
    text = f"### Advice\n\n{markdown.plain(advice)}\n\nFor your config file:\n\n{markdown.code(config)}"
    create_markdown_artifact(text, key=_key("advice", subject), description="The advice")


def _key(kind: str, subject: str) -> str:
    return f"{kind}-{re.sub('[^a-z0-9]+', '-', subject.lower())}"
