"""Hands validation rows to an estimator that stops early, and keeps unrecorded ones out."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from aner_db.errors import InputError
from aner_db.sklearn.containers import estimators_in
from aner_db.sklearn.inspection import is_from, is_scikit_learns, is_search, kept_parts

# The parameters of fit that take validation rows. LightGBM has the first and the last: see _fit_last.
_TAKERS = {"eval_set": None, "X_val": "y_val", "eval_X": "eval_y"}
_RAW_ROWS = frozenset((*_TAKERS, "y_val", "eval_y", "X_valid", "validation_data", "evals", "valid_sets"))
# XGBoost knows only the first.
_PATIENCE = ("early_stopping_rounds", "early_stopping_round", "early_stopping", "n_iter_no_change")


def refuse_raw_rows(estimator: Any, params: Mapping[str, Any]) -> None:
    raw = _RAW_ROWS | _aliases(estimator) if params else _RAW_ROWS
    for name, value in params.items():
        if name.rpartition("__")[2] in raw and value is not None:
            raise InputError(
                f"{name}= would let the estimator see rows that its history does not know.",
                found="arrays carry no row identity, so they could be the test rows.",
                fix="pass a view, as in fit(parts.train(), validation=parts.validation()).",
            )


def _aliases(estimator: Any) -> set[str]:
    """The other names that metadata routing has been told to pass such rows under."""
    parts = estimators_in(estimator) if get_config()["enable_metadata_routing"] else ()
    methods = [getattr(get_routing_for_object(part), "fit", None) for part in parts if _taker(part)]
    requests = [request for method in methods if method for request in method.requests.items()]
    return {alias for name, alias in requests if name in _RAW_ROWS and isinstance(alias, str)}


def stopper_of(estimator: Any) -> Any:
    """The part that would get the validation rows: the last step, or what a search tries."""
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[-1][1]
    is_passed_on = is_search(estimator) and has_fit_parameter(estimator.estimator, "eval_set")
    return estimator.estimator if is_passed_on else estimator


def needs_validation(estimator: Any, params: Mapping[str, Any]) -> bool:
    """Whether it is a booster that is set to stop early, which has no rows of its own to do so."""
    stopper = stopper_of(estimator)
    if not is_from(stopper, "xgboost", "lightgbm"):
        return False
    settings = stopper.get_params(deep=False)
    names = _PATIENCE if is_from(stopper, "lightgbm") else _PATIENCE[:1]
    given = [value for name, value in params.items() if name.rpartition("__")[2] == "callbacks"]
    callbacks = [callback for some in (settings.get("callbacks"), *given) for callback in some or ()]
    return any(
        isinstance(rounds, Integral) and int(rounds) > 0 for rounds in map(settings.get, names)
    ) or any("EarlyStopping" in type(callback).__name__ for callback in callbacks)


def refuse_unreachable(estimator: Any, params: Mapping[str, Any]) -> None:
    """A booster that is set to stop early, inside a part that cannot pass it rows, would fail in its fit."""
    outer = part = stopper_of(estimator)
    while is_scikit_learns(part) and (inner := _template_of(part)) is not None:
        part = inner
    if part is not outer and not kept_parts(outer) and needs_validation(part, params):
        raise InputError(
            f"{type(part).__name__} is set to stop early, and {type(outer).__name__} cannot pass it rows to "
            "stop by.",
            fix="turn early stopping off, or use it alone or in a Pipeline, and compare settings with "
            "cross_validate().",
        )


def _template_of(part: Any) -> Any:
    return part.steps[-1][1] if isinstance(part, Pipeline) else vars(part).get("estimator")


def require_stopper(estimator: Any) -> None:
    stopper = stopper_of(estimator)
    name = type(stopper).__name__
    if _taker(stopper) is None:
        raise InputError(
            f"{name} cannot stop early on given rows, so the validation rows would be ignored.",
            found="its fit takes neither eval_set nor X_val.",
            fix="use XGBoost, LightGBM or HistGradientBoosting, alone or as the last step of a Pipeline; "
            "or fit without them, and choose by score(validation).",
        )
    if _taker(stopper) == "X_val" and getattr(stopper, "early_stopping", True) is False:
        raise InputError(
            f"{name} has early_stopping=False, so the validation rows would be ignored.",
            fix="set early_stopping=True.",
        )


def fit_stopping(estimator: Any, X: Any, y: Any, rows: tuple[Any, Any], params: Mapping[str, Any]) -> None:
    """Fit with `rows`, the X and y of the validation view."""
    if not isinstance(estimator, Pipeline):
        _fit_last(estimator, X, y, rows, params)
        return
    # The Pipeline does the fit itself, so that its routing, cache and resampling steps work as ever.
    stand_in, (name, last) = copy.copy(estimator), estimator.steps[-1]
    stand_in.steps = [*estimator.steps[:-1], (name, _LastStep(last, lambda: stand_in.steps[:-1], rows))]
    stand_in.fit(X, y, **params)
    estimator.steps = [*stand_in.steps[:-1], (name, last)]


class _LastStep(BaseEstimator):
    """When its turn comes, the earlier steps are fitted, and can transform the validation rows."""

    def __init__(self, step: Any, earlier: Any, rows: tuple[Any, Any]) -> None:
        self.step, self.earlier, self.rows = step, earlier, rows

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        X_val, y_val = self.rows
        for _, step in self.earlier():
            if hasattr(step, "transform"):  # not "passthrough", nor a step that only resamples
                X_val = step.transform(X_val)
        fit_stopping(self.step, X, y, (X_val, y_val), params)
        return self

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self.step)


def _taker(stopper: Any) -> str | None:
    return next(
        (name for name in _TAKERS if hasattr(stopper, "fit") and has_fit_parameter(stopper, name)), None
    )


def _fit_last(estimator: Any, X: Any, y: Any, rows: tuple[Any, Any], params: Mapping[str, Any]) -> None:
    stopper = stopper_of(estimator)
    taker = _taker(stopper)
    assert taker is not None
    given = {taker: [rows]} if (for_y := _TAKERS[taker]) is None else {taker: rows[0], for_y: rows[1]}
    quiet = {"verbose": False} if is_from(stopper, "xgboost") else {}  # or it prints a line for each round
    is_auto = taker == "X_val" and getattr(stopper, "early_stopping", None) == "auto"
    try:
        if is_auto:  # which would ignore the rows unless the fit has over 10,000
            stopper.early_stopping = True
        with warnings.catch_warnings():
            # LightGBM 4.7 prefers eval_X, but takes eval_y for the numbers of classes, not their values.
            warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
            estimator.fit(X, y, **{**quiet, **params, **given})
    finally:
        if is_auto:
            stopper.early_stopping = "auto"
