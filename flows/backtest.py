"""Replay a user's history under plain retraining and each operator. It touches no registry."""

from typing import Any

from prefect import flow
from sklearn.base import is_classifier

from churn_core.config import BacktestSettings
from churn_core.flows.parallel import run_all
from churn_core.method.operators import Operator
from churn_core.models.fitting import single_threaded
from churn_core.models.learners import make_learner
from churn_core.outcome import finite
from churn_core.progress import progress
from churn_core.studies.backtest import Lineage, cut_versions, summarize
from churn_core.tables.examples import read_examples
from churn_core.tables.selection import choose_features
from churn_core.tasks.studies import fit_plain_version, replay_operator


@flow(name="backtest", persist_result=False)
def backtest(settings: BacktestSettings) -> dict[str, Any]:
    learner = make_learner(settings.learner, settings.hyper_parameters, classifier="diplopia" in settings.operators)
    usual = ["auto", "diplopia" if is_classifier(learner) else "rcp", "distill", "carry"]
    names = dict.fromkeys(["none", *(settings.operators or usual)])
    operators = [Operator.for_learner(learner, name, settings.alpha, settings.epsilon) for name in names]
    progress().stage("Reading the data")
    examples = read_examples(settings)
    features, notes = choose_features(examples, settings)
    versions = cut_versions(examples, features, single_threaded(learner), settings)

    progress().stage(f"Replaying {len(versions)} versions", len(versions) + len(operators) * (len(versions) - 1))
    plains, seed_churn = zip(*run_all(fit_plain_version, versions, settings.workers), strict=True)
    replays = run_all(replay_operator, [Lineage(each, versions, plains) for each in operators], settings.workers)
    results = summarize(dict(zip(names, replays, strict=True)), seed_churn, settings.tolerance)
    return finite(results | {"versions": len(versions), "notes": [*examples.notes, *notes]})
