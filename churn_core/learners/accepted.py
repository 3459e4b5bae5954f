"""What a learner takes in each column of a table, as its adapter and those of its steps declare it."""

import sys
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, TargetEncoder
from sklearn.utils import get_tags

from churn_core.learners import adapter_for
from churn_core.learners.nesting import is_vectorizer

UNLIMITED = sys.maxsize
ENCODERS = (OneHotEncoder, OrdinalEncoder, TargetEncoder)
_TAGGED = ("sklearn.", "imblearn.")  # the libraries whose tags can be trusted
_WRAPPERS = ("sklearn.model_selection", "sklearn.calibration", "sklearn.multiclass", "sklearn.frozen")


@dataclass(frozen=True)
class Accepts:
    """What an estimator takes in a column, besides finite numbers."""

    text: bool = False
    numeric_text: bool = True  # text such as "3", which it converts
    most_categories: int = 0  # of a pandas category, which it takes as one
    dates: bool = False
    missing: bool = False
    infinity: bool = False
    mixed_types: bool = False  # such as numbers among text

    def __and__(self, other: "Accepts") -> "Accepts":
        return Accepts(*map(min, astuple(self), astuple(other)))

    def objection(self, values: pd.Series) -> str | None:
        """Name what a column has that is not accepted, if anything."""
        if values.dtype.kind in "mM":
            return None if self.dates else "dates"
        is_category = values.dtype == "category" and len(values.cat.categories) <= self.most_categories
        if values.dtype.kind not in "fiub" and not (self.text or is_category):
            converts = (
                self.numeric_text and pd.to_numeric(values.dropna().astype(object), errors="coerce").notna().all()
            )
            if not converts:
                return "text"
        if self.text and not self.mixed_types and pd.api.types.infer_dtype(values) in ("mixed", "mixed-integer"):
            return "values of several types"
        if not self.missing and values.hasnans:
            return "missing values"
        return "infinities" if not self.infinity and values.dtype.kind == "f" and np.isinf(values).any() else None


ANYTHING = Accepts(True, True, UNLIMITED, True, True, True, True)
_BY_ENCODERS = replace(ANYTHING, infinity=False, mixed_types=False)


def declared_by_tags(step: Any) -> Accepts | None:
    """Ask the tags of one of scikit-learn's estimators. Any other code has only the default tags, which say nothing."""
    methods = (getattr(type(step), name, None) for name in ("fit", "transform"))
    if not all((getattr(method, "__module__", None) or "").startswith(_TAGGED) for method in methods if method):
        return None
    if isinstance(step, FunctionTransformer):
        return ANYTHING if step.func is None else None
    if (tags := get_tags(step)).no_validation:
        return ANYTHING
    copies_values = isinstance(step, SimpleImputer) and step.strategy in ("most_frequent", "constant")
    return Accepts(text=tags.input_tags.string or copies_values, missing=tags.input_tags.allow_nan)


@dataclass(frozen=True, eq=False)
class TableCheck:
    """Follows a table's columns through a learner.

    The user's own code declares nothing. A step of theirs is taken to pass a column on, with its missing values filled
    if `own_steps_fill`. An estimator of theirs is taken to accept only finite numbers.
    """

    learner: Any
    table: pd.DataFrame
    own_steps_fill: bool = False

    def objections(self) -> Iterator[dict[str, str]]:
        """Yield each "column" that the learner does not take, with what it "has", such as text."""
        accepted = self._accepts(self.learner, None, False)
        for (name, values), each in zip(self.table.items(), accepted, strict=True):
            if found := each.objection(values):
                yield {"column": name, "has": found}

    def _accepts(self, step: Any, after: list[Accepts] | None, nested: bool) -> list[Accepts]:
        """Return what a step takes in each column, given what the steps `after` it take; None for the last step."""
        anything = [ANYTHING] * self.table.shape[1]
        if step is None or isinstance(step, str):
            return anything if step == "drop" else after or anything
        if isinstance(step, Pipeline):
            nested = nested or len(step) > 1
            return (
                reduce(lambda rest, named: self._accepts(named[1], rest, nested), step.steps[::-1], after) or anything
            )
        if isinstance(step, OrdinalEncoder) and after and pd.isna(step.encoded_missing_value):
            return [replace(_BY_ENCODERS, missing=rest.missing) for rest in after]
        if isinstance(step, ENCODERS) or (is_vectorizer(step) and not isinstance(step, FeatureUnion)):
            return [_BY_ENCODERS] * len(anything)
        if isinstance(step, ColumnTransformer):
            return self._by_selection(step, after)
        if inner := _given_the_table_whole(step):
            each = (self._accepts(part, after, True) for part in inner)
            return [reduce(Accepts.__and__, column) for column in zip(*each, strict=True)]
        if (own := adapter_for(step).accepts(step, nested)) is None:
            passed_on = [replace(rest, missing=rest.missing or self.own_steps_fill) for rest in after or ()]
            return passed_on or [Accepts()] * len(anything)
        if after is None:
            return [own] * len(anything)
        fills = type(step).__module__.startswith("sklearn.impute")
        return [own & (replace(rest, missing=True) if fills else rest) for rest in after]

    def _by_selection(self, step: ColumnTransformer, after: list[Accepts] | None) -> list[Accepts]:
        names, accepted = self.table.columns, [ANYTHING] * self.table.shape[1]
        left = np.ones(len(names), bool)
        for _, transformer, selector in [*step.transformers, ("", step.remainder, left)]:
            try:
                places = _positions(selector(self.table) if callable(selector) else selector, names)
            except KeyError:  # it selects a column that an earlier step makes
                continue
            left[places], own = False, self._accepts(transformer, after, True)
            for place in places:
                accepted[place] &= own[place]
        return accepted


def _positions(chosen: Any, names: pd.Index) -> np.ndarray:
    """Find the columns that a ColumnTransformer selects. It may name some that only an earlier step makes."""
    every = np.arange(len(names))
    if isinstance(chosen, slice):
        return every[
            names.slice_indexer(chosen.start, chosen.stop) if isinstance(chosen.stop or chosen.start, str) else chosen
        ]
    chosen = np.atleast_1d(chosen)
    if chosen.dtype == bool:
        return every[chosen] if len(chosen) == len(names) else every[:0]
    return every[np.isin(every, chosen) if chosen.dtype.kind in "iu" else names.isin(chosen)]


def _given_the_table_whole(step: Any) -> list[Any]:
    """List the estimators to which a union, a vote, a search, a calibration or a cut-off passes its input."""
    if named := getattr(step, "transformer_list", None) or getattr(step, "estimators", None):
        final = [step.final_estimator or LogisticRegression()] if getattr(step, "passthrough", False) else []
        return [*(part for _, part in named), *final] if type(step).__module__.startswith(_TAGGED) else []
    inner = getattr(step, "estimator", None)
    if inner is None or not type(step).__module__.startswith(_WRAPPERS):
        return []
    grids = getattr(step, "param_grid", getattr(step, "param_distributions", []))
    choices = (each for grid in ([grids] if isinstance(grids, dict) else grids) for each in grid.values())
    return [inner, *(each for some in choices if isinstance(some, list) for each in some if hasattr(each, "predict"))]
