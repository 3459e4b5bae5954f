"""Measure whether a command's cost grows with the model's history, and whether a process that trains grows.

Usage: python benchmarks/history.py [nightly] [promotions] [process] [--decisions N] [--runs N]

nightly     Commands on a model with 2,000 decisions, a fifth of them promotions, against one with 3.
promotions  The same, where all are promotions but for a few rollbacks.
process     200 calls of churn_core.train in one process.

The default is `nightly`. The long history is made of copies of real decisions, with their runs, logged models and
versions. Decisions go through the ledger's own writing and archiving. The rest is copied in SQL, for speed.
"""

import argparse
import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, closing
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import numpy as np
import psutil
from generated import DECHURN, cost_of, part

import churn_core
from churn_core.deployments.environment import set_defaults

ROWS, NEW_ROWS = 2_000, 20
SETTINGS = {"target": "label", "id": "id", "model": "m", "learner": "lightgbm", "param": {"n_estimators": 20}}
CHAINS = 40  # child runs of each copied run, as a schedule logs them
ROLLBACK_EVERY = 97
ROUNDS = 2


def night(number: int):
    """Return a night's table: a window that moves by a few rows."""
    return part(0, 10 * ROWS, 8, (3, 6))[number * NEW_ROWS :][:ROWS]


def copy_rows(database: sqlite3.Connection, table: str, where: str, **changes: object) -> None:
    columns = [row[1] for row in database.execute(f"pragma table_info({table})")]
    values = ", ".join(f":{name}" if name in changes else f'"{name}"' for name in columns)
    database.execute(f"insert into {table} select {values} from {table} where {where}", changes)


def invented(held, promoted, count: int, promote_every: int, database: sqlite3.Connection) -> Iterator:
    """Yield copies of two real decisions that follow the last one, and copy their rows in MLflow's database."""
    from churn_core.evidence.reuse import sketch

    champion = newest = promoted.version
    rng, before = np.random.default_rng(0), promoted.anchor_version
    for number in range(promoted.number + 1, count + 1):
        promotes = number % promote_every == 0
        source, run, model = promoted if promotes else held, uuid4().hex, f"m-{uuid4().hex}"
        entry = source.changed(run_id=run, number=number, anchor_version=champion, version=None, attempt=uuid4().hex)
        entry = entry.changed(candidate=run, model_uri=f"models:/{model}", run_key=run, candidate_key=run[::-1])
        entry = entry.changed(eval_sketch=sketch(rng.integers(2**63, size=32)), predictions_digest=run[:16])
        for table in ("runs", "tags", "params", "metrics", "latest_metrics"):
            copy_rows(database, table, f"run_uuid = '{source.id}'", run_uuid=run)
        for _ in range(CHAINS):
            copy_rows(database, "runs", f"run_uuid = '{source.id}'", run_uuid=uuid4().hex)
        for table in ("logged_models", "logged_model_tags"):
            copy_rows(database, table, f"model_id = '{source.model_id}'", model_id=model, source_run_id=run)
        if number % ROLLBACK_EVERY == 0 and before and number < count - ROLLBACK_EVERY // 4:
            tag = {"version": champion, "key": "dechurn.rolled_back"}
            copy_rows(database, "model_version_tags", "version = 1 and key = 'dechurn.reason'", **tag)
            champion, before = before, None
            entry = entry.changed(kind="rollback", decision="rolled-back", version=champion, restores=True)
            entry = entry.changed(candidate=None, model_uri=None, run_key=None, candidate_key=None, eval_sketch=None)
        elif promotes:
            before, champion, newest = champion, newest + 1, newest + 1
            for table in ("model_versions", "model_version_tags"):
                copy_rows(database, table, f"version = {promoted.version}", version=champion)
            decided = "update model_version_tags set value = ? where version = ? and key = 'dechurn.decision_run'"
            database.execute(decided, (run, champion))
            entry = entry.changed(version=champion)
        yield entry
    database.execute("update registered_model_aliases set version = ?", (champion,))


def lengthen(home: Path, count: int, promote_every: int) -> int:
    """Give the model in `home` this many decisions, and return its number of versions."""
    from churn_core.registry.archiving import BATCH, archive_finished
    from churn_core.registry.connection import open_store
    from churn_core.registry.ledger import LEDGER
    from churn_core.registry.registered_model import Registry

    with open_store() as store:
        registry, experiment = Registry(store, "m"), store.experiment("m").experiment_id
        _, held, promoted = (entry.whole for entry in registry.state().ledger)
        with closing(sqlite3.connect(home / "mlflow.db")) as database, database:
            entries = list(invented(held, promoted, count, promote_every, database))
            versions = database.execute("select count(*) from model_versions").fetchone()[0]
            # Versions with no decision yet would be taken for ones whose decisions were lost.
            database.execute("update model_version_tags set key = 'hidden' where key = 'dechurn.decision_run'")
        for entry in entries:
            LEDGER.put(store, experiment, entry.id, entry)
            if entry.number % (4 * BATCH) == 0 or entry.number == count - BATCH // 2:  # which leaves the usual tags
                archive_finished(store, registry.state())
        with closing(sqlite3.connect(home / "mlflow.db")) as database, database:
            database.execute("update model_version_tags set key = 'dechurn.decision_run' where key = 'hidden'")
    return versions


