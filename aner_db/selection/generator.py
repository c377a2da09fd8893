"""SplitMix64, and unbiased draws from it, one at a time or by the array."""

from __future__ import annotations

import numpy as np

from aner_db.selection.arrays import Integers, blocks

GAMMA = 0x9E3779B97F4A7C15
_MIXES = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_MASK = 2**64 - 1
_BLOCK = 2**14
_STRIDES = np.arange(1, _BLOCK + 1, dtype=np.uint64) * np.uint64(GAMMA)


class SplitMix64:
    """One stream of draws. `draw` and `draws` consume it alike."""

    def __init__(self, seed: int) -> None:
        self._state = seed

    def output(self) -> int:
        value = self._state = (self._state + GAMMA) & _MASK
        for shift, multiplier in _MIXES:
            value = (value ^ value >> shift) * multiplier & _MASK
        return value ^ value >> 31

    def draw(self, bound: int) -> int:
        """A uniform integer below `bound`."""
        while (value := self.output()) < 2**64 % bound:
            pass
        return value % bound

    def draws(self, bounds: Integers) -> Integers:
        """One draw for each bound, in order."""
        unsigned = bounds.astype(np.int64, copy=False).view(np.uint64)
        drawn = np.empty(len(bounds), np.int64)
        for block in blocks(len(bounds), _BLOCK):
            below = unsigned[block]
            values = self._peek(len(below))
            # Only an output under its bound can be rejected, which is too rare to need speed.
            if values.min() < below.max():
                drawn[block] = [self.draw(bound) for bound in below.tolist()]
            else:
                np.remainder(values, below, out=drawn[block].view(np.uint64))
                self._state = (self._state + len(below) * GAMMA) & _MASK
        return drawn

    def outputs(self, count: int) -> Integers:
        """The next outputs, as uint64."""
        values = np.empty(count, np.uint64)
        for block in blocks(count, _BLOCK):
            values[block] = self._peek(block.stop - block.start)
            self._state = (self._state + (block.stop - block.start) * GAMMA) & _MASK
        return values

    def _peek(self, count: int) -> Integers:
        values = _STRIDES[:count] + np.uint64(self._state)
        for shift, multiplier in _MIXES:
            values ^= values >> np.uint64(shift)
            values *= np.uint64(multiplier)
        values ^= values >> np.uint64(31)
        return values
