"""The columns that a learner's own parameters ask for."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from churn_core.learners import adapter_for
from churn_core.learners.nesting import is_vectorizer, parts_of
from churn_core.runtime.names import Schema


def columns_wanted(learner: Any, schema: Schema) -> list[str]:
    """List those that it asks for by name or, if it reads nothing but text, the columns of text."""
    if reads_only_text(learner):
        return [name for name, kind in schema.items() if kind == "text"]
    chosen = [
        columns
        for part in parts_of(learner)
        if isinstance(part, ColumnTransformer)
        for *_, columns in part.transformers
    ]
    return [name for columns in chosen for name in np.atleast_1d(columns).tolist() if isinstance(name, str)]


def columns_passed_over(learner: Any, names: Sequence[str]) -> list[str]:
    """List those that a Pipeline cannot learn from, since its first step lists its columns and drops the others."""
    first = learner.steps[0][1] if isinstance(learner, Pipeline) else None
    if not isinstance(first, ColumnTransformer) or first.remainder != "drop":
        return []
    selectors = [columns for *_, columns in first.transformers]
    by_name = all(isinstance(name, str) for columns in selectors for name in np.atleast_1d(columns).tolist())
    return [name for name in names if by_name and name not in columns_wanted(first, {})]


def reads_only_text(learner: Any) -> bool:
    parts = list(parts_of(learner))
    return any(map(is_vectorizer, parts)) and not any(isinstance(part, ColumnTransformer) for part in parts)


def keeps_old_name(learner: Any, old: str, new: str) -> bool:
    """Say whether a renamed column must keep its old name: a parameter has it, or the user's own code may."""
    named = set(_words_in(list(learner.get_params().values())))
    return new not in named and (old in named or not adapter_for(learner).is_booster)


def _words_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple | dict | pd.Index) or (isinstance(value, np.ndarray) and value.ndim):
        for item in value:
            yield from _words_in(item)
