"""Record a decision in MLflow, and announce it in Prefect."""

import re
from collections.abc import Mapping

from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.events import emit_event
from prefect.runtime import flow_run
from prefect.settings import get_current_settings
from pydantic import BaseModel

from churn_core.addresses import local_ui, public_url
from churn_core.config import home
from churn_core.errors import DechurnError
from churn_core.findings import note
from churn_core.outcome import Outcome
from churn_core.registry.archiving import archive_finished
from churn_core.registry.connection import open_store
from churn_core.registry.ledger import Entry
from churn_core.registry.links import pages_of
from churn_core.registry.packaging import log_model, log_records
from churn_core.registry.parameters import resulting_parameters
from churn_core.registry.registered_model import Registry
from churn_core.registry.runs import Run
from churn_core.registry.state import RegistryState
from churn_core.registry.transaction import RegistryTransaction
from churn_core.registry.trials import save_trial
from churn_core.registry.version_pages import show_versions
from churn_core.report import markdown
from churn_core.report.summary import headline
from churn_core.report.wording import in_words, with_notes
from churn_core.run.attempt import Attempt
from churn_core.run.plan import Plan
from churn_core.tasks.base import step


@step("log-model", stage="Logging to MLflow")
def log_candidate(
    registry: Registry, run: Run, plan: Plan, result: Attempt, more: Mapping[str, BaseModel | None]
) -> None:
    """Log the candidate, its chains, its records and `more` of those, whether or not it will be promoted."""
    candidate, stored, inputs = result.candidate, result.successor, plan.inputs
    run.log_chains(result.traces, plan.settings.seed)
    run.log(
        params=resulting_parameters(plan, result),
        anchor_conversion=candidate.conversion and in_words(candidate.conversion).text,
        operator=candidate.operator if candidate.champion else None,
    )
    if result.judged:
        run.log(eval_sketch=result.judged.rows, predictions_digest=result.judged.predictions_digest)
    records = registry.records(run.id)
    if result.trial:
        save_trial(records, result.trial)
        run.log(trial=run.id)
    log_records(records, stored, inputs.train.view(), more)
    log_model(run, stored, inputs.train.view())


@step("publish")
def publish(
    transaction: RegistryTransaction,
    run: Run,
    outcome: Outcome,
    seen: RegistryState | None = None,
    source: Entry | None = None,
) -> Outcome:
    """Record the decision and carry it out, with the arguments of `RegistryTransaction.decide`."""
    run.log_metrics(outcome.metrics, final=outcome.decision != "needs-labels")
    run.log(metric=outcome.metric, positive=outcome.positive, prefect_url=_flow_run_page())
    return transaction.decide(run, outcome, seen, source)


def _flow_run_page() -> str | None:
    settings = get_current_settings()
    # The home's UI may have moved to another port since this process began. Without v2, links open Prefect's older UI.
    ui = f"{local_ui('prefect')}/v2" if settings.home == home() / "prefect" else settings.ui_url
    return f"{public_url(ui).removesuffix('/api')}/runs/flow-run/{flow_run.id}" if ui and flow_run.id else None


def show_in_mlflow(outcome: Outcome) -> tuple[Outcome, dict[str, str]]:
    """Update the model's pages in MLflow and archive old decisions. Return the outcome, and links to the pages.

    The decision is recorded by now, so a failure only adds a note.
    """
    try:
        with open_store() as store:
            show_versions(store, state := Registry(store, outcome.model).state())
            archive_finished(store, state)
            return outcome, pages_of(store, outcome)
    except (OSError, DechurnError) as error:
        cause = error.cause if isinstance(error, DechurnError) else str(error)
        return with_notes(outcome, note("pages-not-written", error=cause[:200])), {}


def announce(outcome: Outcome, links: Mapping[str, str]) -> None:
    """Show the verdict as an artifact, and emit `dechurn.model.DECISION` for automations.

    It is not a task, so that both belong to the flow run itself.
    """
    get_run_logger().info(f"{headline(outcome)} {outcome.reason}")
    text = markdown.verdict(outcome, links)
    create_markdown_artifact(text, key=_key("verdict", outcome.model), description=outcome.decision)
    resource = {"prefect.resource.id": f"dechurn.model.{outcome.model}", "prefect.resource.name": outcome.model}
    # An event may be sent on to other systems, so it leaves out the tables, which are large and name rows.
    payload = outcome.model_dump(mode="json", exclude={"impact"}) | {"next_steps": outcome.next_steps}
    payload |= {"headline": headline(outcome), "links": dict(links)}
    emit_event(f"dechurn.model.{outcome.decision}", resource, payload=payload)


def announce_advice(subject: str, advice: str, config: str) -> None:
    """Log a backtest's advice, and show it as a Prefect artifact."""
    get_run_logger().info(advice)
    text = f"### Advice\n\n{markdown.plain(advice)}\n\nFor your config file:\n\n{markdown.code(config)}"
    create_markdown_artifact(text, key=_key("advice", subject), description="The advice")


def _key(kind: str, subject: str) -> str:
    return f"{kind}-{re.sub('[^a-z0-9]+', '-', subject.lower())}"
