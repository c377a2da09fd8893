"""Lowers the cost of a placement, with bounded work."""

from __future__ import annotations

import numpy as np

from aner_db.selection.arrays import Integers
from aner_db.selection.balance_deal import deal
from aner_db.selection.balance_state import Placement
from aner_db.selection.balance_trade import trade
from aner_db.selection.generator import SplitMix64
from aner_db.selection.group_cover import cover
from aner_db.selection.group_search import choose_parts
from aner_db.selection.group_table import SUBROWS

# Work is counted in cells read.
_ROWS_WORK = 2**26
_GROUPS_WORK = 2**24
_TIER_WORK = 2**23
_WORK_PER_CELL = 64
_RESTARTS_WORK = 2**22
_COVER_WORK = 2**24
_MOST_RESTARTS = 8
_FIRST_TIER, _LAST_TIER = 24, 3072


def search(placement: Placement, generator: SplitMix64) -> None:
    """Deal and improve. Whole groups and weights can get stuck, so then start again and keep the best."""
    table = placement.table
    budget = _WORK_PER_CELL * len(table.cell_class)
    budget += _GROUPS_WORK if placement.quotas is None else _ROWS_WORK
    deal(placement, generator)
    is_cheap = _improve(placement, budget, generator) < _RESTARTS_WORK
    best, lowest, work = placement.part_of, placement.cost(), 0
    for _ in range(_MOST_RESTARTS if placement.quotas is None else 0):
        if work >= _RESTARTS_WORK or not len(_uneven_lines(placement)):
            break
        # The very best partition would test the same groups on every seed. Folds test them all anyway.
        if _is_close(placement) and not (placement.parts.are_folds and is_cheap):
            break
        deal(placement, generator)
        work += _settle_heaviest(placement, generator) + _improve(placement, budget, generator)
        if placement.cost() < lowest:
            best, lowest = placement.part_of, placement.cost()
    if best is not placement.part_of:
        placement.place_all(best)
    if placement.quotas is None and _cover(placement, generator):
        _improve(placement, budget, generator)
        if placement.cost() >= lowest:
            placement.place_all(best)


def _cover(placement: Placement, generator: SplitMix64) -> bool:
    """Whether it moved groups so that each line with groups enough is in every part."""
    has_enough = placement.reach == placement.parts.count
    if not (placement.lacking_lines() & has_enough).any():
        return False
    settled = ((placement.known_holders > 0) | ~has_enough).T
    part_of = cover(placement.table, placement.part_of, settled, _COVER_WORK, generator)
    if part_of is not None:
        placement.place_all(part_of)
    return part_of is not None


def _is_close(placement: Placement) -> bool:
    """Whether no gap is left to fill, and no part is off by more than a line's mean group and a row."""
    table = placement.table
    mean_groups = table.totals // np.maximum(table.holder_counts, 1)
    is_near = np.abs(placement.excess()) <= SUBROWS * (mean_groups + 1)
    return bool(is_near.all()) and not placement.lacking_lines().any()


def _settle_heaviest(placement: Placement, generator: SplitMix64) -> int:
    """Balance the heaviest groups alone, then twice as many, and so on. Returns the work.

    Once light groups have filled in around the heavy ones, no single move of a heavy one pays.
    """
    table, part_of = placement.table, placement.part_of.copy()
    heaviest_first = np.argsort(-np.add.reduceat(table.cell_rows**2, table.starts), kind="stable")
    count, work = _FIRST_TIER, 0
    while count <= min(table.group_count * 2 // 3, _LAST_TIER):
        groups = np.sort(heaviest_first[:count])
        tier = placement.of_only(groups)
        tier.place_all(part_of.take(groups))
        work += _improve(tier, _TIER_WORK, generator)
        part_of[groups] = tier.part_of
        count *= 2
    placement.place_all(part_of)
    placement.fill_empty_parts()
    return work


def _improve(placement: Placement, budget: int, generator: SplitMix64) -> int:
    """Visit the uneven lines in turn, and trade between two parts on each visit. Returns the work."""
    table, part_count = placement.table, placement.parts.count
    # With few groups, a few trades show each pair of parts all that it could swap.
    pair_tries = table.group_count // (32 if placement.parts.are_folds else 8) + 1
    patience = min(32 + 4 * part_count + table.class_count, pair_tries * part_count * (part_count - 1))
    work = failures = 0
    stuck = np.zeros(table.class_count, bool)
    while len(uneven := _uneven_lines(placement)):
        work += placement.rows.size
        # With many lines there may be no second round, so gaps get rounds of their own.
        urgent = uneven[(placement.lacking_lines() & ~stuck).take(uneven)]
        for line in (urgent if len(urgent) else uneven).tolist():
            excess = placement.rows[:, line] * SUBROWS - placement.targets[:, line]
            if np.count_nonzero(placement.holders[:, line]) < placement.reach[line]:
                excess = placement.holders[:, line]
            elif len(urgent) or np.ptp(excess) <= placement.slack[line]:
                continue
            left, right = choose_parts(excess, bool(stuck[line]) or failures >= part_count, generator)
            outcome = trade(placement, line, left, right, budget - work, generator)
            stuck[line] = not outcome.gain
            failures = failures + 1 if stuck[line] else 0
            work += outcome.work
            if failures == patience or work >= budget:
                return work
    return work


def _uneven_lines(placement: Placement) -> Integers:
    """The lines with a gap that might be filled, then the others that are uneven, worst first."""
    spreads = np.ptp(placement.excess(), axis=0)
    spreads[placement.lacking_lines()] = 2**62
    uneven = np.flatnonzero(spreads > placement.slack)
    return uneven.take(np.argsort(-spreads.take(uneven), kind="stable"))
