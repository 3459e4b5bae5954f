"""The stages of a run, each as a Prefect task, with the chains fanned out."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from prefect.task_runners import ThreadPoolTaskRunner

from churn_core.flows.parallel import run_all
from churn_core.method.chain import ChainResult, ChainStart
from churn_core.method.folds import Fit
from churn_core.method.perturbation import Draw
from churn_core.method.recipe import Recipe
from churn_core.method.training_set import TrainingSet
from churn_core.method.workers import SharedSolver
from churn_core.progress import listening, progress
from churn_core.run.stages import Stages
from churn_core.tasks import evaluation, training, wlr
from churn_core.tasks.cache import ChainCache
from churn_core.tasks.watching import ChainProgress


@dataclass(frozen=True)
class TaskSteps(Stages):
    cache: ChainCache
    dask_address: str | None

    encode = staticmethod(training.encode_data)
    fit_plain = staticmethod(training.train_plain)
    perturb = staticmethod(training.perturb_data)
    stabilize = staticmethod(training.train_stabilized)
    project = staticmethod(training.project_model)
    inspect = staticmethod(evaluation.inspect_data)
    measure = staticmethod(evaluation.evaluate_churn)
    check_guardrails = staticmethod(evaluation.check_guardrails)
    sample_diffs = staticmethod(evaluation.sample_diffs)
    test = staticmethod(wlr.run_wlr_test)
    check_refit = staticmethod(evaluation.check_refit)

    def validate(self, fits: list[Fit], workers: int) -> list[np.ndarray]:
        progress().stage("Choosing an operator")
        return run_all(training.validate_operator, fits, workers)

    def cross_fit(self, fits: list[Fit], workers: int) -> list[np.ndarray]:
        progress().stage("Calibrating")
        return run_all(training.cross_fit, fits, workers)

    def run_chains(
        self, data: TrainingSet, recipe: Recipe, plans: list[tuple[Draw, ...]], start: ChainStart | None, rehearse: bool
    ) -> Iterator[ChainResult]:
        length = recipe.length
        job = {"operator": start.operator if start else recipe.chain_operator, "length": length, "start": start}
        cache = self.cache.for_rows(len(data.y))  # a refit has chains of its own
        watch = ChainProgress(len(plans), length, for_refit=recipe.chosen_by is not None)
        with self._runner(data, recipe) as (runner, solver):
            with listening(watch):
                waiting = deque(
                    runner.submit(
                        training.train_chain,
                        {"number": number, "solver": solver, "draws": draws, "finished": cache.get(number), **job}
                        | {"rehearse": rehearse and length.rehearses(number - 1)},
                    )
                    for number, draws in enumerate(plans, start=1)
                )
            for number in range(1, len(plans) + 1):
                result = waiting.popleft().result()
                cache.put(number, result)
                if self.dask_address:  # local chains report each step themselves
                    watch.advance(length.most)
                watch.ended(result.trace)
                yield result

    @contextmanager
    def _runner(self, data: TrainingSet, recipe: Recipe) -> Iterator[tuple[Any, Any]]:
        if self.dask_address:
            from churn_core.flows.cluster import cluster

            with cluster(self.dask_address, data) as remote:
                yield remote
            return
        solver = SharedSolver(data, recipe)
        threads: ThreadPoolTaskRunner[Any] = ThreadPoolTaskRunner(max_workers=solver.threads)
        # The solver closes first, which stops the chains that the runner would otherwise wait for.
        with threads as runner, solver:
            yield runner, solver
