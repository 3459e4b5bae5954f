"""Churn against log loss over the year, for dechurn and the rivals that a user would try, each at several strengths.

Usage: python benchmarks/rivals.py DATA_DIR FOLDER
dechurn's points are runs of loop.py, which are kept in FOLDER. The rivals use LightGBM directly, on the same periods
and with no gate. The plot is FOLDER/rivals.png.
"""

import json
import os
import sys
from itertools import pairwise
from pathlib import Path

import lightgbm
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from loop import TABLES, dated, measured

LOSSES = ["0.002", "0.01", "0.04"]
PERIODS, ROUNDS, PARAMS = 14, 100, {"objective": "binary", "verbose": -1}


def rival_points(data: Path, name: str) -> list[dict]:
    X = dated(data, name).drop(columns="when")
    y, X = X.pop("label").to_numpy(int), X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    ends = np.arange(PERIODS + 1) * len(y) // PERIODS
    sizes, months = ends[2:-1], [slice(*pair) for pair in pairwise(ends[3:])]
    fits = [lightgbm.train(PARAMS, lightgbm.Dataset(X[:size], y[:size]), ROUNDS) for size in sizes]
    plain = np.array([fit.predict(X) for fit in fits])

    def figures(versions: np.ndarray) -> np.ndarray:
        steps = zip(versions[:-1], np.clip(versions[1:], 0.005, 0.995), months, strict=True)
        return np.mean(
            [
                (np.mean((old[m] > 0.5) != (new[m] > 0.5)), -np.mean(np.log(np.where(y[m], new[m], 1 - new[m]))))
                for old, new, m in steps
            ],
            axis=0,
        )

    def averaged(count: int) -> np.ndarray:
        return np.array([plain[max(0, n + 1 - count) : n + 1].mean(axis=0) for n in range(len(plain))])

    def distilled(alpha: float) -> np.ndarray:
        versions = [plain[0]]
        for size in sizes[1:]:
            rows = lightgbm.Dataset(X[:size], alpha * versions[-1][:size] + (1 - alpha) * y[:size])
            versions.append(lightgbm.train(PARAMS | {"objective": "cross_entropy"}, rows, ROUNDS).predict(X))
        return np.array(versions)

    def refitted(decay: float) -> np.ndarray:
        model, versions = fits[0], [plain[0]]
        for size in sizes[1:]:
            versions.append((model := model.refit(X[:size], y[:size], decay_rate=decay)).predict(X))
        return np.array(versions)

    rivals = {
        "mean of the last retrains": (averaged, (2, 3, 5, 8)),
        "distillation": (distilled, (0.3, 0.5, 0.7, 0.85)),
        "LightGBM's refit": (refitted, (0.5, 0.7, 0.9, 0.97)),
    }
    ratios = ((n, each, figures(make(each)) / figures(plain)) for n, (make, some) in rivals.items() for each in some)
    return [{"method": n, "strength": each, "churn": churn, "loss": loss - 1} for n, each, (churn, loss) in ratios]


def points_of(data: Path, name: str, folder: Path) -> pd.DataFrame:
    if not (stored := folder / f"rivals-{name}.json").exists():
        stored.write_text(json.dumps(rival_points(data, name)))
    points = json.loads(stored.read_text())
    for loss in LOSSES:
        (runs := folder / f"max-loss-{loss}").mkdir(exist_ok=True)
        row = measured(data, name, runs, ["--max-loss", loss])[2]
        figures = {"churn": row["churn_ratio"], "loss": row["clipped_log_loss_change"]}
        points.append({"method": "dechurn", "strength": float(loss), **figures})
    return pd.DataFrame(points).assign(table=name)


def beaten(points: pd.DataFrame) -> pd.Series:
    """Mark the rivals' points that dechurn's curve lies below: it reaches their churn at a lower log loss."""
    ours = points[points["method"] == "dechurn"].sort_values("churn")
    reached = np.interp(points["churn"], ours["churn"], ours["loss"].cummin(), left=np.inf)
    return pd.Series(reached <= points["loss"], points.index)


if __name__ == "__main__":
    data, folder = (Path(each).resolve() for each in sys.argv[1:3])
    folder.mkdir(exist_ok=True)
    os.environ["DECHURN_HOME"] = str(folder / "home")
    figure, axes = plt.subplots(2, 3, figsize=(12, 7), layout="constrained")
    for name, plot in zip(TABLES, axes.flat, strict=False):
        points = points_of(data, name, folder)
        print(points.assign(dechurn_is_below=beaten(points)).round(4).to_string(index=False), end="\n\n")
        for (method, own), marker in zip(points.groupby("method", sort=False), "s^vo", strict=True):
            width = 2.5 if method == "dechurn" else 1
            plot.plot(own["churn"], 100 * own["loss"], marker=marker, label=method, linewidth=width)
        plot.axhline(0, color="grey", linewidth=0.5)
        plot.set(title=name.replace("_", " ").title(), xlabel="Churn ratio", ylabel="Change in log loss, %")
    axes.flat[-1].axis("off")
    axes.flat[-1].legend(*axes.flat[0].get_legend_handles_labels(), loc="center", title="Lower left is better")
    figure.savefig(folder / "rivals.png", dpi=90)
