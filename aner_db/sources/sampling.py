"""Which rows stand for a source. They follow from its size alone, so a reader can keep them as they pass."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from aner_db.records.rows import union
from aner_db.sources import arrays
from aner_db.sources.identity.hashing import mix

MOST_COLUMNS = 1_000

_LEAST_ROWS = 20_000
_MOST_CELLS = 4_000_000
_KEPT_BYTES = 1 << 27


def sample_size(rows: int, columns: int) -> int:
    """Of n rows in groups of two, 32 sqrt(n) random ones hold about 500 whole groups."""
    return min(max(_LEAST_ROWS, 32 * math.isqrt(rows)), _MOST_CELLS // min(max(columns, 1), MOST_COLUMNS))


def sample_rows(rows: int, size: int) -> np.ndarray:
    """About `size` of the positions below `rows`, rising; or all, if there are at most twice as many.

    Each is drawn on its own, as even steps would never meet two neighbours. A larger sample holds a smaller.
    """
    if rows <= 2 * size:
        return np.arange(rows)
    return union([(scattered(np.arange(size)) % np.uint64(rows)).astype(np.int64)])


def scattered(numbers: np.ndarray) -> np.ndarray:
    """A word that looks random for each number, the same on any machine."""
    return mix((numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15))


class KeptSample:
    """The sampled cells of a table that is too large to read twice for them. Large cells are not kept."""

    def __init__(self, rows: int, columns: int) -> None:
        size = sample_size(rows, columns)
        self._rows = sample_rows(rows, size) if rows > 10 * size and columns <= MOST_COLUMNS else np.arange(0)
        self._most_bytes = _KEPT_BYTES / max(1, columns * len(self._rows))  # for each cell
        self._pieces: dict[str, list[pa.Array] | None] = {}

    def offer(self, start: int, names: Sequence[str], batch: Sequence[pa.Array]) -> None:
        """The batches of a column come in order, from one thread."""
        low, high = np.searchsorted(self._rows, [start, start + len(batch[0])])
        if low == high:
            return
        places = arrays.from_numpy(self._rows[low:high] - start)
        for name, array in zip(names, batch, strict=True):
            if (pieces := self._pieces.setdefault(name, [])) is not None:
                pieces.append(arrays.plain(array.take(places)))
                if pieces[-1].nbytes > self._most_bytes * (high - low + 100):
                    self._pieces[name] = None

    def take(self, rows: np.ndarray, names: Sequence[str]) -> dict[str, pa.Array]:
        """The columns that were kept, if all these rows were."""
        places = np.searchsorted(self._rows, rows).clip(max=len(self._rows) - 1)
        if not len(self._rows) or (self._rows[places] != rows).any():
            return {}
        kept = {name: pieces for name in names if (pieces := self._pieces.get(name))}
        return {name: arrays.take(pa.concat_arrays(pieces), places) for name, pieces in kept.items()}
