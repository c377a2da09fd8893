"""A longer search for an allocation with every class in every part, for when a quick one has failed."""

from __future__ import annotations

import numpy as np

from aner_db.selection.arrays import Integers
from aner_db.selection.generator import SplitMix64
from aner_db.selection.group_table import Cells

_CANDIDATES = 256
_MOVES_PER_CELL = 2**8
_MOVE_WORK = 2**10
_CELL_WORK = 2**6
_BARRED = -(2**62)


def cover(
    table: Cells, part_of: Integers, settled: Integers, most_work: int, generator: SplitMix64
) -> Integers | None:
    """The part of each group, found by moves from `part_of`, or None, which proves nothing.

    `settled` marks the parts (axis 1) that do not need a group for a class (axis 0).
    """
    search = _Search(table, part_of, settled)
    scarce_cells = int(table.holder_counts[table.holder_counts < 2 * settled.shape[1]].sum())
    moves_left = _MOVES_PER_CELL * (scarce_cells + len(search.gaps))
    while search.gaps:
        if not moves_left or search.work >= most_work:
            return None
        search.step(generator)
        moves_left -= 1
    return search.part_of


class _Search:
    """Makes the best move that fills a gap. Whenever none pays, every open gap grows dearer.

    A gap is numbered class * parts + part, and a move group * parts + part.
    """

    def __init__(self, table: Cells, part_of: Integers, settled: Integers) -> None:
        self._table, self._part_count = table, settled.shape[1]
        self.part_of, self.work, self._time = part_of.copy(), 0, 0
        slots = table.cell_class.astype(np.int64) * self._part_count + part_of.take(table.cell_group)
        self._counts = np.bincount(slots, minlength=settled.size) + 2 * settled.ravel()
        self._sums = np.zeros(settled.size, np.int64)  # of the holders' numbers, which names a sole one
        np.add.at(self._sums, slots, table.cell_group.astype(np.int64))
        self._prices = np.ones(settled.size, np.int64)
        # What each group would open by leaving, and what each move would fill.
        self._losses = np.bincount(self._sums[self._counts == 1], minlength=table.group_count)
        self._gains = np.zeros(table.group_count * self._part_count, np.int32)
        self._barred_until = np.zeros(len(self._gains), np.int32)
        self.gaps: dict[int, Integers] = {}  # the moves that would fill each, oldest gap first
        for gap in np.flatnonzero(self._counts == 0).tolist():
            self._open(gap)

    def _open(self, gap: int) -> None:
        class_, part = divmod(gap, self._part_count)
        moves = self._table.holders(class_)[:_CANDIDATES].astype(np.int64) * self._part_count + part
        self.gaps[gap] = moves
        self._gains[moves] += self._prices[gap]

    def step(self, generator: SplitMix64) -> None:
        moves = np.concatenate(list(self.gaps.values()))
        profits = self._gains.take(moves) - self._losses.take(moves // self._part_count)
        profits[self._barred_until.take(moves) > self._time] = _BARRED
        highest = profits.max()
        best = (profits == highest).nonzero()[0]
        if highest <= 0:
            self._prices[list(self.gaps)] += 1
            np.add.at(self._gains, moves, np.int32(1))
        group, part = divmod(int(moves[best[generator.draw(len(best))]]), self._part_count)
        self._time += 1
        self._barred_until[group * self._part_count + int(self.part_of[group])] = self._time + generator.draw(
            3
        )
        self._move(group, part)
        self.work += _MOVE_WORK + len(moves) + _CELL_WORK * int(self._table.widths[group])

    def _move(self, group: int, part: int) -> None:
        counts, sums, prices, losses = self._counts, self._sums, self._prices, self._losses
        start, home = self._table.starts[group], int(self.part_of[group])
        for class_ in self._table.cell_class[start : start + self._table.widths[group]].tolist():
            left, joined = class_ * self._part_count + home, class_ * self._part_count + part
            counts[left] -= 1
            sums[left] -= group
            if counts[left] == 0:
                losses[group] -= prices[left]
                self._open(left)
            elif counts[left] == 1:
                losses[sums[left]] += prices[left]
            if counts[joined] == 0:
                losses[group] += prices[joined]
                self._gains[self.gaps.pop(joined)] -= prices[joined]
            elif counts[joined] == 1:
                losses[sums[joined]] -= prices[joined]
            counts[joined] += 1
            sums[joined] += group
        self.part_of[group] = part
