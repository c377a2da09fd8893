"""Independent rows: shuffle within each class, and cut at its quotas."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from aner_db.records.ragged import ranges
from aner_db.selection.arrays import BLOCK, Integers, blocks, stable_order, starts_of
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
    numbers = np.arange(len(quotas), dtype=classes.dtype)
    for block in blocks(len(classes), max(BLOCK, len(quotas))):
        order = stable_order(classes[block])
        counts = np.diff(classes[block].searchsorted(numbers, "right", sorter=order), prepend=0)
        placed[block][order] = _runs(by_class, starts, counts)
        starts += counts
    return placed


def _runs(values: Integers, starts: Integers, lengths: Integers) -> Integers:
    """These runs of the values, joined. Slices are quicker unless the runs are many."""
    if len(starts) > 256:
        return values.take(ranges(starts, lengths))
    return np.concatenate([values[start:stop] for start, stop in zip(starts, starts + lengths, strict=True)])


def _shuffle_and_cut(quotas: Integers, generator: SplitMix64) -> Integers:
    """The parts of the rows of these classes, one class after another."""
    class_rows = quotas.sum(axis=1)
    step_counts = class_rows - quotas[:, 0]  # part 0 is what remains, so it needs no steps
    bounds = (class_rows + starts_of(step_counts)).repeat(step_counts)
    bounds -= np.arange(len(bounds))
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
