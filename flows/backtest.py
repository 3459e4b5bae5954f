"""Replay a user's history under plain retraining and each operator. It touches no registry."""

from typing import Any

from prefect import flow

from churn_core.config import BacktestSettings
from churn_core.flows.parallel import run_all
from churn_core.method.recipe import learner_for
from churn_core.models.families import is_own
from churn_core.models.learners import single_threaded
from churn_core.outcome import finite
from churn_core.progress import progress
from churn_core.run.learners import asked_for
from churn_core.studies.backtest import Lineage, cut_versions, operators_to_replay, summarize
from churn_core.tables.loading import read_dataset
from churn_core.tables.selection import choose_features
from churn_core.tasks.studies import fit_plain_version, replay_operator


@flow(name="backtest", persist_result=False)
def backtest(settings: BacktestSettings) -> dict[str, Any]:
    learner = learner_for(settings.learner, settings.operators, settings.hyper_parameters)
    operators = operators_to_replay(learner, settings)
    progress().stage("Reading the data")
    dataset = read_dataset(settings, given=() if is_own(settings.learner) else None)
    dataset = choose_features(dataset, settings, asked_for(settings, dataset.schema))
    versions = cut_versions(dataset, single_threaded(learner), settings)

    progress().stage(f"Replaying {len(versions)} versions", len(versions) + len(operators) * (len(versions) - 1))
    plains, seed_churn = zip(*run_all(fit_plain_version, versions, settings.workers), strict=True)
    replays = run_all(replay_operator, [Lineage(each, versions, plains) for each in operators], settings.workers)
    results = summarize(
        {each.name: steps for each, steps in zip(operators, replays, strict=True)}, seed_churn, settings.tolerance
    )
    return finite(results | {"versions": len(versions), "notes": dataset.notes})
