"""Print deployments/keywords.py from the settings' own definitions.

Usage: python scripts/python_keywords.py > deployments/keywords.py
"""

from churn_core.config import AdoptSettings, BacktestSettings, ReviewSettings, TrainSettings
from churn_core.deployments.signatures import keyword_types

HEADER = '''"""The Python functions' keywords, for editors. `scripts/python_keywords.py` writes this."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict

import pandas as pd

Table: TypeAlias = pd.DataFrame | str | PathLike[str]
Repeatable: TypeAlias = str | float | Sequence[Any] | Mapping[Any, Any]
'''
POSITIONAL = {TrainSettings: "data", AdoptSettings: "source", BacktestSettings: "data", ReviewSettings: "file"}


def keywords() -> str:
    parts = [HEADER]
    for settings, first in POSITIONAL.items():
        lines = "".join(f"    {name}: {kind}\n" for name, kind in keyword_types(settings, first).items())
        parts.append(f"class {settings.__name__.replace('Settings', 'Keywords')}(TypedDict, total=False):\n{lines}")
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(keywords(), end="")
