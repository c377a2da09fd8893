"""Chains: the rows that are linked by sharing a value of any key, however many steps apart."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from aner_db.errors import InputError, listed
from aner_db.selection.arrays import Integers, look_up, stable_order
from aner_db.selection.parts import check_row_count


def chains(keys: Sequence[Integers]) -> Integers:
    """A nonnegative code for each row, which is equal exactly for rows that are linked.

    Each key has a code for each row, or -1 for a row without it. A row with no key is alone.
    """
    check_keys(keys)
    chain_of, count = _each_missing_alone(keys[0])
    for key in keys[1:]:
        values, value_count = _each_missing_alone(key)
        # Any one row can stand for its value: the others are linked to that one.
        hubs = np.empty(value_count, np.int32)
        hubs[values] = chain_of
        joined, count = _components(chain_of, look_up(hubs, values), count)
        chain_of = look_up(joined, chain_of)
    return chain_of


def check_keys(keys: Sequence[Integers]) -> int:
    """The number of rows."""
    lengths = [len(key) for key in keys]
    if len(set(lengths)) != 1:
        raise InputError(
            "there must be at least one key, and each must have a code for each row.",
            found=f"keys of {listed(lengths)} rows." if lengths else "no key.",
        )
    return check_row_count(lengths[0])


def _each_missing_alone(key: Integers) -> tuple[Integers, int]:
    """New int32 codes in which each row without the key has a value of its own, and a bound on them."""
    count = int(key.max(initial=0)) + 1
    missing = np.flatnonzero(key < 0)
    if count > 2 * len(key) + 256:
        used, key = np.unique(key, return_inverse=True)
        count = len(used)
    codes = key.astype(np.int32)
    codes[missing] = np.arange(count, count + len(missing))
    return codes, count + len(missing)


def _components(left: Integers, right: Integers, count: int) -> tuple[Integers, int]:
    """A code for each node's connected component, and a bound on the codes. Edges join left to right."""
    left, right = _without_loops(left, right)
    codes = np.arange(count, dtype=np.int32)
    if not len(left):
        return codes, count
    if 4 * len(left) < count:  # most nodes have no edge, and need not go through the later rounds
        linked = np.zeros(count, bool)
        linked[left] = linked[right] = True
        ends = np.flatnonzero(linked)
        places = np.empty(count, np.int32)
        places[ends] = codes[: len(ends)]
        joined, _ = _components(places.take(left), places.take(right), len(ends))
        codes[ends] = ends.take(joined)
        return codes, count
    trees, count = _trees(left, right, count)
    joined, count = _components(look_up(trees, left), look_up(trees, right), count)
    return look_up(joined, trees), count


def neighbours_together(left: Integers, right: Integers, count: int) -> Integers:
    """The nodes in an order in which each component is one stretch, as is each tree on the way to it."""
    left, right = _without_loops(left, right)
    if not len(left):
        return np.arange(count)
    trees, count = _trees(left, right, count)
    places = np.empty(count, np.int32)
    places[neighbours_together(look_up(trees, left), look_up(trees, right), count)] = np.arange(count)
    return stable_order(look_up(places, trees))


def _without_loops(left: Integers, right: Integers) -> tuple[Integers, Integers]:
    kept = np.flatnonzero(left != right)
    return left.take(kept), right.take(kept)


def _trees(left: Integers, right: Integers, count: int) -> tuple[Integers, int]:
    """Join each node to its lowest neighbour below it. Returns each node's tree, and the number of trees.

    A node that stays alone has a lower neighbour among the trees, so two rounds halve the nodes with edges.
    """
    numbers = np.arange(count, dtype=np.int32)
    roots = numbers.copy()
    np.minimum.at(roots, np.maximum(left, right), np.minimum(left, right))
    tops = np.flatnonzero(roots == numbers)
    while not np.array_equal(above := look_up(roots, roots), roots):
        roots = above
    numbers[tops] = np.arange(len(tops))
    return look_up(numbers, roots), len(tops)
