"""Find the champion, read the data, and see whether there is anything to do."""

from contextlib import suppress
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.exceptions import ObjectNotFound
from prefect.states import Crashed

from churn_core.config import TrainSettings
from churn_core.models.champion import Champion
from churn_core.run.identity import candidate_keys, run_keys
from churn_core.run.inputs import RunInputs
from churn_core.run.learners import Learner, choose_learner
from churn_core.run.preparation import prepare
from churn_core.tasks.base import step
from churn_core.tasks.store.deciding import settled
from churn_core.tasks.store.loading import load_version
from churn_core.tasks.store.registry import Registry
from churn_core.tasks.store.runs import close_dead_runs
from churn_core.tasks.store.standing import Standing
from churn_core.tasks.store.trials import latest_trial


@step("resolve-champion", stage="Finding the champion")
def resolve_champion(registry: Registry, required: bool) -> tuple[Standing, Champion | None]:
    """With the version to anchor on, which is None only when the registry has no version of this model."""
    standing, _ = settled(registry)
    for flow_run in close_dead_runs(registry.store, registry.name):
        with get_client(sync_client=True) as client, suppress(ObjectNotFound):
            client.set_flow_run_state(UUID(flow_run), Crashed(message="Its process was killed."))
    version = standing.champion
    return standing, None if version is None else load_version(registry, version, required=required)


@step("load-data", stage="Reading the data")
def load_data(settings: TrainSettings, champion: Champion | None) -> RunInputs:
    return prepare(settings, champion)


@step("choose-learner")
def resolve_learner(settings: TrainSettings, champion: Champion | None, inputs: RunInputs) -> Learner:
    return choose_learner(settings, champion, inputs.train)


@step("check-for-changes")
def reason_to_skip(standing: Standing, settings: TrainSettings, inputs: RunInputs, code: str) -> str | None:
    if settings.force:
        return None
    trial, anchor = latest_trial(standing), standing.champion
    could_start_trial = settings.promote not in ("always", "never") and inputs.evaluation.labels.isna().any()
    # The verdict on one-sided labels offers to run again with them accepted. No review's labels are lost by that.
    accepts = settings.accept_one_sided and trial and trial.start.metrics.get("one_sided") and not trial.last_review
    if trial and trial.state == "pending" and could_start_trial and not accepts:
        return "A trial is waiting for labels: finish it with dechurn review, or replace it with --force."
    withdrawn = standing.withdrawn_keys()
    if version := next((withdrawn[key] for key in candidate_keys(settings, inputs, code) if key in withdrawn), None):
        return f"This data and these settings made version {version}, which was rolled back. --force trains anyway."
    keys = run_keys(settings, inputs, code)
    for earlier in (entry for entry in reversed(standing.entries) if entry.run_key in keys):
        if trial and trial.state == "void" and trial.start.id == earlier.id:
            continue
        if anchor is None and standing.version_of(earlier.id):  # that version has been deleted since
            continue
        if earlier.anchor_version == anchor or (anchor and standing.version_of(earlier.id) == anchor):
            return (
                f"The data and settings are unchanged since the run of {earlier.time:%Y-%m-%d %H:%M} UTC "
                f"({earlier.decision}). --force trains anyway."
            )
    return None
