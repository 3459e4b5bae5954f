import pandas as pd
import pytest
from support import load, train

from churn_core.errors import InputError


def test_stored_scores_stand_in_for_a_champion_whose_column_is_gone(home, months):
    table = pd.read_csv(months[1])
    train(months[1], learner="logistic")
    known = table[:2500]
    known[["id"]].assign(score=(load().model.scores(known)[:, 1] + 1) / 2).to_csv("scores.csv", index=False)
    live = train(months[1], drop=["spend"], promote="never").metrics
    table.drop(columns="spend").to_csv("without.csv", index=False)
    stored = train("without.csv", anchor_scores="scores.csv", promote="always")
    assert (stored.version, stored.anchor_version) == (2, 1)
    assert stored.metrics["eval_rows"] < live["eval_rows"]
    assert stored.metrics["anchor_accuracy"] == pytest.approx(live["anchor_accuracy"], abs=0.02)
    pd.read_csv("scores.csv").assign(score=lambda t: 1 - t["score"]).to_csv("flipped.csv", index=False)
    with pytest.raises(InputError, match='name the column "score_leave"'):
        train("without.csv", anchor_scores="flipped.csv")
