"""Perturb the data and train."""

from collections.abc import Sequence
from typing import cast

import numpy as np
from prefect.states import Completed

from churn_core.method.chain import ChainLength, ChainResult, ChainSolver, ChainStart, run_chain
from churn_core.method.folds import Fit
from churn_core.method.operators import Operator
from churn_core.method.perturbation import Draw
from churn_core.method.steps import Steps
from churn_core.progress import progress
from churn_core.tasks.base import step

_steps = Steps()
encode_data = step("encode-data")(_steps.encode)
train_plain = step("train-plain-control", stage="Training the plain model")(_steps.fit_plain)
perturb_data = step("perturb-data")(_steps.perturb)
project_model = step("project-model", stage="Projecting onto one model")(_steps.project)
train_stabilized = step("train-stabilized-model", stage="Training the candidate")(_steps.stabilize)


@step("train-stabilized-chain", "chain-{number:02}")
def train_chain(
    number: int,
    solver: ChainSolver,
    operator: Operator,
    draws: Sequence[Draw],
    length: ChainLength,
    start: ChainStart | None,
    rehearse: bool,
    finished: ChainResult | None,
) -> ChainResult:
    reported = 0

    def on_step(done: int) -> None:
        nonlocal reported
        progress().advance(done - reported)
        reported = done

    if finished:
        on_step(len(draws))
        return cast(ChainResult, Completed(name="Cached", message="An interrupted run finished it.", data=finished))
    result = run_chain(solver, operator, draws, start=start, length=length, rehearse=rehearse, on_step=on_step)
    on_step(len(draws))
    return result


def _run(job: Fit) -> np.ndarray:
    return job.run()


validate_operator = step("validate-operator", "{job.name}", side_by_side=True)(_run)
cross_fit = step("cross-fit", "{job.name}", side_by_side=True)(_run)
