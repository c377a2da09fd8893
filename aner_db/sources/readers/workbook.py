"""Excel workbooks. Cells are read as the text that they show, and then typed as in a delimited file."""

from __future__ import annotations

import contextlib
import datetime
import importlib
import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from aner_db.errors import AnerError, InputError, listed, quoted
from aner_db.limits import Limits
from aner_db.sources import arrays, cells
from aner_db.sources.file_sets import FileSet
from aner_db.sources.names import fold_name
from aner_db.sources.options import ReadOptions
from aner_db.sources.origin import Origin
from aner_db.sources.pieces import Pieces
from aner_db.sources.readers import formulas, layout
from aner_db.sources.readers.grids import Grid, grid_source
from aner_db.sources.readers.sheet_writer import Cell, SheetWriter
from aner_db.sources.source import Source, require_cells, require_rows, require_size
from aner_db.sources.streams import reading, require_modest_expansion
from aner_db.system import progress

_EMPTY: Cell = (None, "General")
_EXACT_NUMBERS = 10**15  # Excel keeps 15 digits


def workbook_source(files: FileSet, options: ReadOptions, limits: Limits) -> Source:
    grids = (_grid(path, options, limits) for path in files.paths)
    return grid_source(grids, files, options.stored("xlsx"), limits)


def _grid(path: Path, options: ReadOptions, limits: Limits) -> Grid:
    skip = options.skip_rows or 0
    with _opened(path, limits, as_released=options.as_released) as (book, archive):
        sheet = _choose_sheet(book, options.sheet, path)
        what = f"sheet {quoted(sheet.title)} of {quoted(path)}"
        lines, rows = _read_rows(sheet, skip, limits, what)
        shown = rows if options.as_released else ([(_unescaped(v), form) for v, form in row] for row in rows)
        texts = [[_shown(*cell, options.decimal) for cell in row] for row in shown]
        start = _find_header(lines, texts) if rows and options.header and options.skip_rows is None else 0
        if not options.as_released and formulas.has_formulas(archive):
            with _opened(path, limits, as_formulas=True) as (twin, _):
                twin[sheet.title].reset_dimensions()
                first_line, is_pending = (
                    lines[start] if start else skip + 1,
                    formulas.awaits_calculation(archive),
                )
                formulas.refuse_uncalculated(twin[sheet.title], sheet, first_line, is_pending, path)
    first = start + options.header
    body = texts[first:]
    require_rows(len(body), what)
    width = max(map(len, texts[start:]))
    require_size(len(body), width, limits, what)
    strings = [
        Pieces.of(
            cells.trimmed(arrays.from_strings([row[index] if index < len(row) else "" for row in body]))
        )
        for index in range(width)
    ]
    spelling = cells.Spelling(options.decimal, options.missing)
    stored = options.stored("xlsx") | {"sheet": sheet.title}
    origin = Origin(path, stored, spelling, np.array(lines[first:]), "sheet row")
    positions = layout.name_columns(texts[start] if options.header else None, lines[start], strings, origin)
    rounded_rows = {}
    for name, index in positions.items():
        large = (
            row
            for row, values in enumerate(rows[first:])
            if index < len(values) and _is_large(values[index][0])
        )
        if (row := next(large, None)) is not None:
            rounded_rows[name] = row
    named = {name: strings[index] for name, index in positions.items()}
    writer = SheetWriter(sheet.title, rows[start:first], rows[first:])
    return Grid(named, origin, writer, tuple(positions.items()), rounded_rows)


def _find_header(lines: list[int], texts: list[list[str]]) -> int:
    above = {line: row for line, row in zip(lines[:100], texts, strict=False) if any(row)}
    if not above:
        return 0
    # Blank rows set a title apart, so put one back wherever there were some.
    spaced = [line for kept in above for line in ([kept] if kept - 1 in above else [kept - 1, kept])]
    return lines.index(spaced[layout.find_header([above.get(line, []) for line in spaced])])


def _unescaped(value: Any) -> Any:
    """A workbook spells what XML cannot hold as UTF-16 units, such as _x000D_ for a carriage return."""
    if not isinstance(value, str) or "_x" not in value:
        return value
    units = re.sub("_x([0-9A-Fa-f]{4})_", lambda found: chr(int(found[1], 16)), value)
    try:
        return units.encode("utf-16-le", "surrogatepass").decode("utf-16-le")
    except UnicodeError:
        return value


