"""The record of decisions, read back from MLflow's runs."""

import socket
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice

from mlflow.entities import Run as StoredRun

from churn_core.models.storage import check_format
from churn_core.outcome import HistoryEntry
from churn_core.processes import is_alive
from churn_core.run.past import Judged, Past
from churn_core.tasks.store.connection import Store
from churn_core.tasks.store.runs import PREFIX

_COUNTS = ("wins", "losses", "diffs", "rows", "labels", "uses", "slack")


def tags_of(run: StoredRun) -> dict[str, str]:
    """A run's `dechurn.` tags."""
    tags = {name.removeprefix(PREFIX): value for name, value in run.data.tags.items() if name.startswith(PREFIX)}
    check_format(int(tags.get("format", 1)), f"Run {run.info.run_id}")
    return tags


@dataclass(frozen=True)
class History:
    store: Store
    model: str

    def _search(self, *conditions: str) -> Iterator[StoredRun]:
        """Newest first."""
        experiment = self.store.find_experiment(self.model)
        query, token = " AND ".join([f"tags.`{PREFIX}kind` != 'chain'", *conditions]), None
        while experiment:
            page = self.store.client.search_runs([experiment], query, page_token=token, max_results=200)
            yield from page
            if not (token := page.token):
                return

    def decided(self, **tags: str) -> Iterator[StoredRun]:
        """Finished runs with these tags, newest first. The values are ours, never a user's text."""
        conditions = (f"tags.`{PREFIX}{name}` = '{value}'" for name, value in tags.items())
        return (run for run in self._search(*conditions) if "decision" in tags_of(run))

    def decided_since(self, run: StoredRun) -> Iterator[StoredRun]:
        return (
            later
            for later in self._search(f"attributes.end_time > {run.info.end_time}")
            if "decision" in tags_of(later)
        )

    def promotions(self) -> list[HistoryEntry]:
        """The decision that first registered each of the latest versions, in order."""
        recent = (self.entry(run) for run in islice(self._search(f"tags.`{PREFIX}version` != ''"), 60))
        first = {entry.version: entry for entry in recent if entry.kind != "rollback"}
        return sorted(first.values(), key=lambda entry: entry.version or 0)

    def past(self) -> Past:
        """The latest runs that judged a candidate on labelled rows."""
        found = (run for run in self._search(f"tags.`{PREFIX}eval_sketch` != ''") if "decision" in tags_of(run))
        judged = []
        for run in islice(found, 200):
            entry, tags = self.entry(run), tags_of(run)
            said = tags.get("said", run.info.run_id)
            judged.append(Judged(tags["eval_sketch"], said, entry.anchor_version, entry.metric, entry.metrics))
        return Past(judged)

    def entries(self) -> list[HistoryEntry]:
        """Every decision, oldest first."""
        return sorted((self.entry(run) for run in self.decided()), key=lambda entry: entry.time)

    def entry(self, run: StoredRun) -> HistoryEntry:
        tags = tags_of(run)
        stored = {name: tags[name] for name in HistoryEntry.model_fields if name in tags}
        metrics = {name: int(v) if name.endswith(_COUNTS) else v for name, v in run.data.metrics.items()}
        time = datetime.fromtimestamp((run.info.end_time or run.info.start_time) / 1000, UTC)
        known = {"model": self.model, "run_id": run.info.run_id, "time": time, "metrics": metrics}
        return HistoryEntry.model_validate(stored | known | {"chains": run.data.params.get("chains", 0)})

    def close_dead_runs(self) -> list[str]:
        """Mark as killed the runs whose process on this machine is gone. Returns their Prefect flow runs."""
        flow_runs: list[str] = []
        for run in self._search("attributes.status = 'RUNNING'"):
            tags = tags_of(run)
            if tags.get("host") == socket.gethostname() and not is_alive(int(tags["pid"])):
                self.store.client.set_terminated(run.info.run_id, "KILLED")
                flow_runs += filter(None, [tags.get("flow_run")])
        return flow_runs
