"""A registered version, as a Python caller uses it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from churn_core.deployments.arguments import with_index
from churn_core.errors import InputError
from churn_core.runtime.arrow_frames import from_arrow
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.columns import Rows
from churn_core.runtime.requests import rows_of

if TYPE_CHECKING:
    from churn_core.models.card import Card


@dataclass(frozen=True, eq=False, repr=False)
class LoadedVersion:
    """A registered version that is ready to predict, as `churn_core.load` returns it.

    It gives the same predictions as `dechurn predict` and MLflow's serving.

    Attributes
    ----------
    name : str
        The model's name in the registry.
    version : int or None
        The version's number. A candidate that waits for labels has none.
    model : Classifier
        The stored model.
    card : Card
        How it was trained.
    native : object
        A `lightgbm.Booster`, an `xgboost.Booster`, a CatBoost model or a scikit-learn estimator. An ensemble has none.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    feature_names_in_ : ndarray of shape (n_features,)
        The names of the columns that it reads.
    threshold : float or None
        The probability from which `predict` gives the flagged class, or None if there is no cut-off.
    grades : list of float
        The upper edges of its risk grades, if it has any.

    Examples
    --------
    >>> import churn_core
    >>> from sklearn.datasets import load_breast_cancer
    >>> frame = load_breast_cancer(as_frame=True).frame
    >>> first = churn_core.train(frame, target="target", model="inspected", chains=0)
    >>> champion = churn_core.load("inspected")
    >>> champion.version, champion.classes_.tolist(), len(champion.feature_names_in_)
    (1, [0, 1], 30)
    """

    name: str
    version: int | None
    model: Classifier
    card: "Card"

    @property
    def classes_(self) -> np.ndarray:
        """The class labels in sorted order, which is the order of `predict_proba`'s columns."""
        return np.sort(self.model.classes)

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(self.model.columns, dtype=object)

    @property
    def threshold(self) -> float | None:
        """The probability from which `predict` gives the flagged class, or None if there is no cut-off."""
        return self.model.cutoff.threshold if self.model.cutoff else None

    @property
    def grades(self) -> list[float]:
        return list(self.card.grades)

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the predicted class of each row, using the version's cut-off if it has one.

        Parameters
        ----------
        frame : DataFrame
            The rows, as a frame of pandas or any that Arrow can take, a dict of columns or a list of dicts.
            Columns are found by name, and extra ones are ignored.

        Returns
        -------
        ndarray of shape (n_rows,)
            The class labels.

        Raises
        ------
        InputError
            If the rows have no column names, or lack a column that the model reads.

        Examples
        --------
        >>> import churn_core
        >>> from sklearn.datasets import load_breast_cancer
        >>> frame = load_breast_cancer(as_frame=True).frame
        >>> first = churn_core.train(frame, target="target", model="classified", chains=0)
        >>> churn_core.load("classified").predict(frame[:3]).tolist()
        [0, 0, 0]
        """
        return self.model.predict(self._rows(frame))

    def predict_proba(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the class probabilities of each row.

        Parameters
        ----------
        frame : DataFrame
            The rows, as a frame of pandas or any that Arrow can take, a dict of columns or a list of dicts.
            Columns are found by name, and extra ones are ignored.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            The probabilities, with columns in the order of `classes_`.

        Raises
        ------
        InputError
            If the rows have no column names or lack a column that the model reads, or if the version was adopted
            without probabilities.

        Examples
        --------
        >>> import churn_core
        >>> from sklearn.datasets import load_breast_cancer
        >>> frame = load_breast_cancer(as_frame=True).frame
        >>> first = churn_core.train(frame, target="target", model="scored", chains=0)
        >>> churn_core.load("scored").predict_proba(frame[:3]).shape
        (3, 2)
        """
        return self.model.predict_proba(self._rows(frame))

    def predict_grade(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the risk grade of each row, from 1 for the lowest risk.

        Parameters
        ----------
        frame : DataFrame
            The rows, as for `predict`.

        Returns
        -------
        ndarray of shape (n_rows,)
            The grades. A probability that equals an edge is in the higher grade.

        Raises
        ------
        InputError
            If the rows lack a column that the model reads, or the version has no grades.

        Examples
        --------
        >>> import churn_core
        >>> from sklearn.datasets import load_breast_cancer
        >>> frame = load_breast_cancer(as_frame=True).frame
        >>> first = churn_core.train(frame, target="target", model="graded", grades=[0.3, 0.7], chains=0)
        >>> sorted(set(churn_core.load("graded").predict_grade(frame).tolist()))
        [1, 2, 3]
        """
        from churn_core.run.prediction import grades_of

        return grades_of(self.model, self.card, self.model.predict_with_probabilities(self._rows(frame))[1])

    @property
    def native(self) -> Any:
        """The model as its own library holds it, which takes `native_input`. An ensemble raises InputError."""
        from churn_core.exports.native import Native

        return Native.of(self.model).estimator

    def native_input(self, frame: pd.DataFrame) -> Any:
        """Return rows with the columns, names and category types that `native` takes.

        Parameters
        ----------
        frame : DataFrame
            The rows, as for `predict`.

        Returns
        -------
        DataFrame, Series or ndarray
            Whichever the model was trained on.

        Raises
        ------
        InputError
            If the rows lack a column that the model reads, or the version is an ensemble.

        Examples
        --------
        >>> import churn_core
        >>> from sklearn.datasets import load_breast_cancer
        >>> frame = load_breast_cancer(as_frame=True).frame
        >>> first = churn_core.train(frame, target="target", model="opened", learner="logistic", chains=0)
        >>> champion = churn_core.load("opened")
        >>> champion.native.predict_proba(champion.native_input(frame[:3])).shape
        (3, 2)
        """
        from churn_core.exports.native import Native

        return Native.of(self.model).input(self._rows(frame))

    def contributions(self, frame: pd.DataFrame, label: Any = None) -> pd.DataFrame:
        """Return each feature's part in each row's score: its SHAP value.

        Parameters
        ----------
        frame : DataFrame
            The rows, as for `predict`.
        label : optional
            The class to explain. The default is the flagged one of two classes, or else each row's predicted class.

        Returns
        -------
        DataFrame
            A column for each feature, and then "bias". With two classes, a row adds up to that class's log-odds.
            With more, it adds up to the library's own score for the class.

        Raises
        ------
        InputError
            If the rows lack a column that the model reads, or the version's kind of model has no contributions.

        Examples
        --------
        >>> import churn_core
        >>> from sklearn.datasets import load_breast_cancer
        >>> frame = load_breast_cancer(as_frame=True).frame
        >>> first = churn_core.train(frame, target="target", model="explained", learner="logistic", chains=0)
        >>> parts = churn_core.load("explained").contributions(frame[:3])
        >>> parts.shape, parts.columns[-1]
        ((3, 31), 'bias')
        """
        from churn_core.exports.contributions import contributions

        table = contributions(self.model, self.card, self._rows(frame), label)
        return table.set_axis(frame.index) if isinstance(frame, pd.DataFrame) else table

    def _rows(self, frame: pd.DataFrame) -> Rows:
        if isinstance(frame, dict | list):
            return rows_of(frame, self.model)
        if not isinstance(frame := from_arrow(frame), pd.DataFrame):
            raise InputError(
                f"{self.name} finds its columns by name, and a {type(frame).__name__} has none.",
                "Pass a DataFrame, such as pd.DataFrame(X, columns=model.feature_names_in_). Collect a lazy one first.",
            )
        return with_index(frame, lambda: self.model.columns)

    def __repr__(self) -> str:
        cutoff = self.model.cutoff
        flags = f", which flags {cutoff.positive} from {cutoff.threshold:g}" if cutoff else ""
        return f"<{self.name} {f'version {self.version}' if self.version else 'candidate'}{flags}>"
