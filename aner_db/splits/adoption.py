"""Splits and folds that were made elsewhere, and are written in a column or an array."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from aner_db.data.per_row import classes_of_array
from aner_db.data.view import View
from aner_db.errors import InputError, counted, listed, quoted, warn
from aner_db.records.plans import LEFT_OUT, Plan, Slot
from aner_db.selection.parts import LEFT
from aner_db.sources import column_classes
from aner_db.sources.roles import ROLE_SPELLINGS
from aner_db.splits.eligible import PART_ROLES, Draft, Eligible
from aner_db.splits.leaks import refuse_disorder, refuse_divided_groups
from aner_db.splits.one_out import require_few_folds
from aner_db.splits.timeline import Timeline

ALGORITHM = "adopted"
_SPELLINGS = ROLE_SPELLINGS | dict.fromkeys((LEFT_OUT, "left out"), LEFT_OUT)


class Marks(NamedTuple):
    """The view in source order with the column set aside, its distinct values, and each row's place."""

    view: View
    column: str | None
    values: list[Any]
    places: np.ndarray

    @property
    def title(self) -> str:
        return "the array" if self.column is None else f"column {quoted(self.column)}"


def read_marks(view: View, given: Any) -> Marks:
    view.keyed_set()  # refuses an empty view
    if isinstance(given, str):
        source, columns = view.context.origin.source, view.context.columns
        column = source.resolve(given)
        exclude = tuple(dict.fromkeys((*columns.exclude, column)))
        view = view.changed(view.row_set, columns=replace(columns, exclude=exclude))
        cells = column_classes(source, column, view.rows)
        own = cells.codes if len(cells.codes) == len(view) else cells.codes[view.rows]
    else:
        column, cells = None, classes_of_array(given, "part", view.context.origin.loaded, view.rows)
        view, own = view.changed(view.row_set), cells.codes[np.argsort(view.rows)]
    present, places = np.unique(own, return_inverse=True)
    return Marks(view, column, cells.values(present).tolist(), places)


def read_roles(view: View, column: Any, roles: Mapping[Any, str] | None) -> tuple[Marks, np.ndarray]:
    """Also the part number of each row."""
    if roles is not None and (
        not isinstance(roles, Mapping)
        or any(not isinstance(r, str) or r not in PART_ROLES for r in roles.values())
    ):
        raise InputError(f"roles must map values of the column to {listed(PART_ROLES)}.", found=quoted(roles))
    given, marks = {str(value): role for value, role in (roles or {}).items()}, read_marks(view, column)
    found = [given.get(str(value)) or _SPELLINGS.get(str(value).strip().lower()) for value in marks.values]
    if unknown := [value for value, role in zip(marks.values, found, strict=True) if role is None]:
        raise InputError(
            f"{marks.title} has values that name no role: {listed(unknown)}.",
            fix='map them with roles={"value": "test"} (--map-role value=test).',
        )
    _warn_of_misspelled_roles(given, marks, found)
    if "train" not in found or len(set(found) - {LEFT_OUT}) < 2:
        raise InputError(
            f"{marks.title} must mark train rows and at least one other part.",
            found=f"only {listed(marks.values)}.",
        )
    return marks, np.array([PART_ROLES.index(role) for role in found], np.uint8)[marks.places]


def _warn_of_misspelled_roles(given: Mapping[str, str], marks: Marks, found: Sequence[str | None]) -> None:
    """`roles` must spell a value exactly. Otherwise its usual role applies, in any letter case."""
    meant = {value.strip().lower(): role for value, role in given.items()}
    for value, role in zip(map(str, marks.values), found, strict=True):
        if value not in given and (wanted := meant.get(value.strip().lower(), role)) != role:
            warn(
                f"{quoted(value)} in {marks.title} marks {role} rows, as roles= spells it another way.",
                fix=f"to make them {wanted} rows, map exactly {quoted(value)} (--map-role).",
            )


