"""A stand-in for contributions, for a model that has none: how a row's score depends on each of its values."""

import numpy as np
import pandas as pd
from scipy.special import logit

from churn_core.runtime.classifier import Classifier
from churn_core.runtime.columns import raw_name
from churn_core.runtime.ensembles import probabilities_for
from churn_core.runtime.names import match_columns

TINY = 1e-4  # a forest's probabilities of 0 and 1 would have infinite log-odds


def permutation_effects(
    model: Classifier, rows: pd.DataFrame, donors: pd.DataFrame, classes: np.ndarray, explained: np.ndarray
) -> pd.DataFrame:
    """Return, for each row and feature, the row's log-odds less their mean when that value comes from another row.

    `donors` has those other rows: one or more for each of `rows`, in whole rounds. `explained` is the position in
    `classes` of each row's class. Unlike contributions, a row's effects need not add up to its log-odds.
    """
    rounds = len(donors) // len(rows)
    repeated = rows.iloc[np.tile(np.arange(len(rows)), rounds)].reset_index(drop=True)
    donors = donors.reset_index(drop=True)

    def log_odds(frame: pd.DataFrame) -> np.ndarray:
        probabilities = np.nan_to_num(probabilities_for(model, frame, classes))
        own = probabilities[np.arange(len(frame)), np.resize(explained, len(frame))]
        return logit(np.clip(own, TINY, 1 - TINY))

    actual, effects = log_odds(rows), {}
    for name, column in match_columns(model.columns, rows.columns).items():
        replaced = {each: donors[each] for each in (column, raw_name(column)) if each in donors}
        effects[name] = actual - log_odds(repeated.assign(**replaced)).reshape(rounds, -1).mean(axis=0)
    return pd.DataFrame(effects)
