"""Moves groups until every part has every class."""

from __future__ import annotations

from collections import deque

import numpy as np

from aner_db.selection.arrays import Integers, starts_of
from aner_db.selection.generator import SplitMix64
from aner_db.selection.group_table import Allocation

_CANDIDATES = 256
_MOST_WORK = 2**26


def fill_gaps(allocation: Allocation, generator: SplitMix64) -> bool:
    """Whether it succeeded. The problem is NP-hard, so failing proves nothing.

    A gap is a class that a part lacks. Filling one may open others; a gap grows dearer to open
    each time it is filled, which leads the search out of circles.
    """
    table, rows = allocation.table, allocation.rows
    gaps = deque(np.argwhere(rows[:-1] == 0).tolist())
    prices = np.ones_like(rows)
    moves_left = 2000 + 8 * len(gaps)
    while gaps:
        class_, part = gaps.popleft()
        if rows[class_, part]:
            continue
        if not moves_left:
            return False
        moves_left -= 1
        holders = table.holders(class_)
        window = generator.draw(len(holders)) + np.arange(min(len(holders), _CANDIDATES))
        groups = holders.take(window, mode="wrap")
        owners, classes, held = table.cells(groups)
        homes = allocation.part_of[groups].take(owners)
        opens = rows[classes, homes] == held
        costs = np.add.reduceat(prices[classes, homes] * opens, starts_of(table.widths[groups]))
        if costs.min() == 0:
            harmless = np.flatnonzero(costs == 0)
            chosen = harmless[table.sizes[groups[harmless]].argmin()]
        else:
            chosen = costs.argmin()
        opened = opens & (owners == chosen)
        gaps.extend(np.column_stack([classes[opened], homes[opened]]).tolist())
        allocation.move(groups[[chosen]], np.array([part]))
        prices[class_, part] += 1
    return True


def search_further(allocation: Allocation, fixed: Integers, generator: SplitMix64) -> bool:
    """Carry on, for some seconds at most, from where `fill_gaps` gave up."""
    from aner_db.selection.group_cover import cover

    part_of = cover(allocation.table, allocation.part_of, fixed > 0, _MOST_WORK, generator)
    if part_of is not None:
        allocation.move(np.arange(len(part_of)), part_of)
    return part_of is not None
