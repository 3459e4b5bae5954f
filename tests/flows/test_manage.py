import pandas as pd
import pytest
from support import cli_json, codes, customers, history, load, train

from churn_core.errors import InputError
from churn_core.flows.manage import promote, rollback
from churn_core.report.steps import next_steps
from churn_core.report.text import describe


@pytest.mark.slow
def test_rollback_is_recorded_and_unchanged_data_does_not_undo_it(home, months):
    march, april = months
    train(march)
    train(april)
    assert train(april).decision == "skipped"
    assert rollback("m", reason="complaints").version == 1
    assert load().version == 1
    pd.read_csv(april)[::-1].to_csv("reordered.csv", index=False)
    again = train("reordered.csv", seed=3, promote="always")
    assert (again.decision, again.anchor_version) == ("skipped", 1)
    assert codes(again) == ["rolled-back-before"]
    customers(3200, seed=1).to_csv("may.csv", index=False)
    assert (train("may.csv").anchor_version, load().version) == (1, 3)
    assert rollback("m").version == 1  # not 2, which was rolled back

    shown = cli_json("history", "--model", "m")["history"]
    decisions = ["launched", "promoted", "skipped", "rolled-back", "skipped", "promoted", "rolled-back"]
    assert [entry["decision"] for entry in shown] == decisions
    assert shown[3]["reason"].endswith(": complaints")
    assert shown[1]["metrics"]["wins"] > shown[1]["metrics"]["losses"]
    assert shown[0]["data_fingerprint"] != shown[1]["data_fingerprint"] == shown[2]["data_fingerprint"]


def test_promote_overrides_the_gate_once(home, months):
    train(months[1])
    with pytest.raises(InputError, match="no version to go back to"):
        rollback("m")
    rejected = train(months[1], drop=["usage"])
    assert rejected.decision == "rejected"
    outcome = promote("m", reason="usage is going away")
    assert outcome.version == 2
    assert "usage is going away. Warning: the gate had rejected it." in outcome.reason
    assert describe(outcome).count(rejected.reason[:25]) == 1
    assert next_steps(outcome)[0].command == "dechurn rollback --model m --to 1"
    assert "usage" not in load().model.schema
    assert load().memory is not None
    assert [(entry.kind, entry.decision) for entry in history()[1:]] == [("train", "rejected"), ("promote", "promoted")]
    with pytest.raises(InputError, match="already version 2"):
        promote("m")
