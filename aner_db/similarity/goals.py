"""What a search is for: every pair, one partner for each row, or the chains.

A goal tells the search which pairs of items it no longer needs. That is why thousands of near copies cost
far less than their square, unless every pair of them is asked for.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from aner_db.records.ragged import offsets_of, ranges
from aner_db.similarity.arrays import batches, numbered


class Question(NamedTuple):
    """A row that `asks` may be paired with a row that `answers`, if their `sides` differ."""

    asks: np.ndarray
    answers: np.ndarray
    sides: np.ndarray  # nonnegative


class Links(NamedTuple):
    left: np.ndarray
    right: np.ndarray
    scores: np.ndarray

    @classmethod
    def joined(cls, pieces: list[Links]) -> Links:
        empty = cls(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
        return cls(*map(np.concatenate, zip(empty, *pieces, strict=True)))

    def where(self, chosen: np.ndarray) -> Links:
        return Links(self.left[chosen], self.right[chosen], self.scores[chosen])


class Goal:
    """`items` has the item of each row, or -1 for a row that matches nothing."""

    is_symmetric = True  # if so, the search need only try each pair in one direction

    def __init__(self, items: np.ndarray, question: Question) -> None:
        self.items, self.question = items, question
        self.count = int(items.max(initial=-1)) + 1
        self.asks, self.answers = self._with_any(question.asks), self._with_any(question.answers)

    def labels(self, items: np.ndarray) -> np.ndarray:
        """A pair of items with one label is of no use."""
        return items

    def add(self, links: Links) -> None:
        """Take pairs of items that are alike. None comes twice, in either direction."""
        raise NotImplementedError

    def _with_any(self, rows: np.ndarray) -> np.ndarray:
        flags = np.zeros(self.count + 1, bool)
        flags[self.items[rows]] = True
        return flags[:-1]


class Pairs(Goal):
    """Every pair of rows. `require` gets their number so far, before any is made, and may refuse it."""

    def __init__(self, items: np.ndarray, question: Question, require: Callable[[int], None]) -> None:
        super().__init__(items, question)
        self.is_symmetric = bool(question.asks.all() and question.answers.all())
        self._require, self._found = require, list[Links]()
        self._askers, self._answerers, self._both = (
            np.bincount(items[chosen & (items >= 0)], minlength=self.count)
            for chosen in (question.asks, question.answers, question.asks & question.answers)
        )
        self._total = int((self._askers * self._answerers - self._both * (self._both + 1) // 2).sum())
        require(self._total)

    def add(self, links: Links) -> None:
        a, b = links.left, links.right
        askers, answerers, both = self._askers, self._answerers, self._both
        self._total += int((askers[a] * answerers[b] + askers[b] * answerers[a] - both[a] * both[b]).sum())
        self._require(self._total)
        self._found.append(links)

    def foresee(self, items: np.ndarray) -> None:
        """Take items that are all alike, and whose pairs are yet to come."""
        askers, answerers, both = (int(n[items].sum()) for n in (self._askers, self._answerers, self._both))
        self._require(askers * answerers - both * (both + 1) // 2)

    def rows(self) -> Links:
        near = Links.joined(self._found)
        copied = np.flatnonzero(self._askers * self._answerers > self._both)
        exact = Links(copied, copied, np.ones(len(copied)))
        directions = (exact, near, Links(near.right, near.left, near.scores))
        return Links.joined([rows for links in directions for rows in self._expanded(links)])

    def _expanded(self, links: Links) -> Iterator[Links]:
        asks, answers, _ = self.question
        askers, answerers = self._rows_by_item(asks), self._rows_by_item(answers)
        heights, widths = self._askers[links.left], self._answerers[links.right]
        lefts = askers[ranges(offsets_of(self._askers)[links.left], heights)]
        starts = offsets_of(self._answerers)[links.right]
        starts, widths, scores = (np.repeat(values, heights) for values in (starts, widths, links.scores))
        for some in batches(widths, 1 << 20):
            left, right = np.repeat(lefts[some], widths[some]), answerers[ranges(starts[some], widths[some])]
            is_once = (left < right) | ~(answers[left] & asks[right])
            yield Links(left, right, np.repeat(scores[some], widths[some])).where(is_once)

    def _rows_by_item(self, chosen: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(chosen & (self.items >= 0))
        return rows[np.argsort(self.items[rows], kind="stable")]


class Delegates:
    """Two rows of each group, of different sides if it has such, so that one of them suits any side."""

    def __init__(self, sides: np.ndarray, count: int) -> None:
        self._sides = sides
        self.first, self.second = np.full((2, count), -1)

    def add(self, groups: np.ndarray, rows: np.ndarray) -> None:
        """The rows are higher than those of any earlier call."""
        # Without its sign, -1 is the largest number.
        np.minimum.at(self.first.view(np.uint64), groups, rows.view(np.uint64))
        differs = self._sides[rows] != self._sides[self.first[groups]]
        np.minimum.at(self.second.view(np.uint64), groups[differs], rows[differs].view(np.uint64))

    def unlike(self, groups: np.ndarray, sides: np.ndarray) -> np.ndarray:
        """A row of each group that is not of the given side, or -1."""
        first = self.first[groups]
        return np.where(self._sides[first] != sides, first, self.second[groups])


class Best:
    """The best partner so far of each of `count` things, or -1."""

    def __init__(self, count: int) -> None:
        self.partners, self.scores = np.full(count, -1), np.full(count, -np.inf)

    def offer(self, links: Links) -> None:
        links = links.where(links.scores > self.scores[links.left])
        np.maximum.at(self.scores, links.left, links.scores)
        links = links.where(links.scores == self.scores[links.left])
        self.partners[links.left] = links.right
        np.minimum.at(self.partners, links.left, links.right)


class Partners(Goal):
    """One alike row for each row that asks. An item stops asking once it has one."""

    is_symmetric = False

    def __init__(self, items: np.ndarray, question: Question) -> None:
        super().__init__(items, question)
        rows = np.flatnonzero(question.answers & (items >= 0))
        self._delegates = delegates = Delegates(question.sides, self.count)
        delegates.add(items[rows], rows)
        self._rows = np.flatnonzero(question.asks & (items >= 0))
        self._copies = delegates.unlike(items[self._rows], question.sides[self._rows])
        self.asks = self._with_any(self._rows[self._copies < 0])
        has_one_side = (delegates.first >= 0) & (delegates.second < 0)
        self._labels = np.where(has_one_side, question.sides[delegates.first], -1 - np.arange(self.count))
        self._best = Best(self.count)

    def labels(self, items: np.ndarray) -> np.ndarray:
        return self._labels[items]

    def add(self, links: Links) -> None:
        for way in (links, Links(links.right, links.left, links.scores)):
            way = way.where(self.answers[way.right] & (self._labels[way.left] != self._labels[way.right]))
            self._best.offer(way)
            self.asks[way.left] = False

    def rows(self) -> Links:
        items, is_copy = self.items[self._rows], self._copies >= 0
        partners = self._best.partners[items]
        near = self._delegates.unlike(partners, self.question.sides[self._rows])
        scores = np.where(is_copy, 1.0, self._best.scores[items])
        return Links(self._rows, np.where(is_copy, self._copies, near), scores).where(
            is_copy | (partners >= 0)
        )


class Chains(Goal):
    """The connected components. Items that are linked already need not be compared."""

    def __init__(self, items: np.ndarray, question: Question) -> None:
        super().__init__(items, question)
        self._parents = np.arange(self.count)

    def labels(self, items: np.ndarray) -> np.ndarray:
        roots = self._parents[items]
        while not np.array_equal(above := self._parents[roots], roots):
            self._parents[roots] = self._parents[above]
            roots = above
        self._parents[items] = roots
        return roots

    def add(self, links: Links) -> None:
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        roots, ends = np.unique(self.labels(np.concatenate([links.left, links.right])), return_inverse=True)
        if len(roots):
            graph = coo_array((np.ones(len(links.left), bool), np.split(ends, 2)), (len(roots), len(roots)))
            components, firsts = numbered(connected_components(graph, directed=False)[1])
            self._parents[roots] = roots[firsts][components]

    def codes(self) -> np.ndarray:
        """A code for each row, counted in the order of each chain's first row."""
        roots = -1 - np.arange(len(self.items))
        roots[self.items >= 0] = self.labels(self.items[self.items >= 0])
        return numbered(roots)[0]
