import tomllib

import pytest

from churn_core.config import TrainSettings
from churn_core.deployments.starter import write_config
from churn_core.errors import InputError
from churn_core.settings_file import load_settings


def test_init_writes_a_config_that_loads_with_every_example_switched_on(months, tmp_path):
    config = tmp_path / "dechurn.toml"
    assert write_config(str(months[0]), config, None, None) == ("label", "march")
    assert load_settings(TrainSettings, config).chains == 40
    with pytest.raises(InputError, match="exists already"):
        write_config(str(months[0]), config, None, None)
    lines = config.read_text().splitlines()
    config.write_text("\n".join(line[2:] if line.startswith("# ") and " = " in line else line for line in lines))
    assert tomllib.loads(config.read_text())["interval"] == "6h"
    assert load_settings(TrainSettings, config).time == "joined"
