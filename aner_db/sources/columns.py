"""One column of a source."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from aner_db.sources import arrays, canonical


@dataclass(frozen=True, eq=False)
class Column:
    """Typed values and, where they do not say everything, the cells as they were given."""

    values: pa.Array
    # From a format without types. `text` is then the cells as typed, or None if `values` spell them.
    untyped: bool = False
    text: pa.Array | None = None
    # For a mix of types, which Arrow cannot hold: the cells of `text` that are JSON, not strings.
    is_json: np.ndarray | None = None
    # The first row whose number a spreadsheet may have rounded, which unfits the column for keys.
    rounded_row: int | None = None

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_mixed(self) -> bool:
        return self.is_json is not None and arrays.is_text(self.values.type)

    def as_typed(self) -> pa.Array:
        return self.values.cast(pa.large_string()) if self.text is None else self.text

    def take(self, rows: np.ndarray) -> Column:
        """The typed values of some rows."""
        values = arrays.take(self.values, rows)
        if self.is_mixed and self.is_json is not None:
            return Column(values, text=values, is_json=self.is_json[rows])
        return Column(values)

    def take_cells(self, rows: np.ndarray) -> Column:
        """Some rows with all that is known of them."""
        return replace(
            self,
            values=arrays.take(self.values, rows),
            text=None if self.text is None else arrays.take(self.text, rows),
            is_json=None if self.is_json is None else self.is_json[rows],
        )

    def objects(self) -> list[Any]:
        """Python values, with those of a mixed column as they were given."""
        values = self.values.to_pylist()
        if not self.is_mixed or self.is_json is None:
            return values
        return [json.loads(text) if coded else text for text, coded in zip(values, self.is_json, strict=True)]

    def cells(self, start: int, stop: int) -> canonical.Cells:
        values = self.values[start:stop]
        cells = canonical.of_array(values)
        if not self.is_mixed or self.is_json is None:
            return cells
        rows = np.flatnonzero(self.is_json[start:stop])
        decoded = json.loads(f"[{','.join(arrays.take(values, rows).to_pylist())}]")
        return cells.replacing(rows, canonical.of_json(decoded))
