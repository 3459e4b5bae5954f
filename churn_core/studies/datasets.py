"""The paper's three data sets, and its Table 3."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from sklearn.datasets import fetch_openml

from churn_core.config import home
from churn_core.errors import DechurnError, InputError
from churn_core.tables.reading import read_table
from churn_core.tables.schema import require_columns

VALIDATION_ROWS = 1_000
MOST_TEST_ROWS = 45_402


@dataclass(frozen=True)
class Protocol:
    """The sizes of T_A and T_B, from the paper's Table 2, and where OpenML keeps the data."""

    first_rows: int
    later_rows: int
    later_features: int  # the number of features that T_B has and T_A lacks
    openml: str
    positive_from: float  # in OpenML's data, a target of this value or more is the positive class


DATASETS = {
    "nomao": Protocol(4_000, 5_000, 5, "nomao", 2),
    "news_popularity": Protocol(8_000, 10_000, 3, "OnlineNewsPopularity", 1_400),
    "twitter_buzz": Protocol(4_000, 5_000, 7, "Buzzinsocialmedia_Twitter", 500),
}

# Milani Fard et al., Table 3. For baseline, rcp and mcmc in turn: WLR, churn ratio, and accuracy (%) of V1 and V2.
_TABLE_3 = {
    ("nomao", "ridge"): ((1.24, 1, 93.1, 93.4), (1.40, 0.54, 93.1, 93.4), (1.31, 0.54, 93.2, 93.4)),
    ("nomao", "forest"): ((1.02, 1, 94.8, 94.8), (1.13, 0.83, 94.8, 95.0), (1.09, 0.83, 94.9, 95.0)),
    ("nomao", "svm"): ((1.70, 1, 94.6, 95.1), (2.51, 0.75, 94.6, 95.2), (2.32, 0.69, 94.8, 95.3)),
    ("news_popularity", "ridge"): ((0.95, 1, 65.1, 65.0), (0.94, 0.75, 65.1, 65.0), (1.04, 0.78, 65.0, 65.1)),
    ("news_popularity", "forest"): ((1.07, 1, 64.5, 65.1), (1.02, 0.69, 64.5, 64.7), (1.10, 0.67, 64.3, 64.8)),
    ("news_popularity", "svm"): ((1.17, 1, 64.9, 65.4), (1.26, 0.77, 64.9, 65.4), (1.24, 0.86, 64.8, 65.4)),
    ("twitter_buzz", "ridge"): ((1.71, 1, 89.7, 89.9), (3.54, 0.85, 89.7, 90.0), (1.53, 0.65, 90.1, 90.2)),
    ("twitter_buzz", "forest"): ((1.35, 1, 96.2, 96.4), (1.15, 0.86, 96.2, 96.3), (1.15, 0.77, 96.3, 96.3)),
    ("twitter_buzz", "svm"): ((1.35, 1, 96.0, 96.1), (1.77, 0.70, 96.0, 96.1), (1.55, 0.70, 96.1, 96.2)),
}
PAPER = {
    (*case, method): {"wlr": wlr, "churn_ratio": ratio, "accuracy_v1": v1 / 100, "accuracy_v2": v2 / 100}
    for case, rows in _TABLE_3.items()
    for method, (wlr, ratio, v1, v2) in zip(("baseline", "rcp", "mcmc"), rows, strict=True)
}


def load_dataset(name: str, folder: str | None) -> pd.DataFrame:
    """Load a data set's numeric features and a `label` of 0 or 1, from `folder` or else from OpenML."""
    table = _from_folder(name, Path(folder)) if folder else _from_openml(DATASETS[name])
    least = DATASETS[name].later_rows + 2 * VALIDATION_ROWS
    if len(table) < least or table["label"].nunique() != 2:
        raise InputError(
            f"This copy of {name} does not suit the protocol.", f"It needs two classes and {least:,} rows."
        )
    # Chains draw features by the order of their names, and these keep the published order.
    features = table.select_dtypes("float")
    return features.set_axis([f"x{n:03}" for n in range(features.shape[1])], axis=1).assign(
        label=pd.factorize(table["label"], sort=True)[0]
    )


def _from_folder(name: str, folder: Path) -> pd.DataFrame:
    if not (found := sorted(folder.glob(f"{name}.*"))):
        raise InputError(f"{folder} has no {name}.parquet.", 'Put it there, with its classes in a column "label".')
    table = read_table(found[0], verbatim=["label"])
    require_columns(table.frame, [("the benchmark", "label")], table.name)
    return table.frame.dropna(subset="label")


def _from_openml(protocol: Protocol) -> pd.DataFrame:
    try:
        fetched = fetch_openml(protocol.openml, version=1, as_frame=True, data_home=home() / "openml", n_retries=1)
    except (OSError, ValueError) as error:
        raise DechurnError(
            f"Cannot fetch {protocol.openml} from OpenML: {error}", "Check the network, or pass --data-dir."
        ) from error
    features = fetched.data.select_dtypes("number").drop(columns="timedelta", errors="ignore").astype(float)
    return features.assign(label=(fetched.target.astype(float) >= protocol.positive_from).astype(int))
