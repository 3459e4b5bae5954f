import tomllib

import pandas as pd
import pytest

from churn_core.config import InitSettings, TrainSettings
from churn_core.deployments.starter import write_config
from churn_core.errors import InputError
from churn_core.settings_file import load_settings


def test_init_writes_a_config_that_loads_with_every_example_switched_on(months, tmp_path):
    config = tmp_path / "dechurn.toml"
    assert write_config(InitSettings(data=str(months[0])), config) == ("label", "march", "joined")
    assert load_settings(TrainSettings, config).chains == 40
    with pytest.raises(InputError, match="exists already"):
        write_config(InitSettings(data=str(months[0])), config)
    lines = config.read_text().splitlines()
    config.write_text("\n".join(line[2:] if line.startswith("# ") and " = " in line else line for line in lines))
    assert tomllib.loads(config.read_text())["interval"] == "6h"
    assert load_settings(TrainSettings, config).time == "joined"


DAYS = pd.date_range("2026-01-01", periods=40)


@pytest.mark.parametrize(
    ("dates", "time"),
    [
        ({"booked": DAYS}, "booked"),
        ({"booked": DAYS[::-1]}, "booked"),
        ({"Date": DAYS.sort_values(key=lambda days: days.day_of_week)}, "Date"),
        ({"opened": DAYS, "snapshot_date": DAYS}, "snapshot_date"),
        ({"opened": DAYS, "closed": DAYS}, None),
        ({"booked": DAYS.sort_values(key=lambda days: days.day_of_week)}, None),
        ({"date_of_birth": DAYS}, None),
        ({"date": DAYS.where(DAYS.day != 3)}, None),
    ],
)
def test_init_sets_the_time_only_where_it_is_plain(tmp_path, dates, time):
    pd.DataFrame(dates | {"x": range(40), "label": [0, 1] * 20}).to_csv(tmp_path / "t.csv", index=False)
    assert write_config(InitSettings(data=str(tmp_path / "t.csv")), tmp_path / "c.toml")[2] == time
    settings = load_settings(TrainSettings, tmp_path / "c.toml")
    assert (settings.time, settings.refits, settings.promote) == (time, True, "unless-worse")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_init_finds_the_time_when_the_first_month_has_many_rows(tmp_path, suffix):
    months = pd.date_range("2026-01-01", periods=3, freq="MS").repeat(4_000)
    codes = ["1"] * 11_999 + ["A"]
    frame = pd.DataFrame({"exported": DAYS[-1], "issue_d": months, "code": codes, "label": [0, 1] * 6_000})
    getattr(frame, f"to_{suffix}")(path := tmp_path / f"t.{suffix}", index=False)
    assert write_config(InitSettings(data=str(path)), tmp_path / "c.toml")[2] == "issue_d"
