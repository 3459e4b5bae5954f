import json

import numpy as np
import pandas as pd
import pytest

from churn_core.models.row_records import load_rows, save_rows
from churn_core.tables.row_sample import RowSample
from churn_core.tables.splits import RowKey, RowMemory, hold_out

TABLE = pd.DataFrame(
    {"id": [f"r{n}" for n in range(20_000)], "day": np.arange(20_000.0), "shop": np.arange(20_000) // 8}
)
KEY = RowKey(("id",))


def memory_of(rows, sample):
    recorded = RowMemory.record(kept := rows[sample.holds(rows)], np.zeros(len(kept), bool), [KEY])
    return RowMemory(recorded.own, samples=(sample,))


def test_samples_nest_keep_groups_whole_and_do_not_bias_the_hold_out():
    narrow, wide = (RowSample(("id",), None, share).holds(TABLE) for share in (0.1, 0.3))
    assert narrow.mean() == pytest.approx(0.1, abs=0.01) and wide[narrow].all()
    assert hold_out(TABLE[narrow], KEY, 0.2)[0].mean() == pytest.approx(0.2, abs=0.03)
    assert set(pd.Series(RowSample(("id",), "shop", 0.1).holds(TABLE)).groupby(TABLE["shop"]).sum()) == {0, 8}


def test_a_row_outside_the_sample_is_new_only_if_that_can_be_shown():
    old, sample = TABLE[:15_000], RowSample(("id",), None, 0.1)
    trained = memory_of(old, sample).recall(TABLE)[0]
    assert trained[:15_000].all() and np.array_equal(~trained[15_000:], sample.holds(TABLE)[15_000:])
    assert not memory_of(old, sample).recall(TABLE[15_000:])[0].any()
    assert np.array_equal(
        memory_of(old, RowSample(("id",), None, 0.1, "day", 14_999)).recall(TABLE)[0], TABLE["day"] < 15_000
    )


def test_a_later_version_inherits_what_is_unknown_and_stores_it_in_a_newer_format(tmp_path):
    first = memory_of(TABLE[:5_000], RowSample(("id",), None, 0.1))
    both = memory_of(TABLE[10_000:], RowSample(("id",), None, 0.5)).including(first).renamed({"id": "loan"})
    save_rows(both, path := tmp_path / "rows.npz")
    assert json.loads(str(np.load(path)["header"]))["format"] == 2
    assert load_rows(path).samples == (RowSample(("loan",), None, 0.1),)
    assert load_rows(path).recall(TABLE.rename(columns={"id": "loan"}))[0][:5_000].all()
