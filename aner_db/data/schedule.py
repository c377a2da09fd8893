"""Lazy mini batches."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

import numpy as np

from aner_db.arguments import flag, place, whole_number
from aner_db.errors import InputError, counted
from aner_db.selection import check_seed, permutation

Batch = TypeVar("Batch")


def batch_order(count: int, size: int, seed: int | None, shuffle: bool) -> tuple[int, np.ndarray | None]:
    """The checked batch size, and the shuffled positions or None for the given order."""
    size = whole_number(size, "the batch size", 1)
    if not flag(shuffle, "shuffle"):
        if seed is not None:
            raise InputError("a seed has no effect with shuffle=False.", fix="leave one of them out.")
        return size, None
    if seed is None:
        raise InputError("shuffling needs a seed.", fix="pass seed=, or shuffle=False to keep the order.")
    return size, permutation(count, check_seed(seed))


class Schedule(Generic[Batch]):
    """One epoch of batches. It holds only indices, and can be iterated any number of times."""

    def __init__(self, indices: np.ndarray, size: int, make: Callable[[np.ndarray], Batch]) -> None:
        self._indices = indices
        self._size = size
        self._make = make

    def count(self) -> int:
        """The number of batches."""
        return -(-len(self._indices) // self._size)

    def __len__(self) -> int:
        return self.count()

    def batch(self, index: int) -> Batch:
        """The batch of this number, from 0."""
        start = place(index, self.count(), "batch") * self._size
        return self._make(self._indices[start : start + self._size])

    def __iter__(self) -> Iterator[Batch]:
        indices, size, make = self._indices, self._size, self._make
        for start in range(0, len(indices), size):
            yield make(indices[start : start + size])

    def __repr__(self) -> str:
        return (
            f"<Schedule: {counted(self.count(), 'batch')} of up to {self._size:,}, "
            f"{len(self._indices):,} in all>"
        )
