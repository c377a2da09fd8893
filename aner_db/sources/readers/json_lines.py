"""JSON objects: one on each line, or all in one array."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.json

from aner_db.errors import InputError, quoted
from aner_db.limits import Limits
from aner_db.sources import arrays, canonical, cells
from aner_db.sources.columns import Column
from aner_db.sources.file_sets import FileSet, different_columns
from aner_db.sources.options import ReadOptions
from aner_db.sources.origin import Origin
from aner_db.sources.pieces import PiecedColumn, Pieces
from aner_db.sources.readers.json_array import array_records, is_json_array
from aner_db.sources.readers.text_files import TextFile, read_text
from aner_db.sources.readers.text_writer import TextWriter
from aner_db.sources.source import Source, require_cells, require_rows, require_size
from aner_db.sources.spill import Piece, Spill
from aner_db.sources.spilled_source import SpilledSource
from aner_db.sources.streams import line_ends
from aner_db.sources.values import to_column

_LINE_FIX = 'write one JSON object on each line, as in {"id": 1, "label": "a"}.'
_SIMPLE_TYPES = (pa.int64(), pa.float64(), pa.bool_(), pa.large_string(), pa.large_list(pa.int64()))

Block = dict[str, Column]
Kept = Piece | Column  # a column of a block; one that mixes types stays as it is


class _Parsed(NamedTuple):
    """One file: the columns of each block, with its number of rows."""

    blocks: list[tuple[dict[str, Kept], int]]
    names: dict[str, None]
    origin: Origin
    writer: TextWriter

    def constant_names(self) -> set[str]:
        """The keys that have a value in every row."""
        return {
            name
            for name in self.names
            if all(name in block and not _values(block[name]).null_count for block, _ in self.blocks)
        }


def _values(kept: Kept) -> Piece | pa.Array:
    """What knows the type and the number of nulls."""
    return kept.values if isinstance(kept, Column) else kept


def json_source(files: FileSet, options: ReadOptions, limits: Limits) -> Source:
    spill = Spill()
    parsed: list[_Parsed] = []
    names: dict[str, None] = {}
    rows = 0
    for path in files.paths:
        parsed.append(
            read_text(path, options.encoding, lambda file: _parse_file(file, options, limits, spill))
        )
        first, last = parsed[0], parsed[-1]
        # A key that only some rows have may well be absent from a whole file.
        odd = first.names.keys() ^ last.names.keys()
        if odd and (odd := odd & (first.constant_names() | last.constant_names())):
            raise different_columns(odd, first.origin.path, path)
        names |= last.names
        rows += sum(count for _, count in last.blocks)
        require_cells(rows, len(names), limits, quoted(files.root))
    spelling = cells.Spelling(missing=options.missing)
    blocks = [block for file in parsed for block in file.blocks]
    origin = Origin.joined([file.origin for file in parsed], files, options.stored("jsonl"))
    writer = parsed[0].writer.followed_by([file.writer for file in parsed[1:]])

    def parts(name: str) -> list[Kept]:
        return [block.pop(name) if name in block else Piece(pa.nulls(count)) for block, count in blocks]

    if spill.has_overflowed:
        columns = {name: _spilled(parts(name), name, spelling, spill) for name in names}
        return SpilledSource(columns, spill, limits, origin, writer)
    return Source({name: _held(parts(name), name, spelling) for name in names}, limits, origin, writer)


def _parse_file(file: TextFile, options: ReadOptions, limits: Limits, spill: Spill) -> _Parsed:
    what, skip = quoted(file.path), options.skip_rows or 0
    is_array = is_json_array(file, skip)
    blocks: list[tuple[dict[str, Kept], int]] = []
    last: Block = {}
    originals, numbers = [], []
    names: dict[str, None] = {}
    rows = 0
    for records, lines in (array_records if is_array else _line_records)(file, skip, limits):
        rows += len(records)
        require_size(rows, len(names), limits, what)
        like_last = None if is_array else _parse_like(last, records)
        last = like_last or _parse(records, lines, limits, what)
        names |= dict.fromkeys(last)
        require_cells(rows, len(names), limits, what)
        kept = {name: c if c.is_mixed else spill.store(c.values) for name, c in last.items()}
        blocks.append((kept, len(records)))
        originals.append(spill.store(records))
        numbers.append(lines)
    require_rows(rows, what)
    if not names:
        raise InputError(f"the objects in {what} have no keys.", fix=_LINE_FIX)
    spelling = cells.Spelling(missing=options.missing)
    origin = Origin(file.path, options.stored("jsonl"), spelling, np.concatenate(numbers))
    suffix, head = (".json", b"[\n") if is_array else (".jsonl", b"")
    writer = TextWriter(file, file.suffix(suffix), head, Pieces(originals), is_array)
    return _Parsed(blocks, names, origin, writer)


def _line_records(file: TextFile, skip: int, limits: Limits) -> Iterator[tuple[pa.Array, np.ndarray]]:
    """The lines that are neither blank nor skipped, and their numbers, a block at a time."""
    line = 1
    for block in file.blocks(limits):
        ends = line_ends(block)
        records = arrays.from_parts(np.append(0, ends), block)
        lines = line + np.arange(len(ends))
        line += len(ends)
        wanted = np.flatnonzero(~arrays.matches(records, r"\s*") & (lines > skip))
        if len(wanted) < len(ends):
            records, lines = arrays.take(records, wanted), lines[wanted]
        if len(records):
            yield records, lines


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise KeyError(Counter(name for name, _ in pairs).most_common(1)[0][0])
    return record


def _depth(text: str) -> int:
    bare = np.frombuffer(re.sub(r'"(?:[^"\\]++|\\.)*+"?', "", text).encode(), np.uint8) | 0x20  # [ is now {
    steps = (bare == ord("{")).view(np.int8) - (bare == ord("}")).view(np.int8)
    return int(np.cumsum(steps, dtype=np.int32).max(initial=0))


def _parse(records: pa.Array, lines: np.ndarray, limits: Limits, what: str) -> Block:
    decode = json.JSONDecoder(object_pairs_hook=_object).decode
    objects = []
    for text, line in zip(records.to_pylist(), lines.tolist(), strict=True):
        if text.count("[") + text.count("{") > limits.json_depth:
            limits.require("json_depth", _depth(text), f"the nesting in line {line} of {what}")
        try:
            value = decode(text.lstrip("\ufeff"))
            if "\\ud" in text or "\\uD" in text:
                json.dumps(value, ensure_ascii=False).encode()  # fails on half a surrogate pair
        except KeyError as error:
            raise InputError(
                f"line {line} of {what} repeats the key {quoted(error.args[0])}.", fix="give each key once."
            ) from None
        except (ValueError, RecursionError) as error:
            raise _not_an_object(text, line, what, getattr(error, "msg", None) or str(error)) from None
        if not isinstance(value, dict):
            raise _not_an_object(text, line, what, "Another kind of JSON value")
        objects.append(value)
    names = dict.fromkeys(chain.from_iterable(objects))
    require_cells(len(objects), len(names), limits, what)
    return {
        name: to_column([record.get(name) for record in objects], f"column {quoted(name)}") for name in names
    }


def _not_an_object(text: str, line: int, what: str, reason: str) -> InputError:
    fix = _LINE_FIX
    if text.lstrip().startswith("["):
        fix += " An array of objects must be the whole file."
    elif not text.lstrip().startswith("{") and line < 20:
        fix += f" To leave out the lines up to this one, pass skip_rows={line} (--skip-rows)."
    return InputError(
        f"line {line} of {what} is not a JSON object.",
        found=f"{quoted(text.strip(), 80)} ({reason}).",
        fix=fix,
    )


def _parse_like(model: Block, records: pa.Array) -> Block | None:
    """Arrow's parser, for lines with the keys and types of the lines before.

    Left to infer types, it would turn text into dates and round large integers.
    """
    if not model or any(
        column.is_mixed or column.values.type not in _SIMPLE_TYPES for column in model.values()
    ):
        return None
    if not arrays.matches(records, r"\{[^\r\n]*\}\s*").all():
        return None
    data = arrays.parts(records)[1]
    schema = pa.schema([(name, column.values.type) for name, column in model.items()])
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(pa.py_buffer(data)),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except pa.ArrowException:
        return None
    block = {name: Column(table[name].combine_chunks()) for name in model}
    floats = [column.values.drop_null() for column in block.values() if column.values.type == pa.float64()]
    may_be_rounded = any(
        (np.abs(arrays.to_numpy(values)) >= canonical.EXACT_FLOATS).any() for values in floats
    )
    return None if may_be_rounded or table.num_rows != len(records) else block


def _one_type(parts: list[Kept]) -> list[Piece] | None:
    """The parts, if no value must change for them to have one type."""
    pieces = [part for part in parts if isinstance(part, Piece)]
    kinds = {piece.type for piece in pieces} - {pa.null()} or {pa.null()}
    if len(pieces) < len(parts) or len(kinds) > 1:
        return None
    kind = kinds.pop()
    return [piece if piece.type == kind else Piece(pa.nulls(piece.length, kind)) for piece in pieces]


def _held(parts: list[Kept], name: str, spelling: cells.Spelling) -> Column:
    if pieces := _one_type(parts):
        return _with_missing_words(Column(Pieces(pieces).whole()), spelling)
    columns = [Column(part.read()) if isinstance(part, Piece) else part for part in parts]
    if len(columns) > 1:
        columns = [
            to_column(list(chain.from_iterable(map(Column.objects, columns))), f"column {quoted(name)}")
        ]
    return _with_missing_words(columns[0], spelling)


def _spilled(parts: list[Kept], name: str, spelling: cells.Spelling, spill: Spill) -> PiecedColumn | Column:
    if (pieces := _one_type(parts)) is None:
        return _held(parts, name, spelling)
    values = Pieces(piece if piece.spill else spill.store(piece.read()) for piece in pieces)
    if spelling.missing and arrays.is_number(values.type):
        values = values.beside(_with_missing_words(Column(piece), spelling).values for piece in values)
    return PiecedColumn(values)


def _with_missing_words(column: Column, spelling: cells.Spelling) -> Column:
    """Numbers among which the only strings mean missing are numbers. Keys still see the strings."""
    if spelling.missing and arrays.is_number(column.values.type):
        marks = {float(word) for word in spelling.missing if re.fullmatch(cells.POINT_NUMBER, word)}
        values = arrays.to_numpy(column.values)
        return Column(arrays.from_numpy(values, arrays.nulls(column.values) | np.isin(values, list(marks))))
    if column.is_json is None:
        return column
    present = spelling.without_missing(column.values)
    if (~arrays.nulls(present) & ~column.is_json).any():
        return column
    numbers = to_column(
        [None if text is None else json.loads(text) for text in present.to_pylist()], "a column"
    )
    if not arrays.is_number(numbers.values.type):
        return column
    return Column(numbers.values, text=column.text, is_json=column.is_json)
