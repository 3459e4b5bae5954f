"""`auto`: choose the operator and its strength on training rows that the champion has not seen."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from churn_core.evidence.metrics import LOG_LOSS, METRICS, ClassMetric, Metric, Predictions, TrueLabels
from churn_core.findings import Finding, note
from churn_core.method.calibration import CalibrationFitter
from churn_core.method.folds import Fit
from churn_core.method.metric_loss import LabelModel, counted_loss
from churn_core.method.model_scores import LazyScores, ModelScores
from churn_core.method.operators import OPERATORS, PLAIN, Operator, Projected
from churn_core.method.recipe import Recipe
from churn_core.method.training_set import TrainingSet
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.ensembles import blend_scores
from churn_core.runtime.names import class_codes

# A few rows cannot show that copying the champion stops all learning, so the fresh fit always keeps a
# share. Only a churn budget goes beyond it.
STRONGEST, MODERATE, LABELS_ONLY = 0.7, 0.6, 0.4
MIN_ROWS, MOST_ROWS, FOLD_SHARE = 100, 20_000, 0.15
MIN_ROWS_FOR_GAIN = 400  # fewer unseen rows cannot show what an added feature is worth
TOLERANCE = 0.1  # the share of the metric's margin that may be lost, on top of the estimate's own error
AIMED_SHARE = 0.5  # of the loss that the owner accepts; the rest is left for what one run's rows cannot show
# The share of log loss that each of a deadband's settings typically gives up, where the rows do not drift.
USUAL_LOSSES = (0, 0.001, 0.0025, 0.005, 0.01, 0.02, 0.04)
CLEAR = 2.0  # standard errors: the evidence that it takes to leave the usual deadband
FULL_SPREAD = 1.2  # standard deviation of log-odds; below it the band is narrowed, or it would freeze every row
LARGE_GAIN = 0.03  # if a plain retrain clearly cuts log loss by this share, no allowance is made for noise in it
RATE_FACTOR = 1.15  # under class weights, a setting predicts a rare class about as often as the plain retrain does
SLACK_STEP = 0.15  # where a setting has only α, a step of slack takes this much off it


@dataclass(frozen=True)
class Point:
    """One setting's results on the validation rows.

    `accuracy` is the plain retrain's value of the metric, made worse by the setting's estimated loss.
    """

    operator: Operator
    churn: float
    accuracy: float
    as_accurate: bool
    worse_in: tuple[str, ...] = ()  # the figures in which it loses too much


@dataclass(frozen=True)
class Choice:
    """The operator that auto chose, a note on why, and the results of every setting that it tried."""

    operator: Operator
    finding: Finding
    points: tuple[Point, ...] = ()
    metric: str = "accuracy"

    @property
    def explanation(self) -> str | None:
        """The note in English, which a fitted StableClassifier has filled in."""
        return self.finding.text


class Tuner:
    """Plans the validation `fits`, which may run anywhere, and then chooses an operator from their scores.

    Operators that keep the champion share one plain fit per fold. The others cost a fit each, so they are tried only
    when no operator that keeps the champion is eligible. `unseen` masks the rows that the champion did not train on
    (None if unknown). If rows have times, validation uses the newest rows.
    """

    def __init__(
        self,
        data: TrainingSet,
        champion: Classifier,
        champion_scores: LazyScores,
        fitter: CalibrationFitter,
        recipe: Recipe,
        projected: Projected | None = None,
        unseen: np.ndarray | None = None,
        aims_at_chains: bool = False,
        drifts: bool = False,
    ) -> None:
        max_churn, slack, self.max_loss = recipe.max_churn, recipe.slack, recipe.max_loss
        self.projects, self.drifts = projected is not None, drifts
        times, seed = data.times, fitter.seed
        typical = champion_scores.on(np.arange(0, len(data.y), 1 + len(data.y) // MOST_ROWS))
        # Only a file of scores can cover some rows and not others.
        known = typical.raw if champion.scores_new_rows else champion_scores.raw
        self.data, self.champion_scores, self.max_churn, self.timed = (
            data,
            champion_scores,
            max_churn,
            times is not None,
        )
        self.fitter, self.policy, self.metric = fitter, fitter.policy, fitter.policy.judge
        suitable = [
            each for kind in OPERATORS.values() if kind is not Projected and (each := kind()).suits(data.learner)
        ]
        settings = [setting for each in suitable for setting in each.settings(data.learner)]
        settings = [each for each in settings if champion.has_probabilities or not each.band]
        # A champion that gives only labels scores 0 or 1, so with half of the weight it would decide every row.
        self.strongest = LABELS_ONLY if np.isin(known[~np.isnan(known)], (0, 1)).all() else 1.0
        settings = [each for each in settings if each.band or not each.keeps_champion or each.alpha <= self.strongest]
        if projected and (champion.has_probabilities or self.strongest == 1):
            settings = [*(each for each in settings if not each.keeps_champion), *projected.settings(data.learner)]
        elif recipe.rebuild:
            settings = [each for each in settings if not each.keeps_champion]
        objections = {each: each.objection(champion, data.encoder.schema) for each in settings}
        self.objections = list(dict.fromkeys(filter(None, objections.values())))
        self.keeping = [each for each in settings if each.keeps_champion and not objections[each]]
        if any(each.band for each in self.keeping):
            scale = min(1, _log_odds_std(typical) / FULL_SPREAD)
            self.keeping = [replace(e, band=e.band and max(0.01, round(scale * e.band, 2))) for e in self.keeping]
        deadbands, usual = [each for each in self.keeping if each.band], bisect_right(USUAL_LOSSES, self._tolerance)
        # Where rows may drift, the usual strength counts on the gain of the chains' mean.
        usual = max(1, usual - (self.projects and self.timed and not aims_at_chains))
        self.ladder, self.slack = deadbands[: max(1, usual - slack)], slack
        # One run's rows say too little of the next period to go more than a step beyond the usual strength.
        self.stronger = deadbands[usual : usual + 1] if projected and not slack else []
        usable = np.resize(~np.isnan(known).all(axis=1), len(data.y))
        usable[data.class_members] = False
        own = np.isin(sorted(data.encoder.schema, key=str.casefold), champion.columns)
        self.adds_features = champion.scores_new_rows and not own.all()
        # The champion looks too good on rows that it trained on. An out-of-fold fit on its columns can stand in.
        can_stand_in = own.any() and not own.all() and getattr(data.encoder, "preprocessor", None) is None
        enough = MIN_ROWS_FOR_GAIN if can_stand_in else MIN_ROWS
        self.fair = unseen is not None and (usable & unseen).sum() >= enough
        rows = np.flatnonzero(usable & unseen if self.fair and unseen is not None else usable)
        rows = np.random.default_rng(seed).permutation(rows) if times is None else rows[data.oldest_first(rows)][::-1]

        self.operators = [PLAIN, *(each for each in settings if each.retargets and not self.keeping)]
        stand_in = can_stand_in and not self.fair
        count = 1 if self.timed or data.is_large or not self.keeping else 2 if stand_in else 3
        size = min(max(MIN_ROWS, int(FOLD_SHARE * len(data.y))), MOST_ROWS // count, len(data.y) // 3)
        # A single fold must leave the plain fit some new rows, or it cannot improve on the champion.
        if (self.timed or data.is_large) and self.fair:
            size = min(size, max(MIN_ROWS, len(rows) // 2))
        self.folds = np.array_split(rows[: count * size], count) if min(len(rows), count * size) >= MIN_ROWS else []
        numbered = list(enumerate(self.folds, start=1))
        anchor = champion_scores.raw if len(self.operators) > 1 else None
        self.fits = [
            Fit(f"{op}-fold-{n}", data, op, anchor, held, seed) for op in self.operators for n, held in numbered
        ]
        if stand_in:
            columns = np.flatnonzero(own[data.owners])
            self.fits += [
                Fit(f"stand-in-fold-{n}", data, PLAIN, anchor, held, seed + 1, columns) for n, held in numbered
            ]

    def choose(self, results: Sequence[np.ndarray]) -> Choice:
        if not self.folds:
            fixed = (self.keeping or self.operators)[-1]
            usual = self._slackened(min(fixed.usual_alpha, self.strongest if fixed.keeps_champion else 1))
            fixed = self.ladder[-1] if self.ladder else replace(fixed, alpha=usual)
            return Choice(fixed, note("auto-fell-back", *self.objections, operator=str(fixed)))
        count, held = len(self.folds), np.concatenate(self.folds)
        scores = [np.vstack(results[start : start + count]) for start in range(0, len(results), count)]
        fitted, stand_in = dict(zip(self.operators, scores, strict=False)), scores[len(self.operators) :]
        self.fitter.reuse(self.folds, fitted)
        self.plain_out_of_fold = held, fitted[PLAIN]
        champion = self.champion_scores.on(held)
        before = self.data.decide(np.nan_to_num(champion.raw, nan=-np.inf))
        points = self._points(champion, before, fitted, held)
        if stand_in and self.keeping:
            judged = self._points(self.fitter.of_plain(stand_in[0]), before, fitted, held)
            points = [
                replace(
                    b, churn=a.churn, as_accurate=a.as_accurate and b.as_accurate, worse_in=b.worse_in or a.worse_in
                )
                for a, b in zip(points, judged, strict=True)
            ]
        elif stand_in and self._gains_much(stand_in[0], scores[0], held):
            points = [replace(point, as_accurate=point.operator.alpha <= 0.25) for point in points]
        best, rule = self._best(points, len(held))
        refused = (each for each in points[points.index(best) :] if each.operator in self.ladder)
        why = note(
            "auto-chose",
            *self.objections,
            operator=str(best.operator),
            rule=rule,
            metric=self.metric.title,
            worse_in=next((each.worse_in for each in refused if each.worse_in), ()),
            rows=len(held),
            newest=self.timed,
            champion="unseen" if self.fair else "imitated" if stand_in else "in-sample",
        )
        return Choice(best.operator, why, tuple(points), self.policy.metric_name)

    @property
    def _tolerance(self) -> float:
        return AIMED_SHARE * self.max_loss

    def _slackened(self, alpha: float) -> float:
        return max(0.0, round(alpha - SLACK_STEP * self.slack, 2))

    @property
    def needs_probabilities(self) -> bool:
        """Whether comparing the settings needs calibrated probabilities, and not just raw scores."""
        return bool(self.policy.has_cutoff or self.metric.needs_probabilities or self.ladder or self.adds_features)

    def _truth(self, held: np.ndarray) -> TrueLabels:
        data, cutoff = self.data, self.fitter.plain.cutoff if self.policy.has_cutoff else None
        positive = None if self.policy.positive is None else class_codes([self.policy.positive], data.classes)[0]
        weights = None if data.weights is None else data.weights[held]
        return TrueLabels.of(
            data.y[held], len(data.classes), weights, positive=positive, threshold=self.policy.break_even(cutoff)
        )

    def _predictions(
        self, operator: Operator, champion: ModelScores, fitted: dict[Operator, np.ndarray], held: np.ndarray
    ) -> Predictions:
        """Return the predictions that a setting's model would make on the `held` rows, after calibration."""
        plain, fitter = fitted[PLAIN], self.fitter
        if operator.keeps_champion:
            predicted = operator.follow(
                champion, fitter.of_plain(plain) if self.needs_probabilities else ModelScores(plain)
            )
        elif operator.retargets and self.needs_probabilities:
            calibrator = fitter.calibrator(fitted[operator], fitter.plain.probabilities(plain), held)
            predicted = ModelScores(fitted[operator], calibrator.probabilities(fitted[operator]))
        else:
            predicted = fitter.of_plain(plain) if self.needs_probabilities else ModelScores(fitted[operator])
        cutoff = (
            None if predicted.probabilities is None else self.policy.cutoff(predicted.probabilities, self.data.classes)
        )
        return predicted.decided(cutoff, self.data.classes)

    def _label_model(self, champion: ModelScores, plain: np.ndarray, held: np.ndarray) -> LabelModel:
        """Fit a model of the label to the champion's and the plain fit's scores.

        With a cut-off it uses log-probabilities, because a cut-off may lie far from 0.5, where only log-odds tell rows
        apart.
        """
        features = [np.clip(2 * each - 1, -1.5, 1.5) for each in (blend_scores([champion.raw, plain], [1, 0]), plain)]
        if self.policy.has_cutoff:
            probabilities = (champion.probabilities, self.fitter.plain.probabilities(plain))
            features = [
                raw if own is None else np.log(own + 1e-3) for raw, own in zip(features, probabilities, strict=True)
            ]
        return LabelModel(features, self.data.y[held])

    def _gains_much(self, stand_in: np.ndarray, plain: np.ndarray, held: np.ndarray) -> bool:
        """Return whether the added features improve the metric by more than twice its margin."""
        truth, fits = self._truth(held), (plain, stand_in)
        own = self.fitter.of_plain(stand_in) if self.needs_probabilities else ModelScores(stand_in)
        now, before = (self._predictions(PLAIN, own, {PLAIN: scores}, held) for scores in fits)
        if isinstance(self.metric, ClassMetric):
            estimate = self._label_model(own, plain, held).expected_loss(self.metric, now.codes, before.codes, truth)
        else:
            estimate = counted_loss(self.metric, now, before, truth)
        return estimate.expected > 2 * self.metric.margin(truth.threshold)

    def _points(
        self, champion: ModelScores, before: np.ndarray, fitted: dict[Operator, np.ndarray], held: np.ndarray
    ) -> list[Point]:
        metric, truth, points = self.metric, self._truth(held), []
        settings = {each: self._predictions(each, champion, fitted, held) for each in (*fitted, *self.keeping)}
        plain, labels = settings[PLAIN], self._label_model(champion, fitted[PLAIN], held)
        # A learner's probabilities are on the scale of its class weights, so log loss must weigh the classes too.
        scale = 1 if self.policy.class_weights is None else np.take(self.policy.class_weights, truth.label)
        weighted = TrueLabels.of(truth.label, truth.classes, truth.weight * scale)
        gains = self._gains_clearly(champion, fitted[PLAIN], weighted)

        def loss(metric: Metric, predicted: Predictions, errors: float) -> tuple[float, bool]:
            """Return a setting's loss in the metric against the plain retrain, and whether that is negligible."""
            rows = weighted if metric is LOG_LOSS else truth
            estimate = counted = counted_loss(metric, plain, predicted, rows, self.timed)
            tolerance = TOLERANCE * metric.margin(truth.threshold)
            if metric in (LOG_LOSS, METRICS["cost"]):
                tolerance = self._tolerance * metric.measure(plain, rows)
            if isinstance(metric, ClassMetric):
                estimate = labels.expected_loss(metric, plain.codes, predicted.codes, rows)
                widening = counted.error / (counted_loss(metric, plain, predicted, rows).error or 1)
                estimate = replace(estimate, error=estimate.error * max(1, widening))
            small = estimate.expected <= tolerance + errors * estimate.error
            return estimate.expected, small and counted.expected <= tolerance + CLEAR * counted.error

        for operator, predicted in settings.items():
            # A setting that is stronger than usual must prove itself; the others stand until they are shown to lose.
            errors = -CLEAR if operator in self.stronger and self.max_churn is None else CLEAR if operator.band else 1.0
            lost, as_good = loss(metric, predicted, errors)
            checks = [(metric.title, as_good)]
            if self.policy.has_cutoff and metric is not METRICS["cost"]:
                checks.append((METRICS["cost"].title, loss(METRICS["cost"], predicted, errors)[1]))
            if (self.policy.has_cutoff or operator.band or gains) and predicted.probabilities is not None:
                # A metric at one cut-off says little of the probabilities, which other systems read.
                checks.append((LOG_LOSS.title, loss(LOG_LOSS, predicted, min(0.0, errors) if gains else errors)[1]))
            if self.policy.class_weights and not self.policy.flag_rate:
                fewer = _flags_fewer(plain.codes, predicted.codes, np.argmin(self.policy.class_weights))
                checks.append(("how often it predicts the rare class", not fewer))
            worse_in = tuple(dict.fromkeys(title for title, passed in checks if not passed))
            figure = metric.measure(plain, truth) - metric.sign * lost
            points.append(Point(operator, float((predicted.codes != before).mean()), figure, not worse_in, worse_in))
        return points

    def _gains_clearly(self, champion: ModelScores, plain: np.ndarray, truth: TrueLabels) -> bool:
        """Return whether the plain retrain beats the champion by a large, significant amount."""
        if not (self.adds_features or self.projects) or champion.probabilities is None:
            return False
        old, new = (each.decided(None, self.data.classes) for each in (champion, self.fitter.of_plain(plain)))
        gain = counted_loss(LOG_LOSS, new, old, truth, self.timed)
        return gain.expected > max(CLEAR * gain.error, LARGE_GAIN * LOG_LOSS.measure(new, truth))

    def _best(self, points: list[Point], rows: int) -> tuple[Point, str]:
        """Return the best setting, and the name of the rule that chose it."""
        if (budget := self.max_churn) is not None:
            # Leave room for the error of this estimate, since the gate measures churn afresh.
            room = 1.5 * np.sqrt(budget * (1 - budget) / rows)
            if within := [point for point in points if point.churn <= max(budget - room, budget / 2)]:
                # In-sample, the champion's accuracy says nothing, and the weakest anchor learns most.
                sign = self.metric.sign
                best = max(within, key=lambda point: sign * point.accuracy if self.fair else point.churn)
                return best, "best-within-budget"
            return min(points, key=lambda point: point.churn), "nearest-to-budget"
        if self.drifts:
            return points[0], "drift"
        if self.ladder:
            best = [point for point in points if point.as_accurate and point.operator in (PLAIN, *self.ladder)][-1]
            if best.operator == self.ladder[-1]:
                proven = [p for p in points if p.operator in self.stronger and p.as_accurate and self.fair]
                return (proven[0], "stronger-deadband") if proven else (best, "usual-deadband")
            return best, "no-anchor" if best.operator == PLAIN else "weaker-deadband"
        strongest = self._slackened(STRONGEST if self.fair else MODERATE)
        allowed = [point for point in points if point.as_accurate and point.operator.alpha <= strongest]
        best = min(allowed, key=lambda point: (point.churn, -point.operator.alpha))
        return best, "least-churn"


def _flags_fewer(plain: np.ndarray, other: np.ndarray, lightest: np.intp) -> bool:
    """Return whether `other` predicts the classes with higher weights much less often than `plain` does.

    A mean of weighted fits has fewer extreme scores than any one of them, so it can undo the weights.
    """
    before, now = (np.count_nonzero(predicted != lightest) for predicted in (plain, other))
    return bool(before > max(RATE_FACTOR * now, now + 1))


def _log_odds_std(champion: ModelScores) -> float:
    """Return the standard deviation of the champion's log-odds, for the class in which it is largest."""
    probabilities = np.nan_to_num(champion.deadband_state.probabilities)
    return float(logit(np.clip(probabilities, 1e-6, 1 - 1e-6)).std(axis=0).max())
