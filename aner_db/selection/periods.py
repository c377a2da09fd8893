"""Cuts in time, and the rows that must be left out around them. Nothing here is random."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from aner_db.selection.arrays import Integers, look_up
from aner_db.selection.parts import LEFT


def nearest_cut(times: Integers, share: float, weights: Integers | None = None) -> int | None:
    """The time from which on the rows, or their weights, come nearest to `share` of them.

    A tie holds out more. Some rows stay before it, so there is none if all are of one instant.
    """
    if not len(times):
        return None
    if weights is None:
        wanted = share * len(times)
        place = min(max(len(times) - math.ceil(wanted), 0), len(times) - 1)
        time = np.partition(times, place)[place]
    else:
        wanted, order = share * int(weights.sum()), np.argsort(times)[::-1]
        time = times[order[min(int(weights[order].cumsum().searchsorted(wanted)), len(times) - 1)]]
    is_later = times > time
    cuts = [int(time)] if (times < time).any() else []
    cuts += [int(times.min(where=is_later, initial=np.iinfo(np.int64).max))] if is_later.any() else []

    def distance(cut: int) -> float:
        held = np.count_nonzero(times >= cut) if weights is None else weights.sum(where=times >= cut)
        return round(abs(int(held) - wanted), 6)  # so that a float's last digit breaks no tie

    return min(cuts, key=distance, default=None)


def leave_out_known_groups(numbers: Integers, keys: Sequence[Integers], free: Integers | None = None) -> None:
    """Leave out each row, or each `free` one, that shares a key with a kept row of an earlier part.

    A key has a code for each row, or -1.
    """
    taken = [np.zeros(int(codes.max()) + 2, bool) for codes in keys]  # -1 reads the last, which stays False
    for part in range(LEFT) if keys else ():
        is_own = numbers == part
        for codes, is_taken in zip(keys, taken, strict=True) if part else ():
            clashes = is_own & is_taken[codes]
            numbers[clashes if free is None else clashes & free] = LEFT
        kept = numbers == part
        for codes, is_taken in zip(keys, taken, strict=True):
            is_taken[codes[kept]] = True
            is_taken[-1] = False


def latest_of_each(codes: Integers, starts: Integers, ends: Integers, validation: int, test: int) -> Integers:
    """For each code, test takes the rows of its last distinct times, and validation of those before.

    A code with too few stays in train. A row whose end reaches its code's next part is left out.
    """
    order = np.lexsort((starts, codes))
    owners, times = codes[order], starts[order]
    is_first = np.append(True, owners[1:] != owners[:-1])
    instants = np.cumsum(is_first | np.append(True, times[1:] != times[:-1]))
    runs, firsts = np.cumsum(is_first) - 1, np.flatnonzero(is_first)
    last = instants[np.append(firsts[1:], len(order)) - 1]
    has_enough = (last - instants[firsts] >= validation + test) & (owners[firsts] >= 0)
    age = np.where(has_enough[runs], last[runs] - instants, validation + test)
    parts = np.where(age < test, 2, age < validation + test).astype(np.uint8)

    # Sorted, each part is a run of rows, and the next of its code begins where it ends.
    begins = is_first | np.append(True, parts[1:] != parts[:-1])
    following = look_up(np.append(np.flatnonzero(begins)[1:], 0), np.cumsum(begins) - 1)
    parts[~is_first[following] & (ends[order] >= times[following])] = LEFT
    numbers = np.empty(len(order), np.uint8)
    numbers[order] = parts
    return numbers
