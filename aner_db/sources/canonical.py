"""The canonical form of values, which docs/formats.md specifies. Digests rest on it: never change it.

A value is a 64-bit word and a payload. A number's word is its float64. Any other word is a NaN
whose top 16 bits tell the kind of value and whose low 48 bits are the length of the payload.
"""

from __future__ import annotations

import struct
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from aner_db.records.ragged import offsets_of
from aner_db.sources import arrays
from aner_db.sources.arrays import pc

MISSING, FALSE, TRUE, TEXT, INTEGER, LIST, RECORD = (tag << 48 for tag in range(0x7FF8, 0x7FFF))
EXACT_FLOATS = 2**53  # float64 holds every integer up to here

_NO_BYTES = np.zeros(0, np.uint8)
_TIMESTAMP = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d{1,9})?(Z|\+00:?00)?"


class Cells(NamedTuple):
    words: np.ndarray  # uint64, one for each value
    payload: np.ndarray = _NO_BYTES  # uint8, all payloads end to end

    def offsets(self) -> np.ndarray:
        has_payload = (self.words >= TEXT) & (self.words < 1 << 63)
        return offsets_of(np.where(has_payload, self.words & (2**48 - 1), 0))

    def payloads(self) -> pa.Array:
        return arrays.from_parts(self.offsets(), self.payload, binary=True)

    def packed(self) -> pa.Array:
        """Each word followed by its payload, as values stand inside a list or a record."""
        words = self.words.astype("<u8", copy=False)
        heads = arrays.from_parts(np.arange(len(words) + 1, dtype=np.int64) * 8, words, binary=True)
        return _joined([heads, self.payloads()]) if len(self.payload) else heads

    def replacing(self, rows: np.ndarray, others: Cells) -> Cells:
        words = self.words.copy()
        words[rows] = others.words
        origin = np.arange(len(words))
        origin[rows] = len(words) + np.arange(len(rows))
        payloads = arrays.take(pa.concat_arrays([self.payloads(), others.payloads()]), origin)
        return Cells(words, arrays.parts(payloads)[1])


