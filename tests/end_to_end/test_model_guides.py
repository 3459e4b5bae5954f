"""The guides to models run from top to bottom, and end as their pages say."""

import json
import re
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT, history, run_blocks

import churn_core
from churn_core.config import GateOptions

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("home")]


def follow(guide):
    """Run a guide's blocks, and return the decisions that they led to."""
    run_blocks(ROOT / "docs" / f"{guide}.md", "sh", "python")
    return [entry.decision for entry in history("risk")]


def grounds():
    return [entry.findings[0].code for entry in history("risk")]


def features(version):
    return set(churn_core.load("risk", version).native.feature_name())


def test_an_adopted_booster_stays_the_champion_after_a_dry_run():
    assert follow("adopt") == ["adopted", "held"]
    champion, figures = churn_core.load("risk"), history("risk")[-1].metrics
    assert (champion.version, champion.threshold) == (1, 0.15)
    assert figures["churn"] < figures["plain_churn"] / 2


def test_a_learner_is_configured_and_one_of_your_own_is_launched():
    assert follow("learners") == ["launched", "promoted"]
    parameters = churn_core.load("risk").native.model_to_string()
    assert "[num_leaves: 15]" in parameters
    assert "[min_data_in_leaf: 100]" in parameters
    assert type(churn_core.load("scorecard").native[-1]).__name__ == "LogisticRegression"


def test_two_months_are_promoted_and_a_broken_one_is_rejected():
    assert follow("loop") == ["adopted", "promoted", "promoted", "rejected"]
    assert grounds()[-1] == "broken-data"
    assert churn_core.load("risk").version == 3
    written = tomllib.loads(Path("dechurn.toml").read_text())
    del written["format"]
    page = (ROOT / "docs" / "loop.md").read_text()
    assert [name for name, value in written.items() if f"`{name} = {json.dumps(value)}`" not in page] == []


def test_a_new_cutoff_is_tried_and_then_put_in_force():
    assert follow("probabilities") == ["launched", "held", "promoted"]
    assert [churn_core.load("risk", version).threshold for version in (1, 2)] == [0.15, 0.2]
    assert history("risk")[1].metrics["policy_churn"] > 0
    scores = pd.read_csv("scores.csv")
    assert (scores["prediction"] == "default").equals(scores["probability_default"] >= 0.15)


def test_features_are_added_dropped_and_renamed():
    assert follow("features") == ["launched", "promoted", "promoted", "promoted", "promoted"]
    assert features(2) - features(1) == {"missed_payments", "months_employed", "card_use"}
    assert features(2) - features(3) == {"bureau_40"}
    june = pd.read_csv("june.csv")
    assert not {"debt_ratio", "bureau_39"} & set(june)
    assert set(churn_core.load("risk").predict(june.drop(columns="bureau_40"))) == {"default", "repaid"}


def test_a_guardrail_rejects_until_it_is_relaxed():
    assert follow("guardrails") == ["launched", "rejected", "promoted"]
    assert grounds()[1] == "guardrail"
    config = re.search(r"```toml\n(.*?)```", (ROOT / "docs" / "guardrails.md").read_text(), re.DOTALL)[1]
    settings = tomllib.loads(config)
    assert len(GateOptions(**settings).guardrails) == len(settings)


def test_a_trial_waits_after_one_sheet_and_is_settled_by_late_labels():
    assert follow("few-labels") == ["launched", "needs-labels", "needs-labels", "promoted"]
    assert grounds()[-1] == "better"
    assert pd.read_csv("sheet.csv")["outcome"].count() == 100


def test_the_exported_booster_decides_as_the_champion_does():
    assert follow("export") == ["launched", "promoted"]
    champion, pool = churn_core.load("risk"), pd.read_csv("pool.csv")
    production, decisions = pd.read_csv("production.csv"), pd.read_csv("decisions.csv")
    risk = champion.predict_proba(pool)[:, list(champion.classes_).index("default")]
    np.testing.assert_allclose(production["risk"], risk, atol=1e-6)
    assert production["declined"].equals(decisions["prediction"] == "default")
    declined = production["declined"]
    strongest = champion.contributions(pool[declined]).drop(columns="bias").idxmax(axis=1)
    assert list(decisions["reason_1"][declined]) == list(strongest)
    assert json.loads(Path("onnx/manifest.json").read_text())["file"] == "model.onnx"
