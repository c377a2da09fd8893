"""Exchanges of groups between two parts: a few with care, or many at once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from aner_db.selection.arrays import NEVER, Integers, starts_of
from aner_db.selection.balance_state import Placement
from aner_db.selection.generator import SplitMix64
from aner_db.selection.group_table import SUBROWS
from aner_db.selection.group_trade import window

OFFERS = 64
_POOL_CELLS = 2**13
_OFFER_CELLS = 2**14
_MOST_UPHILL = 4
_STEP_WORK = 2**12  # what any step costs, in cells read


class Outcome(NamedTuple):
    change: int  # of the cost
    swap_count: int
    work: int


def trade(placement: Placement, line: int, left: int, right: int, generator: SplitMix64) -> Outcome:
    """Swap some groups of two parts, after Kernighan and Lin. The cost does not rise."""
    gap = placement.excess(left) - placement.excess(right)
    samples = [_sample(placement, line, part, generator) for part in (left, right)]
    if not placement.parts.are_folds:
        # Were the larger part to offer more, its handiest groups would cross over on every seed.
        holder_count, pool_count = (min(map(len, sides)) or None for sides in zip(*samples, strict=True))
        samples = [(holders[:holder_count], pool[:pool_count]) for holders, pool in samples]
    giving, left_work = _offers(placement, *samples[0], left, right, gap)
    taking, right_work = _offers(placement, *samples[1], right, left, -gap)
    market = _Market(placement, giving, taking, [left, right], gap)
    swaps, change = market.best_swaps()
    gone = [giving[give - 1] for give, _ in swaps if give]
    come = [taking[take - 1] for _, take in swaps if take]
    if swaps:
        placement.move(np.array(gone + come), np.array([right] * len(gone) + [left] * len(come)))
    return Outcome(change, len(swaps), left_work + right_work + market.work)


def _sample(placement: Placement, line: int, part: int, generator: SplitMix64) -> tuple[Integers, Integers]:
    """Some groups of the part that hold the line, and some of any kind."""
    table, part_of = placement.table, placement.part_of
    # Group numbers are shuffled, so any run of them is a random sample.
    wanted = max(_POOL_CELLS * table.group_count // len(table.cell_class), 4)
    reach = wanted * table.group_count // max(int(placement.holders[part, -1]), 1)
    start = generator.draw(table.group_count)
    pool = ((window(part_of, start, reach) == part).nonzero()[0] + start) % table.group_count
    holders = table.holders(line)
    holders = window(holders, generator.draw(max(len(holders), 1)), reach // 4)
    return holders[part_of.take(holders) == part], pool


def _offers(
    placement: Placement, holders: Integers, pool: Integers, part: int, other: int, gap: Integers
) -> tuple[Integers, int]:
    """The holders and the other groups that are cheapest to move, and some at random; and the work."""
    table = placement.table
    groups = np.concatenate([holders, pool])
    if not len(groups):
        return groups, _STEP_WORK
    _, lines, rows = table.cells(groups)
    lines = lines.astype(np.int64)
    fines = (
        placement.fines
        * ((placement.holders[part] == 1).astype(np.int64) - (placement.holders[other] == 0))
        // 2
    )
    costs = rows * (SUBROWS * rows - gap.take(lines))
    if fines.any():
        costs += fines.take(lines)
    costs = np.add.reduceat(costs, starts_of(table.widths.take(groups)))
    found = holders.take(_cheapest(costs[: len(holders)], OFFERS // 4)).tolist()
    found += pool.take(_cheapest(costs[len(holders) :], OFFERS // 2)).tolist()
    found += pool[:OFFERS].tolist()
    offers = np.array(list(dict.fromkeys(found))[:OFFERS], np.int64)
    fitting = max(int(table.widths.take(offers).cumsum().searchsorted(_OFFER_CELLS, "right")), 4)
    return offers[:fitting], 2 * _STEP_WORK + len(lines) + len(gap)


def _cheapest(costs: Integers, count: int) -> Integers:
    """The places of the lowest costs, lowest first."""
    if len(costs) <= count:
        return costs.argsort(kind="stable")
    near = np.flatnonzero(costs <= np.partition(costs, count - 1)[count - 1])
    return near.take(costs.take(near).argsort(kind="stable")[:count])


class _Market:
    """The offers of two parts. Offer 0 of each is no group at all, which makes a swap a move."""

    def __init__(
        self, placement: Placement, giving: Integers, taking: Integers, parts: list[int], gap: Integers
    ) -> None:
        table = placement.table
        groups = np.concatenate([giving, taking])
        owners, lines, self._rows = table.cells(groups)
        is_held = np.zeros(table.class_count, bool)
        is_held[lines] = is_held[-1] = True
        used = np.flatnonzero(is_held)
        self._lines = (is_held.cumsum() - 1).take(lines)
        self._starts = starts_of(table.widths.take(groups))
        self._split = split = len(giving) + 1
        self._places = np.arange(len(groups)) + 1 + (np.arange(len(groups)) >= len(giving))
        owners = self._places.take(owners)
        self._held = np.zeros((len(groups) + 2, len(used)), np.int64)
        self._held[owners, self._lines] = self._rows
        self._gap = gap.take(used)

        own = self._by_offer(self._rows**2)
        self._squares = own[:split, None] + own[split:]
        given = int(table.widths.take(giving).sum())
        if given:
            shared = self._held[split:].take(self._lines[:given], axis=1)
            shared *= self._rows[:given]
            self._squares[1:] -= 2 * np.add.reduceat(shared, self._starts[: len(giving)], axis=1).T
        self._squares *= 2 * SUBROWS
        self._barred = np.zeros(self._squares.shape, bool)
        self._barred[0, 0] = True
        if placement.quotas is not None:
            self._barred[0] = self._barred[:, 0] = True

        # Gaps can open or close only on the lines of which a part offers nearly all that it has.
        holders = placement.holders[parts].take(used, axis=1)
        offered = [
            np.bincount(side, minlength=len(used)) for side in (self._lines[:given], self._lines[given:])
        ]
        at_risk = (holders <= offered).any(axis=0)
        holds = np.zeros(self._held.shape, np.int8)
        holds[owners, self._lines] = 1
        self._holds, self._holders = holds[:, at_risk], holders[:, at_risk]
        self._fines = placement.fines.take(used)[at_risk]
        self._counts = holders[:, -1].copy()
        self.work = 4 * _STEP_WORK + given * len(taking) // 4

    def _by_offer(self, of_cell: Integers) -> Integers:
        sums = np.zeros(len(self._held), np.int64)
        sums[self._places] = np.add.reduceat(of_cell, self._starts)
        return sums

    def _fine_changes(self) -> Integers:
        """For each swap, the fines of the gaps that it opens, less those of the gaps that it closes."""
        given, taken = self._holds[: self._split], self._holds[self._split :]
        (left_last, right_last), (left_lacks, right_lacks) = (
            (self._holders == n) * self._fines for n in (1, 0)
        )
        changes = (given @ (left_last - right_lacks))[:, None] + taken @ (right_last - left_lacks)
        kept = np.flatnonzero((left_last | right_last).astype(bool) & given.any(axis=0) & taken.any(axis=0))
        self.work += _STEP_WORK + changes.size * len(kept) // 8
        return changes - (given[:, kept] * (left_last + right_last)[kept]) @ taken[:, kept].T

    def best_swaps(self) -> tuple[list[tuple[int, int]], int]:
        """Make the cheapest swap again and again, even uphill, and keep those up to the lowest cost."""
        swaps: list[tuple[int, int]] = []
        change = lowest = kept = gained = 0
        barred, split, scarce = self._barred, self._split, np.zeros(0, np.int64)
        fixed = self._squares
        while len(swaps) - gained < _MOST_UPHILL:
            if len(self._fines) and not np.array_equal(scarce, scarce := np.minimum(self._holders, 2)):
                fines = self._fine_changes()
                fixed = self._squares + fines
            pulls = 2 * self._by_offer(self._rows * self._gap.take(self._lines))
            costs = fixed + pulls[split:]
            costs -= pulls[:split, None]
            np.putmask(costs, barred | (fixed == 0) & (self._squares == 0), NEVER)
            if self._counts[0] == 1:
                costs[:, 0] = NEVER
            if self._counts[1] == 1:
                costs[0] = NEVER
            self.work += _STEP_WORK
            give, take = divmod(int(costs.argmin()), costs.shape[1])
            if costs[give, take] == NEVER:
                break
            self._gap -= 2 * SUBROWS * (self._held[give] - self._held[split + take])
            moved = self._holds[give] - self._holds[split + take]
            self._holders[0] -= moved
            self._holders[1] += moved
            self._counts += (bool(take) - bool(give), bool(give) - bool(take))
            if give:
                barred[give] = True
            if take:
                barred[:, take] = True
            swaps.append((give, take))
            change += int(costs[give, take])
            if change < lowest:
                gained = len(swaps)
            if change <= lowest:  # a level step may lead on to a gain with a third part
                lowest, kept = change, len(swaps)
        return swaps[:kept], lowest


def shift(placement: Placement, left: int, right: int, generator: SplitMix64) -> Outcome:
    """Move many groups at once, at random among those that would narrow the gap between two parts."""
    table = placement.table
    gap = placement.excess(left) - placement.excess(right)
    groups = np.flatnonzero((placement.part_of == left) | (placement.part_of == right))
    groups = np.roll(groups, -generator.draw(len(groups)))
    _, lines, rows = table.cells(groups)
    work = 8 * _STEP_WORK + 2 * len(lines) + table.group_count // 16
    pulls = np.add.reduceat(rows * gap.take(lines), starts_of(table.widths.take(groups)))
    is_left = placement.part_of.take(groups) == left
    if placement.quotas is None:
        moving = groups[np.where(is_left, pulls > 0, pulls < 0)]
    else:
        mean = int(pulls.sum()) // len(pulls)
        giving, taking = groups[is_left & (pulls > mean)], groups[~is_left & (pulls <= mean)]
        pair_count = min(len(giving), len(taking))
        moving = np.column_stack([giving[:pair_count], taking[:pair_count]]).ravel()
    homes = placement.part_of.take(moving)
    start = lowest = placement.cost()
    done = 0
    # Batches double while they pay. They are even, so that swaps stay whole.
    while done < len(moving):
        batch = slice(done, max(2 * done, 2))
        placement.move(moving[batch], left + right - homes[batch].astype(np.int64))
        work += 2 * _STEP_WORK + placement.rows.size
        if (cost := placement.cost()) >= lowest or not placement.holders[:, -1].all():
            placement.move(moving[batch], homes[batch])
            break
        lowest, done = cost, batch.stop
    return Outcome(lowest - start, min(done, len(moving)), work)
