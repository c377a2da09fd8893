"""The exact search for perceptual hashes that differ in few bits."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from aner_db.similarity.candidates import Advance, Judge
from aner_db.similarity.goals import Goal, Links
from aner_db.similarity.vectors import search_products

BITS = 64


class Hashes:
    """The distinct hashes of some rows. A key of another length than a hash matches only its copies."""

    def __init__(self, keys: Sequence[bytes]) -> None:
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        self.items = np.array([numbers[key] for key in keys], np.int64)
        self._is_hash = np.array([len(key) == BITS // 8 for key in numbers], bool)
        self._words = np.frombuffer(b"".join(key[: BITS // 8] for key in numbers), np.uint64)

    def signs(self, items: np.ndarray) -> np.ndarray:
        """The product of two rows is BITS less twice the distance, or 0 if one is no hash."""
        bits = np.unpackbits(self._words[items].view(np.uint8)).reshape(-1, BITS)
        return (2 * bits.astype(np.float32) - 1) * self._is_hash[items, None]

    def scored(self, left: np.ndarray, right: np.ndarray) -> Links:
        return Links(left, right, 1 - np.bitwise_count(self._words[left] ^ self._words[right]) / BITS)


def search_hashes(hashes: Hashes, distance: int, goal: Goal, advance: Advance) -> None:
    """`distance` is below half of the bits. Products of signs are exact, so they need no second look."""
    if distance:
        search_products(hashes.signs, BITS, BITS - 2 * distance, Judge(goal, hashes.scored), advance)
