"""One scorer or several, by name."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.metrics import check_scoring, get_scorer
from sklearn.utils.metaestimators import available_if

from aner_db.arguments import name_text
from aner_db.errors import InputError, counted, listed, quoted
from aner_db.sklearn.containers import estimators_in

Scoring = str | Sequence[str] | Mapping[str, Any] | None
Value = TypeVar("Value")


class _Oracle(ClassifierMixin, BaseEstimator):
    """Has the methods and classes of a model, and takes the right answers as its X."""

    def __init__(self, model: Any, classes_: np.ndarray) -> None:
        self.model, self.classes_ = model, classes_

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X

    @available_if(lambda self: hasattr(self.model, "predict_proba"))
    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return np.full((len(X), len(self.classes_)), 1 / len(self.classes_))

    @available_if(lambda self: hasattr(self.model, "decision_function"))
    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return np.zeros(len(X) if len(self.classes_) <= 2 else (len(X), len(self.classes_)))


class Scorers:
    def __init__(self, estimator: Any, scoring: Scoring) -> None:
        if not isinstance(scoring, str | list | tuple | dict | None):
            raise InputError(
                'scoring must be the name of a scorer, such as "f1", or a list of names, not '
                f"{quoted(scoring)}.",
                fix='give a scorer of your own a name to log it under: {"cost": scorer}.',
            )
        self._scoring = scoring
        self._only = (scoring or "score") if isinstance(scoring, str | None) else None
        try:
            self._scorer = check_scoring(estimator, scoring)
        except (TypeError, ValueError) as error:
            raise InputError("this estimator cannot be scored that way.", found=quoted(error)) from error
        self._names = (
            [self._only] if self._only else [name_text(n, "the name of a score") for n in scoring or ()]
        )

    def rehearse(self, model: Any, y: Any) -> None:
        """Refuse a named scorer that cannot take these classes, before a test is spent on it."""
        if not is_classifier(model) or y.ndim != 1:
            return
        present = np.unique(y)
        oracle = _Oracle(model, np.asarray(getattr(model, "classes_", present)))
        given = self._scoring.values() if isinstance(self._scoring, dict) else self._names
        for name in (name for name in given if isinstance(name, str) and self._scoring):
            try:
                with warnings.catch_warnings(action="ignore"):
                    get_scorer(name)(oracle, present.repeat(2), present.repeat(2))
            except (AttributeError, ValueError) as error:
                raise InputError(
                    f"{quoted(name)} cannot score this {type(model).__name__} on "
                    f"{counted(len(present), 'class')}: {listed(present.tolist())}.",
                    found=quoted(error).replace(_Oracle.__name__, type(model).__name__),
                    fix='choose another scorer, such as "f1_macro" or "roc_auc_ovr", or pass your own in '
                    "a dict.",
                ) from error

    def __call__(self, model: Any, X: Any, y: Any) -> dict[str, float]:
        if self._only or not any(vars(part).get("copy") is False for part in estimators_in(model)):
            found = self._scorer(model, X, y)
        else:  # it writes to its input, so each scorer needs its own
            given = self._scoring if isinstance(self._scoring, dict) else {name: name for name in self._names}
            found = {
                name: check_scoring(model, given[name])(model, copy.deepcopy(X), y) for name in self._names
            }
        return {name: float(found if self._only else found[name]) for name in self._names}

    def as_asked(self, values: dict[str, Value]) -> Value | dict[str, Value]:
        """One value for one name, and a dict for a list, even a list of one."""
        return values[self._only] if self._only else values
