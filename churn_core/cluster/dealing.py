"""Deal the rows of one fit among the workers, as Dask collections.

LightGBM bins each feature by the rows of one worker. If a worker had whole files, a column that only other files
fill would get no bins, and one that drifts would get poor ones.
"""

from typing import Any

import numpy as np
import pandas as pd

from churn_core.learners.rows import stacked, take

Rows = tuple[Any, np.ndarray, np.ndarray]  # features, class codes and weights


def dealt(client: Any, partitions: list[Any], empty: Any) -> tuple[Any, Any, Any]:
    """Give each worker a random share of every partition. `empty` is a table of the features with no rows."""
    import dask.array as da
    import dask.dataframe as dd
    from dask.delayed import delayed

    workers, shares = sorted(client.nthreads()), []
    for place, worker in enumerate(workers):
        pieces = client.map(_piece, partitions, range(len(partitions)), place=place, count=len(workers))
        shares.append(client.submit(_joined, *pieces, workers=[worker]))
    partitions.clear()  # so that the workers drop each as soon as it is dealt
    del pieces
    sizes = client.gather(client.map(_size, shares))
    sized = [(delayed(share), size) for share, size in zip(shares, sizes, strict=True) if size]

    def array(place: int, dtype: Any, *width: int) -> Any:
        return da.concatenate([da.from_delayed(share[place], (size, *width), dtype) for share, size in sized])

    if isinstance(empty, pd.DataFrame):
        X = dd.from_delayed([share[0] for share, _ in sized], meta=empty, verify_meta=False)
    else:
        X = array(0, empty.dtype, empty.shape[1])
    return X, array(1, np.intp), array(2, float)


def _piece(rows: Rows, seed: int, place: int, count: int) -> Rows:
    X, y, weights = rows
    chosen = np.flatnonzero(np.random.default_rng(seed).integers(count, size=len(y)) == place)
    return take(X, chosen), y[chosen], weights[chosen]


def _joined(*pieces: Rows) -> Rows:
    X, y, weights = zip(*pieces, strict=True)
    return stacked(list(X)), np.concatenate(y), np.concatenate(weights)


def _size(rows: Rows) -> int:
    return len(rows[1])
