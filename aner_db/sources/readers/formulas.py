"""Formulas whose results a script could not store."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from aner_db.errors import InputError, quoted


def has_formulas(archive: zipfile.ZipFile) -> bool:
    """A quick look at the XML, which spares most workbooks a second reading."""
    for name in archive.namelist():
        if name.lower().endswith(".xml"):
            with archive.open(name) as member:
                tail = b""
                while block := member.read(1 << 20):
                    if re.search(rb"<(?:\w{1,30}:)?f[\s/>]", tail + block):
                        return True
                    tail = block[-40:]
    return False


def awaits_calculation(archive: zipfile.ZipFile) -> bool:
    """Whether the writer asks for a calculation on opening. openpyxl reports that of every workbook."""
    names = [name for name in archive.namelist() if name.lower().endswith("workbook.xml")]
    request = rb"""<[\w:]*calcPr[^>]*(?:fullCalcOnLoad=["'](?:1|true)|calcOnSave=["'](?:0|false))"""
    return any(re.search(request, archive.read(name)) for name in names)


def refuse_uncalculated(formulas: Any, results: Any, first_line: int, is_pending: bool, path: Path) -> None:
    """`formulas` and `results` are one sheet, opened in two ways.

    openpyxl stores no result. XlsxWriter stores 0, so in a workbook that `is_pending` calculation, a
    column whose formulas all give 0 has none either.
    """
    zeros: dict[int, Any] = {}
    calculated = set()
    for cell, result in _formula_cells(formulas, results, first_line):
        if result.value is None and result.data_type == "n":
            raise _uncalculated(cell, path)
        if is_pending and type(result.value) is int and result.value == 0:
            zeros.setdefault(cell.column, cell)
        else:
            calculated.add(cell.column)
    for column, cell in zeros.items():
        if column not in calculated:
            raise _uncalculated(cell, path)


def _formula_cells(formulas: Any, results: Any, first_line: int) -> Iterator[tuple[Any, Any]]:
    for cells, stored in zip(formulas.iter_rows(first_line), results.iter_rows(first_line), strict=True):
        yield from (pair for pair in zip(cells, stored, strict=True) if pair[0].data_type == "f")


def _uncalculated(cell: Any, path: Path) -> InputError:
    return InputError(
        f"{quoted(path)} has formulas that were never calculated.",
        found=f"{quoted(getattr(cell.value, 'text', cell.value))} in cell {cell.coordinate}.",
        fix="open the workbook in a spreadsheet program, recalculate it and save it; or write values.",
    )
