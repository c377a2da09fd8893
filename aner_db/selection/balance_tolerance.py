"""The allocations that are nearly as good as the best, and a random walk among them."""

from __future__ import annotations

import math

import numpy as np

from aner_db.selection.arrays import Integers, stable_order
from aner_db.selection.balance_state import Placement
from aner_db.selection.generator import SplitMix64
from aner_db.selection.group_table import run_edges

_WHOLE = 2**30
_MOST_STEPS = 2**11
_MOST_WORK = 2**24


class Band:
    """Limits that lie `tolerance` beyond the errors of the placement as it is now.

    A part's error on a line is how far its share of the line is from its fraction. There is a limit for
    each part and stratum, on the mean error of the stratum's lines. The last line is a stratum alone.
    """

    def __init__(self, best: Placement, stratum_of: Integers, tolerance: float) -> None:
        weights = np.array(best.parts.weights)
        self._fractions = weights * _WHOLE // weights.sum()
        self._lines = np.flatnonzero(best.totals)
        self._lines = self._lines.take(stable_order(stratum_of.take(self._lines)))
        self._totals = best.totals.take(self._lines)
        self._edges = run_edges(stratum_of.take(self._lines))
        errors = self._errors(best.rows)
        if best.is_symmetric:
            errors[:] = errors.max(axis=0)
        # Two more make up for rounding, so that an error of just the tolerance is within it.
        self._limits = errors + (math.floor(tolerance * _WHOLE + 0.5) + 2) * np.diff(self._edges)
        self._presence = np.count_nonzero(best.holders, axis=0)

    def _errors(self, rows: Integers) -> Integers:
        shares = rows.take(self._lines, axis=-1) * _WHOLE // self._totals
        return np.add.reduceat(np.abs(shares - self._fractions[:, None]), self._edges[:-1], axis=-1)

    def admits_size(self, part: int, sizes: Integers) -> Integers:
        return np.abs(sizes * _WHOLE // self._totals[-1] - self._fractions[part]) <= self._limits[part, -1]

    def admits(self, rows: Integers, present: Integers) -> Integers:
        """For tables of parts by lines: whether each is within the limits, with no line in fewer parts."""
        is_near = (self._errors(rows) <= self._limits).all(axis=(-2, -1))
        return is_near & (present.sum(axis=-2) >= self._presence).all(axis=-1)


def wander(placement: Placement, band: Band, generator: SplitMix64) -> None:
    """Try random swaps and moves, and keep each that stays within the band."""
    table, part_of = placement.table, placement.part_of
    step_count = min(64 * table.group_count, _MOST_STEPS, _MOST_WORK // placement.rows.size + 1)
    firsts, seconds = (generator.draws(np.full(step_count, table.group_count)).tolist() for _ in range(2))
    # Parts are drawn by their weights. Drawn alike, they would push the sizes to the edge of the band.
    ends = np.cumsum(placement.parts.weights)
    drawn = ends.searchsorted(generator.draws(np.full(step_count, ends[-1])), "right").tolist()

    def move(group: int, part: int) -> None:
        cells = slice(table.starts[group], table.starts[group] + table.widths[group])
        lines, rows = table.cell_class[cells], table.cell_rows[cells]
        for sign, where in ((-1, part_of[group]), (1, part)):
            placement.rows[where][lines] += sign * rows
            placement.holders[where][lines] += sign
        part_of[group] = part

    for step, (first, second, part) in enumerate(zip(firsts, seconds, drawn, strict=True)):
        is_swap = placement.quotas is not None or step % 4 > 0
        home, away = int(part_of[first]), int(part_of[second]) if is_swap else part
        if home == away:
            continue
        moves = [(first, home, away), (second, away, home)][: 1 + is_swap]
        for group, _, to in moves:
            move(group, to)
        if not band.admits(placement.rows, placement.holders > 0):
            for group, back, _ in moves:
                move(group, back)
