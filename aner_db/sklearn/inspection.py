"""Looks inside an estimator for weights that it would keep, and for splits that it makes itself."""

from __future__ import annotations

from typing import Any

import joblib  # type: ignore[import-untyped]
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import FunctionTransformer

from aner_db.sklearn.containers import estimators_in

_AUTO_STOPPING_ROWS = 10_000  # above which early_stopping="auto" is on


def learned(estimator: Any) -> dict[str, Any]:
    return {name: v for name, v in vars(estimator).items() if name.endswith("_") and name[:2] != "__"}


def kept_parts(estimator: Any) -> list[Any]:
    """The fitted parts that another fit would not reset."""
    kept = []
    for part in estimators_in(estimator):
        settings = part.get_params(deep=False)
        if settings.get("warm_start"):
            kept.append(part)
        elif (
            isinstance(part, FrozenEstimator | FunctionTransformer)
            or settings.get("prefit")
            or _is_prefit(settings.get("cv"))
        ):
            kept += estimators_in(settings)
    return [part for part in kept if learned(part)]


def kept_weights(estimator: Any) -> dict[str, str]:
    """For each kept part, a digest of what it learned, and its name."""
    return {joblib.hash(learned(part)): type(part).__name__ for part in kept_parts(estimator)}


def _is_prefit(cv: Any) -> bool:
    return isinstance(cv, str) and cv == "prefit"


def _unfrozen_parts(estimator: Any) -> list[tuple[Any, dict[str, Any]]]:
    """Each part that is fitted when the estimator is, with its settings."""
    parts = list(estimators_in(estimator))
    frozen = {
        id(inner) for part in parts if isinstance(part, FrozenEstimator) for inner in estimators_in(part)
    }
    return [(part, part.get_params(deep=False)) for part in parts if id(part) not in frozen]


def searches_in(estimator: Any) -> list[tuple[Any, Any]]:
    """Each part that cross-validates when the estimator is fitted, with its `cv`."""
    parts = _unfrozen_parts(estimator)
    return [(part, own["cv"]) for part, own in parts if "cv" in own and not _is_prefit(own["cv"])]


def early_stoppers_in(estimator: Any, rows: int) -> list[Any]:
    """Each part that would set a random fraction of so many rows aside, to know when to stop."""

    def stops_early(own: dict[str, Any]) -> bool:
        switch = own.get("early_stopping", own.get("n_iter_no_change") is not None)
        is_on = rows > _AUTO_STOPPING_ROWS if switch == "auto" else bool(switch)
        return is_on and own.get("validation_fraction") is not None

    return [part for part, own in _unfrozen_parts(estimator) if stops_early(own)]
