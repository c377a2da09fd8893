"""The rows of a cold start as the values that they have, and the rows that a choice of parts keeps.

A value's side is a set of parts, with a bit for each. A row can be in the parts that all its values allow.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aner_db.selection.arrays import LOW_HALF, Integers, look_up, stable_order
from aner_db.selection.parts import LEFT

ANY = 7  # the side of a missing value, and of one that no kept row has
PART_OF_SIDE = np.array([LEFT, 0, 1, LEFT, 2, LEFT, LEFT, LEFT], np.uint8)


class Outcome(NamedTuple):
    sides: Integers  # of the values; one part each
    row_sides: Integers  # 0 for a row that is left out
    kept: list[int]  # the weight in each part


class ValueTable:
    """The values of all keys, numbered in one run from 1. Value 0 stands for a missing one."""

    def __init__(self, keys: Sequence[Integers], weights: Integers, part_count: int) -> None:
        self.part_count = part_count
        # Neither the codes nor the order of the keys may matter.
        columns = sorted(map(_by_first_row, keys), key=lambda column: column.astype(">i4").tobytes())
        keyless = np.flatnonzero(~np.any(columns, axis=0))
        columns[-1][keyless] = columns[-1].max() + 1 + np.arange(len(keyless))
        columns = [column for column in columns if column.any()]
        counts = [int(column.max()) for column in columns]
        self.weights = _scaled(weights)
        self._merged_into: Integers | None = None
        if math.prod(count + 1 for count in counts) <= len(weights):
            columns = self._merge_equal_rows(columns, counts)

        self.spans: list[slice] = []
        self.columns: list[Integers] = []
        self.size = 1
        for column, count in zip(columns, counts, strict=True):
            self.columns.append(np.where(column, column + (self.size - 1), 0).astype(np.intp))
            self.spans.append(slice(self.size, self.size + count))
            self.size += count
        self.leads = self.columns[-1]  # the last value that each row has
        for column in self.columns[:-1]:
            self.leads = np.maximum(self.leads, column)
        self.total = int(self.weights.sum())

    def _merge_equal_rows(self, columns: list[Integers], counts: list[int]) -> list[Integers]:
        """With few values, many rows are the same, and the search can afford more attempts."""
        cells = np.zeros(len(self.weights), np.int64)
        for column, count in zip(columns, counts, strict=True):
            cells = cells * (count + 1) + column
        self._merged_into = _by_first_row(cells) - 1
        examples = np.empty(int(self._merged_into.max()) + 1, np.intp)
        examples[self._merged_into] = np.arange(len(cells))
        self.weights = sums(self._merged_into, self.weights, len(examples))
        return [column.take(examples) for column in columns]

    def parts_of_rows(self, outcome: Outcome) -> Integers:
        """For each of the rows as they were given."""
        parts = look_up(PART_OF_SIDE, outcome.row_sides)
        return parts if self._merged_into is None else look_up(parts, self._merged_into)

    def settle(self, sides: Integers) -> Outcome:
        """Keep the rows whose values agree, and then every other row that joins no two parts."""
        row_sides = _allowed(sides, self.columns)
        kept = np.flatnonzero(row_sides)
        bound = np.full(self.size, ANY, np.uint8)
        _bind(bound, self.columns, kept, row_sides.take(kept))
        if (bound[1:] == ANY).any():
            self._take_back(sides, bound, row_sides)
            sides = np.where(bound == ANY, sides, bound)
        weights = [int(self.weights @ (row_sides == 1 << part)) for part in range(self.part_count)]
        return Outcome(sides, row_sides, weights)

    def _take_back(self, sides: Integers, bound: Integers, row_sides: Integers) -> None:
        """Values that no kept row has are free to follow the other values of their rows."""
        allowed = _allowed(bound, self.columns)
        rows = np.flatnonzero((allowed != 0) & (row_sides == 0))
        allowed = allowed.take(rows)
        wishes = np.where(allowed == ANY, sides.take(self.leads.take(rows)), allowed)
        for wished in (True, False):
            columns = [column.take(rows) for column in self.columns]
            waiting = np.ones(len(rows), bool)
            for side in (1 << part for part in range(self.part_count)):
                able = _allowed(bound, columns) & (wishes if wished else ANY)
                taken = np.flatnonzero(able & side)
                _bind(bound, columns, taken, side)
                row_sides[rows.take(taken)] = side
                waiting[taken] = False
            rows = rows[waiting]

    def kept_by(self, choices: Integers) -> Integers:
        """The weight whose values agree on each part (axis 0), for each column of sides (axis 1)."""
        row_sides = _allowed(choices, self.columns)
        return np.array(
            [np.einsum("r,rc->c", self.weights, row_sides >> p & 1) for p in range(self.part_count)]
        )

    def offers(self, sides: Integers, key: int) -> tuple[Integers, Integers]:
        """For each part, the weight that each value of a key would keep there, and what needs no value."""
        span, column = self.spans[key], self.columns[key]
        others = sides.copy()
        others[span] = ANY
        # A line for each part, one for the rows that cannot be kept, and one for those that go anywhere.
        lines = np.array([3, 0, 1, 3, 2, 3, 3, 4]) * (width := span.stop - span.start + 1)
        cells = lines.take(_allowed(others, self.columns))
        cells += np.maximum(column - (span.start - 1), 0)
        table = sums(cells, self.weights, 5 * width).reshape(5, width)
        return table[:3, 1:] + table[4, 1:], table[:3, 0]


def sums(codes: Integers, weights: Integers, count: int) -> Integers:
    totals = np.zeros(count, np.int64)
    np.add.at(totals, codes, weights)
    return totals


def _allowed(sides: Integers, columns: list[Integers]) -> Integers:
    allowed = sides.take(columns[0], axis=0)
    for column in columns[1:]:
        allowed &= sides.take(column, axis=0)
    return allowed


def _bind(bound: Integers, columns: list[Integers], rows: Integers, sides: Integers | int) -> None:
    for column in columns:
        bound[column.take(rows)] = sides
    bound[0] = ANY


def _by_first_row(key: Integers) -> Integers:
    """The values numbered from 1 in order of first appearance, and 0 for a missing one."""
    rows = np.flatnonzero(key >= 0).astype(np.int32)
    codes = key.take(rows)
    if int(codes.max(initial=0)) > 2 * len(key) + 256:
        codes = np.unique(codes, return_inverse=True)[1]
    codes = codes.astype(np.int32)
    first_rows = np.full(int(codes.max(initial=0)) + 1, len(key), np.int32)
    np.minimum.at(first_rows, codes, rows)
    numbers = np.empty(len(first_rows), np.int32)
    numbers[stable_order(first_rows)] = np.arange(1, len(numbers) + 1)
    numbered = np.zeros(len(key), np.int32)
    numbered[rows] = look_up(numbers, codes)
    return numbered


def _scaled(weights: Integers) -> Integers:
    """Weights small enough that their sum times a part's weight fits in 63 bits."""
    wide = weights.astype(np.uint64)
    total = (int((wide >> 32).sum()) << 32) + int((wide & LOW_HALF).sum())
    shift = max(total.bit_length() - 31, 0)
    return np.maximum(wide >> shift, wide > 0).astype(np.int64)
