"""Lists, arrays and series as columns that share no memory with them."""

from __future__ import annotations

import datetime
import json
import os
import sys
from collections.abc import Mapping, Set
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from aner_db.errors import InputError, quoted
from aner_db.records.ragged import offsets_of
from aner_db.sources import arrays, canonical
from aner_db.sources.columns import Column

_MOST_FIELDS = 256  # dicts with more keys than this between them are maps, not records


def library_of(value: object) -> set[str]:
    """The packages that define a value's class and its bases, found without importing them."""
    return {kind.__module__.partition(".")[0] for kind in type(value).__mro__}


def is_masked(value: object) -> bool:
    return "numpy.ma" in sys.modules and isinstance(value, np.ma.MaskedArray)  # np.ma is slow to import


def to_column(values: Any, what: str) -> Column:
    """`what` names the values in messages."""
    try:
        return _to_column(values, what)
    except RecursionError:
        raise InputError(f"the values of {what} are nested too deeply.") from None
    except InputError:
        raise
    except (pa.ArrowException, TypeError, ValueError, ArithmeticError) as error:
        raise InputError(
            f"the values of {what} cannot be used.",
            found=quoted(error),
            fix="give numbers, booleans, text, dates, or lists of them.",
        ) from None


def to_vector(values: Any, what: str) -> Column:
    """Like `to_column`, but [[1], [2]] is [1, 2]."""
    column = to_column(values, what)
    return Column(arrays.only_items(column.values)) if arrays.is_list(column.values.type) else column


def to_numpy(values: Any, what: str) -> np.ndarray:
    if "torch" in library_of(values):
        values = values.detach()
    if hasattr(values, "toarray"):
        raise InputError(f"{what} cannot be a sparse matrix.", fix="pass its .toarray().")
    try:
        return values if is_masked(values) else np.asarray(values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{what} cannot be read as an array.",
            found=quoted(error),
            fix="pass a NumPy array, a CPU tensor, or rows of equal length.",
        ) from None


def _to_column(values: Any, what: str) -> Column:
    libraries = library_of(values)
    if "polars" in libraries and hasattr(values, "dtype"):
        values = (
            values.to_list() if str(values.dtype) in ("Object", "Int128", "UInt128") else values.to_arrow()
        )
    elif "pandas" in libraries and hasattr(values, "dtype"):
        values = _from_pandas(values)
    if isinstance(values, pa.ChunkedArray):
        return Column(arrays.concatenated(values.chunks or [pa.nulls(0, values.type)]))
    if isinstance(values, pa.Array):
        return Column(arrays.concatenated([values]))
    if hasattr(values, "__array__") and np.ndim(values) > 0:
        return _from_numpy(to_numpy(values, what))
    if isinstance(values, range):
        return _from_numpy(np.arange(values.start, values.stop, values.step))
    if isinstance(values, str | bytes | Mapping | Set) or not np.iterable(values):
        raise InputError(
            f"{what} must have one value for each row.",
            found=f"a value of type {type(values).__name__}.",
            fix="pass a list, an array or a series.",
        )
    return from_objects(list(values))


def _from_pandas(series: Any) -> Any:
    if isinstance(series.dtype, np.dtype):
        return series.to_numpy()
    if getattr(series.dtype, "categories", series).dtype.name.startswith(("period", "interval")):
        return series.astype("string").tolist()
    try:
        return pa.array(series)
    except (pa.ArrowException, TypeError):  # such as categories of several types
        return series.tolist()


def _from_numpy(values: np.ndarray) -> Column:
    kind = values.dtype.kind
    if is_masked(values):
        return from_objects(values.tolist())
    if values.ndim > 1 and values.size == len(values):
        return _from_numpy(values.reshape(-1))
    if values.ndim > 1 and kind in "biuf":
        items = _from_numpy(values.reshape(-1, *values.shape[2:])).values
        offsets = np.arange(len(values) + 1, dtype=np.int64) * values.shape[1]
        return Column(pa.LargeListArray.from_arrays(arrays.from_numpy(offsets), items))
    if kind in "biuf":
        return Column(arrays.from_numpy(values.astype(np.float64 if values.itemsize > 8 else values.dtype)))
    if kind in "mM" and values.ndim == 1:
        unit = np.datetime_data(values.dtype)[0]
        known = unit in ("s", "ms", "us", "ns") or (kind, unit) == ("M", "D")
        return Column(pa.array(values.astype(values.dtype if known else f"{kind}8[s]")))
    if kind == "U" and values.ndim == 1:
        return Column(_from_fixed_width(values))
    return from_objects(values.tolist())


