"""A set of rows of one source."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aner_db.records.bitmaps import bitmap_of, bitmap_of_mask, bitmap_rows


@dataclass(frozen=True, eq=False)
class RowSet:
    """A set of rows of one source, as a bitmap without its empty words."""

    source_sha256: str
    source_rows: int
    words: np.ndarray  # int64, rising
    bits: np.ndarray  # uint64, none of them 0

    @classmethod
    def of_mask(cls, source_sha256: str, mask: np.ndarray) -> RowSet:
        return cls(source_sha256, len(mask), *bitmap_of_mask(mask))

    @classmethod
    def of_rows(cls, source_sha256: str, source_rows: int, rows: np.ndarray) -> RowSet:
        """`rows` are distinct, in any order."""
        if len(rows) == source_rows:
            return cls.whole(source_sha256, source_rows)
        if len(rows) * 64 > source_rows:
            mask = np.zeros(source_rows, bool)
            mask[rows] = True
            return cls.of_mask(source_sha256, mask)
        return cls(source_sha256, source_rows, *bitmap_of(rows))

    @classmethod
    def whole(cls, source_sha256: str, source_rows: int) -> RowSet:
        return cls.of_mask(source_sha256, np.ones(source_rows, bool))

    @cached_property
    def row_count(self) -> int:
        return int(np.bitwise_count(self.bits).sum())

    @property
    def is_whole(self) -> bool:
        return self.row_count == self.source_rows

    @cached_property
    def fingerprint(self) -> str:
        """SHA-256 of the source's digest, then each word's number and bits as big-endian 64-bit integers."""
        packed = np.empty((len(self.words), 2), ">u8")
        packed[:, 0], packed[:, 1] = self.words, self.bits
        digest = hashlib.sha256(bytes.fromhex(self.source_sha256))
        digest.update(packed.reshape(-1).view(np.uint8).data)
        return digest.hexdigest()

    def row_ids(self) -> np.ndarray:
        if self.is_whole:
            return np.arange(self.source_rows, dtype=np.int64)
        return bitmap_rows(self.words, self.bits)

    def without(self, subset: RowSet) -> RowSet:
        bits = self.bits.copy()
        bits[np.searchsorted(self.words, subset.words)] &= ~subset.bits
        return RowSet(self.source_sha256, self.source_rows, self.words[bits != 0], bits[bits != 0])


def union_of_sets(sets: Sequence[RowSet]) -> RowSet:
    """The rows that are in any of these sets of one source."""
    bits = np.zeros(sets[0].source_rows // 64 + 1, np.uint64)
    for rows in sets:
        bits[rows.words] |= rows.bits
    words = np.flatnonzero(bits)
    return RowSet(sets[0].source_sha256, sets[0].source_rows, words, bits[words])


def union(arrays: Iterable[np.ndarray]) -> np.ndarray:
    """The distinct row IDs of these arrays, rising."""
    rows = np.sort(np.concatenate([np.empty(0, np.int64), *arrays]))
    return rows[np.diff(rows, prepend=-1) != 0]


def count_once(found: Sequence[tuple[object, np.ndarray]]) -> int:
    """How many rows these arrays have, counting a row ID once under each owner."""
    return sum(len(union(rows for other, rows in found if other == owner)) for owner in {o for o, _ in found})
