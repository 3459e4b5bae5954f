import gc
import hashlib

import numpy as np
import pandas as pd
from support import customers

from churn_core.tables.fingerprints import _DIGESTS, _mix, hash_set, row_hashes, table_fingerprints
from churn_core.tables.splits import RowKey, RowMemory, hold_out
from churn_core.tables.text_values import as_text

TABLE = customers(2000)


def test_the_hash_is_splitmix64():
    # The first output of the reference implementation for seed 0.
    assert _mix(np.array([0x9E3779B97F4A7C15], np.uint64))[0] == 0xE220A8397B1DCDAF


def test_fingerprints_see_one_changed_cell_and_only_the_first_sees_order():
    ordered, unordered = table_fingerprints(TABLE)
    assert table_fingerprints(TABLE[::-1]) != (ordered, unordered)
    assert table_fingerprints(TABLE[::-1])[1] == unordered
    changed = TABLE.assign(usage=TABLE["usage"].where(TABLE.index != 7, TABLE["usage"] + 1e-9))
    assert table_fingerprints(changed)[1] != unordered


def test_hashes_keep_the_values_that_stored_row_memories_hold():
    # Format 1's values. With any others, a stored memory recalls nothing.
    text = as_text(pd.Series([" Zu\u0308rich", 7.0, None]))
    dates = np.array(["2024-03-15T10:30", "NaT", "1965-01-01"], "datetime64[us]")
    frame = pd.DataFrame({"n": [0.1, -0.0, np.nan], "t": text, "d": dates})
    assert row_hashes(frame, ["n"]).tolist() == [0xD9D911C482A8B3, 0xE220A8397B1DCDAF, 0x33CAA4AE6CC4AD84]
    assert row_hashes(frame, ["t"]).tolist() == [0x247647984663C6AA, 0x54A46F6A9EF56BC9, 0xE220A8397B1DCDAF]
    assert row_hashes(frame, ["d"]).tolist() == [0xACB918D97C45C054, 0x690889AE19FE46B3, 0x9E9FC9D94CC322AF]
    assert row_hashes(frame, "ntd").tolist() == [0x93148884425953BF, 0xA9345009313B1B87, 0xEADE4DA2423B165C]
    assert RowKey(("t",), True).hashes(frame.iloc[[0, 0]]).tolist() == [0xF0376E71D029F0CC, 0x28AFFD2EA7C09BB0]
    assert table_fingerprints(frame) == ("5aed14ad95b66628", "0a1aece90146685d")


def test_an_id_is_digested_once_however_often_its_table_is_hashed(monkeypatch):
    digested, blake2b = [], hashlib.blake2b
    monkeypatch.setattr(hashlib, "blake2b", lambda text, **size: digested.append(text) or blake2b(text, **size))
    frame, key = pd.DataFrame({"id": as_text(pd.Series(range(500))), "x": 1.0}), RowKey(("id",))
    memory = RowMemory.record(frame, hold_out(frame, key, 0.2)[0], [key])
    memory.recall(frame)
    table_fingerprints(frame)
    assert len(digested) == 500


def test_kept_digests_follow_a_changed_column_and_go_with_it():
    frame = pd.DataFrame({"id": as_text(pd.Series(["a", "b"]))})
    before, kept = row_hashes(frame, ["id"]), id(frame["id"].array.__arrow_array__())
    assert kept in _DIGESTS
    frame.loc[0, "id"] = "b"
    assert row_hashes(frame, ["id"]).tolist() == [before[1]] * 2
    del frame
    gc.collect()
    assert kept not in _DIGESTS


def test_a_hash_set_is_sorted_and_has_no_repeats():
    assert hash_set(np.uint64([9, 2, 9]), np.uint64([2, 2**63])).tolist() == [2, 9, 2**63]
    assert not len(hash_set(np.uint64([])))
