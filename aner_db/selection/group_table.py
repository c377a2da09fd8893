"""The rows of each group by class, held sparsely, and the balance that an allocation aims for."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from aner_db.selection.arrays import Integers, blocks, ranges, stable_order, starts_of, tally
from aner_db.selection.request import Parts

SUBROWS = 16  # targets are kept in sixteenths of a row
_SIZE_WEIGHT = 4  # the error in part sizes counts this many times the mean error of a class


class GroupTable:
    """One cell for each class that a group holds, ordered by group and then class."""

    def __init__(self, groups: Integers, group_count: int, classes: Integers, class_count: int) -> None:
        self.group_count, self.class_count = group_count, class_count
        class_bits = (class_count - 1).bit_length()
        keys: Integers = groups.astype(np.int32 if group_count << class_bits < 2**31 else np.int64)
        keys <<= class_bits
        keys |= classes
        keys.sort()
        is_edge = np.ones(len(keys) + 1, bool)
        np.not_equal(keys[1:], keys[:-1], out=is_edge[1:-1])
        edges = np.flatnonzero(is_edge)
        keys = keys.take(edges[:-1])
        self.cell_group = keys >> class_bits
        self.cell_class = (keys & (2**class_bits - 1)).astype(classes.dtype)
        self.cell_rows = np.diff(edges)
        self.widths = tally(self.cell_group, group_count)
        self.starts = starts_of(self.widths)
        self.sizes = edges.take(self.starts + self.widths) - edges.take(self.starts)
        self.holder_counts = tally(self.cell_class, class_count)

    def cells(self, groups: Integers) -> tuple[Integers, Integers, Integers]:
        """For each cell of these groups: its group's place among them, its class and its rows."""
        widths = self.widths.take(groups)
        cells = ranges(self.starts.take(groups), widths)
        return np.arange(len(groups)).repeat(widths), self.cell_class.take(cells), self.cell_rows.take(cells)

    def holders(self, class_: int) -> Integers:
        """The groups that have rows of a class, in order."""
        groups, starts = self._by_class
        return groups[starts[class_] : starts[class_] + self.holder_counts[class_]]

    @cached_property
    def _by_class(self) -> tuple[Integers, Integers]:
        return self.cell_group.take(stable_order(self.cell_class)), starts_of(self.holder_counts)


class Allocation:
    """Groups placed in parts. Its tables have a line for each class, then one for all rows.

    The cost is the sum over lines and parts of weight * (rows - target) ** 2.
    """

    def __init__(self, table: GroupTable, class_rows: Integers, fixed: Integers, parts: Parts) -> None:
        self.table, self.part_count = table, parts.count
        self.part_of = np.zeros(table.group_count, np.uint8)
        self.rows = np.vstack([fixed, fixed.sum(axis=0)])
        self.totals = np.append(class_rows, class_rows.sum())
        self.shares = np.array(parts.weights)
        whole = self.shares.sum()
        self.targets = (self.totals[:, None] * SUBROWS * self.shares + whole // 2) // whole
        # Weights turn rows into shares of a line, as finely as 63 bits allow.
        importance = np.append(np.ones_like(class_rows), _SIZE_WEIGHT * len(class_rows))
        self.weights = np.maximum(2**53 // importance.sum() * importance // self.totals**2, 1)

    def excess(self, lines: Integers | int | slice) -> Integers:
        """How far each part is over its target, in sixteenths of a row."""
        return self.rows[lines] * SUBROWS - self.targets[lines]

    def place(self, groups: Integers, parts: Integers) -> None:
        """Put groups that are in no part yet into these parts."""
        self.part_of[groups] = parts
        self._count(groups, parts, 1)

    def move(self, groups: Integers, parts: Integers) -> None:
        self._count(groups, self.part_of[groups], -1)
        self.place(groups, parts)

    def _count(self, groups: Integers, parts: Integers, sign: int) -> None:
        for block in blocks(len(groups), 2**13):
            owners, classes, rows = self.table.cells(groups[block])
            slots = classes.astype(np.int64) * self.part_count + parts[block].take(owners)
            np.add.at(self.rows.reshape(-1), slots, sign * rows)
        np.add.at(self.rows[-1], parts, sign * self.table.sizes.take(groups))
