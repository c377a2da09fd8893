"""Whether the seed can change what `rows-v1` or `groups-v1` answers to a request."""

from __future__ import annotations

import numpy as np

from aner_db.selection.arrays import Integers, compact, tally
from aner_db.selection.group_search import is_small
from aner_db.selection.group_table import SUBROWS, Allocation, GroupTable
from aner_db.selection.listing import MOST_GROUPS, can_list, list_ways, set_holdings, set_squares, set_sums
from aner_db.selection.parts import Parts

_GLANCE = 2**10


def is_forced(
    row_count: int,
    shares: tuple[float, float] | int,
    *,
    classes: Integers | None = None,
    groups: Integers | None = None,
    or_worse: bool = False,
) -> bool:
    """Whether it is proved that every seed divides the rows alike, but for the folds' numbers.

    That needs one best allocation, and so few groups that `groups-v1` tries them all. With `or_worse`
    the first is enough, though its search then ends on other, worse allocations for some seeds.
    """
    parts = Parts.from_shares(shares)
    if groups is None:
        return parts.are_folds and row_count == parts.count
    # A glance at some rows settles it if the groups are many.
    if len(set(groups[:: row_count // _GLANCE + 1].tolist())) > max(MOST_GROUPS, parts.count):
        return False
    codes, groups = compact(groups)
    if parts.are_folds and len(codes) == parts.count:
        return True
    if len(codes) < parts.count or not can_list(len(codes), parts.count, symmetric=parts.are_folds):
        return False

    classes = np.zeros(row_count, np.uint8) if classes is None else compact(classes)[1]
    class_count = int(classes.max()) + 1
    table = GroupTable(groups, len(codes), classes.astype(np.min_scalar_type(class_count)), class_count)
    nothing_known = np.zeros((class_count, parts.count), np.int64)
    allocation = Allocation(table, tally(classes, class_count), nothing_known, parts)
    return (or_worse or is_small(allocation)) and _count_best(allocation, parts) == 1


def _count_best(allocation: Allocation, parts: Parts) -> int:
    """How many of the allocations with every class in every part have the lowest cost."""
    group_count = allocation.table.group_count
    held = allocation.table.dense(np.arange(group_count), every_class=True)[1]
    is_complete = set_holdings(held > 0, np.ones(held.shape[1], np.int32)) == held.shape[1]
    ways = list_ways(group_count, parts.count, symmetric=parts.are_folds)
    ways = ways.compress(is_complete[ways].all(axis=0), axis=1)
    weighted = held * allocation.weights
    squares = SUBROWS * set_squares(weighted @ held.T)
    costs = np.zeros(ways.shape[1], np.int64)
    for sets, targets in zip(ways, allocation.targets.T, strict=True):
        costs += (squares - set_sums(2 * weighted @ targets)).take(sets)
    return int(np.count_nonzero(costs == costs.min())) if len(costs) else 0
