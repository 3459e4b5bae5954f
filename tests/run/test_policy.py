"""What a run's cut-off and metric are, given its flags and its champion."""

import numpy as np
import pandas as pd
import pytest
from samples import risks
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import LinearSVC
from support import codes

from churn_core.config import PolicyOptions, TrainSettings
from churn_core.errors import InputError
from churn_core.method.policy import Policy
from churn_core.models.adoption import Hints, with_cutoff, wrap
from churn_core.models.card import Card
from churn_core.models.champion import Champion
from churn_core.report.wording import notes_of
from churn_core.run.identity import run_key
from churn_core.run.policy import card_with_policy
from churn_core.run.preparation import prepare
from churn_core.run.settings import with_inherited_roles
from churn_core.settings_file import load_settings

X, y, _ = risks(1500, 0)
NAMED = np.where(y, "fraud", "ok")
TABLE = X.assign(id=range(1500), amount=np.arange(1500) % 7 + 1.5, label=NAMED)
OWN = LogisticRegression().fit(X, NAMED)


def adopted(estimator=OWN, **options):
    hints = Hints(threshold=options.get("threshold"))
    model, positive = with_cutoff(wrap(estimator, hints), PolicyOptions(**options), X)
    return Champion(
        "m",
        1,
        model,
        card_with_policy(
            Card(adopted_with_threshold="threshold" in options),
            model,
            positive,
            options.get("metric"),
        ),
        None,
    )


@pytest.fixture
def prepared(tmp_path):
    def run(champion=None, table=TABLE, **flags):
        table.to_csv(tmp_path / "t.csv", index=False)
        settings = TrainSettings(data=str(tmp_path / "t.csv"), model="m", id="id", **({"target": "label"} | flags))
        return prepare(with_inherited_roles(settings, champion), champion)

    return run


def test_an_adopted_models_probabilities_are_its_own_to_the_last_bit():
    model = adopted(threshold=0.15, positive="fraud").model
    assert (model.probabilities(X) == OWN.predict_proba(X)).all()
    assert ((model.predict(X) == "fraud") == (OWN.predict_proba(X)[:, 0] >= 0.15)).all()
    assert (adopted(flag_rate=0.2, positive="fraud").model.predict(X) == "fraud").mean() == 0.2


def test_a_model_with_margins_alone_says_that_it_has_no_probabilities():
    with pytest.raises(InputError, match="gives no probabilities"):
        adopted(LinearSVC().fit(X, y)).model.predict_proba(X)


@pytest.mark.parametrize(
    ("champion", "flags", "policy"),
    [
        ({"threshold": 0.15, "positive": "fraud"}, {}, Policy("fraud", 0.15)),
        ({"threshold": 0.85, "positive": "ok"}, {}, Policy("ok", 0.85)),
        ({"threshold": 0.85, "positive": "ok"}, {"positive": "FRAUD"}, Policy("fraud", 0.15)),
        ({"flag_rate": 0.2, "metric": "auc"}, {}, Policy("fraud", None, 0.2, "auc")),
        ({}, {"threshold": 0.5}, Policy("fraud", 0.5)),
    ],
)
def test_the_same_decision_is_inherited_and_is_no_change(prepared, champion, flags, policy):
    resolved_policy = prepared(adopted(**champion), **flags).resolved_policy
    assert (resolved_policy.policy, resolved_policy.change) == (policy, None)


def test_a_cutoff_inside_the_estimator_is_found(prepared):
    inside = FixedThresholdClassifier(LogisticRegression(), threshold=0.15, pos_label="fraud").fit(X, NAMED)
    assert prepared(adopted(inside)).resolved_policy.policy == Policy("fraud", 0.15)


def test_a_cutoff_on_a_margin_is_inherited_as_its_flag_rate(prepared):
    champion = adopted(LinearSVC().fit(X, NAMED), threshold=0.6)
    inputs = prepared(champion)
    flagged = (champion.model.predict(inputs.train.frame) == "fraud").mean()
    assert inputs.resolved_policy.policy.flag_rate == pytest.approx(flagged, abs=1e-4)
    assert "flag-rate-inherited" in codes(inputs.notes)


def test_stored_probabilities_take_the_runs_cutoff(prepared, tmp_path):
    shares = OWN.predict_proba(X)[:, 0]
    pd.DataFrame({"id": TABLE["id"], "score_fraud": shares}).to_csv(tmp_path / "s.csv", index=False)
    inputs = prepared(anchor_scores=str(tmp_path / "s.csv"), threshold=0.15)
    assert ((inputs.anchor.predict(TABLE) == "fraud") == (shares >= 0.15)).all()
    assert inputs.resolved_policy.change is None


