"""Hyper-parameters that have one entry for each column, such as `monotone_constraints`, when features are added."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from churn_core.learners.nesting import adjusted, parts_of

if TYPE_CHECKING:
    from churn_core.learners.base import Adapter

# The entry that leaves a column alone, by the parameter's name.
_NEUTRAL = {
    r"monotone_constraints?|monotonic_cst|mc": 0,
    r"feature_(contrib?|penalty|weights)|f[cp]": 1,
    r"cegb_penalty_feature_(lazy|coupled)|(first_feature_use|per_object_feature)_penalties": 0,
    r"max_bin_by_feature": 255,
    r"feature_types": "q",
}


def per_column_settings(learner: Any) -> list[str]:
    """Name the learner's hyper-parameters that have one entry for each column."""
    found = (pair for part in parts_of(learner) for pair in part.get_params(deep=False).items())
    return list(dict.fromkeys(name for name, value in found if _neutral(name) is not None and _entries(value)))


def extended(learner: Any, X: Any, sources: Sequence[str], added: Sequence[str]) -> Any:
    """Return the learner with a neutral entry for each added feature that such a setting does not cover yet.

    `sources` names the feature behind each column of X, and `added` lists features in the order that they joined.
    """
    if not added:
        return learner
    # A setting was written for the table as it was before some of the additions, and its length tells which.
    lacking = [np.isin(sources, added[start:]) for start in range(len(added))]
    by_length = {int((~mask).sum()): mask for mask in lacking if mask.any()}
    dtypes = X.dtypes if isinstance(X, pd.DataFrame) else [None] * len(sources)
    is_category = np.array([isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes])

    def with_entries(entries: list[Any], fillers: Sequence[Any]) -> list[Any]:
        own = iter(entries)
        return [filler if new else next(own) for new, filler in zip(by_length[len(entries)], fillers, strict=True)]

    def change(adapter: "Adapter", part: Any) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        for name, value in part.get_params(deep=False).items():
            entries = _entries(value)
            if (neutral := _neutral(name)) is not None and len(entries) in by_length:
                neutral = part.get_params().get("max_bin", neutral) if name == "max_bin_by_feature" else neutral
                longer = with_entries(entries, [neutral] * len(sources))
                changes[name] = _written_as(value, longer)
            elif name == "categorical_features" and entries and not isinstance(value, str):
                if isinstance(entries[0], bool) and len(entries) in by_length:
                    changes[name] = with_entries(entries, is_category.tolist())
                elif not isinstance(entries[0], bool) and (new := lacking[0] & is_category).any():
                    more = X.columns[new] if isinstance(entries[0], str) else np.flatnonzero(new)
                    changes[name] = list(dict.fromkeys([*entries, *more.tolist()]))
            elif name == "interaction_constraints" and adapter.module == "lightgbm" and entries:
                changes[name] = _with_own_groups(value, np.flatnonzero(lacking[0]).tolist())
        return changes

    return adjusted(learner, change)


def _neutral(name: str) -> Any:
    return next((entry for pattern, entry in _NEUTRAL.items() if re.fullmatch(pattern, name)), None)


def _entries(value: Any) -> list[Any]:
    """Return the entries of a list, or of text such as "(1,0,-1)". A setting that names its columns has none."""
    if isinstance(value, str):
        return [] if ":" in value else re.findall(r"[^\s,()\[\]]+", value)
    if isinstance(value, np.ndarray):
        return list(value.tolist())
    return list(value) if isinstance(value, list | tuple) else []


def _written_as(value: Any, entries: list[Any]) -> Any:
    if not isinstance(value, str):
        return tuple(entries) if isinstance(value, tuple) else entries
    text = ",".join(map(str, entries))
    return f"({text})" if value.lstrip().startswith(("(", "[")) else text


def _with_own_groups(groups: Any, columns: list[int]) -> list[list[int]]:
    """LightGBM never splits on a column that is in no group."""
    if isinstance(groups, str):
        groups = [list(map(int, re.findall(r"\d+", group))) for group in re.findall(r"\[([^\[\]]*)\]", groups)]
    return [*map(list, groups), *([column] for column in columns if not any(column in group for group in groups))]
