"""Reads `groups=` and `id=` in all their forms."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from aner_db import sources
from aner_db.arguments import name_text
from aner_db.data.columns import Grouping, GroupRequest
from aner_db.data.context import LazySource, as_annotation
from aner_db.data.per_row import require_one_each
from aner_db.errors import InputError, counted, doubt, listed, quoted, warn
from aner_db.records.keys import Annotation, NamedAnnotation
from aner_db.records.rows import RowSet
from aner_db.sources import Keys, Source, check_index, warn_of_lookalikes
from aner_db.sources.fields import Field
from aner_db.sources.identity.keys import CHECKS
from aner_db.sources.key_fields import CoveringKeys, keys_of_fields
from aner_db.sources.values import to_vector

__all__ = ["Grouping", "distinctly_named", "read_column_key", "read_groups", "read_ids"]

MISSING_GROUPS = ("refuse", "alone")
_MOST_NAMES = 64  # a longer list holds keys

Parts = tuple[Any, ...]  # of one key: names of columns, and arrays


@dataclass(frozen=True)
class _Rows:
    """The rows that keys are wanted for. `order` is None at load, and else the row IDs of a view."""

    origin: Source | LazySource
    row_set: RowSet
    order: np.ndarray | None

    def __len__(self) -> int:
        return self.row_set.row_count

    @property
    def source(self) -> Source:
        return self.origin.source if isinstance(self.origin, LazySource) else self.origin

    @property
    def loaded(self) -> Source | None:
        """Arrays need no data, which a reopened split may not have."""
        return self.origin.loaded if isinstance(self.origin, LazySource) else self.origin

    def names_columns(self, given: Any) -> bool:
        source = self.loaded
        return (
            source is not None
            and _is_text_list(given)
            and len(set(given)) == len(given)
            and all(map(source.may_name, given))
        )


def read_groups(
    source: Source | LazySource,
    given: Any,
    row_set: RowSet,
    rows: np.ndarray | None,
    *,
    missing_groups: str = "refuse",
    beside: Any = None,
    are_counts: bool = False,
) -> Grouping:
    """`rows` is None at load, and else a view's row IDs in its order, which arrays then follow.

    `beside` holds the other arguments of the load, whose pandas indexes must agree with these.
    """
    may_lack = checked_missing_groups(missing_groups) == "alone"
    wanted = _Rows(source, row_set, rows)
    named = _named_parts(given, wanted)
    keys = []
    for name, parts in named.items():
        found = _read(parts, wanted, "groups", may_lack, (beside, given))
        title = "groups" if len(named) == 1 else f"the key {quoted(name)}"
        keys.append(
            NamedAnnotation("group", name, _as_groups(found, wanted, title, are_counts), found.is_partial)
        )
    return Grouping(tuple(keys), _request(named), missing_groups)


def read_ids(source: Source, given: Any, whole: RowSet, *, beside: Any = None) -> tuple[Keys, Any]:
    """A unique key for each row, and its column or columns, or None for an array."""
    wanted = _Rows(source, whole, None)
    if isinstance(given, Mapping):
        if len(given) != 1:
            raise InputError(
                f"a row has one id, but id= gives {len(given):,}.",
                fix='for one id from several columns, pass id=("user", "item").',
            )
        parts = _parts(next(iter(given.values())), wanted, "ids")
    elif _lists_parts(given, wanted, "ids"):
        parts = _resolved(given, wanted)
    else:
        parts = _resolved([given], wanted)
    keys = _read(parts, wanted, "ids", False, (beside, given)).keys
    assert keys is not None
    if not _is_text_list(parts):
        sources.require_unique(keys, "ids")
        return keys, None
    columns = f"column {quoted(parts[0])}" if len(parts) == 1 else f"from the columns {listed(parts, 10)}"
    sources.require_unique(keys, f"the id {columns} of {source.title}")
    return keys, parts[0] if len(parts) == 1 else parts


def read_column_key(source: Source, column_or_path: str, row_set: RowSet) -> Annotation:
    """As a group's key would be read: for the whole source or, if only they have one, for these rows."""
    keys = sources.column_keys(source, column_or_path, "groups", row_set.row_ids())
    is_whole = len(keys.codes) == source.row_count
    return as_annotation(RowSet.whole(source.sha256, source.row_count) if is_whole else row_set, keys)


def distinctly_named(keys: Sequence[NamedAnnotation]) -> tuple[NamedAnnotation, ...]:
    """Only the key that a search makes can meet another of its name."""
    if len({key.name for key in keys}) < len(keys):
        raise InputError(
            'with_duplicates() names its key "duplicates", and so does one of the groups.',
            fix='give that one another name, as in groups={"copies": "duplicates"}.',
        )
    return tuple(keys)


def checked_missing_groups(value: Any) -> str:
    if not isinstance(value, str) or value not in MISSING_GROUPS:
        raise InputError(f"missing_groups must be one of {listed(MISSING_GROUPS)}, not {quoted(value)}.")
    return value


def _is_text_list(given: Any) -> bool:
    is_short = isinstance(given, list | tuple) and 0 < len(given) <= _MOST_NAMES
    return is_short and all(isinstance(entry, str) for entry in given)


