"""Searches the parts of any split, given or stored, for rows that are like a row of another part."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from aner_db.arguments import column_names
from aner_db.audits import hiding
from aner_db.audits.given_parts import in_all
from aner_db.audits.lines import FAILED, NOT_CHECKED, OK, Check
from aner_db.data import duplicates
from aner_db.data.similar import Similar, holds_a_similar, similar_of
from aner_db.data.view import View
from aner_db.errors import InputError, counted, listed, quoted
from aner_db.records.rows import union
from aner_db.records.searches import Hits, Search

Parts = Mapping[str, View]  # by role, those that are further held out later; or folds, by name


class Comparison(NamedTuple):
    """Unless the caller has chosen the columns, any of them may be a row number that hides a duplicate."""

    by: Similar
    is_chosen: bool


def comparison_of(asked: Any, views: Iterable[View]) -> Comparison | None:
    """What `duplicates=` asks for. True means every column that all the views have and do not set aside."""
    if isinstance(asked, Similar) or holds_a_similar(asked):
        return Comparison(similar_of(asked, "duplicates"), True)
    if not isinstance(asked, bool | np.bool_ | Iterable):
        raise InputError(
            f"duplicates must be True or False, a list of columns or a Similar, not {type(asked).__name__}.",
            fix='pass, for instance, duplicates=ad.Similar.text("question").',
        )
    if not isinstance(asked, Iterable) and not asked:
        return None
    contexts = [view.context for view in views]
    first = contexts[0].origin.source
    if isinstance(asked, Iterable):
        names = list(column_names(asked, "duplicates"))
    else:
        set_aside = {name.casefold() for context in contexts for name in context.columns.set_aside()}
        common = in_all(first.column_names, (context.origin.source.column_names for context in contexts))
        names = [name for name in common if name.casefold() not in set_aside]
    if not names:
        raise InputError(
            "there is no column to look for duplicates in.",
            found="apart from the label, target, keys and excluded columns, the parts share none.",
            fix="list the columns in duplicates=[...].",
        )
    return Comparison(similar_of([first.resolve(name) for name in names]), isinstance(asked, Iterable))


def search_parts(parts: Parts, comparison: Comparison, *, are_folds: bool = False) -> Search:
    """Each part is compared with those before it, and each fold with all the others."""
    search = _of_folds if are_folds else _in_order
    found = search(parts, comparison.by)
    if found.hits:
        return found
    if are_folds:  # a fold may be one row, so folds count together
        whole = held_out = seen = {"any fold": _joined(parts)}
    else:
        named = list(parts.items())
        whole, held_out, seen = dict(named), dict(named[1:]), dict(named[:-1])
    gap = blank_side(comparison.by, held_out, seen) or what_hides(
        comparison, list(whole.values()), list(parts.values()), lambda by: bool(search(parts, by).hits)
    )
    return found._replace(gap=gap)


def what_hides(
    comparison: Comparison, views: Sequence[View], parts: Sequence[View], finds: Callable[[Similar], bool]
) -> str | None:
    """Where no rows were equal: the columns that make any two differ. `finds` searches by the others."""
    columns = comparison.by.columns
    if comparison.is_chosen or len(comparison.by.columns) == 1:
        return None
    unique, marks = hiding.unique_columns(views, columns), hiding.marking_columns(parts, columns)
    if not hiding.hide_duplicates([*unique, *marks], columns, lambda rest: finds(similar_of(rest))):
        return None
    return hiding.note(hiding.unique_over_all(views, unique) or unique, marks)


def blank_side(by: Similar, held_out: Parts, seen: Parts) -> str | None:
    """Where a search of texts had none to compare, as in a test set whose answers are withheld."""
    for sides, is_searched_in in ((held_out, False), (seen, True)):
        for name, view in sides.items():
            if column := duplicates.lacks_text(view, by, is_searched_in=is_searched_in):
                return f"no row of {name} has a text in {quoted(column)}"
    return None


def alike_rows(view: View, other: View, by: Similar) -> tuple[np.ndarray, float]:
    """The row IDs of `view` that are like a row of `other`, and the chance of missing a pair."""
    found = duplicates.hits(view, other, by)
    is_itself = by.kind == "columns" and view.source_sha256() == other.source_sha256()
    both = view.rows[np.isin(view.rows, other.rows, assume_unique=True)] if is_itself else found.rows
    return union([found.rows, both]), found.miss_chance


def as_check(search: Search) -> Check:
    by_part: dict[str, list[np.ndarray]] = {}
    for hits in search.hits:
        by_part.setdefault(hits.held_out, []).append(np.array(hits.row_ids))
    if not by_part:
        return Check(NOT_CHECKED, note=search.gap) if search.gap else Check(OK, note=passed([search]))
    culprits = {part: union(rows) for part, rows in by_part.items()}
    samples = [row for rows in culprits.values() for row in rows[:10].tolist()][:10]
    where = " and ".join(culprits) if len(culprits) <= 3 else counted(len(culprits), "fold")
    note = f"row IDs of {where} that are like a row that they are held out from, by {search.by}: "
    return Check(FAILED, sum(map(len, culprits.values())), samples, note + listed(samples, 3))


def passed(searches: Sequence[Search]) -> str:
    """What it means that these searches found nothing."""
    ways = list(dict.fromkeys(search.by for search in searches))
    note = f"no held-out row is like a seen one, by {' or '.join(ways[:3])}{' or ...' * (len(ways) > 3)}"
    chance = max(search.miss_chance for search in searches)
    return note + (f"; a pair at the threshold is missed with a chance of {chance:.1g}" if chance else "")


def _in_order(parts: Parts, by: Similar) -> Search:
    found = {(seen, held): alike_rows(parts[held], parts[seen], by) for seen, held in combinations(parts, 2)}
    hits = (Hits(*pair, tuple(rows.tolist())) for pair, (rows, _) in found.items() if len(rows))
    return Search(by.describe(), max(chance for _, chance in found.values()), hits=tuple(hits))


def _of_folds(parts: Parts, by: Similar) -> Search:
    whole = _joined(parts)
    sides = np.arange(len(parts)).repeat([len(view) for view in parts.values()])
    found = duplicates.crossings(whole, sides, by)
    is_hit = np.zeros(whole.context.origin.row_count, bool)
    is_hit[found.rows] = True
    rows = {name: np.sort(view.rows[is_hit[view.rows]]) for name, view in parts.items()}
    hits = (Hits("train", name, tuple(own.tolist())) for name, own in rows.items() if len(own))
    return Search(by.describe(), found.miss_chance, hits=tuple(hits))


def _joined(folds: Parts) -> View:
    return View(next(iter(folds.values())).context, np.concatenate([view.rows for view in folds.values()]))
