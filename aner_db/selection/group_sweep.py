"""Single moves in bulk, for when the classes are too many to be visited one by one."""

from __future__ import annotations

import numpy as np

from aner_db.selection.arrays import Integers, blocks, starts_of
from aner_db.selection.group_table import SUBROWS, Allocation

_FEWEST_CLASSES = 32
_BATCH = 128
_MOST_SWEEPS = 4
_MOST_BATCHES = 1024
_MOST_WORK = 2**26


def sweep(allocation: Allocation) -> None:
    """Go through the groups a few times, moving each to the part where it costs least."""
    table = allocation.table
    if table.class_count < _FEWEST_CLASSES:
        return
    batches_left, work = _MOST_BATCHES, 0
    for _ in range(_MOST_SWEEPS):
        moved = False
        for batch in blocks(table.group_count, _BATCH):
            moved |= _move_together(
                allocation, *_paying_moves(allocation, np.arange(batch.start, batch.stop))
            )
            batches_left -= 1
            work += int(table.widths[batch].sum()) * allocation.part_count
            if not batches_left or work >= _MOST_WORK:
                return
        if not moved:
            return


def _paying_moves(allocation: Allocation, groups: Integers) -> tuple[Integers, Integers]:
    """The groups whose best move would pay if made alone, best first, and where they would go."""
    owners, classes, rows = allocation.table.cells(groups)
    starts, sizes = starts_of(allocation.table.widths[groups]), allocation.table.sizes[groups]
    homes = allocation.part_of[groups]
    weighted_rows, weighted_sizes = allocation.weights[classes] * rows, allocation.weights[-1] * sizes
    pressure = np.add.reduceat(weighted_rows[:, None] * allocation.excess(classes), starts)
    pressure += weighted_sizes[:, None] * allocation.excess(-1)
    squares = SUBROWS * (np.add.reduceat(weighted_rows * rows, starts) + weighted_sizes * sizes)
    costs = squares + pressure.min(axis=1) - pressure[np.arange(len(groups)), homes]
    is_last = np.logical_or.reduceat(allocation.rows[classes, homes.take(owners)] == rows, starts)
    paying = np.flatnonzero((costs < 0) & ~is_last)
    paying = paying[costs[paying].argsort(kind="stable")]
    return groups[paying], pressure[paying].argmin(axis=1)


def _move_together(allocation: Allocation, groups: Integers, parts: Integers) -> bool:
    """Moves that pay alone may overshoot together, so halve the list until it pays as a whole."""
    while len(groups):
        lines = np.append(np.unique(allocation.table.cells(groups)[1]).astype(np.int64), -1)
        homes, before = allocation.part_of[groups], allocation.cost(lines)
        allocation.move(groups, parts)
        if allocation.rows[lines].all() and allocation.cost(lines) < before:
            return True
        allocation.move(groups, homes)
        groups, parts = groups[: len(groups) // 2], parts[: len(parts) // 2]
    return False
