"""The types of cells that are stored as text: strict, and from their content alone."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from aner_db.sources import arrays
from aner_db.sources.arrays import pc
from aner_db.sources.columns import Column
from aner_db.sources.pieces import Changed, PiecedColumn, Pieces
from aner_db.sources.threads import in_threads

MISSING_WORDS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "-nan", "NAN", "null", "NULL", "None")
# What `str.strip` removes, and two characters without width that come along with pasted text.
SPACES = " \t\r\n\v\f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x200C))
)

# These patterns mean the same to Python's `re` and to Arrow's RE2.
POINT_NUMBER = r"[+-]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|(?i:inf|infinity))"
COMMA_NUMBER = POINT_NUMBER.replace(r"\.", ",")
PADDED = r"[+-]?0[0-9]+"
BOOLEAN = r"(?i:true|false)"
_BLOCK_ROWS = 1 << 16
_GROUP_MARKS = " '\xa0\u202f\u2019"
_GROUPED = {
    ".": rf"[+-]?[1-9][0-9]{{0,2}}(?:[,{_GROUP_MARKS}][0-9]{{3}})+(?:\.[0-9]*)?",
    ",": rf"[+-]?[1-9][0-9]{{0,2}}(?:[.{_GROUP_MARKS}][0-9]{{3}})+(?:,[0-9]*)?",
}
ANY_NUMBER = "|".join([POINT_NUMBER, COMMA_NUMBER, *_GROUPED.values()])
_WHOLE_OR_THOUSANDS = r"[+-]?(?:[0-9]+|[1-9][0-9]{0,2}[.,][0-9]{3})"


def is_number(cell: str) -> bool:
    return re.fullmatch(ANY_NUMBER, cell) is not None


def is_boolean(cell: str) -> bool:
    return cell.lower() in ("true", "false")


@dataclass(frozen=True)
class Spelling:
    """How a file spells its numbers."""

    decimal: str | None = None  # as the user gave it; thousands marks are read only then
    missing: tuple[str, ...] = ()
    may_use_commas: bool = False  # whether decimal commas are recognised without being asked for

    def without_missing(self, text: pa.Array) -> pa.Array:
        words = arrays.from_strings(["", *MISSING_WORDS, *self.missing])
        return arrays.with_nulls(text, arrays.flags(pc.is_in(text, value_set=words)))

    def without_declared(self, column: Column) -> Column:
        """For keys and labels, in which only the words of missing= are missing."""
        if not self.missing or not (column.text is not None or arrays.is_text(column.values.type)):
            return column
        text = column.as_typed()
        declared = arrays.flags(pc.is_in(text, value_set=arrays.from_strings(self.missing)))
        text = arrays.with_nulls(text, declared)
        values = text if arrays.is_text(column.values.type) else column.values
        return replace(column, values=values, text=text)


def trimmed(text: pa.Array) -> pa.Array:
    """Without the spaces around each cell, and with null for an empty one."""
    data = arrays.parts(text)[1]
    if len(data) and (data.min() <= 32 or data.max() > 127):
        text = pc.utf8_trim(text, SPACES)
    return arrays.with_nulls(text, arrays.byte_lengths(text) == 0)


def bytes_in(text: Iterable[pa.Array]) -> set[int]:
    """The bytes that occur, other than digits."""
    found: set[int] = set()
    for piece in text:
        data = arrays.parts(piece)[1]
        for start in range(0, len(data), 1 << 20):
            found.update(
                data[start : start + (1 << 20)].tobytes().translate(None, b"0123456789" + bytes(found))
            )
    return found


def _characters(text: Iterable[pa.Array]) -> set[str]:
    return set(map(chr, bytes_in(text)))


def _all_match(text: Iterable[pa.Array], pattern: str) -> bool:
    return all(int(arrays.matches(piece, pattern).sum()) == len(piece) - piece.null_count for piece in text)


def _has_padding(text: pa.Array) -> bool:
    if len(text) > _BLOCK_ROWS:
        return any(
            _has_padding(text[start : start + _BLOCK_ROWS]) for start in range(0, len(text), _BLOCK_ROWS)
        )
    offsets, data = arrays.parts(text)
    rows = np.flatnonzero(np.diff(offsets) > 1)
    starts = offsets[rows]
    first, second = data[starts], data[starts + 1]
    signed_zero = (first < ord("0")) & (second == ord("0"))
    suspects = rows[((first == ord("0")) & (second >= ord("0"))) | signed_zero]
    return bool(len(suspects)) and bool(arrays.matches(arrays.take(text, suspects), PADDED).any())


def _cast(text: Iterable[pa.Array], model: Pieces, *kinds: pa.DataType) -> Pieces | None:
    for kind in kinds:
        try:
            next(iter(text))[:1000].cast(kind)  # a cast that fails is slow, so try a little first
            return model.beside(piece.cast(kind) for piece in text)
        except pa.ArrowInvalid:
            continue
    return None


def _with_points(text: pa.Array, decimal: str) -> pa.Array:
    grouped = arrays.matches(text, _GROUPED[decimal])
    if grouped.any():
        marks = f"[{',' if decimal == '.' else '.'}{_GROUP_MARKS}]"
        text = pc.if_else(arrays.from_numpy(grouped), pc.replace_substring_regex(text, marks, ""), text)
    if decimal == ".":
        return text
    offsets, data = arrays.parts(text)
    swap = np.arange(256, dtype=np.uint8)
    swap[[ord(","), ord(".")]] = ord("."), ord(",")
    return arrays.from_parts(offsets, swap[data], arrays.nulls(text))


def _as_booleans(text: pa.Array) -> pa.Array:
    return arrays.from_numpy(arrays.byte_lengths(text) == len("true"), arrays.nulls(text))


def _typed(given: Pieces, spelling: Spelling) -> tuple[Pieces | None, str]:
    """The numbers or booleans that a column spells, if it does, and its decimal mark, if it has one.

    Each question is put to all pieces, so where they are cut changes nothing.
    """
    words = {*MISSING_WORDS, *spelling.missing, None}
    sample = [cell for cell in given.spread(16).to_pylist() if cell not in words]
    if not all(is_number(cell) or is_boolean(cell) for cell in sample):
        return None, ""
    text: Pieces | Changed = given
    characters = _characters(text)
    if spelling.missing or not characters <= set("+-.,eE"):
        text = Changed(text, spelling.without_missing)
        characters = _characters(piece.drop_null() for piece in text)
    if all(piece.null_count == len(piece) for piece in text):
        return given.beside(pa.nulls(len(piece)) for piece in given), ""
    if characters & set("uUsS") and _all_match(text, BOOLEAN):
        return given.beside(map(_as_booleans, text)), ""
    mark = "," if "," in characters else "." if "." in characters else ""
    if spelling.decimal and (spelling.decimal == "," or not characters <= set("+-.eE")):
        text = Changed(text, partial(_with_points, decimal=spelling.decimal))
        characters = _characters(piece.drop_null() for piece in text)
    elif mark == "," and spelling.may_use_commas and _all_match(text, COMMA_NUMBER):
        text, characters = Changed(text, partial(_with_points, decimal=",")), characters - {","} | {"."}
    if any(map(_has_padding, text)) or not (characters <= set("+-.eE") or _all_match(text, POINT_NUMBER)):
        return None, ""
    if not characters <= set("+-"):
        return _cast(text, given, pa.float64()), mark
    if "+" in characters:
        if not _all_match(text, POINT_NUMBER):
            return None, ""
        text = Changed(text, lambda piece: pc.ascii_ltrim(piece, "+"))
    return _cast(text, given, pa.int64(), pa.uint64()), ""


def _spells_itself(values: Pieces, text: Pieces) -> bool:
    return pa.types.is_integer(values.type) and values.null_count == text.null_count and not _characters(text)


def typed_columns(texts: Mapping[str, pa.Array], spelling: Spelling) -> dict[str, Column]:
    columns = typed_pieces({name: Pieces.of(text) for name, text in texts.items()}, spelling)
    return {name: column.whole() for name, column in columns.items()}


def typed_pieces(texts: Mapping[str, Pieces], spelling: Spelling) -> dict[str, PiecedColumn]:
    """Columns of trimmed cells, each as numbers or booleans if all of its cells are, else as text."""
    cells = sum(map(len, texts.values()))
    results = in_threads(lambda text: _typed(text, spelling), texts.values(), cells)
    doubtful = set() if spelling.decimal else _doubtful(list(texts.values()), [mark for _, mark in results])
    columns = {}
    for index, ((name, text), (values, _)) in enumerate(zip(texts.items(), results, strict=True)):
        if values is None or index in doubtful:
            values = text
        columns[name] = PiecedColumn(values, True, None if _spells_itself(values, text) else text)
    return columns


def _doubtful(texts: Sequence[Pieces], marks: Sequence[str]) -> set[int]:
    """The columns in which 1,234 or 1.234 may be thousands, for all that the other columns show."""
    if "," not in marks:
        return set()
    unsure = {
        index
        for index, mark in enumerate(marks)
        if mark and _all_match(map(Spelling().without_missing, texts[index]), _WHOLE_OR_THOUSANDS)
    }
    shown = {mark for index, mark in enumerate(marks) if mark and index not in unsure}
    return {index for index in unsure if shown != {marks[index]}}
