"""JSON Lines: one object on each line."""

from __future__ import annotations

import json
import re
from collections import Counter
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from aner_db.errors import InputError, quoted
from aner_db.limits import Limits
from aner_db.sources import arrays, canonical, cells
from aner_db.sources.columns import Column
from aner_db.sources.options import ReadOptions
from aner_db.sources.source import Origin, Source, require_cells, require_rows, require_size
from aner_db.sources.streams import TextFile, TextWriter, line_ends
from aner_db.sources.values import to_column

_LINE_FIX = 'write one JSON object on each line, as in {"id": 1, "label": "a"}.'
_SIMPLE_TYPES = (pa.int64(), pa.float64(), pa.bool_(), pa.large_string(), pa.large_list(pa.int64()))

Piece = dict[str, Column]


def json_lines_source(file: TextFile, options: ReadOptions, limits: Limits) -> Source:
    what = quoted(file.path)
    pieces: list[Piece] = []
    originals, numbers = [], []
    names: dict[str, None] = {}
    line, rows = 1, 0
    for block in file.blocks(limits):
        ends = line_ends(block)
        records = arrays.from_parts(np.append(0, ends), block)
        lines = line + np.arange(len(ends))
        line += len(ends)
        wanted = np.flatnonzero(~arrays.matches(records, r"\s*") & (lines > (options.skip_rows or 0)))
        if len(wanted) < len(ends):
            records, lines = arrays.take(records, wanted), lines[wanted]
        if not len(records):
            continue
        rows += len(records)
        require_size(rows, len(names), limits, what)
        piece = _parse_like(pieces[-1], records) if pieces else None
        pieces.append(piece or _parse(records, lines, limits, what))
        names |= dict.fromkeys(pieces[-1])
        require_cells(rows, len(names), limits, what)
        originals.append(records)
        numbers.append(lines)
    require_rows(rows, what)
    if not names:
        raise InputError(f"the objects in {what} have no keys.", fix=_LINE_FIX)
    spelling = cells.Spelling(missing=options.missing)
    columns = {}
    for name in names:
        parts = [
            piece.pop(name) if name in piece else Column(pa.nulls(len(n)))
            for piece, n in zip(pieces, numbers, strict=True)
        ]
        columns[name] = _with_missing_words(_joined(parts, name), spelling)
    origin = Origin(file.path, options.stored("jsonl"), spelling, np.concatenate(numbers))
    return Source(
        columns, limits, origin, TextWriter(file, file.suffix(".jsonl"), b"", pa.chunked_array(originals))
    )


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise KeyError(Counter(name for name, _ in pairs).most_common(1)[0][0])
    return record


def _depth(text: str) -> int:
    bare = np.frombuffer(re.sub(r'"(?:[^"\\]++|\\.)*+"?', "", text).encode(), np.uint8) | 0x20  # [ is now {
    steps = (bare == ord("{")).view(np.int8) - (bare == ord("}")).view(np.int8)
    return int(np.cumsum(steps, dtype=np.int32).max(initial=0))


def _parse(records: pa.Array, lines: np.ndarray, limits: Limits, what: str) -> Piece:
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
        fix += " An array of objects can be converted with jq -c '.[]'."
    elif not text.lstrip().startswith("{") and line < 20:
        fix += f" To leave out the lines up to this one, pass skip_rows={line} (--skip-rows)."
    return InputError(
        f"line {line} of {what} is not a JSON object.",
        found=f"{quoted(text.strip(), 80)} ({reason}).",
        fix=fix,
    )


def _parse_like(model: Piece, records: pa.Array) -> Piece | None:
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
    piece = {name: Column(table[name].combine_chunks()) for name in model}
    floats = [column.values.drop_null() for column in piece.values() if column.values.type == pa.float64()]
    may_be_rounded = any(
        (np.abs(arrays.to_numpy(values)) >= canonical.EXACT_FLOATS).any() for values in floats
    )
    return None if may_be_rounded or table.num_rows != len(records) else piece


def _joined(parts: list[Column], name: str) -> Column:
    if len(parts) == 1:
        return parts[0]
    kinds = {part.values.type for part in parts} - {pa.null()} or {pa.null()}
    if len(kinds) == 1 and not any(part.is_mixed for part in parts):
        kind = kinds.pop()
        return Column(
            pa.concat_arrays([p.values if p.values.type == kind else pa.nulls(len(p), kind) for p in parts])
        )
    return to_column(list(chain.from_iterable(map(Column.objects, parts))), f"column {quoted(name)}")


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
