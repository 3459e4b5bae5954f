import numpy as np
import pytest

from churn_core.config import TrainSettings
from churn_core.errors import InputError
from churn_core.settings_file import load_settings


def test_flags_beat_the_config_file_whose_paths_are_its_own(tmp_path):
    config = tmp_path / "dechurn.toml"
    config.write_text('data = "a.csv"\ntarget = "y"\nmodel = "m"\nalpha = 0.2\nkeep-rows = 0.9\n[param]\nC = 2.5\n')
    settings = load_settings(TrainSettings, config, alpha="0.7", seed=None)
    assert (settings.data, settings.alpha, settings.keep_rows) == (str(tmp_path / "a.csv"), 0.7, 0.9)
    assert settings.hyper_parameters == {"C": 2.5}
    config.write_text('data = "a.csv"\ntarget = "y"\nmodel = "m"\nalhpa = 0.2\n')
    with pytest.raises(InputError, match='no setting "alhpa"'):
        load_settings(TrainSettings, config)


def test_numpys_values_are_hyper_parameters_like_pythons():
    given = {"C": np.float64(0.5), "class_weight": {np.int64(1): np.float32(5)}, "sizes": (np.int64(8),)}
    settings = load_settings(TrainSettings, data="a.csv", model="m", param=given)
    assert settings.param == ["C=0.5", "class_weight={1: 5.0}", "sizes=(8,)"]
