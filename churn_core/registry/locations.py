"""Where a store keeps its files. MLflow records absolute paths, so they must be rewritten when the files move."""

import os
import re
from contextlib import AbstractContextManager
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from mlflow.entities import LoggedModelStatus
from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.db.db_types import DATABASE_ENGINES
from sqlalchemy import Connection, NullPool, create_engine, make_url, text

from churn_core.config import home
from churn_core.errors import DechurnError, InputError
from churn_core.findings import Finding, note
from churn_core.progress import progress
from churn_core.runtime.masking import without_secrets

EXPERIMENTS = "dechurn/"  # and a model's name
LINEAGE = "mlflow.dechurn.lineage"  # an experiment's tag: when its registered model was created
PRUNED = "dechurn.pruned"  # a logged model's tag
ARCHIVE_FOLDER = "ledger"  # among an experiment's artifacts
SETTING = "DECHURN_ARTIFACT_LOCATION"


def files_at(location: str) -> ArtifactRepository:
    return get_artifact_repository(location)


def names_in(location: str, folder: str | None = None) -> set[str]:
    return {PurePosixPath(each.path).name for each in files_at(location).list_artifacts(folder)}


def local_path(location: str) -> Path | None:
    parts = urlsplit(location)
    return Path(unquote(parts.path)) if parts.scheme in ("", "file") else None


def _configured() -> str | None:
    if not (given := os.environ.get(SETTING)):
        return None
    return path.expanduser().resolve().as_uri() if (path := local_path(given)) else given.rstrip("/")


def _is_database(uri: str) -> bool:
    return urlsplit(uri).scheme.partition("+")[0] in DATABASE_ENGINES


def _sqlite_folder(uri: str) -> Path | None:
    return Path(make_url(uri).database or "").resolve().parent if uri.startswith("sqlite") else None


def is_shared(uri: str) -> bool:
    return _sqlite_folder(uri) != home()


def for_new_experiment(uri: str) -> str | None:
    """Return the artifact location for a new experiment, or None to let the server choose.

    An SQLite store defaults to the folder beside its file, which anyone who can reach the file can reach too.
    """
    return _configured() or (((_sqlite_folder(uri) or home()) / "artifacts").as_uri() if _is_database(uri) else None)


def about_location(uri: str, location: str) -> list[Finding]:
    """Return a note if DECHURN_ARTIFACT_LOCATION is not where this experiment's files are."""
    if (chosen := _configured()) and chosen != location:
        return [note("location-unused", setting=SETTING, location=location, movable=_is_database(uri))]
    return []


def require_shared(uri: str, location: str | None) -> None:
    """Refuse to keep a shared store's models in the home, where only this machine could load them."""
    if location and location != _configured() and is_shared(uri) and local_path(location) == home() / "artifacts":
        raise InputError(
            f"MLFLOW_TRACKING_URI is a shared database, but the models would go to {home()}, where others could not "
            "load them.",
            f"Set {SETTING} to a shared folder or a bucket, and copy {home() / 'artifacts'} there if it has models. "
            "If nobody else uses the database, set it to that folder.",
        )


def is_out_of_reach(uri: str, location: str) -> bool:
    """Return whether `location` is a shared store's folder that this machine cannot read."""
    return is_shared(uri) and local_path(location) is not None and not _is_readable(location)


def require_reachable(uri: str, location: str, what: str) -> None:
    """Refuse a shared store's folder that this machine cannot read.

    Its files may be on somebody else's disk, so they must not be treated as lost.
    """
    if is_out_of_reach(uri, location):
        raise DechurnError(
            f"The store keeps the artifacts of {what} in {local_path(location)}, which this machine lacks or may not "
            "read. They may be on a colleague's disk, or in a home that has moved.",
            f"Mount that folder, or put its content where everyone reaches it and name that place in {SETTING}. "
            "If the files are lost for good, create the folder.",
        )


def follow_moved_files(uri: str, registry_uri: str) -> None:
    """Update the stored paths of each experiment whose model files have moved.

    The files are looked for at DECHURN_ARTIFACT_LOCATION and beside the SQLite database.
    """
    folder = _sqlite_folder(uri)
    beside = folder and (folder / "artifacts").as_uri()
    if not (wanted := [place for place in (_configured() if _is_database(uri) else None, beside) if place]):
        return
    listing = text(
        "select experiment_id, name, artifact_location from experiments where name like :ours or experiment_id in "
        "(select tag.experiment_id from experiment_tags tag where tag.key = :linked)"
    )
    with _transaction(uri) as database:
        registry = database if registry_uri == uri else registry_uri
        for experiment, title, old in database.execute(listing, {"ours": f"{EXPERIMENTS}%", "linked": LINEAGE}).all():
            if old in wanted:
                _follow_latecomers(database, registry, experiment, old)
            if old == wanted[0]:
                continue
            models = _locations_by_id(database, "logged_models", "model_id", "artifact_location", experiment)
            for new in wanted[: wanted.index(old)] if old in wanted else wanted:
                arrived = names_in(new, "models") & models.keys()
                if arrived and new != beside and _is_stale(database, experiment, old, new):
                    continue
                if arrived or not (is_shared(uri) or _complete(database, experiment)):  # no model could be left behind
                    moved = [_move(models[name], old, new) | {"id": name} for name in arrived]
                    _rewrite_versions(registry, moved)
                    _rewrite_experiment(database, experiment, old, new, moved)
                    message = f"The files of {title} are now in {new}, in place of {old}."
                    if late := len(_complete(database, experiment).keys() - arrived):
                        message += f" Warning: {late:,} of its models have not arrived there. Copy the rest."
                    progress().say(without_secrets(message))
                    break