@pytest.mark.parametrize(("beside", "flags"), [(["prediction"], {}), ([], {"positive": "fraud", "threshold": 0.15})])
def test_an_unnamed_stored_probability_is_turned_the_right_way(prepared, tmp_path, beside, flags):
    shares = OWN.predict_proba(X)[:, 0]
    stored = pd.DataFrame(
        {"id": TABLE["id"], "probability": shares, "prediction": np.where(shares >= 0.15, "fraud", "ok")}
    )
    stored[["id", "probability", *beside]].to_csv(tmp_path / "s.csv", index=False)
    inputs = prepared(anchor_scores=str(tmp_path / "s.csv"), **flags)
    assert inputs.anchor.predict_proba(TABLE)[:, 0] == pytest.approx(shares)
    assert inputs.resolved_policy.policy == Policy("fraud", 0.15)


def test_a_cutoff_is_not_lost_in_silence_when_the_champion_cannot_run(prepared, tmp_path):
    svm = LinearSVC().fit(X, NAMED)
    champion, afresh = adopted(svm, threshold=0.6), {"relaunch": True, "promote": "always"}
    with pytest.raises(InputError, match="cannot be carried over"):
        prepared(champion, TABLE.drop(columns="x7"), **afresh)
    moved = prepared(adopted(threshold=0.85, positive="ok"), TABLE.drop(columns="x7"), threshold=0.7, **afresh)
    assert moved.resolved_policy.change.figures == {"before": {"threshold": 0.85}, "after": {"threshold": 0.7}}
    said = champion.model.predict(X)
    stored = pd.DataFrame({"id": TABLE["id"], "margin": svm.decision_function(X), "prediction": said})
    stored.to_csv(tmp_path / "s.csv", index=False)
    rate = prepared(anchor_scores=str(tmp_path / "s.csv")).resolved_policy.policy.flag_rate
    assert rate == pytest.approx((said == "fraud").mean(), abs=0.02)


def test_a_margin_that_is_given_makes_another_run_under_cost(prepared):
    settings, inputs = TrainSettings(data="t.csv", model="m", threshold=0.15), prepared()
    assert run_key(settings, inputs) != run_key(settings.updated(margin=0.005), inputs)


def test_a_third_class_ends_the_cutoff_only_at_a_relaunch(prepared):
    three = TABLE.assign(label=np.where(X["x3"] > 1, "unclear", NAMED))
    with pytest.raises(InputError, match="cut-off is for two classes"):
        prepared(adopted(threshold=0.15), three)
    resolved_policy = prepared(adopted(threshold=0.15), three, relaunch=True).resolved_policy
    assert not resolved_policy.policy.has_cutoff
    assert resolved_policy.change.figures == {"before": {"threshold": 0.15}, "after": {}}


def test_the_target_the_weight_and_dropped_columns_are_inherited(prepared):
    card = Card(target="label", weight="amount", dropped=["x7", "x8"])
    champion = Champion("m", 1, adopted().model, card, None)
    inputs = prepared(champion, target="")
    assert list(inputs.train.features) == list(X.columns[:7])
    assert (inputs.evaluation.weights == inputs.evaluation.frame["amount"]).all()
    cleared = prepared(champion, weight="", keep=["x7"])
    assert list(cleared.train.features) == list(X)
    assert '--weight changed from "amount" to none.' in notes_of(cleared.notes)


@pytest.mark.parametrize(("cell", "message"), [(-1, "row 4 it is -1"), (None, "row 4 it is empty"), ("lots", "lots")])
def test_a_bad_weight_is_refused_with_its_row(prepared, cell, message):
    with pytest.raises(InputError, match=message):
        prepared(
            table=TABLE.assign(amount=TABLE["amount"].astype(object).mask(TABLE["id"] == 3, cell)), weight="amount"
        )


def test_either_flag_replaces_the_configs_cutoff_and_both_are_refused(tmp_path):
    (tmp_path / "c.toml").write_text("threshold = 0.15\npositive = 1")
    assert load_settings(PolicyOptions, tmp_path / "c.toml", flag_rate=0.1) == PolicyOptions(
        flag_rate=0.1, positive="1"
    )
    with pytest.raises(InputError, match="Both"):
        load_settings(PolicyOptions, flag_rate=0.1, threshold=0.2)


def test_a_column_that_only_the_champion_reads_is_named(prepared):
    note = f'The champion reads "{X.columns[0]}", but this candidate does not learn from it.'
    assert note in notes_of(prepared(adopted(), drop=[X.columns[0]]).notes)
    assert note not in notes_of(prepared(adopted()).notes)
