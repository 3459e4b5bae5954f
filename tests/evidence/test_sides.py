"""Labels for only the rows that the old model approved."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import evidence, trial_of
from support import codes, figures

from churn_core.comparison import compare
from churn_core.evidence.comparison import Comparison, DecisionCriteria
from churn_core.evidence.gate import Context, decide
from churn_core.evidence.sides import one_sided
from churn_core.findings import finding
from churn_core.outcome import Check
from churn_core.report.wording import in_words
from churn_core.tables.compat import TEXT


def lending(away=(111, 41), towards=(78, 360), approved="no"):
    """A trial, the true labels and a mask of the approved rows, from the wins and losses in each direction of flip."""
    other = {"no": "yes", "yes": "no"}[approved]
    cells = [
        (approved, other, other),
        (approved, other, approved),
        (other, approved, approved),
        (other, approved, other),
    ]
    old, new, label = np.random.default_rng(0).permutation(np.repeat(cells, [*away, *towards], axis=0)).T
    trial = trial_of([f"r{n}" for n in range(len(old))])
    trial = replace(trial, diffs=trial.diffs.assign(old=old, new=new))
    return trial, pd.Series(label, pd.Index(trial.diffs["id"]), dtype=TEXT), old == approved


def decided(trial, closing=False):
    verdict = trial.verdict(trial.test(closing))
    return verdict.decision, verdict.metrics["wins"], verdict.metrics["losses"]


@pytest.mark.parametrize("approved", ["no", "yes"])
def test_a_review_of_approved_rows_holds_until_it_is_accepted_or_completed(approved):
    trial, truth, known = lending(approved=approved)
    trial = trial.with_answers(truth[known])
    verdict = trial.verdict(trial.test())
    assert (verdict.decision, verdict.metrics["one_sided"]) == ("held", 1)
    short = figures(verdict, "few-labels-on-one-side")
    assert (short["others_labelled"], short["others"]) == (152, 152)
    assert decided(trial, closing=True) == decided(trial.with_answers(truth.where(known, ""))) == ("held", 111, 41)
    assert decided(trial.on_terms(accept_one_sided=True)) == ("promoted", 111, 41)
    assert decided(trial.with_answers(truth)) == ("rejected", 189, 401)


@pytest.mark.parametrize(("more", "decision"), [(40, "needs-labels"), (120, "needs-labels"), (200, "held")])
def test_the_lead_of_a_one_sided_batch_does_not_outlive_it(more, decision):
    trial, truth, known = lending(away=(150, 50), towards=(52, 148))
    trial = trial.with_answers(truth[known]).with_answers(truth[~known][:more])
    found, wins, losses = decided(trial)
    assert (found, wins + losses) == (decision, [*np.flatnonzero(~known), 400][more])


def test_a_sheet_with_random_gaps_is_not_one_sided():
    (trial, truth, _), rng = lending(), np.random.default_rng(0)
    for size, share in [(10, 1), (590, 1), *zip(rng.integers(30, 590, 8), rng.uniform(0.2, 1, 8), strict=True)]:
        assert not trial.with_answers(truth[:size][rng.random(size) < share]).test().one_sided


def test_random_labels_are_called_one_sided_under_once_in_a_hundred():
    rng, alarms = np.random.default_rng(0), 0
    for classes in rng.choice([2, 3, 10], 300):
        old, new = rng.choice(classes, (2, 200), p=rng.dirichlet(np.ones(classes)))
        label = np.where(rng.random(200) < rng.uniform(0.05, 0.9), old, -1)
        alarms += bool(one_sided(Comparison(tuple("abcdefghij"[:classes]), old, new, label, np.ones(200, int)), True))
    assert alarms <= 2


@pytest.mark.parametrize(("each", "found"), [(6, False), (7, True)])
def test_it_takes_seven_diffs_each_way(each, found):
    """Either side is wholly unlabelled by a chance of 2 / C(12, 6) = 0.0022, or of 2 / C(14, 7) = 0.0006."""
    assert bool(one_sided(Comparison.of(["a", "b"], ["b", "a"], ["a", None], count=[each, each]))) == found


def test_rows_on_which_the_models_agree_matter_only_to_a_metric_of_all_rows():
    rows = Comparison.of(list("abab"), list("baab"), ["a", "a", "a", None], count=[20, 20, 500, 500])
    assert not one_sided(rows)
    assert in_words(one_sided(replace(rows, standard=DecisionCriteria(metric="auc")))).text == (
        '20 of the 520 rows that the old model calls "b" have a label, against 520 of the 520 others'
    )


def test_one_sided_labels_neither_promote_nor_reject_but_other_rules_still_do():
    better, worse = (replace(evidence(*votes), one_sided=finding("rows-left-out")) for votes in ((111, 41), (41, 111)))
    for gate in ("better", "not-worse", "unless-worse"):
        assert decide(better, gate).decision == decide(worse, gate).decision == "held"
    for verdict in (decide(better, "always"), decide(better, context=Context(accepts_one_sided=True))):
        assert (verdict.decision, "one-sided-labels" in codes(verdict)) == ("promoted", True)
    for code, decision in (("flips", "rejected"), ("recall", "held")):
        assert (
            decide(better, checks=[Check(rule="--rule", status="failed", finding=finding(code))]).decision == decision
        )


def test_compare_sees_blank_labels_and_probabilities_that_stop_at_the_cut_off():
    rng = np.random.default_rng(0)
    old = rng.beta(2, 3, 2000)
    new = np.clip(old + rng.normal(0, 0.25, 2000), 0, 1)
    labels, approved = pd.Series((rng.random(2000) < new) * 1, dtype="Int64"), old < 0.5
    assert compare(old, new, labels).decision == "promoted"
    for rows in ((old, new, labels.where(approved)), (old[approved], new[approved], labels[approved].to_numpy())):
        assert compare(*rows).metrics["one_sided"]
        assert compare(*rows, accept_one_sided=True).decision == "promoted"
