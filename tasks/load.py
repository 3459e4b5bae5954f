"""Find the champion, read the data, and see whether there is anything to do."""

from contextlib import suppress
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.exceptions import ObjectNotFound
from prefect.states import Crashed

from churn_core.cluster.sampling import read_on_cluster
from churn_core.config import TrainSettings
from churn_core.models.champion import Champion
from churn_core.registry import skipping
from churn_core.registry.loading import load_version
from churn_core.registry.registered_model import Registry
from churn_core.registry.runs import close_dead_runs
from churn_core.registry.state import RegistryState
from churn_core.registry.transaction import settled
from churn_core.run.inputs import RunInputs
from churn_core.run.learners import Learner, choose_learner
from churn_core.run.preparation import prepare
from churn_core.run.settings import require_dask
from churn_core.tasks.base import step


@step("resolve-champion", stage="Finding the champion")
def resolve_champion(registry: Registry, required: bool) -> tuple[RegistryState, Champion | None]:
    """Finish interrupted decisions, close dead runs, and return the registry state and the champion.

    The champion is None only when the registry has no version of this model.
    """
    state, _ = settled(registry)
    for flow_run in close_dead_runs(registry.store, registry.name):
        with get_client(sync_client=True) as client, suppress(ObjectNotFound):
            client.set_flow_run_state(UUID(flow_run), Crashed(message="Its process was killed."))
    version = state.champion
    return state, None if version is None else load_version(registry, version, required=required)


@step("load-data", stage="Reading the data")
def load_data(settings: TrainSettings, champion: Champion | None) -> RunInputs:
    require_dask(settings)
    return prepare(settings, champion, read_on_cluster(settings, champion) if settings.dask_address else None)


@step("choose-learner")
def resolve_learner(settings: TrainSettings, champion: Champion | None, inputs: RunInputs) -> Learner:
    return choose_learner(settings, champion, inputs.train)


reason_to_skip = step("check-for-changes")(skipping.reason_to_skip)
