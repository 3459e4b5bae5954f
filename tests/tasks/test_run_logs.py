"""dechurn shortens the logs of its own tasks, and of no others."""

import pytest
from prefect import flow, task

from churn_core.tasks.base import step

pytestmark = pytest.mark.slow


def fail():
    raise ValueError("no such table")


@pytest.mark.parametrize(("decorate", "logged"), [(step("publish"), False), (task(name="publish"), True)])
def test_a_users_task_logs_its_failure_though_it_has_one_of_our_names(home, caplog, decorate, logged):
    flow(lambda: decorate(fail)(), name="theirs")(return_state=True)
    said = [each.getMessage() for each in caplog.records if each.name == "prefect.task_runs"]
    assert any("no such table" in each for each in said) == logged
