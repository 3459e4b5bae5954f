"""The impact of one version against another on a table of any size, such as live rows with no labels."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from churn_core.evidence.affected import who_is_affected
from churn_core.evidence.comparison import Comparison
from churn_core.evidence.segments import segment_names
from churn_core.models.champion import Champion
from churn_core.run.explanation import THOROUGH, Explained, explain, random_order
from churn_core.run.impact import flagged_probabilities
from churn_core.tables.compat import TEXT
from churn_core.tables.reading import Table

MOST_VALUES, FEWEST_KEPT = 3_000_000, 5_000  # a longer table's features are explained on a random sample of its rows


class LiveRows:
    """Keeps, from a table's batches, every row's segments and a bounded random sample of the features."""

    def __init__(self, old: Champion, new: Champion, segments: list[str]) -> None:
        self.old, self.new, self.segments = old, new, segments
        self.size = max(FEWEST_KEPT, MOST_VALUES // max(len(each.model.columns) for each in (old, new)))
        self.count, self._segments = 0, list[pd.DataFrame]()
        self._samples: list[pd.DataFrame] = []  # as the old version reads the rows, and as the new one does

    def add(self, before: Table, now: Table, ids: pd.Series | None) -> None:
        """Take in a batch, as each version read it. Without `ids`, rows are known by their number."""
        numbers = np.arange(self.count + 1, self.count + len(now.frame) + 1)
        index, self.count = pd.Index(numbers if ids is None else ids).astype(TEXT), self.count + len(numbers)
        if self.segments:
            self._segments.append(now.frame[self.segments].set_axis(index))
        views = [table.view.set_axis(index) for table in (before, now)]
        views = [pd.concat(pair) for pair in zip(self._samples, views, strict=True)] if self._samples else views
        if len(views[0]) > self.size:
            kept = np.sort(np.argpartition(random_order(views[0].index), self.size)[: self.size])
            views = [view.iloc[kept] for view in views]
        self._samples = views

    def impact(self, comparison: Comparison, cutoffs_differ: bool) -> dict[str, Any]:
        """Return the impact. The comparison may have left out rows, such as duplicates, or changed their order."""
        if comparison.ids is None:  # neither version has probabilities, so the rows were only counted
            return who_is_affected(comparison, comparison, pd.DataFrame())
        ids, segments = comparison.ids.astype(TEXT), pd.DataFrame()
        if self.segments:
            every = pd.concat(self._segments)
            segments = every[~every.index.duplicated()].loc[ids].reset_index(drop=True).apply(segment_names)
        entries = np.flatnonzero(ids.isin(self._samples[0].index))
        old, new = (
            view[~view.index.duplicated()].loc[ids.iloc[entries]].reset_index(drop=True) for view in self._samples
        )
        sample = replace(comparison.part(entries), ids=ids.iloc[entries])
        if cutoffs_differ and (flagged := sample.positive) is not None and sample.old_probabilities is not None:
            # No feature accounts for a flip that the old model would also make at the new cut-off.
            flags = sample.old_probabilities[:, flagged] >= (sample.standard.threshold or 0.5)
            sample = replace(sample, old=np.where(flags, flagged, 1 - flagged), served=sample)
        explained = (Explained(each.model, each.card, rows) for each, rows in ((self.old, old), (self.new, new)))
        explanation = explain(sample, next(explained), next(explained), THOROUGH)
        if reasons := explanation.get("first_reasons"):  # of all rows, and not of the sample
            flagged = comparison.positive
            reasons["declined_rows"] = int(np.sum((comparison.old == flagged) & (comparison.new == flagged)))
        impact = who_is_affected(comparison, comparison, segments) | {"explanation": explanation}
        return impact | self._stability(old, new)

    def _stability(self, old: pd.DataFrame, new: pd.DataFrame) -> dict[str, Any]:
        """Compare the rows with the new version's training rows or, if those were not recorded, with the old one's."""
        for role, version, rows in (("new", self.new, new), ("old", self.old, old)):
            if population := version.population:
                probabilities = version.model.probabilities(rows)
                scores = flagged_probabilities(version.model, probabilities, population.flagged)
                return {
                    "stability": population.stability(rows) | {"model": role} | population.score_stability(scores, role)
                }
        return {}
