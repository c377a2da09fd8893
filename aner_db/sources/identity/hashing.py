"""Vectorised 64-bit hashes. They are never stored, and are not made to withstand an adversary."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from aner_db.records.ragged import offsets_of

_GAMMA = 0x9E3779B97F4A7C15
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
_SHORT_BYTES = 64


def mix(words: np.ndarray) -> np.ndarray:
    """The SplitMix64 finaliser, in place."""
    words ^= words >> np.uint64(30)
    words *= np.uint64(0xBF58476D1CE4E5B9)
    words ^= words >> np.uint64(27)
    words *= np.uint64(0x94D049BB133111EB)
    words ^= words >> np.uint64(31)
    return words


def _words_at_every_byte(data: np.ndarray) -> np.ndarray:
    padded = np.concatenate([data, np.zeros(_SHORT_BYTES + 8, np.uint8)])
    return np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))


def pieces(offsets: np.ndarray, data: np.ndarray, longest: int) -> Iterator[np.ndarray]:
    """The first 8 bytes of each short string, then the next 8, and so on, padded with zeros."""
    lengths, unaligned = np.diff(offsets), _words_at_every_byte(data)
    for start in range(0, longest, 8):
        yield unaligned[start:][offsets[:-1]] & _LOW_BYTES.take(lengths - start, mode="clip")


def hash_bytes(offsets: np.ndarray, data: np.ndarray, seed: int) -> np.ndarray:
    """A hash of each byte string: the sum of its 8-byte pieces, each mixed with its position.

    It is 0 for an empty string, and does not cover the length.
    """
    lengths = np.diff(offsets)
    longest = int(lengths.max(initial=0))
    salts = mix(np.arange(1, longest // 8 + 2, dtype=np.uint64) * np.uint64(_GAMMA) + np.uint64(seed))
    if longest <= _SHORT_BYTES:
        sums = np.zeros(len(lengths), np.uint64)
        for index, words in enumerate(pieces(offsets, data, longest)):
            sums += mix(words ^ salts[index]) * (lengths > 8 * index)
        return sums
    counts = (lengths + 7) // 8
    firsts = offsets_of(counts)
    places = np.arange(firsts[-1]) - np.repeat(firsts[:-1], counts)
    words = _words_at_every_byte(data)[np.repeat(offsets[:-1], counts) + 8 * places]
    words &= _LOW_BYTES.take(np.repeat(lengths, counts) - 8 * places, mode="clip")
    running = np.zeros(len(words) + 1, np.uint64)
    np.cumsum(mix(words ^ salts[places]), out=running[1:])
    return np.diff(running[firsts])
