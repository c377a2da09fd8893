"""The first allocation of `balance-v1`: like groups are laid side by side and dealt round the parts."""

from __future__ import annotations

import numpy as np

from aner_db.selection.arrays import Integers, stable_order, starts_of
from aner_db.selection.balance_state import Placement
from aner_db.selection.balance_table import LineTable
from aner_db.selection.generator import SplitMix64
from aner_db.selection.group_table import SUBROWS
from aner_db.selection.quotas import in_proportion

_MOST_HEAVY = 512
_TURN = 2**30


def deal(placement: Placement, generator: SplitMix64) -> None:
    """Place every group, and leave no part empty."""
    table, quotas = placement.table, placement.quotas
    part_of = np.zeros(table.group_count, np.uint8)
    if quotas is not None:
        queue = _by_rarest_lines(table)
    else:
        heavy = _heavy_groups(placement)
        part_of[heavy], room = _place_heavy(placement, heavy, generator)
        queue = np.delete(np.arange(table.group_count), heavy)
        for key in (table.sizes.max() - table.sizes, table.cell_class.take(table.starts)):
            queue = queue.take(stable_order(key.take(queue)))
        quotas = in_proportion(room if room.any() else np.array(placement.parts.weights), len(queue))
    if len(queue):
        part_of[queue] = _evenly_mixed(quotas, generator)
    placement.place_all(part_of)
    placement.fill_empty_parts()


def _by_rarest_lines(table: LineTable) -> Integers:
    """The groups by their rarest line, then their next rarest, as far as one key holds."""
    line_bits, group_bits = table.class_count.bit_length(), table.group_count.bit_length()
    keys = np.zeros(table.group_count, np.int64)
    lasts = table.starts + table.widths - 1
    for rank in range(min((63 - group_bits) // line_bits, int(table.widths.max()) - 1)):
        keys <<= line_bits
        keys |= table.cell_class.take(np.minimum(table.starts + rank, lasts))
    keys <<= group_bits
    keys |= np.arange(table.group_count)
    keys.sort()
    return keys & 2**group_bits - 1


def _evenly_mixed(quotas: Integers, generator: SplitMix64) -> Integers:
    """Each part as often as its quota, at even steps round a circle that is cut at random."""
    parts = np.arange(len(quotas)).repeat(quotas)
    steps = np.arange(len(parts)) - starts_of(quotas).repeat(quotas)
    points = (steps * _TURN + (generator.outputs(len(parts)) >> 34).view(np.int64)) // quotas.repeat(quotas)
    circle = np.sort(points << 8 | parts) & 255
    return np.roll(circle, -generator.draw(len(circle)))


def _heavy_groups(placement: Placement) -> Integers:
    """The groups, largest first, that hold over a quarter of the smallest part's share of some line."""
    table, weights = placement.table, placement.parts.weights
    light = np.maximum(placement.totals * min(weights) // (4 * sum(weights)), 1)
    is_heavy = np.logical_or.reduceat(table.cell_rows > light.take(table.cell_class), table.starts)
    heavy = np.flatnonzero(is_heavy)
    return heavy.take(np.argsort(-table.sizes.take(heavy), kind="stable")[:_MOST_HEAVY])


def _place_heavy(placement: Placement, heavy: Integers, generator: SplitMix64) -> tuple[Integers, Integers]:
    """A part for each, among those that it overfills least, and the room that the parts then have."""
    table, chosen = placement.table, []
    room = (-(placement.excess() // SUBROWS)).clip(min=0)
    for start, width in zip(table.starts.take(heavy), table.widths.take(heavy), strict=True):
        lines, rows = table.cell_class[start : start + width], table.cell_rows[start : start + width]
        over = ((rows - room[:, lines]).clip(min=0) ** 2).sum(axis=1)
        chances = (np.maximum(room[:, -1], 1) * (over == over.min())).cumsum()
        part = int(chances.searchsorted(generator.draw(int(chances[-1])), "right"))
        room[part, lines] = (room[part, lines] - rows).clip(min=0)
        chosen.append(part)
    return np.array(chosen, np.uint8), room[:, -1]
