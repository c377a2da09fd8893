"""The exact filter for texts: two sets that are alike share one of the rarest shingles of each."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from aner_db.records.ragged import offsets_of, ranges
from aner_db.similarity.arrays import distinct, mixed, run_offsets
from aner_db.similarity.candidates import Candidates
from aner_db.similarity.goals import Goal
from aner_db.similarity.shingles import Shingled

# A key is the text's place in its block, then the shingle's rarity, then its hash.
_HASH_BITS, _TOKEN_BITS = 45, 53
_SLACK = 1e-9  # so that rounding never hides a pair at the threshold
_MOST_WORDS = 256


class Prefixes:
    """Of some `items`. Those of different `groups` are never candidates."""

    def __init__(self, texts: Shingled, items: np.ndarray, groups: np.ndarray, threshold: float) -> None:
        self._texts, self._items, self._groups = texts, items, groups
        self._threshold = threshold * (1 - _SLACK)
        self._table_bits = min(int(texts.lengths[items].sum()).bit_length(), 22)
        words = int(np.quantile(texts.lengths[items], 0.9) / max(threshold, 0.01) ** 2) // 64
        self._words = min(1 << words.bit_length(), _MOST_WORDS)
        self._places = np.zeros(len(texts.lengths), np.int32)
        self._places[items] = np.arange(len(items))
        self._sizes = np.empty(len(items), np.int64)
        self._bitmaps = np.empty((len(items), self._words), np.uint64)

    def _hashes(self) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        for some, hashes, counts in self._texts.hashes(self._items):
            hashes += np.repeat(self._groups[some].astype(np.uint64), counts)
            yield some, (mixed(hashes) >> np.uint64(64 - _HASH_BITS)).view(np.int64), counts

    def _rarities(self) -> np.ndarray:
        """The logarithm of how often each hash occurs. Any order is sound; this one is fast."""
        counts = np.zeros(1 << self._table_bits, np.int64)
        for _, hashes, _ in self._hashes():
            np.add.at(counts, hashes >> (_HASH_BITS - self._table_bits), 1)
        return (np.log2(np.maximum(counts, 1), dtype=np.float32) * 8).clip(0, 255).astype(np.uint8)

    def _entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The token, text and reach of each shingle in a prefix.

        The reach is the size of the largest set that can be alike, if this is the first shingle shared.
        """
        rarities, threshold, entries = self._rarities(), self._threshold, []
        for some, hashes, counts in self._hashes():
            floors = np.arange(len(counts) + 1) << _TOKEN_BITS
            hashes |= rarities.take(hashes >> (_HASH_BITS - self._table_bits)).astype(np.int64) << _HASH_BITS
            keys = distinct(hashes | np.repeat(floors[:-1], counts))
            offsets = np.searchsorted(keys, floors)
            self._sizes[some] = sizes = np.diff(offsets)
            bits = np.zeros(len(counts) * self._words * 64, bool)
            bits[(keys >> _TOKEN_BITS) * (self._words * 64) + (keys & (self._words * 64 - 1))] = True
            self._bitmaps[some] = np.packbits(bits).view(np.uint64).reshape(len(counts), -1)
            lengths = sizes - np.ceil(threshold * sizes).astype(np.int64) + 1
            places = ranges(offsets[:-1], lengths)
            keys = keys[places]
            owners = keys >> _TOKEN_BITS
            reaches = ((offsets[owners + 1] - places) * (1 + 1 / threshold) - sizes[owners]).clip(
                0, 2**31 - 1
            )
            tokens = keys & ((1 << _TOKEN_BITS) - 1)
            is_shared = tokens >> _HASH_BITS > 0
            found = tokens, (owners + some.start).astype(np.int32), reaches.astype(np.int32)
            entries.append([values[is_shared] for values in found])
        tokens, owners, reaches = map(np.concatenate, zip(*entries, strict=True))
        return tokens, owners, reaches

    def candidates(self, goal: Goal) -> Candidates:
        tokens, owners, reaches = self._entries()
        order = np.argsort(tokens)
        offsets = run_offsets(tokens[order])
        # The shingles of one rare word are in the same texts, and the first of them reaches furthest.
        members = np.add.reduceat(mixed(owners[order].astype(np.uint64) + np.uint64(1)), offsets[:-1])
        buckets = np.sort(np.unique(members, return_index=True)[1])
        buckets = buckets[np.diff(offsets)[buckets] > 1]
        counts = np.diff(offsets)[buckets]
        order = order[ranges(offsets[buckets], counts)]
        floors = np.repeat(np.arange(len(buckets)) << 32, counts)
        by_size = np.argsort(self._sizes, kind="stable")
        ranks = np.empty_like(by_size)
        ranks[by_size] = np.arange(len(by_size))
        keys = floors + ranks[owners[order]]
        order = order[np.argsort(keys)]
        owners = owners[order]
        stops = np.searchsorted(floors + self._sizes[owners], floors + reaches[order], "right")
        starts = np.repeat(offsets_of(counts)[:-1], counts)
        return Candidates.in_buckets(self._items[owners], starts, stops, goal)

    def may_be_alike(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Each bit in which two bitmaps differ stands for at least one shingle that only one text has."""
        left, right = self._places.take(left), self._places.take(right)
        allowed = (self._sizes.take(left) + self._sizes.take(right)) * (2 / (1 + self._threshold) - 1)
        differing = np.empty(len(left), np.uint16)
        step = (1 << 16) // self._words
        for start in range(0, len(left), step):
            some = slice(start, start + step)
            bits = self._bitmaps.take(left[some], axis=0) ^ self._bitmaps.take(right[some], axis=0)
            differing[some] = np.einsum("ij->i", np.bitwise_count(bits), dtype=np.uint16)
        return differing <= allowed
