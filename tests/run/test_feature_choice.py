"""A retrain reads what its champion read, unless its owner says otherwise."""

from dataclasses import replace

import numpy as np
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from owners import adopted
from runs import FEATURES, SMALL, launched, loans, planned, run, stored
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import figures
from xgboost import XGBClassifier

from churn_core.errors import InputError
from churn_core.method import tuning
from churn_core.models.anchors import Unavailable
from churn_core.report.steps import next_steps
from churn_core.run.identity import run_key

pytestmark = pytest.mark.usefixtures("folder")

WIDE, TEST = loans(3000, bureau=2.0), loans(4000, seed=1, bureau=2.0)
NARROW = WIDE.drop(columns="bureau")
SEX = np.where(WIDE["bad"] + np.random.default_rng(0).normal(size=3000) > 0.5, "f", "m")


def features(table, champion=None, **flags):
    return list(planned(table, champion, **flags).inputs.train.features)


def test_a_new_column_is_named_and_ignored_whatever_it_holds():
    junk = ["12 apples", *map(str, np.arange(2999) / 7)]  # a feature like this would be refused
    result = run(WIDE.assign(junk=junk), launched(NARROW[:2000]), promote="unless-worse")
    assert result.outcome.decision == "promoted"
    assert len(stored(result).predict(TEST[FEATURES])) == len(TEST)
    assert figures(result.outcome, "ignored-columns") == {"columns": ["bureau", "junk"]}


def test_add_names_a_column_or_all_that_have_no_role_and_are_not_dropped():
    table = WIDE.assign(sex=SEX, note="x", extra=np.sin(WIDE.index))
    champion = launched(table[:2000].drop(columns=["bureau", "extra"]), segment=["sex"], drop=["note"])
    assert features(table[table.columns[::-1]], champion) == FEATURES
    assert features(table, champion, add=["BUREAU"]) == [*FEATURES, "bureau"]
    assert features(table, champion, add=["*"]) == [*FEATURES, "bureau", "extra"]
    assert features(table, champion, add=["*"], drop=["extra"]) == [*FEATURES, "bureau"]
    assert features(table, champion, add=["sex", "note"]) == [*FEATURES, "sex", "note"]
    assert features(table, champion, relaunch=True) == FEATURES


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"add": ["burau"]}, 'Did you mean "bureau"'),
        ({"add": ["bad"]}, "is the target"),
        ({"add": ["bureau"], "drop": ["bureau"]}, "--drop leaves out"),
    ],
)
def test_an_impossible_addition_is_refused(flags, message):
    with pytest.raises(InputError, match=message):
        planned(WIDE, launched(NARROW[:500]), **flags)


@pytest.mark.parametrize("role", ["segment", "group", "weight", "time"])
def test_a_column_with_a_role_is_a_feature_only_if_the_champion_reads_it_or_the_user_says_so(role):
    table = NARROW.drop(columns="day").assign(band=np.arange(3000) % 50 + 1.0)
    flags = {"id": "id", "promote": "always", role: ["band"] if role == "segment" else "band"}
    assert "band" not in features(table, **flags)
    assert "band" in features(table, add=["band"], **flags)
    assert "band" not in features(table, launched(table[:900].drop(columns="band")), add=["*"], **flags)
    assert "band" in features(table, launched(table[:900]), **flags)


def test_an_addition_makes_another_run_and_repeating_it_does_not():
    def key(champion, **flags):
        plan = planned(WIDE, champion, **flags)
        return run_key(plan.settings, plan.inputs)

    champion = launched(NARROW[:2000])
    assert key(champion) != key(champion, add=["bureau"])
    assert key(champion, add=["bureau"]) == key(run(WIDE, champion, add=["bureau"]).successor)


QUIET = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
CONSTRAINED = {
    "list": LGBMClassifier(n_estimators=20, monotone_constraints=[0, -1, 0], verbose=-1, n_jobs=1),
    "text": LGBMClassifier(
        n_estimators=20, monotone_constraints="0,-1,0", interaction_constraints=[[0], [1, 2]], verbose=-1, n_jobs=1
    ),
    "xgboost": XGBClassifier(n_estimators=20, monotone_constraints="(0,-1,0)", n_jobs=1),
    "catboost": CatBoostClassifier(iterations=20, monotone_constraints=[0, -1, 0], **QUIET),
    "pipeline": make_pipeline(StandardScaler(), HistGradientBoostingClassifier(max_iter=20, monotonic_cst=[0, -1, 0])),
}


