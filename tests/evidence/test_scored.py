import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score
from support import codes, figures

from churn_core import compare
from churn_core.errors import InputError

rng = np.random.default_rng(0)
RISK = 1.5 * rng.normal(size=800) - 2
BAD = rng.random(800) < expit(RISK)
TRUTH = np.where(BAD, "fraud", "ok")
OLD, NEW = (expit(RISK + noise * rng.normal(size=800)).round(4) for noise in (1.5, 0.3))


def test_probabilities_are_cut_at_the_threshold_and_judged_by_cost():
    result = compare(OLD, NEW, TRUTH, threshold=0.15)
    metrics = result.metrics
    assert (result.to_dict()["metric"], result.decision) == ("cost", "promoted")
    assert metrics["churn"] == ((OLD >= 0.15) != (NEW >= 0.15)).mean()
    assert metrics["cost"] == pytest.approx(np.mean(((NEW >= 0.15) != BAD) * np.where(BAD, 0.85, 0.15)))
    assert (metrics["auc"], metrics["anchor_log_loss"]) == pytest.approx((roc_auc_score(BAD, NEW), log_loss(BAD, OLD)))
    assert metrics["score_shift"] == pytest.approx(np.abs(NEW - OLD).mean())
    assert figures(result, "rarer-class-flagged") == {"label": "fraud"}


def test_without_labels_or_a_threshold_it_cuts_at_one_half_and_says_so():
    result = compare(OLD, NEW)
    assert (result.metrics["flag_rate"], result.metrics["auc"]) == ((NEW >= 0.5).mean(), None)
    assert "default-cutoff" in codes(result)


def test_a_flag_rate_flags_that_share_of_each_model():
    figures = compare(OLD, NEW, flag_rate=0.1).metrics
    assert (figures["anchor_flag_rate"], figures["flag_rate"]) == pytest.approx((0.1, 0.1), abs=0.002)


@pytest.mark.parametrize(
    "save",
    [
        lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=","),
        lambda frame, path: frame.assign(score=frame["score"].map("{:.2%}".format)).to_csv(path, index=False),
        lambda frame, path: frame.rename(columns=str.upper)[::-1].to_csv(path, index=False, float_format="%.6e"),
    ],
)
def test_files_as_users_save_them_give_the_figures_of_arrays(tmp_path, save):
    for name, scores in (("old", OLD), ("new", NEW)):
        save(pd.DataFrame({"id": range(800), "score": scores, "other": 1}), tmp_path / name)
    labels = pd.DataFrame({"id": range(800), "label": TRUTH})
    result = compare(tmp_path / "old", tmp_path / "new", labels, column="score", threshold=0.155555)
    assert result.metrics == pytest.approx(compare(OLD, NEW, TRUTH, threshold=0.155555).metrics)


def test_the_files_of_predict_keep_their_own_predictions_unless_a_threshold_is_given():
    old, new = (
        pd.DataFrame({"prediction": np.where(p >= 0.2, "fraud", "ok"), "probability_fraud": p, "probability_ok": 1 - p})
        for p in (OLD, NEW)
    )
    assert compare(old, new, TRUTH, metric="auc").metrics["flag_rate"] == (NEW >= 0.2).mean()
    assert compare(old, new, TRUTH, threshold=0.4).metrics["flag_rate"] == (NEW >= 0.4).mean()
    other = compare(old, new, TRUTH, column="probability_ok", threshold=0.7).metrics
    assert (other["flag_rate"], other["auc"]) == pytest.approx(((1 - NEW >= 0.7).mean(), roc_auc_score(BAD, NEW)))


def test_a_column_that_names_no_class_is_left_alone_unless_it_is_asked_for():
    old, new = (pd.DataFrame({"prediction": (p > 0.2) * 1, "probability_of_loss": p}) for p in (OLD, NEW))
    assert compare(old, new, BAD).metrics == compare(old["prediction"], new["prediction"], BAD).metrics
    in_percent = new.assign(probability_1=100 * NEW).drop(columns="probability_of_loss")
    assert compare(old, in_percent, BAD).metrics["auc"] is None
    assert compare(old, new, BAD, column="probability_of_loss").metrics["auc"] == pytest.approx(roc_auc_score(BAD, NEW))


def test_a_flag_rate_that_ties_do_not_allow_is_warned_of():
    tied = np.where(NEW > 0.1, 0.6, 0.05)
    assert figures(compare(tied, tied, flag_rate=0.05), "flag-rate-missed")["asked"] == 0.05


def test_weights_come_from_the_labels():
    labels = pd.DataFrame({"label": TRUTH, "amount": np.arange(800.0)})
    figures = compare(OLD, NEW, labels, weight="amount", metric="log_loss").metrics
    assert figures["log_loss"] == pytest.approx(log_loss(BAD, NEW, sample_weight=labels["amount"]))


def test_probabilities_of_the_other_class_draw_a_note():
    with pytest.raises(InputError, match=r"(?s)worse than chance.*--positive"):
        compare(1 - OLD, 1 - NEW, TRUTH)


def test_a_few_fractions_are_still_classes():
    assert compare([0.5, 1.0, 0.5, 0.0] * 9, [0.5, 0.5, 0.5, 0.0] * 9).metrics["churn"] == 0.25


@pytest.mark.parametrize(
    ("old", "new", "more", "message"),
    [
        (RISK, RISK, {}, "not probabilities"),
        (TRUTH, TRUTH, {"metric": "auc"}, "needs both models' probabilities"),
        (OLD, NEW, {"positive": "yes"}, "not a class"),
        (OLD, NEW, {"threshold": 15}, "--threshold is 15"),
        (np.column_stack([1 - OLD, OLD]), NEW, {}, "not one value a row"),
    ],
)
def test_what_cannot_be_compared_is_refused(old, new, more, message):
    with pytest.raises(InputError, match=message):
        compare(old, new, TRUTH, **more)
