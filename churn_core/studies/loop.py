"""Replay a config period by period through the code of `train`, and score whichever model is then the champion."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from churn_core.config import BacktestSettings, LoopOptions, TrainSettings
from churn_core.errors import InputError
from churn_core.evidence.grades import Migration
from churn_core.evidence.metrics import LOG_LOSS, Predictions, TrueLabels, figures_of
from churn_core.method.build import build
from churn_core.method.operators import PLAIN, Operator, operator_class
from churn_core.method.policy import Policy
from churn_core.method.recipe import Recipe
from churn_core.models.champion import Champion
from churn_core.progress import progress
from churn_core.report.wording import outcome_of
from churn_core.run.attempt import Attempt, attempt
from churn_core.run.learners import Learner, choose_learner
from churn_core.run.past import RunHistory
from churn_core.run.plan import Plan
from churn_core.run.policy import grades_for
from churn_core.run.preparation import prepare, read_data, with_features
from churn_core.run.renaming import with_renames
from churn_core.run.settings import with_inherited_roles
from churn_core.run.stages import Stages
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.ensembles import Blend
from churn_core.runtime.names import class_codes
from churn_core.studies.periods import Periods
from churn_core.tables.dataset import Dataset
from churn_core.tables.times import in_window, label_delay

CLIP = 0.005  # bounds probabilities in the clipped log loss, so that a few confident mistakes cannot dominate it
AVERAGED = 5
WEAKER = (0.5, 0.25)  # the shares of an anchor's strength that are tried if it costs too much
Step = dict[str, Any]
_OF_A_VERDICT = {"decision", "ground", "reason", "operator", "operator_settings"}


class _Quick(Stages):
    reports = False


@dataclass(frozen=True, eq=False)
class Loop:
    """A table's periods, and the settings that are replayed on them."""

    settings: TrainSettings
    periods: Periods
    history: int | None
    learner: Learner
    policy: Policy
    features: Dataset  # the whole table, with the features that the settings choose

    @classmethod
    def of(cls, options: BacktestSettings, registered: Champion | None, delay: dict[str, str] | None = None) -> "Loop":
        """Build the loop, with the settings that a run would inherit from the `registered` champion.

        That champion's model is never used to predict.
        """
        given = options.model_dump(include=set(LoopOptions.model_fields), exclude_unset=True)
        settings = TrainSettings(model="backtest", **given)
        registered = with_renames(registered, settings) if registered else None
        settings = with_inherited_roles(settings.updated(rename=[]), registered, delay)
        table = read_data(settings.updated(window=None), registered)
        table = table if table.time else table.deduplicated()  # or duplicates of early rows would pass for later rows
        if registered:
            card, own_cutoff = registered.card, settings.threshold or settings.flag_rate
            cutoff = {"flag_rate": card.flag_rate} if card.flag_rate else {"threshold": card.threshold}
            settings = settings.updated(
                **({} if own_cutoff else cutoff),
                grades=list(grades_for(settings, card)) or None,
                positive=settings.positive or card.positive,
                metric=settings.metric or card.metric,
            )
        features = with_features(table, settings, registered)
        # Every replayed version has these features, though its first rows may not show what a column is.
        others = [name for name in table.frame if name not in (*features.features, settings.target)]
        settings = settings.updated(add=[], keep=list(features.features), drop=others)
        periods = Periods.cut(
            replace(table, added=features.added), options.periods, label_delay(table, settings.mature_after)
        )
        wants = next((name for name in options.operators if operator_class(name).wants_classifier is not None), None)
        first = features.rows(periods.before(periods.scored[0], None))
        learner = choose_learner(settings.updated(operator=settings.operator or wants), registered, first)
        routine = settings.promote == "unless-worse"
        policy = Policy(settings.positive, settings.threshold, settings.flag_rate, settings.metric, routine)
        policy = replace(policy, grades=tuple(settings.grades or ()))
        history = options.history if "history" in options.model_fields_set else None
        policy = policy.settled(first, None)[0].following(learner.estimator, first, learner.input_schema)
        return cls(settings, periods, history, learner, policy, features)

    @property
    def plain_recipe(self) -> Recipe:
        recipe = Recipe(self.learner.estimator, PLAIN, self.settings.seed, policy=self.policy)
        return replace(recipe, input_schema=self.learner.input_schema, own_cutoff_wins=not self.policy.has_cutoff)

    def _table(self, whole: Dataset, period: int) -> Dataset:
        """Return DATA as it stood when the period began."""
        table = whole.rows(np.sort(self.periods.before(period, self.history)))
        if (unlabelled := table.unlabelled) and not table.time:
            places = unlabelled.frame.index.to_series().between(*table.frame.index[[0, -1]])
            table = replace(table, unlabelled=unlabelled.rows(np.flatnonzero(places)))
        return in_window(table, self.settings.window) if self.settings.window else table

    def _run(self, settings: TrainSettings, period: int, champion: Champion | None, past: RunHistory) -> Attempt:
        settings = with_inherited_roles(settings, champion)
        inputs = prepare(settings, champion, self._table(self.periods.table, period))
        learner = choose_learner(settings, champion, inputs.train) if champion else self.learner
        return attempt(Plan.of(settings, inputs, learner, past), _Quick())

    def launch(self, changes: dict[str, Any] | None = None) -> Champion:
        settings = self.settings.updated(**(changes or {}) | {"promote": "always"})
        return self._run(settings, self.periods.scored[0], None, RunHistory()).successor

    def replay(self, changes: dict[str, Any], champion: Champion) -> list[Step]:
        """Replay every run after the launch, with `changes` applied to the settings.

        If a run refuses its data, the champion stays.
        """
        steps, past = [], RunHistory()
        for period in self.periods.scored[1:]:
            before = champion
            try:
                result = self._run(self.settings.updated(**changes), period, champion, past)
                verdict = outcome_of(result.outcome).model_dump(include=_OF_A_VERDICT)
                champion = result.successor if result.outcome.promotes else champion
                past = past.then(result.judged) if result.judged else past
            except InputError as refusal:
                verdict = dict.fromkeys(_OF_A_VERDICT) | {"decision": "refused", "reason": refusal.cause}
            steps.append(self._served(period, before.model, champion.model) | verdict)
            progress().advance(1)
        return steps

    def references(self) -> tuple[list[Step], list[Step], list[Step]]:
        """Return the steps of a plain retrain on all rows at every run, of never retraining, and of a simple rival.

        That rival serves the mean of the last few plain retrains.
        """
        fits = (build(self._table(self.features, period), self.plain_recipe).model for period in self.periods.scored)
        first = next(fits)
        always, never, averaged, latest = [], [], [], [first]
        for period, model in zip(self.periods.scored[1:], fits, strict=True):
            before, latest = latest, [*latest, model][-AVERAGED:]
            always.append(self._served(period, before[-1], model) | {"decision": "promoted"})
            never.append(self._served(period, first, first) | {"decision": "held"})
            averaged.append(self._served(period, _mean_of(before), _mean_of(latest)) | {"decision": "promoted"})
            progress().advance(1)
        return always, never, averaged

    def _served(self, period: int, before: Classifier, now: Classifier) -> Step:
        rows = self.periods.during(period)
        old, new = (_predictions(model, rows) for model in (before, now))
        assert old.probabilities is not None and new.probabilities is not None
        positive = None if self.policy.positive is None else class_codes([self.policy.positive], rows.classes)[0]
        threshold = self.policy.break_even(now.cutoff)
        truth = TrueLabels.of(rows.codes, len(rows.classes), rows.weights, positive=positive, threshold=threshold)
        clipped = replace(new, probabilities=np.clip(new.probabilities, CLIP, 1 - CLIP))
        figures = figures_of(new, truth)
        if edges := self.policy.grades:
            figures |= Migration(old.probabilities[:, positive], new.probabilities[:, positive], edges).figures()
        return figures | {
            "version": period - 1,
            "churn": float(np.mean(old.codes != new.codes)),
            "score_shift": float(np.abs(new.probabilities - old.probabilities).sum(axis=1).mean() / 2),
            "clipped_log_loss": LOG_LOSS.measure(clipped, truth),
        }


