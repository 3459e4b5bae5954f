import numpy as np
import pandas as pd
import pytest
from support import customers, load, train

from churn_core.config import TrainSettings
from churn_core.errors import InputError
from churn_core.run.preparation import prepare


def test_stored_scores_stand_in_for_a_champion_whose_column_is_gone(home, months):
    table = pd.read_csv(months[1])
    train(months[1], learner="logistic", refit=False)
    known = table[:2500]
    known[["id"]].assign(score=(load().model.scores(known)[:, 1] + 1) / 2).to_csv("scores.csv", index=False)
    live = train(months[1], drop=["spend"], promote="never").metrics
    table.drop(columns="spend").to_csv("without.csv", index=False)
    lost = train("without.csv", anchor_scores="scores.csv", promote="always")
    assert (lost.decision, lost.ground) == ("held", "lost-feature")
    stored = train("without.csv", anchor_scores="scores.csv", promote="always", drop=["spend"])
    assert (stored.version, stored.anchor_version) == (2, 1)
    assert stored.metrics["eval_rows"] < live["eval_rows"]
    assert stored.metrics["anchor_accuracy"] == pytest.approx(live["anchor_accuracy"], abs=0.02)
    pd.read_csv("scores.csv").assign(score=lambda t: 1 - t["score"]).to_csv("flipped.csv", index=False)
    with pytest.raises(InputError, match='name the column "score_leave"'):
        train("without.csv", anchor_scores="flipped.csv")


def test_stored_scores_are_read_with_the_runs_flags(tmp_path):
    table = customers(200)
    p = np.where(table["label"] == "stay", 0.6, 0.1) + np.arange(200) / 1000
    table[["id"]].assign(score=np.where(table.index % 40, p, -999)).to_csv(tmp_path / "scores.csv", index=False)
    table.to_csv(tmp_path / "t.csv", index=False, sep=";", decimal=",")
    files = {"data": str(tmp_path / "t.csv"), "anchor_scores": str(tmp_path / "scores.csv")}
    settings = TrainSettings(target="label", id="id", model="m", sep=";", decimal=",", **files)
    scores = prepare(settings.updated(na=["-999"]), None).anchor.scores(table)[:, 1]
    assert scores == pytest.approx(np.where(table.index % 40, 2 * p - 1, np.nan), nan_ok=True)
    with pytest.raises(InputError, match="pass --na -999"):
        prepare(settings, None)
    table[["id"]].assign(score=np.where(table.index % 40, p, 1.0000001)).to_csv(tmp_path / "scores.csv", index=False)
    assert prepare(settings, None).anchor.conversion.figures["output"] == "probabilities"