@pytest.mark.parametrize("name", CONSTRAINED)
def test_positional_constraints_keep_their_columns_through_additions(name):
    """The constraint on b goes against the data, so only it can keep b's effect from rising."""
    champion = adopted(CONSTRAINED[name].fit(WIDE[FEATURES][:900], WIDE["bad"][:900]))
    table = WIDE[:1200].drop(columns="day").assign(extra=np.sin(np.arange(1200)))
    for added in (["bureau"], ["extra"], []):
        result = run(table, champion, add=added, id="id", operator="none", promote="always", refit=False)
        champion, sweep = result.successor, np.linspace(-2, 2, 20)

        def rise(column, model=champion.model, sweep=sweep):
            rows = table.iloc[[0] * 20].assign(**dict.fromkeys([*FEATURES, "bureau"], 0.0) | {column: sweep})
            return np.diff(model.probabilities(rows)[:, 1])

        assert rise("b").max() <= 1e-9
        assert min(rise("a").sum(), rise("bureau").sum()) > 0.1
    assert champion.model.columns == [*FEATURES, "bureau", "extra"]


def by_name():
    return make_pipeline(make_column_transformer((StandardScaler(), FEATURES)), LogisticRegression())


def test_a_pipeline_that_lists_its_columns_cannot_be_given_another():
    with pytest.raises(InputError, match='cannot learn from "bureau"'):
        planned(WIDE, adopted(by_name().fit(WIDE[FEATURES], WIDE["bad"])), add=["bureau"])


@pytest.mark.parametrize("kind", ["preset", "booster", "pipeline", "by name", "no id"])
def test_a_renamed_column_gives_the_run_that_its_old_name_would(kind):
    table, old = NARROW.drop(columns=["id"] * (kind == "no id")), NARROW[:1500]
    if kind in ("pipeline", "by name"):
        named = XGBClassifier(n_estimators=10, monotone_constraints={"a": 1}, n_jobs=1)
        own = (by_name() if kind == "pipeline" else named).fit(old[FEATURES], old["bad"])
        champion = adopted(own, trained_until="2025-03-16", time="day", id="id")
    else:
        champion = launched(table[:1500], **SMALL if kind == "booster" else {})
    same, renamed = champion, champion
    names = {"a": "income", "day": "decided"}
    for rows in (2200, 3000):  # the setting may stay once it has been applied
        before = run(table[:rows], same, promote="always")
        after = run(table[:rows].rename(columns=names), renamed, promote="always", rename=names)
        same, renamed = before.successor, after.successor
        for figure in ("eval_rows", "anchor_log_loss"):
            assert after.outcome.metrics[figure] == pytest.approx(before.outcome.metrics[figure], rel=0.01)
        expected = stored(before).probabilities(TEST)
        # The names order the rows that are drawn, so the two differ as by a change of seed.
        assert abs(stored(after).probabilities(TEST.rename(columns=names)) - expected).mean() < 0.008
    assert renamed.model.columns == ["income", "b", "c"]


@pytest.mark.parametrize(
    ("rename", "message"),
    [([], '--rename "a=a_new"'), (["a_new=a_newer"], "no column of m version 1"), (["a=b"], "two of the champion's")],
)
def test_a_missing_or_impossible_rename_is_refused(rename, message):
    with pytest.raises(InputError, match=message):
        planned(NARROW.rename(columns={"a": "a_new"}), launched(NARROW[:500]), rename=rename)


@pytest.mark.parametrize("loads", [True, False])
def test_a_lost_feature_is_held_under_every_gate_unless_it_is_dropped(loads):
    champion = launched(NARROW[:2000])
    scores = NARROW[["id"]].assign(score=champion.model.probabilities(NARROW)[:, 1])
    champion = champion if loads else replace(champion, model=Unavailable())
    table = NARROW.rename(columns={"c": "c2"})
    for gate in ("better", "unless-worse", "always"):
        assert run(table, champion, anchor_scores=scores, promote=gate).outcome.ground == "lost-feature"
    assert run(table, champion, anchor_scores=scores, promote="always", drop=["c"]).outcome.promotes


@pytest.mark.parametrize("rows", [1500, 2700, 3000])
@pytest.mark.parametrize("learner", [{"learner": "logistic"}, SMALL])
def test_the_gain_of_a_strong_feature_gets_through(learner, rows):
    result = run(WIDE, launched(NARROW[:rows], **learner), add=["bureau"])
    own, plain = (
        log_loss(TEST["bad"], m.probabilities(TEST)) for m in (result.candidate.model, result.candidate.plain)
    )
    assert result.outcome.decision == "promoted"
    assert own < 1.03 * plain


def test_a_gain_that_is_held_back_is_put_to_the_owner_with_both_figures(monkeypatch):
    champion = launched(NARROW[:1500])
    monkeypatch.setattr(tuning.Tuner, "_best", lambda self, points, rows: (points[5], "it is told to"))
    outcome = run(WIDE, champion, add=["bureau"]).outcome
    assert (outcome.decision, outcome.ground) == ("held", "held-back-gain")
    assert all(
        figures(outcome, "held-back-gain")[name] == outcome.metrics[name] for name in ("log_loss", "plain_log_loss")
    )
    assert "--operator none" in [step.command for step in next_steps(outcome)]
    assert run(WIDE, champion, add=["bureau"], operator="none").outcome.decision == "promoted"
