"""Moves and swaps between samples of two parts, after Kernighan and Lin."""

from __future__ import annotations

import numpy as np

from aner_db.selection.arrays import NEVER, Integers
from aner_db.selection.generator import SplitMix64
from aner_db.selection.group_table import SUBROWS, Allocation

_SAMPLE = 32
_MOST_UPHILL = 3
_MOST_REFUSED = 8


def trade(
    allocation: Allocation, line: int | None, left: int, right: int, generator: SplitMix64
) -> tuple[bool, int]:
    """Work on one line, or with None on the numbers of groups. Returns whether it helped, and the work."""
    giving, taking = (_sample(allocation, line, part, generator) for part in (left, right))
    lines, held = allocation.table.dense(np.concatenate([giving, taking]), every_class=False)
    # Offer 0 of each side is no group at all, which makes a swap a move.
    nothing = np.zeros((1, len(lines)), np.int64)
    given, taken = (np.concatenate([nothing, side]) for side in (held[: len(giving)], held[len(giving) :]))
    excess = allocation.excess(lines)
    weights, gap = allocation.weights[lines], excess[:, left] - excess[:, right]
    rows = allocation.rows[lines]
    left_rows, right_rows = rows[:, left], rows[:, right]
    if line is None:
        # One more line, on which each group is one row, and which no part can run out of.
        given, taken = (np.column_stack([side, np.arange(len(side)) > 0]) for side in (given, taken))
        count_excess = allocation.counts * SUBROWS - allocation.count_targets
        weights = np.append(weights, allocation.count_weight)
        gap = np.append(gap, count_excess[left] - count_excess[right])
        left_rows, right_rows = np.append(left_rows, 2**32), np.append(right_rows, 2**32)

    swaps = _best_swaps(given, taken, weights, gap, left_rows, right_rows)
    gone = [giving[give - 1] for give, _ in swaps if give]
    come = [taking[take - 1] for _, take in swaps if take]
    if swaps:
        allocation.move(np.array(gone + come), np.array([right] * len(gone) + [left] * len(come)))
    return bool(swaps), len(given) * len(taken) * len(lines)


def _sample(allocation: Allocation, line: int | None, part: int, generator: SplitMix64) -> Integers:
    """Some groups of the part that hold the line's class, and some of any class."""
    table = allocation.table
    # Group numbers are shuffled, so any run of them is a random sample.
    reach = 4 * _SAMPLE * table.group_count // max(int(allocation.counts[part]), 1)
    found = []
    if line is not None and line < table.class_count and table.holder_counts[line]:
        holders = table.holders(line)
        near = window(holders, generator.draw(len(holders)), reach)
        found = near[allocation.part_of.take(near) == part][:_SAMPLE].tolist()
    start = generator.draw(table.group_count)
    others = (window(allocation.part_of, start, reach) == part).nonzero()[0][: 2 * _SAMPLE]
    found += ((others + start) % table.group_count).tolist()
    most = min(2 * _SAMPLE, max(2**20 // table.class_count, 4))  # bounds the dense tables
    return np.array(list(dict.fromkeys(found))[:most], np.int64)


def window(values: Integers, start: int, length: int) -> Integers:
    """Up to `length` values from `start` on, going round the end at most once."""
    tail = values[start : start + length]
    return np.concatenate([tail, values[: min(start, length - len(tail))]])


def _best_swaps(
    given: Integers,
    taken: Integers,
    weights: Integers,
    gap: Integers,
    left_rows: Integers,
    right_rows: Integers,
) -> list[tuple[int, int]]:
    """Make the cheapest swap again and again, even uphill, and keep those up to the lowest cost reached."""
    weighted_given, weighted_taken = given * weights, taken * weights
    squares = SUBROWS * (
        (weighted_given * given).sum(axis=1)[:, None]
        + (weighted_taken * taken).sum(axis=1)
        - 2 * np.einsum("il,jl->ij", weighted_given, taken)
    )
    barred = _takes_last(given, taken, left_rows) | _takes_last(taken, given, right_rows).T
    barred[0, 0] = True
    could_run_out = (given.sum(axis=0) >= left_rows).any() or (taken.sum(axis=0) >= right_rows).any()

    swaps: list[tuple[int, int]] = []
    change = lowest = kept = refused = 0
    while len(swaps) - kept < _MOST_UPHILL and refused < _MOST_REFUSED:
        costs = squares + weighted_taken.dot(gap)
        costs -= weighted_given.dot(gap)[:, None]
        np.putmask(costs, barred, NEVER)
        give, take = divmod(int(costs.argmin()), len(taken))
        if barred[give, take]:
            break
        moved = given[give] - taken[take]
        if could_run_out:
            left_after, right_after = left_rows - moved, right_rows + moved
            if not (left_after.all() and right_after.all()):
                barred[give, take] = True
                refused += 1
                continue
            left_rows, right_rows = left_after, right_after
        gap = gap - 2 * SUBROWS * moved
        if give:
            barred[give] = True
        if take:
            barred[:, take] = True
        swaps.append((give, take))
        change += int(costs[give, take])
        if change < lowest:
            lowest, kept = change, len(swaps)
    return swaps[:kept]


def _takes_last(leaving: Integers, coming: Integers, part_rows: Integers) -> Integers:
    """For each pair of offers, whether the part would be left without one of its classes."""
    is_last = leaving == part_rows
    at_risk = is_last.any(axis=0)
    return is_last[:, at_risk] @ (coming[:, at_risk] == 0).T
