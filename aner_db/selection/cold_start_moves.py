"""Ways to give the values of a cold start their parts: draw an order, cut it, and divide one key anew."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from aner_db.selection.arrays import Integers, stable_order
from aner_db.selection.cold_start_table import ANY, Outcome, ValueTable, sums
from aner_db.selection.generator import SplitMix64
from aner_db.selection.links import neighbours_together
from aner_db.selection.shuffle import shuffled

_MOST_SKIPS = 16
_SCALE = 2**30


def drawn_order(table: ValueTable, generator: SplitMix64, *, even: bool) -> Integers:
    """All values in random order. If `even`, any stretch of it has the same share of each key's values."""
    if not even:
        return shuffled(table.size - 1, generator) + 1
    values, places = [], []
    for span in table.spans:
        count = span.stop - span.start
        values.append(shuffled(count, generator) + span.start)
        places.append((np.arange(count) * _SCALE + generator.draw(_SCALE)) // count)
    return np.concatenate(values).take(stable_order(np.concatenate(places)))


def gathered(table: ValueTable, order: Integers) -> Integers:
    """The order rearranged so that values which share rows stand near one another."""
    places = np.zeros(table.size, np.int32)
    places[order] = np.arange(len(order))
    left = [places.take(np.where(column, column, table.leads)) for column in table.columns]
    right = np.tile(places.take(table.leads), len(left))
    return order.take(neighbours_together(np.concatenate(left), right, len(order)))


def whole_chains(table: ValueTable, chain_of: Integers, order: Integers, shares: list[int]) -> Integers:
    """Sides that leave no row out: each held-out part is filled with chains, and train has the rest."""
    chain_of_value = np.zeros(table.size, np.intp)
    for column in table.columns:
        chain_of_value[column] = chain_of
    weights = sums(chain_of, table.weights, int(chain_of.max()) + 1)
    # One value stands for each chain, so that a chain of many values has no better place in the order.
    stand_ins = np.full(len(weights), table.size)
    np.minimum.at(stand_ins, chain_of, table.leads)
    waiting = chain_of_value.take(order)
    waiting = waiting[stand_ins.take(waiting) == order]
    sides = np.ones(len(weights), np.uint8)
    for part in range(1, len(shares)):
        room = table.total * shares[part]
        taken = _fill(weights.take(waiting) * sum(shares), room, table.total * min(shares) >> 8)
        sides[waiting[taken]] = 1 << part
        waiting = waiting[~taken]
    sides = sides.take(chain_of_value)
    sides[0] = ANY
    return sides


def cuts(table: ValueTable, order: Integers, shares: list[int], passes: int) -> Iterator[Outcome]:
    """Bisect for the held-out parts' lengths: the last at the head of the order, another at its tail."""
    count, last = len(order), len(shares) - 1
    lengths = dict.fromkeys(range(last, 0, -1), count // 4)
    for part in list(lengths) * (1 if last == 1 else passes):  # each cut disturbs the other
        low, high = 0, count - (sum(lengths.values()) - lengths[part])
        while True:
            sides = np.ones(table.size, np.uint8)
            sides[0] = ANY
            sides[order[count - lengths[1] :]] = 2 if last == 2 else 1
            sides[order[: lengths[last]]] = 1 << last
            yield (outcome := table.settle(sides))
            kept = sum(outcome.kept)
            excess = outcome.kept[part] * sum(shares) - kept * shares[part]
            low, high = (low, lengths[part]) if excess > 0 else (lengths[part], high)
            if high - low <= 1 or abs(excess) <= kept * min(shares) >> 8:
                break
            lengths[part] = (low + high) // 2


def redivided(
    table: ValueTable, sides: Integers, key: int, order: Integers, shares: list[int], *, by_rows: bool
) -> Integers:
    """Divide the values of one key anew between each two parts, so that these keep rows in proportion.

    With the other keys fixed, what one value keeps does not depend on another. The values that are first
    in line for a part are those with most of their rows there or, without `by_rows`, those that it has.
    """
    offers, fixed = table.offers(sides, key)
    span, sides = table.spans[key], sides.copy()
    own = sides[span]
    order = order[(order >= span.start) & (order < span.stop)] - span.start
    for giver, taker in reversed(list(combinations(range(len(shares)), 2))):
        values = order[own.take(order) & (1 << giver | 1 << taker) != 0]
        lost, won = offers[giver].take(values), offers[taker].take(values)
        ranks = lost * _SCALE // np.maximum(lost + won, 1) if by_rows else own.take(values) == 1 << giver
        line = stable_order(ranks)
        steps = (won * shares[giver] + lost * shares[taker]).take(line)
        room = int(fixed[giver] + lost.sum()) * shares[taker] - int(fixed[taker]) * shares[giver]
        # A value that keeps nothing in either part stays where it is.
        counts = np.flatnonzero(steps)
        taken = _fill(steps.take(counts), room, room >> 9)
        own[values.take(line.take(counts))] = np.where(taken, 1 << taker, 1 << giver)
    return sides


def every_choice(sides: Integers, values: Integers, part_count: int) -> Integers:
    """A column of sides for each way to place a few values, while the others stay."""
    choices = sides[:, None].repeat(part_count ** len(values), axis=1)
    choices[values] = 1 << np.indices((part_count,) * len(values), np.uint8).reshape(len(values), -1)
    return choices


def _fill(sizes: Integers, room: int, slack: int) -> Integers:
    """Which sizes to take so that they sum to about `room`: the first ones, passing over any too large."""
    taken = np.zeros(len(sizes), bool)
    waiting = np.arange(len(sizes))
    for _ in range(_MOST_SKIPS):
        totals = sizes.take(waiting).cumsum()
        count = int(totals.searchsorted(room, "right"))
        taken[waiting[:count]] = True
        room -= int(totals[count - 1]) if count else 0
        waiting = waiting[count:]
        if room <= slack or not len(waiting):
            break
        if sizes[waiting[0]] - room <= slack:
            taken[waiting[0]] = True
            return taken
        waiting = waiting[sizes.take(waiting) <= room + slack]
    if room > slack and not taken.all():
        smallest = np.flatnonzero(~taken)[sizes[~taken].argmin()]
        taken[smallest] = sizes[smallest] < 2 * room
    return taken
