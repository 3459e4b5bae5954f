"""Serve the retrain flow as a Prefect deployment."""

import os
import re
from datetime import timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import prefect
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron, Interval, Schedule
from prefect.types.entrypoint import EntrypointType

from churn_core.config import ScheduleSettings, TrainSettings, home
from churn_core.errors import InputError
from churn_core.flows.train import SCHEDULER_PID, retrain
from churn_core.method.recipe import LAUNCH_CHAINS, learner_for
from churn_core.run.settings import recipe_for, with_inherited_roles
from churn_core.tables.roles import parse_duration
from churn_core.tasks.store.connection import open_store
from churn_core.tasks.store.registry import Registry

POLL_SECONDS = 2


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
    """Fail now, not at the first tick. The data may not exist yet, so it is left to the runs."""
    # Without a learner in the file, its hyper-parameters are for the champion's, which only a run knows.
    params = settings.hyper_parameters if "learner" in settings.model_fields_set else {}
    recipe_for(settings, learner_for(settings.learner, [settings.operator], params), launch=False)
    with open_store() as store:
        if Registry(store, settings.model).champion_version() is None:
            with_inherited_roles(settings, None)  # there is no target to inherit


def serve(model: str, config: Path, schedule: Schedule) -> None:
    """A tick that finds a run in progress is cancelled, so missed ticks do not queue up."""
    # What the runs' processes inherit.
    os.environ.update({SCHEDULER_PID: str(os.getpid()), "DECHURN_HOME": str(home()), "PYTHONSAFEPATH": "1"})
    one_at_a_time = ConcurrencyLimitConfig(
        limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW, grace_period_seconds=60
    )
    deployment = retrain.to_deployment(
        name=re.sub(r"[^\w-]", "-", model),
        schedule=schedule,
        parameters={"config": str(config.resolve()), "chains": LAUNCH_CHAINS},
        concurrency_limit=one_at_a_time,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    assert isinstance(deployment, RunnerDeployment)
    prefect.serve(deployment, print_starting_message=False, query_seconds=POLL_SECONDS, prefetch_seconds=0)
