"""A run's settings, completed from the champion and turned into a recipe."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from churn_core.config import TrainSettings
from churn_core.errors import InputError
from churn_core.findings import Finding, note
from churn_core.learners.fitting import require_weights
from churn_core.method.perturbation import Perturbation
from churn_core.method.policy import Policy
from churn_core.method.recipe import Recipe, chain_numbers, length_for, none_given, operator_for, why_no_chains
from churn_core.models.card import Card
from churn_core.models.champion import Champion
from churn_core.runtime.cores import usable_cores
from churn_core.runtime.input_schema import InputSchema
from churn_core.runtime.names import match_columns


def recipe_for(
    settings: TrainSettings,
    learner: Any,
    policy: Policy | None = None,
    input_schema: InputSchema | None = None,
    *,
    launch: bool,
) -> Recipe:
    """Build the training recipe from the settings, and refuse those that cannot work together."""
    name = settings.operator if launch else settings.retrain_operator
    operator = operator_for(learner, name, settings.alpha, settings.epsilon, settings.band)
    if settings.rebuild and operator.keeps_champion and not operator.projects and not launch:
        raise InputError(
            f"The {operator.name} operator keeps the champion inside the new model, which --rebuild forbids.",
            "Use --operator auto for this version.",
        )
    if settings.weight:
        require_weights(learner, "--weight")
    chains, averaged = (
        chain_numbers(settings.chains, operator, launch, learner),
        launch and settings.ship == "consensus",
    )
    return Recipe(
        learner,
        operator,
        operator_is_default=none_given(name, settings.alpha, settings.epsilon, settings.band),
        seed=settings.seed,
        chains=chains,
        length=length_for(learner, settings.steps or (None if launch else 1), len(chains) * averaged),
        perturbation=Perturbation(settings.keep_rows, settings.drop_range or (None if launch else 0)),
        first_only=settings.ship == "first",
        max_churn=settings.max_churn,
        max_loss=settings.max_loss,
        rebuild=settings.rebuild,
        workers=settings.workers or usable_cores(),
        policy=policy,
        input_schema=input_schema,
    )


def require_dask(settings: TrainSettings) -> None:
    if settings.dask_address and not find_spec("prefect_dask"):
        raise InputError("--dask-address needs prefect-dask.", 'Install it: pip install "prefect-dask<0.4"')


def about_chains(settings: TrainSettings, recipe: Recipe, *, launch: bool) -> list[Finding]:
    if not recipe.operator.anchors or recipe.chains or not chain_numbers(settings.chains, recipe.operator, launch):
        return []
    return [note("no-chains", error=why_no_chains(recipe.learner), launch=launch)]


def with_inherited_roles(
    settings: TrainSettings, champion: Champion | None, delay: Mapping[str, str] | None = None
) -> TrainSettings:
    """Fill in unset settings from the champion: roles, dropped columns, label delay, holdout and refit.

    An empty value clears an inherited setting. `delay` has the --mature-after and --time of the latest run, which may
    not be the run that made the champion.
    """
    card = champion.card if champion else Card()
    if delay:
        card = card.model_copy(update={"mature_after": delay["mature_after"], "time": card.time or delay["time"]})
    roles = {name: getattr(settings, name) for name in ("id", "group", "time", "weight", "holdout")}
    roles = {name: (getattr(card, name) if value is None else value) or None for name, value in roles.items()}
    if not (target := settings.target or card.target):
        raise InputError("--target is missing.", "Pass it, or set it in --config. It names the label column.")
    before = [] if "" in settings.drop else card.dropped
    before = [name for name in before if not match_columns([name], [*settings.named_features, *settings.drop])]
    drop = [*before, *filter(None, settings.drop)]
    # The table's columns will take the champion's spelling, so the settings must too.
    familiar = [*card.kinds, *filter(None, [card.target]), *(champion.model.columns if champion else ())]
    named = {role: name for role, name in (roles | {"target": target}).items() if isinstance(name, str)}
    spelled = {role: match_columns([name], familiar).get(name, name) for role, name in named.items()}
    refit = card.refit if settings.refit is None else settings.refit
    mature_after = (card.mature_after if settings.mature_after is None else settings.mature_after) or None
    inherited = {"drop": drop, "refit": refit, "mature_after": mature_after}
    return settings.updated(**(roles | spelled), **inherited)
