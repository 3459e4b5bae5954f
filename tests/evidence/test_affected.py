"""The migration matrix, the swap set, approval rates and the stability index, against plain pandas."""

import numpy as np
import pandas as pd
import pytest

from churn_core.comparison import compare
from churn_core.config import PolicyOptions
from churn_core.errors import InputError
from churn_core.evidence.affected import approval_rates
from churn_core.evidence.comparison import Comparison, DecisionCriteria
from churn_core.settings_file import load_settings
from churn_core.tables.population import Distribution

EDGES = [0.05, 0.15, 0.3]


def pandas_psi(reference, now):
    edges = [-np.inf, *pd.qcut(reference, 10, retbins=True, duplicates="drop")[1][1:-1], np.inf]
    before, after = (pd.cut(each, edges).value_counts(normalize=True, dropna=False) for each in (reference, now))
    before, after = (each.fillna(0).clip(lower=1e-4) for each in before.align(after))
    return ((after - before) * np.log(after / before)).sum()


@pytest.mark.parametrize("seed", range(3))
def test_two_sets_of_probabilities_give_what_pandas_does(seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"id": range(2000), "old": rng.beta(1, 6, 2000).round(2)})  # so some lie on an edge
    rows["new"] = (rows["old"] + rng.normal(0.01, 0.06, 2000)).clip(0, 1).round(2)
    rows["bad"], rows["amount"] = (rng.random(2000) < rows["old"]) * 1.0, rng.integers(1, 50, 2000)
    rows.loc[::7, "bad"] = np.nan
    given = (rows[["id", side]].rename(columns={side: "risk"}) for side in ("old", "new"))
    options = {"column": "risk", "target": "bad", "weight": "amount", "threshold": 0.15, "grades": EDGES}
    result = compare(*given, rows[["id", "bad", "amount"]].astype({"bad": "Int64"}), **options)

    old, new = (pd.cut(rows[side], [0, *EDGES, 2], right=False, labels=False) for side in ("old", "new"))
    assert result.impact["grades"]["migration"] == pd.crosstab(old, new).to_numpy().tolist()
    steps = (old - new).abs()
    moved = [result.metrics[f"grade_churn{name}"] for name in ("", "_by_one", "_by_more")]
    assert moved == pytest.approx([(steps > 0).mean(), (steps == 1).mean(), (steps > 1).mean()]) and moved[2] > 0
    for found, (_, grade) in zip(result.impact["grades"]["rates"], rows.dropna().groupby(new), strict=True):
        expected = [np.average(grade[name], weights=grade["amount"]) for name in ("new", "bad")]
        assert [found["predicted_rate"], found["observed_rate"]] == pytest.approx(expected)

    was, now = rows["old"] >= 0.15, rows["new"] >= 0.15
    for name, group in {"newly_approved": rows[was & ~now], "newly_declined": rows[~was & now]}.items():
        known = group.dropna()
        assert result.impact["swap_set"][name] == pytest.approx(
            {"rows": len(group), "labelled_rows": len(known), "bad_rate": known["bad"].mean()}
            | {"weight": group["amount"].sum(), "weighted_bad_rate": np.average(known["bad"], weights=known["amount"])}
        )
    assert result.metrics["score_psi"] == pytest.approx(pandas_psi(rows["old"], rows["new"]))


def test_a_ratio_is_to_the_best_treated_segment_that_is_large_enough():
    names = pd.Series(["a"] * 40 + ["b"] * 40 + ["tiny"] * 2)
    old = [0] * 30 + [1] * 10 + [0] * 20 + [1] * 20 + [0] * 2
    new = [0] * 16 + [1] * 24 + [0] * 32 + [1] * 8 + [0] * 2
    comparison = Comparison.by_row(["0", "1"], old, new, [None] * 82, standard=DecisionCriteria(positive="1"))
    found = pd.DataFrame(approval_rates(comparison, "region", names)["values"]).set_index("value")
    assert found.loc["a"].tolist() == pytest.approx([40, 0.75, 0.4, 1, 0.5])
    assert found.loc["b"].tolist() == pytest.approx([40, 0.5, 0.8, 2 / 3, 1])


def test_the_index_of_numbers_with_missing_values_is_that_of_pandas():
    rng = np.random.default_rng(0)
    reference, now = pd.Series(rng.normal(size=3000)), pd.Series(rng.normal(0.3, 1.2, 1000))
    reference[:100], now[:200] = np.nan, np.nan
    assert Distribution.of(reference).psi(now) == pytest.approx(pandas_psi(reference, now))
    assert Distribution.of(reference).psi(reference) == 0


@pytest.mark.parametrize(
    "values", [("a", "b"), (0.0, 1.0), (1.0, 0.0), tuple(pd.to_datetime(["2025-01-01", "2025-02-01"]))]
)
def test_a_rare_value_that_becomes_common_shows_whichever_it_is(values):
    reference, now = (pd.Series([values[0]] * rows + [values[1]] * (1000 - rows)) for rows in (950, 500))
    expected = (0.5 - 0.95) * np.log(0.5 / 0.95) + (0.5 - 0.05) * np.log(0.5 / 0.05)
    assert Distribution.of(reference).psi(now) == pytest.approx(expected)


def test_a_rare_category_is_not_stored_and_a_new_one_counts_with_it():
    stored = Distribution.of(pd.Series(["a"] * 90 + ["Jo Rare"] * 5 + [None] * 5))
    assert (stored.categories, stored.shares) == (["a"], [0.9, 0.05, 0.05])
    assert stored.shares_of(pd.Series(["a", "new", "new", None])).tolist() == [0.25, 0.5, 0.25]


@pytest.mark.parametrize(
    "typed",
    [
        "0.02,0.05",
        "0.02, 0.05",
        "2%,5 %",
        "0.02;0.05",
        "[0.02, 0.05]",
        "0,.02,5e-2,1",
        ["0.02", "0.05"],
        np.array([0.02, 0.05]),
    ],
)
def test_grades_as_people_type_them(typed):
    assert load_settings(PolicyOptions, grades=typed).grades == [0.02, 0.05]


@pytest.mark.parametrize("typed", ["2,5,15", "0.05,0.02", "0.1,0.1", "0,02;0,05", "low,high", "-0.1,0.2", "nan", "1"])
def test_grades_that_could_be_a_slip_are_refused(typed):
    with pytest.raises(InputError, match="--grades is"):
        load_settings(PolicyOptions, grades=typed)


def test_a_word_for_a_missing_value_is_no_shift():
    reference = pd.Series(["own"] * 60 + ["rent"] * 20 + [None] * 20)
    assert Distribution.of(reference).psi(reference.fillna("n/a")) == 0