def float_words(values: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """The words of numbers that float64 holds exactly, in any shape."""
    with np.errstate(invalid="ignore"):
        floats = np.add(values, 0.0, out=out, dtype=np.float64)  # adding zero turns -0.0 into 0.0
        words = floats.view(np.uint64)
        if values.dtype.kind == "f" and floats.size and np.isnan(floats.max()):
            words[np.isnan(floats)] = MISSING
    return words


def fits_float(values: np.ndarray) -> bool:
    if values.dtype.kind == "f" or values.dtype.itemsize < 8 or not values.size:
        return True
    return int(values.min()) >= -EXACT_FLOATS and int(values.max()) <= EXACT_FLOATS


def of_array(array: pa.Array) -> Cells:
    array = arrays.plain(array)
    kind = array.type
    if array.null_count == len(array):
        return Cells(np.full(len(array), MISSING, np.uint64))
    if array.null_count:
        present = of_array(array.drop_null())
        words = np.full(len(array), MISSING, np.uint64)
        words[~arrays.nulls(array)] = present.words
        return Cells(words, present.payload)
    if pa.types.is_boolean(kind):
        return Cells(np.where(arrays.to_numpy(array), np.uint64(TRUE), np.uint64(FALSE)))
    if pa.types.is_decimal(kind):
        return _of_decimals(array)
    if arrays.is_number(kind):
        return _of_numbers(arrays.to_numpy(array))
    if arrays.is_text(kind) or arrays.is_bytes(kind):
        return _of_text(array)
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        return _of_text(temporal_text(array))
    if pa.types.is_map(kind):
        entry = pa.struct([("key", kind.key_type), ("value", kind.item_type)])
        entries = pa.StructArray.from_arrays(array.values.flatten(), fields=list(entry))
        return _of_lists(pa.ListArray.from_arrays(array.offsets, entries))
    if arrays.is_list(kind):
        return _of_lists(array)
    if pa.types.is_struct(kind):
        return _of_records(array)
    raise arrays.unusable(kind)


def of_json(values: list[Any]) -> Cells:
    """The slow path, for values as `json.loads` gives them."""
    encoded = [_encode(value) for value in values]
    words = np.frombuffer(b"".join(cell[:8] for cell in encoded), "<u8")
    return Cells(words, np.frombuffer(b"".join(cell[8:] for cell in encoded), np.uint8))


def _encode(value: Any) -> bytes:
    def tagged(tag: int, payload: bytes = b"") -> bytes:
        return struct.pack("<Q", tag | len(payload)) + payload

    if value is None or value == "" or (isinstance(value, float) and value != value):
        return tagged(MISSING)
    if isinstance(value, bool):
        return tagged(TRUE if value else FALSE)
    if isinstance(value, int) and (value.bit_length() > 1024 or not _is_float(value)):
        return tagged(INTEGER, str(value).encode())
    if isinstance(value, int | float):
        return struct.pack("<d", value + 0.0)
    if isinstance(value, str):
        if value[13:14] == ":":
            return tagged(TEXT, _of_text(arrays.from_strings([value])).payload.tobytes())
        return tagged(TEXT, value.encode())
    if isinstance(value, list):
        return tagged(LIST, b"".join(map(_encode, value)))
    fields = [(name.encode(), _encode(value[name])) for name in sorted(value)]
    return tagged(
        RECORD, b"".join(tagged(TEXT, name) + cell for name, cell in fields if cell != tagged(MISSING))
    )


def _is_float(integer: int) -> bool:
    digits = bin(abs(integer))[2:]
    return len(digits.rstrip("0")) <= 53


def _of_numbers(values: np.ndarray) -> Cells:
    words = float_words(values)
    if fits_float(values):
        return Cells(words)
    magnitudes = np.abs(values).astype(np.uint64)
    lowest_bits = np.maximum(magnitudes & (~magnitudes + np.uint64(1)), np.uint64(1))
    inexact = magnitudes // lowest_bits > EXACT_FLOATS
    offsets, digits = arrays.parts(arrays.from_numpy(values[inexact]).cast(pa.large_string()))
    words[inexact] = _tagged(INTEGER, offsets)
    return Cells(words, digits)


def _of_decimals(array: pa.Array) -> Cells:
    # Arrow's direct cast to float64 does not always give the nearest one; its parser does.
    floats = arrays.to_numpy(array.cast(pa.large_string()).cast(pa.float64()))
    cells = Cells(float_words(floats))
    large = np.flatnonzero(np.abs(floats) >= EXACT_FLOATS)
    if not len(large):
        return cells
    exact = [
        int(value) if value == int(value) else float(value) for value in arrays.take(array, large).to_pylist()
    ]
    return cells.replacing(large, of_json(exact))


def _tagged(tag: int, offsets: np.ndarray) -> np.ndarray:
    return np.diff(offsets).view(np.uint64) | np.uint64(tag)


def _of_text(text: pa.Array) -> Cells:
    offsets, data = arrays.parts(_with_short_timestamps(text))
    words = _tagged(TEXT, offsets)
    words[words == TEXT] = MISSING  # neither a delimited file nor a workbook can tell "" from missing
    return Cells(words, data)


def _with_short_timestamps(text: pa.Array) -> pa.Array:
    """One spelling for each moment, since every writer of text files has its own."""
    offsets, data = arrays.parts(text)
    rows = np.flatnonzero(np.diff(offsets) >= 19)
    rows = rows[data[offsets[rows] + 13] == ord(":")]
    if len(rows):
        rows = rows[arrays.matches(arrays.take(text, rows), _TIMESTAMP)]
    if not len(rows):
        return text
    data, starts, ends = data.copy(), offsets[rows], offsets[rows + 1]
    zone = np.select(
        [data[ends - 1] == ord("Z"), data[ends - 5] == ord("+"), data[ends - 6] == ord("+")], [1, 5, 6]
    )
    ends = ends - zone
    for _ in range(9):
        ends -= (ends > starts + 20) & (data[ends - 1] == ord("0"))
    ends -= ends == starts + 20
    midnight = (zone == 0) & (ends == starts + 19)
    for digit in (11, 12, 14, 15, 17, 18):
        midnight &= data[starts + digit] == ord("0")
    ends[midnight] -= 9
    data[starts + 10] = ord(" ")
    data[ends[zone > 0]] = ord("Z")
    # Cut every value in two, and take the first pieces.
    cuts = np.repeat(offsets, 2)[1:]
    cuts[2 * rows + 1] = ends + (zone > 0)
    return arrays.take(arrays.from_parts(cuts, data, binary=True), np.arange(len(text)) * 2)


def temporal_text(array: pa.Array) -> pa.Array:
    kind = array.type
    if pa.types.is_duration(kind):
        scale = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}[kind.unit]
        return arrays.from_strings([f"{count * scale} ns" for count in arrays.to_numpy(array).tolist()])
    if pa.types.is_timestamp(kind) and kind.tz:
        utc = array.view(pa.timestamp(kind.unit)).cast(pa.large_string())
        return pc.binary_join_element_wise(utc, *arrays.from_strings(["Z", ""]))
    text = array.cast(pa.large_string())
    if pa.types.is_time(kind) and kind.unit != "s":
        return pc.ascii_rtrim(pc.ascii_rtrim(text, "0"), ".")
    return text


def _joined(pieces: list[pa.Array]) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, arrays.from_bytes([b""])[0])


def _of_lists(array: pa.Array) -> Cells:
    item_offsets, data = arrays.parts(of_array(array.flatten()).packed())
    first_items = offsets_of(arrays.to_numpy(pc.list_value_length(array)))
    return Cells(_tagged(LIST, item_offsets[first_items]), data)


def _of_records(array: pa.Array) -> Cells:
    pieces = [arrays.from_parts(np.zeros(len(array) + 1, np.int64), b"", binary=True)]
    fields = zip([field.name.encode() for field in array.type], array.flatten(), strict=True)
    for name, values in sorted(fields, key=lambda field: field[0]):
        cells = of_array(values)
        head = arrays.from_bytes([struct.pack("<Q", TEXT | len(name)) + name])[0]
        present = arrays.from_numpy(cells.words != MISSING)
        pieces.append(pc.if_else(present, _joined([head, cells.packed()]), pieces[0]))
    offsets, data = arrays.parts(_joined(pieces))
    return Cells(_tagged(RECORD, offsets), data)
