"""Conversions between NumPy and Arrow that go through buffers.

`pa.array`, `pa.scalar` and `Array.to_numpy` import pandas when it is installed, and so does any
compute function that is given a Python value as an argument.
"""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from aner_db.errors import InputError, quoted
from aner_db.records.ragged import offsets_of


class _LazyCompute:
    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module("pyarrow.compute"), name)


pc = _LazyCompute()


def read_only(values: np.ndarray) -> np.ndarray:
    values.flags.writeable = False
    return values


def is_text(kind: pa.DataType) -> bool:
    return pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)


def is_bytes(kind: pa.DataType) -> bool:
    return "binary" in str(kind) and not kind.num_fields


def is_list(kind: pa.DataType) -> bool:
    return kind.num_fields == 1 and "list" in str(kind).partition("<")[0]


def is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def numpy_dtype(kind: pa.DataType) -> np.dtype:
    letter = "f" if pa.types.is_floating(kind) else "u" if pa.types.is_unsigned_integer(kind) else "i"
    return np.dtype(f"{letter}{kind.bit_width // 8}")


def _unpack(bitmap: pa.Buffer, array: pa.Array) -> np.ndarray:
    first, skipped = divmod(array.offset, 8)
    packed = np.frombuffer(bitmap, np.uint8)[first:]
    return np.unpackbits(packed, count=skipped + len(array), bitorder="little")[skipped:].view(bool)


