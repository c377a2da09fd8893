"""Columns as numbers, and the stray words that keep a column from being one."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from aner_db.errors import InputError, quoted
from aner_db.sources import arrays, cells
from aner_db.sources.arrays import pc
from aner_db.sources.pieces import Changed, Pieces, flags

_NUMBER_WITH_UNIT = rf"[$€£¥]? ?(?:{cells.ANY_NUMBER}) ?[%€£]?"
_SAMPLE = 1000


def is_numeric(kind: pa.DataType) -> bool:
    kind = arrays.plain_type(kind)
    return arrays.is_number(kind) or pa.types.is_boolean(kind)


def exact_dtype(kind: pa.DataType, has_nulls: bool) -> np.dtype:
    kind = arrays.plain_type(kind)
    if pa.types.is_boolean(kind):
        dtype = np.dtype(np.uint8)
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind):
        dtype = arrays.numpy_dtype(kind)
    else:
        return np.dtype(np.float64)
    return np.promote_types(dtype, np.float32) if has_nulls else dtype


def compact_dtype(array: pa.Array) -> np.dtype:
    """The smallest dtype that holds every value, NaN for a missing one included."""
    array = arrays.plain(array)
    kind = array.type
    if pa.types.is_integer(kind) and array.null_count < len(array):
        values = arrays.to_numpy(array.drop_null() if array.null_count else array)
        low, high = int(values.min()), int(values.max())
        for dtype in (np.uint8, np.int8, np.uint16, np.int16, np.int32):
            if (
                np.iinfo(dtype).min <= low
                and high <= np.iinfo(dtype).max
                and dtype().itemsize < values.itemsize
            ):
                kind = pa.from_numpy_dtype(dtype)
                break
    return exact_dtype(kind, array.null_count > 0)


def to_numbers(array: pa.Array, spelling: cells.Spelling) -> np.ndarray:
    """The values of a column that is numeric or spells numbers, with NaN for a missing one."""
    array = arrays.plain(array)
    if arrays.is_text(array.type):
        array = spelling.without_missing(cells.trimmed(array)).cast(pa.float64())
    elif pa.types.is_decimal(array.type):
        array = array.cast(pa.large_string()).cast(pa.float64())
    if array.null_count == len(array):
        return np.full(len(array), np.nan)
    values = arrays.to_numpy(array)
    return np.where(arrays.nulls(array), np.nan, values) if array.null_count else values


def _numeric_dtype(dtype: DTypeLike) -> np.dtype:
    try:
        if dtype is not None and (wanted := np.dtype(dtype)).kind in "fiu":
            return wanted
    except TypeError:
        pass
    raise InputError(f"dtype must be a float or integer type, not {quoted(dtype)}.")


def converted(values: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    wanted = _numeric_dtype(dtype)
    if wanted.kind == "f":
        return values.astype(wanted, copy=False)
    with np.errstate(invalid="ignore"):
        integers = values.astype(wanted)
    if not np.array_equal(integers, values):
        raise InputError(
            f"the features do not fit {wanted}: some are missing, fractional or out of its range."
        )
    return integers


class Stray(NamedTuple):
    row: int
    value: str

    def remedy(self, takes_missing: bool, takes_decimal: bool) -> str:
        if re.fullmatch(f"{cells.PADDED}|[0-9]{{20,}}", self.value):
            return "if it holds numbers and not codes, name the column in features= (--features)"
        if re.fullmatch(cells.POINT_NUMBER, self.value) and not takes_decimal:
            return "store the numbers as numbers, not as text, or name the column in features= (--features)"
        if cells.is_number(self.value) and takes_decimal:
            return (
                'say which is the decimal mark with decimal="," or decimal="." (--decimal); '
                "the other is then read as a thousands separator"
            )
        if takes_missing and not re.search("[0-9]", self.value):
            return (
                f"correct the value, or pass missing=[{quoted(self.value)}] (--missing) if it means missing"
            )
        return "correct the value"


def first_word(text: pa.Array, spelling: cells.Spelling) -> Stray | None:
    """The first cell that is neither missing nor a number."""
    text = spelling.without_missing(cells.trimmed(text))
    pattern = cells.POINT_NUMBER if spelling.decimal != "," else "[+-]?[0-9]+"
    words = ~arrays.matches(text, pattern) & ~arrays.nulls(text)
    row = int(words.argmax())
    return Stray(row, text[row].as_py()) if words[row] else None


def may_hold_numbers(text: pa.Array) -> bool:
    """A quick look that spares most text columns the full one."""
    sample = cells.trimmed(
        arrays.plain(arrays.spread(text.drop_null() if text.null_count else text, _SAMPLE))
    )
    return bool(arrays.matches(sample, _NUMBER_WITH_UNIT).any())


def find_stray(values: Pieces, spelling: cells.Spelling, is_json: np.ndarray | None = None) -> Stray | None:
    """The cell to blame, if this text column was probably meant to be numeric."""
    if not may_hold_numbers(values.spread(_SAMPLE, skip_nulls=True)):
        return None
    given = Changed(values, lambda piece: cells.trimmed(arrays.plain(piece)))
    text = Changed(given, spelling.without_missing)

    def matches(pattern: str) -> np.ndarray:
        return flags(lambda piece: arrays.matches(piece, pattern), text)

    present, numbers = ~flags(arrays.nulls, text), matches(_NUMBER_WITH_UNIT)
    words = present & ~numbers
    if not numbers.any():
        return None
    if 2 * numbers.sum() < present.sum() and (_is_varied(text, words) or not _is_varied(text, numbers)):
        return None
    # No code looks like 71.5, while strings of digits in a typed source are taken at their word.
    fractions = numbers & matches(r".*[.,].*")
    codes = matches(f"{cells.PADDED}|[0-9]{{20,}}")
    if codes.any() and not fractions.any():
        is_one_width = np.ptp(flags(arrays.byte_lengths, text)[numbers]) == 0
        if is_one_width or 10 * codes.sum() >= numbers.sum():
            return None
    suspects = [words, codes]
    suspects += [present & ~matches(f"{cells.POINT_NUMBER}|{cells.COMMA_NUMBER}")]
    suspects += [present & ~matches(cells.COMMA_NUMBER if spelling.decimal == "," else cells.POINT_NUMBER)]
    if is_json is not None and is_json.any():
        suspects.append(~is_json & ~flags(arrays.nulls, given))
    row = next((int(chosen.argmax()) for chosen in [*suspects, fractions] if chosen.any()), None)
    if row is None:
        return None
    return Stray(row, cells.trimmed(arrays.plain(values.slice(row, row + 1)))[0].as_py())


def _is_varied(text: Iterable[pa.Array], chosen: np.ndarray) -> bool:
    """Whether the chosen rows have more than two values."""
    found: set[str] = set()
    for piece in text:
        here, chosen = chosen[: len(piece)], chosen[len(piece) :]
        found.update(pc.unique(piece.filter(arrays.from_numpy(here)))[:3].to_pylist())
        if len(found) > 2:
            return True
    return False
