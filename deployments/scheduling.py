"""Serve the retrain flow, and the approval of its candidates, as Prefect deployments."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any, cast
from uuid import UUID
from zoneinfo import ZoneInfo

import httpx
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.schedules import IntervalSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.schedules import Cron, Interval, Schedule
from prefect.settings import get_current_settings
from prefect.types.entrypoint import EntrypointType

from churn_core.config import ScheduleSettings, TrainSettings
from churn_core.deployments.servers import PrefectServer
from churn_core.deployments.ticks import STOPPED, Ticks
from churn_core.errors import DechurnError, InputError, told
from churn_core.flows.approval import approval
from churn_core.flows.train import retrain
from churn_core.learners.secrets import refuse_secret_pairs
from churn_core.method.recipe import learner_for
from churn_core.registry import locations
from churn_core.registry.approvals import latest_submission
from churn_core.registry.connection import open_store
from churn_core.registry.registered_model import Registry
from churn_core.run.identity import digest
from churn_core.run.settings import recipe_for, with_inherited_roles
from churn_core.tables.roles import parse_duration

POLL_SECONDS = 1
IDLE_SECONDS = 180  # Prefect adds ticks once a minute
_FAULTS = (httpx.HTTPError, ObjectNotFound)
_DESCRIPTION = "Served by `dechurn schedule` for the model "
_PAUSED = "Paused", "The deployment or its schedule is paused in Prefect. Nothing is retrained until it is resumed."
_IDLE = "Idle", "Prefect has no tick to come. Its scheduler may be off, or the next tick over 100 days away."
_SERVING = "Serving", "The schedule is running again."


def make_schedule(timing: ScheduleSettings) -> Schedule:
    if bool(timing.cron) == bool(timing.interval):
        raise InputError("A schedule needs either cron or interval.", 'Set one of them, such as --cron "0 3 * * *".')
    try:
        ZoneInfo(timing.timezone)
    except (KeyError, ValueError, OSError) as error:
        raise InputError(f'There is no time zone "{timing.timezone}".', "Use a name such as Europe/Paris.") from error
    if interval := timing.interval:
        every = parse_duration(f"{interval}s" if interval.isdigit() else interval, "--interval")
        return Interval(max(every, timedelta(seconds=1)), timezone=timing.timezone)
    try:
        return Cron(str(timing.cron), timezone=timing.timezone)
    except ValueError as error:
        raise InputError(
            f'"{timing.cron}" is not a cron expression.', 'Give five fields, such as "0 3 * * *".'
        ) from error


def check_settings(settings: TrainSettings) -> None:
    """Validate the settings now, rather than at the first scheduled run.

    The data may not exist yet, so only the runs check it.
    """
    refuse_secret_pairs(settings.param)
    # Without a learner in the file, its hyper-parameters are for the champion's, which only a run knows.
    params = settings.hyper_parameters if "learner" in settings.model_fields_set else {}
    recipe_for(settings, learner_for(settings.learner, [settings.operator], params), launch=False)
    with open_store() as store:
        found = store.find_experiment(settings.model)
        locations.require_shared(
            store.uri, found.artifact_location if found else locations.for_new_experiment(store.uri)
        )
        if Registry(store, settings.model).champion_version() is None:
            with_inherited_roles(settings, None)  # there is no target to inherit


def serve(
    model: str, config: Path, schedule: Schedule, server: PrefectServer, folder: Path, say: Callable[[str, str], None]
) -> None:
    """Deploy the retrain flow, and start its runs until interrupted. Once a candidate waits, do so for approvals too.

    `say` receives a state and a message whenever a run ends or something holds up the schedule.
    """
    get_current_settings().client.max_retries = 2  # the next poll tries again. The runs keep their own setting.
    path = str(config.resolve())
    with get_client(sync_client=True) as client:
        ticks = Ticks(client, model, path, folder, server.log.parent if server.log else None, say)
        deployment, reported, last_scheduled = None, _SERVING[0], time.monotonic()
        approving, submitted = None, _has_had_a_submission(model)
        try:
            while True:
                server.check_alive()
                try:
                    if deployment is None or (paused := _paused(client, deployment)) is None:
                        paused = _paused(client, deployment := _deploy(client, model, path, schedule))
                    if submitted and (approving is None or _paused(client, approving) is None):
                        approving = _deploy_approval(client.read_deployment(deployment).name, model)
                    running = ticks.current
                    ticks.poll(deployment, *filter(None, [approving]))
                    submitted = submitted or (running not in (None, ticks.current) and _has_had_a_submission(model))
                    if paused or ticks.any_to_come(deployment):
                        last_scheduled = time.monotonic()
                    status = (
                        _PAUSED if paused else _IDLE if time.monotonic() - last_scheduled > IDLE_SECONDS else _SERVING
                    )
                except _FAULTS as error:
                    server.check_alive()
                    server.raise_if_unauthorized(error)
                    ticks.others.clear()  # while Prefect is down, a lack of heartbeats proves nothing
                    status = "Waiting", f"Prefect at {server.api_url} failed ({told(error)}). Trying until it is back."
                if status[0] != reported:
                    say(*status)
                    reported = status[0]
                time.sleep(POLL_SECONDS)
        except KeyboardInterrupt:  # it may be a reboot, so the ticks stay: Prefect shows those missed as Late
            ticks.kill()
            with suppress(*_FAULTS):
                ticks.close(STOPPED)
        finally:
            ticks.kill()


def _paused(client: SyncPrefectClient, deployment: UUID) -> bool | None:
    """Return whether the deployment or all of its schedules are paused, or None if the deployment is gone."""
    try:
        found = client.read_deployment(deployment)
    except ObjectNotFound:
        return None
    return found.paused or not any(schedule.active for schedule in found.schedules)


def _has_had_a_submission(model: str) -> bool:
    """Say whether a candidate has ever waited for approval. If MLflow fails, this is asked again after the next run."""
    with suppress(OSError, DechurnError), open_store() as store:
        return latest_submission(Registry(store, model).state()) is not None
    return False


def _deploy_approval(name: str, model: str) -> UUID:
    """Create the deployment from which a validator approves or rejects in Prefect's UI. It has no schedule."""
    deployment = approval.to_deployment(
        name=name,
        description=f"Approve or reject the candidate of {model} that waits: choose Run, and then Custom run.",
        parameters={"model": model},
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    assert isinstance(deployment, RunnerDeployment)
    return cast(UUID, deployment.apply())


def _deploy(client: SyncPrefectClient, model: str, config: str, schedule: Schedule) -> UUID:
    """Create or update the deployment, and return its id.

    What users have saved on it in Prefect is kept: its parameters, its tags and whether it is paused.
    """
    kept: dict[str, Any] = {"paused": False, "parameters": {"config": config}}
    name, description = re.sub(r"[^\w-]", "-", model), f"{_DESCRIPTION}{model}"
    with suppress(ObjectNotFound):
        found = client.read_deployment_by_name(f"{retrain.name}/{name}")
        if (found.description or "").startswith(_DESCRIPTION) and found.description != description:
            name += f"-{digest(model)[:8]}"  # "a.b" after "a-b"
            found = client.read_deployment_by_name(f"{retrain.name}/{name}")
        # Keep the anchor date. If it were reset at each start, a long interval might never elapse.
        for earlier in (each.schedule for each in found.schedules):
            if isinstance(earlier, IntervalSchedule) and schedule.interval:
                schedule = Interval(schedule.interval, anchor_date=earlier.anchor_date, timezone=schedule.timezone)
        if found.description == description:
            kept = {"paused": found.paused, "parameters": found.parameters | {"config": config}, "tags": found.tags}
            if first := next(iter(found.schedules), None):
                active = any(each.active for each in found.schedules)
                schedule = replace(schedule, active=active, parameters=first.parameters or {})
    deployment = retrain.to_deployment(
        name=name,
        description=description,
        schedule=schedule,
        concurrency_limit=None,  # which also removes an earlier release's limit, with any slot that is stuck in it
        entrypoint_type=EntrypointType.MODULE_PATH,
        **kept,
    )
    assert isinstance(deployment, RunnerDeployment)
    return cast(UUID, deployment.apply())
