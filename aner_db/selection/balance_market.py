"""The best run of swaps between the groups that two parts offer, after Kernighan and Lin."""

from __future__ import annotations

import numpy as np

from aner_db.selection.arrays import NEVER, Integers, starts_of, tally
from aner_db.selection.balance_state import Placement
from aner_db.selection.group_table import SUBROWS

STEP_WORK = 2**12  # what any step costs, in cells read
_MOST_UPHILL = 4


class Market:
    """Offer 0 of each side is no group at all, which makes a swap a move. Tables are left by right offers."""

    def __init__(
        self, placement: Placement, giving: Integers, taking: Integers, left: int, right: int
    ) -> None:
        table, groups = placement.table, np.concatenate([giving, taking])
        owners, lines, self._rows = table.cells(groups)
        used, self._lines = np.unique(lines.astype(np.int64), return_inverse=True)
        self._starts = starts_of(table.widths.take(groups))
        # The offers of both sides are numbered in one run, in which the right side's begin at `_split`.
        self._split = len(giving) + 1
        self._numbers = np.delete(np.arange(len(groups) + 2), [0, self._split])
        owners = self._numbers.take(owners)
        self._held = np.zeros((len(groups) + 2, len(used)), np.int64)
        self._held[owners, self._lines] = self._rows
        self._leads = placement.lead(left, right, used)
        left_cells = int(table.widths.take(giving).sum())
        self._squares = 2 * SUBROWS * self._distances(left_cells)
        self._barred = np.zeros(self._squares.shape, bool)
        self._barred[0] = self._barred[:, 0] = placement.quotas is not None
        self._counts = placement.holders[[left, right], -1].tolist()

        # Gaps can open or close only on the lines of which a part offers all that it has.
        holders = np.array([placement.holders[part].take(used) for part in (left, right)])
        offered = [tally(side, len(used)) for side in np.split(self._lines, [left_cells])]
        at_risk = (holders <= offered).any(axis=0)
        holds = np.zeros(self._held.shape, np.int8)
        holds[owners, self._lines] = 1
        self._holds, self._holders = holds[:, at_risk], holders[:, at_risk]
        self._fines = placement.fines.take(used[at_risk])
        self.work = 4 * STEP_WORK + (left_cells * len(taking) + self._held.size) // 4

    def _by_offer(self, of_cell: Integers) -> Integers:
        sums = np.zeros(len(self._held), np.int64)
        sums[self._numbers] = np.add.reduceat(of_cell, self._starts)
        return sums

    def _distances(self, left_cells: int) -> Integers:
        """For each swap, the sum of the squares of the rows that it moves on each line."""
        split, own = self._split, self._by_offer(self._rows**2)
        distances = own[:split, None] + own[split:]
        if left_cells:
            shared = self._held[split:].take(self._lines[:left_cells], axis=1)
            shared *= self._rows[:left_cells]
            distances[1:] -= 2 * np.add.reduceat(shared, self._starts[: split - 1], axis=1).T
        return distances

    def _fine_changes(self) -> Integers:
        """For each swap, the fines of the gaps that it opens, less those of the gaps that it closes."""
        given, taken = self._holds[: self._split], self._holds[self._split :]
        last, lacking = ((self._holders == count) * self._fines for count in (1, 0))
        changes = (given @ (last[0] - lacking[1]))[:, None] + taken @ (last[1] - lacking[0])
        # A line's last holder may leave if another comes.
        replaced = np.flatnonzero(last.any(axis=0) & given.any(axis=0) & taken.any(axis=0))
        self.work += STEP_WORK + (self._holds.size + changes.size * len(replaced)) // 8
        return changes - (given[:, replaced] * last.sum(axis=0)[replaced]) @ taken[:, replaced].T

    def best_swaps(self) -> tuple[list[tuple[int, int]], int]:
        """Make the cheapest swap again and again, even uphill. Returns the best run, and its gain."""
        swaps: list[tuple[int, int]] = []
        change = lowest = kept = gained = 0
        fixed, split, scarce = self._squares, self._split, b""
        is_idle = fixed == 0
        while len(swaps) - gained < _MOST_UPHILL:
            if scarce != (scarce := np.minimum(self._holders, 2).tobytes()):
                fixed = self._squares + self._fine_changes()
                is_idle = (fixed == 0) & (self._squares == 0)
            pulls = 2 * self._by_offer(self._rows * self._leads.take(self._lines))
            costs = fixed + pulls[split:]
            costs -= pulls[:split, None]
            np.putmask(costs, self._barred | is_idle, NEVER)
            if self._counts[0] == 1:
                costs[:, 0] = NEVER
            if self._counts[1] == 1:
                costs[0] = NEVER
            self.work += STEP_WORK + len(self._lines) // 2
            give, take = divmod(int(costs.argmin()), costs.shape[1])
            if costs[give, take] == NEVER:
                break
            self._swap(give, take)
            swaps.append((give, take))
            change += int(costs[give, take])
            if change < lowest:
                gained = len(swaps)
            if change <= lowest:  # a level step may lead on to a gain with a third part
                lowest, kept = change, len(swaps)
        return swaps[:kept], -lowest

    def _swap(self, give: int, take: int) -> None:
        self._leads -= 2 * SUBROWS * (self._held[give] - self._held[self._split + take])
        if len(self._fines):
            moved = self._holds[give] - self._holds[self._split + take]
            self._holders[0] -= moved
            self._holders[1] += moved
        self._counts[0] += bool(take) - bool(give)
        self._counts[1] += bool(give) - bool(take)
        if give:
            self._barred[give] = True
        if take:
            self._barred[:, take] = True
