"""The history of a model's runs, from which the next one counts repeated tries and loosens its anchor."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Any

from churn_core.evidence.lag import MOST_RUNS, Lag, next_slack
from churn_core.evidence.reuse import overlaps, uses


@dataclass(frozen=True)
class PastRun:
    """A run that compared a candidate with a champion on labelled rows."""

    rows: str  # a sketch of the evaluation rows, by which overlap between runs is detected
    predictions_digest: str  # a digest of the candidate's predictions on those rows
    anchor_version: int | None
    metric: str | None
    metrics: Mapping[str, Any]

    def lag(self, prefix: str) -> Lag | None:
        loss, error = (self.metrics.get(prefix + name) for name in ("lag", "lag_error"))
        return None if loss is None or error is None else Lag(loss, error)

    @property
    def slack(self) -> int:
        return int(self.metrics.get("slack") or 0)


@dataclass(frozen=True)
class RunHistory:
    runs: Sequence[PastRun] = ()  # newest first

    def then(self, run: PastRun) -> "RunHistory":
        return RunHistory([run, *self.runs])

    def uses(self, rows: str) -> int:
        return uses(rows, (run.rows for run in self.runs))

    def attempt(self, now: PastRun) -> int:
        """Return this candidate's number, from 1, among those tested against its champion on these rows.

        A candidate that repeats an earlier one's predictions gets that one's number.
        """
        tries = (run for run in self.runs if run.anchor_version == now.anchor_version and overlaps(now.rows, run.rows))
        return 1 + len(
            list(
                takewhile(
                    lambda each: each != now.predictions_digest,
                    dict.fromkeys(r.predictions_digest for r in [*tries][::-1]),
                )
            )
        )

    def lags(self, metric: str | None, prefix: str = "") -> list[Lag]:
        """Return the recent runs' losses against a plain retrain, newest first, back to the last change of metric.

        Among runs on the same rows, only the latest counts. No rule looks further back than `MOST_RUNS`.
        """
        lags = (lag for run in self._on_distinct_rows(metric) if (lag := run.lag(prefix)))
        return list(islice(lags, MOST_RUNS))

    def _on_distinct_rows(self, metric: str | None) -> Iterator[PastRun]:
        counted: list[PastRun] = []
        for run in takewhile(lambda run: run.metric == metric, self.runs):
            if not any(overlaps(run.rows, later.rows) for later in counted):
                counted.append(run)
                yield run

    def slack(self, metric: str) -> int:
        """Return the number of steps by which the auto operator loosens the anchor in the next run."""
        last = self.runs[0].slack if self.runs else 0
        return next_slack(last, RunHistory(list(takewhile(lambda run: run.slack == last, self.runs))).lags(metric))
