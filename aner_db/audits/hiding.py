"""Columns that make any two rows differ, and so hide duplicates: row numbers, times, roles and folds.

The rule is the same on Spark, where `spark/duplicates.py` finds such columns.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import combinations

import numpy as np

from aner_db.data.view import View
from aner_db.errors import listed
from aner_db.sources import row_digests

MOST_MARKS = 20  # values in one part, of a column that may say which part a row is in


def hide_duplicates(
    suspects: Collection[str], columns: Sequence[str], finds: Callable[[list[str]], bool]
) -> bool:
    """They do unless the other columns alone tell the rows apart. `finds` looks for rows equal in those."""
    rest = [name for name in columns if name not in suspects]
    return bool(suspects) and (not rest or finds(rest))


def note(unique: Sequence[str], marks: Sequence[str], *, is_estimate: bool = False) -> str:
    rows = "nearly every row" if is_estimate else "every row"
    names, how = (unique, f"unique in {rows}") if unique else (marks, "different from part to part")
    return (
        f"{listed(names)} {'is' if len(names) == 1 else 'are'} {how}, which hides "
        "duplicates; name the columns to compare (duplicates=[...], --duplicate-columns)"
    )


def unique_columns(parts: Sequence[View], columns: Sequence[str]) -> list[str]:
    """Those that never repeat within a part. Measurements differ from row to row by nature."""
    return [
        name
        for name in columns
        if _never_repeats(parts, name) and not any(_is_measured(view, name) for view in parts)
    ]


def unique_over_all(parts: Sequence[View], columns: Sequence[str]) -> list[str]:
    """Those that do not repeat between parts either."""
    return [n for n in columns if _are_distinct(np.concatenate([_digests(view, n) for view in parts]))]


def marking_columns(parts: Sequence[View], columns: Sequence[str]) -> list[str]:
    """Those that say which part a row is in."""
    return [name for name in columns if _marks_the_parts(parts, name)]


def are_few_marks(value_count: int, row_count: int) -> bool:
    """Whether a column of one part could hold its role or folds. Two rows may agree by chance."""
    return value_count <= MOST_MARKS and row_count > 2 * value_count


def tell_parts_apart(marks: Iterable[frozenset[int]]) -> bool:
    """Whether two parts have none of their values in common, as with a column of roles or folds."""
    return any(a.isdisjoint(b) for a, b in combinations(set(marks), 2))


def _marks_the_parts(parts: Sequence[View], column: str) -> bool:
    for most in (100, None):  # the first rows rule out most columns
        sets = []
        for view in parts:
            values = np.unique(_digests(view, column, most)[:, 0])
            if not are_few_marks(len(values), len(view)):
                return False
            sets.append(frozenset(values.tolist()))
        if not tell_parts_apart(sets):
            return False
    return True


def _is_measured(view: View, column: str) -> bool:
    """Fractions are, unless they only rise or only fall, as times do."""
    source = view.context.origin.source
    if not source.is_float(column):
        return False
    steps = np.diff(source.numbers(column)[view.row_set.row_ids()])
    return not ((steps > 0).all() or (steps < 0).all())


def _digests(view: View, column: str, most: int | None = None) -> np.ndarray:
    return row_digests(view.context.origin.source, [column], view.rows[:most])


def _never_repeats(parts: Sequence[View], column: str) -> bool:
    # Most columns repeat within their first rows, which spares reading the rest.
    return all(_are_distinct(_digests(view, column, most)) for most in (1000, None) for view in parts)


def _are_distinct(digests: np.ndarray) -> bool:
    return len(np.unique(digests[:, 0])) == len(digests)
