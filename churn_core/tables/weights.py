"""Validate a column of row weights."""

import numpy as np
import pandas as pd

from churn_core.errors import InputError


def checked_weights(values: pd.Series, table: str) -> np.ndarray:
    """Return the weights as an array, refusing any that are missing, negative or infinite, or all being 0.

    `values` are numbers, indexed by their row in the file.
    """
    weights = values.to_numpy(float)
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        found = "empty" if np.isnan(weights[bad[0]]) else f"{weights[bad[0]]:g}"
        raise InputError(
            f'The weight "{values.name}" is missing, negative or infinite in {len(bad):,} rows of {table}: '
            f"in row {values.index[bad[0]] + 1:,} it is {found}.",
            "Give every row a weight of 0 or more.",
        )
    if len(weights) and not weights.any():
        raise InputError(f'The weight "{values.name}" is 0 in every row of {table}.', "Choose another --weight.")
    return weights
