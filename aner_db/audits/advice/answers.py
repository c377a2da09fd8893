"""The labels or targets of the sampled rows, and how far those of two rows agree beyond chance."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from aner_db.audits.advice.findings import percent
from aner_db.audits.advice.values import hashes_of

if TYPE_CHECKING:
    from aner_db.records.label_sets import LabelSets

_SKETCH_BITS = 32


class Agreement(NamedTuple):
    """`strength` is 0 by chance and 1 for equal answers. `sureness` counts its standard errors."""

    strength: float
    sureness: float


class Answers:
    """Either `classes`, with -1 for a row without one, or `vectors`, with NaN."""

    def __init__(
        self, name: str, classes: np.ndarray | None = None, vectors: np.ndarray | None = None
    ) -> None:
        self.name, self.classes = name, classes
        if classes is not None:
            self.is_known = classes >= 0
            self.shares = np.bincount(classes[self.is_known]) / max(1, self.is_known.sum())
        else:
            assert vectors is not None
            self.is_known = ~np.isnan(vectors[:, 0])
            self.vectors = vectors - vectors[self.is_known].sum(axis=0) / max(1, self.is_known.sum())

    def among(self, is_kept: np.ndarray) -> Answers:
        """With chance taken from these rows alone."""
        if is_kept.all():
            return self
        if self.classes is not None:
            return Answers(self.name, np.where(is_kept, self.classes, -1))
        return Answers(self.name, vectors=np.where(is_kept[:, None], self.vectors, np.nan))

    @property
    def is_target(self) -> bool:
        return self.classes is None and self.vectors.shape[1] == 1

    @property
    def vary(self) -> bool:
        return bool((self._own[self.is_known] > 1e-12).any())

    @cached_property
    def _own(self) -> np.ndarray:
        own, known = np.zeros(len(self.is_known)), np.flatnonzero(self.is_known)
        own[known] = self._products(known, known)
        return own

    def _products(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Of the answers less their mean, with classes as one-hot vectors."""
        if self.classes is None:
            return np.einsum("ij,ij->i", self.vectors[left], self.vectors[right])
        a, b = self.classes[left], self.classes[right]
        return (a == b) - self.shares[a] - self.shares[b] + self.shares @ self.shares

    def agreement(self, left: np.ndarray, right: np.ndarray) -> Agreement:
        """By chance the products are uncorrelated, even those of pairs that have a row in common."""
        products = self._products(left, right)
        if not (spread := float(np.sqrt(np.square(products).sum()))):
            return Agreement(0.0, 0.0)
        most = (self._own[left].sum() + self._own[right].sum()) / 2
        return Agreement(float(products.sum() / most), float(products.sum()) / spread)

    def describe(self, left: np.ndarray, right: np.ndarray) -> str:
        if self.classes is None:
            noun, strength = "targets" if self.is_target else "labels", self.agreement(left, right).strength
            return f"{noun} with a correlation of {strength:.2f} in {len(left):,} pairs"
        same, chance = (self.classes[left] == self.classes[right]).mean(), float(self.shares @ self.shares)
        return (
            f"the same label in {percent(same)} of {len(left):,} pairs, against {percent(chance)} by chance"
        )


def ranks(numbers: np.ndarray) -> np.ndarray:
    """Equal numbers share a rank, and NaN stays."""
    found, is_there = np.full(len(numbers), np.nan), ~np.isnan(numbers)
    _, codes, counts = np.unique(numbers[is_there], return_inverse=True, return_counts=True)
    found[is_there] = (counts.cumsum() - counts / 2)[codes]
    return found


def sketches(sets: LabelSets | None, rows: np.ndarray) -> np.ndarray:
    """The sum of a vector of random signs for each label, which keeps products at a fixed width."""
    if sets is None:
        return np.full((len(rows), _SKETCH_BITS), np.nan, np.float32)
    bits = hashes_of(sets.classes.texts)[:, None] >> np.arange(_SKETCH_BITS, dtype=np.uint64) & np.uint64(1)
    signs = 2 * bits.astype(np.float32) - 1
    blocks: Sequence[np.ndarray] = np.array_split(rows, len(rows) * len(signs) // 4_000_000 + 1)
    return np.concatenate([sets.matrix(block) @ signs for block in blocks])
