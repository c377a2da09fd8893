"""Large text files, whose columns wait in a spill. The file itself is never read again."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from aner_db.limits import Limits
from aner_db.sources import numeric
from aner_db.sources.batched_source import BatchedSource
from aner_db.sources.columns import Column
from aner_db.sources.identity import digest
from aner_db.sources.origin import Origin
from aner_db.sources.pieces import PiecedColumn, Pieces
from aner_db.sources.source import Writer
from aner_db.sources.spill import Spill
from aner_db.sources.threads import in_threads


class SpilledSource(BatchedSource):
    def __init__(
        self,
        columns: Mapping[str, PiecedColumn | Column],
        spill: Spill,
        limits: Limits,
        origin: Origin,
        writer: Writer | None,
    ) -> None:
        """The columns that are in pieces are all cut at the same rows."""
        spill.warn_of_failure()
        self._spilled = {name: column for name, column in columns.items() if isinstance(column, PiecedColumn)}
        row_count = len(next(iter(columns.values())).values)
        values = [column.values for column in self._spilled.values()]
        digests = dict(zip(self._spilled, in_threads(_digest, values, row_count * len(values)), strict=True))
        held = {name: column for name, column in columns.items() if isinstance(column, Column)}
        types = {name: column.values.type for name, column in columns.items()}
        super().__init__(held, limits, origin, writer, types=types, row_count=row_count, digests=digests)
        pa.default_memory_pool().release_unused()

    def _batches(
        self, names: Sequence[str], rows: np.ndarray | None = None
    ) -> Iterator[tuple[int, list[pa.Array]]]:
        columns = [self._spilled[name].values for name in names]
        bounds = columns[0].bounds
        for index in np.flatnonzero(np.diff(bounds if rows is None else np.searchsorted(rows, bounds))):
            yield bounds[index], [column.pieces[index].read() for column in columns]

    def _column(self, name: str) -> Column:
        return self._spilled[name].whole() if name in self._spilled else self._columns[name]

    def _whole_columns(self, names: Sequence[str]) -> list[Column]:
        return [self._column(name) for name in names]

    def is_untyped(self, column: str) -> bool:
        name = self.resolve(column)
        return name in self._spilled and self._spilled[name].untyped

    def is_spilled_as_given(self, name: str) -> bool:
        """Not if its cells were read as numbers, or if some word stands for a missing one."""
        if (column := self._spilled.get(name)) is None or self._spelling.missing:
            return False
        return not column.untyped or column.text is column.values

    def _column_dtype(self, name: str) -> np.dtype:
        if name not in self._spilled:
            return super()._column_dtype(name)
        values = self._spilled[name].values
        if pa.types.is_integer(values.type):
            return numeric.compact_dtype(values.whole())
        return numeric.exact_dtype(values.type, values.null_count > 0)

    def _find_strays(self, names: Sequence[str]) -> Iterator[tuple[str, numeric.Stray | None]]:
        yield from super()._find_strays([name for name in names if name not in self._spilled])
        for name in filter(self._spilled.__contains__, names):
            yield name, numeric.find_stray(self._spilled[name].values, self._spelling)


def _digest(values: Pieces) -> bytes:
    state = digest.ColumnHash()
    for piece in values:
        state.add_array(piece)
    return state.digest()
