"""Adopt six learners as their owners write them, retrain each three times, and compare with the owners' own retrains.

Usage: python benchmarks/own_learners.py DATA_DIR [CASE ...] [--seeds 0 1 2] [--operator auto]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import psutil

TRAINING_ROWS, UNTOUCHED_ROWS = 20_000, 10_000
GROWTH = (0.4, 0.6, 0.8, 1.0)


def texts_of(X: pd.DataFrame) -> list[str]:
    return list(X.select_dtypes("str"))


def as_categories(X: pd.DataFrame) -> pd.DataFrame:
    return X.astype(dict.fromkeys(texts_of(X), "category"))


def without_gaps(X: pd.DataFrame) -> pd.DataFrame:
    return X.fillna(dict.fromkeys(texts_of(X), "nan"))


def encoding(X: pd.DataFrame):
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = list(X.select_dtypes("number"))
    return make_column_transformer((OneHotEncoder(handle_unknown="ignore"), texts_of(X)), (StandardScaler(), numbers))


def lightgbm(X, y):
    from lightgbm import LGBMClassifier

    return LGBMClassifier(class_weight="balanced", verbose=-1).fit(as_categories(X), y)


def xgboost(X, y):
    from sklearn.model_selection import train_test_split
    from xgboost import XGBClassifier

    kept, held = map(np.sort, train_test_split(np.arange(len(y)), test_size=0.1, stratify=y, random_state=0))
    model = XGBClassifier(n_estimators=500, learning_rate=0.1, early_stopping_rounds=20, enable_categorical=True)
    X = as_categories(X)
    return model.fit(X.iloc[kept], y[kept], eval_set=[(X.iloc[held], y[held])], verbose=False)


def catboost(X, y):
    from catboost import CatBoostClassifier

    model = CatBoostClassifier(iterations=150, verbose=0, allow_writing_files=False)
    return model.fit(without_gaps(X), y, cat_features=texts_of(X))


def calibrated(X, y):
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    return make_pipeline(encoding(X), CalibratedClassifierCV(LogisticRegression(max_iter=1000))).fit(X, y)


def smote(X, y):
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline
    from sklearn.linear_model import LogisticRegression

    return make_pipeline(encoding(X), SMOTE(random_state=0), LogisticRegression(max_iter=1000)).fit(X, y)


def tfidf(X, y):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    return make_pipeline(TfidfVectorizer(ngram_range=(1, 2), min_df=2), LogisticRegression()).fit(X["text"], y)


# Each owner's fit, table, and way to pass rows.
CASES = {
    "lightgbm": (lightgbm, "bank_marketing", as_categories),
    "xgboost": (xgboost, "adult", as_categories),
    "catboost": (catboost, "adult", without_gaps),
    "calibrated": (calibrated, "adult", lambda X: X),
    "smote": (smote, "bank_marketing", lambda X: X),
    "tfidf": (tfidf, None, lambda X: X["text"]),
}


def generated_text(rows: int) -> pd.DataFrame:
    """Notes of 40 words out of 30,000, by Zipf's law. Each class favours words of its own a little."""
    rng = np.random.default_rng(0)
    y, usual, leaning = rng.integers(2, size=rows), 1 / np.arange(10, 30_010), rng.normal(0, 0.2, 30_000)
    odds = [usual * np.exp(sign * leaning) for sign in (-1, 1)]
    words = np.where(y[:, None], *(rng.choice(30_000, (rows, 40), p=each / each.sum()) for each in odds[::-1]))
    return pd.DataFrame({"text": [" ".join(f"w{n}" for n in row) for row in words], "label": y})


def owners_fit(case: str, path: str):
    table = pd.read_csv(path)
    return CASES[case][0](table.drop(columns="label"), table["label"].to_numpy())


