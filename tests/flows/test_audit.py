"""Which version was live when, and training a version again from its records."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from lightgbm import LGBMClassifier
from support import cli, cli_json, customers, train

import churn_core
from churn_core.config import ReproduceSettings
from churn_core.errors import InputError
from churn_core.flows.approval import approval
from churn_core.flows.manage import rollback
from churn_core.registry.audit import periods_of
from churn_core.registry.connection import open_store
from churn_core.registry.registered_model import Registry
from churn_core.registry.reproduction import reproduce

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("home")]


def live(on):
    with open_store() as store:
        return [period.version for period in periods_of(Registry(store, "m"), on)]


def reproduced(**options):
    with open_store() as store:
        return reproduce(Registry(store, "m"), ReproduceSettings(model="m", **options))


def test_the_live_version_at_each_moment(client, months):
    moments = [datetime.now(UTC)]
    for decide in (
        lambda: train(months[0]),
        lambda: train(months[1], promote="always", require_approval=True),
        lambda: approval("m", "approve", "Model Risk"),
        lambda: rollback("m"),
        lambda: client.set_registered_model_alias("m", "champion", 2),
        lambda: train(months[1], promote="never", seed=1),
    ):
        decide()
        moments.append(datetime.now(UTC))
    # Nobody knows when the alias was moved by hand, between the rollback and the last run.
    assert [live(each.isoformat()) for each in moments] == [[], [1], [1], [2], [1, 2], [1, 2], [2]]
    yesterday, today = moments[0] - timedelta(days=1), moments[3]
    assert live(f"{yesterday:%Y-%m-%d}") == []
    assert all(2 in live(f"{today:{form}}") for form in ("%Y-%m-%d", "%Y/%m/%d", "%d %B %Y", "%b %d, %Y", "%Y-%m"))
    assert live(f"{today:%Y-%m-%d %H:%M:%S.%f} UTC") == [2] and live("31/12/2025") == live("Dec 31 2025 3pm") == []
    assert live("today") == live(f"{datetime.now(UTC):%Y-%m-%d}")
    for unclear in ("03/04/2026", "soon", "now", f"{today + timedelta(days=2):%Y-%m-%d}"):
        with pytest.raises(InputError, match="--on is"):
            live(unclear)
    found = cli_json("audit", "--model", "m", "--on", moments[3].isoformat())
    assert found["version"] == 2 and "Approved by Model Risk" in found["periods"][0]["reason"]


def test_versions_are_trained_again_to_the_same_predictions_from_any_folder(months, tmp_path, monkeypatch):
    small = {"learner": "lightgbm", "param": ["n_estimators=30", "colsample_bytree=0.7"], "seed": 3}
    train("march.csv", chains=5, steps=2, flag_rate=0.2, positive="leave", **small)
    train("april.csv", chains=6, steps=None, time="joined", grades=[0.1, 0.5], promote="always", seed=4)
    customers(800, seed=5).to_csv("fresh.csv", index=False)
    train("april.csv", eval="fresh.csv", operator="distill", drop=["age"], promote="always", require_approval=True)
    monkeypatch.chdir(tmp_path.parent)
    for version, anchor in ((1, None), (2, 1), ("candidate", 2)):
        found = reproduced(version=version)
        assert (found.reproduced, found.largest_difference, found.anchor_version) == (True, 0, anchor)

    months[1].rename(copy := tmp_path / "copy.csv")
    customers(3001).to_csv(months[1], index=False)
    with pytest.raises(InputError, match="is not the table"):
        reproduced()
    assert cli_json("reproduce", "--model", "m", "--data", copy)["reproduced"]

    for path in tmp_path.rglob("settings.json"):  # the check can fail
        recorded = json.loads(path.read_text())
        path.write_text(json.dumps(recorded | {"given": recorded["given"] | {"seed": 99}}))
    assert "Not reproduced" in cli("reproduce", "--model", "m", "--version", 1, code=3).stdout


def test_a_version_from_a_frame_and_an_estimator_needs_the_frame_as_a_file():
    frame = customers(900)
    churn_core.train(frame, model="m", target="label", id="id", chains=0, learner=LGBMClassifier(n_estimators=9))
    with pytest.raises(InputError, match="was a DataFrame"):
        reproduced()
    frame.to_parquet("saved.parquet")
    assert reproduced(data=str(Path("saved.parquet"))).reproduced
    churn_core.adopt(LGBMClassifier(n_estimators=3).fit(frame[["age"]], frame["label"]), model="m")
    with pytest.raises(InputError, match="no recorded settings"):
        reproduced()
