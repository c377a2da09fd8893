"""The ways to get a Dataset."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from aner_db import sources
from aner_db.arguments import column_names, name_text
from aner_db.errors import InputError, listed, quoted
from aner_db.limits import Limits
from aner_db.registry import Registry
from aner_db.sources import Source
from aner_db.store.database import Database, database_of
from aner_db.store.datasets import Writer
from aner_db.store.records import Selection
from aner_db.views.context import ROLES, Columns, Context, LazySource, as_annotation, as_groups
from aner_db.views.dataset import Dataset

RegistryLike = Registry | str | os.PathLike[str] | None


def load(
    data: Any,
    *,
    label: str | None = None,
    target: str | None = None,
    groups: Any = None,
    id: Any = None,
    features: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    role: str = "unassigned",
    namespace: str | None = None,
    header: bool = True,
    format: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    quoting: bool | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    sheet: str | None = None,
    missing: Sequence[str] | None = None,
    registry: RegistryLike = None,
    limits: Limits | None = None,
) -> Dataset:
    """Read a file, a list or glob of files, an Arrow table, a frame, a dict of columns or a list of dicts.

    `label` names a column of classes, `target` one of numbers to regress on, `groups` one of keys whose
    rows belong together, and `id` one of unique keys. `groups` and `id` may also be arrays of keys.
    """
    limits = _checked(limits)
    source = sources.open_source(
        data,
        header=header,
        format=format,
        delimiter=delimiter,
        decimal=decimal,
        quoting=quoting,
        encoding=encoding,
        skip_rows=skip_rows,
        sheet=sheet,
        missing=missing,
        limits=limits,
        keep=[name for name in (label, target, groups, id) if isinstance(name, str)],
    )
    return _dataset(source, limits, registry, label, target, groups, id, features, exclude, role, namespace)


def from_tensors(
    features: Any,
    labels: Any = None,
    *,
    target: Any = None,
    groups: Any = None,
    id: Any = None,
    exclude: Sequence[str] = (),
    role: str = "unassigned",
    namespace: str | None = None,
    registry: RegistryLike = None,
    limits: Limits | None = None,
) -> Dataset:
    """Copy arrays into a source with the columns x0, x1, ..., label and target. The keys are arrays too."""
    limits = _checked(limits)
    source = sources.tensor_source(features, labels, target=target, limits=limits)
    label_column, target_column = None if labels is None else "label", None if target is None else "target"
    return _dataset(
        source, limits, registry, label_column, target_column, groups, id, None, exclude, role, namespace
    )


def iris(*, registry: RegistryLike = None) -> Dataset:
    """Anderson and Fisher's 150 flowers, labelled by species."""
    return _catalogued("iris", registry)


def wine(*, registry: RegistryLike = None) -> Dataset:
    """Forina and colleagues' 178 wines, labelled by cultivar."""
    return _catalogued("wine", registry)


def mnist(
    folder: str | os.PathLike[str], part: str, *, registry: RegistryLike = None, limits: Limits | None = None
) -> Dataset:
    """The "train" or "test" source in a folder of IDX files. `part` is also its role."""
    limits = _checked(limits)
    source = sources.mnist_source(folder, part, limits=limits)
    return _dataset(source, limits, registry, "label", role=part)._with(test_is_separate=True)


def _catalogued(name: str, registry: RegistryLike) -> Dataset:
    return _dataset(sources.catalogue_source(name), Limits(), registry, sources.CATALOGUE_LABELS[name])._with(
        catalogue=name
    )


def _checked(limits: Limits | None) -> Limits:
    if limits is not None and not isinstance(limits, Limits):
        raise InputError(f"limits must be an aner_db.Limits, not {type(limits).__name__}.")
    return limits or Limits()


def _dataset(
    source: Source,
    limits: Limits,
    registry: RegistryLike,
    label: str | None,
    target: str | None = None,
    groups: Any = None,
    id: Any = None,
    features: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    role: str = "unassigned",
    namespace: str | None = None,
) -> Dataset:
    if not isinstance(role, str) or role not in ROLES:
        raise InputError(f"role must be one of {listed(ROLES)}, not {quoted(role)}.")
    if source.row_count == 0:
        raise InputError("the data has no rows.")
    columns = _columns(source, label, target, groups, id, features, exclude)
    whole = Selection.whole(source.sha256, source.row_count)
    ids = None if id is None else sources.load_keys(source, id, "ids", beside=groups)
    if ids:
        sources.warn_of_lookalikes(ids, "ids")
    labels = None if columns.label is None else sources.column_classes(source, columns.label)
    if labels:
        sources.warn_of_lookalikes(labels, "classes")
    group_keys = None if groups is None else sources.load_keys(source, groups, "groups", beside=id)
    context = Context(
        LazySource(source.sha256, source.row_count, limits, source=source),
        database_of(registry) or Database("private"),
        columns,
        role,
        labels=None if labels is None else as_annotation(whole, labels),
        groups=None if group_keys is None else as_groups(whole, group_keys),
        ids=None if ids is None else as_annotation(whole, ids),
        namespace="" if namespace is None else name_text(namespace, "namespace"),
        role_declared=role != "unassigned",
    )
    pa.default_memory_pool().release_unused()  # or the readers' spare memory stays beside the registry's
    if registry is not None and not context.database.read_only:
        _register(context, whole)
    return Dataset(context, whole.row_ids(), whole)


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


def _register(context: Context, whole: Selection) -> None:
    with context.database.writing() as session:
        writer = Writer(session)
        if load := context.load_record():
            writer.load(whole, load, context.database.path)
        for annotation in (context.labels, context.groups, context.ids):
            writer.annotation(annotation)
