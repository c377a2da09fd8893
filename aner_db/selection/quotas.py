"""How many rows of each class go to each part. Tables are classes by parts."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from aner_db.selection.arrays import Integers, starts_of
from aner_db.selection.request import Parts

_BARRED = 2**61  # dearer than any real move, yet three of them add up without overflow


def fold_quotas(class_rows: Integers, fold_count: int) -> Integers:
    """Deal the rows round the folds like cards, each class carrying on where the last stopped."""
    turn = (np.arange(fold_count) - starts_of(class_rows)[:, None]) % fold_count
    return (class_rows[:, None] + fold_count - 1 - turn) // fold_count


def balanced_quotas(class_rows: Integers, floors: Integers, parts: Parts) -> Integers:
    """Quotas of at least `floors` with the nearest reachable part sizes, and then the best balance."""
    sizes = _reachable_sizes(int(class_rows.sum()), floors.sum(axis=0).tolist(), parts)
    quotas = floors.copy()
    spare = class_rows - floors.sum(axis=1)
    for part, room in enumerate(sizes - floors.sum(axis=0)):
        taken = _in_proportion(spare, room)
        quotas[:, part] += taken
        spare -= taken
    if len(class_rows) > 1:
        weights = np.ones_like(sizes) if parts.are_folds else sizes
        _Balancer(quotas, floors, weights, parts.are_folds).run()
    return quotas


def _in_proportion(weights: Integers, total: int) -> Integers:
    """Whole numbers that sum to `total`, each within one of its share."""
    return np.diff(weights.cumsum() * total // max(weights.sum(), 1), prepend=0)


def _reachable_sizes(row_count: int, floors: list[int], parts: Parts) -> Integers:
    """The exact sizes if the floors allow. Else overfull parts keep their floors, and the rest share."""
    sizes, lowest = np.array(parts.sizes(row_count)), np.array(floors)
    if (sizes >= lowest).all():
        return sizes
    weights = np.array(parts.weights)
    while True:
        shared = row_count - lowest[weights == 0].sum()
        overfull = (weights > 0) & (lowest * weights.sum() > shared * weights)
        if not overfull.any():
            return np.where(weights > 0, _in_proportion(weights, shared), lowest)
        weights[overfull] = 0


class _Balancer:
    """Passes rows round cycles of parts, which keeps the part sizes, while that lowers a convex cost.

    With up to three parts every cycle is tried, so the result is the least cost there is.
    """

    def __init__(self, quotas: Integers, floors: Integers, weights: Integers, are_folds: bool) -> None:
        self.quotas, self.floors, self.are_folds = quotas, floors, are_folds
        self.row = int(weights.sum())  # one row, in the unit of the shares and costs
        self.shares = quotas.sum(axis=1)[:, None] * weights
        self.step = 1
        self.adding, self.removing = np.empty_like(quotas), np.empty_like(quotas)

    def run(self) -> None:
        part_count = self.quotas.shape[1]
        furthest = int(np.abs(self.quotas * self.row - self.shares).max()) // self.row
        for power in reversed(range(max(furthest.bit_length(), 1))):
            self.step = 2**power
            self._price(list(range(part_count)))
            improved = True
            while improved:
                improved = False
                for part in range(part_count):
                    improved |= self._trade(part)
                if part_count == 3:
                    improved |= self._pass_round([0, 1, 2]) | self._pass_round([0, 2, 1])

    def _price(self, parts: list[int]) -> None:
        quotas = self.quotas[:, parts]
        excess = quotas * self.row - self.shares[:, parts]
        self.adding[:, parts] = self._slope(2 * excess + self.step * self.row)
        removing = -self._slope(2 * excess - self.step * self.row)
        self.removing[:, parts] = np.where(quotas - self.step < self.floors[:, parts], _BARRED, removing)

    def _slope(self, doubled_excess: Integers) -> Integers:
        """The slope of the squared error, far steeper where a quota is a row or more off its share."""
        if self.step > 1:
            return doubled_excess
        distance = np.abs(doubled_excess)
        penalty = 32 * (distance >= self.row) + 1024 * (distance > self.row)
        return doubled_excess + np.sign(doubled_excess) * penalty * self.row

    def _trade(self, part: int) -> bool:
        """Trade with the part that offers the best single exchange."""
        giving = self.removing[:, [part]] + self.adding
        given = giving.min(axis=0)
        if self.are_folds and self.step == 1:
            # Which folds have the odd rows is free, so a larger fold may give without taking.
            sizes = self.quotas.sum(axis=0)
            gifts = np.where(sizes == sizes[part] - 1, given, 0)
            if gifts.min() < 0:
                other = int(gifts.argmin())
                self.quotas[giving[:, other].argmin(), [part, other]] += (-1, 1)
                self._price([part, other])
                return True
        costs = given + (self.removing + self.adding[:, [part]]).min(axis=0)
        return bool(costs.min() < 0) and self._pass_round([part, int(costs.argmin())])

    def _pass_round(self, cycle: list[int]) -> bool:
        """Move the cheapest classes along each edge of the cycle, as many as pay."""
        edges = list(pairwise([*cycle, cycle[0]]))
        costs = np.array([self.removing[:, giver] + self.adding[:, taker] for giver, taker in edges])
        cheapest = costs.argsort(axis=1, kind="stable")
        paying = int((np.take_along_axis(costs, cheapest, axis=1).sum(axis=0) < 0).sum())
        if paying:
            for (giver, taker), classes in zip(edges, cheapest[:, :paying], strict=True):
                self.quotas[classes, giver] -= self.step
                self.quotas[classes, taker] += self.step
            self._price(cycle)
        return paying > 0