def _follow_latecomers(database: Connection, registry: Connection | str, experiment: int, root: str) -> None:
    """Update the paths of the models and runs whose files reached `root` only after their experiment moved there."""

    def elsewhere(table: str, key: str, column: str) -> dict[str, str]:
        query = f"select {key}, {column} from {table} where experiment_id = :id and {column} not like :here escape '!'"
        here = re.sub("[!%_[]", r"!\g<0>", root) + "/%"
        return {row[0]: row[1] for row in database.execute(text(query), {"id": experiment, "here": here})}

    def arrived(away: dict[str, str], folder: str | None) -> list[dict[str, str]]:
        inside = f"{root}/{folder}" if folder else root
        found = away.keys() & names_in(root, folder) if away else ()
        return [_move(away[name], away[name].rpartition(f"/{name}")[0], inside) | {"id": name} for name in found]

    places = elsewhere("logged_models", "model_id", "artifact_location")
    complete = _complete(database, experiment).keys() & places.keys() if places else ()
    models = arrived({name: places[name] for name in complete}, "models")
    if models:
        _rewrite_versions(registry, models)
    _rewrite_places(database, models, arrived(elsewhere("runs", "run_uuid", "artifact_uri"), None))


def _is_stale(database: Connection, experiment: int, old: str, new: str) -> bool:
    """Return whether `new` is an outdated or partial copy.

    One user's setting must not redirect everybody to such a copy.
    """
    models = _locations_by_id(database, "logged_models", "model_id", "artifact_location", experiment)
    if _is_readable(old):
        segments = {name for name in names_in(old, ARCHIVE_FOLDER) if name.startswith(f"{experiment}-")}
        ours = {"models": set(models), "records": set(_runs(database, experiment)), ARCHIVE_FOLDER: segments}
        missing = ((kind, name) for kind in ours for name in names_in(old, kind) - names_in(new, kind))
        return any(name in ours[kind] and names_in(old, f"{kind}/{name}") for kind, name in missing)
    active = (name for name, stage in _complete(database, experiment).items() if stage == "active")
    return not {name for name in active if models[name].startswith(f"{old}/")} <= names_in(new, "models")


def _complete(database: Connection, experiment: int) -> dict[str, str]:
    """Return the lifecycle stage of each logged model that was stored completely and has not been pruned."""
    whole = text(
        "select model_id, lifecycle_stage from logged_models where experiment_id = :id and status = :ready "
        "and model_id not in (select model_id from logged_model_tags where tag_key = :pruned)"
    )
    found = database.execute(whole, {"id": experiment, "ready": LoggedModelStatus.READY.to_int(), "pruned": PRUNED})
    return {row[0]: row[1] for row in found}


def _is_readable(location: str) -> bool:
    return (path := local_path(location)) is not None and os.access(path, os.R_OK)


def _transaction(uri: str) -> AbstractContextManager[Connection]:
    return create_engine(uri, poolclass=NullPool).begin()


def _locations_by_id(database: Connection, table: str, key: str, column: str, experiment: int) -> dict[str, str]:
    rows = database.execute(text(f"select {key}, {column} from {table} where experiment_id = :id"), {"id": experiment})
    return {row[0]: row[1] for row in rows}


def _runs(database: Connection, experiment: int) -> dict[str, str]:
    return _locations_by_id(database, "runs", "run_uuid", "artifact_uri", experiment)


def _move(place: str, old: str, new: str) -> dict[str, str]:
    return {"old": place, "new": new + place.removeprefix(old) if place.startswith(f"{old}/") else place}


def _rewrite_versions(registry: Connection | str, moved: list[dict[str, str]]) -> None:
    if not isinstance(registry, str):
        for each in moved:
            registry.execute(
                text("update model_versions set storage_location = :new where storage_location = :old"), each
            )
    elif _is_database(registry):
        with _transaction(registry) as database:
            _rewrite_versions(database, moved)


def _rewrite_experiment(database: Connection, experiment: int, old: str, new: str, moved: list[dict[str, str]]) -> None:
    """Point an experiment, its moved models and its runs to `new`.

    A run whose files are only at `old` keeps its path.
    """
    left = names_in(old) - names_in(new) if _is_readable(old) else set()
    runs = [
        _move(place, old, new) | {"id": run} for run, place in _runs(database, experiment).items() if run not in left
    ]
    _rewrite_places(database, moved, runs)
    statement = text("update experiments set artifact_location = :new where experiment_id = :id")
    database.execute(statement, {"new": new, "id": experiment})


def _rewrite_places(database: Connection, models: list[dict[str, str]], runs: list[dict[str, str]]) -> None:
    for statement, rows in (
        ("update logged_models set artifact_location = :new where model_id = :id", models),
        ("update runs set artifact_uri = :new where run_uuid = :id", runs),
    ):
        if rows:
            database.execute(text(statement), rows)
