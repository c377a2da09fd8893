"""The SHA-256 of a source, as docs/formats.md specifies it. Registries rest on it: never change it."""

from __future__ import annotations

import hashlib
import struct
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from aner_db.sources import canonical
from aner_db.sources.arrays import from_numpy
from aner_db.sources.columns import Column
from aner_db.sources.threads import in_threads, thread_count

_BLOCK_ROWS = 1 << 16
_TILE_ROWS = 1 << 14  # a tile of a matrix is transposed and hashed while it is in the cache
_TILE_COLUMNS = 8


class ColumnHash:
    """The digest of a column that arrives in pieces of any size."""

    def __init__(self) -> None:
        self._words, self._payloads = hashlib.sha256(), hashlib.sha256()

    def add(self, cells: canonical.Cells) -> None:
        self._words.update(cells.words.astype("<u8", copy=False).data)
        self._payloads.update(cells.payload.data)

    def add_array(self, array: pa.Array) -> None:
        for start in range(0, len(array), _BLOCK_ROWS):
            self.add(canonical.of_array(array.slice(start, _BLOCK_ROWS)))

    def digest(self) -> bytes:
        return self._words.digest() + self._payloads.digest()


def table_sha256(row_count: int, column_digests: Mapping[str, bytes]) -> str:
    whole = hashlib.sha256(b"aner_db table 1\n" + struct.pack("<QQ", row_count, len(column_digests)))
    for name in sorted(column_digests):  # the order of code points is that of UTF-8 bytes
        whole.update(struct.pack("<Q", len(name.encode())) + name.encode() + column_digests[name])
    return whole.hexdigest()


def column_digest(column: Column) -> bytes:
    state = ColumnHash()
    for start in range(0, len(column), _BLOCK_ROWS):
        state.add(column.cells(start, start + _BLOCK_ROWS))
    return state.digest()


def column_digests(columns: Mapping[str, Column]) -> dict[str, bytes]:
    cells = sum(map(len, columns.values()))
    return dict(zip(columns, in_threads(column_digest, columns.values(), cells), strict=True))


def matrix_digests(matrix: np.ndarray) -> list[bytes]:
    """The digest of each column of a matrix."""
    threads = thread_count(matrix.size)
    rounds = -(-matrix.shape[1] // (threads * _TILE_COLUMNS))
    width = max(1, -(-matrix.shape[1] // max(1, threads * rounds)))
    strips = [matrix[:, start : start + width] for start in range(0, matrix.shape[1], width)]
    return [digest for digests in in_threads(_strip_digests, strips, matrix.size) for digest in digests]


def _strip_digests(strip: np.ndarray) -> list[bytes]:
    states = [ColumnHash() for _ in range(strip.shape[1])]
    scratch = np.empty((strip.shape[1], min(len(strip), _TILE_ROWS)))
    for start in range(0, len(strip), _TILE_ROWS):
        tile = strip[start : start + _TILE_ROWS].T
        if tile.dtype != bool and canonical.fits_float(tile):
            floats = scratch[:, : tile.shape[1]]
            floats[:] = tile
            values = floats if tile.dtype.kind != "f" else canonical.float_words(floats, out=floats)
            for state, words in zip(states, values.view(np.uint64), strict=True):
                state.add(canonical.Cells(words))
        else:
            for state, column in zip(states, tile, strict=True):
                state.add_array(from_numpy(column))
    return [state.digest() for state in states]
