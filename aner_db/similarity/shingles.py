"""Distinct texts, their sets of 5-character substrings (shingles), and the exact Jaccard index."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import pairwise

import numpy as np

from aner_db.records.ragged import offsets_of, ranges
from aner_db.similarity.arrays import ODD, batches, distinct, numbered, set_matrix, shared_counts
from aner_db.similarity.goals import Links
from aner_db.similarity.normal_form import Texts, normal_form

WIDTH = 5
_PADDING = bytes(WIDTH - 1)  # a shorter text is one shingle, filled up with these
_BLOCK_BYTES = 1 << 16  # the arrays of a block stay in the cache
_VERIFIED_BYTES = 1 << 22


class Shingled:
    """The distinct normal forms of some rows. `items` has the number of each row's, or -1 if it is empty."""

    def __init__(self, blocks: Iterable[Texts]) -> None:
        self._data, digests, lengths = bytearray(), bytearray(), [np.zeros(0, np.int64)]
        for block in blocks:
            offsets, data = normal_form(block)
            view = data.data
            digests += b"".join([hashlib.sha256(view[a:b]).digest() for a, b in pairwise(offsets.tolist())])
            self._data += view
            lengths.append(np.diff(offsets))
        offsets = offsets_of(np.concatenate(lengths))
        rows = np.flatnonzero(np.diff(offsets))
        self.items = np.full(len(offsets) - 1, -1)
        self.items[rows], firsts = numbered(np.frombuffer(digests, np.uint8).reshape(-1, 32)[rows, :16])
        self._starts = offsets[rows[firsts]]
        self.lengths = offsets[rows[firsts] + 1] - 1 - self._starts  # in bytes, without the last space

    def _letters(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The code points of padded texts, the places where shingles start, and each text's count."""
        view, starts, lengths = memoryview(self._data), self._starts[items], self.lengths[items]
        ends = zip(starts.tolist(), (starts + lengths).tolist(), strict=True)
        raw = _PADDING.join([*(view[a:b] for a, b in ends), b""])
        if raw.isascii():
            letters = np.frombuffer(raw, np.uint8)
        else:
            letters = np.frombuffer(raw.decode().encode("utf-32-le"), "<u4")
            lengths = np.diff(np.flatnonzero(letters == 0)[:: WIDTH - 1], prepend=1 - WIDTH) - (WIDTH - 1)
        counts = np.maximum(lengths - (WIDTH - 1), 1)
        return letters, ranges(offsets_of(lengths + WIDTH - 1)[:-1], counts), counts

    def hashes(self, items: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """For each block of at most 4,096 `items`: a uint64 for each shingle, and each text's number of them.

        The high bits are the good ones. A shingle that is repeated in a text is repeated here.
        """
        for some in batches(np.maximum(self.lengths[items], 128), _BLOCK_BYTES):
            letters, places, counts = self._letters(items[some])
            letters = letters.astype(np.uint64)
            hashes = letters[: 1 - WIDTH] * ODD
            for shift in range(1, WIDTH):
                hashes += letters[shift : shift + len(hashes)]
                hashes *= ODD
            yield some, hashes.take(places), counts

    def _sets(self, items: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
        """Offsets, codes and a bound on the codes. Unlike hashes, equal codes mean equal shingles."""
        letters, places, counts = self._letters(items)
        alphabet = np.cumsum(np.bincount(letters) > 0) - 1
        letters, base = alphabet.take(letters), int(alphabet[-1]) + 1
        codes, bound = letters[: 1 - WIDTH].copy(), base
        for shift in range(1, WIDTH):
            if bound * base * len(items) >= 1 << 62:  # only with thousands of letters
                known, codes = np.unique(codes, return_inverse=True)
                bound = len(known)
            codes *= base
            codes += letters[shift : shift + len(codes)]
            bound *= base
        floors = np.arange(len(items) + 1) * bound
        keys = distinct(codes.take(places) + np.repeat(floors[:-1], counts))
        offsets = np.searchsorted(keys, floors)
        return offsets, keys - np.repeat(floors[:-1], np.diff(offsets)), bound

    def alike(self, left: np.ndarray, right: np.ndarray, threshold: Fraction) -> Links:
        """The pairs whose Jaccard index is at least the threshold."""
        items, places = np.unique(np.concatenate([left, right]), return_inverse=True)
        if len(left) > 1 and self.lengths[items].sum() > _VERIFIED_BYTES:
            halves = zip(np.array_split(left, 2), np.array_split(right, 2), strict=True)
            return Links.joined([self.alike(*half, threshold) for half in halves])
        sets, (a, b) = set_matrix(*self._sets(items)), np.split(places, 2)
        shared, sizes = shared_counts(sets, a, sets, b), np.diff(sets.indptr)
        either = sizes[a] + sizes[b] - shared
        scores = shared / either
        is_alike = scores > float(threshold)
        edge = np.flatnonzero(scores == float(threshold))  # rounding cannot tell these; whole numbers can
        is_alike[edge] = shared[edge].astype(object) >= either[edge].astype(object) * threshold
        return Links(left, right, scores).where(is_alike)
