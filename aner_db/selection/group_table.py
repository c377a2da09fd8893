"""The rows of each group by class, held sparsely, and the balance that an allocation aims for."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from aner_db.records.ragged import ranges
from aner_db.selection.arrays import Integers, blocks, stable_order, starts_of, tally
from aner_db.selection.parts import Parts

SUBROWS = 16  # targets are kept in sixteenths of a row
_MOST_SLOTS = 2**18  # counting beats sorting while the counts fit the cache
_SIZE_WEIGHT = 4  # the error in part sizes counts this many times the mean error of a class


def run_edges(keys: Integers) -> Integers:
    """Where each run of equal keys begins, and where the last ends."""
    is_edge = np.ones(len(keys) + 1, bool)
    np.not_equal(keys[1:], keys[:-1], out=is_edge[1:-1])
    return np.flatnonzero(is_edge)


def _counted(keys: Integers, bound: int) -> tuple[Integers, Integers]:
    """The distinct keys, rising, and how often each occurs. It may reorder `keys`."""
    if bound <= min(4 * len(keys), _MOST_SLOTS):
        counts = tally(keys, bound)
        found = np.flatnonzero(counts > 0)
        return found.astype(keys.dtype), counts.take(found).astype(np.int32)
    keys.sort()
    edges = run_edges(keys)
    return keys.take(edges[:-1]), np.subtract(edges[1:], edges[:-1], dtype=np.int32, casting="unsafe")


class Cells:
    """One cell for each class that a group holds, ordered by group and then class."""

    group_count: int
    class_count: int
    cell_group: Integers
    cell_class: Integers
    cell_rows: Integers
    starts: Integers  # each group's first cell
    widths: Integers  # each group's number of cells
    sizes: Integers
    holder_counts: Integers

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


class GroupTable(Cells):
    """The cells of rows that have one class each."""

    def __init__(self, groups: Integers, group_count: int, classes: Integers, class_count: int) -> None:
        self.group_count, self.class_count = group_count, class_count
        class_bits = (class_count - 1).bit_length()
        keys: Integers = groups.astype(np.int32 if group_count << class_bits < 2**31 else np.int64)
        keys <<= class_bits
        keys |= classes
        keys, self.cell_rows = _counted(keys, group_count << class_bits)
        self.cell_class = keys.astype(classes.dtype) & 2**class_bits - 1
        keys >>= class_bits
        self.cell_group = keys
        cell_edges = run_edges(keys)
        self.starts, self.widths = cell_edges[:-1], np.diff(cell_edges)
        self.sizes = np.add.reduceat(self.cell_rows, self.starts, dtype=np.int64)
        self.holder_counts = tally(self.cell_class, class_count)

    def dense(self, groups: Integers, *, every_class: bool) -> tuple[Integers, Integers]:
        """Lines of an allocation's tables, and the rows of each of these groups on each line."""
        owners, classes, rows = self.cells(groups)
        if every_class:
            lines = np.arange(self.class_count + 1)
        else:
            lines, classes = np.unique(classes, return_inverse=True)
            lines = np.append(lines.astype(np.int64), self.class_count)
        held = np.zeros((len(groups), len(lines)), np.int64)
        held[owners, classes] = rows
        held[:, -1] = self.sizes.take(groups)
        return lines, held


class Allocation:
    """Groups placed in parts. Its tables have a line for each class, then one for all rows.

    The cost is the sum over lines and parts of weight * (rows - target) ** 2. The number of groups
    in each part has a target and a weight too, but only while `even_out_counts` is at work.
    """

    def __init__(self, table: GroupTable, class_rows: Integers, fixed: Integers, parts: Parts) -> None:
        self.table, self.part_count = table, parts.count
        self.part_of = np.zeros(table.group_count, np.uint8)
        self.rows = np.ascontiguousarray(np.vstack([fixed, fixed.sum(axis=0)]))
        self.totals = np.append(class_rows, class_rows.sum())
        self.targets = self._reachable_targets(parts)
        self.wanted = (-self.excess(slice(None)) // SUBROWS).clip(min=0)  # rows still to come, at the start
        self.count_targets = table.group_count * SUBROWS * self.wanted[-1] // max(self.wanted[-1].sum(), 1)
        self.counts = np.zeros(parts.count, np.int64)
        # Weights turn rows into shares of a line, as finely as 63 bits allow.
        importance = np.append(np.ones_like(class_rows), _SIZE_WEIGHT * len(class_rows))
        unit = 2**53 // int(importance.sum())
        self.weights = np.maximum(unit * importance // self.totals**2, 1)
        self.count_weight = unit * len(class_rows) // max(table.group_count, 1) ** 2

    def _reachable_targets(self, parts: Parts) -> Integers:
        """What a part is bound to have too much of, the others go without in proportion."""
        floors = self.rows.copy()
        if not parts.are_folds and not floors.any():
            largest_part = int(np.argmax(parts.weights))
            largest_cells = np.zeros(self.table.class_count, np.int32)
            np.maximum.at(largest_cells, self.table.cell_class, self.table.cell_rows)
            floors[:, largest_part] = np.append(largest_cells, self.table.sizes.max())
        weights, left = parts.share_out(self.totals, floors)
        whole = weights.sum(axis=1, keepdims=True)
        return np.where(
            weights > 0, (left[:, None] * SUBROWS * weights + whole // 2) // whole, floors * SUBROWS
        )

    def excess(self, lines: Integers | int | slice) -> Integers:
        """How far each part is over its target, in sixteenths of a row."""
        return self.rows[lines] * SUBROWS - self.targets[lines]

    def cost(self, lines: Integers) -> int:
        """The cost on these lines, in sixteenths, less a constant."""
        rows = self.rows[lines]
        return int((rows * (SUBROWS * rows - 2 * self.targets[lines])).sum(axis=1).dot(self.weights[lines]))

    def place(self, groups: Integers, parts: Integers) -> None:
        """Put groups that are in no part yet into these parts."""
        self.part_of[groups] = parts
        self._count(groups, parts, 1)

    def move(self, groups: Integers, parts: Integers) -> None:
        self._count(groups, self.part_of[groups], -1)
        self.place(groups, parts)

    def _count(self, groups: Integers, parts: Integers, sign: int) -> None:
        class_slots = self.rows.reshape(-1)
        for block in blocks(len(groups), 2**13):
            owners, classes, rows = self.table.cells(groups[block])
            slots = np.multiply(classes, self.part_count, dtype=np.int64)
            slots += parts[block].take(owners)
            np.add.at(class_slots, slots, np.multiply(rows, sign, dtype=np.int64))
        np.add.at(self.rows[-1], parts, sign * self.table.sizes.take(groups))
        np.add.at(self.counts, parts, sign)
