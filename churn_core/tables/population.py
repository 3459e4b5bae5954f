"""The population stability index (PSI): how far the distribution of a score or a feature has moved."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from churn_core.runtime.specs import PANDAS_NA

POPULATION_FORMAT = 1
BINS, MOST_CATEGORIES = 10, 20
FEWEST_OF_A_CATEGORY = 10  # a rarer value is not stored, since it could name a person
SMALLEST_SHARE = 1e-4  # stands in for the share of an empty bin, whose logarithm would be infinite


class Distribution(BaseModel):
    """The bins of a column, and the share of the reference rows in each. The last bin is for missing values.

    Numbers and dates are cut at their deciles, and a bin includes its upper edge. Text has a bin for each of its
    commonest values, and one for the rest. A word such as n/a counts as missing, unless it is among the commonest.
    """

    edges: list[float] | None = None
    categories: list[str] | None = None
    shares: list[float] = []

    @classmethod
    def of(cls, values: pd.Series) -> "Distribution":
        if (numbers := _numbers(values)) is None:
            counts = values.value_counts().sort_index().sort_values(ascending=False, kind="stable")
            bins = cls(categories=list(map(str, counts[counts >= FEWEST_OF_A_CATEGORY].index[:MOST_CATEGORIES])))
        else:
            bins = cls(edges=_edges(numbers[np.isfinite(numbers)]).tolist())
        return bins.model_copy(update={"shares": bins.shares_of(values).tolist()})

    def fits(self, values: pd.Series) -> bool:
        return (self.edges is None) == (values.dtype.kind not in "fiubM")

    def shares_of(self, values: pd.Series) -> np.ndarray:
        if (numbers := _numbers(values)) is None:
            codes, distinct = pd.factorize(values)
            known = pd.Index(self.categories or [], dtype=object)
            missing = len(known) + 1
            places = known.get_indexer(distinct.astype(object))
            others = np.where(distinct.isin(PANDAS_NA), missing, len(known))
            bins = np.append(np.where(places < 0, others, places), missing)[codes]
        else:
            missing = len(self.edges or []) + 1
            bins = np.where(np.isnan(numbers), missing, np.searchsorted(self.edges or [], numbers))
        return np.bincount(bins, minlength=missing + 1) / max(1, len(values))

    def psi(self, values: pd.Series) -> float:
        """Return the sum over the bins of (share now − reference share) × ln(share now / reference share)."""
        before, now = (np.maximum(each, SMALLEST_SHARE) for each in (self.shares, self.shares_of(values)))
        return float(np.sum((now - before) * np.log(now / before)))


class Population(BaseModel):
    """How a version's training rows are distributed in each feature, and its scores on the rows that tested it.

    A model's scores on its training rows are more extreme than on any others, so they would show a false shift.
    """

    format: int = POPULATION_FORMAT
    rows: int
    features: dict[str, Distribution]
    flagged: str | None = None  # the class whose probability is the score
    score: Distribution | None = None
    scored_rows: int = 0

    @classmethod
    def of(cls, frame: pd.DataFrame, features: Iterable[str], flagged: str | None, scores: np.ndarray | None) -> Self:
        scored = 0 if scores is None else len(scores)
        score = Distribution.of(pd.Series(scores)) if scored else None
        columns = {name: Distribution.of(frame[name]) for name in features}
        return cls(rows=len(frame), features=columns, flagged=flagged, score=score, scored_rows=scored)

    def score_stability(self, scores: np.ndarray | None, model: str) -> dict[str, Any]:
        """Return the PSI of the same version's scores on other rows. `model` is its role, "old" or "new"."""
        if self.score is None or scores is None:
            return {}
        return {"score": self.score.psi(pd.Series(scores)), "score_model": model, "score_rows": self.scored_rows}

    def stability(self, columns: pd.DataFrame) -> dict[str, Any]:
        """Return the PSI of each feature of other rows, largest first."""
        usable = {name: own for name, own in self.features.items() if name in columns and own.fits(columns[name])}
        indices = {name: own.psi(columns[name]) for name, own in usable.items()}
        return {
            "reference_rows": self.rows,
            "score": None,
            "features": [
                {"feature": name, "psi": indices[name]} for name in sorted(indices, key=lambda n: -indices[n])
            ],
        }


def _numbers(values: pd.Series) -> np.ndarray | None:
    """Return a column as floats, with dates in days. Return None for text."""
    if values.dtype.kind == "M":
        return (values.to_numpy("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    return values.to_numpy(float, na_value=np.nan) if values.dtype.kind in "fiub" else None


def _edges(numbers: np.ndarray) -> np.ndarray:
    """Return the distinct deciles. A column with few values gets a bin for each, since its deciles may hide one."""
    if not len(numbers):
        return numbers
    deciles = np.unique(np.quantile(numbers, np.arange(1, BINS) / BINS))
    few = len(deciles) < BINS - 1 and len(distinct := pd.unique(numbers)) <= BINS
    return np.sort(distinct) if few else deciles
