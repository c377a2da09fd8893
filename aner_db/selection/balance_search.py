"""Lowers the cost of a placement, with bounded work."""

from __future__ import annotations

import numpy as np

from aner_db.selection.arrays import Integers
from aner_db.selection.balance_state import Placement
from aner_db.selection.balance_trade import OFFERS, shift, trade
from aner_db.selection.generator import SplitMix64
from aner_db.selection.group_search import choose_parts
from aner_db.selection.group_table import SUBROWS

_LEAST_WORK = 2**26
_WORK_PER_CELL = 64


def improve(placement: Placement, generator: SplitMix64) -> None:
    """Visit the uneven lines in turn, and trade between two parts on each visit."""
    table, part_count = placement.table, placement.parts.count
    work_left = _LEAST_WORK + _WORK_PER_CELL * len(table.cell_class)
    patience, failures = 32 + 4 * part_count + table.class_count, 0
    stuck = np.zeros(table.class_count, bool)
    while len(uneven := _uneven_lines(placement)):
        work_left -= placement.rows.size
        for line in uneven.tolist():
            excess = placement.rows[:, line] * SUBROWS - placement.targets[:, line]
            holders = placement.holders[:, line]
            if np.count_nonzero(holders) < placement.reach[line]:
                excess = holders
            elif np.ptp(excess) <= SUBROWS:
                continue
            left, right = choose_parts(excess, bool(stuck[line]), generator)
            outcome = trade(placement, line, left, right, generator)
            stuck[line] = not outcome.change
            failures = failures + 1 if stuck[line] else 0
            work_left -= outcome.work
            while outcome.swap_count >= OFFERS * 3 // 4 and work_left > 0:
                outcome = shift(placement, left, right, generator)
                work_left -= outcome.work
            if failures == patience or work_left <= 0:
                return


def _uneven_lines(placement: Placement) -> Integers:
    """The lines with a gap that could be filled, then those that are over a row uneven, worst first."""
    spreads = np.ptp(placement.excess(), axis=0)
    spreads[np.count_nonzero(placement.holders, axis=0) < placement.reach] = 2**62
    uneven = np.flatnonzero(spreads > SUBROWS)
    return uneven.take(np.argsort(-spreads.take(uneven), kind="stable"))
