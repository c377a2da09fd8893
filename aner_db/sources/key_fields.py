"""One key from its parts, which are columns, paths or arrays, for the rows that have it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aner_db.errors import InputError
from aner_db.sources import arrays
from aner_db.sources.fields import Field
from aner_db.sources.identity.keys import CHECKS, Keys, as_integers, keys_of, missing_rows, refuse_missing

ALONE_FIX = ' To link such rows to nothing, load with missing_groups="alone" (--missing-groups alone).'


class CoveringKeys(NamedTuple):
    keys: Keys | None  # None if no row has one
    rows: np.ndarray | None  # those that `keys` is for, rising; None for all
    is_partial: bool = False


def keys_of_fields(
    fields: Sequence[Field], what: str, needed: np.ndarray | None, *, may_lack: bool
) -> CoveringKeys:
    """The keys of all rows or, if the others are unusable, of the sorted `needed` ones."""
    try:
        return _keys_at(fields, what, None, may_lack)
    except InputError:
        if needed is None or not len(needed):
            raise
    return _keys_at(fields, what, needed, may_lack)


def _keys_at(fields: Sequence[Field], what: str, rows: np.ndarray | None, may_lack: bool) -> CoveringKeys:
    is_used = np.full(len(fields[0].column), rows is None)
    if rows is not None:
        is_used[rows] = True
    wanted = int(np.count_nonzero(is_used))
    has_gaps = may_lack
    for column, title, *_ in fields:
        missing = missing_rows(arrays.plain(column.values) if column.text is None else column.text)
        if not may_lack:
            refuse_missing(missing[is_used[missing]], title, "key", ALONE_FIX if what == "groups" else "")
        has_gaps |= len(missing) > 0
        is_used[missing] = False
    columns = [field.column for field in fields]
    if not is_used.all():
        rows = np.flatnonzero(is_used)
        if not len(rows):
            return CoveringKeys(None, rows, True)
        # Other rows get a copy of a used one, so that messages keep their row numbers.
        places = np.where(is_used, np.arange(len(is_used)), rows[0])
        columns = [column.take_cells(places) for column in columns]
    if len(fields) == 1:
        keys = keys_of(as_integers(columns[0]) if has_gaps else columns[0], fields[0].what)
    else:
        from aner_db.sources.identity.composites import composite_of, part_of

        parts = []
        for number, (column, field) in enumerate(zip(columns, fields, strict=True), 1):
            title = f"part {number} of a composite among the {what}"  # doubts are stored, so it has no path
            parts.append(part_of(column, field.what, title, CHECKS[what]))
        keys = composite_of(parts, what)
    if rows is None:
        return CoveringKeys(keys, None)
    return CoveringKeys(Keys(keys.codes[rows], keys.texts, keys.types), rows, len(rows) < wanted)
