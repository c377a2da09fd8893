"""Makes the first view of a source: finds its columns, labels, keys and times, and registers them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from aner_db import sources
from aner_db.arguments import column_names, name_text
from aner_db.data.columns import Columns
from aner_db.data.context import ROLES, Context, LazySource, as_annotation
from aner_db.data.keys import checked_missing_groups, read_groups, read_ids
from aner_db.data.view import View
from aner_db.errors import InputError, collecting_doubts, listed, quoted
from aner_db.limits import Limits
from aner_db.records.keys import COUNT_COLUMN, COUNTS, Annotation, NamedAnnotation, Rule
from aner_db.records.rows import RowSet
from aner_db.sources import Keys, Source
from aner_db.sources.identity.key_doubts import doubt_untyped_classes
from aner_db.sources.names import fold_name
from aner_db.store.database import Database, database_of
from aner_db.store.row_sets import register

if TYPE_CHECKING:
    from aner_db.records.label_sets import LabelSets


@dataclass(frozen=True, eq=False)
class Declared:
    """What a caller says of a table's columns and rows, unchecked. `load` describes each."""

    label: Any = None
    target: Any = None
    groups: Any = None
    id: Any = None
    features: Any = None
    exclude: Any = ()
    time: Any = None
    time_end: Any = None
    time_format: Any = None
    missing_groups: Any = "refuse"
    may_share: Any = ()
    multilabel: Any = None
    separator: Any = None
    weight: Any = None
    role: Any = "unassigned"
    namespace: Any = None
    ids_are_exact: bool = False  # as the paths in one folder are, however alike they look

    def per_row(self) -> tuple[Any, ...]:
        """The arguments that may be arrays."""
        return self.groups, self.id, self.time, self.time_end, self.weight, self.multilabel

    def columns_to_keep(self) -> list[str]:
        """Those that are about to be read whole, but not 0/1 columns, which may be very many."""
        multilabel = self.multilabel if isinstance(self.multilabel, str) else None
        return list(_texts([self.label, self.target, *self.per_row()[:-1], multilabel]))


def _texts(given: Any, depth: int = 3) -> Iterator[str]:
    if isinstance(given, str):
        yield given
    elif depth and isinstance(given, Mapping | list | tuple) and len(given) <= 64:
        for entry in given.values() if isinstance(given, Mapping) else given:
            yield from _texts(entry, depth - 1)


def whole_view(source: Source, limits: Limits, registry: object, declared: Declared) -> View:
    role = declared.role
    if not isinstance(role, str) or role not in ROLES:
        raise InputError(f"role must be one of {listed(ROLES)}, not {quoted(role)}.")
    if source.row_count == 0:
        raise InputError("the data has no rows.")
    _refuse_idle_options(declared)
    columns = _columns(source, declared)
    whole, beside = RowSet.whole(source.sha256, source.row_count), declared.per_row()
    are_counts = _are_counts(declared, columns)
    with collecting_doubts() as doubts:
        ids = labels = None
        groups: tuple[NamedAnnotation, ...] = ()
        if declared.id is not None:
            keys, id_columns = read_ids(source, declared.id, whole, beside=beside)
            look_alike = not declared.ids_are_exact and sources.warn_of_lookalikes(keys, "ids")
            ids = as_annotation(whole, keys, may_look_alike=look_alike)
            columns = replace(columns, id=id_columns)
        if columns.label is not None:
            keys = sources.column_classes(source, columns.label)
            labels = as_annotation(whole, keys, may_look_alike=sources.warn_of_lookalikes(keys, "classes"))
        if declared.groups is not None:
            grouping = read_groups(
                source,
                declared.groups,
                whole,
                None,
                missing_groups=columns.missing_groups,
                beside=beside,
                are_counts=are_counts,
            )
            groups, columns = grouping.keys, columns.with_groups(grouping)
        times = _times(source, declared, columns, whole)
        label_sets = _label_sets(source, declared, columns, whole)
        weights = _weights(source, declared, columns, whole)
    columns = replace(columns, may_share=_shared_names(declared, columns, groups, times))
    source.warn_of_columns(columns.set_aside(), columns.target, default_features=columns.features is None)
    context = Context(
        LazySource(source.sha256, source.row_count, limits, source=source),
        database_of(registry) or Database("private"),
        columns,
        role,
        labels=labels,
        keys_of_groups=groups,
        ids=ids,
        doubts=tuple(doubts),
        namespace="" if declared.namespace is None else name_text(declared.namespace, "namespace"),
        role_declared=role != "unassigned",
        times=times,
        terms=(*(Rule("may_share", name) for name in columns.may_share), *([COUNTS] if are_counts else [])),
        label_sets=label_sets,
        weights=weights,
    )
    pa.default_memory_pool().release_unused()  # or the readers' spare memory stays beside the registry's
    if registry is not None and not context.database.read_only:
        others = [entry.annotation for entry in (*times, label_sets, weights) if entry is not None]
        annotations = [labels, *(key.annotation for key in groups), ids, *others]
        with_rows = [entry for entry in annotations if entry is not None and len(entry.codes)]
        register(context.database, whole, context.load_record(), with_rows)
    return View(context, whole.row_ids(), whole)


def _are_counts(declared: Declared, columns: Columns) -> bool:
    is_grouped = declared.groups is not None and declared.id is None
    return is_grouped and (columns.weight or "").rstrip("_") == COUNT_COLUMN


