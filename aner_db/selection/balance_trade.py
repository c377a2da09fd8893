"""Exchanges of groups between two parts: a few with care, or many at once."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from aner_db.selection.arrays import Integers, starts_of
from aner_db.selection.balance_market import STEP_WORK, Market
from aner_db.selection.balance_state import Placement
from aner_db.selection.generator import SplitMix64
from aner_db.selection.group_table import SUBROWS
from aner_db.selection.group_trade import window

_OFFERS = 64
_POOL_CELLS = 2**13
_OFFER_CELLS = 2**12
_FIRST_REACH = 2**10


class Outcome(NamedTuple):
    gain: int  # how far the cost fell
    work: int


def trade(
    placement: Placement, line: int, left: int, right: int, budget: int, generator: SplitMix64
) -> Outcome:
    """Swap some groups of two parts, and go on in bulk if nearly all that were offered were wanted."""
    samples = [_sample(placement, line, part, generator) for part in (left, right)]
    if not placement.parts.are_folds:
        # Were the larger part to offer more, its handiest groups would cross over on every seed.
        holder_count, pool_count = (min(map(len, sides)) or None for sides in zip(*samples, strict=True))
        samples = [(holders[:holder_count], pool[:pool_count]) for holders, pool in samples]
    giving, left_work = _offers(placement, *samples[0], left, right)
    taking, right_work = _offers(placement, *samples[1], right, left)
    market = Market(placement, giving, taking, left, right)
    swaps, gain = market.best_swaps()
    gone = [giving[give - 1] for give, _ in swaps if give]
    come = [taking[take - 1] for _, take in swaps if take]
    if swaps:
        placement.move(np.array(gone + come), np.array([right] * len(gone) + [left] * len(come)))
    traded = total = Outcome(gain, left_work + right_work + market.work)

    reach = _FIRST_REACH * placement.parts.count
    while len(swaps) >= _OFFERS * 3 // 4 and total.work < budget:
        shifted = _shift(placement, left, right, reach, generator)
        total = Outcome(total.gain + shifted.gain, total.work + shifted.work)
        if shifted.gain * traded.work <= traded.gain * shifted.work:
            break
        reach = min(2 * reach, placement.table.group_count)
    return total


def _sample(placement: Placement, line: int, part: int, generator: SplitMix64) -> tuple[Integers, Integers]:
    """Some groups of the part that hold the line, and some of any kind."""
    table, part_of = placement.table, placement.part_of
    # Group numbers are shuffled, so any run of them is a random sample.
    wanted = max(_POOL_CELLS * table.group_count // len(table.cell_class), 8)
    reach = wanted * table.group_count // max(int(placement.holders[part, -1]), 1)
    start = generator.draw(table.group_count)
    pool = ((window(part_of, start, reach) == part).nonzero()[0] + start) % table.group_count
    holders = table.holders(line)
    holders = window(holders, generator.draw(max(len(holders), 1)), reach // 4)
    return holders[part_of.take(holders) == part], pool


def _offers(
    placement: Placement, holders: Integers, pool: Integers, part: int, other: int
) -> tuple[Integers, int]:
    """The holders and the other groups that are cheapest to move, and some at random; and the work."""
    table, groups = placement.table, np.concatenate([holders, pool])
    if not len(groups):
        return groups, STEP_WORK
    _, lines, rows = table.cells(groups)
    # Prices are worked out for each line or for each cell, whichever are fewer.
    priced, places = (slice(None), lines) if table.class_count <= len(lines) else (lines, slice(None))
    is_last, is_wanted = placement.holders[part][priced] == 1, placement.holders[other][priced] == 0
    fines = placement.fines[priced] * (is_last.astype(np.int64) - is_wanted)
    costs = 2 * rows * (SUBROWS * rows - placement.lead(part, other, priced)[places])
    if fines.any():
        costs += fines[places]
    costs = np.add.reduceat(costs, starts_of(table.widths.take(groups)))
    found = holders.take(_cheapest(costs[: len(holders)], _OFFERS // 4)).tolist()
    found += pool.take(_cheapest(costs[len(holders) :], _OFFERS // 2)).tolist()
    found += pool[:_OFFERS].tolist()
    offers = np.array(list(dict.fromkeys(found))[:_OFFERS], np.int64)
    fitting = max(int(table.widths.take(offers).cumsum().searchsorted(_OFFER_CELLS, "right")), 4)
    return offers[:fitting], 2 * STEP_WORK + len(lines) + len(fines)


def _cheapest(costs: Integers, count: int) -> Integers:
    """The places of the lowest costs, lowest first."""
    if len(costs) <= count:
        return costs.argsort(kind="stable")
    near = np.flatnonzero(costs <= np.partition(costs, count - 1)[count - 1])
    return near.take(costs.take(near).argsort(kind="stable")[:count])


def _shift(placement: Placement, left: int, right: int, reach: int, generator: SplitMix64) -> Outcome:
    """Move many groups at once, at random among those that would bring two parts nearer each other."""
    table, start = placement.table, generator.draw(placement.table.group_count)
    near = window(placement.part_of, start, reach)
    groups = (np.flatnonzero((near == left) | (near == right)) + start) % table.group_count
    if not len(groups):
        return Outcome(0, STEP_WORK)
    _, lines, rows = table.cells(groups)
    work = 4 * STEP_WORK + 2 * len(lines) + table.class_count
    leads = placement.lead(left, right, slice(None)).take(lines)
    pulls = np.add.reduceat(rows * leads, starts_of(table.widths.take(groups)))
    is_left = placement.part_of.take(groups) == left
    if placement.quotas is None:
        moving = groups[np.where(is_left, pulls > 0, pulls < 0)]
    else:
        pair_count = int(min(is_left.sum(), (~is_left).sum())) // 2
        giving = groups[is_left].take(_cheapest(-pulls[is_left], pair_count + 1)[:pair_count])
        taking = groups[~is_left].take(_cheapest(pulls[~is_left], pair_count + 1)[:pair_count])
        moving = np.column_stack([giving, taking]).ravel()
    homes = placement.part_of.take(moving).astype(np.int64)
    before = lowest = placement.cost([left, right])
    done = 0
    # Batches double while they pay. They are even, so that swaps stay whole.
    while done < len(moving):
        batch = slice(done, max(2 * done, 32))
        placement.move(moving[batch], left + right - homes[batch])
        work += 2 * (STEP_WORK + table.class_count + int(table.widths.take(moving[batch]).sum()))
        if (cost := placement.cost([left, right])) >= lowest or not placement.holders[:, -1].all():
            placement.move(moving[batch], homes[batch])
            break
        lowest, done = cost, batch.stop
    return Outcome(before - lowest, work)
