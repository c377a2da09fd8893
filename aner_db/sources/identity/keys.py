"""Groups and ids: their rules, and their coded form."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from aner_db.errors import InputError, counted, listed, quoted
from aner_db.records.keys import BOOLEAN, INTEGER, STRING, UNTYPED
from aner_db.sources import arrays
from aner_db.sources.columns import Column
from aner_db.sources.identity.numbering import number_integers, number_strings
from aner_db.sources.values import to_vector

KEY_TYPES = ("integer", "string", "untyped", "boolean")

# The check of an audit that rests on each kind of key.
CHECKS = {"groups": "shared_groups", "ids": "shared_rows", "classes": "classes", "times": "time_order"}

MOST_KEY_BYTES = 1022
_KEY_RULE = "keys are 64-bit integers or text: convert the values to one of these."


@dataclass(frozen=True, eq=False)
class Keys:
    """A code for each row, and the text and type of the value that each code stands for."""

    codes: np.ndarray
    texts: pa.Array
    types: np.ndarray
    integers: np.ndarray | None = None  # what the texts were made from, which spares parsing them

    def __post_init__(self) -> None:
        texts = self.texts
        if isinstance(texts, pa.ChunkedArray):
            texts = texts.combine_chunks()
        elif not isinstance(texts, pa.Array):
            texts = arrays.from_strings(list(texts))
        object.__setattr__(self, "texts", arrays.plain(texts))
        object.__setattr__(self, "codes", arrays.read_only(np.asarray(self.codes, np.int32).view()))
        object.__setattr__(self, "types", arrays.read_only(np.asarray(self.types, np.uint8).view()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Keys, (self.codes, self.texts, self.types)

    def __repr__(self) -> str:
        return f"<Keys: {counted(len(self.codes), 'row')}, {counted(len(self.types), 'value')}>"

    def values(self, codes: np.ndarray | None = None) -> np.ndarray:
        """The values of these codes; by default, the value of each row."""
        codes = self.codes if codes is None else np.asarray(codes, np.int64)
        texts, types = self.texts, self.types
        if len(codes) < len(types):
            texts, types, codes = arrays.take(texts, codes), types[codes], np.arange(len(codes))
        if (self.types == INTEGER).all():
            return arrays.to_numpy(texts.cast(pa.int64()))[codes]
        if (self.types == BOOLEAN).all():
            return arrays.to_numpy(texts.cast(pa.bool_()))[codes]
        values = np.array(texts.to_pylist(), object)
        for position in np.flatnonzero(types == INTEGER):
            values[position] = int(values[position])
        return values[codes]

    def take(self, rows: np.ndarray) -> Keys:
        """The keys of some rows, numbered anew by first appearance."""
        codes, used = number_integers(self.codes[rows])
        return Keys(codes, arrays.take(self.texts, used), self.types[used])


def keys_from_values(values: Any, what: str) -> Keys:
    return keys_of(to_vector(values, what), what)


def keys_of(column: Column, what: str) -> Keys:
    """`what` names the column in messages."""
    values = arrays.plain(column.values) if column.text is None else column.text
    require_present(values, what, "key")
    kind = values.type
    if column.rounded_row is not None:
        raise InputError(
            f"{what} has numbers of more than 15 digits, which a spreadsheet rounds.",
            found=f"{column.as_typed()[column.rounded_row].as_py()} in row {column.rounded_row}.",
            fix="format the column as text, and enter or import the keys again.",
        )
    if column.is_json is not None:
        return _mixed_keys(values, column.is_json, what)
    if column.untyped and pa.types.is_uint64(kind):
        values = column.as_typed()
    elif pa.types.is_integer(kind) or (pa.types.is_decimal(kind) and kind.scale == 0) or not len(values):
        codes, distinct = number_integers(to_int64(values, what))
        types = np.full(len(distinct), UNTYPED if column.untyped else INTEGER, np.uint8)
        return Keys(codes, integer_texts(distinct), types, distinct)
    codes, texts = number_texts(to_text(values, what, _KEY_RULE), what)
    return Keys(codes, texts, np.full(len(texts), UNTYPED if column.untyped else STRING, np.uint8))


def restricted(column: Column, rows: np.ndarray, what: str, noun: str) -> Column:
    """The column with a copy of one of `rows` in every other row, so that messages keep their row numbers."""
    values = arrays.plain(column.values)
    cells = values if column.text is None else column.text
    refuse_missing(rows[missing_rows(arrays.take(cells, rows))], what, noun)
    places = np.full(len(column), rows[0])
    places[rows] = rows
    kept = column.take_cells(places)
    return as_integers(kept) if pa.types.is_floating(values.type) and len(missing_rows(values)) else kept


def as_integers(column: Column) -> Column:
    """pandas holds integers with gaps as floats. Any other column stays as it is."""
    if column.text is None and pa.types.is_floating(arrays.plain_type(column.values.type)):
        floats = arrays.to_numpy(arrays.plain(column.values))
        if ((floats == np.floor(floats)) & (np.abs(floats) < 2.0 ** np.finfo(floats.dtype).nmant)).all():
            return Column(arrays.from_numpy(floats.astype(np.int64)))
    return column


def integer_texts(integers: np.ndarray) -> pa.Array:
    if len(integers) < 10_000:  # not worth importing pyarrow.compute for
        return arrays.from_strings(list(map(str, integers.tolist())))
    return arrays.from_numpy(integers).cast(pa.large_string())


def missing_rows(values: pa.Array) -> np.ndarray:
    missing = arrays.nulls(values)
    if pa.types.is_floating(values.type):
        missing |= np.isnan(arrays.to_numpy(values))
    elif arrays.is_text(values.type) or arrays.is_bytes(values.type):
        missing |= arrays.byte_lengths(values) == 0
    return np.flatnonzero(missing)


def require_present(values: pa.Array, what: str, noun: str) -> None:
    refuse_missing(missing_rows(values), what, noun)


def refuse_missing(rows: np.ndarray, what: str, noun: str, other_fix: str = "") -> None:
    if len(rows):
        raise InputError(
            f"{what} has {counted(len(rows), f'missing {noun}')}.",
            found=f"no value in {_rows(rows)}, counting from 0.",
            fix=f"give every row a {noun}, or remove the rows that have none.{other_fix}",
        )


def _rows(rows: np.ndarray) -> str:
    if len(rows) == 1:
        return f"row {rows[0]}"
    if len(rows) <= 10:
        return f"rows {', '.join(map(str, rows[:-1]))} and {rows[-1]}"
    return f"rows {listed(rows, 10)}"


def to_int64(values: pa.Array, what: str) -> np.ndarray:
    """Integers, whole decimals or strings of digits, as an array whose values fit int64."""
    if pa.types.is_integer(values.type) and not pa.types.is_uint64(values.type):
        return arrays.to_numpy(values)
    try:
        return arrays.to_numpy(values.cast(pa.int64()))
    except pa.ArrowInvalid:
        culprit = next(value for value in map(int, values.to_pylist()) if not -(2**63) <= value < 2**63)
        raise InputError(
            f"{what} has an integer outside the range of Int64.",
            found=f"{quoted(culprit)}.",
            fix="store such values as text.",
        ) from None


def to_text(values: pa.Array, what: str, rule: str) -> pa.Array:
    if arrays.is_text(values.type):
        return values
    try:
        if arrays.is_bytes(values.type):
            return values.cast(pa.large_string())
    except pa.ArrowInvalid:
        raise InputError(f"{what} holds bytes that are not UTF-8 text.", fix=rule) from None
    kind = values.type
    name = (
        "floats" if arrays.is_number(kind) else "booleans" if pa.types.is_boolean(kind) else f"{kind} values"
    )
    try:
        first = values[:1].cast(pa.string()) if pa.types.is_timestamp(kind) else values
        found = f"{quoted(first[0].as_py())} in row 0."
    except (pa.ArrowException, OverflowError, ValueError):  # a time that Python cannot hold
        found = None
    raise InputError(f"{what} holds {name}.", found=found, fix=rule)


def number_texts(text: pa.Array, what: str) -> tuple[np.ndarray, pa.Array]:
    """Codes by first appearance. An accent is the same whether or not it is a separate character."""
    offsets, data = arrays.parts(text)
    row = int(np.diff(offsets).argmax())
    if (longest := offsets[row + 1] - offsets[row]) > MOST_KEY_BYTES:
        raise InputError(
            f"{what} has a value of more than {MOST_KEY_BYTES:,} bytes.",
            found=f"{longest:,} bytes in row {row}: {quoted(text[row].as_py(), 40)}.",
            fix="use a shorter name or a hash of the text.",
        )
    if data.min() == 0:
        row = int(np.searchsorted(offsets, data.argmin(), "right")) - 1
        raise InputError(
            f"{what} has a value that contains a NUL character.",
            found=f"{quoted(text[row].as_py())} in row {row}.",
            fix="remove the NUL characters.",
        )
    codes, texts = number_strings(text)
    if data.max() >= 0xCC:  # the first byte of U+0300; everything below is composed already
        given = texts.to_pylist()
        composed = [unicodedata.normalize("NFC", value) for value in given]
        if composed != given:
            merged, texts = number_strings(arrays.from_strings(composed))
            codes = merged[codes]
    return codes, texts


def _mixed_keys(text: pa.Array, is_json: np.ndarray, what: str) -> Keys:
    others = np.flatnonzero(is_json & ~arrays.matches(text, "-?[0-9]+"))
    if len(others):
        row = int(others[0])
        raise InputError(
            f"{what} holds a float, a boolean or a list among its keys.",
            found=f"{quoted(text[row].as_py())[1:-1]} in row {row}.",
            fix=_KEY_RULE,
        )
    to_int64(text.filter(arrays.from_numpy(is_json)), what)
    text_codes, texts = number_texts(text, what)
    codes, pairs = number_integers(text_codes.astype(np.int64) * 2 + is_json)
    return Keys(codes, arrays.take(texts, pairs // 2), np.where(pairs % 2, INTEGER, STRING))


def require_unique(keys: Keys, what: str) -> None:
    if (keys.codes[1:] > keys.codes[:-1]).all():  # as unique keys are, when numbered by first appearance
        return
    repeated = np.flatnonzero(np.bincount(keys.codes) > 1)
    if len(repeated):
        culprits = [
            f"{quoted(value)} in {_rows(np.flatnonzero(keys.codes == code))}"
            for code, value in zip(repeated[:3], keys.values(repeated[:3]).tolist(), strict=True)
        ]
        raise InputError(
            f"{what} must be unique, but has {counted(len(repeated), 'repeated value')}.",
            found=f"{'; '.join(culprits)} (rows count from 0).",
            fix="name a column that is unique, or remove the repeats. A key that rows share is a group.",
        )
