"""Commands for running unattended."""

import time
from datetime import datetime
from pathlib import Path
from shlex import quote
from typing import Annotated

import typer

from churn_core.config import InitSettings, ScheduleSettings, TrainSettings
from churn_core.deployments.cli.flags import Json, with_settings
from churn_core.deployments.cli.terminal import show, working
from churn_core.deployments.messages import printable
from churn_core.deployments.schedule_lock import schedule_lock
from churn_core.runtime.masking import without_secrets
from churn_core.settings_file import load_settings

PrefectPort = Annotated[int | None, typer.Option(help="The local Prefect server's port. [4200, or any free one]")]
MlflowPort = Annotated[int | None, typer.Option(help="The local MLflow server's port. [5000, or any free one]")]


def _help(name: str) -> str | None:
    return ScheduleSettings.model_fields[name].description


def _print(text: str) -> None:
    print(printable(without_secrets(text)), flush=True)


def _log(state: str, message: str) -> None:
    _print(f"{datetime.now().astimezone():%Y-%m-%d %H:%M:%S %z}  {state}  {' '.join(message.split())}")


def _warn(message: str) -> None:
    _log("Warning", message)


@with_settings(InitSettings, "data", config=False)
def init(
    settings: InitSettings,
    output: Annotated[Path, typer.Option("--output", "--config", help="Where to write it.")] = Path("dechurn.toml"),
    as_json: Json = False,
) -> None:
    """Write a commented config file for a table."""
    with working():
        from churn_core.deployments.starter import write_config

        target, model, time = write_config(settings, output)
    timed = (
        f'It takes "{time}" for the time of the rows, so that is not a feature: the newest rows judge each retrain, '
        "and a refit then learns them."
        if time
        else "It cannot tell which column has the time of the rows. If one has, set time to its name, so that the "
        "newest rows judge each retrain."
    )
    text = (
        f'Wrote {output}, to train "{model}" on the target "{target}".\n{timed}\nCheck it, then run:\n'
        f"  dechurn backtest --config {quote(str(output))}\n"
        f"  dechurn train --config {quote(str(output))}\n  dechurn schedule --config {quote(str(output))}"
    )
    show(text, {"config": str(output), "target": target, "model": model, "time": time}, as_json)


def schedule(
    config: Annotated[Path, typer.Option(help="The config file. Each run reads it afresh.")] = Path("dechurn.toml"),
    cron: Annotated[str | None, typer.Option(help=_help("cron"))] = None,
    interval: Annotated[str | None, typer.Option(help=_help("interval"))] = None,
    timezone: Annotated[str | None, typer.Option(help=_help("timezone"))] = None,
    prefect_port: PrefectPort = None,
    mlflow_port: MlflowPort = None,
) -> None:
    """Retrain on a schedule, and serve Prefect's and MLflow's UIs, until stopped."""
    from churn_core.deployments.uis import both_uis

    settings = load_settings(TrainSettings, config)
    timing = load_settings(ScheduleSettings, config, timezone=timezone)
    if cron or interval:
        timing = timing.model_copy(update={"cron": cron, "interval": interval})

    def check() -> None:
        from churn_core.deployments.scheduling import check_settings, make_schedule

        make_schedule(timing)
        check_settings(settings)

    with schedule_lock(settings.model) as folder, both_uis(prefect_port, mlflow_port, _warn, check) as (server, mlflow):
        from churn_core.deployments.scheduling import make_schedule, serve

        when = f'at "{timing.cron}"' if timing.cron else f"every {timing.interval}"
        addresses = f"Prefect: {server.ui_url}\nMLflow:  {mlflow}"
        _print(f"Retraining {settings.model} {when} ({timing.timezone}). Ctrl-C stops it.\n{addresses}")
        serve(settings.model, config, make_schedule(timing), server, folder, _log)


def ui(prefect_port: PrefectPort = None, mlflow_port: MlflowPort = None) -> None:
    """Serve Prefect's and MLflow's UIs over the home, on 127.0.0.1, until stopped."""
    from churn_core.deployments.uis import both_uis

    with both_uis(prefect_port, mlflow_port, _warn) as (prefect, mlflow):
        _print(f"Prefect: {prefect.ui_url}\nMLflow:  {mlflow}\nCtrl-C stops them.")
        while True:
            prefect.check_alive()
            time.sleep(1)
