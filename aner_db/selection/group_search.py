"""Lowers the cost of an allocation, and never takes the last of a class from a part."""

from __future__ import annotations

import numpy as np

from aner_db.selection.arrays import Integers
from aner_db.selection.generator import SplitMix64
from aner_db.selection.group_table import SUBROWS, Allocation
from aner_db.selection.group_trade import trade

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
    held = table.dense(groups, every_class=True)[1]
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


def even_out_counts(allocation: Allocation, generator: SplitMix64) -> None:
    """Trade until no part has notably more or fewer groups than its share, so none hoards large ones."""
    stuck, work = False, 0
    for _ in range(4 + 2 * allocation.part_count):
        excess = allocation.counts * SUBROWS - allocation.count_targets
        if (np.abs(excess) <= SUBROWS + allocation.count_targets // 64).all() or work >= _MOST_WORK:
            return
        giver, taker = choose_parts(excess, stuck, generator)
        improved, effort = trade(allocation, None, giver, taker, generator)
        stuck, work = not improved, work + effort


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
        worst_first = np.argsort(-((spreads[uneven] << 24) // allocation.totals[uneven]), kind="stable")
        for line in uneven[worst_first].tolist():
            excess = allocation.excess(line)
            if np.ptp(excess) <= SUBROWS:
                continue
            giver, taker = choose_parts(excess, bool(stuck[line]), generator)
            improved, effort = trade(allocation, line, giver, taker, generator)
            stuck[line] = not improved
            failures = failures + 1 if stuck[line] else 0
            visits_left -= 1
            work += effort
            if not visits_left or failures == patience or work >= _MOST_WORK:
                return


def choose_parts(excess: Integers, stuck: bool, generator: SplitMix64) -> tuple[int, int]:
    """The fullest and the emptiest part; after a failure, one of them and any other."""
    count = len(excess)
    start = generator.draw(count)
    turned = np.concatenate([excess[start:], excess[:start]])
    giver, taker = (int(turned.argmax()) + start) % count, (int(turned.argmin()) + start) % count
    if not stuck:
        return giver, taker
    kept = (giver, taker)[generator.draw(2)]
    return kept, (kept + 1 + generator.draw(count - 1)) % count
