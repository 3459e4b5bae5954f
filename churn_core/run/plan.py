"""Everything that is decided before a run trains anything."""

from dataclasses import dataclass, replace

from churn_core.config import TrainSettings
from churn_core.method.recipe import Recipe
from churn_core.models.champion import Champion
from churn_core.run.inputs import RunInputs
from churn_core.run.learners import Learner
from churn_core.run.past import RunHistory
from churn_core.run.policy import is_labelled
from churn_core.run.settings import recipe_for
from churn_core.runtime.classifier import Classifier


@dataclass(frozen=True, eq=False)
class Plan:
    settings: TrainSettings  # including those inherited from the champion
    inputs: RunInputs
    learner: Learner
    recipe: Recipe
    past: RunHistory
    anchor: Classifier | None  # None at a launch

    @classmethod
    def of(cls, settings: TrainSettings, inputs: RunInputs, learner: Learner, past: RunHistory) -> "Plan":
        """Build the plan of a run, and refuse settings that cannot work together."""
        launching = settings.relaunch or not (inputs.champion or settings.anchor_scores)
        policy = inputs.resolved_policy.policy.following(
            learner.estimator, inputs.train, learner.input_schema, is_labelled(inputs.evaluation)
        )
        inputs = replace(inputs, resolved_policy=replace(inputs.resolved_policy, policy=policy))
        sets_cutoff = settings.threshold or settings.flag_rate
        settings = inputs.resolved_policy.in_settings(settings).updated(learner=learner.name, param=learner.param)
        recipe = recipe_for(settings, learner.estimator, policy, learner.input_schema, launch=launching)
        slack = past.slack(policy.metric_name) if recipe.operator.tunes and not launching else 0
        recipe = replace(recipe, own_cutoff_wins=not (sets_cutoff or recipe.operator.anchors), slack=slack)
        if inputs.table.whole:  # a chain of its sample would say little of a fit to all its rows
            recipe = replace(recipe, chains=range(0))
        anchor = None if launching else inputs.resolved_policy.served
        if anchor:
            recipe.operator.require(anchor, inputs.train.features)
        if recipe.chains:
            recipe.perturbation.drop_range(len(inputs.train.features))
        return cls(settings, inputs, learner, recipe, past, anchor)

    @property
    def champion(self) -> Champion | None:
        return self.inputs.champion

    @property
    def version(self) -> int | None:
        return self.champion.version if self.champion else None

    @property
    def evaluation_rows(self) -> str:
        """A description of the rows that judge this run."""
        rows, name = len(self.inputs.evaluation), self.inputs.evaluation.name
        if self.settings.eval:
            return f"{rows:,} rows of {name}"
        if any(each.code == "tied-times" for each in self.inputs.notes):
            return f"{rows:,} of the newest rows of {name}"
        return f"the {rows:,} newest rows of {name}" if self.settings.time else f"{rows:,} held-out rows of {name}"

    @property
    def unused_settings(self) -> set[str]:
        """The names of the settings that have no effect on this run, whatever their values."""
        settings, chains, compares = self.settings, bool(self.recipe.chains), self.inputs.anchor is not None
        by_log_loss = self.inputs.resolved_policy.policy.metric_name == "log-loss"
        takes_effect = {
            "promote": compares or settings.promote in ("never", "always"),  # which can decide a launch too
            "holdout": not settings.eval,
            "max_loss": self.recipe.operator.tunes or (compares and by_log_loss),  # it sets when a model falls behind
            "ship": chains and self.anchor is None,
            **dict.fromkeys(("steps", "keep_rows", "drop_features"), chains),
        }
        return {name for name, used in takes_effect.items() if not used}
