"""Exporting the rows of sheets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

Cell = tuple[Any, str]  # the value, with text still escaped, and its number format


@dataclass(frozen=True, eq=False)
class SheetWriter:
    title: str
    header: list[list[Cell]]
    rows: list[list[Cell]]
    suffix: str = ".xlsx"

    def followed_by(self, others: Sequence[SheetWriter]) -> SheetWriter:
        return replace(self, rows=[row for writer in (self, *others) for row in writer.rows])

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
            if isinstance(value, str):
                value = value.replace("\r", "_x000D_")  # XML would read it as a line feed
            cell = WriteOnlyCell(sheet, repr(value) if is_number else value)
            if is_number or isinstance(value, str):
                cell.data_type = "n" if is_number else "s"
            cell.number_format = number_format
            return cell

        for row in [*self.header, *(self.rows[row] for row in rows.tolist())]:
            sheet.append([written(*cell) for cell in row])
        with path.open("wb") as file:
            book.save(file)
