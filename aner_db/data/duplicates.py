"""The search for duplicates in views: all pairs, one partner for each row, or the chains."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple, TypeVar

import numpy as np

from aner_db.data import compared
from aner_db.data.compared import Rows
from aner_db.data.compared_files import equal_files
from aner_db.data.images import looks_of
from aner_db.data.similar import Similar, similar_of
from aner_db.data.view import View
from aner_db.errors import InputError, LimitError, counted
from aner_db.similarity.candidates import Advance
from aner_db.similarity.goals import Chains, Goal, Links, Pairs, Partners, Question
from aner_db.similarity.images import Looks, search_images
from aner_db.similarity.normal_form import Texts
from aner_db.similarity.passages import Passages
from aner_db.similarity.shingles import Shingled
from aner_db.similarity.texts import search_texts
from aner_db.similarity.vectors import Vectors, search_vectors
from aner_db.system import progress

MOST_PAIRS = 10_000_000
_STEPS = 100_000

SomeGoal = TypeVar("SomeGoal", bound=Goal)


class Found(NamedTuple):
    """Pairs of row IDs, sorted by `rows` and then by `other_rows`."""

    rows: np.ndarray
    other_rows: np.ndarray
    scores: np.ndarray
    miss_chance: float  # for a pair at the threshold; 0.0 if the search was exact


def pairs(view: View, other: View | None, by: Any) -> Found:
    """Each pair once. Where either row could stand first, the lower ID does."""
    by = similar_of(by)
    table = _Table.of(view, view if other is None else other, by)
    if by.kind == "passages":
        return table.found(_passages(table, by).pairs(_corpus(table, by), _require_few), 0.0)
    goal, miss_chance = _search(table, by, lambda items: Pairs(items, table.question, _require_few))
    return table.found(goal.rows(), miss_chance)


def hits(view: View, other: View, by: Any) -> Found:
    """For each row of `view` that has an alike row in `other`, the best one that was found."""
    by = similar_of(by)
    return _partners(_Table.of(view, other, by), by)


def crossings(view: View, sides: np.ndarray, by: Any) -> Found:
    """For each row that has an alike row of another side, the best one found. `sides` follow the view."""
    by = similar_of(by)
    table = _Table.of(view, view, by)
    codes = np.unique(np.asarray(sides)[np.argsort(view.rows)], return_inverse=True)[1]
    return _partners(table._replace(question=table.question._replace(sides=codes)), by)


def chains(view: View, by: Any) -> tuple[np.ndarray, float]:
    """A code for each row of the view, equal for linked rows, and the chance of a miss.

    Chains are numbered from 0 in the order of their lowest row IDs. A row without a duplicate is one too.
    """
    by = similar_of(by)
    table = _Table.of(view, view, by)
    places = np.searchsorted(table.ids, view.rows)
    if by.kind == "passages":
        return _passages(table, by).chains(_corpus(table, by))[places], 0.0
    goal, miss_chance = _search(table, by, lambda items: Chains(items, table.question))
    return goal.codes()[places], miss_chance


def lacks_text(view: View, by: Similar, *, is_searched_in: bool = False) -> str | None:
    """The column of texts in which no row of the view has any, so that a search cannot but find nothing."""
    if by.kind not in ("text", "passages"):
        return None
    [name] = by.other_columns if is_searched_in else by.columns
    return name if compared.is_blank(Rows(view.context.origin.source, view.row_set.row_ids()), name) else None


class _Table(NamedTuple):
    """The rows of both sides, each once and in source order, so that a view's order changes no result."""

    parts: list[Rows]
    ids: np.ndarray
    question: Question

    @classmethod
    def of(cls, view: View, other: View, by: Similar) -> _Table:
        if by.matrix is not None:
            _require_aligned(view, other, len(by.matrix))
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
    if by.kind == "passages":
        return table.found(_passages(table, by).partners(_corpus(table, by)), 0.0)
    goal, miss_chance = _search(table, by, lambda items: Partners(items, table.question))
    return table.found(goal.rows(), miss_chance)


def _search(table: _Table, by: Similar, goal_of: Callable[[np.ndarray], SomeGoal]) -> tuple[SomeGoal, float]:
    """For every kind in which likeness goes both ways."""
    parts, threshold = table.parts, by.threshold or Fraction(1)
    if by.kind == "columns":
        return goal_of(compared.equal_rows(parts, by.columns)), 0.0
    if by.kind == "files":
        return goal_of(equal_files(parts, by.columns[0], by.root)), 0.0
    if by.kind == "text":
        texts = Shingled(compared.texts(parts, by.columns[0]))
        with _comparing() as advance:
            return (goal := goal_of(texts.items)), search_texts(texts, threshold, goal, advance)
    if by.kind == "vectors":
        vectors = Vectors(compared.vectors(parts, by.columns, by.matrix))
        with _comparing() as advance:
            search_vectors(vectors, float(threshold), goal := goal_of(vectors.items), advance)
        return goal, 0.0
    looks = Looks(looks_of(parts, by.columns[0], by.root))
    with _comparing() as advance:
        search_images(looks, by.distance or 0, goal := goal_of(looks.items), advance)
    return goal, 0.0


def _passages(table: _Table, by: Similar) -> Passages:
    part = table.parts[0]
    held = compared.texts([part.within(table.question.asks[: len(part.ids)])], by.columns[0])
    return Passages(held, by.words or 1, table.question)


def _corpus(table: _Table, by: Similar) -> Iterator[Texts]:
    part = table.parts[-1]
    answers = table.question.answers[len(table.ids) - len(part.ids) :]
    return compared.texts([part.within(answers)], by.other_columns[0])


@contextlib.contextmanager
def _comparing() -> Iterator[Advance]:
    with progress("Looking for duplicates", _STEPS, "step") as bar:
        yield lambda share: bar.update(int(share * _STEPS))


def _require_few(count: int) -> None:
    if count > MOST_PAIRS:
        raise LimitError(
            f"there are more than {MOST_PAIRS:,} pairs of duplicates, too many to list.",
            found=f"at least {count:,}; n copies of one row make n(n-1)/2 pairs.",
            fix="use with_duplicates(), which gives all copies one key without listing their pairs.",
        )


def _require_aligned(view: View, other: View, count: int) -> None:
    """A bare matrix is indexed by row ID, so it serves any part of one table."""
    rows, fix = view.context.origin.row_count, "put the vectors in a column, and name that."
    if view.source_sha256() != other.source_sha256():
        raise InputError("one matrix of vectors cannot serve the rows of two tables.", fix=fix)
    if count != rows:
        raise InputError(
            f"the matrix has {counted(count, 'vector')}, and the whole table has {counted(rows, 'row')}.",
            fix=f"give one for each row that was loaded, in that order, even to search a part; or {fix}",
        )
    if any(len(side) == rows and (np.diff(side.rows) < 0).any() for side in (view, other)):
        raise InputError(
            "this view has all rows in another order than the table, and the matrix could follow either.",
            fix=f"search the view that load() gave, or {fix}",
        )
