"""Why decisions changed: each feature's importance, its part in the flips, and the reasons for declines."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from churn_core.errors import InputError, told
from churn_core.evidence.comparison import Comparison
from churn_core.exports.contributions import BIAS, contributions, needs_shap, reasons
from churn_core.exports.permutation import permutation_effects
from churn_core.models.card import Card
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.names import UNKNOWN
from churn_core.tables.compat import TEXT

EXAMPLE_ROWS, SHOWN_MOVES, SHOWN_CHANGES = 8, 3, 10
# The fewest and most rounds for an example. With one, it would show the other row's values as much as its own.
EXAMPLE_ROUNDS = 8, 32
FEWEST_ROWS = 20  # of each group, however many features there are
MOST_PERMUTED_FEATURES = 300


@dataclass(frozen=True)
class Depth:
    """How much is spent on an explanation."""

    rows: int  # sampled from each group: all rows, the flipped ones, and those that both models decline
    predictions: int  # rows that each model may score for permutation
    rounds: int  # other rows that each value is taken from
    shap_rows: int  # as `rows`, for scikit-learn's trees, whose contributions are slow. With 0, permutation is used.


BRIEF = Depth(rows=200, predictions=10_000, rounds=1, shap_rows=0)
THOROUGH = Depth(rows=5_000, predictions=500_000, rounds=4, shap_rows=200)


@dataclass(frozen=True, eq=False)
class Explained:
    """A model, its card, and rows in the form that it reads. The rows of two such models line up."""

    model: Classifier
    card: Card
    rows: pd.DataFrame


def example_rows(comparison: Comparison, blind: bool) -> np.ndarray:
    """Return the first flipped entries. With `blind`, leave out unlabelled ones, which may yet go to labellers."""
    return np.flatnonzero((comparison.old != comparison.new) & ((comparison.label != UNKNOWN) | (not blind)))[
        :EXAMPLE_ROWS
    ]


def random_order(ids: Sequence[Any] | pd.Series) -> np.ndarray:
    """Return a random number for each id, so that a run and a later comparison sample the same rows."""
    return pd.util.hash_array(pd.Series(ids).astype(TEXT).to_numpy(object, na_value=""), categorize=False)


def explain(
    comparison: Comparison, old: Explained | None, new: Explained, depth: Depth, blind: bool = False
) -> dict[str, Any]:
    """Return the `explanation` of a result's impact. `comparison` has an entry and an id for each of the rows.

    Both models are explained in the same way: by their contributions if both have them, and else by permutation. With
    no `old` model, there is only the new one's importance. If neither way works, "unavailable" says why.
    """
    models = [*filter(None, [old]), new]
    slow = any(needs_shap(each.model) for each in models)
    if comparison.positive is not None and (rows := depth.shap_rows if slow else depth.rows):
        sample = _Sample(comparison, rows, old is not None, blind)
        with suppress(InputError):
            return sample.summary([_contributions(each, sample) for each in models], "contributions")
    if (features := max(len(each.model.columns) for each in models)) > MOST_PERMUTED_FEATURES:
        return {"unavailable": f"it would take permutation, which is limited to {MOST_PERMUTED_FEATURES} features"}
    rows = int(np.clip(depth.predictions // (3 * features * depth.rounds), FEWEST_ROWS, depth.rows))
    sample = _Sample(comparison, rows, old is not None, blind)
    repeats = int(np.clip(depth.predictions // (features * EXAMPLE_ROWS), *EXAMPLE_ROUNDS)) // depth.rounds
    try:
        return sample.summary([_permuted(each, sample, depth.rounds, repeats) for each in models], "permutation")
    except InputError as refusal:  # a user's own steps may refuse a row that could not be real
        return {"unavailable": f"a model refuses rows with permuted values ({told(refusal)})"}


class _Sample:
    """The rows to explain: a random sample of each group, and the examples."""

    def __init__(self, comparison: Comparison, size: int, has_old: bool, blind: bool) -> None:
        assert comparison.ids is not None
        self.comparison, self.ids = comparison, comparison.ids
        self.order = order = np.argsort(random_order(self.ids), kind="stable")
        flips = (comparison.old != comparison.new) & has_old
        served = (comparison.served or comparison).old
        declined = (served == comparison.new) & (comparison.new == comparison.positive) & has_old
        self.typical, self.flipped, self.declined = order[:size], *(order[g[order]][:size] for g in (flips, declined))
        self.examples = example_rows(comparison, blind)[: EXAMPLE_ROWS * has_old]
        self.rows = np.unique(np.concatenate([self.typical, self.flipped, self.declined, self.examples]))
        self.all_declined = int(declined.sum())

    def summary(self, tables: list[pd.DataFrame], method: str) -> dict[str, Any]:
        """`tables` has each model's part of each feature in the log-odds of `rows`, the old model's first."""
        tables = [each.set_axis(self.rows) for each in tables]
        names = list(dict.fromkeys(name for each in reversed(tables) for name in each))
        *before, now = (each.loc[self.typical].abs().mean().reindex(names) for each in tables)
        features = pd.DataFrame({"importance": now / (now.sum() or 1)})
        found = {"method": method, "rows": len(self.typical)}
        if before:
            old, new = (each.reindex(columns=names, fill_value=0.0) for each in tables)
            # A feature accounts for a flip as far as it moved the row the way that the row flipped.
            flagged = self.comparison.positive
            toward = np.where((self.comparison.new[self.flipped] == flagged) | (flagged is None), 1, -1)
            pushes = (new - old).loc[self.flipped].mul(toward, axis=0).clip(lower=0)
            main = pushes[pushes.max(axis=1) > 0].idxmax(axis=1).value_counts()
            features["anchor_importance"] = before[0] / (before[0].sum() or 1)
            features["share_of_flips"] = pushes.sum() / (pushes.to_numpy().sum() or np.nan)
            features["main_cause_of"] = main.reindex(names, fill_value=0)
            found |= {"flipped_rows": len(self.flipped), "examples": self._moves(new - old)}
            found |= {"at_new_cutoff": True} if self.comparison.served else {}
            found |= {} if flagged is None else {"first_reasons": self._first_reasons(old, new)}
        ranked = features.sort_values("importance", ascending=False, kind="stable").reset_index(names="feature")
        return found | {"features": ranked.to_dict("records")}

    def _moves(self, changes: pd.DataFrame) -> list[dict[str, Any]]:
        """For each example, return its probabilities, and the features whose part in its log-odds changed most."""
        comparison, found = self.comparison, []
        for row in self.examples:
            code = comparison.new[row] if comparison.positive is None else comparison.positive
            both = {"anchor_probability": comparison.old_probabilities, "probability": comparison.new_probabilities}
            largest = changes.loc[row].loc[lambda each: each != 0].sort_values(key=abs, ascending=False)[:SHOWN_MOVES]
            found.append(
                {"id": str(self.ids.iloc[row]), "class": comparison.classes[code]}
                | {name: None if own is None else own[row, code] for name, own in both.items()}
                | {"moves": [{"feature": name, "change": change} for name, change in largest.items()]}
            )
        return found

    def _first_reasons(self, old: pd.DataFrame, new: pd.DataFrame) -> dict[str, Any]:
        """Count the rows that both models decline, but for another first reason."""
        before, now = (
            reasons(each.loc[self.declined].assign(**{f"\0{BIAS}": 0.0}), 1)["reason_1"].fillna("")
            for each in (old, new)
        )
        pairs = pd.DataFrame({"from": before, "to": now})[(before != now).to_numpy(bool)]
        commonest = pairs.value_counts()[:SHOWN_CHANGES].reset_index(name="rows").to_dict("records")
        counts = {"declined_rows": self.all_declined, "rows": len(self.declined), "changed": len(pairs)}
        return counts | {"changes": commonest}


def _contributions(explained: Explained, sample: _Sample) -> pd.DataFrame:
    rows, flagged = explained.rows.iloc[sample.rows], sample.comparison.standard.positive
    return contributions(explained.model, explained.card, rows, flagged).iloc[:, :-1]


def _permuted(explained: Explained, sample: _Sample, rounds: int, repeats: int) -> pd.DataFrame:
    """Each example is permuted `repeats` times as often as the other rows."""
    comparison, rows = sample.comparison, explained.rows
    chosen = np.append(sample.rows, np.repeat(sample.examples, repeats - 1))
    donors = np.random.default_rng(0).choice(sample.order, rounds * len(chosen))
    codes = comparison.new[chosen] if comparison.positive is None else np.array([comparison.positive])
    classes = np.array(comparison.classes, dtype=object)
    effects = permutation_effects(explained.model, rows.iloc[chosen], rows.iloc[donors], classes, codes)
    return effects.groupby(chosen).mean()
