"""Makes the first view of a source: finds its columns, labels and keys, and registers them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from aner_db import sources
from aner_db.arguments import column_names, name_text
from aner_db.data.columns import Columns
from aner_db.data.context import ROLES, Context, LazySource, as_annotation, as_groups
from aner_db.data.view import View
from aner_db.errors import InputError, collecting_doubts, listed, quoted
from aner_db.limits import Limits
from aner_db.records.rows import RowSet
from aner_db.sources import Source
from aner_db.store.database import Database, database_of
from aner_db.store.row_sets import register


def whole_view(
    source: Source,
    limits: Limits,
    registry: object,
    label: str | None,
    target: str | None = None,
    groups: Any = None,
    id: Any = None,
    features: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    role: str = "unassigned",
    namespace: str | None = None,
) -> View:
    if not isinstance(role, str) or role not in ROLES:
        raise InputError(f"role must be one of {listed(ROLES)}, not {quoted(role)}.")
    if source.row_count == 0:
        raise InputError("the data has no rows.")
    columns = _columns(source, label, target, groups, id, features, exclude)
    whole = RowSet.whole(source.sha256, source.row_count)
    with collecting_doubts() as doubts:
        ids = labels = None
        if id is not None:
            keys = sources.load_keys(source, id, "ids", beside=groups)
            ids = as_annotation(whole, keys, may_look_alike=sources.warn_of_lookalikes(keys, "ids"))
        if columns.label is not None:
            keys = sources.column_classes(source, columns.label)
            labels = as_annotation(whole, keys, may_look_alike=sources.warn_of_lookalikes(keys, "classes"))
        grouped = (
            ()
            if groups is None
            else (as_groups(whole, sources.load_keys(source, groups, "groups", beside=id), columns.groups),)
        )
    context = Context(
        LazySource(source.sha256, source.row_count, limits, source=source),
        database_of(registry) or Database("private"),
        columns,
        role,
        labels=labels,
        keys_of_groups=grouped,
        ids=ids,
        doubts=tuple(doubts),
        namespace="" if namespace is None else name_text(namespace, "namespace"),
        role_declared=role != "unassigned",
    )
    pa.default_memory_pool().release_unused()  # or the readers' spare memory stays beside the registry's
    if registry is not None and not context.database.read_only:
        register(context.database, whole, context.load_record(), filter(None, (labels, context.groups, ids)))
    return View(context, whole.row_ids(), whole)


def _columns(
    source: Source, label: Any, target: Any, groups: Any, id: Any, features: Any, exclude: Any
) -> Columns:
    def one(name: Any, what: str) -> str | None:
        if name is not None and not isinstance(name, str):
            raise InputError(f"{what} must be the name of a column, not {quoted(name, 60)}.")
        return None if name is None else source.resolve(name)

    def several(names: Any, what: str) -> tuple[str, ...]:
        return tuple(map(source.resolve, column_names(names, what)))

    columns = Columns(
        one(label, "label"),
        one(target, "target"),
        one(groups, "groups") if isinstance(groups, str) else None,
        one(id, "id") if isinstance(id, str) else None,
        None if features is None else several(features, "features"),
        () if exclude is None else several(exclude, "exclude"),
    )
    if columns.target is not None:
        source.require_numeric((columns.target,))
    source.warn_of_columns(columns.set_aside(), columns.target, default_features=columns.features is None)
    if columns.features is None:
        return columns
    if clashes := [
        name for name in columns.features if name in (columns.label, columns.target, *columns.exclude)
    ]:
        raise InputError(
            f"{listed(clashes)} cannot be a feature and also the label, the target or excluded.",
            fix="take it out of features=.",
        )
    if len(set(columns.features)) < len(columns.features):
        raise InputError(f"features names a column twice: {listed(columns.features, 20)}.")
    source.require_numeric(columns.features)
    return columns