def _pack(flags: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def _validity(missing: np.ndarray | None) -> pa.Buffer | None:
    return _pack(~missing) if missing is not None and missing.any() else None


def nulls(array: pa.Array) -> np.ndarray:
    if array.null_count in (0, len(array)):
        return np.full(len(array), bool(array.null_count))
    return ~_unpack(array.buffers()[0], array)


def to_numpy(array: pa.Array) -> np.ndarray:
    """The values of a boolean or fixed-width array. What stands under a null is arbitrary."""
    if pa.types.is_boolean(array.type):
        return _unpack(array.buffers()[1], array) if len(array) else np.zeros(0, bool)
    dtype = numpy_dtype(array.type)
    if not len(array):
        return np.zeros(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)


def flags(array: pa.Array) -> np.ndarray:
    """A boolean array in which null is False."""
    return to_numpy(array) & ~nulls(array) if array.null_count else to_numpy(array)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return flags(pc.match_substring_regex(text, f"^(?:{pattern})$"))


def from_numpy(values: np.ndarray, missing: np.ndarray | None = None) -> pa.Array:
    """An Arrow array that may share the memory of a vector of numbers or booleans."""
    values = np.ascontiguousarray(values, values.dtype.newbyteorder("="))
    data = _pack(values) if values.dtype == bool else pa.py_buffer(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [_validity(missing), data])


def from_parts(
    offsets: np.ndarray, data: Any, missing: np.ndarray | None = None, *, binary: bool = False
) -> pa.Array:
    buffers = [_validity(missing), pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(
        pa.large_binary() if binary else pa.large_string(), len(offsets) - 1, buffers
    )


def parts(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The offsets, from zero, and the bytes of a large string or large binary array."""
    if not len(text):
        return np.zeros(1, np.int64), np.zeros(0, np.uint8)
    _, offset_buffer, data = text.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(text) + 1, text.offset * 8)
    used = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
    return (offsets - offsets[0] if offsets[0] else offsets), used


def byte_lengths(text: pa.Array) -> np.ndarray:
    lengths = np.diff(parts(text)[0])
    if text.null_count:
        lengths[nulls(text)] = 0
    return lengths


def with_nulls(text: pa.Array, missing: np.ndarray) -> pa.Array:
    if not missing.any():
        return text
    return from_parts(*parts(text), missing | nulls(text))


def from_bytes(values: Sequence[bytes], missing: np.ndarray | None = None) -> pa.Array:
    lengths = np.fromiter(map(len, values), np.int64, len(values))
    return from_parts(offsets_of(lengths), b"".join(values), missing, binary=True)


def from_strings(values: Sequence[str], missing: np.ndarray | None = None) -> pa.Array:
    joined = "".join(values)
    try:
        data = joined.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            "a text value is not valid Unicode.",
            found=f"a lone surrogate in {quoted(joined[max(0, error.start - 20) : error.end + 20])}.",
            fix="decode the text with its true encoding, or remove that character.",
        ) from None
    offsets = offsets_of(np.fromiter(map(len, values), np.int64, len(values)))
    if len(data) != len(joined):  # the offsets count characters so far
        starts = np.flatnonzero(np.frombuffer(data + b" ", np.uint8) & 0xC0 != 0x80)
        offsets = starts[offsets]
    return from_parts(offsets, data, missing)


def joined(*pieces: pa.Array | str) -> pa.Array:
    """Large strings end to end, row by row. A str is the same in every row."""
    values = [from_strings([piece])[0] if isinstance(piece, str) else piece for piece in (*pieces, "")]
    return pc.binary_join_element_wise(*values)


def take(array: pa.Array, rows: np.ndarray) -> pa.Array:
    return array.take(from_numpy(rows))


def spread(array: pa.Array, count: int) -> pa.Array:
    """At most `count` values from all over the array."""
    return array if len(array) <= count else take(array, spread_rows(len(array), count))


def spread_rows(length: int, count: int) -> np.ndarray:
    if length <= count:
        return np.arange(length)
    # Steps of the golden ratio do not fall in with a periodic pattern, as even steps would.
    return (np.arange(count) * 0.6180339887498949 % 1 * length).astype(np.int64)


def only_items(lists: pa.Array) -> pa.Array:
    """The items, if every list has exactly one; else the lists."""
    single = not lists.null_count and (to_numpy(pc.list_value_length(lists)) == 1).all()
    return plain(lists.flatten()) if single else lists


def unusable(kind: pa.DataType) -> InputError:
    return InputError(
        f"a column of Arrow type {kind} cannot be used.", fix="cast it to numbers or text, or drop it."
    )


def _is_awkward(kind: pa.DataType) -> bool:
    """Whether it holds a layout that `take`, `cast` or Parquet does not support."""
    if isinstance(kind, pa.BaseExtensionType):
        return _is_awkward(kind.storage_type)
    if pa.types.is_dictionary(kind):
        return _is_awkward(kind.value_type)
    if not kind.num_fields:
        return pa.types.is_string_view(kind) or pa.types.is_binary_view(kind)
    return (
        pa.types.is_run_end_encoded(kind)
        or pa.types.is_union(kind)
        or any(_is_awkward(kind.field(index).type) for index in range(kind.num_fields))
    )


def selectable(array: pa.Array) -> pa.Array:
    """The array in a layout that `take` supports. It is rebuilt, as Arrow cannot cast every nesting."""
    kind = array.type
    if not _is_awkward(kind):
        return array
    if isinstance(kind, pa.BaseExtensionType):
        return selectable(array.storage)
    if pa.types.is_dictionary(kind):
        words = selectable(array.dictionary)
        return pa.DictionaryArray.from_arrays(array.indices, words, ordered=kind.ordered)
    if pa.types.is_run_end_encoded(kind):
        runs = np.searchsorted(to_numpy(array.run_ends), array.offset + np.arange(len(array)), "right")
        return take(selectable(array.values), runs)
    if not kind.num_fields:
        return array.cast(pa.large_string() if is_text(kind) else pa.large_binary())
    if pa.types.is_union(kind):  # inside a struct, Arrow would abort the process
        raise unusable(kind)
    missing = nulls(array)
    mask = from_numpy(missing) if missing.any() else None
    if pa.types.is_struct(kind):
        children = [selectable(array.field(index)) for index in range(kind.num_fields)]
        fields = [field.with_type(child.type) for field, child in zip(kind, children, strict=True)]
        return pa.StructArray.from_arrays(children, fields=fields, mask=mask)
    if pa.types.is_map(kind):
        offsets = to_numpy(array.offsets)
        keys, items = (selectable(side[offsets[0] : offsets[-1]]) for side in array.values.flatten())
        return pa.MapArray.from_arrays(from_numpy(offsets - offsets[0]), keys, items, mask=mask)
    lengths = np.where(missing, 0, to_numpy(pc.list_value_length(array)))
    return pa.LargeListArray.from_arrays(
        from_numpy(offsets_of(lengths)), selectable(array.flatten()), mask=mask
    )


def concatenated(chunks: Sequence[pa.Array]) -> pa.Array:
    """One array, in memory of its own."""
    chunks = [selectable(chunk) for chunk in chunks]
    if pa.types.is_dictionary(chunks[0].type):
        if any(chunk.dictionary.null_count for chunk in chunks):  # Parquet cannot hold these
            return pa.concat_arrays([plain(chunk) for chunk in chunks])
        try:
            joined = pa.concat_arrays(chunks)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):  # the dictionaries cannot be merged
            return pa.concat_arrays([plain(chunk) for chunk in chunks])
        words = pa.concat_arrays([joined.dictionary])
        return pa.DictionaryArray.from_arrays(joined.indices, words, ordered=joined.type.ordered)
    kind = chunks[0].type
    is_narrow = pa.types.is_list(kind) or kind in (pa.string(), pa.binary())
    if is_narrow and sum(chunk.nbytes for chunk in chunks) >= 2**31:  # past 32-bit offsets
        chunks = [c.cast(pa.large_list(kind.value_field)) if is_list(kind) else plain(c) for c in chunks]
    return pa.concat_arrays(chunks)


def plain_type(kind: pa.DataType) -> pa.DataType:
    while pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind):
        kind = kind.value_type
    return pa.bool_() if getattr(kind, "extension_name", None) == "arrow.bool8" else kind


def plain(array: pa.Array) -> pa.Array:
    """The same values without an encoding, and text or bytes in their large layout."""
    array = selectable(array)
    kind = array.type
    if pa.types.is_dictionary(kind):
        return plain(array.dictionary).take(array.indices)
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == "arrow.uuid":
            return from_strings([str(value) for value in array.to_pylist()], nulls(array))
        if kind.extension_name == "arrow.bool8":
            return array.storage.cast(pa.bool_())
        return plain(array.storage)
    if is_text(kind) and kind != pa.large_string():
        return array.cast(pa.large_string())
    return array.cast(pa.large_binary()) if is_bytes(kind) else array
