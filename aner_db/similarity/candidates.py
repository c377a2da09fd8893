"""Trying the pairs that a filter leaves, but only for as long as the goal needs them."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from aner_db.records.ragged import offsets_of, ranges
from aner_db.similarity.arrays import batches, distinct, mixed, run_offsets
from aner_db.similarity.goals import Goal, Links

Screen = Callable[[np.ndarray, np.ndarray], np.ndarray]  # which pairs of items may be alike
Verify = Callable[[np.ndarray, np.ndarray], Links]  # the pairs of items that are
Advance = Callable[[float], None]  # told of each further share of the work that is done

_ROUND_PAIRS = 1 << 18
_BATCH_ENTRIES = 1 << 17
_LONG_RANGE = 256


class Candidates(NamedTuple):
    """Item `askers[i]` may be like any of `members[starts[i] : stops[i]]`."""

    askers: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    members: np.ndarray

    @classmethod
    def in_buckets(cls, items: np.ndarray, starts: np.ndarray, stops: np.ndarray, goal: Goal) -> Candidates:
        """`items` are listed bucket by bucket, and each has a range of the list, from its bucket's start."""
        if goal.is_symmetric:
            starts, members = np.arange(1, len(items) + 1), items
        else:
            answers = goal.answers[items]
            places = offsets_of(answers)
            starts, stops, members = places[starts], places[stops], items[answers]
        chosen = np.flatnonzero((starts < stops) & goal.asks[items])
        return cls(items[chosen], starts[chosen], stops[chosen], members)

    def staggered(self) -> Candidates:
        """Each long range cut in two somewhere, or the askers of a chain would all try the same members."""
        is_long = self.stops - self.starts > _LONG_RANGE
        if not is_long.any():
            return self
        askers, starts, stops = (np.repeat(values, 1 + is_long) for values in self[:3])
        firsts = offsets_of(1 + is_long)[:-1][is_long]
        draws = (mixed(firsts.astype(np.uint64)) >> np.uint64(1)).view(np.int64)
        stops[firsts] = starts[firsts + 1] = starts[firsts] + 1 + draws % (stops - starts - 1)[firsts]
        return Candidates(askers, starts, stops, self.members)


class Judge:
    """Verifies each pair once, and tells the goal."""

    def __init__(self, goal: Goal, verify: Verify) -> None:
        self.goal, self._verify = goal, verify
        self._tried: list[np.ndarray] = []  # sorted runs, each at least twice as long as the next

    def try_pairs(self, left: np.ndarray, right: np.ndarray) -> None:
        pairs = distinct(np.minimum(left, right).astype(np.int64) << 32 | np.maximum(left, right))
        for run in self._tried:
            pairs = pairs[run.take(np.searchsorted(run, pairs), mode="clip") != pairs]
        if not len(pairs):
            return
        self.goal.add(self._verify(pairs >> 32, pairs & 0xFFFFFFFF))
        while self._tried and len(self._tried[-1]) < 2 * len(pairs):
            pairs = np.sort(np.concatenate([self._tried.pop(), pairs]), kind="stable")
        self._tried.append(pairs)

    def work_through(
        self, candidates: Candidates, screen: Screen | None = None, advance: Advance | None = None
    ) -> None:
        askers, starts, stops, members = candidates.staggered()
        for first in range(0, len(askers), _BATCH_ENTRIES):
            some = slice(first, first + _BATCH_ENTRIES)
            low, high = starts[some].min(), stops[some].max()
            self._in_rounds(askers[some], starts[some] - low, stops[some] - low, members[low:high], screen)
            if advance:
                advance(len(askers[some]) / len(askers))

    def _in_rounds(
        self,
        askers: np.ndarray,
        starts: np.ndarray,
        stops: np.ndarray,
        members: np.ndarray,
        screen: Screen | None,
    ) -> None:
        """Each asker takes a few members in a round, and twice as many as were of use in the next.

        In a crowd of copies, the first round settles nearly all, and the next jumps over them.
        """
        goal = self.goal
        widths = np.full(len(askers), max(1, _ROUND_PAIRS // 2 // len(askers)))
        while len(askers):
            own, labels = goal.labels(askers), goal.labels(members)
            runs = run_offsets(labels)
            run_ends = np.repeat(runs[1:], np.diff(runs))
            starts = np.where(labels[starts] == own, run_ends[starts], starts)
            widths = np.minimum(widths, stops - starts).clip(0) * goal.asks[askers]
            useful = np.zeros(len(askers), np.int64)
            for some in batches(widths, _ROUND_PAIRS):
                places = ranges(starts[some], widths[some])
                is_useful = labels[places] != np.repeat(own[some], widths[some])
                useful[some] = np.diff(offsets_of(is_useful)[offsets_of(widths[some])])
                left, right = np.repeat(askers[some], useful[some]), members[places[is_useful]]
                passed = screen(left, right) if screen else slice(None)
                self.try_pairs(left[passed], right[passed])
            starts = starts + widths
            going = np.flatnonzero((starts < stops) & goal.asks[askers])
            askers, starts, stops, widths = askers[going], starts[going], stops[going], 2 * useful[going]
