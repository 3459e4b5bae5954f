"""How often the data checks stop a broken month, and how often it stops an ordinary one.

On the loop's tables, each month is inspected as it is, and then with each fault. The champion is LightGBM's plain fit
to the months before, with the record that the loop would have of them. Only the inspection runs, not the paired test.

With --no-time, the rows have no times.

Usage: python benchmarks/broken_months.py DATA_DIR [--no-time] [TABLE ...]
"""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from loop import TABLES, dated

from churn_core.config import BacktestSettings
from churn_core.evidence.breakage import RetrainTable
from churn_core.evidence.data_checks import faults
from churn_core.report.wording import warnings_of
from churn_core.studies.loop import Loop
from churn_core.tables.dataset import Dataset
from churn_core.tables.profiles import Profile


def broken(table: Dataset, new: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[str, str | None, Dataset]]:
    """A fault, the column that must be named, and the table with it. Features are drawn from those with values."""
    codes, frame = table.codes, table.frame
    shuffled = codes.copy()
    shuffled[new] = rng.permutation(codes[new])
    yield "labels shuffled", "label", replace(table, codes=shuffled)
    yield "labels inverted", "label", replace(table, codes=np.where(new, 1 - codes, codes))
    name = rng.choice([name for name in table.features if frame[name][new].notna().any()])
    yield "a feature empty", name, replace(table, frame=frame.assign(**{name: frame[name].mask(new)}))
    numbers = [name for name, kind in table.features.items() if kind == "number" and frame[name][new].any()]
    for factor in (3, 10, 100):
        name = rng.choice(numbers)
        rescaled = frame.assign(**{name: frame[name] * np.where(new, factor, 1)})
        yield f"a feature times {factor}", name, replace(table, frame=rescaled)
    yield "the file cut in half", None, table.rows(np.arange(len(table) // 2))


def months(loop: Loop, timed: bool) -> Iterator[dict]:
    periods, rng, usual = loop.periods, np.random.default_rng(0), None
    texts = [name for name, kind in loop.features.features.items() if kind == "text"]
    levels = {name: pd.CategoricalDtype(loop.features.frame[name].dropna().unique()) for name in texts}

    def inputs(rows: Dataset) -> pd.DataFrame:
        return rows.frame[list(rows.features)].astype(levels)

    def month(rows: Dataset, known: int) -> RetrainTable:
        new, scores = np.arange(len(rows)) >= known, np.full((len(rows), 2), np.nan)
        if new.any():
            scores[new] = champion.predict_proba(inputs(rows)[new])
        return RetrainTable(rows, new, scores, "label")

    for period in periods.scored:
        table = loop.features.rows(periods.before(period, None))
        table = table if timed else replace(table, time=None)
        if usual is None:  # a launch's AUC is that on its hold-out
            first = table.rows(np.arange(len(table) * 4 // 5))
            champion = LGBMClassifier(verbose=-1).fit(inputs(first), first.codes)
            clean = month(table, len(first))
        else:
            clean = month(table, usual.rows)
            yield {"fault": "none", "stopped": bool(found := faults(clean, usual)), "why": warnings_of(found)}
            for fault, name, rows in broken(table, clean.new, rng):
                found = faults(month(rows, usual.rows), usual)
                yield {
                    "fault": fault,
                    "stopped": bool(found),
                    "named": name and any(each.figures.get("column") == name for each in found),
                    "column": name,
                }
        profile = Profile.of(table)
        if usual and not timed:
            profile = profile.allowing(Profile.of(table.rows(np.flatnonzero(clean.new))), usual)
        usual = profile.continuing(usual, [clean.auc], clean.new.sum() if usual else 0)
        champion = LGBMClassifier(verbose=-1).fit(inputs(table), table.codes)


if __name__ == "__main__":
    found = []
    with tempfile.TemporaryDirectory() as folder:
        for name in [word for word in sys.argv[2:] if word != "--no-time"] or TABLES:
            dated(Path(sys.argv[1]), name).to_parquet(path := f"{folder}/{name}.parquet", index=False)
            loop = Loop.of(BacktestSettings(data=path, target="label", time="when"), None)
            found += [each | {"table": name} for each in months(loop, "--no-time" not in sys.argv)]
    results = pd.DataFrame(found)
    print(results.pivot_table("stopped", "fault", "table", "sum", margins=True, sort=False).to_string())
    print(f"Of {(results['fault'] == 'none').sum()} months.")
    stopped = results[results["stopped"]]
    print(f"The broken column is named in {stopped['named'].dropna().mean():.1%} of the stops.")
    for row in stopped[stopped["fault"] == "none"].itertuples():
        print(f"A false alarm on {row.table}: {row.why}")
