"""A generated loan book of any size, and a way to measure a command with all the processes that it starts."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy.special import expit

DECHURN = Path(sys.executable).with_name("dechurn")
PART_ROWS = 100_000
LEVELS = (3, 6, 12, 25, 50)


def part(number: int, rows: int = PART_ROWS, numbers: int = 25, levels: Sequence[int] = LEVELS) -> pd.DataFrame:
    """Return one part of the table. About a tenth of the labels are 1, and they depend on the features in curves."""
    truth, rng = np.random.default_rng(0), np.random.default_rng([1, number])
    X = rng.normal(size=(rows, numbers))
    log_odds = np.tanh(X) @ truth.normal(0, 1.6 / np.sqrt(numbers), numbers) + 0.4 * X[:, 0] * X[:, 1] - 2.7
    frame = pd.DataFrame(X.round(4)).add_prefix("x")
    frame["x2"] = frame["x2"].mask(rng.random(rows) < 0.1)
    for place, count in enumerate(levels):
        codes = rng.integers(count, size=rows)
        log_odds += truth.normal(0, 0.25, count)[codes]
        frame[f"c{place}"] = pd.Categorical.from_codes(codes, [f"v{code}" for code in range(count)])
    label = (rng.random(rows) < expit(log_odds)).astype(int)
    return frame.assign(label=label, id=np.arange(rows) + number * PART_ROWS)


def table(rows: int, **shape) -> pd.DataFrame:
    starts = enumerate(range(0, rows, PART_ROWS))
    return pd.concat([part(n, min(PART_ROWS, rows - start), **shape) for n, start in starts], ignore_index=True)


@dataclass(frozen=True)
class Cost:
    cpu: float  # seconds, of all its processes
    wall: float
    memory: float  # the peak in GB, of all its processes together
    own_memory: float  # the peak in GB, of the first process
    output: str


def cost_of(*command: object, **variables: str) -> Cost:
    """Run a command to its end. A process that it kills is counted as it was last seen, a tenth of a second before."""
    started, seconds, memory, own = time.perf_counter(), {}, 0, 0
    with Path("output.txt").open("w+") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, env=os.environ | variables)
        first = psutil.Process(process.pid)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            with suppress(psutil.Error):
                family = [first, *first.children(recursive=True)]
                seconds |= {each.pid: sum(each.cpu_times()[:2]) for each in family}
                sizes = [each.memory_info().rss for each in family]
                memory, own = max(memory, sum(sizes)), max(own, sizes[0])
            time.sleep(0.1)
        process.returncode = os.waitstatus_to_exitcode(ended[1])
        output.seek(0)
        text = output.read()
    assert process.returncode == 0, text
    cpu = max(sum(seconds.values()), ended[2].ru_utime + ended[2].ru_stime)
    return Cost(cpu, time.perf_counter() - started, memory / 1e9, own / 1e9, text)
