"""Cutting delimited text into records and cells."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from aner_db.sources import arrays, cells
from aner_db.sources.streams import line_ends


class Record(NamedTuple):
    cells: list[str]  # unquoted and trimmed
    line: int
    text: str  # as in the file, with its line end
    fault: str | None = None


class Batch(NamedTuple):
    columns: list[pa.Array]
    records: pa.Array
    lines: np.ndarray


UNCLOSED = "a quote that is never closed"
_AFTER_QUOTE = "text after a closing quote"


def count_lines(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def scan(text: str, delimiter: str, line: int, quoting: bool = True) -> Iterator[Record]:
    """Every record of `text`, which ends with a line end. A faulty record is cut to its first line.

    Unlike Arrow's parser and the csv module, this allows spaces around a quoted cell and still
    notices a stray quote, which would swallow the rows up to the next one.
    """
    mark = re.escape(delimiter)
    pad = "[" + " \t\xa0".replace(delimiter, "") + "]*+"
    separator = " +" if delimiter == " " else mark
    cell = re.compile(
        rf'{pad}(?:"((?:[^"]++|"")*+)"{pad}|(?!")([^{mark}\r\n]*+))( *+(?:\r\n?|\n)|{separator})'
    )
    closed = re.compile(rf'{pad}"(?:[^"]++|"")*+"')
    whole_line = re.compile(r"[^\r\n]*+(?:\r\n?|\n)")
    position = 0
    while first := whole_line.match(text, position):
        raw, fault = first.group(), None
        values: list[str]
        if not quoting or '"' not in raw:
            values = re.split(" +", raw.strip(" \r\n")) if delimiter == " " else raw.split(delimiter)
        else:
            values = []
            end = position + (len(raw) - len(raw.lstrip(" ")) if delimiter == " " else 0)
            while found := cell.match(text, end):
                inside, bare, after = found.groups()
                values.append(bare if inside is None else inside.replace('""', '"'))
                end = found.end()
                if after[-1] in "\r\n":
                    raw = text[position:end]
                    break
            else:
                values, fault = raw.split(delimiter), _AFTER_QUOTE if closed.match(text, end) else UNCLOSED
        yield Record([value.strip(cells.SPACES) for value in values], line, raw, fault)
        position += len(raw)
        line += count_lines(raw)


def is_blank(record: Record, width: int) -> bool:
    """A one-column file spells a missing value as "", to tell it from a blank line."""
    return not any(record.cells) and not (width == 1 and '"' in record.text)


def from_records(records: list[Record], width: int) -> Batch:
    columns = [arrays.from_strings([record.cells[index] for record in records]) for index in range(width)]
    return Batch(
        [arrays.with_nulls(column, arrays.byte_lengths(column) == 0) for column in columns],
        arrays.from_bytes([record.text.encode() for record in records]),
        np.array([record.line for record in records], np.int64),
    )


def parse_regular(
    block: bytes, delimiter: str, width: int, line: int, quoting: bool = True
) -> tuple[Batch, int] | None:
    """The whole records of a block and their size in bytes, by Arrow, if it is sure to agree with `scan`."""
    ends = line_ends(block)
    lines = line + np.arange(len(ends))
    if not delimiter.isascii() or block.startswith(b"\xef\xbb\xbf"):
        return None
    if quoting and b'"' in block:
        quotes = np.flatnonzero(np.frombuffer(block, np.uint8) == ord('"'))
        outside = np.flatnonzero(np.searchsorted(quotes, ends) % 2 == 0)
        if delimiter == " " or not len(outside):
            return None
        ends, lines = ends[outside], line + np.append(0, outside[:-1] + 1)
        block = block[: ends[-1]]
        if not _quotes_are_regular(block, quotes[quotes < len(block)], delimiter):
            return None
    try:
        columns = _read_cells(_single_spaced(block) if delimiter == " " else block, delimiter, width, quoting)
    except pa.ArrowInvalid:
        return None
    offsets = np.append(0, ends)
    records = arrays.from_parts(offsets, block, binary=True)
    first_bytes = np.frombuffer(block, np.uint8)[offsets[:-1]]
    rows = np.flatnonzero((first_bytes != ord("\n")) & (first_bytes != ord("\r")))
    if len(columns[0]) != len(rows):
        return None
    if all(column.null_count for column in columns):
        filled = ~np.logical_and.reduce([arrays.nulls(column) for column in columns])
        if width == 1:
            filled |= first_bytes[rows] == ord('"')
        columns, rows = [column.filter(arrays.from_numpy(filled)) for column in columns], rows[filled]
    if len(rows) < len(records):
        records, lines = arrays.take(records, rows), lines[rows]
    return Batch(columns, records, lines), len(block)


def _quotes_are_regular(block: bytes, quotes: np.ndarray, delimiter: str) -> bool:
    """Whether each quote opens a cell, closes one, or is doubled inside one."""
    data = np.frombuffer(block, np.uint8)
    allowed = np.zeros(256, bool)
    allowed[list(f'{delimiter}\r\n"'.encode())] = True
    # Before the first byte, index -1 finds the line end that the block ends with.
    return bool(allowed[data[quotes[::2] - 1]].all() and allowed[data[quotes[1::2] + 1]].all())


def _single_spaced(block: bytes) -> bytes:
    return b"".join(b" ".join(filter(None, line.split(b" "))) + b"\n" for line in block.splitlines())


def _read_cells(block: bytes, delimiter: str, width: int, quoting: bool) -> list[pa.Array]:
    names = list(map(str, range(width)))
    table = csv.read_csv(
        pa.BufferReader(block),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=min(len(block) + 1, 2**31 - 1)),
        csv.ParseOptions(
            delimiter=delimiter,
            quote_char='"' if quoting else False,
            newlines_in_values=True,
            ignore_empty_lines=True,
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
    )
    return [cells.trimmed(c.chunk(0) if c.num_chunks == 1 else c.combine_chunks()) for c in table.columns]
