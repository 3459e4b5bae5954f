"""Make 30 successive versions on the Electricity data, killing runs at random and racing them.

After every run it checks that the champion loads and predicts through MLflow, that versions are
neither duplicated nor built on a stale anchor, that no promotion is lost and that no process is left.

Usage: python benchmarks/soak.py DATA_DIR
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

from churn_core.registry.versions import facts_of

VERSIONS, KILLS, RACES = 30, 20, 5
PERIOD, WINDOW = 1_200, 6


class Soak:
    def __init__(self, table: pd.DataFrame, home: Path) -> None:
        self.table, self.home = table, home
        self.counts: Counter[str] = Counter()
        self.promised: dict[int, str] = {}  # what finished runs said that they had registered
        self.random = random.Random(0)

    def start(self, period: int) -> subprocess.Popen[bytes]:
        data = self.home / f"period-{period}.parquet"
        self.table[period * PERIOD : (period + WINDOW) * PERIOD].to_parquet(data, index=False)
        command = [Path(sys.executable).with_name("dechurn"), "train", data, "--target", "label", "--model", "soak"]
        flags = ["--time", "row", "--promote", "always", "--chains", "4", "--json"]
        pipe = subprocess.PIPE
        return subprocess.Popen(
            [*command, *flags], env=os.environ | {"DECHURN_HOME": self.home}, stdout=pipe, stderr=pipe
        )

    def finish(self, process: subprocess.Popen[bytes]) -> None:
        output, errors = process.communicate()
        assert process.returncode == 0, errors.decode()
        outcome = json.loads(output)
        self.counts[outcome["decision"]] += 1
        self.counts["restarts from a new champion"] += errors.count(b"starting again")
        if outcome["version"]:
            self.promised[outcome["version"]] = outcome["run_id"]

    def train(self, period: int) -> float:
        """The seconds that an undisturbed run takes."""
        began = time.monotonic()
        self.finish(self.start(period))
        return time.monotonic() - began

    def kill(self, period: int, seconds: float) -> None:
        """A run of `seconds` writes mostly near its end, so most kills land in its last third."""
        process = self.start(period)
        time.sleep(self.random.uniform(0 if self.random.random() < 0.2 else seconds * 2 / 3, seconds))
        if process.poll() is None:
            process.kill()
            process.communicate()
            self.counts["kills"] += 1
        else:
            self.finish(process)

    def check(self, settled: bool) -> list:
        import mlflow

        deadline = time.monotonic() + 5
        while self.leftovers():
            assert time.monotonic() < deadline, self.leftovers()
            time.sleep(0.1)
        mlflow.set_tracking_uri(f"sqlite:///{self.home}/mlflow.db")
        os.environ.pop("MLFLOW_TRACKING_URI", None)  # the runs must find the store through their home
        client = mlflow.MlflowClient()
        versions = sorted(client.search_model_versions("name = 'soak'"), key=lambda v: int(v.version))
        assert [int(v.version) for v in versions] == list(range(1, len(versions) + 1))
        assert [int(v.tags.get("dechurn.anchor_version", 0)) for v in versions] == list(range(len(versions)))
        assert len({facts_of(v)["data_fingerprint"] for v in versions}) == len(versions)
        assert all(versions[number - 1].run_id == run for number, run in self.promised.items())
        champion = int(client.get_model_version_by_alias("soak", "champion").version)
        assert champion == len(versions) or (not settled and champion == len(versions) - 1)
        self.counts["kills during registration"] += versions[-1].tags.get("dechurn.state") == "pending"
        assert len(mlflow.pyfunc.load_model("models:/soak@champion").predict(self.table[:9])) == 9
        self.counts["checks"] += 1
        return versions

    def leftovers(self) -> list[psutil.Process]:
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("DECHURN_HOME") == str(self.home):
                    found.append(process)
        return found

    def run(self) -> None:
        self.train(0)
        seconds, period = self.train(1), 2
        while period < VERSIONS or self.counts["kills"] < KILLS:
            if period % 5 == 0 and self.counts["races"] < RACES:
                for racer in [self.start(period), self.start(period + 1)]:
                    self.finish(racer)
                self.counts["races"] += 1
                period += 2
            else:
                self.kill(period, seconds)
                self.check(settled=False)
                self.train(period)
                period += 1
            assert len(self.check(settled=True)) == period
            print(period, dict(self.counts), file=sys.stderr, flush=True)

    def model_bytes(self, version) -> int:
        folder = self.home / "artifacts" / "models" / version.source.removeprefix("models:/")
        return sum(path.stat().st_size for path in (folder / "artifacts" / "data" / "dechurn" / "model").iterdir())


if __name__ == "__main__":
    from churn_core.deployments.environment import set_defaults

    set_defaults()
    electricity = pd.read_parquet(Path(sys.argv[1]) / "electricity.parquet").rename_axis("row").reset_index()
    with tempfile.TemporaryDirectory() as folder:
        soak = Soak(electricity, Path(folder))
        soak.run()
        sizes = [soak.model_bytes(version) for version in soak.check(settled=True)]
    assert max(sizes) <= 6 * sizes[0], sizes  # a deadband's bound, against the launch's plain model
    print(json.dumps({"versions": len(sizes), **soak.counts, "model_bytes": [min(sizes), max(sizes)]}, indent=1))
