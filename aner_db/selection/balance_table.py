"""What `balance-v1` balances: a sparse table of groups by lines. An independent row is a group of one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aner_db.records.ragged import ranges
from aner_db.selection.arrays import Integers, compact, starts_of, tally
from aner_db.selection.generator import SplitMix64
from aner_db.selection.group_table import Cells, run_edges

_MOST_SQUARES = 2**54  # the squared totals of the lines sum to about this at most, so costs fit in 63 bits


class Stratum(NamedTuple):
    """For each row a class or, with `starts`, a set of labels."""

    codes: Integers
    starts: Integers | None = None  # set s holds members[starts[s] : starts[s + 1]], which may be none
    members: Integers | None = None


class _Sets(NamedTuple):
    """A stratum without the sets and labels that no row has. A class is a set of one."""

    of_row: Integers
    widths: Integers
    members: Integers
    label_count: int

    def by_label(self, of_set: Integers) -> Integers:
        sums = np.zeros(self.label_count, of_set.dtype)
        np.add.at(sums, self.members, of_set.repeat(self.widths))
        return sums

    def sums(self, of_row: Integers) -> Integers:
        """For each label, the sum of these values over its rows."""
        of_set = np.zeros(len(self.widths), of_row.dtype)
        np.add.at(of_set, self.of_row, of_row)
        return self.by_label(of_set)

    def row_counts(self) -> Integers:
        return self.by_label(tally(self.of_row, len(self.widths)))


def _sets(stratum: Stratum) -> _Sets:
    used, of_row = compact(stratum.codes)
    if stratum.starts is None or stratum.members is None:
        return _Sets(of_row, np.ones(len(used), np.int64), np.arange(len(used)), len(used))
    starts = stratum.starts.astype(np.int64)
    widths = np.diff(starts).take(used)
    labels, members = compact(stratum.members.take(ranges(starts.take(used), widths)))
    return _Sets(of_row, widths, members, len(labels))


class Lines:
    """A line for each class and label, rarest first, and a last one for all rows."""

    def __init__(
        self, row_count: int, strata: Sequence[Stratum], weights: Integers | None, generator: SplitMix64
    ) -> None:
        everything = Stratum(np.zeros(row_count, np.uint8))
        self._strata = [_sets(stratum) for stratum in (*strata, everything)]
        label_counts = np.array([sets.label_count for sets in self._strata])
        self.count = int(label_counts.sum())
        # Equally rare lines are ordered by a hash of their rows, so that no name matters.
        marks = generator.outputs(row_count)
        hashes = np.concatenate([sets.sums(marks) for sets in self._strata])
        rows = np.concatenate([sets.row_counts() for sets in self._strata])
        order = np.append(np.lexsort((hashes[:-1], rows[:-1])), self.count - 1)
        self._lines_of = np.split(order.argsort(), label_counts.cumsum()[:-1])
        self.stratum_of = np.arange(len(self._strata)).repeat(label_counts).take(order)
        self.cell_count = int(rows.sum())

        totals = rows if weights is None else np.concatenate([sets.sums(weights) for sets in self._strata])
        squares = sum(total * total for total in totals.tolist())
        shift = ((squares // _MOST_SQUARES).bit_length() + 1) // 2
        if shift:
            # Rounding the running sum keeps the many light rows from weighing nothing together.
            running = np.arange(1, row_count + 1) if weights is None else weights.cumsum()
            weights = np.diff(running >> shift, prepend=0)
        self.weights = weights

    def table(self, groups: Integers, group_count: int, rows: Integers | slice) -> LineTable:
        """The table of these rows, which are in these groups."""
        bits = (self.count - 1).bit_length()
        shifted: Integers = groups.astype(np.int32 if group_count << bits < 2**31 else np.int64)
        shifted <<= bits
        keys, weights = [], []
        for sets, lines in zip(self._strata, self._lines_of, strict=True):
            of_row, members = sets.of_row[rows], lines.astype(shifted.dtype).take(sets.members)
            if (sets.widths == 1).all():
                widths: Integers | int = 1
                keys.append(shifted | members.take(of_row))
            else:
                widths = sets.widths.take(of_row)
                cells = ranges(starts_of(sets.widths).take(of_row), widths)
                keys.append(shifted.repeat(widths) | members.take(cells))
            if self.weights is not None:
                weights.append(self.weights[rows].repeat(widths))
        joined = np.concatenate(weights) if weights else None
        return LineTable(np.concatenate(keys), joined, group_count, self.count)


class LineTable(Cells):
    """Its classes are the lines, so each group's last cell is its size. With weights, rows are weight."""

    def __init__(self, keys: Integers, weights: Integers | None, group_count: int, line_count: int) -> None:
        self.group_count, self.class_count = group_count, line_count
        if weights is None:
            keys.sort()
            edges = run_edges(keys)
            self.cell_rows = np.diff(edges)
        else:
            order = keys.argsort()  # equal keys are summed, so any sort agrees
            keys = keys.take(order)
            edges = run_edges(keys)
            self.cell_rows = np.add.reduceat(weights.take(order), edges[:-1])
        if len(self.cell_rows) < len(keys):
            keys = keys.take(edges[:-1])
        bits = (line_count - 1).bit_length()
        self.cell_class = (keys & 2**bits - 1).astype(np.min_scalar_type(line_count))
        self.cell_group = keys >> bits
        edges = run_edges(self.cell_group)
        self.starts, self.widths = edges[:-1], np.diff(edges)
        self.sizes = self.cell_rows.take(edges[1:] - 1)
        self.holder_counts = tally(self.cell_class, line_count)
        self.totals = np.zeros(line_count, np.int64)
        np.add.at(self.totals, self.cell_class, self.cell_rows)

    def of_only(self, groups: Integers) -> LineTable:
        owners, lines, rows = self.cells(groups)
        keys = owners << (self.class_count - 1).bit_length() | lines
        return LineTable(keys, rows, len(groups), self.class_count)

    def count(self, part_of: Integers, part_count: int) -> tuple[Integers, Integers]:
        """The rows and the groups that each part (axis 0) has on each line (axis 1)."""
        slots = (part_of.astype(np.int64) * self.class_count).repeat(self.widths)
        slots += self.cell_class
        rows = np.zeros(part_count * self.class_count, np.int64)
        np.add.at(rows, slots, self.cell_rows)
        return rows.reshape(part_count, -1), np.bincount(slots, minlength=len(rows)).reshape(part_count, -1)

    def dense(self) -> tuple[Integers, Integers]:
        """The rows of each group (axis 0) on each line, and whether it has any, weightless ones too."""
        rows = np.zeros((self.group_count, self.class_count), np.int64)
        holds = np.zeros(rows.shape, bool)
        rows[self.cell_group, self.cell_class] = self.cell_rows
        holds[self.cell_group, self.cell_class] = True
        return rows, holds
