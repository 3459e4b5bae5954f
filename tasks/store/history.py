"""The ledger as people and later runs read it."""

from dataclasses import dataclass
from functools import cached_property

from churn_core.outcome import Activity, HistoryEntry
from churn_core.run.past import Judged, Past
from churn_core.tables.times import is_no_delay
from churn_core.tasks.store.attempts import train_runs
from churn_core.tasks.store.connection import Store
from churn_core.tasks.store.ledger import Entry
from churn_core.tasks.store.registry import Registry
from churn_core.tasks.store.runs import report_of
from churn_core.tasks.store.standing import Standing

SHOWN_VERSIONS, REMEMBERED_RUNS = 60, 200


@dataclass(frozen=True)
class History:
    store: Store
    model: str

    @cached_property
    def standing(self) -> Standing:
        return Registry(self.store, self.model).standing()

    @cached_property
    def _root(self) -> str | None:
        experiment = self.store.find_experiment(self.model)
        return experiment.artifact_location if experiment else None

    def shown(self, entry: Entry) -> HistoryEntry:
        report = report_of(self._root, entry.id) if self._root else None
        return entry.shown(str(report) if report else None)

    def entries(self) -> list[HistoryEntry]:
        """Every decision that has taken effect, oldest first."""
        return [self.shown(entry) for entry in self.standing.history]

    def promotions(self) -> list[Entry]:
        """The decision that registered each of the latest versions, in order."""
        return [entry for entry in self.standing.changes if not entry.restores][-SHOWN_VERSIONS:]

    def activity(self) -> Activity:
        changes = self.standing.changes
        runs = train_runs(Registry(self.store, self.model), self.standing)
        return Activity.of(runs, changes[-1].time if changes else None)


def label_delay_of(standing: Standing) -> dict[str, str]:
    """The latest train run's --mature-after, with its --time. It is a fact about the labels, whatever was decided."""
    last = next((entry for entry in reversed(standing.entries) if entry.mature_after), None)
    if last and last.time_column and last.mature_after != "none" and not is_no_delay(last.mature_after):
        return {"mature_after": str(last.mature_after), "time": last.time_column}
    return {}


def past_of(standing: Standing) -> Past:
    """The latest runs that judged a candidate on labelled rows."""
    judged = [
        Judged(entry.eval_sketch, entry.said or entry.id, entry.anchor_version, entry.metric, entry.metrics)
        for entry in reversed(standing.entries)
        if entry.eval_sketch
    ]
    return Past(judged[:REMEMBERED_RUNS])
