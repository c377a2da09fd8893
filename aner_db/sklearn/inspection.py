"""Looks inside an estimator for weights that it would keep, and for splits that it makes itself."""

from __future__ import annotations

from typing import Any

import joblib  # type: ignore[import-untyped]
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import FunctionTransformer

from aner_db.sklearn.containers import estimators_in

_AUTO_STOPPING_ROWS = 10_000  # above which early_stopping="auto" is on


def is_from(value: Any, *libraries: str) -> bool:
    return any(base.__module__.partition(".")[0] in libraries for base in type(value).__mro__)


def is_scikit_learns(part: Any) -> bool:
    """Not even a subclass, which may do anything with its rows and its `cv`."""
    return type(part).__module__.startswith("sklearn.")


def is_search(estimator: Any) -> bool:
    return any(base.__name__ == "BaseSearchCV" for base in type(estimator).__mro__)


def learned(estimator: Any) -> dict[str, Any]:
    own = {name: v for name, v in vars(estimator).items() if name.endswith("_") and name[:2] != "__"}
    return own if (trees := trees_of(estimator)) is None else {**own, "trees": trees}


def trees_of(model: Any) -> bytes | str | None:
    """Those of a fitted XGBoost or LightGBM model or booster, which no attribute ending in _ holds."""
    if not is_from(model, "xgboost", "lightgbm"):
        return None
    if hasattr(model, "get_params"):
        if not getattr(model, "__sklearn_is_fitted__", bool)():
            return None
        model = model.get_booster() if is_from(model, "xgboost") else model.booster_
    return bytes(model.save_raw()) if is_from(model, "xgboost") else model.model_to_string(num_iteration=-1)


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
    return {weights_digest(part): type(part).__name__ for part in kept_parts(estimator)}


def weights_digest(part: Any) -> str:
    return joblib.hash((learned(part), vars(part).get("_predictors")))  # HistGradientBoosting's trees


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
