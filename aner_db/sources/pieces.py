"""A column in pieces, so that work on it needs only one of them in memory at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from aner_db.sources import arrays
from aner_db.sources.columns import Column
from aner_db.sources.spill import Piece

Step = Callable[[pa.Array], pa.Array]


class Pieces:
    """At least one array, all of one type. Iterating reads them in turn."""

    def __init__(self, pieces: Iterable[Piece]) -> None:
        self.pieces = list(pieces)
        self.bounds = list(accumulate((piece.length for piece in self.pieces), initial=0))
        self.type = self.pieces[0].type
        self.null_count = sum(piece.null_count for piece in self.pieces)

    @classmethod
    def of(cls, array: pa.Array) -> Pieces:
        return cls([Piece(array)])

    @classmethod
    def chained(cls, parts: Iterable[Pieces]) -> Pieces:
        return cls(piece for part in parts for piece in part.pieces)

    def __len__(self) -> int:
        return self.bounds[-1]

    def __iter__(self) -> Iterator[pa.Array]:
        return (piece.read() for piece in self.pieces)

    @property
    def nbytes(self) -> int:
        return sum(piece.nbytes for piece in self.pieces)

    def whole(self) -> pa.Array:
        return self.pieces[0].read() if len(self.pieces) == 1 else pa.concat_arrays(list(self))

    def slice(self, start: int, stop: int) -> pa.Array:
        """Cut to the rows that there are."""
        start, stop = max(start, 0), min(stop, len(self))
        if len(self.pieces) == 1:
            return self.pieces[0].read()[start:stop]
        return self.take(np.arange(start, stop))

    def take(self, rows: np.ndarray) -> pa.Array:
        if len(self.pieces) == 1 or not len(rows):
            return arrays.take(self.pieces[0].read(), rows)
        if (rows[1:] < rows[:-1]).any():
            rising, places = np.unique(rows, return_inverse=True)
            return arrays.take(self.take(rising), places)
        if rows[0] < 0 or rows[-1] >= len(self):
            raise IndexError("a row ID is outside the source")
        cuts = np.searchsorted(rows, self.bounds)
        taken = [
            arrays.take(self.pieces[index].read(), rows[cuts[index] : cuts[index + 1]] - self.bounds[index])
            for index in np.flatnonzero(np.diff(cuts)).tolist()
        ]
        return pa.concat_arrays(taken)

    def spread(self, count: int, *, skip_nulls: bool = False) -> pa.Array:
        """The values that `arrays.spread` would choose from the whole."""
        if skip_nulls and self.null_count:
            rows = np.flatnonzero(~flags(arrays.nulls, self))
            return self.take(rows[arrays.spread_rows(len(rows), count)])
        return self.whole() if len(self) <= count else self.take(arrays.spread_rows(len(self), count))

    def beside(self, others: Iterable[pa.Array]) -> Pieces:
        """An array for each piece, each kept where that piece is."""
        return Pieces(
            Piece(array) if piece.spill is None else piece.spill.store(array)
            for piece, array in zip(self.pieces, others, strict=True)
        )


class Changed:
    """What some steps make of each piece. A single piece is kept; several are made anew for each pass."""

    def __init__(self, pieces: Pieces | Changed, step: Step) -> None:
        self._pieces, self._step = pieces, step
        self.is_single: bool = pieces.is_single if isinstance(pieces, Changed) else len(pieces.pieces) == 1
        self._kept = list(map(step, pieces)) if self.is_single else None

    def __iter__(self) -> Iterator[pa.Array]:
        return map(self._step, self._pieces) if self._kept is None else iter(self._kept)


def flags(test: Callable[[pa.Array], np.ndarray], pieces: Iterable[pa.Array]) -> np.ndarray:
    """What `test` says of each row."""
    return np.concatenate([test(piece) for piece in pieces])


class PiecedColumn(NamedTuple):
    """As `Column`. In a column of text, `text` is `values`."""

    values: Pieces
    untyped: bool = False
    text: Pieces | None = None

    def whole(self) -> Column:
        values = self.values.whole()
        text = None if self.text is None else values if self.text is self.values else self.text.whole()
        return Column(values, self.untyped, text)
