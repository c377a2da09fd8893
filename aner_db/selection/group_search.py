"""Lowers the cost of an allocation, and never takes the last of a class from a part."""

from __future__ import annotations

import numpy as np

from aner_db.selection.arrays import NEVER, Integers
from aner_db.selection.generator import SplitMix64
from aner_db.selection.group_table import SUBROWS, Allocation, GroupTable

_SAMPLE = 32
_UPHILL_TRADES = 2
_MOST_WORK = 2**28


def is_small(allocation: Allocation) -> bool:
    """Whether every allocation can be tried."""
    ways = allocation.part_count ** min(allocation.table.group_count, 14)
    return ways <= 2**13 and ways * allocation.rows.size <= 2**22


def place_best(allocation: Allocation, generator: SplitMix64) -> bool:
    """Try every allocation and draw one of the cheapest. False if each leaves a part without a class."""
    table, part_count = allocation.table, allocation.part_count
    groups = np.arange(table.group_count)
    ways = np.arange(part_count ** len(groups))[:, None] // part_count**groups % part_count
    held = _dense(table, groups)[1]
    costs, complete = np.zeros(len(ways), np.int64), np.ones(len(ways), bool)
    for part in range(part_count):
        rows = (ways == part) @ held + allocation.rows[:, part]
        costs += (rows * (SUBROWS * rows - 2 * allocation.targets[:, part])) @ allocation.weights
        complete &= rows.all(axis=1)
    if not complete.any():
        return False
    best = np.flatnonzero(complete & (costs == costs[complete].min()))
    allocation.place(groups, ways[best[generator.draw(len(best))]])
    return True


