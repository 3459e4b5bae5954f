import numpy as np
import pandas as pd
from support import customers

from churn_core.evidence.segments import hotspots, segment_names


def test_hotspots_find_a_planted_segment_and_nothing_in_noise():
    rng, table = np.random.default_rng(0), customers(4000)[["plan", "spend", "joined"]]
    assert not hotspots(table, rng.random(4000) < 0.05)[0]
    (spot,), _ = hotspots(table, rng.random(4000) < np.where(table["plan"] == "pro", 0.15, 0.03))
    assert (spot.column, spot.segment) == ("plan", "pro")
    assert list(segment_names(pd.Series(np.arange(100.0))).unique()) == ["0 to 24", "25 to 49", "50 to 74", "75 to 99"]


def test_a_long_tables_segments_are_counted_on_every_row():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"plan": rng.choice(["basic", "pro"], 60_001)})
    flipped = rng.random(60_001) < np.where(pro := table["plan"] == "pro", 0.15, 0.03)
    (spot,), _ = hotspots(table, flipped)
    assert (spot.rows, spot.churn) == (pro.sum(), flipped[pro].mean())


def test_one_flip_in_a_small_segment_is_no_hotspot():
    table = pd.DataFrame({"month": ["mar"] * 31 + ["may"] * 1969})
    assert not hotspots(table, np.isin(np.arange(2000), [0, 100, 200, 300]))[0]  # by chance 1 time in 17
    assert hotspots(table, np.arange(2000) < 4)[0]