def _mean_of(models: list[Classifier]) -> Blend:
    return Blend(tuple(models), (1 / len(models),) * len(models), models[-1].classes, models[-1].rule)


def _predictions(model: Classifier, rows: Dataset) -> Predictions:
    labels, proba = model.predict_with_probabilities(rows.view())
    return Predictions(
        class_codes(labels, rows.classes), None if proba is None else model.matched(proba, rows.classes, 0.0)
    )


@dataclass(frozen=True, eq=False)
class Replay:
    """One policy, to be replayed over all periods. `changes` are the settings in which it differs from the config."""

    loop: Loop
    launched: Champion
    changes: dict[str, Any]
    weakened: bool = False  # whether it is another policy with a weaker anchor

    @property
    def settings(self) -> TrainSettings:
        return self.loop.settings.updated(**self.changes)

    @property
    def operator(self) -> str:
        return Operator.for_learner(self.loop.learner.estimator, self.settings.retrain_operator).name

    @property
    def name(self) -> str:
        strength = f" at {self.changes['alpha']:g}" if self.weakened else ""
        return f"{self.operator}{strength}, {self.settings.promote}" + ", refit" * ("refit" in self.changes)

    def run(self) -> list[Step]:
        """Replay the policy, from a launch of its own if its strength acts on the launch's chains too."""
        relaunches = self.weakened and operator_class(self.operator).retargets
        return self.loop.replay(self.changes, self.loop.launch(self.changes) if relaunches else self.launched)

    def weaker(self, steps: list[Step]) -> list["Replay"]:
        """Return this policy with fixed, ever weaker anchors. `steps` say which strength it typically had."""
        used = [each for step in steps if (each := step["operator_settings"]) and (each.get("alpha") or 0) > 0]
        if not used:
            return []
        typical = sorted(used, key=lambda each: each["alpha"])[(len(used) - 1) // 2]
        strengths = (
            {name: round(share * typical[name], 3) for name in ("alpha", "band") if name in typical} for share in WEAKER
        )
        changes = self.changes | {"operator": typical["name"]}
        return [replace(self, changes=changes | each, weakened=True) for each in strengths]


def policies(loop: Loop, launched: Champion, options: BacktestSettings, promising: str | None) -> list[Replay]:
    """Return the policies to replay, the user's config first.

    If no gates are named, the others use the one that `init` chooses: unless-worse, with a refit.
    """
    settings, own = loop.settings, Replay(loop, launched, {})
    operators = options.operators or [own.operator, *filter(None, ["auto", promising])]
    found = [own]
    for gate in options.gates or ["unless-worse"]:
        for operator in operators:
            changes: dict[str, Any] = {"operator": operator} if operator != own.operator else {}
            changes |= {"promote": gate} if gate != settings.promote else {}
            if not (options.gates or settings.refits or settings.eval):
                changes["refit"] = True
            if all(changes != each.changes for each in found):
                found.append(Replay(loop, launched, changes))
    return found
