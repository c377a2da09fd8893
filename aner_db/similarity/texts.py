"""The search for texts that are alike: exact where that is affordable, and else by MinHash bands."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from aner_db.records.ragged import offsets_of
from aner_db.similarity.arrays import batches, mixed, run_offsets
from aner_db.similarity.candidates import Advance, Candidates, Judge
from aner_db.similarity.goals import Chains, Goal, Links, Pairs, Question
from aner_db.similarity.prefixes import Prefixes
from aner_db.similarity.shingles import Shingled
from aner_db.similarity.sketches import BINS, Bands, sketched

EXACT_BYTES = 1 << 24
EXACT_CANDIDATES = 100_000_000
_CROWD_BYTES = 1 << 22
_CROWD = 32  # a larger bucket is a crowd if its texts resemble one another
_SURE_CROWD = 1024  # and one larger than this in any case


def search_texts(texts: Shingled, threshold: Fraction, goal: Goal, advance: Advance) -> float:
    """Hand the goal the pairs that it needs. Returns the chance of missing one at the threshold."""
    if goal.count < 2 or not goal.asks.any() or not goal.answers.any():
        return 0.0
    judge = Judge(goal, lambda left, right: texts.alike(left, right, threshold))
    bands = Bands.chosen(float(threshold))
    if bands is None or texts.lengths.sum() <= EXACT_BYTES:
        budget = None if bands is None else EXACT_CANDIDATES
        items = np.arange(goal.count)
        if (
            _search_exactly(texts, items, np.zeros_like(items), threshold, judge, advance, budget)
            or bands is None
        ):
            return 0.0
    search = _BandSearch(texts, bands, judge, _part_of(advance, 0.4))
    for bins in bands.bins():
        search.try_band(bins)
        advance(0.3 / bands.number)
    search.try_crowds(threshold, _part_of(advance, 0.3))
    return bands.miss_chance


def _part_of(advance: Advance, weight: float) -> Advance:
    return lambda share: advance(weight * share)


def _search_exactly(
    texts: Shingled,
    items: np.ndarray,
    groups: np.ndarray,
    threshold: Fraction,
    judge: Judge,
    advance: Advance,
    budget: int | None = None,
) -> bool:
    """False, with nothing done, if there are more candidates than `budget`."""
    prefixes = Prefixes(texts, items, groups, float(threshold))
    candidates = prefixes.candidates(judge.goal)
    counts = candidates.stops - candidates.starts
    # The longest ranges are those of copies, which cost the same with bands.
    if budget is not None and counts.clip(max=_SURE_CROWD).sum() > budget:
        return False
    if isinstance(judge.goal, Pairs) and counts.max(initial=0) > _SURE_CROWD:
        # All texts within half the distance of one are alike, so too many pairs are refused before the work.
        centre = np.full(len(items), candidates.askers[counts.argmax()])
        near = items[prefixes.may_be_alike(centre, items)]
        judge.goal.foresee(texts.alike(centre[: len(near)], near, (1 + threshold) / 2).right)
    judge.work_through(candidates, prefixes.may_be_alike, advance)
    return True


class _BandSearch:
    """Tries the pairs of each small bucket. A crowded one is left to the exact filter.

    Bands cannot tell the texts of one template apart, while their rarest shingles can.
    """

    def __init__(self, texts: Shingled, bands: Bands, judge: Judge, advance: Advance) -> None:
        self._texts, self._least, self._judge = texts, bands.least, judge
        count = judge.goal.count
        self._by_text, self._by_bin = np.empty((count, BINS), np.uint8), np.empty((BINS, count), np.uint8)
        for some, sketches in sketched(texts):
            self._by_text[some], self._by_bin[:, some] = sketches, sketches.T
            advance(len(sketches) / count)
        self._items, everyone = np.arange(count), np.ones(count, bool)
        self._crowds = Chains(self._items, Question(everyone, everyone, self._items))
        self._is_crowded = ~everyone

    def _may_be_alike(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        agreeing = np.empty(len(left), np.uint8)
        for some in (slice(start, start + 4096) for start in range(0, len(left), 4096)):
            equal = self._by_text.take(left[some], axis=0) == self._by_text.take(right[some], axis=0)
            agreeing[some] = np.einsum("ij->i", equal.view(np.uint8))
        return agreeing >= self._least

    def _buckets(self, bins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The items that agree with another in these bins, bucket by bucket, and each bucket's size."""
        keys, item_bits = np.zeros(len(self._items), np.uint64), np.uint64(len(self._items).bit_length())
        for place, number in enumerate(bins):
            keys.view(np.uint8)[place::8] = self._by_bin[number]
        keys = mixed(keys) >> item_bits << item_bits | self._items.view(np.uint64)
        keys.sort()
        is_next = (keys[1:] ^ keys[:-1]) >> item_bits == 0
        keys = keys[np.append(is_next, False) | np.append(False, is_next)]
        items = (keys ^ keys >> item_bits << item_bits).view(np.int64)
        return items, np.diff(run_offsets(keys >> item_bits))

    def try_band(self, bins: np.ndarray) -> None:
        items, sizes = self._buckets(bins)
        starts = offsets_of(sizes)[:-1]
        is_crowd, large = sizes > _SURE_CROWD, np.flatnonzero(sizes > _CROWD)
        samples = (starts[large, None] + np.arange(16) * sizes[large, None] // 16).ravel()
        resembling = self._may_be_alike(items[samples], items[samples + 1]).reshape(-1, 16)
        is_crowd[large] |= resembling.sum(axis=1) >= 4
        crowded = items[np.repeat(is_crowd, sizes)]
        self._is_crowded[crowded] = True
        self._crowds.add(Links(crowded, np.repeat(items[starts[is_crowd]], sizes[is_crowd]), crowded))
        items, sizes = items[np.repeat(~is_crowd, sizes)], sizes[~is_crowd]
        offsets = offsets_of(sizes)
        starts, stops = np.repeat(offsets[:-1], sizes), np.repeat(offsets[1:], sizes)
        candidates = Candidates.in_buckets(items, starts, stops, self._judge.goal)
        self._judge.work_through(candidates, self._may_be_alike)

    def try_crowds(self, threshold: Fraction, advance: Advance) -> None:
        items = np.flatnonzero(self._is_crowded)
        items = items[np.argsort(self._crowds.labels(items), kind="stable")]
        crowds = self._crowds.labels(items)
        offsets = run_offsets(crowds)
        for some in batches(np.diff(offsets_of(self._texts.lengths[items])[offsets]), _CROWD_BYTES):
            own = slice(offsets[some.start], offsets[some.stop])
            part = _part_of(advance, (own.stop - own.start) / len(items))
            _search_exactly(self._texts, items[own], crowds[own], threshold, self._judge, part)
        if not len(items):
            advance(1)
