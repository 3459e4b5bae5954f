import runpy
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn import metrics as reference
from support import ROOT, figures

from churn_core.config import PolicyOptions
from churn_core.evidence.comparison import SEGMENT, Comparison, DecisionCriteria
from churn_core.evidence.gate import decide
from churn_core.evidence.guardrails import check_segments
from churn_core.evidence.metrics import METRICS, Predictions, TrueLabels

SIMULATION = runpy.run_path(ROOT / "benchmarks" / "simulate_metrics.py")


def two_models(classes=2, rows=600, weighted=False, metric="accuracy", noise=(1.5, 0.5)):
    rng = np.random.default_rng(0)
    logits = 1.5 * rng.normal(size=(rows, classes)) - np.arange(classes)
    label = (softmax(logits, 1).cumsum(1) > rng.random((rows, 1))).argmax(1)
    old, new = (softmax(np.round(logits + s * rng.normal(size=logits.shape), 1), 1) for s in noise)
    binary = {"positive": "1", "threshold": 0.2} if classes == 2 else {}
    return Comparison.by_row(
        list(map(str, range(classes))),
        *((p[:, 1] >= 0.2) * 1 if binary else p.argmax(1) for p in (old, new)),
        label,
        standard=DecisionCriteria(metric=metric, **binary),
        weight=rng.lognormal(size=rows) if weighted else None,
        old_probabilities=old,
        new_probabilities=new,
    )


def test_every_metric_can_be_named():
    assert list(get_args(get_args(PolicyOptions.model_fields["metric"].annotation)[0])) == list(METRICS)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [2, 4])
