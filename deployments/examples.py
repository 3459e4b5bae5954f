"""Generated example files, for the demo and the tutorial."""

from pathlib import Path

import numpy as np
import pandas as pd

from churn_core.tables.writing import write_batches

LATER_FEATURES = ["missed_payments", "months_employed", "card_use"]
AGED_ROWS = 1_500  # March's oldest rows, which April's window no longer holds
FIRST_ROWS, LATER_ROWS, EVAL_ROWS, POOL_ROWS = 2_000, 2_600, 20_000, 10_000
RARE_FACTOR = 3  # how many times more rows to train on when defaults are rare, to keep as many defaults


def generate_loans(rows: int, seed: int = 0, rare: bool = False) -> pd.DataFrame:
    """Generate loans with numbers, categories, a date and missing values. Most bureau scores carry no signal."""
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
        + 0.3 * (missed - 0.6)
        + 0.2 * (card - employed)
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
        "outcome": np.where(risk + rng.logistic(size=rows) > (3.3 if rare else 0.8), "default", "repaid"),
    }
    return pd.DataFrame(columns)


def example_tables(rare: bool = False) -> dict[str, pd.DataFrame]:
    aged, first, later = (rows * (RARE_FACTOR if rare else 1) for rows in (AGED_ROWS, FIRST_ROWS, LATER_ROWS))
    loans = generate_loans(aged + later + EVAL_ROWS + POOL_ROWS, rare=rare)
    pool = loans[-POOL_ROWS:]
    return {
        "march.csv": loans[:first].drop(columns=LATER_FEATURES),
        "april.csv": loans[aged : aged + later],
        "holdout.csv": loans[aged + later : -POOL_ROWS],
        "pool.csv": pool.drop(columns="outcome"),
        "late-labels.csv": pool[["loan_id", "outcome"]],
    }


def write_examples(folder: Path, rare: bool = False) -> list[str]:
    """Write the files that are not there yet, and return their names."""
    absent = {name: table for name, table in example_tables(rare).items() if not (folder / name).exists()}
    for name, table in absent.items():
        write_batches(folder / name, [table])
    return list(absent)
