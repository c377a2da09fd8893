"""The search for duplicates in views: all pairs, one partner for each row, or the chains."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from aner_db.data import compared
from aner_db.data.compared import Rows
from aner_db.data.similar import Similar, similar_of
from aner_db.data.view import View
from aner_db.errors import InputError, LimitError
from aner_db.similarity.candidates import Advance
from aner_db.similarity.goals import Chains, Goal, Links, Pairs, Partners, Question
from aner_db.similarity.shingles import Shingled
from aner_db.similarity.texts import search_texts
from aner_db.system import progress

MOST_PAIRS = 10_000_000

SomeGoal = TypeVar("SomeGoal", bound=Goal)


class Found(NamedTuple):
    """Pairs of row IDs, sorted by `rows` and then by `other_rows`."""

    rows: np.ndarray
    other_rows: np.ndarray
    scores: np.ndarray
    miss_chance: float  # for a pair at the threshold; 0.0 if the search was exact


def pairs(view: View, other: View | None, by: Any) -> Found:
    """Each pair once. Where either row could stand first, the lower ID does."""
    table = _Table.of(view, view if other is None else other)
    goal, miss_chance = _search(table, similar_of(by), lambda items: Pairs(items, table.question, _require))
    return table.found(goal.rows(), miss_chance)


def hits(view: View, other: View, by: Any) -> Found:
    """For each row of `view` that has an alike row in `other`, the best one that was found."""
    return _partners(_Table.of(view, other), similar_of(by))


def crossings(view: View, sides: np.ndarray, by: Any) -> Found:
    """For each row that has an alike row of another side, the best one found. `sides` follow the view."""
    table = _Table.of(view, view)
    codes = np.unique(np.asarray(sides)[np.argsort(view.rows)], return_inverse=True)[1]
    return _partners(table._replace(question=table.question._replace(sides=codes)), similar_of(by))


def chains(view: View, by: Any) -> tuple[np.ndarray, float]:
    """A code for each row of the view, equal for linked rows, and the chance of a miss.

    Chains are numbered from 0 in the order of their lowest row IDs. A row without a duplicate is one too.
    """
    table = _Table.of(view, view)
    goal, miss_chance = _search(table, similar_of(by), lambda items: Chains(items, table.question))
    return goal.codes()[np.searchsorted(table.ids, view.rows)], miss_chance


class _Table(NamedTuple):
    """The rows of both sides, each once and in source order, so that a view's order changes no result."""

    parts: list[Rows]
    ids: np.ndarray
    question: Question

    @classmethod
    def of(cls, view: View, other: View) -> _Table:
        if view.source_sha256() == other.source_sha256():
            flags = np.zeros((2, view.context.origin.row_count), bool)
            flags[0, view.rows] = flags[1, other.rows] = True
            ids = np.flatnonzero(flags.any(axis=0))
            origin = view.context.origin if view.context.origin.loaded else other.context.origin
            parts, (asks, answers) = [Rows(origin.source, ids)], flags[:, ids]
        else:
            parts = [Rows(side.context.origin.source, np.sort(side.rows)) for side in (view, other)]
            ids = np.concatenate([part.ids for part in parts])
            asks = np.arange(len(ids)) < len(view)
            answers = ~asks
        return cls(parts, ids, Question(asks, answers, np.arange(len(ids))))

    def found(self, links: Links, miss_chance: float) -> Found:
        links = links.where(np.argsort(links.left << 32 | links.right))
        return Found(self.ids[links.left], self.ids[links.right], links.scores, miss_chance)


def _partners(table: _Table, by: Similar) -> Found:
    goal, miss_chance = _search(table, by, lambda items: Partners(items, table.question))
    return table.found(goal.rows(), miss_chance)


def _search(table: _Table, by: Similar, goal_of: Callable[[np.ndarray], SomeGoal]) -> tuple[SomeGoal, float]:
    if by.kind == "text" and by.threshold:
        texts = Shingled(compared.texts(table.parts, by.columns[0]))
        goal = goal_of(texts.items)
        with _comparing() as advance:
            return goal, search_texts(texts, by.threshold, goal, advance)
    if by.kind == "columns":
        return goal_of(compared.equal_rows(table.parts, by.columns)), 0.0
    raise InputError(f"{by.kind} cannot be searched yet.")


@contextlib.contextmanager
def _comparing() -> Iterator[Advance]:
    with progress("Looking for duplicates", 100_000, "step") as bar:
        yield lambda share: bar.update(share * 100_000)


def _require(count: int) -> None:
    if count > MOST_PAIRS:
        raise LimitError(
            f"there are more than {MOST_PAIRS:,} pairs of duplicates.",
            found=f"at least {count:,}; n copies of one row make n(n-1)/2 pairs.",
            fix="use with_duplicates(), which gives all copies one key without listing their pairs.",
        )
