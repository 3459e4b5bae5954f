"""Targets whose values are not classes."""

import numpy as np
import pandas as pd
import pytest

from churn_core.config import InitSettings
from churn_core.deployments.starter import write_config
from churn_core.errors import InputError
from churn_core.tables.labels import choose_positive
from churn_core.tables.loading import read_dataset
from churn_core.tables.roles import DataOptions

pytestmark = pytest.mark.usefixtures("folder")

RNG, ROWS = np.random.default_rng(0), 2000
DATES = pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(0, 12, ROWS), "D")
BINARY = RNG.integers(0, 2, ROWS).astype(str)


def classes(values, suffix="csv", known=(), **flags):
    table = pd.DataFrame({"x": RNG.normal(size=ROWS), "y": values})
    getattr(table, f"to_{suffix}")(f"t.{suffix}", index=False)
    return read_dataset(DataOptions(data=f"t.{suffix}", target="y", **flags), known=known).present_classes


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (DATES, "dates"),
        (DATES.strftime("%d/%m/%Y"), "dates"),
        (RNG.geometric(0.1, ROWS), "a count"),
        (RNG.integers(60, 140, ROWS), "a count"),
    ],
)
def test_dates_and_counts_are_refused_unless_they_are_declared_to_be_text(values, kind, suffix):
    with pytest.raises(InputError, match=f"seems to hold {kind}"):
        classes(values, suffix)
    assert len(classes(values, suffix, text=["y"])) == len(set(values))


def test_many_numbered_classes_and_those_of_the_champion_are_classes():
    assert len(classes(RNG.integers(0, 26, ROWS))) == 26
    assert len(classes(RNG.integers(60, 90, ROWS), known=range(60, 90))) == 30


@pytest.mark.parametrize(
    ("values", "stray"),
    [
        (np.where(np.arange(ROWS) % 9, BINARY, "pending"), "pending"),
        (RNG.choice(["good", "bad", "NA"], ROWS), "NA"),
        (np.append(RNG.choice(["good", "bad"], ROWS - 1), "godo"), "godo"),
    ],
)
def test_a_value_that_may_not_be_a_class_is_refused_until_the_user_says_which(values, stray):
    with pytest.raises(InputError, match=f'--na "{stray}"'):
        classes(values)
    assert len(classes(values, na=[stray])) == 2
    assert len(classes(values, exact_labels=True)) == len(classes(values, known=set(values))) == 3


@pytest.mark.parametrize("last", [DATES, RNG.integers(0, 200, ROWS)])
def test_init_asks_for_the_target_unless_the_last_column_could_be_one(folder, last):
    table = pd.DataFrame({"x": RNG.normal(size=ROWS), "cancelled": BINARY})
    table.assign(last=last).to_csv("t.csv", index=False)
    with pytest.raises(InputError, match=r'--target.*"cancelled"'):
        write_config(InitSettings(data="t.csv"), folder / "c.toml")
    table.to_csv("t.csv", index=False)
    assert write_config(InitSettings(data="t.csv"), folder / "c.toml")[0] == "cancelled"


@pytest.mark.parametrize(
    ("names", "counts", "cutoff", "flagged"),
    [
        ([0, 1], [1, 9], 0.85, 1),
        (["No", "Yes"], [], 0.15, "Yes"),
        (["default", "repaid"], [1, 9], 0.15, "default"),
        ([1, 2], [7, 3], 0.15, 2),
        (["default", "repaid"], [1, 9], 0.85, None),
        (["default", "repaid"], [], 0.15, None),
        (["leave", "stay"], [45, 55], 0.15, None),
    ],
)
def test_a_cutoff_goes_on_a_class_only_where_that_is_clear(names, counts, cutoff, flagged):
    if flagged is None:
        with pytest.raises(InputError, match="--positive"):
            choose_positive(names, counts, None, cutoff)
    else:
        assert choose_positive(names, counts, None, cutoff)[0] == flagged