def commands(*homes: Path) -> list[dict[str, float]]:
    """Return each command's CPU seconds in each home: the least of a few rounds, in which the homes take turns."""
    train = ["train", "night.parquet", "--model", "m", "--promote", "always", "--chains", "0"]
    given = {
        "train": (train, "Promoted"),
        "skipped run": (train, "Skipped"),
        "predict": (["predict", "night.parquet", "--model", "m", "--output", "scores.csv"], ""),
        "rollback": (["rollback", "--model", "m"], "Rolled back"),
        "history": (["history", "--model", "m"], "champion"),
    }
    least = [dict.fromkeys(given, np.inf) for _ in homes]
    for number in range(ROUNDS):
        night(3 + number).to_parquet("night.parquet")
        for name, (arguments, says) in given.items():
            for home, seconds in zip(homes, least, strict=True):
                Path("scores.csv").unlink(missing_ok=True)
                cost = cost_of(DECHURN, *arguments, DECHURN_HOME=str(home))
                assert says.lower() in cost.output.lower(), cost.output
                seconds[name] = min(seconds[name], cost.cpu)
    return least


def long_history(kind: str, count: int) -> None:
    short, long = (Path(f"{kind}-{name}").resolve() for name in ("short", "long"))
    os.environ["DECHURN_HOME"] = str(short)
    for number, promote in enumerate(("always", "never", "always")):
        churn_core.train(night(number), promote=promote, chains=0, **SETTINGS)
    shutil.copytree(short, long)
    os.environ["DECHURN_HOME"] = str(long)
    versions = lengthen(long, count, 5 if kind == "nightly" else 1)
    first, last = commands(short, long)
    print(f"\n| CPU seconds | 3 decisions | {count:,} decisions, {versions:,} versions | Ratio |\n|---|---|---|---|")
    for name in first:
        print(f"| {name} | {first[name]:.1f} | {last[name]:.1f} | {last[name] / first[name]:.2f} |", flush=True)


def one_run(home: Path, number: int) -> tuple[float, float, float]:
    """Return a retrain's CPU seconds, and then the memory of this process and of its server. Every fifth promotes."""
    os.environ["DECHURN_HOME"], me = str(home), psutil.Process()

    def servers() -> list[psutil.Process]:
        return [child for child in me.children() if child.net_connections()]  # the other process has none of its own

    def seconds() -> float:
        return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in servers())

    table, started = night(number), seconds()
    churn_core.train(table, promote="always" if number % 5 == 1 else "never", chains=0, **SETTINGS)
    return seconds() - started, me.memory_info().rss / 1e6, sum(each.memory_info().rss for each in servers()) / 1e6


def one_process(count: int) -> None:
    """Compare a process's last ten retrains with a fresh one's first ten, after two that warm it up.

    The two take turns, since a machine's speed can drift by more than the difference.
    """
    home, fresh_home = Path("process").resolve(), Path("fresh").resolve()
    for number in range(count - 10):
        one_run(home, number)
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        for number in range(2):
            fresh.submit(one_run, fresh_home, number).result()
        turns = [(fresh.submit(one_run, fresh_home, 2 + n).result(), one_run(home, count - 10 + n)) for n in range(10)]
    print(f"\n| In one process | Runs 3 to 12 | Runs {count - 9} to {count} | Ratio |\n|---|---|---|---|")
    names = ("CPU seconds, with Prefect's server", "Memory, MB", "The server's memory, MB")
    for name, (first, last) in zip(names, np.mean(turns, axis=0).T, strict=True):
        print(f"| {name} | {first:.2f} | {last:.2f} | {last / first:.2f} |")
    sizes = {each.name: sum(file.stat().st_size for file in [each, *each.rglob("*")]) for each in home.iterdir()}
    print("\nMB on disk for each run:", *(f"{name} {size / count / 1e6:.2f}" for name, size in sorted(sizes.items())))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["nightly"])
    parser.add_argument("--decisions", type=int, default=2_000)
    parser.add_argument("--runs", type=int, default=200)
    options = parser.parse_args()
    if unknown := set(options.parts) - {"nightly", "promotions", "process"}:
        parser.error(f"There is no part {unknown.pop()}.")
    os.environ["OMP_NUM_THREADS"] = "1"
    set_defaults()
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
        for chosen in sorted(options.parts, key=lambda name: name != "process"):  # while this process is still fresh
            one_process(options.runs) if chosen == "process" else long_history(chosen, options.decisions)
