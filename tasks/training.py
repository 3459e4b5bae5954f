"""Perturb the data and train."""

import time
from collections.abc import Sequence
from typing import cast
from uuid import UUID

import numpy as np
from prefect.artifacts import create_progress_artifact, update_progress_artifact
from prefect.states import Completed

from churn_core.method.chain import ChainResult, Length, run_chain
from churn_core.method.operators import Operator
from churn_core.method.perturbation import Draw, Perturbation
from churn_core.method.prepared import Prepared
from churn_core.method.recipe import Recipe
from churn_core.method.retraining import Retraining
from churn_core.method.solvers import Solver
from churn_core.method.training import TrainingSet
from churn_core.method.tuning import Fit
from churn_core.models.model import Classifier, Model
from churn_core.progress import progress
from churn_core.tasks.base import step

SECONDS_BETWEEN_UPDATES = 1.0  # each one is a request to Prefect


@step("encode-data")
def encode_data(prepared: Prepared, recipe: Recipe, seed: int) -> TrainingSet:
    classes, codes = prepared.train.classes_and_codes()
    return TrainingSet.encode(recipe.learner, prepared.train.frame, prepared.features, codes, classes, seed=seed)


@step("perturb-data")
def perturb_data(
    data: TrainingSet, perturbation: Perturbation, chains: int, steps: int, seed: int
) -> list[tuple[Draw, ...]]:
    """Draw the perturbed training set of every step of every chain."""
    return perturbation.plan(data, chains, steps, seed)


@step("train-stabilized-chain", "chain-{number:02}")
def train_chain(
    number: int,
    solver: Solver,
    operator: Operator,
    draws: Sequence[Draw],
    length: Length,
    start: np.ndarray | None,
    finished: ChainResult | None,
) -> ChainResult:
    """Run one chain. A launch's chains, which have no `start`, also rehearse a retrain."""
    description = f"Chain {number}: {length}"
    artifact = create_progress_artifact(0.0, description=description)
    assert isinstance(artifact, UUID)
    shown, reported = time.monotonic(), 0

    def on_step(done: int) -> None:
        nonlocal shown, reported
        progress().advance(done - reported)
        reported = done
        if done == len(draws) or time.monotonic() - shown > SECONDS_BETWEEN_UPDATES:
            update_progress_artifact(artifact, 100 * done / len(draws), description)
            shown = time.monotonic()

    if finished:
        on_step(len(draws))
        return cast(ChainResult, Completed(name="Cached", message="An interrupted run finished it.", data=finished))
    result = run_chain(solver, operator, draws, start=start, length=length, rehearse=start is None, on_step=on_step)
    on_step(len(draws))
    return result


@step("validate-operator", "{job.name}", side_by_side=True)
def validate_operator(job: Fit) -> np.ndarray:
    return job.run()


@step("train-stabilized-model")
def train_stabilized(retraining: Retraining, operator: Operator, plain: Model) -> Classifier:
    progress().stage("Training the candidate")
    return retraining.fit(operator, plain)


@step("train-stabilized-launch")
def train_from_chains(data: TrainingSet, operator: Operator, anchor: np.ndarray, seed: int) -> Classifier:
    progress().stage("Training the candidate")
    return data.fit(seed, operator, anchor)


@step("train-plain-control")
def train_plain(data: TrainingSet, seed: int) -> Model:
    progress().stage("Training the plain control")
    return data.fit(seed)
