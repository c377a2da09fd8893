"""The exact search for images: by perceptual hashes, or by their outlines where a hash says too little."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aner_db.similarity.candidates import Advance, Judge
from aner_db.similarity.goals import Goal, Links
from aner_db.similarity.vectors import search_products

BITS = 64
OUTLINE_SIDE = 16
_LEAST_CONTRAST = 32  # in levels of grey; the outline of a flatter image is like too many others
_TOLERANCE = 1 / 16  # of the contrast


class Look(NamedTuple):
    """`key` is the hash. For an image that is too plain to hash, it is a longer digest of its pixels."""

    key: bytes
    outline: bytes  # a grey thumbnail


class Looks:
    """The distinct looks of some rows. `items` has the number of each row's."""

    def __init__(self, looks: Sequence[Look]) -> None:
        numbers = {look: number for number, look in enumerate(dict.fromkeys(looks))}
        self.items = np.array([numbers[look] for look in looks], np.int64)
        self.is_hashed = np.array([len(look.key) == BITS // 8 for look in numbers], bool)
        self._hashes = np.frombuffer(b"".join(look.key[: BITS // 8] for look in numbers), np.uint64)
        outlines = np.frombuffer(b"".join(look.outline for look in numbers), np.uint8)
        self.outlines = outlines.reshape(-1, OUTLINE_SIDE**2)

    def signs(self, items: np.ndarray) -> np.ndarray:
        """The product of two rows is BITS less twice the distance, or 0 if one has no hash."""
        bits = np.unpackbits(self._hashes[items].view(np.uint8)).reshape(-1, BITS)
        return (2 * bits.astype(np.float32) - 1) * self.is_hashed[items, None]

    def by_hashes(self, left: np.ndarray, right: np.ndarray) -> Links:
        return Links(left, right, 1 - np.bitwise_count(self._hashes[left] ^ self._hashes[right]) / BITS)

    def by_outlines(self, left: np.ndarray, right: np.ndarray) -> Links:
        return Links(left, right, 1 - self.gaps(left, right) / 255)

    def gaps(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.abs(self.outlines[left].astype(np.int16) - self.outlines[right]).max(axis=-1)


def search_images(looks: Looks, distance: int, goal: Goal, advance: Advance) -> None:
    """`distance` is below half of the bits. Products of signs are exact, so they need no second look."""
    search_products(looks.signs, BITS, BITS - 2 * distance, Judge(goal, looks.by_hashes), advance)
    judge, means = Judge(goal, looks.by_outlines), looks.outlines.mean(axis=1)
    contrasts = np.ptp(looks.outlines, axis=1)
    for plain in np.flatnonzero(~looks.is_hashed & (contrasts >= _LEAST_CONTRAST))[:, None]:
        most = contrasts[plain] * _TOLERANCE
        others = np.flatnonzero(np.abs(means - means[plain]) <= most)
        others = others[goal.labels(others) != goal.labels(plain)]
        others = others[looks.gaps(plain, others) <= most]
        judge.try_pairs(plain.repeat(len(others)), others)