def _named_parts(given: Any, wanted: _Rows) -> dict[str, Parts]:
    if isinstance(given, Mapping):
        if not given:
            raise InputError("groups names no key.", fix="name a column, or leave groups out.")
        return {name_text(n, "the name of a key"): _parts(key, wanted, "groups") for n, key in given.items()}
    if isinstance(given, str):
        given = [given]
    elif not _lists_parts(given, wanted, "groups"):
        return {"groups": (given,)}
    elif not _is_text_list(given):
        raise InputError(
            "among several keys, a composite or an array needs a name.",
            fix='pass a dict, as in groups={"patient": "patient", "visit": ("site", "number")}.',
        )
    return {name: (name,) for name in _resolved(given, wanted)}


def _parts(given: Any, wanted: _Rows, what: str) -> Parts:
    """Of a value in a dict, where names of columns are names however many rows there are."""
    is_composite = wanted.names_columns(given) or _lists_parts(given, wanted, what)
    return _resolved(given if is_composite else [given], wanted)


def _lists_parts(given: Any, wanted: _Rows, what: str) -> bool:
    """Whether it is a list of columns or arrays, and not the keys themselves."""
    if not isinstance(given, list | tuple) or not 0 < len(given) <= _MOST_NAMES:
        return False
    if len(given) == len(wanted):
        if wanted.names_columns(given):
            example = f'id={{"id": ({listed(given)})}}' if what == "ids" else 'groups={"name": "column", ...}'
            doubt(
                CHECKS[what],
                f"{what} names columns, but has one entry for each row, so those are the keys themselves.",
                found=f"{listed(given)}.",
                fix=f"for the columns, pass a dict, as in {example}; for the keys, an array.",
            )
        return False
    if not all(isinstance(entry, str) or np.iterable(entry) for entry in given):
        return False
    if _is_text_list(given) and not any(map(wanted.source.may_name, given)):
        raise InputError(
            f"there are {len(given):,} {what} for {counted(len(wanted), 'row')}, and none names a column.",
            found=f"{listed(given)}; the columns are {listed(wanted.source.column_names, 30)}.",
            fix="give one key for each row, or names of columns.",
        )
    return not all(isinstance(entry, list | tuple) and len(entry) == 1 for entry in given)


def _resolved(entries: Any, wanted: _Rows) -> Parts:
    parts = tuple(wanted.source.resolve_path(part) if isinstance(part, str) else part for part in entries)
    names = [part for part in parts if isinstance(part, str)]
    if len(set(names)) < len(names):
        raise InputError(
            f"a column is named twice among the keys: {listed(names, 20)}.",
            fix=f"name each once, or give one key for each of the {counted(len(wanted), 'row')}.",
        )
    return parts


def _request(named: Mapping[str, Parts]) -> GroupRequest:
    of_columns = {name: parts for name, parts in named.items() if _is_text_list(parts)}
    if len(named) == 1 and of_columns == {(name := next(iter(named))): (name,)}:
        return name
    return of_columns or None


def _read(parts: Parts, wanted: _Rows, what: str, may_lack: bool, beside: Any) -> CoveringKeys:
    """The `rows` of the result are row IDs, and None for the whole source."""
    if wanted.order is None or _is_text_list(parts):
        fields = [sources.given_field(wanted.source, part, what, beside=beside) for part in parts]
        needed = None if wanted.row_set.is_whole else wanted.row_set.row_ids()
        return keys_of_fields(fields, what, needed, may_lack=may_lack)
    fields = [_in_order_of_view(part, wanted, wanted.order) for part in parts]
    keys, positions, is_partial = keys_of_fields(fields, what, None, may_lack=may_lack)
    rows = wanted.order if positions is None else wanted.order[positions]
    order = np.argsort(rows)
    return CoveringKeys(keys and keys.take(order), rows[order], is_partial)


def _in_order_of_view(part: Any, wanted: _Rows, rows: np.ndarray) -> Field:
    if isinstance(part, str):
        field = sources.given_field(wanted.source, part, "groups")
        return Field(field.column.take_cells(rows), field.what)
    column = to_vector(part, "groups")
    require_one_each(len(column), "group key", rows)
    check_index(part, "groups", wanted.loaded, rows)
    return Field(column, "groups")


def _as_groups(found: CoveringKeys, wanted: _Rows, title: str, are_counts: bool) -> Annotation:
    keys, row_set = found.keys, wanted.row_set
    if keys is None:
        return Annotation.of_no_rows(row_set)
    sha256, count = row_set.source_sha256, row_set.source_rows
    covered = RowSet.whole(sha256, count) if found.rows is None else RowSet.of_rows(sha256, count, found.rows)
    used = keys
    if not row_set.is_whole:  # only the keys of the view's rows can mislead
        places = row_set.row_ids()
        if found.rows is not None:
            places = np.flatnonzero(np.isin(found.rows, places, assume_unique=True))
        used = keys.take(places) if len(places) < len(keys.codes) else keys
    may_look_alike = warn_of_lookalikes(used, title) or used is not keys
    if len(keys.texts) == len(keys.codes) > 1 and not are_counts:
        warn(
            f"every group has one row, so {'the groups keep' if title == 'groups' else title + ' keeps'} "
            "nothing together.",
            fix="name the column that rows share, such as the patient; a unique key belongs in id=.",
        )
    return as_annotation(covered, keys, may_look_alike=may_look_alike)
