"""Fisher-Yates without a loop over its steps."""

from __future__ import annotations

import numpy as np

from aner_db.selection.arrays import LOW_HALF, Integers
from aner_db.selection.generator import SplitMix64
from aner_db.selection.parts import check_row_count, check_seed


def permutation(n: int, seed: int) -> Integers:
    """0 to n - 1 after Fisher-Yates: i from n - 1 down to 1 is swapped with a draw below i + 1."""
    return shuffled(check_row_count(n), SplitMix64(check_seed(seed)))


def shuffled(length: int, generator: SplitMix64) -> Integers:
    tops = np.arange(length - 1, -1, -1)
    picks = np.zeros(length, np.int64)  # the last step swaps 0 with itself, and draws nothing
    picks[:-1] = generator.draws(tops[:-1] + 1)
    positions, items = resolve_swaps(tops, picks, length)
    order = np.empty(length, np.int64)
    order[positions] = items
    return order


def resolve_swaps(tops: Integers, picks: Integers, length: int) -> tuple[Integers, Integers]:
    """Swap each top with its pick, highest top first, in `arange(length)`. Overwrites `picks`.

    The tops are distinct and no pick is above its top. Returns the tops, in another order, and
    the item that ends up at each.
    """
    steps = picks
    steps <<= 32
    steps |= tops
    steps.sort()  # by pick, and the steps that share a pick from last to first
    tops = steps & LOW_HALF
    items = steps
    items >>= 32

    # The first step to pick a position takes the item that began there. Any later one takes
    # what the step before it left, which came from that step's top.
    later = np.flatnonzero(items[:-1] == items[1:])
    last_filled_from = np.full(length, LOW_HALF, np.uint32)
    np.minimum.at(last_filled_from, items, tops.astype(np.uint32))
    origins: Integers = tops.take(later + 1)
    # Each step carries one item, so the chains share no links, and the longest is O(log n).
    while len(later):
        items[later] = origins
        earlier = last_filled_from.take(origins)
        moved = np.flatnonzero(earlier != LOW_HALF)
        later, origins = later.take(moved), earlier.take(moved)
    return tops, items
