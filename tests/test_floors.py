"""The lowest versions that are declared are the ones that are tested and documented."""

import re
import tomllib

from packaging.requirements import Requirement
from packaging.version import Version
from support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = [
    each for name, some in PROJECT["optional-dependencies"].items() if name not in ("test", "dev") for each in some
]
FLOORS = {
    needed.name: Version(bound.version)
    for needed in map(Requirement, [*PROJECT["dependencies"], *EXTRAS])
    for bound in needed.specifier
    if bound.operator == ">=" and (needed.marker is None or needed.marker.evaluate({"sys_platform": "linux"}))
}


def test_the_lowest_set_pins_every_floor():
    pins = dict(re.findall(r"(?m)^([\w.-]+)==(\S+)", (ROOT / "constraints-lowest.txt").read_text()))
    assert {name: pins.get(name) and Version(pins[name]) for name in FLOORS} == FLOORS


def test_the_manual_gives_the_declared_floors():
    rows = re.findall(r"(?m)^\| `([\w-]+)` \| ([\d.]+) \|", (ROOT / "docs" / "installing.md").read_text())
    assert rows and {name: Version(version) for name, version in rows} == {name: FLOORS[name] for name, _ in rows}
