"""The parts of a build that fit models. The flow replaces each with a Prefect task."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd

from churn_core.method.chain import ChainResult, ChainStart, run_chain
from churn_core.method.folds import Fit
from churn_core.method.operators import Operator
from churn_core.method.perturbation import Draw
from churn_core.method.projectors.base import Goal, Projector
from churn_core.method.recipe import Recipe
from churn_core.method.training_set import TrainingSet
from churn_core.method.workers import SharedSolver
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.model import Model
from churn_core.tables.dataset import Dataset


class Steps:
    """The steps of a build, run in this process. The flow's subclass runs each as a Prefect task."""

    def encode(self, dataset: Dataset, recipe: Recipe, earlier: TrainingSet | None = None) -> TrainingSet:
        return TrainingSet.encode(dataset, recipe.learner, recipe.seed, recipe.input_schema, earlier)

    def fit_plain(self, data: TrainingSet, seed: int) -> Model:
        return data.fit(seed)

    def perturb(self, data: TrainingSet, recipe: Recipe) -> list[tuple[Draw, ...]]:
        """Return the perturbed training set of every step of every chain."""
        return recipe.perturbation.plan(data, recipe.chains, recipe.length.most, recipe.seed)

    def run_chains(
        self, data: TrainingSet, recipe: Recipe, plans: list[tuple[Draw, ...]], start: ChainStart | None, rehearse: bool
    ) -> Iterator[ChainResult]:
        """Run the chains concurrently, and yield their results in the order of `plans`."""
        solver = SharedSolver(data, recipe)
        with ThreadPoolExecutor(solver.threads) as threads, solver:
            chain = partial(
                run_chain, solver, start.operator if start else recipe.chain_operator, start=start, length=recipe.length
            )
            yield from threads.map(
                lambda n: chain(plans[n], rehearse=rehearse and recipe.length.rehearses(n)), range(len(plans))
            )

    def validate(self, fits: list[Fit], workers: int) -> list[np.ndarray]:
        return [fit.run() for fit in fits]

    def cross_fit(self, fits: list[Fit], workers: int) -> list[np.ndarray]:
        """Run the calibration fits, and return each one's scores on its held-out rows."""
        return [fit.run() for fit in fits]

    def project(self, projector: Projector, goal: Goal) -> Model:
        return projector.project(goal)

    def stabilize(
        self,
        data: TrainingSet,
        operator: Operator,
        seed: int,
        anchor: np.ndarray | None,
        champion: Classifier | None,
        plain: Model | None,
        sample: pd.DataFrame,
    ) -> Classifier:
        """Return the stabilized model S(anchor, data). The `plain` fit is reused if the targets are just the labels."""
        if operator.retargets and anchor is not None:
            plain = data.fit(seed, operator.targets(anchor, data.y, len(data.classes), data.boundary))
        plain = plain or data.fit(seed)
        return operator.combine(champion, plain, sample) if champion else plain
