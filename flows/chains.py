"""Fan the chains out as Prefect tasks, one task a chain."""

from typing import Any

import numpy as np
from prefect.task_runners import ThreadPoolTaskRunner

from churn_core.config import TrainSettings
from churn_core.method.chain import Consensus
from churn_core.method.recipe import Recipe
from churn_core.method.training import TrainingSet
from churn_core.method.workers import in_order, shared_solver
from churn_core.progress import progress
from churn_core.tasks.cache import ChainCache
from churn_core.tasks.training import perturb_data, train_chain


def fan_out(
    data: TrainingSet, recipe: Recipe, settings: TrainSettings, cache: ChainCache, start: np.ndarray | None
) -> Consensus:
    plans = perturb_data(data, recipe.perturbation, recipe.chains, settings.steps, settings.seed)
    workers, fits = min(recipe.workers, recipe.chains), recipe.chains * settings.steps
    progress().stage(f"{recipe.chains} chains of {settings.steps} steps", fits)
    threads: ThreadPoolTaskRunner[Any] = ThreadPoolTaskRunner(max_workers=workers)
    consensus = Consensus(first_only=settings.ship == "first")
    # The solver closes first, which stops the chains that the runner would otherwise wait for.
    with threads as runner, shared_solver(data, workers, fits) as solver:

        def submit(number: int) -> Any:
            job = {"solver": solver, "operator": recipe.operator, "draws": plans[number - 1], "start": start}
            return runner.submit(train_chain, {"number": number, "finished": cache.get(number), **job})

        for number, result in enumerate(in_order(submit, range(1, recipe.chains + 1), 3 * workers), start=1):
            cache.put(number, result)
            consensus.collect([result])
    return consensus
