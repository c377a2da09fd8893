"""Reopens a stored split by name, with or without its data."""

from __future__ import annotations

from dataclasses import fields, replace
from functools import partial
from typing import Any

from aner_db.arguments import name_text
from aner_db.data.columns import Columns
from aner_db.data.context import Context, LazySource, require_same_source
from aner_db.data.view import View
from aner_db.facade import inner_of
from aner_db.limits import Limits
from aner_db.records.keys import TIME_KINDS, first_of_kind
from aner_db.records.plans import SplitHeader
from aner_db.sources import Source, find_source
from aner_db.splits.stored import Members, StoredSplit
from aner_db.store import splits as stored_splits
from aner_db.store.database import Database


def reopen(database: Database, name: str, data: Any) -> StoredSplit:
    header, files = stored_splits.find_by_name(database, name_text(name, "the name of a split"))
    sha256 = header.source_sha256
    limits, columns, source = _stored_limits(header), Columns.from_details(header.details["columns"]), None
    if (view := inner_of(data, View)) is not None:
        source, limits, given = view.context.origin.source, view.context.origin.limits, view.context.columns
        exclude = (*columns.exclude, *given.exclude)
        columns = replace(
            columns,
            target=given.target or columns.target,
            features=given.features or columns.features,
            exclude=exclude,
        )
    elif data is not None:
        source = find_source(data, [options for path, options in files if path], limits, sha256)
    if source is not None:
        require_same_source(source, sha256)
    members = partial(_read_members, database, header, columns, limits, source, files)
    return StoredSplit(database, header, members)


def _stored_limits(header: SplitHeader) -> Limits:
    stored = header.details["limits"]
    return Limits(**{field.name: stored[field.name] for field in fields(Limits) if field.name in stored})


def _read_members(
    database: Database,
    header: SplitHeader,
    columns: Columns,
    limits: Limits,
    source: Source | None,
    files: list[tuple[Any, dict]],
) -> Members:
    from aner_db.records.label_sets import LabelSets

    contents = stored_splits.read_contents(database, header)
    eligible, details = contents.eligible, header.details
    rows, sets = eligible.row_set, first_of_kind(contents.classes, "label_sets")
    context = Context(
        LazySource(rows.source_sha256, rows.source_rows, limits, source=source, files=files),
        database,
        columns,
        details["role"],
        first_of_kind(contents.classes, "label"),
        eligible.keys_of_groups,
        eligible.ids,
        eligible.namespace,
        details["role_declared"],
        details["test_is_separate"],
        name=details["view_name"],
        enclosures=contents.enclosures,
        doubts=contents.doubts,
        times=tuple(key for key in eligible.keys if key.kind in TIME_KINDS),
        terms=eligible.terms,
        label_sets=LabelSets.of(sets) if sets else None,
        weights=next((named for named in contents.classes if named.kind == "weight"), None),
        searches=tuple(search for search in contents.searches if search.is_key),
    )
    return View(context, rows.row_ids(), rows), contents.parts
