"""Remove the files of candidates that nothing needs any more."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from mlflow.entities import LoggedModel

from churn_core.config import CANDIDATE
from churn_core.registry.approvals import latest_submission
from churn_core.registry.connection import Store, if_present, pages
from churn_core.registry.locations import PRUNED, files_at
from churn_core.registry.packaging import OURS
from churn_core.registry.records import DIFFS_FILE, OF_A_CANDIDATE
from churn_core.registry.registered_model import Registry
from churn_core.registry.runs import PREFIX, close_dead_runs, require_models_reachable
from churn_core.registry.state import RegistryState
from churn_core.registry.transaction import begin_transaction
from churn_core.registry.trials import latest_trial
from churn_core.registry.versions import lacks_approval

UNFINISHED_SECONDS = 7 * 24 * 3600  # how long a run on another machine may still be running
AT_A_TIME = 20  # candidates removed per transaction, so that other commands can take the lock in between


@dataclass(frozen=True)
class Pruned:
    run_id: str
    files: int
    bytes: int


def prune(registry: Registry, keep: int, dry_run: bool) -> list[Pruned]:
    """Remove the candidates that are no longer needed, and return their sizes. A dry run writes nothing."""
    if registry.store.find_experiment(registry.name) is None:
        registry.version()  # raises if there is no such model
        return []
    require_models_reachable(registry.store, registry.store.experiment(registry.name), registry.name)
    if dry_run:
        return [_measured(registry, model) for model in _removable(registry, registry.state(), keep)]
    close_dead_runs(registry.store, registry.name)
    removed: list[Pruned] = []
    while True:
        with begin_transaction(registry) as transaction:
            removable, unapproved = _removable(registry, transaction.state, keep), _unapproved(transaction.state)
            for model in removable[:AT_A_TIME]:
                removed.append(_measured(registry, model))
                transaction.lock.confirm()
                for number, run in unapproved.items():
                    if run == model.source_run_id:
                        registry.store.client.delete_model_version(registry.name, str(number))
                _remove(registry, model)
        if len(removable) <= AT_A_TIME:
            return removed


def _removable(registry: Registry, state: RegistryState, keep: int) -> list[LoggedModel]:
    """Return the logged models that can be removed, oldest first.

    Only models that dechurn logged qualify, and only if no version of any registered model uses them. The
    exception is a version that was submitted and never approved, which goes with its model.
    """
    store = registry.store
    experiment = store.experiment(registry.name).experiment_id
    models = [each for each in pages(store.client.search_logged_models, [experiment]) if each.source_run_id]
    needed, decided = _needed(state, keep), {entry.model_uri for entry in state.ledger}
    # A source is a logged model's URI, its folder, or its run.
    unapproved = {(registry.name, number) for number in _unapproved(state)}
    versions = (v for v in pages(store.client.search_model_versions) if (v.name, int(v.version)) not in unapproved)
    sources = " ".join(f"{version.source} {version.run_id}" for version in versions)
    removable = [
        model
        for model in models
        if model.source_run_id not in needed
        and model.model_id not in sources
        and model.source_run_id not in sources
        and (model.model_uri in decided or _is_leftover(store, model))
        and not _may_serve_elsewhere(registry, state, model.source_run_id)
    ]
    return sorted(removable, key=lambda model: model.creation_timestamp)


def _unapproved(state: RegistryState) -> dict[int, str | None]:
    """Return the training run of each version that lacks approval, unless people have given it an alias or a stage."""
    in_use = {number for alias, number in state.aliases.items() if alias != CANDIDATE}
    in_use |= set(state.in_stage("Production", "Staging"))
    return {n: version.run_id for n, version in state.versions.items() if lacks_approval(version) and n not in in_use}


def _needed(state: RegistryState, keep: int) -> set[str | None]:
    """Return the runs to keep: those of unfinished decisions, open ones, and the newest `keep` candidates.

    A trial or a submission counts as open if it is pending, or may become pending again.
    """
    champion, unclear = state.clear_champion, state.is_unclear
    promotable = [
        entry.id
        for entry in state.candidates()
        if (unclear or entry.anchor_version == champion) and not state.version_of(entry.id)
    ]
    # An alias that is moved back by hand revives a trial, so only a decision ends one for good.
    trial = latest_trial(state)
    open_trial = [trial.start.id] if trial and trial.state != "decided" and not trial.overtaken else []
    last = latest_submission(state)
    submitted = [last.entry.candidate] if last and last.state != "decided" and not last.overtaken else []
    return {*promotable[:keep], *open_trial, *submitted, *(entry.candidate for entry in state.unfinished)}


def _may_serve_elsewhere(registry: Registry, state: RegistryState, run: str) -> bool:
    """Return whether a run's model became a version in another registry, or by a decision in another database."""
    unseen = any(e.version and e.candidate == run and e.lineage != state.lineage for e in state.ledger)
    return unseen or not registry.records(run).registrations() <= {entry.id for entry in state.ledger}


def _is_leftover(store: Store, model: LoggedModel) -> bool:
    """Return whether a model with no ledger entry comes from a dechurn run that has ended or is long overdue."""
    run = if_present(store.client.get_run, str(model.source_run_id))
    if not (OURS in model.tags or (run and f"{PREFIX}format" in run.data.tags)):
        return False
    ended = run is not None and run.info.status != "RUNNING"
    return ended or time.time() - model.creation_timestamp / 1000 > UNFINISHED_SECONDS


def _places(registry: Registry, model: LoggedModel) -> list[tuple[str, str]]:
    """Return the location and name of each file or folder to remove with a model. Labels and reports stay."""
    records = registry.records(str(model.source_run_id)).files
    models, folder, _ = model.artifact_location.rsplit("/", 2)
    return [*((place, name) for name, place in records if name in (*OF_A_CANDIDATE, DIFFS_FILE)), (models, folder)]


def _sizes(location: str, folder: str | None, only: str | None = None) -> Iterator[int]:
    for each in files_at(location).list_artifacts(folder):
        if only in (None, each.path):
            yield from _sizes(location, each.path) if each.is_dir else [each.file_size or 0]


def _measured(registry: Registry, model: LoggedModel) -> Pruned:
    sizes = [
        size
        for place, name in _places(registry, model)
        for size in (_sizes(place, name) if name == model.model_id else _sizes(place, None, name))
    ]
    return Pruned(str(model.source_run_id), len(sizes), sum(sizes))


def _remove(registry: Registry, model: LoggedModel) -> None:
    """Delete a model's files and its record.

    It is tagged as pruned first, so that a half-deleted model cannot be promoted. Its record is deleted last, so that a
    rerun still finds it.
    """
    client = registry.store.client
    # Deleting a tag that no model has changes nothing, and takes the same permission as deleting the record.
    if_present(client.delete_logged_model_tag, model.model_id, f"{PREFIX}absent")
    client.set_logged_model_tags(model.model_id, {PRUNED: "true"})
    for place, name in _places(registry, model):
        files_at(place).delete_artifacts(name)
    client.delete_logged_model(model.model_id)
