"""Fan the chains out as Prefect tasks, one task a chain."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from prefect.task_runners import ThreadPoolTaskRunner

from churn_core.config import TrainSettings
from churn_core.method.chain import Consensus
from churn_core.method.recipe import Recipe
from churn_core.method.solvers import Solver
from churn_core.method.training import TrainingSet
from churn_core.method.workers import in_order, shared_solver
from churn_core.progress import progress
from churn_core.tasks.cache import ChainCache
from churn_core.tasks.training import perturb_data, train_chain


def fan_out(
    data: TrainingSet, recipe: Recipe, settings: TrainSettings, cache: ChainCache, start: np.ndarray | None
) -> Consensus:
    length = recipe.length
    plans = perturb_data(data, recipe.perturbation, recipe.chains, length.most, settings.seed)
    progress().stage(f"{recipe.chains} chains of {length}", recipe.chains * length.most)
    consensus = Consensus(first_only=settings.ship == "first")
    with _runner(data, recipe, settings.dask_address) as (runner, solver, workers):

        def submit(number: int) -> Any:
            job = {"solver": solver, "operator": recipe.chain_operator, "draws": plans[number - 1], "length": length}
            return runner.submit(train_chain, {"number": number, "start": start, "finished": cache.get(number), **job})

        for number, result in enumerate(in_order(submit, range(1, recipe.chains + 1), 3 * workers), start=1):
            cache.put(number, result)
            consensus.collect([result])
            if settings.dask_address:  # local chains report each step themselves
                progress().advance(length.most)
    return consensus


@contextmanager
def _runner(data: TrainingSet, recipe: Recipe, dask_address: str | None) -> Iterator[tuple[Any, Solver, int]]:
    if dask_address:
        from churn_core.flows.cluster import cluster

        with cluster(dask_address, data) as remote:
            yield remote
        return
    workers = min(recipe.workers, recipe.chains)
    threads: ThreadPoolTaskRunner[Any] = ThreadPoolTaskRunner(max_workers=workers)
    # The solver closes first, which stops the chains that the runner would otherwise wait for.
    with threads as runner, shared_solver(data, workers, recipe.chains, recipe.length) as solver:
        yield runner, solver, workers
