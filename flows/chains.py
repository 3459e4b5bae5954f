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
from churn_core.tasks.training import perturb_data, train_chain


def fan_out(data: TrainingSet, recipe: Recipe, settings: TrainSettings, start: np.ndarray | None) -> Consensus:
    plans = perturb_data(data, recipe.perturbation, recipe.chains, settings.steps, settings.seed)
    workers, fits = min(recipe.workers, recipe.chains), recipe.chains * settings.steps
    progress().stage(f"{recipe.chains} chains of {settings.steps} steps", fits)
    threads: ThreadPoolTaskRunner[Any] = ThreadPoolTaskRunner(max_workers=workers)
    # The solver closes first, which stops the chains that the runner would otherwise wait for.
    with threads as runner, shared_solver(data, workers, fits) as solver:
        shared = {"solver": solver, "operator": recipe.operator, "start": start}
        jobs = ({"number": number, "draws": draws, **shared} for number, draws in enumerate(plans, start=1))
        results = in_order(lambda job: runner.submit(train_chain, job), jobs, ahead=3 * workers)
        return Consensus(first_only=settings.ship == "first").collect(results)
