"""Holds the splits that an estimator makes for itself against the keys and the time of its view."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from aner_db.api.views import Dataset, Folds
from aner_db.data.view import View
from aner_db.errors import InfeasibleError, InputError, RoleError, counted, doubt, listed, quoted
from aner_db.facade import unwrap
from aner_db.history.recorder import Intent
from aner_db.sklearn import sides
from aner_db.sklearn.containers import estimators_in
from aner_db.sklearn.cv import CV
from aner_db.sklearn.inspection import early_stoppers_in, is_scikit_learns, is_search, searches_in


class FixedSplits:
    """Stands in for a `cv` during one fit, in a search that would not pass it the groups or the columns."""

    def __init__(self, cv: Any, sides: list[sides.Sides]) -> None:
        self.cv, self._sides = cv, sides

    def split(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[sides.Sides]:
        return iter(self._sides)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return len(self._sides)


@dataclass
class InnerSplits:
    """How the searches in an estimator get their groups: as `params`, perhaps routed, or as fixed splits."""

    params: dict[str, Any] = field(default_factory=dict)
    is_routed: bool = False
    fixed: list[tuple[Any, FixedSplits]] = field(default_factory=list)

    @contextlib.contextmanager
    def fixed_in(self, estimator: Any) -> Iterator[None]:
        try:
            for search, splits in self.fixed:
                search.cv = splits
            yield
        finally:
            # A Pipeline with a cache has put clones in place of its steps.
            for part in (*(search for search, _ in self.fixed), *_given_all_rows(estimator)):
                if isinstance(cv := vars(part).get("cv"), FixedSplits):
                    part.cv = cv.cv


def cv_intents(estimator: Any, view: Dataset, key: str | None) -> list[Intent]:
    seen = [
        unwrap(cv.folds).seen() if isinstance(cv, CV) else unwrap(view).seen()
        for _, cv in searches_in(estimator)
    ]
    distinct = {rows.view_name: rows for rows in seen}.values()
    return [Intent("cv", rows, key and f"{key}/cv {n}") for n, rows in enumerate(distinct, start=1)]


def refuse_test_folds(estimator: Any) -> None:
    for search, cv in searches_in(estimator):
        if isinstance(cv, CV) and unwrap(cv.folds).held_out_role(0) == "test":
            raise RoleError(
                f"{type(search).__name__} would choose or learn by its scores on test rows.",
                found=f'the folds {quoted(cv.folds.name)} were made with held_out="test".',
                fix="for each of them, search on inner folds of fold.train(), and then score fold.test().",
            )


def prepare_searches(estimator: Any, view: Dataset, X: Any, y: Any, params: Mapping[str, Any]) -> InnerSplits:
    """Refuse folds of other rows, warn of those that ignore groups or time, and find a way for the groups."""
    rows, searches = unwrap(view), searches_in(estimator)
    if any(isinstance(cv, Folds) for _, cv in searches):
        raise InputError("scikit-learn cannot read stored folds as they are.", fix="pass cv=CV(folds).")
    for part in estimators_in(estimator):
        later_steps = part.steps[1:] if isinstance(part, Pipeline) else []
        if any(isinstance(cv, CV) for _, cv in searches_in(later_steps)):
            raise InputError(
                "the earlier steps of this Pipeline would learn from the rows that its folds validate.",
                fix="put the Pipeline inside the search, not the search inside the Pipeline.",
            )
    fixable = {id(part) for part in _given_all_rows(estimator) if is_scikit_learns(part)}
    grouped = [search for search, cv in searches if sides.consumes_groups(cv) and rows.context.keys_of_groups]
    is_nested = any(search is not estimator and id(search) not in fixable for search in grouped)
    inner = InnerSplits(is_routed=is_nested and _routes_groups(estimator, params))
    for search, cv in searches:
        is_grouped, takes_groups = any(search is other for other in grouped), _takes_groups(search)
        groups = None
        if isinstance(cv, CV):
            _require_own_folds(cv, view)
            own_sides = cv.split(X, y)
            if id(search) in fixable and not takes_groups:
                inner.fixed.append((search, FixedSplits(cv, list(own_sides))))
        elif is_grouped and (inner.is_routed or (search is estimator and takes_groups)):
            groups = inner.params["groups"] = _groups_for(cv, rows)
        elif id(search) in fixable and sides.consumes_groups(cv):
            groups = _groups_for(cv, rows) if is_grouped else None
            inner.fixed.append((search, FixedSplits(cv, _split_by_groups(cv, X, y, groups))))
        weigh_cv(type(search).__name__, cv, rows, X, y, groups)
    return inner


def weigh_cv(
    name: str, cv: Any, view: View, X: Any = None, y: Any = None, groups: np.ndarray | None = None
) -> None:
    """Doubt a `cv` that ignores the keys or the time. `groups` are those that it will be given."""
    if groups is None:
        _weigh_groups(name, cv, view)
    if sides.binding(view, view.context.times) and (found := _disorder(cv, view, X, y, groups)):
        doubt(
            None,
            f"{name} cross-validates out of time order, so it may be optimistic.",
            found=f"{found}.",
            fix=f"{_advice(cv, 'rolling(5)')}.",
        )


def weigh_early_stopping(estimator: Any, view: Dataset, given_rows: Any = None) -> None:
    """Doubt each part that would draw its own rows to stop by. `given_rows` is a part that need not."""
    rows = unwrap(view)
    keys, is_timed = sides.binding(rows, rows.context.keys_of_groups), sides.binding(rows, rows.context.times)
    for part in early_stoppers_in(estimator, len(view)) if keys or is_timed else ():
        if part is not given_rows:
            names = listed(key.name for key in keys)
            drawn = ["from all times"] * bool(is_timed) + [f"without regard to {names}"] * bool(keys)
            way = (
                "give fit() a validation= view, or cross_validate() stop_early=True"
                if has_fit_parameter(part, "X_val")
                else "choose the number of rounds with cv=CV(folds)"
            )
            doubt(
                None,
                f"{type(part).__name__} stops early on rows drawn {' and '.join(drawn)}, so it may be "
                "optimistic.",
                fix=f"{way}, in place of its own validation_fraction.",
            )


def _given_all_rows(estimator: Any) -> Iterator[Any]:
    """The estimator and, of a Pipeline, the steps: the parts that are fitted on each row of X, in order."""
    yield estimator
    for _, step in estimator.steps if isinstance(estimator, Pipeline) else ():
        if hasattr(step, "fit_resample"):
            return
        if hasattr(step, "fit"):
            yield from _given_all_rows(step)


def _routes_groups(estimator: Any, params: Mapping[str, Any]) -> bool:
    """A search inside another sees only some rows, so only metadata routing can bring it their groups."""
    if params and not get_config()["enable_metadata_routing"]:
        raise InputError(
            "a group splitter this deep in an estimator needs metadata routing, "
            f"which changes how {listed(params)} must be passed.",
            fix="call sklearn.set_config(enable_metadata_routing=True), and set_fit_request() for each.",
        )
    with config_context(enable_metadata_routing=True), contextlib.suppress(NotImplementedError):
        return bool(get_routing_for_object(estimator).consumes("fit", ["groups"]))
    return False


def _split_by_groups(cv: Any, X: Any, y: Any, groups: np.ndarray | None) -> list[sides.Sides]:
    try:
        return list(copy.deepcopy(cv).split(X, y, groups))
    except ValueError as error:
        if groups is None:
            raise InputError(
                f"{type(cv).__name__} needs groups, and this view has none.",
                fix="load it with groups=, or pass view.with_groups(keys).",
            ) from error
        raise InfeasibleError(
            f"{type(cv).__name__} cannot split these groups.", found=quoted(error)
        ) from error


def _require_own_folds(cv: CV, view: Dataset) -> None:
    own = cv.folds.view()
    if own.source_sha256() != view.source_sha256() or not np.array_equal(own.row_ids(), view.row_ids()):
        raise InputError(
            f"the folds {quoted(cv.folds.name)} are not of this view, in this order.",
            found=f"they divide {own!r}, and this is {view!r}.",
            fix="fit on folds.view(), or make the folds with view.kfold().",
        )


def _takes_groups(search: Any) -> bool:
    is_like_search = (
        not is_scikit_learns(search) and hasattr(search, "refit") and hasattr(search, "estimator")
    )
    return has_fit_parameter(search, "groups") or is_search(search) or is_like_search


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


def _weigh_groups(name: str, cv: Any, view: View) -> None:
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
            f"{name} cross-validates without the groups, so it may be optimistic.",
            found=f"its cv is {quoted(cv)}, which does not keep {listed(key.name for key in keys)} apart.",
            fix=f"{_advice(cv, make)}, with the groups kept whole.",
        )


def _advice(cv: Any, call: str) -> str:
    return f"make the folds with view.{call}" if isinstance(cv, CV) else f"pass cv=CV(view.{call})"


def _disorder(cv: Any, view: View, X: Any, y: Any, groups: np.ndarray | None) -> str | None:
    """Why this `cv` cannot be trusted to validate on later rows only, if it cannot."""
    if isinstance(cv, CV):
        folds = unwrap(cv.folds)
        is_shared = sides.is_settled(folds, view.context.times[0])
        return None if is_shared else sides.first_disorder(sides.sides_of(folds), view)
    foreseen = sides.foreseen_sides(cv, X, y, groups)
    return f"its cv is {quoted(cv)}" if foreseen is None else sides.first_disorder(foreseen, view)
