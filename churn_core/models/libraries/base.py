"""What dechurn needs to know of a learner's library. This one stands for scikit-learn's conventions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import clone

from churn_core.models.intake import Categories, Form

LIGHTER = 4  # a light learner has this many times fewer rounds
FASTEST_RATE, FEWEST_ROUNDS = 0.5, 10


@dataclass(frozen=True, eq=False)
class Validation:
    """Training rows that a learner stops early on."""

    X: Any
    y: np.ndarray
    weights: np.ndarray | None


@dataclass(frozen=True)
class Unknown:
    """Something about how a model was trained that its saved form does not tell.

    Any of the hyper-parameters in `answered_by` supplies it. With none listed, any hyper-parameter does.
    """

    what: str
    remedy: str
    answered_by: tuple[str, ...] = ()
    by_row_weights: bool = False  # whether --weight supplies it too


def continued(rounds: int, recorded: int, names: tuple[str, ...]) -> list[Unknown]:
    """For a booster that has more rounds than its parameters say."""
    what = f"it has {rounds} rounds but records {recorded}, so it was continued from an earlier model"
    return [Unknown(what, f"Say how many rounds a fresh fit gets: --param {names[0]}={rounds}.", names)] * (
        rounds > recorded
    )


class Library:
    module: ClassVar[str] = ""
    is_booster: ClassVar[bool] = False
    refused_in_names: ClassVar[str] = ""  # the characters that a column's name may not have

    def load(self, path: Path, head: bytes) -> Any:
        """The model in a file of the library's own format, which starts with `head`; else None."""
        return None

    def as_estimator(self, model: Any) -> Any:
        """A fitted model with scikit-learn's methods."""
        return model

    def names(self, model: Any) -> tuple[list[str], int]:
        """A fitted model's names for its columns, if it has any, and their number, or 0."""
        names = list(getattr(model, "feature_names_in_", ()))
        return names, getattr(model, "n_features_in_", len(names))

    def forms(self, model: Any, columns: Sequence[str], sample: pd.DataFrame | None) -> dict[str, Form]:
        """What a fitted model knows of its columns. A `sample` has them as given."""
        return {}

    def learner_of(self, model: Any, columns: Sequence[str]) -> tuple[Any, str]:
        """The learner that made a fitted model, and what a user should know of it."""
        return self.updated(model), ""

    def unknowns(self, model: Any, rarest_share: float | None) -> list[Unknown]:
        """What `learner_of` cannot recover. `rarest_share` is that of the rarest class in the table, if known."""
        return []

    def updated(self, learner: Any, **params: Any) -> Any:
        """An unfitted copy with these parameters."""
        return clone(learner).set_params(**params)

    def quiet(self, learner: Any) -> dict[str, Any]:
        """The parameters that keep its log and its scratch files away."""
        return {"verbose": False} if learner.get_params(deep=False).get("verbose") else {}

    def seed(self, learner: Any, seed: int) -> dict[str, Any]:
        params = learner.get_params(deep=False)
        return {"random_state": seed} if params.get("random_state", 0) is None else {}

    def one_thread(self, learner: Any) -> dict[str, Any]:
        """Outside scikit-learn, n_jobs=None may mean all cores."""
        usual = None if type(learner).__module__.startswith("sklearn.") else 1
        return {} if learner.get_params(deep=False).get("n_jobs", usual) == usual else {"n_jobs": 1}

    def light(self, learner: Any) -> dict[str, Any]:
        """The parameters of a rougher and quicker fit, for models that are only averaged."""
        return {}

    def training_forms(self, learner: Any, forms: Mapping[str, Form]) -> dict[str, Form]:
        """The forms in which it trains on numbers and categories."""
        return dict(forms)

    def stops_early(self, learner: Any) -> bool:
        """Whether it needs validation rows."""
        return False

    def gives_margins(self, learner: Any) -> bool:
        """Whether its `predict_proba` only pretends."""
        return False

    def objective(self, learner: Any) -> Any:
        """The user's own loss, if it has one."""
        return None

    def weighs_in_objective(self, learner: Any) -> bool:
        """Whether that loss takes sample weights."""
        return True

    def fit_arguments(self, learner: Any, X: Any, y: np.ndarray, validation: Validation | None) -> dict[str, Any]:
        """For its `fit`. It may adjust the learner to the table."""
        return {}


def fewer_rounds(rounds: int, rate: float) -> tuple[int, float]:
    """Longer steps that go nearly as far."""
    factor = float(np.clip(min(rounds / FEWEST_ROUNDS, FASTEST_RATE / rate), 1, max(LIGHTER, 0.3 / rate)))
    return round(rounds / factor), rate * factor**0.75


def categories_in(cells: pd.Series) -> Categories:
    """Those that `astype("category")` would give."""
    found = pd.Categorical(cells).categories
    return Categories(found.astype(np.int64) if found.dtype.kind == "f" and not (found % 1).any() else found)
