"""How many rows of each class go to each part. Tables are classes by parts."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from aner_db.selection.arrays import Integers, starts_of
from aner_db.selection.parts import Parts

_BARRED = 2**60  # dearer than any real cycle, yet six of them add up without overflow
_LEEWAY = 4  # quotas within a row of their shares, if there are any, lie this near the least squares


def fold_quotas(class_rows: Integers, fold_count: int) -> Integers:
    """Deal the rows round the folds like cards, each class carrying on where the last stopped."""
    turn = (np.arange(fold_count) - starts_of(class_rows)[:, None]) % fold_count
    return (class_rows[:, None] + fold_count - 1 - turn) // fold_count


def balanced_quotas(class_rows: Integers, floors: Integers, parts: Parts) -> Integers:
    """Quotas of at least `floors` with the nearest reachable part sizes, and then the best balance."""
    sizes = reachable_sizes(int(class_rows.sum()), floors.sum(axis=0), parts)
    quotas = floors.copy()
    spare = class_rows - floors.sum(axis=1)
    for part, room in enumerate(sizes - floors.sum(axis=0)):
        taken = in_proportion(spare, room)
        quotas[:, part] += taken
        spare -= taken
    if len(class_rows) > 1:
        _Balancer(quotas, floors, parts).run()
    return quotas


def in_proportion(weights: Integers, total: int) -> Integers:
    """Whole numbers that sum to `total`, each within one of its share."""
    whole = max(weights.sum(), 1)
    return np.diff((weights.cumsum() * total + whole // 2) // whole, prepend=0)


def reachable_sizes(row_count: int, floors: Integers, parts: Parts) -> Integers:
    """The exact sizes if the floors allow. Else overfull parts keep their floors, and the rest share."""
    sizes = np.array(parts.sizes(row_count))
    if (sizes >= floors).all():
        return sizes
    (weights,), (left,) = parts.share_out(np.array([row_count]), floors[None])
    return np.where(weights > 0, in_proportion(weights, left), floors)


def _roundings(numerators: Integers, denominator: int) -> tuple[Integers, Integers]:
    return numerators // denominator, -(-numerators // denominator)


class _Balancer:
    """Passes rows round cycles of parts, which keeps the part sizes, while that lowers a convex cost.

    The cost is the squared error, and at the end also fines for quotas a row or more off their shares.
    With up to three parts every cycle is tried, so the result is the least cost there is.
    """

    def __init__(self, quotas: Integers, floors: Integers, parts: Parts) -> None:
        self.quotas, self.are_folds = quotas, parts.are_folds
        class_rows, requested = quotas.sum(axis=1, keepdims=True), np.array(parts.weights)
        achieved = requested if parts.are_folds else quotas.sum(axis=0)
        self.row = int(achieved.sum())  # one row, in the unit of the shares and costs
        self.shares = class_rows * achieved
        self.requested_band = _roundings(class_rows * requested, int(requested.sum()))
        self.floors, self.ceilings = floors, np.broadcast_to(class_rows, quotas.shape)
        self.bands: list[tuple[Integers, Integers, int]] = []
        self.step = 1
        self.adding, self.removing = np.empty_like(quotas), np.empty_like(quotas)

    def run(self) -> None:
        furthest = int(np.abs(self.quotas * self.row - self.shares).max()) // self.row
        for power in reversed(range(max(furthest.bit_length(), 1))):
            self.step = 2**power
            self._settle()

        self.floors, self.ceilings = np.maximum(self.floors, self.quotas - _LEEWAY), self.quotas + _LEEWAY
        down, up = _roundings(self.shares, self.row)
        # Each row outside a band is fined, and each fine outweighs all that follow it on any cycle.
        self.bands = [(up - 1, down + 1, 2**18), (down, up, 2**12), (*self.requested_band, 2**6)]
        self._settle()

    def _settle(self) -> None:
        part_count = self.quotas.shape[1]
        self._price(list(range(part_count)))
        improved = True
        while improved:
            improved = False
            for part in range(part_count):
                improved |= self._trade(part)
            if part_count == 3:
                improved |= self._pass_round([0, 1, 2]) | self._pass_round([0, 2, 1])

    def _price(self, parts: list[int]) -> None:
        """The cost, for each row moved, of adding a step to each quota and of removing one."""
        quotas = self.quotas[:, parts]
        slope = 2 * (quotas * self.row - self.shares[:, parts])
        adding, removing = self.step * self.row + slope, self.step * self.row - slope
        for lowest, highest, rate in self.bands:
            low, high, fine = lowest[:, parts], highest[:, parts], rate * self.row
            adding += fine * (quotas >= high) - fine * (quotas < low)
            removing += fine * (quotas <= low) - fine * (quotas > high)
        self.adding[:, parts] = np.where(quotas + self.step > self.ceilings[:, parts], _BARRED, adding)
        self.removing[:, parts] = np.where(quotas - self.step < self.floors[:, parts], _BARRED, removing)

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
