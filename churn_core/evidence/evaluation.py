"""The candidate, the plain retrain and the champion on the same evaluation rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from churn_core.evidence.comparison import Comparison, accuracy, ratio
from churn_core.evidence.significance import LEVEL
from churn_core.tables.examples import Examples


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Each model's predictions for `rows`. A launch has no champion."""

    rows: Examples
    candidate: np.ndarray
    plain: np.ndarray
    champion: np.ndarray | None
    id: str | None
    shown_columns: list[str]  # the features, in the file's order

    @property
    def id_column(self) -> str:
        """Without an id, rows are known by their number in the file."""
        if self.id in self.rows.frame:
            return str(self.id)
        return "row" if "row" not in self.rows.frame else "dechurn_row"

    @cached_property
    def table(self) -> pd.DataFrame:
        """`id`, `old`, `new` and `label` for each row, as text."""
        columns = {"old": self.champion, "new": self.candidate, "label": self.rows.labels}
        return self.anchored.spelled(pd.DataFrame({"id": pd.array(self.rows.ids(self.id), dtype="str"), **columns}))

    @cached_property
    def anchored(self) -> Comparison:
        assert self.champion is not None
        return Comparison.of(self.champion, self.candidate, self.rows.labels)

    @cached_property
    def control(self) -> Comparison:
        assert self.champion is not None
        return Comparison.of(self.champion, self.plain, self.rows.labels)

    def metrics(self) -> dict[str, float]:
        if self.champion is None:
            return {
                "accuracy": accuracy(self.candidate, self.rows.labels),
                "plain_accuracy": accuracy(self.plain, self.rows.labels),
                "eval_rows": len(self.rows),
            }
        control = self.control.metrics()
        return {
            **self.anchored.metrics(),
            "churn_ratio": ratio(self.anchored.diffs, self.control.diffs),
            **{f"plain_{name}": control[name] for name in ("churn", "accuracy", "wins", "losses", "p_value")},
        }

    def cautions(self) -> list[str]:
        """Where anchoring did worse than the plain retrain."""
        notes = []
        if self.champion is not None and self.anchored.diffs > self.control.diffs:
            notes.append(
                f"Anchoring did worse than a plain retrain: it changed {self.anchored.diffs:,} predictions, "
                f"against {self.control.diffs:,}."
            )
        against_plain = Comparison.of(self.plain, self.candidate, self.rows.labels)
        if against_plain.win_loss.p_worse <= LEVEL:
            notes.append(
                f"Anchoring did worse than a plain retrain: its accuracy is {against_plain.accuracy:.2%}, "
                f"against {against_plain.anchor_accuracy:.2%}. A weaker anchor would cost less."
            )
        return notes
