"""MLflow runs: one for each decision, and a nested one for each chain."""

import math
import os
import shutil
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from mlflow.entities import Metric, Param, RunTag

from churn_core.config import home
from churn_core.method.chain import Trace
from churn_core.models.storage import FORMAT
from churn_core.outcome import Outcome
from churn_core.tasks.store.connection import Store

PREFIX = "dechurn."


def prefixed(**values: Any) -> dict[str, str]:
    return {PREFIX + name: str(value) for name, value in values.items() if value is not None}


def _metrics(values: Mapping[str, Any], step: int = 0) -> list[Metric]:
    now = int(time.time() * 1000)
    defined = {name: value for name, value in values.items() if value is not None and math.isfinite(value)}
    return [Metric(name, float(value), now, step) for name, value in defined.items()]


@dataclass(frozen=True)
class Run:
    store: Store
    id: str
    experiment: str

    def log(
        self,
        *,
        params: Mapping[str, Any] | None = None,
        metrics: Mapping[str, Any] | None = None,
        **tags: Any,
    ) -> None:
        """Log parameters and metrics; other keywords become `dechurn.` tags."""
        self.store.client.log_batch(
            self.id,
            metrics=_metrics(metrics or {}),
            params=[Param(name, str(value)[:6000]) for name, value in (params or {}).items()],
            tags=[RunTag(name, value[:5000]) for name, value in prefixed(**tags).items()],
        )

    def attach(self, path: Path) -> None:
        self.store.client.log_artifact(self.id, str(path))

    def attach_report(self, html: str) -> Path:
        """Attach the page, and return a local path to it: the artifact itself, or a copy in the home."""
        copy = home() / "reports" / self.id / "report.html"
        copy.parent.mkdir(parents=True)
        copy.write_text(html, encoding="utf-8")
        self.attach(copy)
        stored = urlsplit(self.store.client.get_run(self.id).info.artifact_uri)
        path = Path(unquote(stored.path), copy.name)
        if stored.scheme in ("", "file") and path.is_file():
            shutil.rmtree(copy.parent)
        else:
            path = copy
        self.log(report=path)
        return path

    def log_chains(self, traces: Sequence[Trace], seed: int) -> None:
        client = self.store.client
        for number, trace in enumerate(traces, start=1):
            nested = {"mlflow.parentRunId": self.id, **prefixed(kind="chain")}
            child = client.create_run(self.experiment, tags=nested, run_name=f"chain-{number:02}").info.run_id
            steps = enumerate(zip(trace.churn, trace.accuracy, strict=True), start=1)
            curves = [m for step, (c, a) in steps for m in _metrics({"churn": c, "accuracy": a}, step)]
            seeds = [Param("chain", str(number)), Param("seed", str(seed)), Param("spawn_key", str(number - 1))]
            client.log_batch(child, metrics=curves, params=seeds)
            client.set_terminated(child)

    def conclude(self, outcome: Outcome) -> None:
        """Record the decision. A run with no decision tag is unfinished, and not part of the history."""
        self.log(
            decision=outcome.decision,
            reason=outcome.reason,
            version=outcome.version,
            anchor_version=outcome.anchor_version,
        )
        name = outcome.decision + (f" v{outcome.version}" if outcome.version else "")
        self.store.client.update_run(self.id, name=name)
        self.store.client.set_terminated(self.id)


@contextmanager
def start_run(store: Store, model: str, kind: str, **tags: Any) -> Iterator[Run]:
    """A run that is marked failed or killed if the block does not finish."""
    experiment = store.experiment(model)
    marks = prefixed(format=FORMAT, kind=kind, host=socket.gethostname(), pid=os.getpid(), **tags)
    run = Run(store, store.client.create_run(experiment, tags=marks, run_name=kind).info.run_id, experiment)
    try:
        yield run
    except BaseException as error:
        with suppress(Exception):  # the first error is the one to report
            store.client.set_terminated(run.id, "FAILED" if isinstance(error, Exception) else "KILLED")
        raise
