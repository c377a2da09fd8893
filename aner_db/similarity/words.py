"""Hashes of the runs of successive words in some texts."""

from __future__ import annotations

import numpy as np

from aner_db.records.ragged import offsets_of, ranges
from aner_db.similarity.arrays import ODD, batches, mixed
from aner_db.similarity.normal_form import SPACE, Texts, normal_form

_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_INVERSE = np.uint64(pow(int(ODD), -1, 1 << 64))


class Words:
    """Text i has the words `offsets[i] : offsets[i + 1]`. Word j starts at byte `starts[j]` of `data`."""

    def __init__(self, texts: Texts) -> None:
        ends, data = normal_form(texts, characters_as_words=True)
        self.data = np.concatenate([data, np.zeros(8, np.uint8)])
        self.starts = np.concatenate([[0], np.flatnonzero(data == SPACE) + 1])
        self.offsets = np.searchsorted(self.starts, ends)
        # Sums of hash x ODD^place give any run's hash: subtract two, and divide out the first place.
        count = len(self.starts) - 1
        self._sums = np.zeros(count + 1, np.uint64)
        np.cumsum(self._word_hashes() * _powers(ODD, count), out=self._sums[1:])
        self._inverses = _powers(_INVERSE, count)

    def _word_hashes(self) -> np.ndarray:
        starts, lengths = self.starts[:-1], np.diff(self.starts) - 1
        hashes = mixed(_eight_bytes(self.data, starts, lengths))
        long = np.flatnonzero(lengths > 8)
        counts = (lengths[long] - 1) // 8
        skipped = 8 * ranges(np.ones_like(counts), counts)
        places, left = np.repeat(starts[long], counts) + skipped, np.repeat(lengths[long], counts) - skipped
        rest = mixed(mixed(_eight_bytes(self.data, places, left)) + skipped.view(np.uint64))
        hashes[long] = mixed(hashes[long] + np.add.reduceat(rest, offsets_of(counts)[:-1]))
        return hashes

    def hashes(self, firsts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Of the runs that start at these words."""
        return (self._sums[firsts + lengths] - self._sums[firsts]) * self._inverses[firsts]

    def every_hash(self, length: int) -> np.ndarray:
        """Of the run that starts at each word, even if it goes on into the next text."""
        hashes = self._sums[length:] - self._sums[:-length]
        hashes *= self._inverses[: len(hashes)]
        return hashes


def same_bytes(
    data: np.ndarray, starts: np.ndarray, other: np.ndarray, other_starts: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """Whether each stretch equals its counterpart. Both arrays go on for eight bytes after the last."""
    same, counts = np.empty(len(starts), bool), (lengths + 7) // 8
    for some in batches(counts, 1 << 16):
        skipped = 8 * ranges(np.zeros_like(counts[some]), counts[some])
        here, there, left = (
            np.repeat(values[some], counts[some]) for values in (starts, other_starts, lengths)
        )
        left -= skipped
        equal = _eight_bytes(data, here + skipped, left) == _eight_bytes(other, there + skipped, left)
        same[some] = np.logical_and.reduceat(equal, offsets_of(counts[some])[:-1])
    return same


def _eight_bytes(data: np.ndarray, places: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The bytes from each place on as a number, with zeros past each length."""
    numbers = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))[places]
    numbers &= _LOW_BYTES.take(lengths, mode="clip")
    return numbers


def _powers(base: np.uint64, count: int) -> np.ndarray:
    low = np.cumprod(np.full(512, base))
    return (np.cumprod(np.full(count // 512 + 1, low[-1]))[:, None] * low).ravel()[:count]
