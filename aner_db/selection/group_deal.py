"""The first allocation: groups are dealt larger first, so that each part gets large and small ones."""

from __future__ import annotations

import numpy as np

from aner_db.records.ragged import offsets_of, ranges
from aner_db.selection.arrays import LOW_HALF, Integers, blocks, stable_order, starts_of
from aner_db.selection.generator import SplitMix64
from aner_db.selection.group_table import SUBROWS, Allocation

_GOLDEN = 0x9E3779B9  # 2**32 over the golden ratio: its multiples spread any run evenly
_TURN = 2**24  # points on the circle that a hand is laid round


def deal(allocation: Allocation, generator: SplitMix64) -> None:
    """Place every group. In each round every class deals a hand from the head of its queue."""
    queue, leads, loads = _queues(allocation)
    load_before = offsets_of(loads)
    search_keys = (leads << 32) - loads
    lengths = np.bincount(leads)
    classes = np.flatnonzero(lengths)
    heads, ends = starts_of(lengths)[classes], lengths.cumsum()[classes]

    while len(classes):
        shortfalls = -allocation.excess(classes)
        fits = shortfalls >= SUBROWS * loads[heads, None]
        fitting = shortfalls * fits
        room = fitting.sum(axis=1)
        load_left = load_before[ends] - load_before[heads]

        # Half at a time leaves smaller groups to correct this hand's errors.
        most_load = np.minimum(room // SUBROWS, load_left) // 2
        stops = load_before.searchsorted(load_before[heads] + most_load, "right") - 1
        # A group that fits a part which the head does not fit waits for its own chance of it.
        next_fit = (shortfalls - fitting).max(axis=1).clip(min=0) // SUBROWS
        stops = np.minimum(stops, search_keys.searchsorted((classes << 32) - next_fit))
        counts = np.maximum(stops - heads, 1)

        # Parts that lag catch up now. Left for later, that would take many small groups.
        room_after = room * (load_before[ends] - load_before[heads + counts]) // load_left
        wanted = allocation.wanted[classes] * fits
        due = fitting - wanted * room_after[:, None] // np.maximum(wanted.sum(axis=1, keepdims=True), 1)
        neediest = shortfalls == shortfalls.max(axis=1, keepdims=True)
        chances = np.where(room[:, None] > 0, due.clip(min=0), neediest)

        hands = np.arange(len(classes)).repeat(counts)
        places = ranges(heads, counts)
        spread = (places * _GOLDEN & LOW_HALF) | hands << 32
        places = places.take(spread.argsort())  # the keys are distinct, so any sort agrees
        allocation.place(queue.take(places), _cut(hands, counts, loads.take(places), chances, generator))

        heads = heads + counts
        unfinished = heads < ends
        classes, heads, ends = classes[unfinished], heads[unfinished], ends[unfinished]


def _queues(allocation: Allocation) -> tuple[Integers, Integers, Integers]:
    """The groups in dealing order, with the lead class of each and its load: its rows of that class.

    A group's lead is the class of which it holds the largest share.
    """
    table = allocation.table
    row_share = 2**32 // allocation.totals
    leads, loads = np.empty((2, table.group_count), np.int64)
    for block in blocks(table.group_count, 2**13):
        starts = table.starts[block]
        cells = np.arange(starts[0], starts[-1] + table.widths[block][-1])
        span = slice(cells[0], cells[-1] + 1)
        ranked = (table.cell_rows[span] * row_share.take(table.cell_class[span])) << 30 | cells
        best = np.maximum.reduceat(ranked, starts - starts[0]) & (2**30 - 1)
        leads[block], loads[block] = table.cell_class.take(best), table.cell_rows.take(best)
    queue = np.arange(table.group_count)
    for key in (table.sizes.max() - table.sizes, loads.max() - loads, leads):
        queue = queue.take(stable_order(key.astype(np.min_scalar_type(key.max())).take(queue)))
    return queue, leads.take(queue), loads.take(queue)


def _cut(
    hands: Integers, counts: Integers, loads: Integers, chances: Integers, generator: SplitMix64
) -> Integers:
    """Lay each hand round a circle, turn it at random, and give each part an arc as long as its chance."""
    hand_count, part_count = chances.shape
    firsts = starts_of(counts)
    before = starts_of(loads)
    middles = 2 * (before - before[firsts].take(hands)) + loads
    points = middles * (_TURN // 2) // np.add.reduceat(loads, firsts).take(hands)
    points += generator.draws(np.full(hand_count, _TURN)).take(hands)
    arc_ends = chances.cumsum(axis=1) * _TURN // chances.sum(axis=1, keepdims=True)
    arc_ends += np.arange(hand_count)[:, None] * _TURN
    return arc_ends.ravel().searchsorted((points & (_TURN - 1)) + hands * _TURN, "right") - hands * part_count
