import pytest
from runs import SMALL, loans
from support import train

from churn_core.progress import Listener, listening


class Stages(Listener):
    def __init__(self):
        self.printed = []

    def stage(self, label, total=None):
        self.printed += [label] * bool(total)  # a log file gets a line for each stage that has a total


@pytest.mark.slow
def test_a_refits_chains_are_told_from_the_candidates(home, caplog):
    table, flags = loans(4000), {"target": "bad", "add": [], "steps": None, "workers": 1, **SMALL}
    table[:1000].to_csv("first.csv", index=False)
    table.to_csv("later.csv", index=False)
    train("first.csv", **flags)
    with listening(stages := Stages()):
        train("later.csv", chains=10, promote="always", **flags)
    candidates, refits = stages.printed
    assert candidates.startswith("10 chains") and refits == f"{candidates}, for the refit"
    logged = [each.getMessage() for each in caplog.records if each.name == "prefect.flow_runs"]
    assert f"Running {refits}." in logged and "Chain 10 of 10 ended." in logged
    assert not any("nan%" in each for each in logged)
