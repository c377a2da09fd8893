"""Looks inside an estimator for weights that it would keep, and for cross-validation."""

from __future__ import annotations

from typing import Any

import joblib  # type: ignore[import-untyped]
import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import has_fit_parameter

from aner_db.api.views import Dataset, Folds
from aner_db.errors import InputError, doubt, quoted
from aner_db.facade import unwrap
from aner_db.history.recorder import Intent
from aner_db.sklearn.containers import estimators_in
from aner_db.sklearn.cv import CV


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


def _searches_in(estimator: Any) -> list[tuple[Any, Any]]:
    """Each part that cross-validates when the estimator is fitted, with its `cv`."""
    parts = list(estimators_in(estimator))
    frozen = {
        id(inner) for part in parts if isinstance(part, FrozenEstimator) for inner in estimators_in(part)
    }
    settings = [(part, part.get_params(deep=False)) for part in parts if id(part) not in frozen]
    return [(part, own["cv"]) for part, own in settings if "cv" in own and not _is_prefit(own["cv"])]


def cv_intents(estimator: Any, view: Dataset) -> list[Intent]:
    seen = [
        unwrap(cv.folds).seen() if isinstance(cv, CV) else unwrap(view).seen()
        for _, cv in _searches_in(estimator)
    ]
    return [Intent("cv", rows) for rows in {rows.view_name: rows for rows in seen}.values()]


def prepare_searches(estimator: Any, view: Dataset, X: Any, y: Any) -> dict[str, Any]:
    """Refuse folds of other rows, warn of folds that ignore the groups, and give parameters for `fit`."""
    groups, params = unwrap(view).context.groups, {}
    for part in estimators_in(estimator):
        later_steps = part.steps[1:] if isinstance(part, Pipeline) else []
        if any(isinstance(cv, CV) for _, cv in _searches_in(later_steps)):
            raise InputError(
                "the earlier steps of this Pipeline would learn from the rows that its folds validate.",
                fix="put the Pipeline inside the search, not the search inside the Pipeline.",
            )
    for search, cv in _searches_in(estimator):
        if isinstance(cv, CV):
            own = cv.folds.view()
            if own.source_sha256() != view.source_sha256() or not np.array_equal(
                own.row_ids(), view.row_ids()
            ):
                raise InputError(
                    f"the folds {quoted(cv.folds.name)} are not of this view, in this order.",
                    found=f"they divide {own!r}, and this is {view!r}.",
                    fix="fit on folds.view(), or make the folds with view.kfold().",
                )
            cv.split(X, y)
        if groups is None:
            continue
        codes = groups.codes_at(view.row_ids())
        if search is estimator and _passes_groups(search, cv):
            params["groups"] = codes
        elif not (isinstance(cv, CV) and _keeps_whole(cv.folds, codes)):
            doubt(
                None,
                f"{type(search).__name__} cross-validates without the groups, so it may be optimistic.",
                found=f"its cv is {quoted(cv)}.",
                fix="pass cv=CV(view.kfold(5, seed=...)), with the groups kept whole.",
            )
    return params


def _passes_groups(search: Any, cv: Any) -> bool:
    return (
        hasattr(cv, "get_metadata_routing")
        and bool(cv.get_metadata_routing().consumes("split", ["groups"]))
        and (
            has_fit_parameter(search, "groups") or (hasattr(search, "refit") and hasattr(search, "estimator"))
        )
    )


def _keeps_whole(folds: Folds, codes: np.ndarray) -> bool:
    view = folds.view()
    counts = [len(np.unique(codes[view.positions(fold.validation())])) for fold in folds]
    return sum(counts) == len(np.unique(codes))
