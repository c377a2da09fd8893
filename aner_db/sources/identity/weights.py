"""Weights: whole numbers that fractions count in place of rows."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from aner_db.errors import InputError, counted
from aner_db.sources import arrays, cells
from aner_db.sources.fields import Field
from aner_db.sources.identity.keys import missing_rows

_MOST_TOTAL = 2**53  # so that every sum is exact, also as a float
_THOUSANDS_FIX = ' If the file groups thousands, name its decimal mark: decimal="." or "," (--decimal).'


def weights_of(field: Field) -> np.ndarray:
    values = arrays.plain(field.column.values)
    if arrays.is_text(values.type):
        values = cells.Spelling().without_missing(cells.trimmed(values))
    if len(missing := missing_rows(values)):
        raise InputError(
            f"{field.what} has {counted(len(missing), 'missing weight')}.",
            found=f"no value in {field.where(int(missing[0]))}.",
            fix="give every row a weight; 0 is one.",
        )
    if not arrays.is_number(values.type):
        is_text = arrays.is_text(values.type)
        is_number = arrays.matches(values, cells.POINT_NUMBER) if is_text else np.zeros(1, bool)
        fix = "name a column of counts, such as tokens or seconds." + _THOUSANDS_FIX * field.column.untyped
        _refuse(field, ~is_number, "is not a number", fix)
    if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
        values = values.cast(pa.float64())
    numbers = arrays.to_numpy(values)
    _refuse(field, numbers < 0, "is negative", "give weights of 0 or more.")
    if numbers.dtype.kind == "f":
        fix = "count in a finer unit, such as milliseconds, and round."
        unfit = (numbers != np.floor(numbers)) | np.isinf(numbers)
        _refuse(field, unfit, "is not a whole number", fix + _THOUSANDS_FIX * field.column.untyped)
    with np.errstate(over="ignore"):
        total = numbers.sum(dtype=np.float64)
    if total >= _MOST_TOTAL:
        raise InputError(
            f"{field.what} has weights whose total is 2**53 or more.",
            found=f"a total of {total:.3g}.",
            fix="count in a coarser unit.",
        )
    if not total:
        raise InputError(
            f"{field.what} has no weight above 0, so there is nothing to take fractions of.",
            fix="name another column, or leave weight out to count rows.",
        )
    return arrays.read_only(numbers.astype(np.int64, copy=False).view())


def _refuse(field: Field, unfit: np.ndarray, problem: str, fix: str) -> None:
    if unfit.any():
        raise InputError(
            f"{field.what} has a weight that {problem}.",
            found=f"{field.shown(int(unfit.argmax()))}.",
            fix=fix,
        )
