"""A value for each row, from a column, a path into one, or an array."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from aner_db.errors import quoted
from aner_db.sources.columns import Column


class Field(NamedTuple):
    column: Column
    what: str  # what messages call it
    place: Callable[[int], str] = "row {}".format
    is_from_sheet: bool = False

    def where(self, row: int) -> str:
        place = self.place(row)
        return f"row {row}, counting from 0" + ("" if place == f"row {row}" else f" ({place})")

    def shown(self, row: int) -> str:
        """A cell and its place, for a message."""
        column = self.column
        cell = (column.values if column.text is None else column.text)[row : row + 1]
        try:
            value = cell[0].as_py()
        except (ValueError, OverflowError):  # a time that Python cannot hold, or an unknown zone
            return self.where(row)
        return f"{quoted(value, 60)} in {self.where(row)}"
