"""The process of one scheduled run. It runs Prefect's engine, and exits whenever the scheduler does."""

import runpy
import sys
from pathlib import Path

from filelock import FileLock

from churn_core.deployments.prefect_settings import ignore_project_files
from churn_core.processes import exit_with


def main(flow_run: str, scheduler: str, lock: str, private_folder: str) -> None:
    exit_with(int(scheduler))
    with FileLock(lock):  # the run of a scheduler that was just killed may take a moment to exit
        if private_folder:
            ignore_project_files(Path(private_folder))
        sys.argv[1:] = [flow_run]
        runpy.run_module("prefect.engine", run_name="__main__")


if __name__ == "__main__":
    main(*sys.argv[1:])
