"""The table that a user's own learner or model takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from .columns import Columns
from .conventions import Conventions
from .specs import ColumnSpec, Dropped, Number
from .values import Array, series_of
from .wrappers import BareModel


@dataclass(frozen=True, eq=False)
class InputSchema:
    """A learner's columns in order, each with its spec, and the learner's own names for the classes."""

    specs: dict[str, ColumnSpec] = field(default_factory=dict)
    container: Literal["frame", "array", "series"] = "frame"
    labels: dict[Any, Any] = field(default_factory=dict)
    former_names: Mapping[str, str] | None = None  # of renamed columns that the learner still knows by those

    @property
    def learner_names(self) -> list[str]:
        return [self.former_names.get(name, name) for name in self.specs] if self.former_names else list(self.specs)

    def with_specs(self, specs: Mapping[str, ColumnSpec]) -> "InputSchema":
        return replace(self, specs={name: specs.get(name, spec) for name, spec in self.specs.items()})

    def convert(self, columns: Columns, conventions: Conventions) -> dict[str, Array]:
        """Convert each column by its spec."""
        return {
            name: spec.constant(name, len(columns), conventions)
            if isinstance(spec, Dropped)
            else spec.convert(columns[name], conventions)
            for name, spec in self.specs.items()
        }

    def assemble(self, arrays: list[Array], estimator: Any = None, names: Any = None, copy: bool = True) -> Any:
        """Put converted columns into the container that the learner takes. A step may write to a `copy`."""
        if isinstance(estimator, BareModel) and (matrix := estimator.as_matrix(arrays)) is not None:
            return matrix
        frame = pd.DataFrame({n: series_of(a) if a.dtype == object else a for n, a in enumerate(arrays)}, copy=copy)
        frame.columns = self.learner_names if names is None else names
        if self.container == "array":
            return frame.to_numpy(copy=True)
        return frame if self.container == "frame" else frame.iloc[:, 0].copy()

    def rows_by_dtype(self, columns: Columns, conventions: Conventions) -> list[np.ndarray]:
        """Group row numbers by the dtypes that they need, the largest group first."""
        numbers = ((name, spec) for name, spec in self.specs.items() if isinstance(spec, Number))
        masks = (spec.needs_floats(columns[name], conventions) for name, spec in numbers)
        if len(columns) == 1 or not (mixed := [mask for mask in masks if mask.any()]):
            return [np.arange(len(columns))]
        return sorted(pd.Series(np.arange(len(columns))).groupby(mixed).indices.values(), key=len, reverse=True)
