"""Every allocation of a few groups. A set of groups is a mask, with bit g for group g."""

from __future__ import annotations

import numpy as np

from aner_db.selection.arrays import Integers

MOST_GROUPS = 20
_MOST_WAYS = 2**21


def can_list(group_count: int, part_count: int, *, symmetric: bool) -> bool:
    if group_count > MOST_GROUPS:
        return False
    if not symmetric:
        return bool(part_count**group_count <= _MOST_WAYS)
    ways = [1] + [0] * part_count  # by the number of parts in use: Stirling's numbers
    for _ in range(group_count):
        ways = [0] + [used * ways[used] + ways[used - 1] for used in range(1, part_count + 1)]
    return ways[-1] <= _MOST_WAYS


def list_ways(group_count: int, part_count: int, *, symmetric: bool) -> Integers:
    """The set of each part (axis 0) in each allocation, ordered by the last group's part, and so on back.

    If the parts are symmetric, none is empty, and they are numbered in order of their first groups.
    """
    ways = np.zeros((part_count, 1), np.uint16 if group_count <= 16 else np.uint32)
    for group in range(group_count):
        grown = []
        for part in range(part_count):
            if symmetric:
                allowed = ways[part - 1] > 0 if part else np.ones(ways.shape[1], bool)
                must_be_used = part_count - group_count + group  # or too few groups are left
                if must_be_used > part:
                    allowed &= ways[must_be_used] > 0
                grown.append(ways.compress(allowed, axis=1))
            else:
                grown.append(ways.copy())
            grown[-1][part] |= 1 << group
        ways = np.concatenate(grown, axis=1)
    return ways


def parts_in(way: Integers, group_count: int) -> Integers:
    """The part of each group in one allocation."""
    return (way[:, None] >> np.arange(group_count) & 1).argmax(axis=0)


def set_sums(values: Integers) -> Integers:
    """For each set, the sum of its groups' values."""
    sums = np.zeros(2 ** len(values), np.int64)
    for group, value in enumerate(values.tolist()):
        np.add(sums[: 2**group], value, out=sums[2**group : 2 ** (group + 1)])
    return sums


def set_squares(products: Integers) -> Integers:
    """For each set, the square of the sum of its groups' vectors, given the product of each two."""
    squares = np.zeros(2 ** len(products), np.int64)
    for group, row in enumerate(products):
        squares[2**group : 2 ** (group + 1)] = squares[: 2**group] + set_sums(2 * row[:group]) + row[group]
    return squares


def set_holdings(holds: Integers, values: Integers) -> Integers:
    """For each set, the sum of the values of the lines (axis 1) that any of its groups (axis 0) holds."""
    group_count = len(holds)
    within = np.zeros(2**group_count, values.dtype)  # of the lines whose holders are all in the set
    np.add.at(within, 2 ** np.arange(group_count) @ holds, values)
    for group in range(group_count):
        halves = within.reshape(-1, 2, 2**group)
        halves[:, 1] += halves[:, 0]
    return within[-1] - within[::-1]
