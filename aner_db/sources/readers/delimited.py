"""Delimited text: settle the dialect, read every cell as text, then convert strictly."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa

from aner_db.errors import InputError, counted, quoted
from aner_db.limits import Limits
from aner_db.sources import arrays
from aner_db.sources.cells import Spelling
from aner_db.sources.file_sets import FileSet
from aner_db.sources.options import ReadOptions
from aner_db.sources.origin import Origin
from aner_db.sources.pieces import Pieces, flags
from aner_db.sources.readers import dialect, layout, records
from aner_db.sources.readers.grids import Grid, grid_source
from aner_db.sources.readers.quoting import LITERAL_FIX, refuse_unclear_quotes
from aner_db.sources.readers.records import Batch, Record
from aner_db.sources.readers.text_files import TextFile, read_text
from aner_db.sources.readers.text_writer import TextWriter
from aner_db.sources.source import Source, require_rows, require_size
from aner_db.sources.spill import Piece, Spill
from aner_db.sources.streams import line_ends

PIECE_BYTES = 1 << 25  # of all columns together
_WIDE = 2000  # columns; past this, their pieces would be too small to be worth their overhead


@dataclass(frozen=True)
class _Shape:
    what: str
    delimiter: str
    first: Record  # the header, or else the first row
    has_header: bool
    width: int
    quoting: bool

    def refusal(self, record: Record) -> InputError:
        shown = f"{quoted(record.text.rstrip(), 80)}."
        if record.fault:
            return InputError(
                f"line {record.line} of {self.what} has {record.fault}.",
                found=shown,
                fix='put quotes around the whole cell, and double each quote inside it (""). ' + LITERAL_FIX,
            )
        model = "the header" if self.has_header else "the first row"
        fix = "complete the row or delete it."
        if len(record.cells) > len(self.first.cells):
            fix = f"put quotes around cells that contain {quoted(self.delimiter)}"
            fix += "." if self.quoting else ", and leave out quoting=False (--no-quoting)."
        if self.has_header and (record.line, len(record.cells)) == (
            self.first.line + 1,
            len(self.first.cells) + 1,
        ):
            fix += (
                " If rows start with row names, as from R's write.table, add a name for them to the header."
            )
        if self.quoting and '"' in record.text:
            fix += f" {LITERAL_FIX}"
        if record.line < self.first.line + 20:
            fix += (
                f" If the table starts at line {record.line}, pass skip_rows={record.line - 1} (--skip-rows);"
                f" if {quoted(self.delimiter)} is not the separator, pass delimiter= (--delimiter)."
            )
        return InputError(
            f"line {record.line} of {self.what} has {counted(len(record.cells), 'cell')}, "
            f"but {model} in line {self.first.line} has {len(self.first.cells):,}.",
            found=shown,
            fix=fix,
        )


def delimited_source(files: FileSet, options: ReadOptions, limits: Limits) -> Source:
    spill = Spill()
    grids = (
        read_text(path, options.encoding, lambda file: _grid(file, options, limits, spill))
        for path in files.paths
    )
    return grid_source(grids, files, options.stored("csv"), limits, spill)


def _grid(file: TextFile, options: ReadOptions, limits: Limits, spill: Spill) -> Grid:
    what, quoting = quoted(file.path), options.quoting is not False
    blocks = file.blocks(limits)
    text, line = _start(blocks, options.skip_rows or 0)
    if options.skip_rows and not text:
        raise InputError(f"{what} has no rows after the {options.skip_rows:,} of skip_rows= (--skip-rows).")
    delimiter, head = options.delimiter, ""
    if declared := re.match(r'"?sep=([^\r\n"])"?[,;\t]*(?:\r\n?|\n)', text):  # a hint for Excel
        delimiter, head = delimiter or declared[1], declared.group()
        text, line = text[declared.end() :], line + 1
    _require_few_columns(text, limits, what)
    delimiter = delimiter or dialect.detect_delimiter(text, options.header, quoting, what)
    sample = dialect.sample(text, delimiter, line, quoting)
    require_rows(sum(any(record.cells) for record in sample), what)

    start = next(index for index, record in enumerate(sample) if any(record.cells))
    if options.header and options.skip_rows is None:
        start = layout.find_header([record.cells for record in sample])
    first = sample[start]
    shape = _Shape(
        what, delimiter, first, options.header, _width(first, sample[start + 1 :], options.header), quoting
    )
    if first.fault and options.header:
        raise shape.refusal(first)
    above = "".join(record.text for record in sample[: start + options.header])
    body = chain([text[len(above) :].encode()], blocks)
    batches = _batches(body, shape, line + records.count_lines(above), limits)
    texts, originals, lines = _stored(batches, shape, spill)

    head += first.text if options.header else ""
    for extra in texts[len(first.cells) :]:
        if extra.null_count < len(extra):
            row = int(flags(arrays.nulls, extra).argmin())
            original = originals.slice(row, row + 1)[0].as_py().decode()
            raise shape.refusal(next(records.scan(original, delimiter, int(lines[row]), quoting)))
    # In one column every line fits, so the name must tell; a quoted header shows a writer that quotes.
    is_settled = (options.header and first.text.startswith('"')) or (
        shape.width == 1 and ".csv" in file.suffix("")
    )
    if options.quoting is None and not (options.as_released or is_settled):
        refuse_unclear_quotes(originals, lines, delimiter, shape.width, what)
    spelling = Spelling(options.decimal, options.missing, may_use_commas=delimiter != ",")
    origin = Origin(file.path, options.stored("csv"), spelling, lines)
    positions = layout.name_columns(first.cells if options.header else None, first.line, texts, origin)
    writer = TextWriter(file, file.suffix(".tsv" if delimiter == "\t" else ".csv"), head.encode(), originals)
    named = {name: texts[index] for name, index in positions.items()}
    return Grid(named, origin, writer, (delimiter, shape.width, *positions.items()))


def _start(blocks: Iterator[bytes], skip: int) -> tuple[str, int]:
    """Enough text to judge the dialect by, after `skip` lines, and the number of its first line."""
    pieces: list[bytes] = []
    line, count = 1, 0
    for block in blocks:
        ends = line_ends(block)
        dropped = min(max(skip + 1 - line, 0), len(ends))
        kept = block[ends[dropped - 1] :] if dropped else block
        if not pieces and not kept.strip():
            line += len(ends)
            continue
        pieces.append(kept)
        line, count = line + dropped, count + len(ends) - dropped
        if count >= 5:
            break
    return b"".join(pieces).decode(), line


def _require_few_columns(text: str, limits: Limits, what: str) -> None:
    """Refuse a very wide first line before it is cut into cells."""
    first = re.match(r"\s*+([^\r\n]*+)", text)
    if first and '"' not in first[1]:
        require_size(0, max(map(first[1].count, ",;\t|")), limits, what)


def _width(first: Record, others: list[Record], has_header: bool) -> int:
    """The cells in a row. Only the header, or only the rows, may end with a delimiter."""
    rows = [record.cells for record in others if any(record.cells) and not record.fault]
    widths = set(map(len, rows))
    if has_header and len(widths) == 1:
        width = widths.pop()
        if layout.extent(first.cells) <= width and (len(rows) > 1 or width < len(first.cells)):
            return width if all(layout.extent(row) <= len(first.cells) for row in rows) else len(first.cells)
    return len(first.cells)


def _batches(blocks: Iterator[bytes], shape: _Shape, line: int, limits: Limits) -> Iterator[Batch]:
    rest, rows = b"", 0
    require_size(0, shape.width, limits, shape.what)
    for block in filter(None, blocks):
        block = rest + block
        regular = records.parse_regular(block, shape.delimiter, shape.width, line, shape.quoting)
        batch, size = regular or _parse_irregular(block, shape, line)
        rows += len(batch.lines)
        require_size(rows, shape.width, limits, shape.what)
        yield batch
        line += len(line_ends(block[:size]))
        rest = block[size:]
        limits.require("line_bytes", len(rest), f"the quoted cell that starts in line {line} of {shape.what}")
    if rest:
        batch, size = _parse_irregular(rest, shape, line)
        if size < len(rest):
            scanned = records.scan(rest.decode(), shape.delimiter, line, shape.quoting)
            raise shape.refusal(next(record for record in scanned if record.fault))
        yield batch


def _stored(batches: Iterator[Batch], shape: _Shape, spill: Spill) -> tuple[list[Pieces], Pieces, np.ndarray]:
    """The cells of each column, the records, and their lines."""
    columns: list[list[Piece]] = [[] for _ in range(shape.width)]
    originals, lines = [], []
    for run in _runs(batches, PIECE_BYTES * (1 + shape.width // _WIDE)):
        for pieces in columns:
            pieces.append(spill.store(pa.concat_arrays([batch.columns.pop(0) for batch in run])))
        originals += [spill.store(batch.records) for batch in run]
        lines += [batch.lines for batch in run]
        run.clear()
    require_rows(len(lines), shape.what)
    pa.default_memory_pool().release_unused()
    return list(map(Pieces, columns)), Pieces(originals), np.concatenate(lines)


def _runs(batches: Iterator[Batch], size: int) -> Iterator[list[Batch]]:
    """Batches with rows, enough at a time for their cells to take `size` bytes."""
    run, held = [], 0
    for batch in batches:
        if len(batch.lines):
            run.append(batch)
            held += batch.records.nbytes + 8 * len(batch.lines) * len(batch.columns)
        if held >= size:
            yield run
            run, held = [], 0
    if run:
        yield run


def _parse_irregular(block: bytes, shape: _Shape, line: int) -> tuple[Batch, int]:
    rows, size = [], 0
    for record in records.scan(block.decode(), shape.delimiter, line, shape.quoting):
        if record.fault == records.UNCLOSED:
            break  # the next block may close it
        if not records.is_blank(record, shape.width):
            if record.fault or len(record.cells) != shape.width:
                raise shape.refusal(record)
            rows.append(record)
        size += len(record.text.encode())
    return records.from_records(rows, shape.width), size
