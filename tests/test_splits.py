import numpy as np
import pandas as pd
import pytest
from support import customers

from churn_core.errors import InputError
from churn_core.tables.cells import as_text
from churn_core.tables.fingerprints import _mix, row_hashes, table_fingerprints
from churn_core.tables.labels import read_labels
from churn_core.tables.splits import RowKey, RowMemory, hold_out

TABLE = customers(2000)
VALUES = RowKey(("age", "plan", "spend", "usage"))


def held_ids(frame, key, **options):
    return set(frame["id"][hold_out(frame, key, 0.2, **options)])


def test_the_hash_is_splitmix64():
    # The first output of the reference implementation for seed 0.
    assert _mix(np.array([0x9E3779B97F4A7C15], np.uint64))[0] == 0xE220A8397B1DCDAF


@pytest.mark.parametrize("key", [RowKey(("id",)), VALUES])
def test_rows_stay_held_out_when_the_file_is_reordered_grows_or_loses_precision(key):
    before = held_ids(TABLE[:1000], key)
    later = TABLE.sample(frac=1, random_state=0).astype({"usage": "float32", "age": float})
    assert 160 < len(before) < 240
    assert held_ids(later, key) & set(TABLE["id"][:1000]) == before


def test_the_champions_memory_outlasts_a_change_of_key():
    first = TABLE[:1000]
    held = hold_out(first, VALUES, 0.2)
    memory = RowMemory.record(first, held, [VALUES, RowKey(("age", "usage"))])
    later = held_ids(TABLE.drop(columns="spend"), RowKey(("age", "plan", "usage")), memory=memory)
    assert later & set(first["id"]) == set(first["id"][held])
    assert 150 < len(later - set(first["id"])) < 250


def test_a_group_stays_on_one_side():
    table = TABLE.assign(shop=[f"s{n % 97}" for n in range(2000)])
    for time in (None, "joined"):
        sides = pd.Series(hold_out(table, VALUES, 0.2, group="shop", time=time)).groupby(table["shop"]).mean()
        assert set(sides) == {0, 1}


def test_time_holds_out_the_newest_rows_and_releases_them_as_they_age():
    first = hold_out(TABLE[:1000], VALUES, 0.2, time="joined")
    assert list(np.flatnonzero(first)) == list(range(800, 1000))
    memory = RowMemory.record(TABLE[:1000], first, [VALUES])
    assert list(np.flatnonzero(hold_out(TABLE, VALUES, 0.2, time="joined", memory=memory))) == list(range(1600, 2000))


def test_a_table_of_few_patterns_still_has_each_on_both_sides():
    key = RowKey.from_values(TABLE, ["plan"], "label")
    shares = pd.Series(hold_out(TABLE, key, 0.2)).groupby(TABLE["plan"]).mean()
    assert shares.between(0.12, 0.28).all()


def test_fingerprints_see_one_changed_cell_and_only_the_first_sees_order():
    ordered, unordered = table_fingerprints(TABLE)
    assert table_fingerprints(TABLE[::-1]) != (ordered, unordered)
    assert table_fingerprints(TABLE[::-1])[1] == unordered
    changed = TABLE.assign(usage=TABLE["usage"].where(TABLE.index != 7, TABLE["usage"] + 1e-9))
    assert table_fingerprints(changed)[1] != unordered


def labels(values, **options):
    return read_labels(pd.Series(values, dtype="str", name="label"), **options)


@pytest.mark.parametrize("values", [["0", "1"], ["0.0", "1.0"], ["False", "True"], ["FALSE", "TRUE"], ["0,0", "1,0"]])
def test_respelled_labels_are_the_known_classes(values):
    found = labels(values, known=[0, 1])
    assert found.classes.tolist() == [0, 1]
    assert found.codes.tolist() == [0, 1]


def test_codes_with_leading_zeros_stay_distinct_classes():
    assert labels(["007", "7", None]).codes.tolist() == [1, 0, -1]


def test_case_is_merged_with_a_note_unless_labels_are_exact():
    merged = labels(["Yes", "yes", "yes", "no"])
    assert merged.classes.tolist() == ["no", "yes"]
    assert "--exact-labels" in merged.notes[0]
    assert len(labels(["Yes", "yes", "no"], exact=True).classes) == 3


def test_near_miss_spellings_are_refused_until_mapped():
    with pytest.raises(InputError, match=r"--label-map '>50K\.=>50K'"):
        labels([">50K.", "<=50K"], known=["<=50K", ">50K"])
    assert labels([">50K."], known=[">50K"], renames={">50K.": ">50K"}).classes.tolist() == [">50K"]


def test_a_continuous_target_is_refused():
    with pytest.raises(InputError, match="continuous"):
        labels([f"{n / 7:.2f}" for n in range(50)] * 5)


def test_a_carried_versions_rows_are_remembered_under_its_own_key():
    older, newer = (
        RowMemory.record(rows, np.zeros(1000, bool), [key])
        for rows, key in ((TABLE[:1000], VALUES), (TABLE[1000:], RowKey(("id",))))
    )
    assert newer.including(older).recall(TABLE)[0].all()


def test_sparse_labels_of_many_known_classes_are_not_taken_for_ids():
    names = [f"c{n}" for n in range(100)]
    assert len(labels(names, known=names).classes) == 100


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
