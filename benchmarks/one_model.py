"""Version 30 against a plain fit: its file's size, and the time for one row. Then its export, in other programs.

Usage: python benchmarks/one_model.py DATA_DIR [PATH_OF_LIGHTGBMS_OWN_PROGRAM]
"""

import json
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from churn_core import StableClassifier
from churn_core.exports.native import Native
from churn_core.exports.writing import write_export
from churn_core.models.card import Card
from churn_core.models.champion import Champion

VERSIONS, WINDOW, STEP, SCORED = 30, 6_000, 1_000, 10_000


def last_versions(learner: str, X: pd.DataFrame, y: pd.Series) -> list[StableClassifier]:
    """Return version 30 on a window that moves, and a plain fit to the same rows."""
    model = StableClassifier(learner, operator="none").fit(X[:WINDOW], y[:WINDOW])
    for start in range(STEP, VERSIONS * STEP, STEP):
        rows = slice(start, start + WINDOW)
        model = StableClassifier(learner, operator="auto", anchor=model).fit(X[rows], y[rows])
    return [model, StableClassifier(learner, operator="none").fit(X[rows], y[rows])]


def as_codes(rows: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """Encode rows by an export's manifest, as a server outside Python would."""
    inputs = json.loads((folder / "manifest.json").read_text())["inputs"]
    codes = {each["name"]: {c: n for n, c in enumerate(each["categories"])} for each in inputs if "categories" in each}
    return rows.assign(**{name: rows[name].map(own) for name, own in codes.items()}).astype(float)


def time_ratio(own, plain) -> float:
    return float(np.median([timeit.timeit(own, number=100) / timeit.timeit(plain, number=100) for _ in range(15)]))


if __name__ == "__main__":
    table, folder = pd.read_parquet(Path(sys.argv[1]) / "adult.parquet"), Path(tempfile.mkdtemp())
    X, y = table.drop(columns="label"), table["label"]
    rows = X[-SCORED:]
    for learner in ("xgboost", "lightgbm"):
        models, sizes, direct = last_versions(learner, X, y), [], []
        for name, each in zip(("last", "plain"), models, strict=True):
            champion = Champion(learner, VERSIONS, each.model_, Card(), None)
            sizes.append(
                Path(write_export(champion, out := folder / learner / name, "native", rows, "").files[0]).stat().st_size
            )
            booster, row = Native.of(each.model_).estimator, as_codes(rows[:1], out).to_numpy()
            direct.append(
                partial(booster.predict, row, num_threads=1)
                if learner == "lightgbm"
                else partial(booster.inplace_predict, row)
            )
        bare = time_ratio(*direct)
        whole = time_ratio(*(partial(each.model_.predict_proba, rows[:1]) for each in models))
        print(f"{learner}: size {sizes[0] / sizes[1]:.2f}, a row by the booster {bare:.2f}, by dechurn {whole:.2f}")
    champion, out = Champion("lightgbm", VERSIONS, models[0].model_, Card(), None), folder / "lightgbm" / "last"
    converted = write_export(champion, folder / "onnx", "onnx", rows, "")
    print(f"ONNX Runtime: largest difference {converted.largest_difference:.1e}")
    for program in sys.argv[2:]:
        as_codes(rows, out).to_csv(out / "rows.csv", index=False, header=False, na_rep="nan")
        words = ["task=predict", "data=rows.csv", "input_model=model.txt", "output_result=scores.txt", "verbosity=-1"]
        subprocess.run([Path(program).resolve(), *words], cwd=out, check=True)
        difference = np.abs(np.loadtxt(out / "scores.txt") - models[0].predict_proba(rows)[:, 1]).max()
        print(f"LightGBM's program: largest difference {difference:.1e}")
