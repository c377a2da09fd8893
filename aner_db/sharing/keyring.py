"""Reads keys, times, labels and weights from their columns again, and knows each by its digest."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from aner_db import sources
from aner_db.data.columns import Columns
from aner_db.data.context import Context, as_annotation
from aner_db.data.keys import read_column_key, read_groups, read_ids
from aner_db.data.times import read_times
from aner_db.errors import InputError, quoted
from aner_db.history.row_bytes import covers
from aner_db.records.keys import DUPLICATES, Annotation, NamedAnnotation
from aner_db.records.rows import RowSet
from aner_db.sharing.contents import Key, PublishedView, hidden_name, one_line
from aner_db.sources import INTEGER, Keys, Source, arrays
from aner_db.sources.identity.weights import weights_of
from aner_db.sources.multilabel import read_label_sets

_SAME_VALUES = {"per": "group", "stratum": "label", "stratum_sets": "label_sets"}


class Keyring:
    def __init__(self, found: Mapping[str, Source], contexts: Iterable[Context]) -> None:
        self._sources = found
        self._known: dict[tuple[str, str], Annotation] = {}
        self._read: dict[tuple[Any, ...], Annotation] = {}
        self.unreadable: dict[Key, str] = {}  # with why. An older release may have accepted such a column.
        for context in contexts:  # which may have keys that are no columns
            ids = [NamedAnnotation("id", "id", context.ids)] if context.ids else []
            self.add([*context.keys_of_groups, *ids, *context.times, *context.classes()])

    def add(self, named: Iterable[NamedAnnotation]) -> None:
        for kind, _, annotation, _ in named:
            self._known.setdefault((_SAME_VALUES.get(kind, kind), annotation.content_fingerprint), annotation)

    def find(self, key: Key, rows: RowSet) -> NamedAnnotation | None:
        annotation = self._known.get((_SAME_VALUES.get(key.kind, key.kind), key.digest))
        if annotation is None or annotation.row_set.source_sha256 != rows.source_sha256:
            return None
        if not (key.is_partial or (len(annotation.codes) and covers(annotation.row_set, rows))):
            return None
        return NamedAnnotation(key.kind, key.name, annotation, key.is_partial)

    def learn(self, view: PublishedView) -> Iterator[str]:
        """Read the view's keys. Yields a complaint for each whose columns give another."""
        if (source := self._sources.get(view.source_sha256)) is None:
            return
        for key in view.keys:
            if self._is_contradicted(key, view, source) and not (view.is_guess or key.kind == "per"):
                yield f"its {key.kind} {quoted(key.name)} is not what the data gives"

    def differing(self, view: PublishedView, other: Source) -> list[str]:
        """The keys that another table, with as many rows as the view's source, does not give."""
        names = []
        for key in view.keys:
            if (
                key.kind not in (DUPLICATES, "per")
                and not key.covers
                and (columns := _columns_of(key, view.columns))
            ):
                try:
                    found = _annotation(key, view, columns, other, _whole(other))
                    own = replace(found, row_set=replace(found.row_set, source_sha256=view.source_sha256))
                    names += [] if own.content_fingerprint == key.digest else [key.name]
                except InputError:
                    names.append(key.name)
        return names

    def _is_contradicted(self, key: Key, view: PublishedView, source: Source) -> bool:
        columns = _columns_of(key, view.columns, is_only=sum(k.kind == "group" for k in view.keys) == 1)
        if columns is None:
            return False
        differs = False
        # A key that some other rows spoil was read for the view alone.
        for rows in [key.covers] if key.covers else [_whole(source), view.keyed.row_set]:
            request = (key.kind, columns, key.chains, rows.fingerprint)
            try:
                if request not in self._read:
                    self._read[request] = _annotation(key, view, columns, source, rows)
            except InputError as error:
                self.unreadable.setdefault(key, one_line(error))
                continue
            if self._read[request].content_fingerprint == key.digest:
                self.add([NamedAnnotation(key.kind, key.name, self._read[request])])
                return False
            differs = True
        return differs


def _whole(source: Source) -> RowSet:
    return RowSet.whole(source.sha256, source.row_count)


def _columns_of(key: Key, columns: Columns, *, is_only: bool = False) -> tuple[Any, ...] | None:
    """The arguments that read it. None for a stratum, which its planner makes, and for an array."""
    groups = columns.groups
    if isinstance(groups, str):
        groups = {key.name if is_only else groups: (groups,)}
    needed, *options = {
        "group": ((groups or {}).get(key.name), columns.missing_groups),
        "id": (columns.id,),
        "per": (key.name,),
        DUPLICATES: (DUPLICATES,),
        "label": (columns.label,),
        "label_sets": (columns.multilabel, columns.separator),
        "weight": (columns.weight,),
        "time": (columns.time, columns.time_end, columns.time_format),
        "time_end": (columns.time_end and columns.time, columns.time_end, columns.time_format),
    }.get(key.kind, (None,))
    return None if needed is None or needed in ((), {}) else (needed, *options)


def _annotation(
    key: Key, view: PublishedView, columns: tuple[Any, ...], source: Source, rows: RowSet
) -> Annotation:
    given, *options = columns
    whole = _whole(source)
    if key.kind == "group":
        return read_groups(source, {"key": given}, rows, None, missing_groups=options[0]).keys[0].annotation
    if key.kind == "per":
        return read_column_key(source, given, rows)
    if key.kind == DUPLICATES:
        return _of_chains(key, rows)
    if key.kind == "id":
        ids, _ = read_ids(source, {"id": given}, whole)
        return as_annotation(whole, ids, may_look_alike=sources.warn_of_lookalikes(ids, "ids"))
    if key.kind == "label":
        return as_annotation(whole, sources.column_classes(source, given))
    if key.kind == "label_sets":
        given = with_label_columns(view, source).multilabel
        return as_annotation(whole, read_label_sets(source, given, options[0]), may_look_alike=False)
    if key.kind == "weight":
        return Annotation.of_numbers(
            whole, weights_of(sources.given_field(source, given, "weights")), "integer"
        )
    return read_times(source, given, options[0], options[1], whole)[key.kind == "time_end"].annotation


def with_label_columns(view: PublishedView, source: Source) -> Columns:
    """The view's columns, with the names of its 0/1 columns back in place."""
    columns = view.columns
    if not isinstance(columns.multilabel, tuple):
        return columns
    names = {hidden_name(view.source_sha256, name): name for name in source.column_names}
    return replace(columns, multilabel=tuple(names.get(hidden, hidden) for hidden in columns.multilabel))


def _of_chains(key: Key, rows: RowSet) -> Annotation:
    row_ids = rows.row_ids()
    firsts = row_ids.copy()
    for chain in filter(None, key.chains):
        firsts[row_ids.searchsorted(chain).clip(max=len(row_ids) - 1)] = chain[0]
    values, codes = np.unique(firsts, return_inverse=True)
    texts = arrays.from_numpy(values).cast("large_string")
    keys = Keys(codes.astype(np.int32), texts, np.full(len(values), INTEGER, np.uint8))
    return as_annotation(rows, keys, may_look_alike=False)
