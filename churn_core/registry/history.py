"""Read the ledger for `dechurn history`, for reports and for later runs."""

from collections import UserList
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from churn_core.outcome import Activity, HistoryEntry
from churn_core.registry.archive import AnyEntry
from churn_core.registry.attempts import train_runs
from churn_core.registry.connection import Store
from churn_core.registry.ledger import Entry
from churn_core.registry.registered_model import Registry
from churn_core.registry.runs import report_of
from churn_core.registry.state import RegistryState
from churn_core.run.past import PastRun, RunHistory
from churn_core.tables.times import is_no_delay

SHOWN_VERSIONS, REMEMBERED_RUNS = 60, 200


@dataclass(frozen=True)
class History:
    store: Store
    model: str

    @cached_property
    def state(self) -> RegistryState:
        return Registry(self.store, self.model).state()

    @cached_property
    def _root(self) -> str | None:
        experiment = self.store.find_experiment(self.model)
        return experiment.artifact_location if experiment else None

    def shown(self, entry: AnyEntry) -> HistoryEntry:
        report = report_of(self._root, entry.id) if self._root else None
        return entry.whole.shown(str(report) if report else None)

    def entries(self) -> list[HistoryEntry]:
        """Return every decision that has taken effect, oldest first."""
        return [self.shown(entry) for entry in self.state.history]

    def promotions(self) -> list[Entry]:
        """Return the decision that registered each of the latest versions, oldest first."""
        made = [entry for entry in self.state.changes if not entry.restores]
        return [entry.whole for entry in made[-SHOWN_VERSIONS:]]

    def activity(self) -> Activity:
        changes = self.state.changes
        runs = train_runs(Registry(self.store, self.model), self.state)
        return Activity.of(runs, changes[-1].time if changes else None)


def label_delay_of(state: RegistryState) -> dict[str, str]:
    """Return the latest train run's --mature-after and --time, or {} if it had no label delay.

    The delay is a fact about the labels, so it applies whatever that run decided.
    """
    last = next((entry for entry in reversed(state.entries) if entry.mature_after), None)
    if last and last.time_column and last.mature_after != "none" and not is_no_delay(last.mature_after):
        return {"mature_after": str(last.mature_after), "time": last.time_column}
    return {}


def past_of(state: RegistryState) -> RunHistory:
    """Return the latest runs that judged a candidate on labelled rows, newest first."""
    judged = islice((entry.whole for entry in reversed(state.entries) if entry.judged), REMEMBERED_RUNS)
    return RunHistory(
        UserList(  # which Prefect does not search, as it would a list in a task's arguments
            PastRun(e.eval_sketch, e.predictions_digest or e.id, e.anchor_version, e.metric, e.metrics)
            for e in judged
            if e.eval_sketch
        )
    )
