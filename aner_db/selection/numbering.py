"""Numbers for classes and groups that depend on the seed and the rows, never on names."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from aner_db.selection.arrays import BLOCK, Integers, blocks, look_up, stable_order
from aner_db.selection.generator import SplitMix64
from aner_db.selection.shuffle import shuffled


class Numbering(NamedTuple):
    of_row: Integers
    codes: Integers  # the caller's code for each number


def renumber(codes: Integers, generator: SplitMix64) -> Numbering:
    """List the codes by first appearance, shuffle the list, and number them by their place in it."""
    code_count = int(codes.max(initial=0)) + 1
    if code_count > 4 * len(codes) + 256:
        used, dense = np.unique(codes, return_inverse=True)
        numbering = renumber(dense, generator)
        return Numbering(numbering.of_row, used[numbering.codes])
    listed = _by_first_appearance(codes, code_count)
    listed = listed.take(shuffled(len(listed), generator))
    numbers = np.zeros(code_count, np.min_scalar_type(len(listed)))
    numbers[listed] = np.arange(len(listed))
    return Numbering(look_up(numbers, codes), listed)


def _by_first_appearance(codes: Integers, code_count: int) -> Integers:
    unseen = len(codes)
    first_row = np.full(code_count, unseen, np.int32)
    for block in blocks(len(codes), max(BLOCK, code_count)):
        np.minimum.at(first_row, codes[block], np.arange(block.start, block.stop, dtype=np.int32))
        if first_row.max() < unseen:
            break
    used = np.flatnonzero(first_row < unseen)
    return used.take(stable_order(first_row.take(used)))
