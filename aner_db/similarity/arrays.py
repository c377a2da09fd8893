"""Operations on sorted arrays and sets that the searches share."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from aner_db.records.ragged import offsets_of

ODD = np.uint64(0x9E3779B97F4A7C15)


def batches(costs: np.ndarray, budget: int) -> Iterator[slice]:
    """Successive slices, each of which costs at most `budget` plus its last element."""
    cuts = np.flatnonzero(run_starts(offsets_of(costs)[:-1] // budget))
    return (slice(*ends) for ends in pairwise([*cuts.tolist(), len(costs)]))


def run_starts(values: np.ndarray) -> np.ndarray:
    """Whether each value differs from the one before."""
    starts = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=starts[1:])
    return starts


def run_offsets(values: np.ndarray) -> np.ndarray:
    return np.append(np.flatnonzero(run_starts(values)), len(values))


def distinct(values: np.ndarray) -> np.ndarray:
    """Sorted. `np.unique` goes through a hash table, which is many times slower."""
    values = np.sort(values)
    return values[run_starts(values)]


def numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A code for each key, counted in order of first appearance, and the first place of each code.

    A key is a number, or a row of a matrix.
    """
    if keys.ndim == 2:
        keys = np.ascontiguousarray(keys).view(f"V{keys.itemsize * keys.shape[1]}")[:, 0]
    _, firsts, codes = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    return ranks[codes], firsts[order]


def mixed(words: np.ndarray) -> np.ndarray:
    """Spread every bit of each uint64 over the others, in place."""
    words *= ODD
    words ^= words >> np.uint64(32)
    words *= np.uint64(0xBF58476D1CE4E5B9)
    words ^= words >> np.uint64(29)
    return words


def set_matrix(offsets: np.ndarray, members: np.ndarray, width: int) -> Any:
    """A sparse row of ones for each set. The members of a set are distinct and sorted."""
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(members), np.int8), members, offsets), (len(offsets) - 1, width))


def shared_counts(sets: Any, rows: np.ndarray, other_sets: Any, other_rows: np.ndarray) -> np.ndarray:
    """The size of the intersection of each pair of rows of two `set_matrix` results."""
    counts = np.empty(len(rows), np.int64)
    for some in batches(np.diff(sets.indptr)[rows] + np.diff(other_sets.indptr)[other_rows], 1 << 20):
        counts[some] = np.diff(sets[rows[some]].multiply(other_sets[other_rows[some]]).indptr)
    return counts
