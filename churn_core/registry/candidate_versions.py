"""Keep the alias `candidate`, and the tags of submitted versions, in line with the ledger. Each step is idempotent."""

from mlflow.exceptions import MlflowException

from churn_core.config import CANDIDATE
from churn_core.registry.approvals import waiting_for_approval
from churn_core.registry.connection import Store
from churn_core.registry.failures import status_of
from churn_core.registry.runs import PREFIX
from churn_core.registry.state import RegistryState
from churn_core.registry.versions import AWAITING, NOT_APPROVED, tag


def sync_candidate(store: Store, now: RegistryState) -> None:
    entry, client = waiting_for_approval(now), store.client
    number = entry.candidate_version if entry and (entry.candidate_version or 0) in now.versions else None
    for each in {*now.versions.awaiting(), *filter(None, [number])}:
        # Somebody may have made it the champion in MLflow.
        state = "registered" if each == now.clear_champion else AWAITING if each == number else NOT_APPROVED
        if tag(now.versions[each], "state") != state:
            client.set_model_version_tag(now.name, str(each), f"{PREFIX}state", state)
    if number and now.aliases.get(CANDIDATE) != number:
        client.set_registered_model_alias(now.name, CANDIDATE, str(number))
    elif not number and CANDIDATE in now.aliases:
        _remove_alias(store, now)


def _remove_alias(store: Store, now: RegistryState) -> None:
    """A user with only edit permission may not delete an alias. It then names the champion, which is harmless."""
    try:
        store.client.delete_registered_model_alias(now.name, CANDIDATE)
    except MlflowException as error:
        if status_of(error) != 403:
            raise
        if now.clear_champion not in (None, now.aliases[CANDIDATE]):
            store.client.set_registered_model_alias(now.name, CANDIDATE, str(now.clear_champion))
