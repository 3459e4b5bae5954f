"""Show a run's chains in Prefect: one bar while they run, a line as each ends, and one table of them all."""

import threading
import time
from collections.abc import Sequence
from uuid import UUID

import numpy as np
from prefect import get_run_logger
from prefect.artifacts import create_markdown_artifact, create_progress_artifact, update_progress_artifact

from churn_core.method.chain import ChainLength, Trace
from churn_core.progress import Listener, progress
from churn_core.report.markdown import table

SECONDS_BETWEEN_UPDATES = 1.0  # each one is a request to Prefect
FEWEST_TO_COMPARE = 5
ODD_DEVIATIONS, ODD_AT_LEAST = 3.5, 0.01


class ChainProgress(Listener):
    """A listener that shows the chains' progress in Prefect, and forwards it to the enclosing listener."""

    def __init__(self, chains: int, length: ChainLength, for_refit: bool = False) -> None:
        self.purpose = ", for the refit" * for_refit
        progress().stage(title := f"{chains} chains of {length}{self.purpose}", chains * length.most)
        self.chains, self.length, self.outer = chains, length, progress()
        self.traces: list[Trace] = []
        self._steps, self._shown, self._lock = 0, time.monotonic(), threading.Lock()
        self._log = get_run_logger()
        self._log.info(f"Running {title}.")
        bar = create_progress_artifact(0.0, description=self._status())
        assert isinstance(bar, UUID)
        self._bar = bar

    def say(self, message: str) -> None:
        self.outer.say(message)

    def advance(self, units: int) -> None:
        self.outer.advance(units)
        with self._lock:
            self._steps += units
        self._show()

    def ended(self, trace: Trace) -> None:
        """Report a finished chain. Chains must be reported in order."""
        self.traces.append(trace)
        scored = not np.isnan(trace.accuracy[-1])  # a refit trains on every row, so it may have none to score
        accuracy = f" at an accuracy of {trace.accuracy[-1]:.1%}" * scored
        self._log.info(f"Chain {len(self.traces)} of {self.chains} ended{accuracy}.")
        self._show(now=len(self.traces) == self.chains)
        if scored and len(self.traces) == self.chains:
            summary, rows = chains_table(self.traces)
            self._log.info(summary)
            create_markdown_artifact(f"{summary}\n\n{table(rows)}", description=f"The chains{self.purpose}")

    def _status(self) -> str:
        return f"{len(self.traces)} of {self.chains} chains done"

    def _show(self, now: bool = False) -> None:
        with self._lock:
            if now or time.monotonic() - self._shown > SECONDS_BETWEEN_UPDATES:
                share = min(1, self._steps / (self.chains * self.length.most))
                update_progress_artifact(self._bar, 100 * share, self._status())
                self._shown = time.monotonic()


def outliers(accuracies: Sequence[float]) -> np.ndarray:
    """Return a mask of the accuracies that are far from the median.

    The spread is the median absolute deviation, which the outliers themselves do not widen.
    """
    distances = np.abs(np.asarray(accuracies) - np.median(accuracies))
    deviation = 1.4826 * np.median(distances)  # estimates the standard deviation of a normal distribution
    return (distances > max(ODD_DEVIATIONS * deviation, ODD_AT_LEAST)) & (len(accuracies) >= FEWEST_TO_COMPARE)


def chains_table(traces: Sequence[Trace]) -> tuple[str, list[list[str]]]:
    """Return a summary sentence and a table with one row for each chain, outliers first."""
    final = [trace.accuracy[-1] for trace in traces]
    median, odd = float(np.median(final)), outliers(final)
    rows = [["Chain", "Accuracy", "Churn at its last step", "Steps", "Odd?"]]
    for place in np.argsort(~odd, kind="stable"):
        trace, gap = traces[place], 100 * (final[place] - median)
        churn = "" if np.isnan(trace.churn[-1]) else f"{trace.churn[-1]:.1%}"
        mark = f"Odd: {abs(gap):.1f} points {'above' if gap > 0 else 'below'} the median" if odd[place] else ""
        rows.append([str(place + 1), f"{final[place]:.1%}", churn, str(len(trace.accuracy)), mark])
    # A column is left out if it would be blank. One fit that is not anchored on any model has no churn.
    rows = [list(row) for row in zip(*(column for column in zip(*rows, strict=True) if any(column[1:])), strict=True)]
    summary = f"The chains' median accuracy is {median:.1%}."
    if not odd.any():
        return summary + " None is odd." * (len(traces) >= FEWEST_TO_COMPARE), rows
    named = ", ".join(str(place + 1) for place in np.flatnonzero(odd))
    why = "Each step leaves out rows or features at random, so a few are usual: one may have lost a strong feature."
    return f"{summary} Odd: chain{'s' * int(odd.sum() > 1)} {named}. {why}", rows
