"""Excel workbooks. Cells are read as the text that they show, and then typed as in a delimited file."""

from __future__ import annotations

import contextlib
import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from aner_db.errors import AnerError, InputError, listed, quoted
from aner_db.limits import Limits
from aner_db.sources import arrays, cells, layout
from aner_db.sources.names import fold_name
from aner_db.sources.options import ReadOptions
from aner_db.sources.source import Origin, Source, require_cells, require_rows, require_size
from aner_db.sources.streams import reading, require_modest_expansion
from aner_db.system import progress

Cell = tuple[Any, str]  # the value and its number format
_EMPTY: Cell = (None, "General")
_EXACT_NUMBERS = 10**15  # Excel keeps 15 digits


@dataclass(frozen=True, eq=False)
class _SheetWriter:
    title: str
    header: list[list[Cell]]
    rows: list[list[Cell]]
    suffix: str = ".xlsx"

    def write(self, rows: np.ndarray, path: Path) -> None:
        from openpyxl import Workbook
        from openpyxl.cell import WriteOnlyCell

        book = Workbook(write_only=True)
        sheet = book.create_sheet(self.title)

        def written(value: Any, number_format: str) -> Any:
            if value is None:
                return None
            # openpyxl would round a number to 16 digits, and take text that starts with = for a formula.
            is_number = type(value) in (int, float)
            cell = WriteOnlyCell(sheet, repr(value) if is_number else value)
            if is_number or isinstance(value, str):
                cell.data_type = "n" if is_number else "s"
            cell.number_format = number_format
            return cell

        for row in [*self.header, *(self.rows[row] for row in rows.tolist())]:
            sheet.append([written(*cell) for cell in row])
        with path.open("wb") as file:
            book.save(file)


def workbook_source(path: Path, options: ReadOptions, limits: Limits) -> Source:
    with _opened(path, limits) as book:
        sheet = _choose_sheet(book, options.sheet, path)
        what = f"sheet {quoted(sheet.title)} of {quoted(path)}"
        lines, rows = _read_rows(sheet, options.skip_rows or 0, limits, what)
    require_rows(len(rows), what)
    texts = [[_shown(*cell, options.decimal) for cell in row] for row in rows]
    start = 0
    if options.header and options.skip_rows is None:
        above = dict(zip(lines[:100], texts, strict=False))
        # Blank rows set a title apart, so put one back wherever there were some.
        spaced = [line for kept in above for line in ([kept] if kept - 1 in above else [kept - 1, kept])]
        start = lines.index(spaced[layout.find_header([above.get(line, []) for line in spaced])])
    first = start + options.header
    body = texts[first:]
    require_rows(len(body), what)
    width = max(map(len, texts[start:]))
    require_size(len(body), width, limits, what)
    strings = [
        arrays.from_strings([row[index] if index < len(row) else "" for row in body])
        for index in range(width)
    ]
    spelling = cells.Spelling(options.decimal, options.missing)
    stored = options.stored("xlsx") | {"sheet": sheet.title}
    origin = Origin(path, stored, spelling, np.array(lines[first:]), "sheet row")
    header = texts[start] if options.header else None
    columns, positions = layout.build_columns(header, lines[start], list(map(cells.trimmed, strings)), origin)
    for name, index in zip(list(columns), positions, strict=True):
        large = (
            row
            for row, values in enumerate(rows[first:])
            if index < len(values) and _is_large(values[index][0])
        )
        columns[name] = replace(columns[name], rounded_row=next(large, None))
    if empty := [index for index in positions if not arrays.byte_lengths(strings[index]).any()]:
        _refuse_uncalculated(path, sheet.title, lines[first], empty, limits)
    return Source(columns, limits, origin, _SheetWriter(sheet.title, rows[start:first], rows[first:]))


@contextlib.contextmanager
def _opened(path: Path, limits: Limits, *, formulas: bool = False) -> Iterator[Any]:
    try:
        import openpyxl
    except ImportError:
        raise InputError(
            f"reading the workbook {quoted(path)} needs openpyxl.",
            fix="pip install 'aner-db[excel]', or save the sheet as CSV.",
        ) from None
    with reading(path), path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions that it drops
        try:
            inflated = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            require_modest_expansion(inflated, path.stat().st_size, limits, path)
            yield openpyxl.load_workbook(file, read_only=True, data_only=not formulas, keep_links=False)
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


def _refuse_uncalculated(path: Path, title: str, line: int, positions: list[int], limits: Limits) -> None:
    """A script can write a formula but not its result, and such a column reads as empty."""

    def cells_of(book: Any) -> dict[int, Any]:
        return dict(enumerate(next(book[title].iter_rows(line, line), ())))

    with _opened(path, limits, formulas=True) as formulas, _opened(path, limits) as results:
        stored = cells_of(results)
        for index, cell in cells_of(formulas).items():
            if index in positions and cell.data_type == "f" and stored[index].data_type == "n":
                raise InputError(
                    f"{quoted(path)} has formulas that were never calculated.",
                    found=f"{quoted(cell.value)} in cell {cell.coordinate}.",
                    fix="open the workbook in a spreadsheet program, and save it.",
                )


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
