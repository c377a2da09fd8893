"""XGBoost learns only the classes 0, 1, 2 and so on, so it is given numbers in place of class values."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.utils.metaestimators import available_if

from aner_db.errors import InputError
from aner_db.sklearn.containers import outermost_estimators_in
from aner_db.sklearn.inspection import is_from

_NUMBER_THEIR_OWN = ("sklearn.ensemble.", "sklearn.multiclass")


def classes_to_number(estimator: Any, y: np.ndarray | None) -> np.ndarray | None:
    """The sorted classes of `y`, if the estimator must be given places in them."""
    if y is None or y.ndim != 1 or not is_classifier(estimator) or not _reaches_xgboost(estimator):
        return None
    classes = np.unique(y)
    return None if classes.dtype.kind in "iu" and classes.tolist() == list(range(len(classes))) else classes


def _reaches_xgboost(part: Any) -> bool:
    if is_from(part, "xgboost"):
        return is_classifier(part)
    if type(part).__module__.startswith(_NUMBER_THEIR_OWN):
        return False
    return any(map(_reaches_xgboost, outermost_estimators_in(part.get_params(deep=False))))


def numbered(y: Any, classes: np.ndarray | None) -> Any:
    return y if classes is None else classes.searchsorted(y)


def with_values(fitted: Any, classes: np.ndarray | None) -> Any:
    return fitted if classes is None else ClassValues(fitted, classes)


class ClassValues(ClassifierMixin, BaseEstimator):
    """A classifier that was fitted on places in `classes`, and answers with their values."""

    def __init__(self, estimator: Any, classes: np.ndarray) -> None:
        self.estimator, self.classes = estimator, classes

    @property
    def classes_(self) -> np.ndarray:
        return self.classes

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Any, y: Any) -> None:
        raise InputError("this is the result of a fit.", fix="fit the estimator through Guarded.")

    def predict(self, X: Any) -> np.ndarray:
        return self.classes[self.estimator.predict(X)]

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self.estimator.predict_proba(X)

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        return self.estimator.decision_function(X)

    def score(self, X: Any, y: Any) -> float:
        """The estimator's own, which for a search is its `scoring`. Unseen classes get the next number."""
        return self.estimator.score(
            X, np.where(np.isin(y, self.classes), numbered(y, self.classes), len(self.classes))
        )
