"""Checks what a caller gives for a view's `rows`: positions, a mask, or a value for each.

`source` is None for that of a reopened split which has not been read.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from aner_db.errors import InputError, counted, listed
from aner_db.sources import Keys, Source, check_index
from aner_db.sources.identity.labels import classes_of
from aner_db.sources.values import to_vector


def checked_positions(positions_or_mask: Any, source: Source | None, rows: np.ndarray) -> np.ndarray:
    if isinstance(positions_or_mask, slice):
        return np.arange(len(rows))[positions_or_mask]
    try:
        given = np.asarray(positions_or_mask)
    except ValueError:  # ragged
        given = np.asarray(positions_or_mask, object)
    if given.ndim != 1 or (given.dtype.kind not in "biu" and given.size):
        raise InputError(
            "select takes a vector of integer positions, or a boolean mask.",
            found=f"values of type {given.dtype} and shape {given.shape}.",
        )
    if given.dtype.kind == "b":
        require_one_each(len(given), "mask entry", rows)
        check_index(positions_or_mask, "the mask", source, rows)
        return np.flatnonzero(given)
    outside = given[(given < 0) | (given >= len(rows))]
    if len(outside):
        raise InputError(
            f"positions must be from 0 to {len(rows) - 1:,}, unlike {listed(outside[:6].tolist())}."
        )
    ordered = np.sort(given)
    repeated = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
    if len(repeated):
        raise InputError(
            f"a view cannot repeat a row, and positions {listed(repeated[:6].tolist())} are repeated."
        )
    return given.astype(np.int64, copy=False)


def classes_of_array(values: Any, what: str, source: Source | None, rows: np.ndarray) -> Keys:
    """A value for each row of the view, numbered in sorted order."""
    classes = classes_of(to_vector(values, f"the {what}s"), f"the array of {what}s")
    require_one_each(len(classes.codes), what, rows)
    check_index(values, f"the {what}s", source, rows)
    return classes


def require_one_each(count: int, what: str, rows: np.ndarray) -> None:
    if count != len(rows) or count == 0:
        raise InputError(f"expected one {what} for each of {counted(len(rows), 'row')}, and got {count:,}.")
