"""What a run says of the settings in which it differs from its config file."""

import pytest

from churn_core.config import TrainSettings
from churn_core.run.overrides import about_overrides

FILE = 'data = "t.csv"\ntarget = "label"\nmodel = "m"\n'


@pytest.mark.parametrize(
    ("written", "given", "inherited", "undone"),
    [
        ("", {"threshold": 0.3}, ["threshold"], []),
        ("flag_rate = 0.1", {"threshold": 0.3}, [], ["threshold"]),
        ('drop = ["a"]', {"drop": ["b"]}, ["drop"], []),
        ("", {"param": ["depth=2"]}, ["param depth"], []),
        ('param = ["trees=10"]', {"param": ["depth=2", "trees=5"]}, ["param depth"], ["param trees"]),
        ('param = ["trees=10"]', {"param": ["depth=2", "trees=10"]}, ["param depth"], []),
        ('param = ["", "trees=10"]', {"param": ["depth=2"]}, [], ["param depth"]),
        ('learner = "ridge"', {"learner": "forest", "param": ["depth=2"]}, [], ["learner", "param depth"]),
    ],
)
def test_an_override_lasts_unless_the_file_sets_it_back(tmp_path, written, given, inherited, undone):
    (config := tmp_path / "dechurn.toml").write_text(FILE + written)
    settings = TrainSettings(data="t.csv", target="label", model="m", **given)
    notes = {each.code: each.figures["settings"] for each in about_overrides(str(config), settings, given)}
    assert (notes.get("overrides-inherited", []), notes.get("overrides-undone", [])) == (inherited, undone)
