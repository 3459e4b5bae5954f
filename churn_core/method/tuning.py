"""`auto`: choose the operator and its strength on training rows that the champion has not seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from churn_core.evidence.metrics import ACCURACY
from churn_core.method.accuracy_gap import LabelModel, counted_gap
from churn_core.method.operators import OPERATORS, PLAIN, Operator
from churn_core.method.training import TrainingSet
from churn_core.models.carry import blend_scores
from churn_core.models.families import family_of
from churn_core.models.features import Encoder
from churn_core.models.fitting import single_threaded
from churn_core.models.model import Classifier
from churn_core.models.scores import top_class

# A few rows cannot show that copying the champion stops all learning, so the fresh fit always keeps a
# share. Only a churn budget goes beyond it.
STRONGEST, MODERATE = 0.7, 0.6
MIN_ROWS, MOST_ROWS, FOLD_SHARE = 100, 20_000, 0.15
TOLERANCE = 0.0005  # of accuracy; beyond it, a loss within the estimate's own error counts as none


@dataclass(frozen=True, eq=False)
class Fit:
    """One model to fit on all but the `held` rows, and to score on them."""

    name: str
    data: TrainingSet
    operator: Operator
    anchor: np.ndarray
    held: np.ndarray
    seed: int
    columns: np.ndarray | None = None

    def run(self) -> np.ndarray:
        data, rows = self.data, np.delete(np.arange(len(self.data.y)), self.held)
        X = data.X if self.columns is None else data.X[:, self.columns]
        targets = self.operator.targets(self.anchor, data.y, len(data.classes))[rows]
        weights = None if data.weights is None else data.weights[rows]
        head = family_of(data.learner).fit(single_threaded(data.learner), X[rows], targets, weights, self.seed)
        return head.scores(X[self.held])


@dataclass(frozen=True)
class Point:
    """A setting on the validation rows. `accuracy` is the plain retrain's, less the estimated gap."""

    operator: Operator
    churn: float
    accuracy: float
    as_accurate: bool


@dataclass(frozen=True)
class Choice:
    operator: Operator
    explanation: str
    points: tuple[Point, ...] = ()