def peak_gigabytes(*command) -> float:
    """Of all its processes together. It starts its own Prefect server, as a user's command does."""
    env = {name: value for name, value in os.environ.items() if name not in ("PREFECT_API_URL", "PREFECT_HOME")}
    process, peak = psutil.Popen(command, env=env, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
        time.sleep(0.05)
    assert process.returncode == 0
    return peak / 1e9


def figures(shares: list[np.ndarray], truth: np.ndarray) -> pd.Series:
    """Means over the retrains."""
    from sklearn.metrics import balanced_accuracy_score, log_loss, roc_auc_score

    steps = [
        {
            "churn": np.mean((new > 0.5) != (old > 0.5)),
            "accuracy": np.mean((new > 0.5) == truth),
            "balanced accuracy": balanced_accuracy_score(truth, new > 0.5),
            "auc": roc_auc_score(truth, new),
            "log loss": log_loss(truth, new),
        }
        for old, new in zip(shares, shares[1:], strict=False)  # noqa: RUF007
    ]
    return pd.DataFrame(steps).mean()


def one_seed(case: str, table: pd.DataFrame, seed: int, by_command: bool, operator: str) -> pd.Series:
    from churn_core.config import AdoptSettings, TrainSettings
    from churn_core.flows.manage import adopt
    from churn_core.flows.train import train
    from churn_core.registry.connection import open_store
    from churn_core.registry.loading import load_version
    from churn_core.registry.registered_model import Registry

    rows, model, more = table.sample(frac=1, random_state=seed), f"{case}-{seed}", {}
    rows[-UNTOUCHED_ROWS:].to_csv("untouched.csv", index=False)
    X = pd.read_csv("untouched.csv")
    truth = X.pop("label").to_numpy()

    def champion_says() -> np.ndarray:
        with open_store() as store:
            return load_version(Registry(store, model)).model.probabilities(X)[:, 1]

    owner, ours = [], []
    for share in GROWTH:
        rows[: int(share * TRAINING_ROWS)].to_csv("table.csv", index=False)
        own = owners_fit(case, "table.csv")
        known = X.where(X.isin(pd.read_csv("table.csv").to_dict("list")) | ~X.columns.isin(texts_of(X)))
        owner.append(own.predict_proba(CASES[case][2](known if case == "xgboost" else X))[:, 1])  # it refuses new ones
        if share == GROWTH[0]:
            joblib.dump(own, "own.joblib")
            adopt(
                AdoptSettings(
                    source="own.joblib", model=model, data="table.csv", trained_on="table.csv", columns=list(X)
                )
            )
        elif by_command and share == GROWTH[-1]:
            command = [Path(sys.executable).with_name("dechurn"), "train", "table.csv", "--model", model]
            more["GB"] = peak_gigabytes(*command, "--operator", operator, "--promote", "always")
            more["owner's GB"] = peak_gigabytes(sys.executable, __file__, ".", case, "--as-owner")
        else:
            settings = TrainSettings(data="table.csv", target="label", model=model, operator=operator, promote="always")
            outcome = train(settings)
            print(f"{model}, {share:.0%}: {outcome.operator}", file=sys.stderr)
        ours.append(champion_says())
    train(TrainSettings(data="table.csv", model=model, operator="none", eval="untouched.csv", promote="always"))
    control = champion_says()
    more["adopted: largest difference"] = np.abs(ours[0] - owner[0]).max()
    more["control: largest difference"] = np.abs(control - owner[-1]).max()
    more["control: other predictions"] = np.sum((control > 0.5) != (owner[-1] > 0.5))
    theirs = figures(owner, truth)
    return pd.concat(
        [theirs.add_prefix("owner's "), (figures(ours, truth) / theirs).add_suffix(" ratio"), pd.Series(more)]
    )


def main(data: Path, cases: list[str], seeds: list[int], operator: str) -> None:
    from churn_core.deployments.running import local_services

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["DECHURN_HOME"] = folder
        with local_services():
            for case in cases:
                name = CASES[case][1]
                table = pd.read_parquet(data / f"{name}.parquet") if name else generated_text(30_000)
                table = table.drop(columns="duration", errors="ignore")
                results = pd.DataFrame(
                    [one_seed(case, table, seed, seed == seeds[0], operator) for seed in seeds], seeds
                )
                shown = pd.concat([results, results.agg(["mean", "sem"])]).T.to_string(float_format="{:.4g}".format)
                print(f"\n{case}\n{shown}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=lambda path: Path(path).resolve())
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--operator", default="auto")
    parser.add_argument("--as-owner", action="store_true", help="only fit table.csv, so that its memory shows")
    arguments = parser.parse_args()
    if arguments.as_owner:
        owners_fit(arguments.cases[0], "table.csv")
    else:
        main(arguments.data, arguments.cases, arguments.seeds, arguments.operator)
