from dataclasses import replace

import numpy as np
import pandas as pd
from samples import answered, trial_of
from support import codes

from churn_core.evidence.trial import sample_order


def test_labels_that_skip_much_of_the_sample_draw_a_warning(tmp_path):
    ids = [f"r{n}" for n in range(60)]
    assert not answered(trial_of(ids), tmp_path, ids[:30], "yes").about_coverage()
    assert codes(answered(trial_of(ids), tmp_path, ids[::2], "yes").about_coverage()) == ["labels-skip-diffs"]


def test_a_trial_that_runs_out_of_diffs_is_held(tmp_path):
    trial = answered(trial_of(list("abcd")), tmp_path, list("abc"), ["yes", "no", "yes"])
    assert [trial.verdict(trial.test(closing)).decision for closing in (False, True)] == ["needs-labels", "held"]


def test_a_sample_has_one_diff_of_each_group():
    groups = pd.Series([*np.repeat(["a", "b"], 10), None, None])
    assert sorted(sample_order(pd.DataFrame({"g": groups}), groups, seed=0)["g"].fillna("-")) == ["-", "-", "a", "b"]


def test_closing_a_fixed_sample_early_cannot_promote(tmp_path):
    ids = [f"r{n}" for n in range(40)]
    trial = answered(replace(trial_of(ids), fixed_size=40), tmp_path, ids[:6], "yes")
    assert trial.verdict(trial.test(closing=True)).decision == "held"


def test_many_small_groups_do_not_outvote_the_rows_of_a_large_one(tmp_path):
    ids = [f"r{n}" for n in range(100)]
    trial = trial_of(ids)
    trial = replace(trial, diffs=sample_order(trial.diffs, pd.Series([*ids[:40], *["large"] * 60]), seed=0))
    trial = answered(trial, tmp_path, ids, ["yes"] * 40 + ["no"] * 60)
    verdict = trial.verdict(trial.test())
    assert (verdict.decision, codes(verdict)[:2]) == ("held", ["untestable", "large-groups-lose"])
