"""Flags whose values name columns. A column of the whole value's name wins over any other reading."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Sequence
from typing import Any

from aner_db.errors import InputError, listed, quoted
from aner_db.sources import Source
from aner_db.sources.names import fold_name
from aner_db.splits.strata import Bins


def at_commas(value: str) -> list[str]:
    """Names separated by commas. One that holds a comma goes in double quotes, as in a CSV header."""
    try:
        return next(csv.reader([value]), [])
    except csv.Error:  # a line break, which only one name can have
        return [value]


def all_at_commas(values: Sequence[str] | None) -> list[str] | None:
    """The columns that a repeatable flag names, or None if it was not given."""
    return [name for value in values for name in at_commas(value)] if values else None


def is_among(name: str, known: Iterable[str]) -> bool:
    return fold_name(name) in map(fold_name, known)


def among(values: Iterable[str], known: Sequence[str]) -> list[str]:
    """Each value if it is a known name, and else the names between its commas; each once."""
    lists = ([value] if is_among(value, known) else at_commas(value) or [value] for value in values)
    return list(dict.fromkeys(name for names in lists for name in names))


def candidates(values: Iterable[str]) -> list[str]:
    """Every column that the values could name, for a reader that has not yet seen the header."""
    return [
        name for value in values for name in (value, *at_commas(value), *at_commas(value.partition("=")[2]))
    ]


def groups(values: Sequence[str], source: Source) -> str | dict[str, tuple[str, ...]]:
    """A key for each column, and one for each NAME=COLUMN or NAME=COLUMN,COLUMN."""
    if len(values) == 1 and is_among(values[0], source.column_names):
        return values[0]
    keys: dict[str, tuple[str, ...]] = {}
    for value in values:
        name, is_named, columns = value.partition("=")
        if is_named and not is_among(value, source.column_names):
            found = {name: _columns(columns, source)}
        else:
            found = {column: (column,) for column in _columns(value, source)}
        for name, parts in found.items():
            if keys.setdefault(name, parts) != parts:
                raise InputError(
                    f"--groups gives two keys the name {quoted(name)}.",
                    found=f"one is of {listed(keys[name])}, and one of {listed(parts)}.",
                    fix="give each its own name.",
                )
    return keys


def row_id(value: str, source: Source) -> dict[str, Any]:
    """In a dict, where names are names even if the table has as many rows."""
    return {"id": _columns(value, source)}


def multilabel(values: Sequence[str], source: Source) -> str | list[str]:
    """One column that lists each row's labels, or a 0/1 column for each label."""
    columns = among(values, source.column_names)
    return columns[0] if len(columns) == 1 else columns


def strata(values: Sequence[str], source: Source) -> list[str | Bins]:
    """Columns, each perhaps as COLUMN:COUNT for that many bins."""
    entries: list[str | Bins] = []
    for name in among(values, source.column_names):
        bins = re.fullmatch(r"(.+):([0-9]{1,18})", name, re.DOTALL)
        if is_among(name, source.column_names):
            entries.append(source.resolve(name))
        else:  # the labels of 0/1 columns have a name that is no column's
            entries.append(Bins(bins[1], int(bins[2])) if bins else name)
    return list(dict.fromkeys(entries))


def _columns(value: str, source: Source) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(source.resolve_path, among([value], source.column_names))))