def improve(allocation: Allocation, generator: SplitMix64) -> None:
    """Visit the uneven lines in turn, trading groups between two parts on each visit."""
    part_count, line_count = allocation.part_count, len(allocation.rows)
    visits_left = min(48 + 8 * part_count + 2 * line_count, 1024)
    patience = 16 + 2 * part_count + line_count
    work = failures = 0
    stuck = np.zeros(line_count, bool)
    while True:
        spreads = np.ptp(allocation.excess(slice(None)), axis=1)
        uneven = np.flatnonzero(spreads > SUBROWS)
        if not len(uneven):
            return
        worst_first = np.argsort(-(spreads[uneven] << 24) // allocation.totals[uneven], kind="stable")
        for line in uneven[worst_first].tolist():
            excess = allocation.excess(line)
            if np.ptp(excess) <= SUBROWS:
                continue
            giver, taker = _choose_parts(excess, bool(stuck[line]), generator)
            trade = _Trade(allocation, line, giver, taker, generator)
            stuck[line] = not trade.run()
            failures = failures + 1 if stuck[line] else 0
            visits_left -= 1
            work += trade.work
            if not visits_left or failures == patience or work >= _MOST_WORK:
                return


def _choose_parts(excess: Integers, stuck: bool, generator: SplitMix64) -> tuple[int, int]:
    """The fullest and the emptiest part; after a failure, one of them and any other."""
    count = len(excess)
    start = generator.draw(count)
    turned = np.concatenate([excess[start:], excess[:start]])
    giver, taker = (int(turned.argmax()) + start) % count, (int(turned.argmin()) + start) % count
    if not stuck:
        return giver, taker
    kept = (giver, taker)[generator.draw(2)]
    return kept, (kept + 1 + generator.draw(count - 1)) % count


def _dense(table: GroupTable, groups: Integers, *, every_class: bool = True) -> tuple[Integers, Integers]:
    """Lines of the allocation's tables, and the rows of each group on each of them."""
    owners, classes, rows = table.cells(groups)
    if every_class:
        lines = np.arange(table.class_count + 1)
    else:
        lines, classes = np.unique(classes, return_inverse=True)
        lines = np.append(lines, table.class_count)
    held = np.zeros((len(groups), len(lines)), np.int64)
    held[owners, classes] = rows
    held[:, -1] = table.sizes.take(groups)
    return lines, held


class _Trade:
    """Moves and swaps between samples of two parts, after Kernighan and Lin."""

    def __init__(
        self, allocation: Allocation, line: int, left: int, right: int, generator: SplitMix64
    ) -> None:
        self.allocation, self.parts = allocation, (left, right)
        self.offers = [self._sample(line, part, generator) for part in self.parts]
        self.work = 0

    def _sample(self, line: int, part: int, generator: SplitMix64) -> Integers:
        """Some groups of the part that hold the line's class, and some of any class."""
        allocation, table = self.allocation, self.allocation.table
        # Group numbers are shuffled, so any run of them is a random sample.
        reach = 4 * _SAMPLE * int(allocation.shares.sum()) // int(allocation.shares[part])
        found = []
        if line < table.class_count and table.holder_counts[line]:
            holders = table.holders(line)
            window = _window(holders, generator.draw(len(holders)), reach)
            found = window[allocation.part_of.take(window) == part][:_SAMPLE].tolist()
        start = generator.draw(table.group_count)
        others = np.flatnonzero(_window(allocation.part_of, start, reach) == part)[: 2 * _SAMPLE]
        found += ((others + start) % table.group_count).tolist()
        most = min(2 * _SAMPLE, max(2**20 // table.class_count, 4))
        return np.array(list(dict.fromkeys(found))[:most], np.int64)

    def run(self) -> bool:
        """Make the cheapest trade again and again, and keep those up to the lowest cost reached."""
        allocation, (left, right) = self.allocation, self.parts
        lines, held = _dense(
            allocation.table, np.concatenate(self.offers), every_class=len(allocation.rows) <= 32
        )
        # Offer 0 of each side is no group at all, which makes a swap a move.
        nothing = np.zeros((1, len(lines)), np.int64)
        given = np.concatenate([nothing, held[: len(self.offers[0])]])
        taken = np.concatenate([nothing, held[len(self.offers[0]) :]])
        self.work = len(given) * len(taken) * len(lines)
        weights = allocation.weights[lines]
        weighted_given, weighted_taken = given * weights, taken * weights
        squares = SUBROWS * (
            (weighted_given * given).sum(axis=1)[:, None]
            + (weighted_taken * taken).sum(axis=1)
            - 2 * np.einsum("il,jl->ij", weighted_given, taken)
        )
        excess = allocation.excess(lines)
        gap = excess[:, left] - excess[:, right]
        left_rows, right_rows = allocation.rows[lines, left], allocation.rows[lines, right]
        barred = _takes_last(given, taken, left_rows) | _takes_last(taken, given, right_rows).T
        barred[0, 0] = True

        trades: list[tuple[int, int]] = []
        change = lowest = kept = refused = 0
        while len(trades) - kept <= _UPHILL_TRADES and refused < 8:
            costs = squares + (weighted_taken @ gap)
            costs -= (weighted_given @ gap)[:, None]
            np.putmask(costs, barred, NEVER)
            give, take = divmod(int(costs.argmin()), len(taken))
            if barred[give, take]:
                break
            moved = given[give] - taken[take]
            left_after, right_after = left_rows - moved, right_rows + moved
            if not (left_after.all() and right_after.all()):
                barred[give, take] = True
                refused += 1
                continue
            left_rows, right_rows = left_after, right_after
            gap -= 2 * SUBROWS * moved
            if give:
                barred[give] = True
            if take:
                barred[:, take] = True
            trades.append((give, take))
            change += int(costs[give, take])
            if change < lowest:
                lowest, kept = change, len(trades)

        if kept:
            gone = [self.offers[0][give - 1] for give, _ in trades[:kept] if give]
            come = [self.offers[1][take - 1] for _, take in trades[:kept] if take]
            allocation.move(np.array(gone + come), np.array([right] * len(gone) + [left] * len(come)))
        return kept > 0


def _window(values: Integers, start: int, length: int) -> Integers:
    """Up to `length` values from `start` on, going round the end at most once."""
    tail = values[start : start + length]
    return np.concatenate([tail, values[: min(start, length - len(tail))]])


def _takes_last(leaving: Integers, coming: Integers, part_rows: Integers) -> Integers:
    """For each pair of offers, whether the part would be left without one of its classes."""
    is_last = leaving == part_rows
    at_risk = is_last.any(axis=0)
    return is_last[:, at_risk] @ (coming[:, at_risk] == 0).T
