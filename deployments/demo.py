"""The demo: two versions of a model of loan defaults, on generated data."""

from pathlib import Path

import numpy as np
import pandas as pd

from churn_core.config import TrainSettings, home
from churn_core.flows.train import train
from churn_core.outcome import Outcome
from churn_core.tasks.store.connection import open_store
from churn_core.tasks.store.registry import Registry

LATER_FEATURES = ["missed_payments", "months_employed", "card_use"]
FIRST_ROWS, LATER_ROWS, EVAL_ROWS = 2_000, 2_600, 20_000


def generate_loans(rows: int, seed: int = 0) -> pd.DataFrame:
    """Invented loans with numbers, categories, a date and gaps. Most bureau scores say little."""
    rng = np.random.default_rng(seed)
    income, debt, employed, card = rng.normal(size=(4, rows))
    bureau = rng.normal(size=(rows, 40))
    purposes = {"car": -0.3, "home": -0.5, "study": 0.0, "travel": 0.5, "debts": 0.8}
    purpose = rng.choice(list(purposes), rows)
    missed = rng.poisson(0.6, rows)
    risk = (
        1.3 * debt
        - 1.1 * income
        + pd.Series(purpose).map(purposes).to_numpy()
        + bureau[:, :8].sum(axis=1) * 0.35
        + 0.45 * (missed - 0.6)
        + 0.3 * (card - employed)
    )
    columns = {
        "loan_id": [f"L{number:06}" for number in range(rows)],
        "applied": pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(0, 365, rows), unit="D"),
        "region": rng.choice(["north", "south", "east", "west"], rows),
        "purpose": purpose,
        "income": np.where(rng.random(rows) < 0.05, np.nan, np.round(45_000 * np.exp(0.3 * income), -2)),
        "debt_ratio": np.round(0.35 + 0.08 * debt, 3),
        **{f"bureau_{number + 1:02}": np.round(600 + 50 * bureau[:, number]) for number in range(40)},
        "missed_payments": missed,
        "months_employed": np.round(48 * np.exp(0.4 * employed)),
        "card_use": np.round(0.5 + 0.12 * card, 2),
        "outcome": np.where(risk + rng.logistic(size=rows) > 0.8, "default", "repaid"),
    }
    return pd.DataFrame(columns)


def write_demo_files(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    loans = generate_loans(LATER_ROWS + EVAL_ROWS)
    loans[:FIRST_ROWS].drop(columns=LATER_FEATURES).to_csv(folder / "march.csv", index=False)
    loans[:LATER_ROWS].to_csv(folder / "april.csv", index=False)
    loans[LATER_ROWS:].to_csv(folder / "holdout.csv", index=False)


def run_demo() -> list[tuple[str, Outcome]]:
    """Each demo registers a model of its own: demo, demo-2 and so on."""
    folder = home() / "demo"
    write_demo_files(folder)
    with open_store() as store:
        name, number = "demo", 1
        while Registry(store, name).champion_version() is not None:
            number += 1
            name = f"demo-{number}"
    first = TrainSettings(
        data=str(folder / "march.csv"), eval=str(folder / "holdout.csv"), target="outcome", id="loan_id", model=name
    )
    second = first.updated(data=str(folder / "april.csv"), operator="auto")
    return [
        (f"1. Launch on {FIRST_ROWS:,} generated loans (in {folder}), with 40 chains.", train(first)),
        (
            f"2. Retrain with {LATER_ROWS - FIRST_ROWS} more rows and {len(LATER_FEATURES)} more features.",
            train(second),
        ),
    ]
