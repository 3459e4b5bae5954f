from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import codes, figures

from churn_core.evidence.breakage import RetrainTable, too_few
from churn_core.evidence.data_checks import faults
from churn_core.report.wording import in_words
from churn_core.tables.compat import TEXT
from churn_core.tables.dataset import Dataset
from churn_core.tables.profiles import Profile

OLD, NEW = 4000, 1500
KINDS = {"amount": "number", "age": "number", "rate": "number", "plan": "text"}


def book(rows, seed=0):
    """`rate` is one number a month. The champion knows that age tells the label."""
    rng, day = np.random.default_rng(seed), np.arange(rows)
    frame = pd.DataFrame({"day": day, "amount": rng.lognormal(5, 1, rows), "age": rng.normal(45, 10, rows)})
    frame = frame.assign(rate=5.0 - day // 2000 / 10, plan=pd.array(rng.choice(["basic", "gold"], rows), TEXT))
    codes = (rng.random(rows) < expit((frame["age"] - 50) / 8)).to_numpy(int)
    return Dataset(frame, np.array(["no", "yes"], object), codes, KINDS, KINDS, time="day", name="book.csv")


def found(table, auc=0.78, arrived=0):
    usual = Profile.of(book(len(table) if len(table) > OLD else OLD + NEW).rows(np.arange(OLD)))
    scores = np.outer(table.frame["age"], [-1, 1])
    month = RetrainTable(table, (table.frame["day"] >= OLD).to_numpy(), scores, "late")
    usual = usual.continuing(None, [auc], arrived)
    return [*faults(month, usual), *filter(None, [too_few(month, usual)])]


def changed(name, change, rows=OLD + NEW):
    """Only the first new month changes."""
    table = book(rows)
    month = (table.frame["day"] >= OLD) & (table.frame["day"] < OLD + NEW)
    if name == "late":
        return replace(table, codes=np.where(month, change(table), table.codes))
    return replace(table, frame=table.frame.assign(**{name: table.frame[name].mask(month, change(table.frame[name]))}))


@pytest.mark.parametrize("rows", [OLD + NEW, OLD + 4 * NEW, OLD + 7 * NEW])
@pytest.mark.parametrize(
    ("name", "change", "code"),
    [
        ("late", lambda table: np.random.default_rng(1).permutation(table.codes), "labels-shuffled"),
        ("late", lambda table: 1 - table.codes, "labels-inverted"),
        ("late", lambda table: 0, "labels-constant"),
        ("amount", lambda values: np.nan, "column-empty"),
        ("plan", lambda values: None, "column-empty"),
        ("amount", lambda values: 0.0, "column-stuck"),
        ("amount", lambda values: values * 100, "column-rescaled"),
        ("age", lambda values: values / 2.2, "column-rescaled"),
        ("rate", lambda values: values / 100, "column-rescaled"),
        ("plan", lambda values: "tier " + values, "column-recoded"),
    ],
)
def test_a_broken_month_is_found_even_after_good_ones_and_its_column_alone_is_named(name, change, code, rows):
    assert [(each.code, each.figures["column"]) for each in found(changed(name, change, rows))] == [(code, name)]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("amount", lambda values: values * 1.4),
        ("age", lambda values: values + 8),
        ("rate", lambda values: values / 4),
        ("amount", lambda values: values.mask(values.index % 4 == 0)),
        ("plan", lambda values: values.mask(values.index % 3 == 0, "new")),
        ("late", lambda table: (table.frame["amount"] > 200) * 1),  # another column tells the label now
        ("late", lambda table: table.codes * (table.frame["day"] % 3 == 0)),
    ],
)
def test_drift_is_not_breakage(name, change):
    assert found(changed(name, change)) == []


def test_a_rare_class_that_becomes_the_common_one_is_inverted_though_the_champion_has_no_skill():
    table = book(OLD + NEW)
    rare = (np.arange(OLD + NEW) % 20 == 0) * 1
    usual = Profile.of(replace(table, codes=rare).rows(np.arange(OLD)))
    new = np.arange(OLD + NEW) >= OLD
    month = RetrainTable(replace(table, codes=np.where(new, 1 - rare, rare)), new, np.zeros((OLD + NEW, 2)), "late")
    (fault,) = faults(month, usual)
    assert in_words(fault).text == (
        'In the 1,500 new rows, "late" has a very different mix of classes: 95% are "yes", against 5% before.'
    )


def test_labels_that_never_told_much_are_not_called_shuffled():
    assert found(changed("late", lambda table: np.random.default_rng(1).permutation(table.codes)), auc=0.53) == []


def test_a_truncated_file_is_known_by_its_time_its_size_or_its_few_new_rows():
    table = book(OLD + NEW)
    assert "table-ends-early" in codes(found(table.rows(np.arange(OLD - 100))))
    assert figures(found(table.rows(np.arange(OLD + NEW - 2000, OLD + NEW))), "table-too-short")["rows"] == 2000
    assert figures(found(table.rows(np.arange(OLD + 200)), arrived=NEW), "few-new-rows")["rows"] == 200
    assert found(table.rows(np.arange(NEW, OLD + NEW)), arrived=NEW) == []  # a rolling window


def after(table, known, **more):
    """What is found in a table whose first rows the champion knows."""
    month = RetrainTable(table, np.arange(len(table)) >= known, np.outer(table.frame["age"], [-1, 1]), "late")
    return faults(month, (more.get("usual") or Profile.of(table.rows(np.arange(known)))).continuing(None, [], 0))


def test_a_small_broken_month_is_not_washed_out_by_the_next_ones():
    table = book(OLD + 900)
    empty = table.frame["amount"].mask(table.frame["day"].between(OLD, OLD + 299))
    fault = figures(after(replace(table, frame=table.frame.assign(amount=empty)), OLD), "column-empty")
    assert (fault["column"], fault["empty"]) == ("amount", pytest.approx(2 / 3, abs=0.005))


def test_a_column_that_was_added_later_can_go_empty_and_so_can_old_rows():
    table = book(OLD + NEW)
    late = table.frame["amount"].where(table.frame["day"].between(1000, OLD - 1))
    assert figures(after(replace(table, frame=table.frame.assign(amount=late)), OLD), "column-empty")["empty"] == 1
    wiped = replace(table, frame=table.frame.assign(amount=table.frame["amount"].where(table.frame["day"] >= OLD)))
    assert "new_rows" not in figures(after(wiped, OLD, usual=Profile.of(table.rows(np.arange(OLD)))), "column-empty")


def test_sound_files_of_other_shapes_pass():
    table = book(3 * 2000)
    month = table.frame["day"] // 2000
    by_label = replace(table, frame=table.frame.assign(day=month)).rows(np.lexsort((table.codes, month)))
    assert after(by_label, OLD) == after(replace(by_label, time=None), OLD) == []
    assert after(replace(table, frame=table.frame.assign(plan=(table.frame["day"] // 50).astype(TEXT))), OLD) == []
    assert after(table.rows(np.arange(OLD, OLD + 500)), 0, usual=Profile.of(table.rows(np.arange(OLD)))) == []
