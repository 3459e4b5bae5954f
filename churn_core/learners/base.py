"""What dechurn needs to know of a learner's library. A subclass overrides only what its library does otherwise."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from churn_core.learners.accepted import Accepts, declared_by_tags
from churn_core.learners.constraints import Constraints
from churn_core.learners.fitting import fit_estimator, fit_predictor
from churn_core.learners.matrix import Translation
from churn_core.learners.rows import Rows, Validation
from churn_core.learners.solver import Solver
from churn_core.learners.trees import Tree
from churn_core.runtime.predictors import Predictor
from churn_core.runtime.specs import ColumnSpec
from churn_core.runtime.wrappers import libraries_of

LIGHTER = 4  # a light learner has this many times fewer rounds
COLUMN_SHARE = 0.75  # of those that a tree may otherwise use, in a randomized fit
FASTEST_RATE, FEWEST_ROUNDS = 0.5, 10
# The modules of scikit-learn whose classifiers take a predicted label from `classes_`, and not from an encoder.
_PREDICT_FROM_CLASSES = tuple(
    f"sklearn.{name}" for name in ("linear_model", "svm", "tree", "ensemble._forest", "ensemble._gb", "ensemble._hist")
)


class Preset(NamedTuple):
    """What a name in --learner stands for: estimators or, from a library that may not be installed, import paths."""

    regressor: Any  # None if it only classifies
    classifier: Any


@dataclass(frozen=True)
class Unknown:
    """Something about how a model was trained that its saved form does not tell.

    Any of the hyper-parameters in `answered_by` supplies it. With none listed, any hyper-parameter does.
    """

    what: str
    remedy: str
    answered_by: tuple[str, ...] = ()
    by_row_weights: bool = False  # whether --weight supplies it too


class Adapter:
    """The adapter for any estimator that follows scikit-learn's conventions, and the base of all others."""

    module: ClassVar[str] = ""  # the name under which the library is imported
    presets: ClassVar[Mapping[str, Preset]] = {}
    seed_parameter: ClassVar[str] = "random_state"
    threads_parameter: ClassVar[str] = "n_jobs"
    boosts: ClassVar[bool] = False  # whether it fits by gradient boosting, whose chains have rules of their own
    is_booster: ClassVar[bool] = False  # whether it always gets named columns, with text as native categories
    refused_in_names: ClassVar[str] = ""  # the characters that a column's name may not have
    has_fast_solver: ClassVar[bool] = False
    trains_on_dask: ClassVar[bool] = False

    def owns(self, model: Any) -> bool:
        """Say whether a learner or a fitted model is this adapter's."""
        return self.module in libraries_of(model)

    def is_stock_booster(self, learner: Any) -> bool:
        """Say whether a learner is one of a booster library's own classes, and not a subclass with a user's code."""
        return self.is_booster and type(learner).__module__.partition(".")[0] == self.module

    # The input that it takes

    def accepts(self, learner: Any, nested: bool) -> Accepts | None:
        """Declare what it takes in a column; None if that cannot be known, as for the user's own code.

        A `nested` learner is within a search or another wrapper, where `fit_arguments` cannot adjust it.
        """
        return declared_by_tags(learner)

    def training_specs(self, learner: Any, specs: Mapping[str, ColumnSpec]) -> dict[str, ColumnSpec]:
        """Replace the usual specs for numbers and categories with those that it trains on."""
        return dict(specs)

    # Cloning

    def clone(self, learner: Any, **params: Any) -> Any:
        """Return an unfitted copy with these parameters."""
        return clone(learner).set_params(**params)

    def recorded_defaults(self) -> Mapping[str, Any]:
        """Return the defaults that a model's file records though nobody set them, and its estimator does not name."""
        return {}

    def quiet(self, learner: Any) -> dict[str, Any]:
        """Return the parameters that turn off its log and its scratch files."""
        return {"verbose": False} if learner.get_params(deep=False).get("verbose") else {}

    def seed(self, learner: Any, seed: int) -> dict[str, Any]:
        """Return the parameters that set its seed, unless its owner has."""
        params = learner.get_params(deep=False)
        return {self.seed_parameter: seed} if params.get(self.seed_parameter, 0) is None else {}

    def one_thread(self, learner: Any) -> dict[str, Any]:
        """Return the parameters that keep it to one core, for chains and folds, which run side by side."""
        # Outside scikit-learn, None may mean all cores.
        name, usual = self.threads_parameter, None if type(learner).__module__.startswith("sklearn.") else 1
        return {} if learner.get_params(deep=False).get(name, usual) == usual else {name: 1}

    def default_threads(self, learner: Any) -> AbstractContextManager[None]:
        """Return a block within which its fit keeps to `usable_cores()`, unless its owner has set a thread count.

        The fitted model must not keep this machine's count. A library that follows OpenMP's limit needs nothing.
        """
        return nullcontext()

    def light(self, learner: Any, many_classes: bool = False) -> dict[str, Any]:
        """Return the parameters of a rougher and quicker fit, for models that are only averaged."""
        return {}

    def randomized(self, learner: Any) -> dict[str, Any]:
        """Return the parameters that make fits differ more from each other, so that their mean gains more."""
        return {}

    # Fitting and merging

    def fit(self, learner: Any, rows: Rows, targets: np.ndarray, seed: int) -> Predictor:
        """Fit a copy of the learner to target scores."""
        return fit_predictor(learner, rows, targets, seed)

    def fit_arguments(self, learner: Any, X: Any, y: np.ndarray, validation: Validation | None) -> dict[str, Any]:
        """Return the keywords for its `fit`. It may also adjust the learner to the table."""
        return {}

    def keeping_bins(
        self, learner: Any, arguments: dict[str, Any], keep: Callable[[Any], None]
    ) -> AbstractContextManager[None]:
        """Return a context in which `learner.fit(X, y, **arguments)` passes its binned table to `keep`."""
        return nullcontext()

    def fit_on_dask(self, client: Any, learner: Any, template: Any, X: Any, y: Any, weights: Any) -> Any:
        """Fit Dask collections of rows, class codes and weights. Return a copy of the `template` with that fit."""
        raise NotImplementedError

    def stops_early(self, learner: Any) -> bool:
        """Say whether it needs validation rows."""
        return False

    def gives_margins(self, learner: Any) -> bool:
        """Say whether its `predict_proba` gives margins in place of probabilities."""
        return False

    def objective(self, learner: Any) -> Any:
        """Return the user's own loss, if it has one."""
        return None

    def weighs_in_objective(self, learner: Any) -> bool:
        """Say whether that loss takes sample weights."""
        return True

    def solver(self, learner: Any, rows: Rows, standardized: bool) -> Solver:
        """Return the fastest solver for a chain's steps that gives the results of `fit`."""
        return Solver(learner, rows)

    def merge(self, old: Predictor, fresh: Predictor, by: Translation, share: float) -> Predictor | None:
        """Make one predictor of bounded size that is `share` of `old` and the rest `fresh`; None if it cannot."""
        return None

    # Projection onto one model. A library of boosted trees has `trees` and the methods after it.

    def trees(self, model: Any) -> list[list[Tree]] | None:
        """Return a fitted model's trees for each output; None if it is not a sum of ordinary trees."""
        return None

    def with_trees(self, model: Any, trees: Sequence[Sequence[Tree]]) -> Any:
        """Return a classifier that takes a fitted model's input, and whose log-odds are the sums of these trees."""
        raise NotImplementedError

    def reach(self, model: Any, trees: Sequence[Tree], X: Any) -> list[np.ndarray]:
        """Return, for each tree, the node at which each row of a fitted model's input ends."""
        raise NotImplementedError

    def regressor(self, model: Any, rounds: int, rate: float) -> Any:
        """Return an unfitted regressor that grows trees of a fitted model's shape, under its constraints."""
        raise NotImplementedError

    def fit_regressor(self, regressor: Any, rows: Rows, targets: np.ndarray, weights: np.ndarray) -> Any:
        """Fit such a regressor. A projection fits many to the same rows, so a library may bin them once."""
        return fit_estimator(regressor, rows.X, targets, weights, rows.plain_seed)

    def constraints(self, model: Any, names: Sequence[Any]) -> Constraints:
        """Return what every tree must obey. `names` are those of the model's input columns."""
        return Constraints()

    def distilled(self, model: Any, X: Any, probabilities: np.ndarray, weights: np.ndarray, start: Any) -> Any:
        """Fit a classifier like a fitted model, and at most twice its size, to probabilities. See `distils`.

        `start` is None, or the champion's estimator, which has the same input and classes.
        """
        raise NotImplementedError

    def distils(self, model: Any) -> bool:
        """Say whether a model whose trees cannot be reused is followed by a `distilled` one."""
        return False

    # Adopting a fitted model

    def load(self, path: Path, start: bytes) -> Any:
        """Load a file that begins with `start`, if it is in the library's own format; else return None."""
        return None

    def as_estimator(self, model: Any) -> Any:
        """Give a fitted model scikit-learn's methods, if it lacks them."""
        return model

    def names(self, model: Any) -> tuple[list[str], int]:
        """Return a fitted model's names for its columns, if it has any, and their number, or 0."""
        names = list(getattr(model, "feature_names_in_", ()))
        return names, getattr(model, "n_features_in_", len(names))

    def specs(self, model: Any, columns: Sequence[str], sample: pd.DataFrame | None) -> dict[str, ColumnSpec]:
        """Return what a fitted model knows of its columns. A `sample` has them as the user gave them."""
        return {}

    def learner_of(self, model: Any, columns: Sequence[str]) -> tuple[Any, int | None]:
        """Return the unfitted learner that made a model, and the round at which that stopped early, if it did."""
        return self.clone(model), None

    def unknowns(self, model: Any, rarest_share: float | None) -> list[Unknown]:
        """List what `learner_of` cannot recover. `rarest_share` is that of the table's rarest class, if known."""
        return []

    # Storing a fitted model. By default it is pickled.

    def native(self, model: Any) -> Any:
        """Return what predicts as a fitted estimator does, from the part of it that `save` can write."""
        return model

    def bare(self, model: Any, rounds: int = 0) -> Any:
        """Return the object that `save` writes, cut to the `rounds` that it predicts with, unless those are 0."""
        return model

    def as_step(self, model: Any, classes: np.ndarray | None) -> Any:
        """Make a `bare` model fit to end a Pipeline: a classifier of these `classes`, or else a regressor."""
        return model

    def labelled(self, model: Any, classes: np.ndarray) -> Any:
        """Return a copy of a classifier that predicts these `classes` in place of codes; itself if it cannot."""
        if not type(model).__module__.startswith(_PREDICT_FROM_CLASSES) or "classes_" not in vars(model):
            return model
        (model := copy(model)).classes_ = classes
        return model

    def contributions(self, model: Any, X: Any) -> np.ndarray | None:
        """Return a `bare` model's own SHAP values, with the bias last for each output; None if it has none."""
        return None

    def save_onnx(self, model: Any, width: int, path: Path) -> None:
        """Write a `bare` booster for ONNX Runtime, with one input tensor of this `width`."""
        raise NotImplementedError(f"there is none for {self.module}")

    def save(self, model: Any, stem: Path) -> tuple[Path, str] | None:
        """Write the library's own file. Return its path, and its key in `runtime.manifest.FILE_LOADERS`."""
        return None


def continued(rounds: int, recorded: int, names: tuple[str, ...]) -> list[Unknown]:
    """Report a booster that has more rounds than its parameters say."""
    what = f"it has {rounds} rounds but records {recorded}, so it was continued from an earlier model"
    remedy = f"Say how many rounds a fresh fit gets: --param {names[0]}={rounds}."
    return [Unknown(what, remedy, names)] if rounds > recorded else []


def fewer_rounds(rounds: int, rate: float, many_classes: bool) -> tuple[int, float]:
    """Return fewer rounds, and a higher learning rate that goes as far in them.

    With many classes it goes less far, since a high rate makes such a fit diverge.
    """
    factor = float(np.clip(min(rounds / FEWEST_ROUNDS, FASTEST_RATE / rate), 1, max(LIGHTER, 0.3 / rate)))
    return round(rounds / factor), rate * factor ** (0.75 if many_classes else 1)
