"""Numbering distinct values in order of first appearance."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from aner_db.sources import arrays
from aner_db.sources.arrays import pc
from aner_db.sources.identity.hashing import hash_bytes, mix, pieces

_BLOCK_ROWS = 1 << 15
_SAMPLE_ROWS = 20_000
_SORTED_ROWS = 200_000
_SHORT_BYTES = 24


def number_integers(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The int32 code of each value, and the distinct values."""
    count = len(values)
    if count < 2 or (values[1] > values[0] and (values[1:] > values[:-1]).all()):
        return np.arange(count, dtype=np.int32), values
    low, high = int(values.min()), int(values.max())
    if high - low > 4 * count + 1024:
        codes, distinct = _number(
            arrays.from_numpy(values), lambda a: mix(arrays.to_numpy(a).astype(np.uint64))
        )
        return codes, arrays.to_numpy(distinct)
    slots = np.subtract(values, low, dtype=np.int64) if low else values
    seen = np.zeros(high - low + 1, bool)
    seen[slots] = True
    if np.count_nonzero(seen) == count:
        return np.arange(count, dtype=np.int32), values
    first_rows = np.full(high - low + 1, count, np.int32)
    for start in range(0, count, _BLOCK_ROWS):
        block = slots[start : start + _BLOCK_ROWS]
        np.minimum.at(first_rows, block, np.arange(start, start + len(block), dtype=np.int32))
    first_rows = np.sort(first_rows[seen])
    table = np.empty(high - low + 1, np.int32)
    table[slots[first_rows]] = np.arange(len(first_rows), dtype=np.int32)
    return table[slots], values[first_rows]


def number_strings(text: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """The same for large strings without nulls or NUL characters."""
    return _number(text, lambda block: hash_bytes(*arrays.parts(block), 0))


def _number(array: pa.Array, hashed: Callable[[pa.Array], np.ndarray]) -> tuple[np.ndarray, pa.Array]:
    """A hash table is quickest while it fits the cache. Past that, sorting scales better."""
    count = len(array)
    if count < _SORTED_ROWS or 2 * len(arrays.spread(array, _SAMPLE_ROWS).unique()) < _SAMPLE_ROWS:
        encoded = array.dictionary_encode()
        return arrays.to_numpy(encoded.indices), encoded.dictionary
    first = _first_with_same_hash(array, hashed)
    _separate_collisions(array, first, first != np.arange(count, dtype=np.int32))
    is_first = first == np.arange(count, dtype=np.int32)
    if is_first.all():
        return first, array
    return (np.cumsum(is_first, dtype=np.int32) - 1)[first], array.filter(arrays.from_numpy(is_first))


def _first_with_same_hash(array: pa.Array, hashed: Callable[[pa.Array], np.ndarray]) -> np.ndarray:
    count = len(array)
    row_bits = np.uint64((1 << count.bit_length()) - 1)
    packed = np.empty(count, np.uint64)  # the top bits of the hash, then the row
    for start in range(0, count, _BLOCK_ROWS):
        hashes = hashed(array[start : start + _BLOCK_ROWS])
        packed[start : start + _BLOCK_ROWS] = hashes & ~row_bits | np.arange(
            start, start + len(hashes), dtype="u8"
        )
    packed.sort()
    first = np.arange(count, dtype=np.int32)
    for start in range(0, count - 1, _BLOCK_ROWS):
        # Blocks overlap by one, so a run that began earlier inherits its first row from there.
        block = packed[start : start + _BLOCK_ROWS + 1]
        repeats = np.append(False, block[1:] ^ block[:-1] <= row_bits)
        rows = (block & row_bits).view(np.int64)
        leaders = rows[~repeats]
        leaders[0] = first[rows[0]]
        first[rows[repeats]] = leaders[np.cumsum(~repeats)[repeats] - 1]
    return first


def _as_words(array: pa.Array) -> np.ndarray | None:
    """Short values as rows of words, which NumPy gathers at random much faster than Arrow does strings."""
    if pa.types.is_integer(array.type):
        return arrays.to_numpy(array)[:, None]
    longest = int(arrays.byte_lengths(array).max())
    if longest > _SHORT_BYTES:
        return None
    words = np.empty((len(array), (longest + 7) // 8), np.uint64)
    for start in range(0, len(array), _BLOCK_ROWS):
        for index, piece in enumerate(pieces(*arrays.parts(array[start : start + _BLOCK_ROWS]), longest)):
            words[start : start + _BLOCK_ROWS, index] = piece
    return words


def _separate_collisions(array: pa.Array, first: np.ndarray, repeats: np.ndarray) -> None:
    """Rows that only share a hash with their first row are matched among themselves."""
    words = _as_words(array) if 10 * np.count_nonzero(repeats) > len(array) else None
    strangers = []
    for start in range(0, len(repeats), _BLOCK_ROWS):
        rows = start + np.flatnonzero(repeats[start : start + _BLOCK_ROWS])
        if words is None:
            differs = arrays.flags(pc.not_equal(arrays.take(array, rows), arrays.take(array, first[rows])))
            strangers.append(rows[differs])
        else:
            differing_words = np.flatnonzero(words.take(rows, axis=0) != words.take(first[rows], axis=0))
            strangers.append(rows[np.unique(differing_words // words.shape[1])])
    rows = np.concatenate(strangers)
    codes = arrays.to_numpy(arrays.take(array, rows).dictionary_encode().indices)
    first[rows] = rows[np.unique(codes, return_index=True)[1]][codes]