def test_figures_match_scikit_learn(classes, weighted):
    pair = two_models(classes, weighted=weighted)
    y, given, figures = pair.label, {"sample_weight": pair.weight}, pair.metrics()
    for prefix, said, shares in (("", pair.new, pair.new_probabilities), ("anchor_", pair.old, pair.old_probabilities)):
        expected = {
            "accuracy": reference.accuracy_score(y, said, **given),
            "balanced_accuracy": reference.balanced_accuracy_score(y, said, **given),
            "log_loss": reference.log_loss(y, shares, **given),
            "auc": reference.roc_auc_score(y, shares[:, 1] if classes == 2 else shares, multi_class="ovr", **given),
        }
        if classes == 2:
            (_, false_alarms), (missed, _) = reference.confusion_matrix(y, said, normalize="all", **given)
            expected |= {
                "cost": 0.8 * missed + 0.2 * false_alarms,
                "recall": reference.recall_score(y, said, **given),
                "precision": reference.precision_score(y, said, **given),
                "flag_rate": said.mean(),
            }
        assert {name: figures[prefix + name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("classes", [2, 4])
def test_the_rows_gains_add_up_to_the_change_in_the_metric(name, classes):
    old, new, truth = two_models(2 if name == "cost" else classes, weighted=True).judged
    metric, gains = METRICS[name], METRICS[name].changes(old, new, truth)
    assert gains.mean == pytest.approx(metric.sign * (metric.measure(new, truth) - metric.measure(old, truth)))
    assert -gains.worst <= gains.values.min() < 0 < gains.values.max() <= gains.best


def test_the_error_of_a_change_in_auc_is_delongs():
    pair = two_models()

    def wins(shares):
        margins = shares[pair.label == 1, 1, None] - shares[pair.label == 0, 1]
        return (margins > 0) + (margins == 0) / 2

    change = wins(pair.new_probabilities) - wins(pair.old_probabilities)
    delong = np.sqrt(change.mean(1).var() / change.shape[0] + change.mean(0).var() / change.shape[1])
    assert METRICS["auc"].changes(*pair.judged).error == pytest.approx(delong)


@pytest.mark.parametrize("name", METRICS)
def test_each_metric_promotes_the_better_model_and_rejects_the_worse(name):
    def decision(noise, promote="better", margin=0.005):
        return decide(two_models(rows=3000, metric=name, noise=noise).test(margin), promote).decision

    assert [decision((1.5, 0.3)), decision((0.3, 1.5)), decision((0.1, 0.1))] == ["promoted", "rejected", "held"]
    assert [decision((0.1, 0.1), "not-worse", margin) for margin in (0.03, 1e-6)] == ["promoted", "held"]


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("case", ["2% positives, 200 rows", "2%, skewed weights"])
def test_a_model_that_flags_fewer_and_is_no_better_seldom_passes(name, case, monkeypatch):
    monkeypatch.setitem(SIMULATION["simulate"].__globals__, "POPULATION", 30_000)
    share, rows, spread, group = SIMULATION["CASES"][case]
    pair = SIMULATION["World"](share, spread, name).level((1.0, 0.4), -0.4)
    assert SIMULATION["pass_rate"](pair, rows, group, 200) <= 0.08  # 5%, and two standard errors


@pytest.mark.parametrize(("classes", "labels"), [("01", [0] * 90), ("012", [0] * 60 + [2] * 30)])
def test_balanced_accuracy_is_not_won_by_dropping_a_class_that_has_no_labels(classes, labels):
    old = [1] * 20 + labels[20:]
    pair = Comparison.by_row(classes, old, labels, labels, standard=DecisionCriteria(metric="balanced-accuracy"))
    assert decide(pair.test()).decision == "held"


def test_a_probability_rounded_to_zero_does_not_blind_the_test_of_log_loss():
    pair = two_models(metric="log-loss")
    pair.new_probabilities[np.flatnonzero(pair.label == 0)[0]] = [1, 0]
    assert pair.test().p_better < 0.001


def test_a_fall_in_weighted_recall_is_warned_of():
    old, new, label = np.repeat([[1, 1, 1], [1, 0, 1], [0, 0, 0]], [95, 5, 100], axis=0).T
    pair = Comparison.by_row("01", old, new, label, weight=np.repeat([1.0, 19, 1], [95, 5, 100]))
    fall = figures(decide(pair.test(), comparison=pair), "recall-falls")
    assert (str(fall["label"]), fall["before"], fall["after"]) == ("1", 1, 0.5)


def test_weights_can_turn_the_verdict():
    old, new, label = np.repeat([[0, 1, 1], [1, 0, 1]], [60, 30], axis=0).T
    plain, weighted = (
        Comparison.by_row("01", old, new, label, weight=w) for w in (None, np.repeat([1.0, 9], [60, 30]))
    )
    assert [decide(each.test()).decision for each in (plain, weighted)] == ["promoted", "rejected"]
    assert {"wins": 60, "losses": 30}.items() <= decide(weighted.test()).findings[0].figures.items()


def test_a_segment_is_judged_in_the_metric():
    """More wins than losses, but the losses are missed positives."""
    rows = pd.DataFrame(
        np.repeat([["1", "0", "0"], ["1", "0", "1"]], [60, 30], axis=0), columns=["old", "new", "label"]
    )
    rows = rows.assign(id=rows.index.astype(str), **{f"{SEGMENT}region": "north"})

    def status(metric):
        standard = DecisionCriteria(metric=metric, positive="1", threshold=0.1)
        (check,) = check_segments(Comparison.by_row("01", *rows.T.values[:3], table=rows, standard=standard))
        return check.status

    assert [status("accuracy"), status("cost"), status("auc")] == ["passed", "failed", "undecided"]


def test_rounding_is_neither_a_gain_nor_a_loss():
    label, shares = np.zeros(500, int), np.tile([0.9, 0.1], (500, 1))
    gains = METRICS["log-loss"].changes(
        Predictions(label, shares), Predictions(label, shares + 1e-15), TrueLabels.of(label, 2)
    )
    assert (gains.p_value(), (-gains).p_value()) == (1, 1)
