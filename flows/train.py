"""The main flow: launch if there is no champion, else iterate."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any

from prefect import flow, get_run_logger
from prefect.runtime import flow_run
from pydantic import Field
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt

from churn_core.config import MAX_CHAINS, TrainSettings
from churn_core.errors import InputError
from churn_core.findings import Finding
from churn_core.flows.custom_run import with_overrides
from churn_core.flows.ending import finish
from churn_core.flows.naming import named, rename
from churn_core.flows.steps import TaskSteps
from churn_core.method.recipe import LAUNCH_CHAINS
from churn_core.outcome import DecisionRecord, Outcome
from churn_core.progress import progress
from churn_core.registry.approvals import requires_approval
from churn_core.registry.attempts import record_attempt
from churn_core.registry.connection import open_store
from churn_core.registry.history import label_delay_of, past_of
from churn_core.registry.loading import with_population
from churn_core.registry.parameters import planned_parameters
from churn_core.registry.records import EVIDENCE_FILE, SETTINGS_FILE
from churn_core.registry.registered_model import Registry
from churn_core.registry.runs import start_run
from churn_core.registry.transaction import StaleAnchor, begin_transaction
from churn_core.report.approval import Evidence
from churn_core.report.run_sections import model_sections, training_facts, training_sections
from churn_core.report.wording import notes_of, outcome_of
from churn_core.run.attempt import attempt
from churn_core.run.identity import candidate_key, digest, run_key
from churn_core.run.overrides import about_overrides
from churn_core.run.plan import Plan
from churn_core.run.recorded_settings import RecordedSettings
from churn_core.run.renaming import with_renames
from churn_core.run.settings import with_inherited_roles
from churn_core.settings_file import beside, load_settings
from churn_core.tasks.cache import ChainCache
from churn_core.tasks.evaluation import measure_impact
from churn_core.tasks.load import load_data, reason_to_skip, resolve_champion, resolve_learner
from churn_core.tasks.publish import log_candidate, publish
from churn_core.tasks.reporting import write_report

ATTEMPTS = 5
SCHEDULED_MODEL = "DECHURN_SCHEDULED_MODEL"
_Config = Annotated[str, Field(description="The TOML file of settings. Other paths are relative to it.")]
_Chains = Annotated[
    Annotated[int, Field(ge=0, le=MAX_CHAINS)] | None,
    Field(description=f"Chains to run. [the file's, else {LAUNCH_CHAINS}]"),
]


@flow(
    name="train",
    description="Train the next version of a model, and promote it if it earns that.",
    flow_run_name=named("train"),
    persist_result=False,
)
def train(settings: TrainSettings) -> Outcome:
    """Train the next version of a model, and promote it if it passes the gate.

    Parameters
    ----------
    settings : TrainSettings
        The flags of `dechurn train`. A model with no champion is launched. Otherwise it is retrained, anchored on
        its champion.

    Returns
    -------
    Outcome
        The decision, with its reason and figures. A candidate that is not promoted raises no error.

    Raises
    ------
    InputError
        If the table or a setting cannot be used.
    DechurnError
        If a server cannot be reached, or a stored version cannot be loaded.

    Examples
    --------
    >>> from churn_core.config import TrainSettings
    >>> from churn_core.deployments.running import local_services
    >>> from sklearn.datasets import load_breast_cancer
    >>> frame = load_breast_cancer(as_frame=True).frame
    >>> frame.to_csv("tumours.csv", index=False)
    >>> with local_services() as flows:
    ...     outcome = flows.train(TrainSettings(data="tumours.csv", target="target", model="biopsies", chains=0))
    >>> outcome.decision, outcome.version
    ('launched', 1)
    """
    with _attempt(settings.model, scheduled=False) as (registry, attempt_id):
        outcome = _train(registry, settings, attempt_id)
    return finish(outcome)


@flow(
    name="retrain",
    description="Train from a config file, which is read afresh at each run. "
    "Any setting given here overrides the file's.",
    flow_run_name=named("retrain"),
    persist_result=False,
)
@with_overrides
def retrain(config: _Config, chains: _Chains = None, **overrides: Any) -> Outcome:
    """Train from a config file, which is read afresh at each run. This is the flow that `dechurn schedule` serves.

    Parameters
    ----------
    config : str
        The path of the TOML file of settings. Other paths are relative to it.
    chains : int, optional
        How many chains to run. The default is the file's, or else 40, even if the model has a champion.
    **overrides
        Any field of `TrainSettings` except `model`. It overrides the file's value.

    Returns
    -------
    Outcome
        The decision, with its reason and figures. It is "skipped" if the data and settings are unchanged.

    Raises
    ------
    InputError
        If the config file, the table or a setting cannot be used.
    DechurnError
        If a server cannot be reached, or a stored version cannot be loaded.

    Examples
    --------
    >>> from pathlib import Path
    >>> from churn_core.deployments.running import local_services
    >>> from sklearn.datasets import load_breast_cancer
    >>> frame = load_breast_cancer(as_frame=True).frame
    >>> frame.to_csv("tumours.csv", index=False)
    >>> lines = ['data = "tumours.csv"', 'target = "target"', 'model = "nightly"']
    >>> size = Path("dechurn.toml").write_text("\\n".join(lines))
    >>> with local_services() as flows:
    ...     decisions = [flows.retrain("dechurn.toml", chains=0).decision for night in range(2)]
    >>> decisions
    ['launched', 'skipped']
    """
    try:
        given = {name: beside(config, name, value) for name, value in overrides.items()}
        settings = load_settings(TrainSettings, config, chains=chains, **given)
        notes = about_overrides(config, settings, {"chains": chains, **given})
    except InputError:
        if model := os.environ.get(SCHEDULED_MODEL):
            with _attempt(model, scheduled=True):  # so that the model's history counts the failure
                raise
        raise
    rename(settings.model)
    if notes:
        get_run_logger().info(" ".join(notes_of(notes)))
    with _attempt(settings.model, scheduled=True) as (registry, attempt_id):
        chains = LAUNCH_CHAINS if settings.chains is None else settings.chains
        outcome = _train(registry, settings.updated(chains=chains), attempt_id, notes)
    return finish(outcome)


@contextmanager
def _attempt(model: str, scheduled: bool) -> Iterator[tuple[Registry, str | None]]:
    with open_store() as store, record_attempt(registry := Registry(store, model), scheduled) as attempt_id:
        yield registry, attempt_id


def _train(
    registry: Registry, settings: TrainSettings, attempt_id: str | None, notes: Sequence[Finding] = ()
) -> Outcome:
    again = "Another command changed the model meanwhile; starting again from its champion."
    retrying = Retrying(
        retry=retry_if_exception_type(StaleAnchor),
        stop=stop_after_attempt(ATTEMPTS),
        before_sleep=lambda _: progress().say(again),
        reraise=True,
    )
    return retrying(_run, registry, settings, attempt_id, notes)


def _run(registry: Registry, settings: TrainSettings, attempt_id: str | None, notes: Sequence[Finding]) -> Outcome:
    seen, champion = resolve_champion(registry, settings.needs_champion_to_run)
    if champion is None and not (settings.relaunch or settings.anchor_scores):
        seen.require_never_launched()
    if settings.require_approval is None and settings.promote != "always" and requires_approval(seen):
        settings = settings.updated(require_approval=True)
    champion = champion and with_population(registry, champion)
    champion, given, label_delay = with_renames(champion, settings), settings, label_delay_of(seen)
    settings = with_inherited_roles(settings, champion, label_delay)
    inputs = load_data(settings, champion)
    plan = Plan.of(settings, inputs, resolve_learner(settings, champion, inputs), past_of(seen))
    settings, inputs, recipe, version, code = plan.settings, plan.inputs, plan.recipe, plan.version, plan.learner.code
    skip = reason_to_skip(seen, settings, inputs, code)
    tags = {"anchor_version": version, "data_fingerprint": inputs.fingerprint}
    facts = training_facts(plan)

    with start_run(registry.store, settings.model, "train", flow_run=flow_run.id, attempt=attempt_id, **tags) as run:
        if skip:
            skipped = DecisionRecord(
                model=settings.model,
                decision="skipped",
                findings=[skip.as_reason()],
                anchor_version=version,
                run_id=run.id,
            )
            with begin_transaction(registry) as transaction:
                outcome = publish(transaction, run, outcome_of(skipped), seen)
            return write_report(registry, run, outcome, list, facts)
        key, learned = run_key(settings, inputs, code), candidate_key(settings, inputs, code)
        terms: dict[str, Any] = {"mature_after": settings.mature_after or "none", "time_column": settings.time}
        if settings.require_approval is not None:
            terms["approval"] = "required" if settings.require_approval else "off"
        run.log(params=planned_parameters(plan) | tags, run_key=key, candidate_key=learned, **terms)
        cache = ChainCache(digest(key, version, inputs.eval_fingerprint, registry.store.uri, recipe.slack))
        result = measure_impact(plan, attempt(plan, TaskSteps(cache, settings.dask_address)))
        record = result.outcome.submitted() if settings.require_approval else result.outcome
        outcome = outcome_of(record.updated(run_id=run.id).with_notes(*notes))
        about, sections = partial(model_sections, plan, result), partial(training_sections, plan, result)
        # A validator's page is stored before the decision, so that no candidate can wait without one.
        evidence = Evidence.of(outcome, facts, about(), sections()) if settings.require_approval else None
        records = {SETTINGS_FILE: RecordedSettings.of(given, plan, label_delay), EVIDENCE_FILE: evidence}
        log_candidate(registry, run, plan, result, records)
        with begin_transaction(registry) as transaction:
            outcome = publish(transaction, run, outcome, seen)
    cache.clear()
    return write_report(registry, run, outcome, lambda: [*about(), *sections()], facts)
