"""Whether `rows-v1` or `groups-v1` has only one best answer to a request."""

from __future__ import annotations

import numpy as np

from aner_db.selection.arrays import Integers
from aner_db.selection.group_table import SUBROWS, Allocation, GroupTable
from aner_db.selection.listing import can_list, list_ways, set_holdings, set_squares, set_sums
from aner_db.selection.request import MOST_FOLDS, Parts

_GLANCE = 2**10


def is_forced(
    row_count: int,
    shares: tuple[float, float] | int,
    *,
    classes: Integers | None = None,
    groups: Integers | None = None,
) -> bool:
    """Whether one division of the rows is proved better than all others, but for the folds' numbers.

    Another seed then gives that division, or a worse one where the search does not try them all.
    """
    parts = Parts.from_shares(shares)
    if groups is None:
        return parts.are_folds and row_count == parts.count
    if len(np.unique(groups[:: row_count // _GLANCE + 1])) > (MOST_FOLDS if parts.are_folds else 20):
        return False
    codes = np.unique(groups)
    if parts.are_folds and len(codes) == parts.count:
        return True
    if len(codes) < parts.count or not can_list(len(codes), parts.count, symmetric=parts.are_folds):
        return False

    classes = np.zeros(row_count, np.uint8) if classes is None else np.unique(classes, return_inverse=True)[1]
    class_rows = np.bincount(classes)
    table = GroupTable(codes.searchsorted(groups), len(codes), classes, len(class_rows))
    allocation = Allocation(table, class_rows, np.zeros((len(class_rows), parts.count), np.int64), parts)
    held = table.dense(np.arange(len(codes)), every_class=True)[1]
    weighted = held * allocation.weights
    is_complete = set_holdings(held > 0, np.ones(held.shape[1], np.int32)) == held.shape[1]
    ways = list_ways(len(codes), parts.count, symmetric=parts.are_folds)
    ways = ways.compress(is_complete[ways].all(axis=0), axis=1)
    squares = SUBROWS * set_squares(weighted @ held.T)
    costs = np.zeros(ways.shape[1], np.int64)
    for sets, targets in zip(ways, allocation.targets.T, strict=True):
        costs += (squares - set_sums(2 * weighted @ targets)).take(sets)
    return len(costs) > 0 and np.count_nonzero(costs == costs.min()) == 1
