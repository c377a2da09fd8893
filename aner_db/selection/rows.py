"""Independent rows: shuffle within each class, and cut at its quotas."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from aner_db.selection.arrays import BLOCK, Integers, blocks, ranges, stable_order, starts_of
from aner_db.selection.generator import SplitMix64
from aner_db.selection.shuffle import resolve_swaps


def place_rows(classes: Integers, quotas: Integers, generator: SplitMix64) -> Integers:
    """The part of each row, given how many rows of each class (axis 0) each part (axis 1) takes."""
    class_rows = quotas.sum(axis=1)
    starts = starts_of(class_rows)
    # A large class is shuffled alone and small ones together, so that the work stays in cache.
    cuts = (np.flatnonzero(np.diff(starts // BLOCK)) + 1).tolist()
    by_class = np.concatenate(
        [_shuffle_and_cut(quotas[first:last], generator) for first, last in pairwise([0, *cuts, len(quotas)])]
    )
    if len(quotas) == 1:
        return by_class

    placed = np.empty(len(classes), np.uint8)
    for block in blocks(len(classes), max(BLOCK, len(quotas))):
        counts = np.bincount(classes[block], minlength=len(quotas))
        placed[block][stable_order(classes[block])] = by_class.take(ranges(starts, counts))
        starts += counts
    return placed


def _shuffle_and_cut(quotas: Integers, generator: SplitMix64) -> Integers:
    """The parts of the rows of these classes, one class after another."""
    class_rows = quotas.sum(axis=1)
    step_counts = class_rows - quotas[:, 0]  # part 0 is what remains, so it needs no steps
    bounds = -ranges(-class_rows, step_counts)
    picks = generator.draws(bounds)
    tops = bounds
    tops -= 1
    if len(quotas) > 1:
        offsets = starts_of(class_rows).repeat(step_counts)
        picks += offsets
        tops += offsets
    part_at = np.tile(np.arange(quotas.shape[1], dtype=np.uint8), len(quotas)).repeat(quotas.ravel())
    positions, rows = resolve_swaps(tops, picks, len(part_at))
    placed = np.zeros(len(part_at), np.uint8)
    placed[rows] = part_at.take(positions)
    return placed
