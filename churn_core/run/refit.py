"""Train the candidate that passed again on every row, and check that it is still much the same model."""

from dataclasses import dataclass, replace

import numpy as np

from churn_core.config import TrainSettings
from churn_core.evidence.significance import LEVEL
from churn_core.method.build import Candidate, Steps, build
from churn_core.method.recipe import Recipe
from churn_core.models.champion import Champion
from churn_core.run.evaluation import check_guardrails
from churn_core.run.inputs import RunInputs, unseen_by
from churn_core.run.measuring import against, measure_churn
from churn_core.run.policy import Ruling
from churn_core.tables.labels import class_codes

# It may differ from the candidate on this share of the table's rows, or on this many times a plain retrain's churn.
NEAR, PLAIN_FACTOR = 0.05, 2.0
SAMPLE_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Refit:
    """`objection` says why it must not ship."""

    built: Candidate
    metrics: dict[str, float]
    objection: str | None


def fit_all(inputs: RunInputs, champion: Champion | None, passed: Candidate, recipe: Recipe, steps: Steps) -> Candidate:
    """Anchored on the champion as the candidate was. After a launch's chains, it is anchored on their result."""
    recipe, table = replace(recipe, operator=passed.operator, chains=range(0)), inputs.table
    if passed.champion is None:
        return build(table, recipe, passed.model if passed.chains.traces else None, steps=steps)
    unseen = unseen_by(champion, table) if recipe.policy and recipe.policy.flag_rate else None
    return build(table, recipe, inputs.against(champion).ruling.served, unseen=unseen, steps=steps)


def check_refit(
    inputs: RunInputs,
    champion: Champion | None,
    passed: Candidate,
    built: Candidate,
    plain_churn: float | None,
    settings: TrainSettings,
) -> Refit:
    """It has seen the evaluation rows, so they can only show that something went wrong."""
    assert passed.plain
    sample = inputs.table.rows(np.random.default_rng(0).permutation(len(inputs.table))[:SAMPLE_ROWS])
    before, now = (class_codes(each.model.predict(sample.view()), sample.classes) for each in (passed, built))
    distance, limit = float(np.mean(before != now)), max(NEAR, PLAIN_FACTOR * (plain_churn or 0))
    metrics, objections = {"refit_distance": distance}, []
    if served := inputs.against(champion).ruling.served:
        inputs = replace(inputs, ruling=Ruling(inputs.ruling.policy, served, served))
        comparison = measure_churn(inputs, built.model, passed.plain, settings)
        checks = check_guardrails(inputs, comparison, built.model, settings)
        objections += [str(check) for check in checks if check.status == "failed"]
        metrics["refit_churn"] = comparison.churn
    if passed.model.cutoff and len(built.model.classes) != len(passed.model.classes):
        objections.append("The evaluation rows have another class, and the cut-off is for two.")
    if distance > limit and passed.champion:
        objections.append(f"It differs from the candidate on {distance:.1%} of the rows, and the limit is {limit:.1%}.")
    if (test := against(inputs, passed.model, built.model, settings).test()).p_worse <= LEVEL:
        objections.append(f"Its {test.title} is significantly worse than the candidate's, on rows that it has seen.")
    return Refit(built, metrics, objections[0] if objections else None)
