"""Sources that hold few of their columns, and read the others in batches when they are needed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from aner_db.sources import arrays
from aner_db.sources.columns import Column
from aner_db.sources.source import Source
from aner_db.system import progress

GATHERED_CELLS = 1 << 24  # how much one pass over the file collects for rows that are out of order


class BatchedSource(Source):
    def _batches(
        self, names: Sequence[str], rows: np.ndarray | None = None
    ) -> Iterator[tuple[int, list[pa.Array]]]:
        """Each batch with its first row. Those that hold none of the sorted `rows` may be left out."""
        raise NotImplementedError

    def _unchanged(self) -> contextlib.AbstractContextManager[None]:
        """Surrounds every reading, for batches that come from where others can write."""
        return contextlib.nullcontext()

    def _whole_columns(self, names: Sequence[str]) -> list[Column]:
        return (
            super()._whole_columns(names)
            if self._is_held(names)
            else self._select(np.arange(self.row_count), names)
        )

    def _column(self, name: str) -> Column:
        if name in self._columns:
            return self._columns[name]
        with self._unchanged():
            return Column(arrays.concatenated([batch[0] for _, batch in self._batches([name])]))

    def _stream(self, names: Sequence[str], rows: np.ndarray) -> Iterator[list[pa.Array]]:
        """The sorted `rows` of columns that are not held, in pieces of any size."""
        with self._unchanged():
            for start, batch in self._batches(names, rows):
                low, high = np.searchsorted(rows, [start, start + len(batch[0])])
                if low < high:
                    yield [arrays.take(array, rows[low:high] - start) for array in batch]
                if high == len(rows):
                    break

    def _is_held(self, names: Sequence[str]) -> bool:
        return all(name in self._columns for name in names)

    def _stored(self, names: Sequence[str]) -> list[str]:
        return [name for name in dict.fromkeys(names) if name not in self._columns]

    def _with_held(self, names: Sequence[str], rows: np.ndarray, read: dict[str, pa.Array]) -> list[Column]:
        return [Column(read[name]) if name in read else self._column(name).take(rows) for name in names]

    def _gather(self, stored: Sequence[str], rows: np.ndarray) -> list[pa.Array]:
        if not len(rows):
            return [array[:0] for array in self._gather(stored, np.zeros(1, np.int64))]
        if rows.min() < 0 or rows.max() >= self.row_count:
            raise IndexError("a row ID is outside the source")
        order = None if _is_sorted(rows) else np.argsort(rows)
        pieces = list(self._stream(stored, rows if order is None else rows[order]))
        columns = [arrays.concatenated([piece.pop(0) for piece in pieces]) for _ in stored]
        if order is None:
            return columns
        positions = np.empty_like(order)
        positions[order] = np.arange(len(order))
        return [arrays.take(columns.pop(0), positions) for _ in stored]

    def _select(self, rows: np.ndarray, names: Sequence[str]) -> list[Column]:
        if not (stored := self._stored(names)):
            return super()._select(rows, names)
        return self._with_held(names, rows, dict(zip(stored, self._gather(stored, rows), strict=True)))

    def column_blocks(
        self, names: Sequence[str], rows: np.ndarray, block_rows: int
    ) -> Iterator[list[Column]]:
        if not (stored := self._stored(names)):
            yield from super().column_blocks(names, rows, block_rows)
            return
        step = max(block_rows, GATHERED_CELLS // len(names))
        gathered = (self._gather(stored, rows[start : start + step]) for start in range(0, len(rows), step))
        pieces = self._stream(stored, rows) if _is_sorted(rows) else gathered
        for index, block in enumerate(_in_blocks(pieces, block_rows)):
            own = rows[index * block_rows : (index + 1) * block_rows]
            yield self._with_held(names, own, dict(zip(stored, block, strict=True)))

    def _build_matrix(self, names: tuple[str, ...]) -> np.ndarray:
        if self._is_held(names):
            return super()._build_matrix(names)
        out = np.empty((self.row_count, len(names)), self._dtype(names))
        stored = self._stored(names)
        with self._unchanged(), progress("Reading features", self.row_count, "row") as bar:
            for start, batch in self._batches(stored):
                found, span = dict(zip(stored, batch, strict=True)), slice(start, start + len(batch[0]))
                columns = [
                    found[name] if name in found else self._columns[name].values[span] for name in names
                ]
                self._fill(out[span], list(map(Column, columns)))
                bar.update(len(batch[0]))
        return out


def _is_sorted(rows: np.ndarray) -> bool:
    return bool((rows[1:] >= rows[:-1]).all())


def _in_blocks(pieces: Iterator[list[pa.Array]], size: int) -> Iterator[list[pa.Array]]:
    """The same rows in blocks of `size`, the last of which may be short."""
    held: list[list[pa.Array]] = []
    count = 0
    for piece in pieces:
        held.append(piece)
        count += len(piece[0])
        if count >= size:
            joined = [arrays.concatenated(chunks) for chunks in zip(*held, strict=True)]
            whole = count - count % size
            for start in range(0, whole, size):
                yield [array[start : start + size] for array in joined]
            held, count = [[array[whole:] for array in joined]], count - whole
    if count:
        yield [arrays.concatenated(chunks) for chunks in zip(*held, strict=True)]
