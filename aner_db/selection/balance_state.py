"""Groups placed in parts by `balance-v1`, and what that costs."""

from __future__ import annotations

import copy

import numpy as np

from aner_db.selection.arrays import NEVER, Integers
from aner_db.selection.balance_table import LineTable
from aner_db.selection.group_table import SUBROWS
from aner_db.selection.parts import Parts

_STRICT_FINES = 2**56  # all together
_WHOLE = 2**24
_ALL = slice(None)


class Placement:
    """Its tables are parts by lines, and start with the known rows.

    The cost is the sum of (rows - target) ** 2, in sixteenths, and a fine for each gap: a line that a
    part lacks. `quotas` is the number of groups that each part must get, if that is fixed.
    """

    def __init__(
        self,
        table: LineTable,
        parts: Parts,
        known: tuple[Integers, Integers],
        quotas: Integers | None,
        *,
        presence_first: bool,
    ) -> None:
        self.table, self.parts, self.quotas = table, parts, quotas
        self.part_of = np.zeros(table.group_count, np.uint8)
        self.known_rows, self.known_holders = known
        self.rows, self.holders = self.known_rows.copy(), self.known_holders.copy()
        self.totals = self.rows.sum(axis=0) + table.totals
        self.targets = self._reachable_targets()
        # A line is even if its excesses are within a row of one another, or a 64th of its mean group.
        self.slack = SUBROWS * np.maximum(table.totals // (64 * np.maximum(table.holder_counts, 1)), 1)
        # The most parts that each line could be in.
        self.reach = np.minimum((self.holders > 0).sum(axis=0) + table.holder_counts, parts.count)
        # A gap outweighs any error on its own line. Beyond that, the more lines there are, the less all
        # their fines add up to, or many rare labels would drag the sizes from their fractions.
        shared = 4 * int(self.totals[-1]) ** 2 // table.class_count.bit_length()
        if presence_first:
            shared = _STRICT_FINES
        self.fines = SUBROWS * self.totals**2 + shared // table.class_count + 1

    def _reachable_targets(self) -> Integers:
        """What a part is bound to have too much of, the others go without in proportion."""
        floors = self.rows.T.copy()
        if self.quotas is None and not self.parts.are_folds and not self.holders.any():
            largest = np.zeros(len(floors), np.int64)
            np.maximum.at(largest, self.table.cell_class, self.table.cell_rows)
            floors[:, np.argmax(self.parts.weights)] = largest
        weights, left = self.parts.share_out(self.totals, floors)
        whole = weights.sum(axis=1, keepdims=True)
        shares = (left[:, None] * SUBROWS * weights + whole // 2) // whole
        return np.ascontiguousarray(np.where(weights > 0, shares, floors * SUBROWS).T)

    @property
    def is_symmetric(self) -> bool:
        """Whether the parts differ only in their numbers."""
        return self.parts.are_folds and not self.known_holders.any()

    def excess(self) -> Integers:
        """How far over their targets the parts are, in sixteenths of a row."""
        return self.rows * SUBROWS - self.targets

    def lead(self, part: int, other: int, lines: Integers | slice) -> Integers:
        """The excess of one part less that of another, on these lines."""
        rows, targets = (table[part][lines] - table[other][lines] for table in (self.rows, self.targets))
        return rows * SUBROWS - targets

    def lacking_lines(self) -> Integers:
        """For each line, whether it is in fewer parts than it has groups for."""
        return np.count_nonzero(self.holders, axis=0) < self.reach

    def cost(self, parts: list[int] | slice = _ALL) -> int:
        """The cost of these parts, less a constant."""
        rows = self.rows[parts]
        costs = rows * (SUBROWS * rows - 2 * self.targets[parts]) + (self.holders[parts] == 0) * self.fines
        return sum(costs.sum(axis=1).tolist())

    def place_all(self, part_of: Integers) -> None:
        self.part_of = part_of.astype(np.uint8)
        rows, holders = self.table.count(part_of, self.parts.count)
        self.rows, self.holders = rows + self.known_rows, holders + self.known_holders

    def fill_empty_parts(self) -> None:
        """Give each the smallest group that is not alone in its part."""
        for empty in np.flatnonzero(self.holders[:, -1] == 0):
            sizes = np.where(self.holders[:, -1].take(self.part_of) > 1, self.table.sizes, NEVER)
            self.move(np.array([sizes.argmin()]), np.array([empty]))

    def of_only(self, groups: Integers) -> Placement:
        """Just these groups, not yet placed, as if the others could be spread perfectly."""
        some = copy.copy(self)
        some.table = self.table.of_only(groups)
        to_come = self.targets - SUBROWS * self.known_rows
        fractions = some.table.totals * _WHOLE // np.maximum(self.table.totals, 1)
        some.targets = SUBROWS * self.known_rows + to_come * fractions // _WHOLE
        some.known_holders = self.known_holders | (some.table.holder_counts < self.table.holder_counts)
        return some

    def move(self, groups: Integers, parts: Integers) -> None:
        owners, lines, rows = self.table.cells(groups)
        for sign, where in ((-1, self.part_of.take(groups)), (1, parts)):
            slots = (where.astype(np.int64) * self.table.class_count).take(owners) + lines
            np.add.at(self.rows.reshape(-1), slots, sign * rows)
            np.add.at(self.holders.reshape(-1), slots, sign)
        self.part_of[groups] = parts
