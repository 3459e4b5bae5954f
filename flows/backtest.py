"""Replay a user's history with their config, the alternatives to it, and each operator alone. Nothing is stored."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from prefect import flow
from prefect.states import Completed

from churn_core.config import BacktestSettings
from churn_core.flows.naming import named, rename
from churn_core.flows.parallel import run_all
from churn_core.learners.nesting import final_step, single_threaded
from churn_core.outcome import finite
from churn_core.progress import progress
from churn_core.report.wording import as_json
from churn_core.runtime.masking import without_secrets
from churn_core.studies.advice import (
    Row,
    advise,
    against_bars,
    bars_of,
    loop_table,
    too_strong,
    too_weak,
    weaker_policies,
)
from churn_core.studies.backtest import Lineage, cut_versions, most_promising, operators_to_replay, summarize
from churn_core.studies.loop import Loop, Replay, policies
from churn_core.tables.schemes import is_database
from churn_core.tables.times import in_window
from churn_core.tasks import studies
from churn_core.tasks.publish import announce_advice


@flow(
    name="backtest",
    description="Replay retraining on a table's past, and advise which settings to use.",
    flow_run_name=named("backtest"),
    persist_result=False,
)
def backtest(settings: BacktestSettings) -> dict[str, Any]:
    """Replay retraining on a table's past, and advise which settings to use.

    Parameters
    ----------
    settings : BacktestSettings
        The flags of `dechurn backtest`. It needs `data`, and `target` or a `model` whose settings to inherit.

    Returns
    -------
    dict
        The fields of `dechurn backtest --json`, except `report`: the flow writes no report and registers nothing.

    Raises
    ------
    InputError
        If the table or a setting cannot be used, or there are too few rows for the periods.
    DechurnError
        If a server cannot be reached, or a stored version cannot be loaded.

    Examples
    --------
    >>> from churn_core.config import BacktestSettings
    >>> from churn_core.deployments.running import local_services
    >>> from sklearn.datasets import load_breast_cancer
    >>> frame = load_breast_cancer(as_frame=True).frame
    >>> frame.to_csv("tumours.csv", index=False)
    >>> settings = BacktestSettings(data="tumours.csv", target="target", periods=5, operators=["carry"], chains=0)
    >>> with local_services("backtest") as flows:
    ...     results = flows.backtest(settings)
    >>> results["data_rows"]
    569
    """
    loop = studies.read_loop(settings, *studies.resolve_inheritance(settings.model))
    alone = _operators_alone(loop, settings)
    launched = studies.launch_loop(loop)
    replays = policies(loop, launched, settings, most_promising(alone["rows"], settings.tolerance))
    rows, rival, bars = _replay(loop, replays, settings)
    about = {"bars": bars, **_what_was_replayed(loop), **as_json([*loop.learner.notes, *loop.features.notes])}
    about |= {"data": loop.features.name, "data_rows": len(loop.features)}
    about["query"] = without_secrets(settings.query) if settings.query and is_database(settings.data) else None
    results = finite(alone | {"loop": rows, "rival": rival} | advise(loop, rows, bars) | about)
    subject = settings.model or loop.features.name
    announce_advice(subject, results["recommendation"], results["config"])
    rename(subject, f"advises {results['recommended']}")
    return cast(dict[str, Any], Completed(message=results["recommendation"], data=results))


def _replay(loop: Loop, replays: list[Replay], settings: BacktestSettings) -> tuple[list[Row], Row, dict[str, float]]:
    """Return the rows of the policies, the row of the simple rival, and the bars that they are held to.

    If no policy meets the bars, the nearest is replayed with ever weaker anchors, until one does or is too weak.
    """
    retrains = len(loop.periods.scored) - 1
    progress().stage(f"Replaying {retrains} retrain{'s' * (retrains != 1)}", retrains * (len(replays) + 1))
    references = studies.fit_references(loop)
    done = list(zip(replays, run_all(studies.replay_policy, replays, settings.workers), strict=True))
    always = loop_table(loop, [], *references)[0]
    bars = bars_of(loop, always, settings.tolerance)

    def table() -> list[Row]:
        return [against_bars(row, always, bars) for row in loop_table(loop, done, *references)]

    *rows, rival = table()
    for weaker in weaker_policies(rows, done):
        progress().stage(f"Trying a weaker anchor: {weaker.name}", retrains)
        done.append((weaker, studies.replay_policy(weaker)))
        *rows, rival = table()
        if not too_strong(rows) or too_weak(rows[-1]):
            break
    return rows, rival, bars


def _what_was_replayed(loop: Loop) -> dict[str, Any]:
    learner, policy = loop.learner, loop.policy
    return {
        "learner": type(final_step(learner.estimator)[1]).__name__ if learner.pickled else learner.name,
        "metric": policy.metric_name,
        "positive": policy.positive,
        "threshold": policy.threshold,
        "flag_rate": policy.flag_rate,
    }


def _operators_alone(loop: Loop, settings: BacktestSettings) -> dict[str, Any]:
    table = in_window(loop.features, settings.window) if settings.window else loop.features
    operators = operators_to_replay(loop.learner.estimator, settings)
    recipe = replace(loop.plain_recipe, learner=single_threaded(loop.learner.estimator))
    versions = cut_versions(table, recipe, settings)
    progress().stage("Replaying each operator", len(versions) + len(operators) * (len(versions) - 1))
    plains, seed_churn = zip(*run_all(studies.fit_plain_version, versions, settings.workers), strict=True)
    lineages = [Lineage(each, versions, plains) for each in operators]
    replays = run_all(studies.replay_operator, lineages, settings.workers)
    rows = summarize({each.name: steps for each, steps in zip(operators, replays, strict=True)})
    return {"rows": rows, "seed_churn": float(np.mean(seed_churn[1:])), "versions": len(versions)}
