"""Calibrates a fitted classifier, which itself learns nothing more."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator

from aner_db.errors import InputError, listed, quoted

_METHODS = ("sigmoid", "isotonic", "temperature")


def require_calibratable(model: Any, y: Any, method: str) -> None:
    if not isinstance(method, str) or method not in _METHODS:
        raise InputError(f"method must be one of {listed(_METHODS)}, not {quoted(method)}.")
    gives_scores = hasattr(model, "predict_proba") or hasattr(model, "decision_function")
    if not (is_classifier(model) and gives_scores and y.ndim == 1):
        raise InputError(
            "only a classifier with one class for each row, and predict_proba or decision_function, "
            "can be calibrated."
        )
    if len(odd := np.setxor1d(model.classes_, y)):
        raise InputError(
            "the rows to calibrate on must have each class that the model was fitted on, and no other.",
            found=f"only one side has {listed(odd.tolist())}.",
            fix="make a stratified split, or a larger validation part.",
        )


def calibrated(model: Any, X: Any, y: Any, method: str) -> Any:
    # A frozen model needs no folds, and the default five would refuse a class of fewer rows.
    everything = np.arange(len(y))
    calibrator = CalibratedClassifierCV(FrozenEstimator(model), method=method, cv=[(everything, everything)])
    return calibrator.fit(X, y).set_params(cv=None)
