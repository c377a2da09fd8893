"""`balance-v1` where every allocation can be tried."""

from __future__ import annotations

import numpy as np

from aner_db.selection.arrays import Integers
from aner_db.selection.balance_state import Placement
from aner_db.selection.balance_tolerance import Band
from aner_db.selection.generator import SplitMix64
from aner_db.selection.group_table import SUBROWS
from aner_db.selection.listing import can_list, list_ways, parts_in, set_holdings, set_squares, set_sums
from aner_db.selection.shuffle import shuffled

MOST_LINES = 2**12  # for `place_any`, which tabulates them
_MOST_SETS = 2**24
_MOST_WORK = 2**25


def is_small(placement: Placement) -> bool:
    group_count, part_count = placement.table.group_count, placement.parts.count
    if not can_list(group_count, part_count, symmetric=placement.is_symmetric):
        return False
    return placement.is_symmetric or part_count ** (group_count + 1) <= _MOST_SETS


def place_best(placement: Placement, generator: SplitMix64) -> tuple[Integers, bool]:
    """Draw one of the cheapest allocations. Returns all that are allowed, and whether it is the only one."""
    group_count = placement.table.group_count
    rows, holds = placement.table.dense()
    ways = _allowed_ways(placement)
    squares = SUBROWS * set_squares(rows @ rows.T)
    costs = np.zeros(ways.shape[1], np.int64)
    for part, sets in enumerate(ways):
        lacking = placement.known_holders[part] == 0
        if not part or placement.known_holders.any():
            filled = set_holdings(holds[:, lacking], placement.fines[lacking])
        if not part or not placement.is_symmetric:
            of_set = squares + set_sums(2 * rows @ placement.excess()[part]) - filled
        costs += of_set.take(sets)
    best = np.flatnonzero(costs == costs.min())
    placement.place_all(parts_in(ways[:, best[generator.draw(len(best))]], group_count))
    return ways, len(best) == 1


def _allowed_ways(placement: Placement) -> Integers:
    quotas = placement.quotas
    ways = list_ways(placement.table.group_count, placement.parts.count, symmetric=placement.is_symmetric)
    if quotas is None:
        allowed = ways[placement.known_holders[:, -1] == 0].all(axis=0)
    elif placement.is_symmetric:
        counts = np.bitwise_count(ways)
        allowed = ((counts >= quotas.min()) & (counts <= quotas.max())).all(axis=0)
    else:
        allowed = (np.bitwise_count(ways) == quotas[:, None]).all(axis=0)
    return ways if allowed.all() else ways.compress(allowed, axis=1)


def place_any(placement: Placement, ways: Integers, band: Band, generator: SplitMix64) -> bool:
    """Draw one of the allocations within the band, and say whether it is proved to be the only one."""
    group_count = placement.table.group_count
    rows, holds = placement.table.dense()
    sizes = set_sums(rows[:, -1])
    for part in range(len(ways)):
        fits = band.admits_size(part, sizes + placement.known_rows[part, -1])
        ways = ways.compress(fits.take(ways[part]), axis=1)
    # The first that is admitted in a random order is a uniform draw, and spares trying the rest.
    order = shuffled(ways.shape[1], generator)
    holder_sets = (2 ** np.arange(group_count) @ holds).astype(ways.dtype)
    half = group_count // 2
    work = placement.rows.size
    low, high = (_sums_by_line(side) for side in (rows[:half], rows[half:]))
    batch = max(2**16 // work, 1)
    found: list[Integers] = []
    tried = 0
    while tried < min(len(order), _MOST_WORK // work) and len(found) < 2:
        sets = ways[:, order[tried : tried + batch]].T
        part_rows = low[sets & 2**half - 1] + high[sets >> half] + placement.known_rows
        present = (sets[:, :, None] & holder_sets > 0) | (placement.known_holders > 0)
        found += list(sets[band.admits(part_rows, present)][:2])
        tried += batch
    if found:
        placement.place_all(parts_in(found[0], group_count))
    return len(found) == 1 and tried >= len(order)


def _sums_by_line(rows: Integers) -> Integers:
    """For each set of these groups, its rows on each line."""
    sums = np.zeros((1, rows.shape[1]), np.int32)
    for row in rows.astype(np.int32):
        sums = np.concatenate([sums, sums + row])
    return sums
