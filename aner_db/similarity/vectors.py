"""The exact search for vectors by their cosine: a tile of the matrix product at a time."""

from __future__ import annotations

import hashlib
from collections.abc import Callable

import numpy as np

from aner_db.records.ragged import offsets_of
from aner_db.similarity.arrays import numbered
from aner_db.similarity.candidates import Advance, Candidates, Judge
from aner_db.similarity.goals import Goal, Links

_TILE = 2048
_ROUNDING = 1e-12  # of a cosine in float64: a vector must be like its copy at a threshold of 1


class Vectors:
    """The distinct rows of a matrix, which are finite and not zero. `items` has the number of each row's."""

    def __init__(self, matrix: np.ndarray) -> None:
        digests = b"".join([hashlib.sha256(row).digest()[:16] for row in matrix])
        self.items, self._rows = numbered(np.frombuffer(digests, np.uint64).reshape(-1, 2))
        self._matrix, self.width = matrix, matrix.shape[1]

    def units(self, items: np.ndarray) -> np.ndarray:
        vectors = self._matrix.take(self._rows[items], axis=0).astype(np.float64, copy=False)
        if self._matrix.dtype == np.float64:  # whose squares may overflow, or vanish
            vectors /= np.abs(vectors).max(axis=1, keepdims=True)
        vectors *= np.einsum("ij,ij->i", vectors, vectors)[:, None] ** -0.5
        return vectors

    def alike(self, left: np.ndarray, right: np.ndarray, threshold: float) -> Links:
        """The pairs are of one tile, so there are few items, however many pairs."""
        items, places = np.unique(np.stack([left, right]), return_inverse=True)
        units, scores, step = self.units(items), np.empty(len(left)), max(1, (1 << 15) // self.width)
        for some in (slice(start, start + step) for start in range(0, len(left), step)):
            scores[some] = np.einsum("ij,ij->i", *units.take(places.reshape(2, -1)[:, some], axis=0))
        scores[scores > 1 - _ROUNDING] = 1
        return Links(left, right, scores).where(scores >= threshold - _ROUNDING)


def search_vectors(vectors: Vectors, threshold: float, goal: Goal, advance: Advance) -> None:
    """Products in float32 find the candidates, with a margin for the worst rounding; float64 decides."""
    judge = Judge(goal, lambda left, right: vectors.alike(left, right, threshold))
    floor = threshold - (vectors.width + 4) * float(np.finfo(np.float32).eps)
    search_products(
        lambda items: vectors.units(items).astype(np.float32), vectors.width, floor, judge, advance
    )


def search_products(
    rows_of: Callable[[np.ndarray], np.ndarray], width: int, floor: float, judge: Judge, advance: Advance
) -> None:
    """Try the pairs of items whose rows, of `width` numbers, have a product of at least `floor`."""
    goal, height = judge.goal, max(16, min(_TILE, (1 << 22) // max(1, width)))
    askers, members = (np.flatnonzero(flags) for flags in (goal.asks, goal.answers))
    rows, columns = range(0, len(askers), 2 * height), range(0, len(members), height)
    tiles = {top: columns[top // height :] if goal.is_symmetric else columns for top in rows}
    total, buffer = sum(map(len, tiles.values())), np.empty(2 * height * height, np.float32)
    for top, lefts in tiles.items():
        some = askers[top : top + 2 * height]
        units = rows_of(some)
        for left in lefts:
            others = members[left : left + height]
            products = buffer[: len(some) * len(others)].reshape(len(some), len(others))
            np.matmul(units, rows_of(others).T, out=products)
            close = np.flatnonzero(products.max(axis=1) >= floor)
            if len(close):
                _try_tile(judge, some[close], others, products[close], floor)
            advance(1 / total)


def _try_tile(
    judge: Judge, askers: np.ndarray, members: np.ndarray, products: np.ndarray, floor: float
) -> None:
    """The nearest go first, which settles a crowd of copies before its pairs are listed."""
    goal = judge.goal
    np.putmask(products, goal.labels(askers)[:, None] == goal.labels(members), -np.inf)
    nearest = products.argmax(axis=1)
    is_close = products[np.arange(len(askers)), nearest] >= floor
    judge.try_pairs(askers[is_close], members[nearest[is_close]])
    going = np.flatnonzero(is_close & goal.asks[askers])
    askers = askers[going]
    is_open = (products[going] >= floor) & (goal.labels(askers)[:, None] != goal.labels(members))
    counts = np.count_nonzero(is_open, axis=1)
    offsets, has_any = offsets_of(counts), counts > 0
    listed = members[np.flatnonzero(is_open) % len(members)]
    judge.work_through(Candidates(askers[has_any], offsets[:-1][has_any], offsets[1:][has_any], listed))
