"""Variants of the deadband over twelve versions, on tables and orders that the reported loop does not use.

Every version is promoted. Each variant is set against the product's, on the same fits of LightGBM.

Usage: python scripts/try_deadbands.py DATA_DIR
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from scipy.special import expit, logit

from churn_core.method.operators import Deadband
from churn_core.models.deadband import MOST_FITS

TABLES = ["adult", "magic", "bank_marketing", "twitter_buzz", "electricity"]
ROWS, PERIODS, SEEDS = 14_000, 14, (201, 202, 203)


def replayed(
    fits: list[np.ndarray], alpha: float = Deadband.usual_alpha, band: float = Deadband.usual_band, **variant: float
) -> np.ndarray:
    """Log-odds after each fit has had its say."""
    score = target = fits[0]
    for fresh in fits[1:]:
        if variant.get("mean_of_logits"):
            target = alpha * target + (1 - alpha) * fresh
        else:
            target = logit(np.clip(alpha * expit(target) + (1 - alpha) * expit(fresh), 1e-15, 1 - 1e-15))
        leash = variant.get("leash", np.inf)
        score = np.clip(np.clip(score, target - band, target + band), fresh - leash, fresh + leash)
    return score


def least_missed(fits: list[np.ndarray], replay: Callable, seen: int) -> int:
    known = [fit[:seen] for fit in fits]
    moves = [np.abs(expit(replay(known[:n] + known[n + 1 :])) - expit(replay(known))) for n in range(len(fits) - 1)]
    return int(np.mean(moves, axis=1).argmin())


VARIANTS = {
    "the product": (replayed, least_missed),
    "the target as a mean of log-odds": (partial(replayed, mean_of_logits=1), least_missed),
    "never over 0.9 from the newest fit": (partial(replayed, leash=0.9), least_missed),
    "a band alone, of 0.5": (partial(replayed, alpha=0, band=0.5), least_missed),
    "a carry alone, of 0.7": (partial(replayed, alpha=0.7, band=0), least_missed),
    "dropping the oldest member": (replayed, lambda *_: 0),
    "keeping every member": (replayed, None),
}


def one_year(table: pd.DataFrame) -> pd.DataFrame:
    X, y, ends = table.drop(columns="label"), table["label"].to_numpy(), np.arange(PERIODS + 1) * ROWS // PERIODS
    fits = [LGBMClassifier(verbose=-1).fit(X[:end], y[:end]).predict(X, raw_score=True) for end in ends[2:-1]]

    def figures(versions: list[np.ndarray]) -> np.ndarray:
        steps = []
        for old, new, start, end in zip(versions, versions[1:], ends[3:], ends[4:], strict=False):
            was, now, truth = old[start:end], new[start:end], y[start:end]
            chance = np.clip(expit(np.where(truth, now, -now)), 0.005, 0.995)
            steps.append([np.mean((was > 0) != (now > 0)), np.mean((now > 0) == truth), -np.log(chance).mean()])
        return np.mean(steps, axis=0)

    plain, found = figures(fits), {}
    for name, (replay, dropped) in VARIANTS.items():
        members, versions = fits[:1], fits[:1]
        for fit, seen in zip(fits[1:], ends[3:], strict=False):
            members = [*members, fit]
            if dropped and len(members) > MOST_FITS:
                del members[dropped(members, replay, seen)]
            versions = [*versions, replay(members)]
        churn, accuracy, loss = figures(versions)
        found[name] = [churn / plain[0], 100 * (accuracy - plain[1]), 100 * (loss / plain[2] - 1)]
    return pd.DataFrame(found, ["churn ratio", "points", "% log loss"]).T


def drawn(name: str, seed: int) -> pd.DataFrame:
    """Electricity keeps its drift: a stretch of it runs backwards. The others are shuffled."""
    table = pd.read_parquet(Path(sys.argv[1]) / f"{name}.parquet").drop(columns="duration", errors="ignore")
    table = table.astype(dict.fromkeys(table.select_dtypes(["object", "string"]), "category"))
    if name == "electricity":
        return table[::-1][SEEDS.index(seed) * ROWS :][:ROWS]
    return table.sample(ROWS, random_state=seed)


if __name__ == "__main__":
    years = [one_year(drawn(name, seed)) for name in TABLES for seed in SEEDS]
    print(pd.concat(years).loc["the product"].agg(["mean", "sem"]).round(3))
    differences = pd.concat([year - year.loc["the product"] for year in years])
    print(differences.groupby(level=0, sort=False).agg(["mean", "sem"])[1:].round(3).to_string())
