"""The two sides of each fold, as positions, and whether they keep groups apart and time in order."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from aner_db.data.view import View
from aner_db.records.keys import NamedAnnotation, first_of_kind, shared_names
from aner_db.records.times import spell
from aner_db.selection.links import chains
from aner_db.splits.stored import StoredSplit

Sides = tuple[np.ndarray, np.ndarray]  # train, and what is held out


def sides_of(folds: StoredSplit) -> Iterator[Sides]:
    """Positions in the folds' view. A row that a fold leaves out is on neither side."""
    view = folds.view
    places = np.empty(view.context.origin.row_count, np.int64)
    places[view.rows] = np.arange(len(view))
    for fold in range(folds.header.fold_count or 0):
        train, held_out = (folds.part(role, fold) for role in ("train", folds.held_out_role(fold)))
        yield places[train.rows], places[held_out.rows]


def foreseen_sides(cv: Any, X: Any, y: Any, groups: np.ndarray | None) -> list[Sides] | None:
    """What another `cv` will give. None if it is random, or if looking would use it up."""
    is_random = getattr(cv, "shuffle", hasattr(cv, "random_state"))
    try:
        if hasattr(cv, "split") and not is_random:
            takes_groups = groups is not None and consumes_groups(cv)
            cv = list(copy.deepcopy(cv).split(X, y, *[groups] * takes_groups))
        if not isinstance(cv, list | tuple):
            return None
        everywhere = np.arange(len(X))
        return [(everywhere[np.asarray(train)], everywhere[np.asarray(held_out)]) for train, held_out in cv]
    except (ValueError, TypeError, LookupError):  # the fit will say what is wrong with it
        return None


def consumes_groups(cv: Any) -> bool:
    return hasattr(cv, "get_metadata_routing") and bool(
        cv.get_metadata_routing().consumes("split", ["groups"])
    )


def binding(view: View, named: Iterable[NamedAnnotation]) -> list[NamedAnnotation]:
    """Those of its keys or times that the view may not share."""
    shared = shared_names(view.context.terms)
    return [key for key in named if key.kind in ("group", "time") and key.name not in shared]


def linked(view: View, keys: Sequence[NamedAnnotation]) -> np.ndarray:
    """A code for each row, equal for rows that these keys link. A row without any is alone."""
    return chains([key.annotation.codes_at(view.rows) for key in keys])


def is_settled(folds: StoredSplit, key: NamedAnnotation) -> bool:
    """Whether the folds were made with this very key or time, and either keep it apart or may share it."""
    context = folds.view.context
    own = [
        other.name
        for other in (*context.keys_of_groups, *context.times)
        if other.kind == key.kind and other.annotation.fingerprint == key.annotation.fingerprint
    ]
    return any(rule.rule in ("apart", "may_share") and rule.about in own for rule in folds.header.rules)


def keeps_apart(sides: Iterable[Sides], view: View, key: NamedAnnotation) -> bool:
    codes = linked(view, [key])
    return not any(np.isin(codes[held_out], codes[train]).any() for train, held_out in sides)


def first_disorder(sides: Iterable[Sides], view: View) -> str | None:
    """Describes the first fold whose held-out rows do not start after its training rows end, if any."""
    time = view.context.times[0].annotation
    starts = time.numbers_at(view.rows)
    ends = (first_of_kind(view.context.times, "time_end") or time).numbers_at(view.rows)
    for fold, (train, held_out) in enumerate(sides):
        if len(train) and len(held_out) and (end := ends[train].max()) >= (start := starts[held_out].min()):
            until, since = spell(end, time.unit), spell(start, time.unit)
            return f"fold {fold} trains on rows that last until {until}, and validates from {since}"
    return None
