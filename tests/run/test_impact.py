"""Grades in a run, and the features behind its flips."""

import numpy as np
import pandas as pd
import pytest
from runs import SMALL, launched, loans, planned, run
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support import codes

from churn_core.errors import InputError
from churn_core.exports.contributions import contributions, reasons
from churn_core.method.tracking import followed
from churn_core.report.validation import the_model
from churn_core.run.attempt import attempt
from churn_core.run.impact import with_impact
from churn_core.run.stages import Stages

pytestmark = pytest.mark.usefixtures("folder")
EDGES, TABLE, FRESH = [0.1, 0.3, 0.6], loans(1500, bureau=3), loans(600, seed=1, bureau=3)


def assessed(champion, **flags):
    plan = planned(TABLE, champion, eval=FRESH, promote="always", **flags)
    return with_impact(plan, attempt(plan, Stages()))


def test_a_row_near_a_grades_edge_has_the_band_of_one_near_the_cut_off():
    old, fresh = (np.array([[1 - p, p], [0.5, 0.5]]) for p in (0.02, 0.027))  # 0.31 apart in log-odds
    moves = [followed(old, fresh, 0.4, 0.38, 0.5, np.array([False, True]), edges)[0, 1] for edges in ((), (0.021,))]
    assert moves[0] > 0.021 and moves[1] == pytest.approx(0.02)


@pytest.mark.parametrize("positive", ["1", "0"])
def test_grades_are_inherited_and_guarded_on_the_model_that_ships(positive):
    champion = launched(TABLE[:900], grades=EDGES, positive=positive, **SMALL)
    result = run(TABLE, champion, promote="always")
    held = TABLE[-result.outcome.metrics["eval_rows"] :]
    old, new = (each.model.predict_proba(held)[:, int(positive)] for each in (champion, result.successor))
    moved = np.mean(np.digitize(old, EDGES) != np.digitize(new, EDGES))
    assert result.successor.card.grades == EDGES and result.successor.card.refitted
    assert 0 < moved == result.outcome.metrics["grade_churn"] < result.outcome.metrics["plain_grade_churn"]
    assert result.candidate.operator.edges == pytest.approx(EDGES if positive == "1" else [0.4, 0.7, 0.9])
    assert run(TABLE, champion, promote="always", operator="none", max_grade_churn=0.001).outcome.ground == "guardrail"


def test_new_edges_are_a_warning_and_count_against_the_guardrail():
    champion = launched(TABLE[:900], grades=EDGES)
    outcome = run(TABLE, champion, promote="always", grades=[0.2, 0.4, 0.7], max_grade_churn=0.1).outcome
    assert outcome.metrics["grade_churn"] < 0.1 < outcome.metrics["total_grade_churn"]
    assert outcome.ground == "guardrail" and "grades-change" in codes(outcome.warnings)
    cleared = run(TABLE, champion, promote="always", grades="")
    assert cleared.successor.card.grades == [] and "grades-change" in codes(cleared.outcome.warnings)
    with pytest.raises(InputError, match="names another class"):
        run(TABLE, champion, positive="0")


def test_importance_and_first_reasons_follow_from_the_contributions_that_are_served():
    champion = launched(TABLE[:900].drop(columns="bureau"), threshold=0.3, **SMALL)
    result = assessed(champion, add=["bureau"], operator="none", require_approval=True)
    explanation, new = result.outcome.impact["explanation"], result.successor
    features = pd.DataFrame(explanation["features"]).set_index("feature")
    before, now = (contributions(each.model, each.card, FRESH) for each in (champion, new))
    for name, parts in (("anchor_importance", before), ("importance", now)):
        means = parts.drop(columns="bias").abs().mean()
        assert features[name].dropna().to_dict() == pytest.approx((means / means.sum()).to_dict())
    assert features["share_of_flips"].idxmax() == features["main_cause_of"].idxmax() == "bureau"
    declined = (champion.model.predict(FRESH) == 1) & (new.model.predict(FRESH) == 1)
    changed = reasons(before, 1)["reason_1"].fillna("") != reasons(now, 1)["reason_1"].fillna("")
    found = explanation["first_reasons"]
    assert (found["rows"], found["changed"]) == (declined.sum(), changed[declined].sum()) and found["changed"]
    example = explanation["examples"][0]
    row = FRESH.index[FRESH["id"] == example["id"]][0]
    moves = now.loc[row].sub(before.loc[row], fill_value=0)
    assert all(move["change"] == pytest.approx(moves[move["feature"]]) for move in example["moves"])


@pytest.mark.parametrize("classes", [2, 3])
def test_permutation_finds_the_cause_for_a_model_with_no_contributions(classes, monkeypatch):
    for name, table in (("TABLE", TABLE), ("FRESH", FRESH)):
        monkeypatch.setitem(globals(), name, table.assign(bad=table["bad"] * (1 + (classes > 2) * (table["b"] > 0))))
    champion = launched(TABLE[:900].drop(columns="bureau"), learner="sklearn.naive_bayes:GaussianNB")
    impact = assessed(champion, add=["bureau"], operator="none").outcome.impact
    features = pd.DataFrame(impact["explanation"]["features"]).set_index("feature")
    assert impact["explanation"]["method"] == "permutation" and ("swap_set" in impact) == (classes == 2)
    assert features["share_of_flips"].idxmax() == "bureau" and pd.isna(features.loc["bureau", "anchor_importance"])


def test_the_score_of_a_model_that_fits_its_training_rows_shows_a_shift_only_when_there_is_one():
    plan = planned(TABLE, learner="forest", param=["n_estimators=20"], operator="none", id="id", refit=False)
    champion = with_impact(plan, attempt(plan, Stages())).successor
    for rows, low, high in ((FRESH, 0, 0.1), (FRESH.assign(a=FRESH["a"] + 2), 0.25, np.inf)):
        plan = planned(TABLE, champion, eval=rows, operator="none")
        assert low < with_impact(plan, attempt(plan, Stages())).outcome.impact["stability"]["score"] < high


def test_the_page_has_the_cut_off_that_a_flag_rate_moved():
    champion = launched(TABLE[:900], flag_rate=0.2, **SMALL)
    plan = planned(TABLE, champion, operator="none", promote="always")
    result = attempt(plan, Stages())
    _, (name, *cells) = the_model(plan, result).table
    cutoffs = [each.model.cutoff.threshold for each in (champion, result.successor)]
    assert name == "cut-off" and [float(cell.split()[0]) for cell in cells] == pytest.approx(cutoffs, rel=1e-3)


def ordered(frame):
    if (frame["high"] < frame["a"]).any():
        raise ArithmeticError("high is below a")
    return frame[["a", "b", "high"]]


def strict():
    return make_pipeline(FunctionTransformer(ordered), GaussianNB())


def boosting_from_a_model():
    return GradientBoostingClassifier(n_estimators=5, init=GaussianNB())


def test_trees_that_shap_cannot_read_are_explained_by_permutation():
    champion = launched(TABLE[:900], learner="test_impact:boosting_from_a_model", operator="none")
    impact = assessed(champion, operator="none", require_approval=True).outcome.impact
    assert impact["explanation"]["method"] == "permutation"


def test_a_pipeline_that_refuses_impossible_rows_still_trains(monkeypatch):
    for name, table in (("TABLE", TABLE), ("FRESH", FRESH)):
        monkeypatch.setitem(globals(), name, table.assign(high=table["a"] + table["c"].abs()))
    impact = assessed(launched(TABLE[:900], learner="test_impact:strict"), operator="none").outcome.impact
    assert "high is below a" in impact["explanation"]["unavailable"] and impact["swap_set"]
