"""Merge a champion into a fresh fit of the same family, so that the result is one model of bounded size.

The champion's coefficients or trees are rewritten for the fresh fit's preprocessing. A category
that the fresh fit has no indicator for is unseen to both.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor

from churn_core.models.features import Encoder
from churn_core.models.heads import ClassifierHead, ForestHead, Head, LinearHead, RegressionHead
from churn_core.models.model import Classifier, Model
from churn_core.tables.labels import class_codes

TREE_BUDGET = 1.35  # times a plain forest's trees
_FORESTS = (RandomForestRegressor, RandomForestClassifier, ExtraTreesRegressor, ExtraTreesClassifier)


@dataclass(frozen=True)
class Translation:
    """Old column j equals `scale[j] * new column place[j] + shift[j]`. A place of −1 is a column of zeros."""

    place: np.ndarray
    scale: np.ndarray
    shift: np.ndarray
    width: int

    @classmethod
    def between(cls, old: Encoder, new: Encoder) -> "Translation":
        places = {output: place for place, output in enumerate(new.outputs)}
        place = np.array([places.get(output, -1) for output in old.outputs])
        scale, shift, numeric = np.ones(len(place)), np.zeros(len(place)), place[: len(old.mean)]
        scale[: len(numeric)] = new.scale[numeric] / old.scale
        shift[: len(numeric)] = (new.mean[numeric] - old.mean) / old.scale
        return cls(place, scale, shift, len(places))


def merge(old: Classifier, fresh: Model, share: float) -> Model | None:
    """One model that is `share` of `old` and the rest `fresh`; None if they are not of one family."""
    if not (isinstance(old, Model) and isinstance(old.encoder, Encoder) and isinstance(fresh.encoder, Encoder)):
        return None
    same_classes = list(class_codes(old.classes, fresh.classes)) == list(range(len(fresh.classes)))
    if not same_classes or not old.schema.items() <= fresh.schema.items():
        return None
    translation = Translation.between(old.encoder, fresh.encoder)
    head: Head | None = None
    if (a := _as_linear(old.head)) and (b := _as_linear(fresh.head)) and a.logits == b.logits:
        head = _merge_linear(a, b, translation, share)
    elif (c := _as_forest(old.head)) and (d := _as_forest(fresh.head)) and c.votes == d.votes:
        head = _merge_forests(c, d, translation, share)
    return Model(fresh.encoder, head, fresh.classes) if head else None


def _estimators(head: Head) -> tuple[Any, ...]:
    if isinstance(head, ClassifierHead):
        return (head.estimator,)
    return head.estimators if isinstance(head, RegressionHead) else ()


def _as_linear(head: Head) -> LinearHead | None:
    if isinstance(head, LinearHead):
        return head
    estimators = _estimators(head)
    if not estimators or not all(isinstance(getattr(each, "coef_", None), np.ndarray) for each in estimators):
        return None
    coefficients = np.vstack([each.coef_ for each in estimators]).T
    intercept = np.hstack([getattr(each, "intercept_", 0.0) for each in estimators])
    logits, factor = isinstance(head, ClassifierHead), 1.0
    if isinstance(head, ClassifierHead):  # a two-class logit is split between the mirrored columns
        factor = head.sharpness or (0.5 if coefficients.shape[1] == 1 else 1.0)
    linear = LinearHead(factor * coefficients, factor * intercept, np.zeros(coefficients.shape, np.float32), logits)
    # Having coefficients does not make a model linear, so check.
    X = np.random.default_rng(0).normal(size=(16, len(coefficients)))
    try:
        return linear if np.allclose(linear.scores(X), head.scores(X), atol=1e-7) else None
    except ValueError:
        return None


def _merge_linear(old: LinearHead, fresh: LinearHead, by: Translation, share: float) -> LinearHead:
    kept = by.place >= 0
    coefficients, gaps = (1 - share) * fresh.coefficients, np.zeros(fresh.coefficients.shape)
    shifts = by.shift[:, None] * old.coefficients
    coefficients[by.place[kept]] += share * (by.scale[:, None] * old.coefficients)[kept]
    gaps[by.place[kept]] = share * (old.gaps - shifts)[kept]  # a gap still means the old mean to the old part
    intercept = share * (old.intercept + shifts.sum(axis=0)) + (1 - share) * fresh.intercept
    return LinearHead(coefficients, intercept, gaps.astype(np.float32), fresh.logits)


def _as_forest(head: Head) -> ForestHead | None:
    if isinstance(head, ForestHead):
        return head
    estimators = _estimators(head)
    if len(estimators) != 1 or type(estimators[0]) not in _FORESTS:
        return None
    trees = []
    for estimator in estimators[0].estimators_:
        nodes = estimator.tree_.__getstate__()["nodes"].copy()
        nodes["missing_go_to_left"] = nodes["threshold"] >= 0  # where the mean, which filled gaps, goes
        trees.append(_rebuilt(estimator.tree_, nodes, estimator.tree_.n_features))
    return ForestHead(tuple(trees), np.full(len(trees), 1 / len(trees)), isinstance(head, ClassifierHead))


def _rebuilt(tree: Any, nodes: np.ndarray, width: int) -> Any:
    """A copy with other nodes, made as unpickling would make it."""
    kind, (_, *shape), state = tree.__reduce__()
    copy = kind(width, *shape)
    copy.__setstate__(state | {"nodes": nodes})
    return copy


def _translated(tree: Any, by: Translation) -> Any:
    nodes = tree.__getstate__()["nodes"].copy()
    (splits,) = np.nonzero(nodes["left_child"] >= 0)
    column = nodes["feature"][splits]
    lost = by.place[column] < 0
    nodes["threshold"][splits] = np.where(
        lost, np.inf, (nodes["threshold"][splits] - by.shift[column]) / by.scale[column]
    )
    nodes["feature"][splits] = np.maximum(by.place[column], 0)
    nodes["missing_go_to_left"][splits[lost]] = True
    return _rebuilt(tree, nodes, by.width)


def _merge_forests(old: ForestHead, fresh: ForestHead, by: Translation, share: float) -> ForestHead:
    """Each side gets trees in proportion to its weight. The champion's oldest go first."""
    budget = max(2, int(TREE_BUDGET * len(fresh.trees)))
    keep = min(len(old.trees), int(np.clip(round(share * budget), 1, budget - 1)))
    add = min(len(fresh.trees), budget - keep)
    trees = (*(_translated(tree, by) for tree in old.trees[-keep:]), *fresh.trees[:add])
    weights = np.concatenate([share * old.weights[-keep:] / old.weights[-keep:].sum(), np.full(add, (1 - share) / add)])
    return ForestHead(trees, weights, fresh.votes)
