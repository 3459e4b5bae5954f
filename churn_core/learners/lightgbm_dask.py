"""Train LightGBM on the workers of a Dask cluster."""

import re
from importlib import import_module
from typing import Any

from churn_core.runtime.cores import LIGHTGBM_THREADS

WAITING_MINUTES = 15  # of one worker for another, which may have died
_OF_THE_CLUSTER = re.compile(r"^\[(tree_learner|num_machines|machines|local_listen_port|time_out): .*\n", re.MULTILINE)


def trained_on_dask(client: Any, params: dict[str, Any], X: Any, y: Any, weights: Any, categories: Any) -> Any:
    """Return a Booster that keeps no trace of the cluster.

    It is fitted as a regressor with a classifier's objective, since the classifier numbers the classes anew on each
    worker, by those that the worker has.
    """
    from distributed import MultiLock
    from lightgbm import Booster
    from lightgbm.dask import DaskLGBMRegressor

    threads = [worker for worker, count in client.nthreads().items() for _ in range(count)]
    own = {name: value for name, value in params.items() if name not in LIGHTGBM_THREADS}  # the workers' threads decide
    own.setdefault("time_out", WAITING_MINUTES)
    model = DaskLGBMRegressor(client=client, **own)
    with MultiLock(sorted(set(threads)), client):  # two fits that each got some workers would wait for each other
        client.gather([client.submit(_leave_network, workers=[worker], pure=False) for worker in threads])
        model.fit(X, y, sample_weight=weights, categorical_feature=categories or "auto")
    return Booster(model_str=_OF_THE_CLUSTER.sub("", model.to_local().booster_.model_to_string()))


def _leave_network() -> None:
    """Make this thread forget the peers of a fit that failed. A fit on one worker would still talk to them."""
    import_module("lightgbm.basic")._LIB.LGBM_NetworkFree()
