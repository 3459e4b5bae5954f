"""Rows that arrived twice, against rows that merely look alike."""

import numpy as np
import pandas as pd
import pytest
from support import real_data

from churn_core.tables.duplicates import find_duplicates


def wide(rows, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(rows, 3))).add_prefix("x").assign(label=rng.choice(["a", "b"], rows))


def narrow(rows, seed=0, columns=3, values=3):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.integers(values, size=(rows, columns))).add_prefix("x")
    noise = rng.random(rows) < rng.choice([0, 0.2])
    return table.assign(label=np.where((table["x0"] > 0) ^ noise, "a", "b"))


def kept(table, *arguments):
    return table[~find_duplicates(table, "label", *arguments).all]


@pytest.mark.parametrize("table", [wide(300), narrow(2000)], ids=["wide", "narrow"])
def test_a_table_that_comes_four_times_counts_once_in_any_order(table):
    copies = pd.concat([table] * 4)
    assert kept(copies).equals(table)
    assert (
        kept(copies.sample(frac=1, random_state=0))
        .value_counts()
        .sort_index()
        .equals(table.value_counts().sort_index())
    )


def test_a_part_that_comes_again_counts_once():
    table = wide(1000)
    found = find_duplicates(pd.concat([table, table[100:200]]), "label")
    assert np.flatnonzero(found.part).tolist() == list(range(1000, 1100))


def test_uneven_repeats_count_once_where_they_are_many():
    table = wide(300)
    many, few = (pd.concat([table, *[table[:3]] * times]).sample(frac=1, random_state=0) for times in (50, 5))
    assert (len(kept(many)), len(kept(few))) == (300, 315)


def test_an_id_proves_a_single_copy_and_a_late_label_replaces_a_blank():
    table = pd.DataFrame({"id": list("abcbc"), "x": 1, "label": ["y", "y", None, "y", "n"]})
    assert kept(table, "id").index.tolist() == [0, 1, 4]


def test_fresh_ids_hide_no_copy_of_a_wide_table_but_tell_narrow_rows_apart():
    for table, left in ((wide(300), 300), (narrow(300), 600)):
        assert len(kept(pd.concat([table] * 2).assign(id=range(600)), "id", ["id"])) == left


def test_independent_rows_are_never_copies():
    rng = np.random.default_rng(0)
    for seed in range(40):
        table = narrow(rng.choice([40, 400, 3000]), seed, rng.integers(1, 7), rng.integers(2, 7))
        table = table.sort_values(list(table)) if seed % 2 else table
        assert len(kept(table)) == len(table), seed


def test_the_measurements_of_a_few_shops_do_not_make_their_rows_copies():
    rng, shops = np.random.default_rng(0), wide(400)
    for table in (shops[:50], shops.assign(label=None)):
        assert len(kept(table.iloc[rng.integers(len(table), size=3000)])) == 3000
    visits = shops.iloc[rng.integers(400, size=3000)]
    assert len(kept(visits.assign(label=np.where(rng.random(3000) < 0.003, "a", "b")))) == 3000


@pytest.mark.slow
@pytest.mark.parametrize("name", ["adult", "bank_marketing", "letter", "magic", "nomao"])
def test_real_tables_keep_their_duplicate_rows(name):
    table = pd.read_parquet(real_data(f"{name}.parquet"))
    assert table.duplicated().any()
    assert len(kept(table)) == len(table)
