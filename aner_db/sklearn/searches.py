"""Holds the splits that an estimator makes for itself against the keys and the time of its view."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from aner_db.api.views import Dataset
from aner_db.data.view import View
from aner_db.errors import InfeasibleError, InputError, RoleError, counted, doubt, listed, quoted
from aner_db.facade import unwrap
from aner_db.history.recorder import Intent
from aner_db.sklearn import sides
from aner_db.sklearn.containers import estimators_in
from aner_db.sklearn.cv import CV
from aner_db.sklearn.inspection import early_stoppers_in, searches_in


def cv_intents(estimator: Any, view: Dataset) -> list[Intent]:
    seen = [
        unwrap(cv.folds).seen() if isinstance(cv, CV) else unwrap(view).seen()
        for _, cv in searches_in(estimator)
    ]
    return [Intent("cv", rows) for rows in {rows.view_name: rows for rows in seen}.values()]


def refuse_test_folds(estimator: Any) -> None:
    for search, cv in searches_in(estimator):
        if isinstance(cv, CV) and unwrap(cv.folds).held_out_role(0) == "test":
            raise RoleError(
                f"{type(search).__name__} would choose or learn by its scores on test rows.",
                found=f'the folds {quoted(cv.folds.name)} were made with held_out="test".',
                fix="for each of them, search on inner folds of fold.train(), and then score fold.test().",
            )


def prepare_searches(
    estimator: Any, view: Dataset, X: Any, y: Any, params: Mapping[str, Any]
) -> dict[str, Any]:
    """Refuse folds of other rows, warn of those that ignore groups or time, and give more `params`."""
    rows, more = unwrap(view), {}
    for part in estimators_in(estimator):
        later_steps = part.steps[1:] if isinstance(part, Pipeline) else []
        if any(isinstance(cv, CV) for _, cv in searches_in(later_steps)):
            raise InputError(
                "the earlier steps of this Pipeline would learn from the rows that its folds validate.",
                fix="put the Pipeline inside the search, not the search inside the Pipeline.",
            )
    is_timed = bool(sides.binding(rows, rows.context.times))
    for search, cv in searches_in(estimator):
        if isinstance(cv, CV):
            _require_own_folds(cv, view)
            cv.split(X, y)
        if search is estimator and rows.context.keys_of_groups and _passes_groups(search, cv):
            more["groups"] = _groups_for(cv, rows)
        else:
            _weigh_groups(search, cv, rows)
        if is_timed and (found := _disorder(cv, rows, X, y, more.get("groups"))):
            doubt(
                None,
                f"{type(search).__name__} cross-validates out of time order, so it may be optimistic.",
                found=f"{found}.",
                fix="pass cv=CV(view.rolling(5)).",
            )
    if is_timed and not any(name.endswith("X_val") for name in params):
        for part in early_stoppers_in(estimator, len(view)):
            doubt(
                None,
                f"{type(part).__name__} stops early on rows drawn from all times, so it may be optimistic.",
                fix="turn early stopping off, and choose the number of rounds with cv=CV(view.rolling(5)).",
            )
    return more


def _require_own_folds(cv: CV, view: Dataset) -> None:
    own = cv.folds.view()
    if own.source_sha256() != view.source_sha256() or not np.array_equal(own.row_ids(), view.row_ids()):
        raise InputError(
            f"the folds {quoted(cv.folds.name)} are not of this view, in this order.",
            found=f"they divide {own!r}, and this is {view!r}.",
            fix="fit on folds.view(), or make the folds with view.kfold().",
        )


def _passes_groups(search: Any, cv: Any) -> bool:
    return sides.consumes_groups(cv) and (
        has_fit_parameter(search, "groups") or (hasattr(search, "refit") and hasattr(search, "estimator"))
    )


def _groups_for(cv: Any, view: View) -> np.ndarray:
    """A group splitter needs groups even if every key may be shared."""
    keys = sides.binding(view, view.context.keys_of_groups) or view.context.keys_of_groups
    codes = sides.linked(view, keys)
    if len(keys) > 1 and (count := len(np.unique(codes))) < _fewest_groups(cv):
        raise InfeasibleError(
            f"{type(cv).__name__} needs {_fewest_groups(cv)} groups that share no key.",
            found=f"{listed(key.name for key in keys)} link the {counted(len(view), 'row')} "
            f"into {counted(count, 'chain')}.",
            fix="pass cv=CV(view.kfold(5, seed=..., may_share=...)), naming a key that folds may share.",
        )
    return codes


def _fewest_groups(cv: Any) -> int:
    return cv.n_splits if type(cv).__name__.endswith("KFold") else 2


def _weigh_groups(search: Any, cv: Any, view: View) -> None:
    keys = sides.binding(view, view.context.keys_of_groups)
    if isinstance(cv, CV):
        folds = unwrap(cv.folds)
        keys = [
            key
            for key in keys
            if not sides.is_settled(folds, key) and not sides.keeps_apart(sides.sides_of(folds), view, key)
        ]
    if keys:
        make = "rolling(5)" if sides.binding(view, view.context.times) else "kfold(5, seed=...)"
        doubt(
            None,
            f"{type(search).__name__} cross-validates without the groups, so it may be optimistic.",
            found=f"its cv is {quoted(cv)}, which does not keep {listed(key.name for key in keys)} apart.",
            fix=f"pass cv=CV(view.{make}), with the groups kept whole.",
        )


def _disorder(cv: Any, view: View, X: Any, y: Any, groups: np.ndarray | None) -> str | None:
    """Why this `cv` cannot be trusted to validate on later rows only, if it cannot."""
    if isinstance(cv, CV):
        folds = unwrap(cv.folds)
        is_shared = sides.is_settled(folds, view.context.times[0])
        return None if is_shared else sides.first_disorder(sides.sides_of(folds), view)
    foreseen = sides.foreseen_sides(cv, X, y, groups)
    return f"its cv is {quoted(cv)}" if foreseen is None else sides.first_disorder(foreseen, view)
