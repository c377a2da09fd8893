"""The filter for many texts: MinHash sketches, and bands of them that texts which are alike tend to share."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from aner_db.records.ragged import offsets_of, ranges
from aner_db.similarity.arrays import ODD, mixed
from aner_db.similarity.shingles import Shingled

BINS = 128
_BIN_SHIFT = np.uint64(57)
_SEED = b"aner_db bands 1"
_MISS_CHANCE = 1e-4  # of all bands together
_SCREEN_CHANCE = 1e-6
_MOST_BANDS = 160
_EMPTY = np.iinfo(np.uint64).max
_ROUND_SHIFT = np.uint64(40)


class Bands(NamedTuple):
    """`number` random sets of `width` bins. A candidate agrees in a whole set, and in `least` bins in all."""

    width: int
    number: int
    least: int
    miss_chance: float  # for a pair at the threshold

    @classmethod
    def chosen(cls, threshold: float) -> Bands | None:
        """The widest, and so most selective, that need few enough bands. None for a very low threshold."""
        agreeing = range(BINS + 1)
        chances = np.array(
            [math.comb(BINS, n) * threshold**n * (1 - threshold) ** (BINS - n) for n in agreeing]
        )
        least = int(np.searchsorted(np.cumsum(chances), _SCREEN_CHANCE))
        for width in range(8, 1, -1):
            shared = np.array([math.comb(n, width) / math.comb(BINS, width) for n in agreeing])
            shared[:least] = 0
            misses = (1 - shared) ** np.arange(1, _MOST_BANDS + 1)[:, None] @ chances
            if len(enough := np.flatnonzero(misses <= _MISS_CHANCE)):
                return cls(width, int(enough[0]) + 1, least, float(misses[enough[0]]))
        return None

    def bins(self) -> Iterator[np.ndarray]:
        for band in range(self.number):
            draws = np.frombuffer(hashlib.shake_128(_SEED + bytes([band])).digest(8 * BINS), "<u8")
            yield np.sort(np.argsort(draws, kind="stable")[: self.width])


def sketched(texts: Shingled) -> Iterator[tuple[slice, np.ndarray]]:
    """For each block of texts, a byte for each bin. Two agree in one as often as their shingles do."""
    for some, hashes, counts in texts.hashes(np.arange(len(texts.lengths))):
        yield some, _least_of_bins(hashes, counts).astype(np.uint8)


def _least_of_bins(hashes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Each round throws every shingle into a random bin, until no bin of its text is empty.

    A bin keeps the least value of the earliest round, so further rounds change nothing in a full sketch.
    That takes a few hashes for each shingle, where plain MinHash takes one for each bin.
    """
    least = np.full((len(counts), BINS), _EMPTY, np.uint64)
    texts, starts, done = np.arange(len(counts)), offsets_of(counts), 0
    hashes ^= hashes >> np.uint64(32)
    some = hashes
    while len(texts):
        rounds = max(1, min(2 * done + 1, (1 << 15) // len(some)), 3 * BINS * len(texts) // len(some))
        numbers = np.arange(done, done + rounds, dtype=np.uint64)[:, None]
        values = some * (mixed(numbers + ODD) | np.uint64(1))
        bins = (values >> _BIN_SHIFT).view(np.int64)
        bins += np.repeat(texts * BINS, counts[texts])
        values <<= np.uint64(7)
        values >>= np.uint64(64) - _ROUND_SHIFT
        values |= numbers << _ROUND_SHIFT
        np.minimum.at(least.ravel(), bins.ravel(), values.ravel())
        texts, done = texts[least[texts].max(axis=1) == _EMPTY], done + rounds
        some = hashes.take(ranges(starts[texts], counts[texts]))
    return least
