"""Splits that were made elsewhere, and are written in a column."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from aner_db.data.context import as_keys
from aner_db.data.view import View
from aner_db.errors import InputError, LeakageError, counted, listed, quoted
from aner_db.records.plans import Slot
from aner_db.sources import column_classes
from aner_db.splits.request import PART_ROLES, Draft, Request

_SPELLINGS = {
    **dict.fromkeys(("train", "training", "trn"), "train"),
    **dict.fromkeys(("validation", "validate", "valid", "val", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "testing", "tst"), "test"),
}


def read_roles(view: View, column: str, roles: Mapping[Any, str] | None) -> tuple[View, np.ndarray]:
    """The view in source order with that column set aside, and the part number of each of its rows."""
    if roles is not None and (
        not isinstance(roles, Mapping) or any(r not in PART_ROLES for r in roles.values())
    ):
        raise InputError(f"roles must map values of the column to {listed(PART_ROLES)}.", found=quoted(roles))
    given = {str(value): role for value, role in (roles or {}).items()}
    source, columns = view.context.origin.source, view.context.columns
    column = source.resolve(column)
    view = view.changed(view.row_set, columns=replace(columns, exclude=(*columns.exclude, column)))

    cells = column_classes(source, column, view.rows)
    own = cells.codes if len(cells.codes) == len(view) else cells.codes[view.rows]
    present, codes = np.unique(own, return_inverse=True)
    values = cells.values(present).tolist()
    found = [given.get(str(value)) or _SPELLINGS.get(str(value).strip().lower()) for value in values]
    if unknown := [value for value, role in zip(values, found, strict=True) if role is None]:
        raise InputError(
            f"column {quoted(column)} has values that name no role: {listed(unknown)}.",
            fix='map them with roles={"value": "test"} (--map-role value=test).',
        )
    if "train" not in found or len(set(found)) < 2:
        raise InputError(
            f"column {quoted(column)} must mark train rows and at least one other part.",
            found=f"only {listed(values)}.",
        )
    return view, np.array([PART_ROLES.index(role) for role in found], np.uint8)[codes]


def adopt(view: View, column: str, roles: Mapping[Any, str] | None, group_aware: bool | None) -> Draft:
    view.refuse_held_out("split or folded")
    view, assignment = read_roles(view, column, roles)
    _, validation, test = (np.bincount(assignment, minlength=3) / len(view)).tolist()
    request = Request(view, None, validation, test)
    request.respect(False, group_aware)
    groups = request.eligible.groups
    if request.group_aware and groups:
        parts_of_group = np.zeros(len(groups.texts), np.uint8)
        codes = request.codes(groups)
        np.bitwise_or.at(parts_of_group, codes, np.uint8(1) << assignment)
        divided = np.bitwise_count(parts_of_group) > 1
        if divided.any():
            culprits = as_keys(groups).values(codes[divided[codes]])
            raise LeakageError(
                f"the split in column {quoted(column)} has {counted(int(divided.sum()), 'group')} "
                "in several parts.",
                found=f"groups {listed(dict.fromkeys(culprits.tolist()))}.",
                fix="make a new split with partition(), or pass group_aware=False to store this one "
                "as it is.",
            )
    slots = {number: Slot(slot.role) for number, slot in request.slots().items()}  # no share was requested
    return request.draft(
        "partition", "adopted", assignment, slots=slots, adopted_column=view.context.columns.exclude[-1]
    )