class Tuner:
    """Plans the `fits`, which may run anywhere, and then chooses from their scores.

    Operators that keep the champion share one plain fit a fold. The others cost a fit each, and are only tried
    when none of those is eligible. `unseen` masks the rows that the champion did not train on (None if unknown).
    With `times`, validation is on the newest rows.
    """

    def __init__(
        self,
        data: TrainingSet,
        champion: Classifier,
        anchor: np.ndarray,
        seed: int,
        *,
        unseen: np.ndarray | None = None,
        times: np.ndarray | None = None,
        max_churn: float | None = None,
    ) -> None:
        self.data, self.anchor, self.max_churn, self.timed = data, anchor, max_churn, times is not None
        suitable = [operator for name in OPERATORS if (operator := Operator(name)).suits(data.learner)]
        settings = [replace(each, alpha=alpha) for each in suitable for alpha in each.strengths(data.learner)]
        objections = {each: each.objection(champion, data.encoder.schema) for each in settings}
        self.caveat = "".join(f" {reason}" for reason in dict.fromkeys(objections.values()) if reason)
        self.keeping = [each for each in settings if each.keeps_champion and not objections[each]]
        usable = ~np.isnan(anchor).all(axis=1)
        usable[data.class_members] = False
        self.fair = unseen is not None and (usable & unseen).sum() >= MIN_ROWS
        rows = np.flatnonzero(usable & unseen if self.fair and unseen is not None else usable)
        rows = (
            np.random.default_rng(seed).permutation(rows)
            if times is None
            else rows[np.argsort(times[rows], kind="stable")][::-1]
        )

        self.operators = [PLAIN, *(each for each in settings if each.retargets and not self.keeping)]
        # The champion flatters itself on rows that it trained on. A fit on its columns alone does not.
        own = np.isin(sorted(data.encoder.schema, key=str.casefold), champion.columns)
        stand_in = not self.fair and own.any() and not own.all() and isinstance(data.encoder, Encoder)
        count = 1 if self.timed or not self.keeping else 2 if stand_in else 3
        size = min(max(MIN_ROWS, int(FOLD_SHARE * len(data.y))), MOST_ROWS // count, len(data.y) // 3)
        self.folds = np.array_split(rows[: count * size], count) if min(len(rows), count * size) >= MIN_ROWS else []
        numbered = list(enumerate(self.folds, start=1))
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
            fixed = replace(fixed, alpha=fixed.usual_alpha)
            return Choice(
                fixed,
                f"auto fell back on {fixed}, a moderate fixed strength: too few rows to validate on.{self.caveat}",
            )
        count, held = len(self.folds), np.concatenate(self.folds)
        scores = [np.vstack(results[start : start + count]) for start in range(0, len(results), count)]
        fitted, stand_in = dict(zip(self.operators, scores, strict=False)), scores[len(self.operators) :]
        points = self._points(self.anchor[held], fitted, self.data.y[held])
        if stand_in and self.keeping:
            judged = self._points(stand_in[0], fitted, self.data.y[held])
            points = [
                replace(b, churn=a.churn, as_accurate=a.as_accurate and b.as_accurate)
                for a, b in zip(points, judged, strict=True)
            ]
        elif (
            stand_in
            and LabelModel([stand_in[0], scores[0]], self.data.y[held])
            .gap(top_class(scores[0]), top_class(stand_in[0]))
            .expected
            > 0.01
        ):
            points = [replace(point, as_accurate=point.operator.alpha <= 0.25) for point in points]
        best, rule = self._best(points, len(held))
        rows = f"the {len(held):,} newest training rows" if self.timed else f"{len(held):,} cross-fitted training rows"
        if self.fair:
            rows += " that the champion has not seen"
        elif stand_in:
            rows += ", with a cross-fitted stand-in for the champion, which may have seen them"
        else:
            rows += "; the champion may have seen them, so the strength is held to a moderate one"
        return Choice(best.operator, f"auto chose {best.operator}: {rule}, on {rows}.{self.caveat}", tuple(points))

    def _points(self, champion: np.ndarray, fitted: dict[Operator, np.ndarray], y: np.ndarray) -> list[Point]:
        settings = fitted | {each: each.combine_scores(champion, fitted[PLAIN]) for each in self.keeping}
        before, plain = top_class(np.nan_to_num(champion, nan=-np.inf)), top_class(fitted[PLAIN])
        labels = LabelModel([blend_scores([champion, fitted[PLAIN]], [1, 0]), fitted[PLAIN]], y)
        points = []
        for operator, scores in settings.items():
            predicted = top_class(scores)
            gap, counted = labels.gap(plain, predicted), counted_gap(plain, predicted, y)
            as_accurate = gap.expected <= TOLERANCE + gap.error and counted.expected <= TOLERANCE + 2 * counted.error
            churn, accuracy = float((predicted != before).mean()), ACCURACY.score(plain, y) - gap.expected
            points.append(Point(operator, churn, accuracy, as_accurate))
        return points

    def _best(self, points: list[Point], rows: int) -> tuple[Point, str]:
        if (budget := self.max_churn) is not None:
            # Leave room for the error of this estimate, since the gate measures churn afresh.
            room = 1.5 * np.sqrt(budget * (1 - budget) / rows)
            if within := [point for point in points if point.churn <= max(budget - room, budget / 2)]:
                # In-sample, the champion's accuracy says nothing, and the weakest anchor learns most.
                best = max(within, key=lambda point: point.accuracy if self.fair else -point.operator.alpha)
                return best, "the most accurate setting within --max-churn"
            return min(
                points, key=lambda point: point.churn
            ), "no setting is safely within --max-churn, and it churns least"
        strongest = STRONGEST if self.fair else MODERATE
        allowed = [point for point in points if point.as_accurate and point.operator.alpha <= strongest]
        best = min(allowed, key=lambda point: (point.churn, -point.operator.alpha))
        return best, "the least churn among settings as accurate as a plain retrain"
