"""The remedies of errors that take a race, a crash, a network or a huge table to meet."""

import os
import re
import shlex
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from refusals import LAUNCH, PROMOTED, train
from support import real_data
from test_remedies import error_of

from churn_core.config import ScheduleSettings
from churn_core.deployments.scheduling import make_schedule
from churn_core.errors import InputError
from churn_core.flows import train as train_flow
from churn_core.flows.manage import rollback
from churn_core.learners import matrix
from churn_core.method import workers
from churn_core.studies import datasets

pytestmark = pytest.mark.slow

DIES_IN_A_WORKER = """
import os
from sklearn.tree import DecisionTreeRegressor

class Tree(DecisionTreeRegressor):
    def fit(self, X, y):
        if os.getpid() != {parent}:
            os._exit(1)
        return super().fit(X, y)
"""


def test_a_table_too_large_for_memory_fits_with_a_window_or_without_a_column(home, monkeypatch):
    # The 240 training rows take 17,280 bytes, or 13,440 without the indicators of plan. Half of the memory is 15,000.
    memory = {"SC_PAGE_SIZE": 1, "SC_PHYS_PAGES": 30_000}
    monkeypatch.setattr(matrix, "os", SimpleNamespace(sysconf=memory.get))
    command = train(flags="--id id --time day --add day --no-refit")
    assert "--window" in (error := error_of(command)).remedy and "--drop" in error.remedy
    assert error_of(f"{command} --window 150d") is None
    assert error_of(f"{command} --drop plan --model other") is None


def test_chains_whose_workers_keep_dying_run_with_one_worker(home, monkeypatch):
    Path("mortal.py").write_text(DIES_IN_A_WORKER.format(parent=os.getpid()))
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(workers, "WORTH_PROCESSES_SECONDS", 0)
    monkeypatch.setattr(workers, "RESTARTS", 1)
    command = f"{LAUNCH} --learner mortal:Tree --chains 2 --steps 3"
    assert "--workers 1" in error_of(f"{command} --workers 2").remedy
    assert error_of(f"{command} --workers 1") is None


def test_the_benchmark_runs_from_a_folder_when_openml_cannot_be_reached(home, monkeypatch):
    monkeypatch.setattr(datasets, "fetch_openml", Mock(side_effect=OSError("no network")))
    command = "dechurn benchmark --dataset nomao --learner ridge --splits 1 --chains 1 --steps 2 --workers 1"
    assert "--data-dir" in error_of(command).remedy
    assert error_of(f"{command} --data-dir {real_data('nomao.parquet').parent}") is None


def test_a_schedule_with_no_timing_takes_the_one_in_its_remedy():
    with pytest.raises(InputError) as error:
        make_schedule(ScheduleSettings())
    cron = shlex.split(error.value.remedy.removesuffix("."))[-1]
    assert make_schedule(ScheduleSettings(cron=cron)).cron == "0 3 * * *"


def test_a_run_that_is_overtaken_shows_why_in_the_history_and_runs_again(home, monkeypatch):
    assert error_of(LAUNCH) is None and error_of(PROMOTED) is None
    attempt, command = train_flow.attempt, f"{PROMOTED} --seed 1"

    def overtaken(*arguments):
        rollback("m")
        return attempt(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(train_flow, "attempt", overtaken)
        patch.setattr(train_flow, "ATTEMPTS", 1)
        remedy = error_of(command).remedy
    assert error_of(re.search(r"dechurn history --model \w+", remedy)[0]) is None
    assert error_of(command) is None
