"""The one implementation of launch and iteration. The estimator, flows, benchmark and backtest all call `build`."""

from dataclasses import dataclass

import numpy as np

from churn_core.findings import Finding, note
from churn_core.learners.nesting import final_step
from churn_core.learners.shared import BINS
from churn_core.method.aiming import Aim, aim_at_chains, aim_at_champion
from churn_core.method.chain import Consensus
from churn_core.method.chain_mean import ChainMean
from churn_core.method.fresh_fit import fit
from churn_core.method.model_scores import AnchorScores
from churn_core.method.operators import Operator
from churn_core.method.projection import project
from churn_core.method.recipe import Recipe
from churn_core.method.steps import Steps
from churn_core.method.training_set import TrainingSet
from churn_core.method.tuning import Choice
from churn_core.models.anchors import conversion_of
from churn_core.models.parts import parts_within
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.decision import HIGHEST_SCORE, DecisionRule
from churn_core.runtime.ensembles import Blend
from churn_core.runtime.model import Model
from churn_core.tables.dataset import Dataset


@dataclass(frozen=True, eq=False)
class Candidate:
    model: Classifier
    operator: Operator  # the operator actually used: the chains' at a launch, or the one that auto chose
    plain: Model | None  # the plain fit, if one was given, asked for or needed
    chains: Consensus  # a launch's chains; empty for a retrain
    metrics: dict[str, float]  # the chains' forecast, if there is a plain fit to compare with
    data: TrainingSet
    anchor: AnchorScores | None = None  # on the training rows
    champion: Classifier | None = None  # on the operators' scale
    choice: Choice | None = None
    learner_notes: tuple[Finding, ...] = ()  # on how the learner was treated
    chain_mean: ChainMean | None = None  # a retrain's chains, if they ran before it was built
    aims_at_chains: bool = False  # whether their mean was its fresh fit
    rebuilt: bool = False
    fit_rule: DecisionRule = HIGHEST_SCORE  # the decision rule of the operator's fit, before any projection

    @classmethod
    def of(cls, model: Classifier, fit_rule: DecisionRule, aim: Aim, recipe: Recipe) -> "Candidate":
        fresh, notes = aim.fresh, list(aim.fresh.notes)
        if recipe.projects and isinstance(model, Blend):
            learner = type(final_step(recipe.learner)[1]).__name__
            notes.append(note("ships-an-ensemble", learner=learner, members=len([*parts_within(model)])))
        if aim.chain_mean and not aim.aims_at_chains:
            notes.append(note("chains-not-used"))
        return cls(
            model,
            aim.operator,
            fresh.plain,
            aim.chains,
            aim.metrics,
            fresh.data,
            aim.anchor,
            aim.champion,
            aim.choice,
            tuple(notes),
            aim.chain_mean,
            aim.aims_at_chains,
            recipe.rebuild,
            fit_rule,
        )

    @property
    def keeps_champion(self) -> bool:
        return self.champion is not None and self.operator.keeps_champion and not self.rebuilt

    @property
    def conversion(self) -> Finding | None:
        """A note on how an external champion's output was converted to scores."""
        return conversion_of(self.champion)

    @property
    def notes(self) -> list[Finding]:
        on_anchor = [self.choice.finding if self.choice else None, self.conversion]
        return [*self.learner_notes, *filter(None, on_anchor)]


def build(
    dataset: Dataset,
    recipe: Recipe,
    champion: Classifier | None = None,
    *,
    unseen: np.ndarray | None = None,
    control: Model | bool = False,
    watch: Dataset | None = None,
    steps: Steps | None = None,
    earlier: TrainingSet | None = None,
) -> Candidate:
    """Build a version in three steps: fit, aim and project.

    With no champion this is the paper's launch, A* = S(the chains' last models, the data). With one it is an
    iteration, B* = S(champion, the data).

    Parameters
    ----------
    dataset : Dataset
        The rows to train on.
    recipe : Recipe
        The learner, the operator and the chains.
    champion : Classifier, optional
        The model to stay close to.
    unseen : ndarray of bool, optional
        For auto and a flag rate: which rows the champion did not train on.
    control : Model or bool
        Whether to make a plain fit beside the candidate, or that fit if it is at hand.
    watch : Dataset, optional
        Held-out rows on which to trace the chains. A retrain runs them here only if it aims at their mean.
    steps : Steps, optional
        What runs the fits. By default they run in this process.
    earlier : TrainingSet, optional
        For a refit: the tested candidate's training set, whose bins a booster reuses on a large table.
    """
    steps = steps or Steps()
    fresh = fit(dataset, recipe, control, steps, earlier)
    if champion:
        aim = aim_at_champion(fresh, dataset, champion, unseen, watch, recipe, steps)
    else:
        aim = aim_at_chains(fresh, dataset, watch, recipe, steps)
    candidate = Candidate.of(*project(aim, dataset, unseen, recipe, steps), aim, recipe)
    for_refit = [BINS] if candidate.data.is_large else []
    candidate.data.shared.keep_only(*for_refit)
    return candidate