def _refuse_idle_options(declared: Declared) -> None:
    for option, needed in (("time_end", "time"), ("time_format", "time"), ("separator", "multilabel")):
        if getattr(declared, option) is not None and getattr(declared, needed) is None:
            raise InputError(
                f"{option} has no effect without {needed}.",
                fix=f"name a column with {needed}= (--{needed}), or leave {option} out.",
            )
    if declared.label is not None and declared.multilabel is not None:
        raise InputError(
            "a view has either one label for each row or several, so not both label and multilabel.",
            fix="keep one. To balance the other column too, name it in stratify=.",
        )


def _columns(source: Source, declared: Declared) -> Columns:
    """All but the keys, whose forms depend on what they hold."""

    def one(name: Any, what: str) -> str | None:
        if name is not None and not isinstance(name, str):
            raise InputError(f"{what} must be the name of a column, not {quoted(name, 60)}.")
        return None if name is None else source.resolve(name)

    def path(given: Any) -> str | None:
        return source.resolve_path(given) if isinstance(given, str) else None

    def text(given: Any, what: str) -> str | None:
        return None if given is None else name_text(given, what)

    features, exclude = declared.features, () if declared.exclude is None else declared.exclude
    columns = Columns(
        label=one(declared.label, "label"),
        target=one(declared.target, "target"),
        features=None if features is None else tuple(map(source.resolve, column_names(features, "features"))),
        exclude=tuple(_excluded(source, name) for name in column_names(exclude, "exclude")),
        time=path(declared.time),
        time_end=path(declared.time_end),
        time_format=text(declared.time_format, "time_format"),
        missing_groups=checked_missing_groups(declared.missing_groups),
        multilabel=_indicator_columns(source, declared.multilabel) or path(declared.multilabel),
        separator=text(declared.separator, "separator"),
        weight=path(declared.weight),
    )
    if columns.target is not None:
        source.require_numeric((columns.target,))
    if columns.features is None:
        return columns
    refused = columns.answers().union(columns.exclude)
    if clashes := [name for name in columns.features if name in refused]:
        raise InputError(
            f"{listed(clashes)} cannot be a feature and also the label, the target or excluded.",
            fix="take it out of features=.",
        )
    if len(set(columns.features)) < len(columns.features):
        raise InputError(f"features names a column twice: {listed(columns.features, 20)}.")
    source.require_numeric(columns.features)
    return columns


def _excluded(source: Source, name: str) -> str:
    """A path is never a feature, but `with_groups` lists former keys here, and they must load again."""
    if len(source.steps(name)) > 1:
        source.field(name)
    return source.resolve_path(name)


def _indicator_columns(source: Source, given: Any) -> tuple[str, ...]:
    """Names come in a list, or as some of a frame's `columns`."""
    is_listed = isinstance(given, list | tuple) or type(given).__name__ == "Index"
    if not is_listed or not all(isinstance(name, str) for name in given):
        return ()
    names = tuple(map(source.resolve, given))
    if not names or len(set(names)) < len(names):
        raise InputError(
            f"multilabel must name at least one column, and each once, not [{listed(names, 20)}]."
        )
    return names


def _times(
    source: Source, declared: Declared, columns: Columns, whole: RowSet
) -> tuple[NamedAnnotation, ...]:
    if declared.time is None:
        return ()
    from aner_db.data.times import read_times

    time, time_end = declared.time, declared.time_end
    return read_times(source, time, time_end, columns.time_format, whole, beside=declared.per_row())


def _label_sets(source: Source, declared: Declared, columns: Columns, whole: RowSet) -> LabelSets | None:
    if declared.multilabel is None:
        return None
    from aner_db.records.label_sets import LabelSets
    from aner_db.sources.multilabel import read_label_sets

    given = declared.multilabel if columns.multilabel is None else columns.multilabel
    sets = read_label_sets(source, given, columns.separator, beside=declared.per_row())
    found = LabelSets.of(as_annotation(whole, sets, may_look_alike=False))
    classes = Keys(np.arange(len(found.classes)), found.classes.texts, found.classes.types)
    sources.warn_of_lookalikes(classes, "classes")
    if isinstance(given, str) and source.is_untyped(source.steps(given)[0]):
        doubt_untyped_classes(classes, given)
    return found


def _weights(source: Source, declared: Declared, columns: Columns, whole: RowSet) -> NamedAnnotation | None:
    if declared.weight is None:
        return None
    from aner_db.sources.identity.weights import weights_of

    numbers = weights_of(sources.given_field(source, declared.weight, "weights", beside=declared.per_row()))
    name = "weight" if columns.weight is None else columns.weight
    return NamedAnnotation("weight", name, Annotation.of_numbers(whole, numbers, "integer"))


def _shared_names(
    declared: Declared, columns: Columns, groups: Sequence[NamedAnnotation], times: Sequence[NamedAnnotation]
) -> tuple[str, ...]:
    """Any name is accepted, since it may be that of a key which only the training rows have."""
    # The end stands for its time, and a key wins over either.
    own = {entry.name: times[0].name for entry in times} | {key.name: key.name for key in groups}
    of_id = [] if declared.id is None else ["id", columns.id_title or "id"]
    names = set()
    for given in column_names(() if declared.may_share is None else declared.may_share, "may_share"):
        name = name_text(given, "a name in may_share")
        alike = [name] if name in own else [known for known in own if fold_name(known) == fold_name(name)]
        if not alike and fold_name(name) in map(fold_name, of_id):
            raise InputError(
                f"may_share cannot name the id {quoted(name)}: one row is never on two sides.",
                fix="name keys of groups, or the time.",
            )
        names.add(own[alike[0]] if len(alike) == 1 else name)
    return tuple(sorted(names))
