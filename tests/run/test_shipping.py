"""A verdict's churn, flag rates, guardrails and examples are those of the version that ships."""

import numpy as np
import pandas as pd
import pytest
from runs import SMALL, launched, loans, planned, run

from churn_core.report.key_figures import side_by_side
from churn_core.report.run_sections import training_sections
from churn_core.report.text import describe
from churn_core.report.wording import outcome_of
from churn_core.run.attempt import attempt
from churn_core.run.stages import Stages
from churn_core.runtime.classifier import Classifier

pytestmark = pytest.mark.usefixtures("folder")

TABLE = loans(4000)


@pytest.mark.parametrize(
    ("timed", "rows", "flags"),
    [
        (True, 2500, {}),
        (False, 2500, {}),
        (True, 3950, {}),
        (True, 3950, {"refit": False}),
        (True, 2500, {"threshold": 0.2}),
    ],
)
def test_the_figures_are_what_the_two_versions_give_on_the_evaluation_rows(timed, rows, flags):
    table = TABLE.drop(columns=[] if timed else "day")
    champion = launched(table[:rows], threshold=0.15, **SMALL)
    plan = planned(table, champion, promote="always", max_churn=0.5, **flags)
    result, judged = attempt(plan, Stages()), table.loc[plan.inputs.evaluation.frame.index]
    outcome, old, new = outcome_of(result.outcome), champion.model, result.successor.model
    flips = old.predict(judged) != new.predict(judged)
    shift = np.abs(old.probabilities(judged) - new.probabilities(judged))[:, 1].mean()
    expected = {"flag_rate": new.predict(judged).mean(), "score_shift": shift}
    expected["total_churn" if "threshold" in flags else "churn"] = flips.mean()
    assert {name: outcome.metrics[name] for name in expected} == pytest.approx(expected)
    assert outcome.checks[0].finding.figures == {"flips": flips.sum(), "rows": len(judged)}
    assert ("newest" in outcome.measured_on) == timed
    assert outcome.measured_on in describe(outcome)
    assert f"{outcome.metrics['churn']:.2%}" in side_by_side(outcome.updated(version=2))[-1]
    examples = next(each for each in training_sections(plan, result) if each and "Examples" in each.title)
    shown = judged.set_index("id").loc[[row[0] for row in examples.table[1:]]]
    assert [row[2] for row in examples.table[1:]] == list(map(str, new.predict(shown)))


def test_without_times_every_row_is_learned_and_the_next_run_is_judged_on_new_ones():
    table = TABLE.drop(columns="day")
    champion = launched(table[:2500])
    assert champion.memory.recall(table[:2500])[0].all()
    held = planned(table, champion).inputs.evaluation.frame.index
    assert held.min() >= 2500 and 450 < len(held) < 550
    assert not launched(table[:2500], refit=False).memory.recall(table[:2500])[0].all()


@pytest.mark.parametrize("gate", ["unless-worse", "not-worse"])
def test_a_candidate_that_equals_the_champion_proves_nothing_about_its_refit(gate):
    """The champion is the plain fit to the very rows that the candidate trains on."""
    table = TABLE.drop(columns="day")
    champion = launched(table, refit=False, operator="none", **SMALL)
    outcome = run(table, champion, operator="none", refit=True, promote=gate).outcome
    assert (outcome.decision, outcome.ground) == ("held", "untested-refit")
    assert outcome.metrics["tested_churn"] == 0 < outcome.metrics["churn"]


def test_each_model_scores_the_evaluation_rows_once(monkeypatch):
    champion, scored = launched(loans(3000).drop(columns="day"), **SMALL), []
    plan = planned(pd.concat([loans(3000), loans(2000, seed=1)]).drop(columns="day"), champion, promote="always")
    score = Classifier.predict_with_probabilities

    def counted(model, frame):
        scored.extend([model] * (len(frame) == len(plan.inputs.evaluation)))
        return score(model, frame)

    monkeypatch.setattr(Classifier, "predict_with_probabilities", counted)
    attempt(plan, Stages())
    assert len(scored) == len(set(scored)) == 5  # the champion, the candidate, its refit and their two plain fits