def read_folds(view: View, column: Any) -> tuple[Marks, np.ndarray]:
    """The marks without "left_out", and the fold of each row. That is -1 for one that is left out."""
    is_left = np.zeros(len(view), bool)
    if isinstance(column, list | tuple) or getattr(column, "dtype", None) == np.dtype(object):
        is_left = np.array([isinstance(mark, str) and mark == LEFT_OUT for mark in column], bool)
        if (
            is_left.any() and not is_left.all() and not hasattr(column, "iloc")
        ):  # numbers beside it are no mix
            stand_in = column[int(is_left.argmin())]
            column = [stand_in if left else mark for mark, left in zip(column, is_left, strict=True)]
    marks = read_marks(view, column)
    is_fold = np.array([_SPELLINGS.get(str(value).strip().lower()) != LEFT_OUT for value in marks.values])
    values = [value for value, kept in zip(marks.values, is_fold, strict=True) if kept]
    if len(values) < 2:
        raise InputError(
            f"{marks.title} must mark at least two folds.", found=f"only {listed(marks.values)}."
        )
    require_few_folds(len(values), f"{marks.title} has {counted(len(values), 'value')}")
    folds = np.where(is_fold, is_fold.cumsum() - 1, -1)[marks.places]
    return marks._replace(values=values), np.where(is_left[np.argsort(view.rows)], -1, folds)


def adopt(
    view: View, column: Any, roles: Mapping[Any, str] | None, group_aware: bool | None, may_share: object
) -> Draft:
    view.refuse_held_out("split or folded")
    marks, numbers = read_roles(view, column, roles)
    eligible = Eligible(marks.view, may_share, group_aware, holds_out_test=bool((numbers == 2).any()))
    what = f"the split in {marks.title}"
    refuse_divided_groups(eligible, numbers, numbers != LEFT, what, _fix("partition"))
    rules = eligible.rules()
    if eligible.binding_time:
        line = Timeline(eligible)
        fix = (
            f"split with time_partition(), or keep this one with may_share={quoted(line.name)} (--may-share)."
        )
        refuse_disorder(line, numbers, what, fix)
        rules = line.rules()
    rows, sizes = np.bincount(numbers, minlength=LEFT)[:LEFT], eligible.sizes(numbers, LEFT)
    sizes = sizes if sizes[rows > 0].all() else rows  # a fraction of 0 would say that there is no such part
    _, validation, test = (sizes / sizes.sum()).tolist()
    settings = {"validation": validation, "test": test, "fold_count": None, **eligible.settings()}
    slots = {number: Slot(PART_ROLES[number]) for number in range(LEFT) if rows[number]}
    parts, coverage = eligible.divide(numbers, slots, LEFT)
    details = {"stratify": False, **_column_detail(marks)}
    return Draft(
        marks.view, Plan("partition", ALGORITHM, parts, coverage + rules, None, settings, details=details)
    )


def adopt_folds(view: View, column: Any, group_aware: bool | None, may_share: object) -> Draft:
    view.refuse_held_out("split or folded")
    marks, folds = read_folds(view, column)
    view = View(marks.view.context, view.rows)  # in its own order, as kfold keeps it
    eligible = Eligible(view, may_share, group_aware, holds_out_test=False)
    eligible.refuse_time("cross-validation on these folds")
    refuse_divided_groups(eligible, folds, folds >= 0, f"the split in {marks.title}", _fix("kfold"))
    count = len(marks.values)
    parts, coverage = eligible.divide(folds, {fold: Slot("validation", fold) for fold in range(count)}, -1)
    settings = {"validation": 0.0, "test": 0.0, "fold_count": count, **eligible.settings()}
    details = {"stratify": False, "fold_values": marks.values, **_column_detail(marks)}
    rules = coverage + eligible.rules()
    return Draft(view, Plan("folds", ALGORITHM, parts, rules, None, settings, details=details))


def _column_detail(marks: Marks) -> dict[str, str]:
    return {} if marks.column is None else {"adopted_column": marks.column}


def _fix(call: str) -> str:
    return (
        f"make a new split with {call}(), or pass group_aware=False to store this one as it is. "
        "If that key may be on both sides, name it in may_share= (--may-share)."
    )
