import numpy as np
import pandas as pd
import pytest
from support import customers, figures

from churn_core.tables.splits import RowKey, RowMemory, hold_out

TABLE = customers(2000)
VALUES = RowKey(("age", "plan", "spend", "usage"))


def held_out(*arguments, **options):
    return hold_out(*arguments, **options)[0]


def held_ids(frame, key, **options):
    return set(frame["id"][held_out(frame, key, 0.2, **options)])


@pytest.mark.parametrize("key", [RowKey(("id",)), VALUES])
def test_rows_stay_held_out_when_the_file_is_reordered_grows_or_loses_precision(key):
    before = held_ids(TABLE[:1000], key)
    later = TABLE.sample(frac=1, random_state=0).astype({"usage": "float32", "age": float})
    assert 160 < len(before) < 240
    assert held_ids(later, key) & set(TABLE["id"][:1000]) == before


def test_the_champions_memory_outlasts_a_change_of_key():
    first = TABLE[:1000]
    held = held_out(first, VALUES, 0.2)
    memory = RowMemory.record(first, held, [VALUES, RowKey(("age", "usage"))])
    later = held_ids(TABLE.drop(columns="spend"), RowKey(("age", "plan", "usage")), memory=memory)
    assert later & set(first["id"]) == set(first["id"][held])
    assert 150 < len(later - set(first["id"])) < 250


def test_a_group_stays_on_one_side_unless_the_rows_have_times():
    table = TABLE.assign(shop=[f"s{n % 97}" for n in range(2000)])
    assert set(pd.Series(held_out(table, VALUES, 0.2, group="shop")).groupby(table["shop"]).mean()) == {0, 1}
    memory = RowMemory.record(table[:1400], np.zeros(1400, bool), [VALUES])  # every shop is in it
    held = held_out(table, VALUES, 0.2, group="shop", time="joined", memory=memory, of_new_rows=True)
    assert list(np.flatnonzero(held)) == list(range(1800, 2000))


def test_time_holds_out_the_newest_rows_and_releases_them_as_they_age():
    first = held_out(TABLE[:1000], VALUES, 0.2, time="joined")
    assert list(np.flatnonzero(first)) == list(range(800, 1000))
    memory = RowMemory.record(TABLE[:1000], first, [VALUES])
    assert list(np.flatnonzero(held_out(TABLE, VALUES, 0.2, time="joined", memory=memory))) == list(range(1600, 2000))


def test_a_table_of_few_patterns_still_has_each_on_both_sides():
    key = RowKey.from_values(TABLE, ["plan"], "label")
    shares = pd.Series(held_out(TABLE, key, 0.2)).groupby(TABLE["plan"]).mean()
    assert shares.between(0.12, 0.28).all()


def test_a_carried_versions_rows_are_remembered_under_its_own_key():
    older, newer = (
        RowMemory.record(rows, np.zeros(1000, bool), [key])
        for rows, key in ((TABLE[:1000], VALUES), (TABLE[1000:], RowKey(("id",))))
    )
    assert newer.including(older).recall(TABLE)[0].all()


@pytest.mark.parametrize("older", [50, 995, 0])
def test_too_few_times_still_give_a_hold_out_of_the_newest_rows_and_about_the_right_size(older):
    table = TABLE[:1000].assign(day=np.arange(1000) >= older)
    held, (note,) = hold_out(table, VALUES, 0.2, time="day")
    assert held.sum() == 200
    assert table["day"][held].sum() == min(200, 1000 - older)
    assert (note.code, note.figures["time"]) == ("tied-times", "day")


def test_too_few_groups_for_the_share_draw_a_note():
    held, notes = hold_out(TABLE.assign(shop="only"), VALUES, 0.2, group="shop")
    assert figures(notes, "few-groups") == {"held_out": held.mean(), "holdout": 0.2}


@pytest.mark.parametrize("seed", range(20))
def test_a_rare_class_gets_its_share_of_the_hold_out_but_never_a_row_that_was_trained_on(seed):
    rng = np.random.default_rng(seed)
    table, key = pd.DataFrame({"id": rng.permutation(10**6)[:1000]}), RowKey(("id",))
    codes = (np.arange(1000) % 50 == 0).astype(int)
    plain, held = hold_out(table, key, 0.2)[0], hold_out(table, key, 0.2, codes=codes)[0]
    assert held[codes == 1].sum() == max(4, plain[codes == 1].sum())
    assert np.array_equal(held[codes == 0], plain[codes == 0])
    assert np.array_equal(hold_out(table[::-1], key, 0.2, codes=codes[::-1])[0], held[::-1])
    memory = RowMemory.record(table, plain, [key])
    assert np.array_equal(hold_out(table, key, 0.2, memory=memory, codes=codes)[0], plain)


@pytest.mark.parametrize(("times", "held_rows"), [(np.arange(1200), range(1100, 1200)), (np.arange(1200) // 300, None)])
def test_after_a_refit_a_third_of_the_new_rows_are_held_out_even_if_they_share_one_time(times, held_rows):
    frame, key = pd.DataFrame({"id": np.arange(1200), "when": times}), RowKey(("id",))
    memory = RowMemory.record(frame[:900], np.zeros(900, bool), [key])
    held = np.flatnonzero(hold_out(frame, key, 0.2, time="when", memory=memory, of_new_rows=True)[0])
    assert (len(held), held.min() >= 900) == (100, True)
    assert held_rows is None or list(held) == list(held_rows)