def _load(file: IO[bytes], *, as_formulas: bool, as_released: bool) -> Any:
    from openpyxl.cell.text import Text
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
    from openpyxl.xml.functions import iterparse

    class Reader(ExcelReader):
        def read_strings(self) -> None:
            """openpyxl deletes each x005F_, and so loses the difference between an escape and its text."""
            self.shared_strings = []
            if part := self.package.find(SHARED_STRINGS):
                with self.archive.open(part.PartName[1:]) as strings:
                    for _, node in iterparse(strings):
                        if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                            self.shared_strings.append(Text.from_tree(node).content)
                            node.clear()

    kind = ExcelReader if as_released else Reader
    reader = kind(file, read_only=True, data_only=not as_formulas, keep_links=False)
    reader.read()
    return reader.wb


@contextlib.contextmanager
def _opened(
    path: Path, limits: Limits, *, as_formulas: bool = False, as_released: bool = False
) -> Iterator[tuple[Any, zipfile.ZipFile]]:
    try:
        importlib.import_module("openpyxl")
    except ImportError:
        raise InputError(
            f"reading the workbook {quoted(path)} needs openpyxl.",
            fix="pip install 'aner-db[excel]', or save the sheet as CSV.",
        ) from None
    with reading(path), path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions that it drops
        try:
            archive = zipfile.ZipFile(file)
            inflated = sum(member.file_size for member in archive.infolist())
            require_modest_expansion(inflated, path.stat().st_size, limits, path)
            yield _load(file, as_formulas=as_formulas, as_released=as_released), archive
        except (AnerError, MemoryError):
            raise
        except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise
            raise InputError(
                f"{quoted(path)} is not a readable .xlsx workbook.",
                found=f"{quoted(error)}.",
                fix="save it again as .xlsx or CSV. If it is a zip archive, unpack it.",
            ) from None


def _choose_sheet(book: Any, wanted: str | int | None, path: Path) -> Any:
    sheets = book.worksheets
    for sheet in sheets:
        sheet.reset_dimensions()  # some writers state them wrongly, which would drop rows
    titles = f"the sheets {listed((sheet.title for sheet in sheets), 20)}."
    if wanted is not None:
        named = [sheet for sheet in sheets if fold_name(sheet.title) == fold_name(str(wanted))]
        if named and isinstance(wanted, str):
            return named[0]
        if str(wanted).isdecimal() and int(wanted) < len(sheets):
            return sheets[int(wanted)]
        raise InputError(
            f"{quoted(path)} has no sheet {quoted(wanted)}.",
            found=titles,
            fix="name one with sheet= (--sheet).",
        )
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    widths = [
        [sum(value is not None for value in row) for row in islice(sheet.iter_rows(values_only=True), 200)]
        for sheet in visible
    ]
    tables = [
        sheet for sheet, rows in zip(visible, widths, strict=True) if sum(width > 1 for width in rows) > 1
    ]
    candidates = (
        tables or [sheet for sheet, rows in zip(visible, widths, strict=True) if any(rows)] or visible[:1]
    )
    if len(candidates) > 1:
        raise InputError(
            f"{quoted(path)} has several sheets with data.",
            found=titles,
            fix=f"name one, as in sheet={quoted(candidates[0].title)} (--sheet).",
        )
    return candidates[0]


def _read_rows(sheet: Any, skip: int, limits: Limits, what: str) -> tuple[list[int], list[list[Cell]]]:
    """The rows that are not blank, and their numbers."""
    lines, rows, width = [], [], 0
    with progress(f"Reading {quoted(sheet.title, 40)}", None, "row") as bar:
        for line, stored in enumerate(sheet.iter_rows(), 1):
            bar.update()
            if line > 2**20:
                raise ValueError("a row lies past the last that a sheet can have")
            row = [_EMPTY if cell.value is None else (cell.value, cell.number_format) for cell in stored]
            while row and (row[-1][0] is None or not str(row[-1][0]).strip(cells.SPACES)):
                row.pop()
            if row and line > skip:
                lines.append(line)
                rows.append(row)
                width = max(width, len(row))
                require_cells(len(rows) - 100, width, limits, what)  # the first few may be titles
    return lines, rows


def _is_large(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) >= _EXACT_NUMBERS


def _shown(value: Any, number_format: str, decimal: str | None) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, int | float):
        if abs(value) < _EXACT_NUMBERS and value == int(value):
            # The format 00000 is how a sheet keeps the leading zeros of a code.
            return str(int(value)).zfill(len(number_format) if re.fullmatch("0+", number_format or "") else 0)
        return repr(value).replace(".", decimal or ".")
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value).strip(cells.SPACES)
