"""A file that is one JSON array of objects."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from aner_db.errors import InputError, quoted
from aner_db.limits import Limits
from aner_db.sources import arrays, streams
from aner_db.sources.readers.text_files import TextFile

_SPACE = re.compile(r"[ \t\r\n]*")


def is_json_array(file: TextFile, skip: int) -> bool:
    """Whether one starts after `skip` lines."""
    return re.match(r"\s*\[\s*[{\]]", _after_lines(file.start(), skip)) is not None


def _after_lines(text: str, count: int) -> str:
    """The text with its first lines emptied, so that the others keep their numbers."""
    if not count:
        return text
    pieces = text.split("\n", min(count, len(text)))
    return "\n" * count + pieces[-1] if len(pieces) > count else ""


def array_records(file: TextFile, skip: int, limits: Limits) -> Iterator[tuple[pa.Array, np.ndarray]]:
    """The text of each item and the line in which it starts, a block at a time."""
    records: list[str] = []
    lines: list[int] = []
    size = 0
    for record, line in _items(_after_lines(file.text(limits), skip), limits, quoted(file.path)):
        records.append(record)
        lines.append(line)
        size += len(record)
        if size >= streams.BLOCK_BYTES:
            yield arrays.from_strings(records), np.array(lines)
            records, lines, size = [], [], 0
    if records:
        yield arrays.from_strings(records), np.array(lines)


def _items(text: str, limits: Limits, what: str) -> Iterator[tuple[str, int]]:
    def after_space(position: int) -> int:
        found = _SPACE.match(text, position)
        return found.end() if found else position

    decode = json.JSONDecoder().raw_decode
    start, line, counted_to = after_space(text.index("[") + 1), 1, 0
    is_open = not text.startswith("]", start)
    try:
        while is_open:
            line, counted_to = line + text.count("\n", counted_to, start), start
            end = decode(text, start)[1]
            limits.require("line_bytes", end - start, f"the length of an item in {what}")
            yield text[start:end], line
            start = after_space(end)
            if is_open := text.startswith(",", start):
                start = after_space(start + 1)
        if not text.startswith("]", start):
            raise json.JSONDecodeError("Expecting , or ]", text, start)
        if (start := after_space(start + 1)) < len(text):
            raise json.JSONDecodeError("Text after the array", text, start)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{what} is not one JSON array.",
            found=f"{error}." if isinstance(error, ValueError) else f"too deep a nesting in line {line}.",
            fix="if it was cut short, download or write it again; else write one object on each line.",
        ) from None
