"""The method as a scikit-learn estimator."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from churn_core.errors import InputError, listed
from churn_core.learners import adapter_for
from churn_core.learners.fitting import LearnerFailed, estimators_of, require_weights
from churn_core.learners.presets import is_own
from churn_core.legacy.estimators import upgraded_state
from churn_core.method.build import build
from churn_core.method.perturbation import Perturbation
from churn_core.method.policy import Policy
from churn_core.method.recipe import Recipe, chain_numbers, learner_for, length_for, none_given, operator_for
from churn_core.models.adoption import Hints, loaded_columns, names_of, output_of, wrap
from churn_core.models.anchors import inherited_conventions
from churn_core.models.formats import MODEL_FORMAT, check_format
from churn_core.models.renaming import renamed
from churn_core.report.wording import in_words
from churn_core.runtime.arrow_frames import from_arrow
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.conventions import Conventions
from churn_core.runtime.decision import Cutoff
from churn_core.runtime.external import ExternalModel
from churn_core.runtime.input_schema import InputSchema
from churn_core.runtime.model import Model
from churn_core.runtime.names import class_codes
from churn_core.tables.arguments import as_dataset, column_names, with_features
from churn_core.tables.fingerprints import RowFilter
from churn_core.tables.schema import missing_columns
from churn_core.thread_pools import within_cores


class StableClassifier(ClassifierMixin, BaseEstimator):
    """A classifier whose predictions change little from one version to the next.

    Give it the previous version as its `anchor`, and `fit` trains a new model that stays close to that one. Without an
    anchor, `fit` trains a first version by the method of "Launch and Iterate" (Milani Fard et al., 2016). It runs
    chains, which are series of anchored fits to random parts of the data, and anchors the model on their result. The
    paper calls that first version `A*`, and its successor `B*`.

    It takes arrays, or raw DataFrames with text, dates and missing values.

    Parameters
    ----------
    estimator : estimator or str, default=None
        The learner: a regressor, a classifier, a Pipeline, or a preset's name such as "lightgbm". None means `Ridge()`.
        A classifier, a Pipeline or a booster gets X as it is, if it can take that. Any other learner gets
        standardized numbers and one-hot categories.
    operator : {"rcp", "diplopia", "distill", "carry", "deadband", "projected", "auto", "ensemble", "none"}, optional
        The method of anchoring. "auto" chooses a method and its strength, on training rows that the anchor has not
        seen, and "none" is an ordinary fit. None means the paper's method: "rcp" for a regressor and "diplopia" for a
        classifier. For a classifier that Diplopia cannot train, it means "auto".
    alpha : float in [0, 1], default=None
        How strongly the model is pulled toward the anchor. None means 0.5, or 0.6 for carry and 0.4 for the deadband.
    epsilon : float, default=None
        How strongly a row that the anchor gets wrong is pulled toward its label. For RCP it is in [0, 1], and None
        means 0.5. For Diplopia it is in [0, 0.5], and None means 0.25.
    band : float, default=None
        How far a row's log-odds may be from the new fit's before the row moves. Setting it chooses the deadband if
        `operator` is None. None means 0.3.
    anchor : fitted estimator, default=None
        The previous version. Wrap it in `FrozenEstimator`, or `clone` forgets its fit.
    anchor_columns : sequence of int or str, default=None
        The columns of X that the anchor reads, in its order, if it was fitted on an array of other columns.
    drop : sequence of int or str, default=None
        Columns of X to leave out of this version. The anchor still sees them.
    threshold, flag_rate : float in (0, 1), default=None
        For two classes: predict `positive` from this probability up, or for this share of rows. With neither, it
        takes the cut-off of an anchor that is a StableClassifier, and otherwise the likelier class.
    positive : label, default=None
        The flagged class. None is the anchor's; or 1, True or "yes"; or else the rarer class. A cut-off needs it
        to be named unless that class is under 45% of the rows, and the cut-off under one half.
    metric : {"accuracy", "balanced-accuracy", "cost", "log-loss", "auc"}, default=None
        What "auto" judges by. None follows the learner's class weights; without any, it is cost if there is a
        cut-off, and else accuracy.
    max_churn : float, default=None
        For "auto": take the best setting that changes at most this share of predictions.
    time_ordered : bool, default=False
        For "auto": the rows are oldest first, so validate on the last ones and back off under drift.
    chains : int, default=None
        How many chains to run when there is no anchor. None means 40, and 0 gives an ordinary fit.
    steps : int or "auto", default=None
        Fits in each chain. "auto" stops a chain once its scores have settled, and uses fewer trees in each fit.
        None is 30 for `Ridge` and an RBF `SVR`, and else "auto".
    ship : {"consensus", "first"}, default="consensus"
        Whether a first version is anchored on the mean of all chains, or on the first chain as in the paper.
    keep_rows : float in (0, 1], default=0.8
        The share of rows that each step of a chain trains on.
    drop_features : int or (int, int), default=None
        How many features each step of a chain drops. None is 3 to 7, fewer for narrow tables.
    n_jobs : int, default=None
        Chains to run at once; -1 is one a core. The result does not depend on it.
    random_state : int, RandomState or None, default=0
        Seeds the chains, and the learner unless it has its own seed.

    Attributes
    ----------
    model_ : Classifier
        The columns, preprocessing and fitted learner. Under carry-over or the deadband, part of the anchor too.
    estimator_ : estimator or tuple of estimators
        The fitted learner; one for each class if it has a single output. Absent after carry-over or the deadband.
    operator_ : Operator
        The operator and strength that were used.
    choice_ : Choice or None
        Under "auto" with an anchor: the settings that were tried, and why one was chosen.
    cutoff_ : Cutoff or None
        The `positive` class, and the `threshold` from which it is predicted.
    rows_ : RowFilter
        Hashes of the rows that it, or an earlier version that is part of it, trained on. A successor under "auto" uses
        them to find rows that this model has not seen.
    traces_ : list of Trace
        Each chain's churn and accuracy by step, on the training rows.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of columns in X.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if X had any.

    Notes
    -----
    It passes scikit-learn's estimator checks. With an anchor, two do not apply. An anchor has its own columns and
    classes, so `fit` refuses data that lacks them. And under carry-over, calibration counts a row with a weight of 2
    as one observation, so the probabilities differ from those of a fit to two such rows.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> v1 = StableClassifier(Ridge(), chains=4, steps=5).fit(X.iloc[:300, :25], y[:300])
    >>> v2 = StableClassifier(Ridge(), anchor=FrozenEstimator(v1)).fit(X[:400], y[:400])
    >>> bool((v1.predict(X[400:]) != v2.predict(X[400:])).mean() < 0.05)
    True
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        operator: str | None = None,
        alpha: float | None = None,
        epsilon: float | None = None,
        band: float | None = None,
        anchor: Any = None,
        anchor_columns: Sequence[int | str] | None = None,
        drop: Sequence[int | str] | None = None,
        threshold: float | None = None,
        flag_rate: float | None = None,
        positive: Any = None,
        metric: str | None = None,
        max_churn: float | None = None,
        time_ordered: bool = False,
        chains: int | None = None,
        steps: int | str | None = None,
        ship: str = "consensus",
        keep_rows: float = 0.8,
        drop_features: int | tuple[int, int] | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.operator = operator
        self.alpha = alpha
        self.epsilon = epsilon
        self.band = band
        self.anchor = anchor
        self.anchor_columns = anchor_columns
        self.drop = drop
        self.threshold = threshold
        self.flag_rate = flag_rate
        self.positive = positive
        self.metric = metric
        self.max_churn = max_churn
        self.time_ordered = time_ordered
        self.chains = chains
        self.steps = steps
        self.ship = ship
        self.keep_rows = keep_rows
        self.drop_features = drop_features
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "StableClassifier":
        """Train a first version, or the next one if there is an anchor.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            It may have text, dates and missing values, and must hold the anchor's columns.
        y : array-like of shape (n_rows,)
            The classes.
        sample_weight : array-like of shape (n_rows,), optional
            Row weights, which multiply the operator's own.

        Returns
        -------
        StableClassifier
            This estimator, fitted.

        Raises
        ------
        InputError
            If a setting does not suit the learner, or the anchor's columns or classes are not those of the data.
        """
        recipe, frame = self._recipe(), self._table(X, reset=True)
        if sample_weight is not None:
            require_weights(recipe.learner, "sample_weight")
        dataset = as_dataset(frame, y, sample_weight)
        anchor, seen = self._anchor(frame, dataset.classes)
        dropped = column_names(() if self.drop is None else self.drop, frame)
        dataset = with_features(dataset, dropped, anchor.schema if anchor else {}, inherited_conventions(anchor))
        previous = anchor.rule.cutoff if anchor and len(dataset.classes) == 2 else None
        positive = previous.positive if previous and self.positive is None else self.positive
        policy = Policy(positive, self.threshold, self.flag_rate, self.metric).settled(dataset, previous)[0]
        policy = policy.following(recipe.learner, dataset, recipe.input_schema)
        inherits = self.threshold is None and self.flag_rate is None
        recipe = replace(recipe, policy=policy, own_cutoff_wins=inherits and not recipe.operator.anchors)
        unseen = seen.unseen(dataset.frame) if seen and (recipe.operator.tunes or policy.flag_rate) else None
        try:
            with within_cores():
                ordered = dataset.in_time_order() if self.time_ordered else dataset
                candidate = build(ordered, recipe, anchor, unseen=unseen)
        except LearnerFailed as failure:
            raise failure.original from None

        rows = RowFilter.of(dataset.frame, dataset.features, dataset.conventions)
        self.rows_ = rows.including(seen) if seen and candidate.keeps_champion else rows
        self.model_, self.operator_, choice = candidate.model, candidate.operator, candidate.choice
        self.choice_ = choice and replace(choice, finding=in_words(choice.finding))
        self.classes_, self.traces_ = dataset.classes, candidate.chains.traces
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict each row's class, at the cut-off if there is one.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            A DataFrame's columns are found by name, and extra ones are ignored.

        Returns
        -------
        ndarray of shape (n_rows,)
            The class labels.

        Raises
        ------
        InputError
            If X lacks one of the model's columns, or has a value that cannot be read.
        """
        frame = self._table(X, reset=False)
        return self.model_.predict(frame)

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each row, from about −1 to 1.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            A DataFrame's columns are found by name, and extra ones are ignored.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            For two classes, the second one's score, with the cut-off at 0.

        Raises
        ------
        InputError
            If X lacks one of the model's columns, or has a value that cannot be read.
        """
        frame = self._table(X, reset=False)
        scores = self.model_.scores(frame)
        return (scores[:, 1] - scores[:, 0]) / 2 if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate probabilities: on the learner's own scale if it has any, and otherwise calibrated.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
            A DataFrame's columns are found by name, and extra ones are ignored.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of `classes_`.

        Raises
        ------
        InputError
            If X lacks one of the model's columns, or has a value that cannot be read.
        """
        frame = self._table(X, reset=False)
        return self.model_.probabilities(frame)

    @property
    def cutoff_(self) -> Cutoff | None:
        return self.model_.cutoff

    @property
    def estimator_(self) -> Any:
        if not isinstance(self.model_, Model) or not (fitted := estimators_of(self.model_.predictor)):
            raise AttributeError("After carry-over or the deadband there is no single estimator_.")
        return fitted[0] if len(fitted) == 1 else fitted

    def unfitted_learner(self) -> Any:
        """Return the learner that `estimator` stands for, unfitted."""
        if isinstance(self.estimator, str):
            return learner_for(self.estimator, [self.operator])
        return Ridge() if self.estimator is None else self.estimator

    def _recipe(self) -> Recipe:
        learner, state = self.unfitted_learner(), self.random_state
        operator = operator_for(learner, self.operator, self.alpha, self.epsilon, self.band)
        if self.ship not in ("consensus", "first"):
            raise InputError(f"ship is {self.ship!r}.", 'Use "consensus" or "first".')
        chains, steps = 0 if self.chains is None else self.chains, 1 if self.steps in ("auto", None) else self.steps
        for name, value, least in (("chains", chains, 0), ("steps", steps, 1)):
            if not isinstance(value, Integral) or value < least:
                raise InputError(f"{name} is {value!r}.", f"Use a whole number, at least {least}.")
        launch = self.anchor is None and operator.anchors
        numbers = chain_numbers(self.chains if launch else 0, operator, launch, learner)
        return Recipe(
            learner,
            operator,
            operator_is_default=none_given(self.operator, self.alpha, self.epsilon, self.band),
            seed=int(state if isinstance(state, Integral) else check_random_state(state).randint(2**31)),
            chains=numbers,
            length=length_for(learner, self.steps, len(numbers) * (self.ship == "consensus")),
            perturbation=Perturbation(self.keep_rows, self.drop_features),
            first_only=self.ship == "first",
            max_churn=self.max_churn,
            workers=effective_n_jobs(self.n_jobs),
            input_schema=None if isinstance(self.estimator, str) and not is_own(self.estimator) else InputSchema(),
        )

    def _table(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """X with named columns. An array's columns are taken in the order that `fit` saw."""
        if not reset:
            check_is_fitted(self)
        X = from_arrow(X)
        if hasattr(X, "to_pandas"):  # a frame that has no Arrow interface, such as an older Polars'
            X = X.to_pandas()
        named = isinstance(X, pd.DataFrame) and any(isinstance(name, str) for name in X.columns)
        if named and not reset and hasattr(self, "feature_names_in_"):
            return X
        if isinstance(X, pd.DataFrame):
            if X.empty or X.columns.has_duplicates:
                raise InputError("X is empty or repeats a column name.", "Pass rows with unique columns.")
            X = X.rename(columns=str) if named else X
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            X = validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
        return pd.DataFrame(X, copy=False).reset_index(drop=True).set_axis(self.column_names(), axis=1)

    def _anchor(self, frame: pd.DataFrame, classes: np.ndarray) -> tuple[Classifier | None, RowFilter | None]:
        """Return the anchor and its record of its rows, under the names that the columns have in `frame`."""
        previous = self.anchor.estimator if isinstance(self.anchor, FrozenEstimator) else self.anchor
        if previous is None:
            return None, None
        anchor, seen = (previous, None) if isinstance(previous, Classifier) else self._wrap(previous, frame, classes)
        if missing := missing_columns(anchor.columns, frame.columns):
            raise InputError(
                f"The anchor reads {listed(missing)}, which X lacks.",
                "Keep those columns in X, and name them in drop to leave them out of the new model.",
            )
        if (class_codes(classes, anchor.classes) < 0).all():
            raise InputError(
                f"The labels {listed(classes)} match none of the anchor's, {listed(anchor.classes)}.",
                "Spell the classes as the anchor does.",
            )
        return anchor, seen

    def _wrap(self, previous: Any, frame: pd.DataFrame, classes: np.ndarray) -> tuple[Classifier, RowFilter | None]:
        try:
            if isinstance(previous, BaseEstimator):
                check_is_fitted(previous)
        except NotFittedError as error:
            raise InputError(
                "The anchor is not fitted; cloning, as in a grid search, forgets a fit.",
                "Pass anchor=FrozenEstimator(fitted_model).",
            ) from error
        columns, width = names_of(previous)
        by_name = bool(columns) and hasattr(self, "feature_names_in_")
        if not by_name:
            columns = column_names(frame.columns if self.anchor_columns is None else self.anchor_columns, frame)
            if width and len(columns) != width:
                raise InputError(
                    f"The anchor reads {width} columns by position, not {len(columns)}.",
                    "Say which with anchor_columns, or fit both versions on DataFrames.",
                )
        if isinstance(previous, StableClassifier):
            if by_name or columns == previous.column_names():
                return previous.model_, previous.rows_
            names = dict(zip(previous.column_names(), columns, strict=True))
            return renamed(previous.model_, names), previous.rows_.renamed(names)
        if by_name and adapter_for(previous).is_booster and output_of(previous) != "scores":
            named = () if hasattr(previous, "classes_") else tuple(map(str, classes))
            return wrap(previous, Hints(tuple(frame), named, sample=frame)), None
        known, kinds = np.asarray(getattr(previous, "classes_", classes)), dict.fromkeys(columns)
        schema = loaded_columns(previous, columns, takes_array=not by_name)
        return ExternalModel(previous, kinds, known, output_of(previous), schema, conventions=Conventions()), None

    def column_names(self) -> list[str]:
        """Return the names that its model has for the columns of X: x0, x1 and so on for an array."""
        return list(getattr(self, "feature_names_in_", [f"x{n}" for n in range(self.n_features_in_)]))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Keep the anchor, but not the anchor's anchor: a saved version must not nest its ancestors."""
        state = dict(super().__getstate__(), _dechurn_format=MODEL_FORMAT)
        frozen = isinstance(self.anchor, FrozenEstimator)
        previous = self.anchor.estimator if frozen else self.anchor
        if isinstance(previous, StableClassifier):
            alone = object.__new__(type(previous))
            alone.__dict__.update(vars(previous), anchor=None, traces_=[])
            state["anchor"] = FrozenEstimator(alone) if frozen else alone
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format(stored := state.pop("_dechurn_format", 1), "This StableClassifier", MODEL_FORMAT)
        super().__setstate__(state if stored == MODEL_FORMAT else upgraded_state(state))
