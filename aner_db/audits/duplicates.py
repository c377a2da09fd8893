"""Finds rows of one given part that equal a row of another."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from aner_db.arguments import column_names, flag
from aner_db.audits.result import FAILED, NOT_CHECKED, OK, Check
from aner_db.data.view import View
from aner_db.errors import Doubt, InputError, counted, listed
from aner_db.records.rows import union
from aner_db.sources import row_digests
from aner_db.store.overlap import Comparer

NamePair = tuple[str, str]


class Duplicates(NamedTuple):
    check: Check
    rows: dict[NamePair, np.ndarray]  # the row IDs of the second part that equal a row of the first
    doubts: tuple[Doubt, ...] = ()


def columns_to_compare(views: Mapping[str, View], duplicates: Any) -> list[str]:
    """Empty if duplicates were not asked for."""
    if isinstance(duplicates, Iterable):
        names = list(column_names(duplicates, "duplicates"))
    elif flag(duplicates, "duplicates"):
        sources = [view.context.origin.source for view in views.values()]
        set_aside = {name.casefold() for view in views.values() for name in view.context.columns.set_aside()}
        everywhere = set.intersection(*({name.casefold() for name in s.column_names} for s in sources))
        names = [name for name in sources[0].column_names if name.casefold() in everywhere - set_aside]
    else:
        return []
    if not names:
        raise InputError(
            "there is no column to look for duplicates in.",
            found="apart from the label, target, keys and excluded columns, the parts share none.",
            fix="list the columns in duplicates=[...].",
        )
    first = next(iter(views.values())).context.origin.source
    return [first.resolve(name) for name in names]


def find_duplicates(
    comparer: Comparer, views: Mapping[str, View], columns: Sequence[str], *, chosen: bool
) -> Duplicates:
    """Unless the caller has `chosen` the columns, any of them may be a row number that hides a duplicate."""
    if not columns:
        return Duplicates(Check(NOT_CHECKED, note="not asked for (duplicates=True, --duplicates)"), {})
    twins, roles = _equal_rows(comparer, views, columns), list(views)
    later = {role: union(twins[other, role] for other in roles[:place]) for place, role in enumerate(roles)}
    compared = f"in {counted(len(columns), 'column')} ({listed(columns, 3)})"
    if count := sum(map(len, later.values())):
        samples = [row for rows in later.values() for row in rows[:10].tolist()]
        where = " and ".join(role for role, rows in later.items() if len(rows))
        note = f"row IDs of {where} that equal a row of an earlier part {compared}: {listed(samples, 3)}"
        return Duplicates(Check(FAILED, count, samples[:10], note), twins)
    if not chosen and (hiding := _hiding_columns(comparer, views, columns)):
        note = (
            f"{listed(hiding)} {'is' if len(hiding) == 1 else 'are'} unique in every row, which hides "
            "duplicates; name the columns to compare (duplicates=[...], --duplicate-columns)"
        )
        return Duplicates(Check(NOT_CHECKED, note=note), twins, (Doubt("duplicates", note + "."),))
    return Duplicates(Check(OK, note=f"no two parts have rows equal {compared}"), twins)


def _digests(view: View, columns: Sequence[str], most: int | None = None) -> np.ndarray:
    return row_digests(view.context.origin.source, columns, view.rows[:most])


def _equal_rows(
    comparer: Comparer, views: Mapping[str, View], columns: Sequence[str]
) -> dict[NamePair, np.ndarray]:
    roles, parts = list(views), views.values()
    found = comparer.duplicate_rows(
        [view.rows for view in parts], [_digests(view, columns) for view in parts]
    )
    return {(roles[a], roles[b]): rows for (a, b), rows in found.items()}


def _hiding_columns(comparer: Comparer, views: Mapping[str, View], columns: Sequence[str]) -> list[str]:
    """The columns that never repeat within a part, unless the rest alone tell the parts apart."""
    parts = list(views.values())
    # Measurements differ from row to row by nature.
    unique = [
        name
        for name in columns
        if _never_repeats(parts, name) and not any(_is_measured(view, name) for view in parts)
    ]
    if not unique or len(columns) == 1:
        return []
    rest = [name for name in columns if name not in unique]
    if rest and not any(map(len, _equal_rows(comparer, views, rest).values())):
        return []
    everywhere = [
        name for name in unique if _are_distinct(np.concatenate([_digests(v, [name]) for v in parts]))
    ]
    return everywhere or unique


def _is_measured(view: View, column: str) -> bool:
    """Fractions are, unless they only rise or only fall, as times do."""
    source = view.context.origin.source
    if not source.is_float(column):
        return False
    steps = np.diff(source.numbers(column)[view.row_set.row_ids()])
    return not ((steps > 0).all() or (steps < 0).all())


def _never_repeats(parts: Sequence[View], column: str) -> bool:
    # Most columns repeat within their first rows, which spares reading the rest.
    return all(_are_distinct(_digests(view, [column], most)) for most in (1000, None) for view in parts)


def _are_distinct(digests: np.ndarray) -> bool:
    return len(np.unique(digests[:, 0])) == len(digests)