def _from_fixed_width(values: np.ndarray) -> pa.Array:
    points = np.ascontiguousarray(values).view(np.uint32).reshape(len(values), values.itemsize // 4)
    if points.max(initial=0) > 127:
        return arrays.from_strings(values.tolist())
    lengths = np.strings.str_len(values)
    padded = points.astype(np.uint8)
    return arrays.from_parts(offsets_of(lengths), padded[np.arange(padded.shape[1]) < lengths[:, None]])


def _native(value: Any) -> Any:
    """A plain Python value; None for every kind of missing."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.kind}8[us]")
    if isinstance(value, np.floating):
        value = float(value)
    elif isinstance(value, pa.Scalar):
        value = value.as_py()
    elif hasattr(value, "tolist"):
        value = value.tolist()
    name = type(value).__name__
    if name in ("NAType", "NaTType") or (name in ("float", "Decimal") and value != value):
        return None
    if isinstance(value, tuple | range):
        return list(value)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int) and not isinstance(value, bool):
        return int(value)
    return str(value) if name == "UUID" or isinstance(value, os.PathLike) else value


def from_objects(values: list[Any]) -> Column:
    kinds = set(map(type, values))
    if not (kinds <= {str, int, bool, list, dict, type(None)} or kinds <= {float, type(None)}):
        values = list(map(_native, values))
        kinds = set(map(type, values))
    missing = np.array([value is None for value in values]) if type(None) in kinds else None
    array = _of_one_type(values, kinds - {type(None)}, missing)
    return _mixed(values, missing) if array is None else Column(array)


def _of_one_type(values: list[Any], kinds: set[type], missing: np.ndarray | None) -> pa.Array | None:
    def filled(filler: Any) -> list[Any]:
        return values if missing is None else [filler if value is None else value for value in values]

    if not kinds:
        return pa.nulls(len(values))
    if kinds == {str}:
        return arrays.from_strings(filled(""), missing)
    if kinds == {bytes}:
        return arrays.from_bytes(filled(b""), missing)
    if kinds == {bool}:
        return arrays.from_numpy(np.array(filled(False), bool), missing)
    if kinds <= {int, float}:
        numbers = _numbers(filled(0), kinds)
        return None if numbers is None else arrays.from_numpy(numbers, missing)
    mask = None if missing is None else arrays.from_numpy(missing)
    if kinds == {list}:
        lists = filled([])
        items = from_objects(list(chain.from_iterable(lists)))
        offsets = arrays.from_numpy(offsets_of(np.fromiter(map(len, lists), np.int64, len(lists))))
        return None if items.is_mixed else pa.LargeListArray.from_arrays(offsets, items.values, mask=mask)
    if kinds == {dict}:
        return _records(filled({}), mask)
    if len(kinds) > 1:
        return None
    if hasattr(next(iter(kinds)), "tzinfo") and len({v.tzinfo is None for v in values if v is not None}) > 1:
        return None
    return pa.array(values)  # dates, times, durations and decimals


def _numbers(values: list[Any], kinds: set[type]) -> np.ndarray | None:
    if kinds == {int, float} and any(type(v) is int and abs(v) > canonical.EXACT_FLOATS for v in values):
        return None
    if float in kinds:
        return np.array(values, np.float64)
    for dtype in (np.int64, np.uint64):
        try:
            return np.array(values, dtype)
        except OverflowError:
            continue
    return None


def _records(records: list[dict[Any, Any]], mask: pa.Array | None) -> pa.Array | None:
    names = list(dict.fromkeys(chain.from_iterable(records)))
    if not 0 < len(names) <= _MOST_FIELDS or not all(isinstance(name, str) for name in names):
        return None
    fields = [from_objects([record.get(name) for record in records]) for name in names]
    if any(field.is_mixed for field in fields):
        return None
    return pa.StructArray.from_arrays([field.values for field in fields], names, mask=mask)


def _for_json(value: Any) -> Any:
    value = _native(value)
    if isinstance(value, datetime.datetime) and value.tzinfo:
        value = value.astimezone(datetime.UTC)
    if isinstance(value, datetime.time):
        return value.isoformat("microseconds").rstrip("0").rstrip(".")
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.decode()
    if type(value).__name__ == "Decimal":
        return int(value) if value.is_finite() and value == int(value) else float(value)
    if value is None or isinstance(value, str | int | float | list | dict):
        return value
    raise TypeError(f"a value of type {type(value).__name__}")


def _mixed(values: list[Any], missing: np.ndarray | None) -> Column:
    encode = json.JSONEncoder(ensure_ascii=False, default=_for_json).encode
    values = [value if type(value) in (str, int) else _for_json(value) for value in values]
    is_json = np.array([value is not None and type(value) is not str for value in values])
    cells = [str(value) if type(value) in (str, int) else encode(value) for value in values]
    text = arrays.from_strings(cells, missing)
    return Column(text, text=text, is_json=is_json)
