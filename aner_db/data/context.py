"""All that a view knows besides its rows. Views of one load, part or schedule share one Context."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np
import pyarrow as pa

from aner_db.data.columns import Columns
from aner_db.errors import Doubt, InputError, quoted
from aner_db.limits import Limits
from aner_db.records.keys import Annotation, NamedAnnotation, Rule, first_of_kind
from aner_db.records.plans import Enclosure
from aner_db.records.rows import RowSet
from aner_db.records.searches import Search
from aner_db.records.uses import Load
from aner_db.sources import Keys, Source, reopen_source
from aner_db.store.database import Database

if TYPE_CHECKING:
    from aner_db.records.label_sets import LabelSets

ROLES = ("unassigned", "train", "validation", "test")

_ALIVE: WeakValueDictionary[int, Source] = WeakValueDictionary()


class LazySource:
    """A source that is known by its digest, and is read from a remembered file when first needed."""

    def __init__(
        self,
        sha256: str,
        row_count: int,
        limits: Limits,
        *,
        source: Source | None = None,
        files: Sequence[tuple[Path | None, dict[str, Any]]] = (),
    ) -> None:
        self.sha256 = sha256
        self.row_count = row_count
        self.limits = limits
        self.loaded = source
        self._files = files
        if source is not None:
            _ALIVE[id(source)] = source

    @property
    def source(self) -> Source:
        if self.loaded is None:
            self.loaded = self._read_again()
            _ALIVE[id(self.loaded)] = self.loaded
        return self.loaded

    def _read_again(self) -> Source:
        problems = []
        for path, options in self._files:
            try:
                return require_same_source(
                    reopen_source(path, options, self.limits, self.sha256), self.sha256
                )
            except InputError as error:
                problems.append(str(error).partition("\n")[0])
        raise InputError(
            "the data of this split cannot be read again.",
            found=" ".join(problems) or "it was loaded from memory, not from a file.",
            fix="pass the same table as db.split(name, data=...), or with --data on the command line.",
        )


def alive_source(sha256: str) -> Source | None:
    """One of this digest that some view of this process still holds."""
    return next(
        (source for ref in _ALIVE.valuerefs() if (source := ref()) is not None and source.sha256 == sha256),
        None,
    )


def require_same_source(source: Source, sha256: str) -> Source:
    if source.sha256 != sha256:
        what = f"the file {quoted(source.path)}" if source.path else "the data"
        raise InputError(
            f"{what} has changed, or is not the split's source: its digest is {source.sha256[:12]}, "
            f"not {sha256[:12]}.",
            fix="pass the original table; to carry the split over to a changed one, use extend().",
        )
    return source


@dataclass(frozen=True, eq=False)
class Context:
    origin: LazySource
    database: Database
    columns: Columns
    role: str
    labels: Annotation | None = None
    keys_of_groups: tuple[NamedAnnotation, ...] = ()
    ids: Annotation | None = None
    namespace: str = ""
    role_declared: bool = False
    test_is_separate: bool = False
    catalogue: str | None = None  # "iris" or "wine", which have a pinned split
    name: str | None = None  # such as "main/train"
    enclosures: tuple[Enclosure, ...] = ()  # what the splits around this view hold out
    doubts: tuple[Doubt, ...] = ()
    lineage: Mapping[str, Any] = field(default_factory=dict)
    times: tuple[NamedAnnotation, ...] = ()  # the "time", then any "time_end", then those of kind "per"
    terms: tuple[Rule, ...] = ()  # what these rows allow and demand of the rows that they are held out from
    label_sets: LabelSets | None = None
    weights: NamedAnnotation | None = None
    searches: tuple[Search, ...] = ()  # those that made the key "duplicates"

    @property
    def groups(self) -> Annotation | None:
        """The first key of groups that was declared."""
        return first_of_kind(self.keys_of_groups, "group")

    @property
    def label_name(self) -> str:
        column = self.columns.multilabel if self.label_sets else self.columns.label
        return column if isinstance(column, str) else "labels" if self.label_sets else "label"

    def classes(self) -> tuple[NamedAnnotation, ...]:
        """What a split keeps of its rows besides their keys: the label or labels, and the weight."""
        kinds = {"label": self.labels, "label_sets": self.label_sets and self.label_sets.annotation}
        labels = [
            NamedAnnotation(kind, self.label_name, of_rows) for kind, of_rows in kinds.items() if of_rows
        ]
        return (*labels, self.weights) if self.weights else tuple(labels)

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        if self.columns.features is not None:
            return self.columns.features
        return self.origin.source.default_features(self.columns.set_aside())

    def feature_count(self) -> int:
        """An upper bound if the default features are in doubt, which matters only once they are read."""
        try:
            return len(self.feature_names)
        except InputError:
            return len(self.origin.source.column_names)

    def load_record(self) -> Load | None:
        source, columns = self.origin.loaded, self.columns
        if source is None:
            return None
        path = None if source.path is None else str(source.path)
        return Load(path, source.read_options, columns.label, columns.group_title, columns.id_title)

    def to_details(self) -> dict[str, Any]:
        """What a stored split must remember to give the same views when it is reopened."""
        return {
            "columns": asdict(self.columns),
            "limits": asdict(self.origin.limits),
            "role": self.role,
            "role_declared": self.role_declared,
            "test_is_separate": self.test_is_separate,
            "view_name": self.name,
            "parent": self.name,
        }


def as_annotation(row_set: RowSet, keys: Keys, *, may_look_alike: bool = True) -> Annotation:
    return Annotation(row_set, keys.codes, keys.texts, keys.types, may_look_alike, integers=keys.integers)


def as_keys(annotation: Annotation) -> Keys:
    return Keys(annotation.codes, annotation.texts, annotation.types)


def covered(keys: Keys, rows: RowSet) -> RowSet:
    """The rows that the result of `column_keys` or `column_classes` is for: these, or the whole source."""
    return RowSet.whole(rows.source_sha256, rows.source_rows) if len(keys.codes) > rows.row_count else rows


def keys_at(annotation: Annotation | None, rows: np.ndarray) -> np.ndarray | None:
    """The key of each row; None for a row that has none."""
    if annotation is None:
        return None
    codes = annotation.codes_at(rows)
    if not len(annotation.codes):
        return np.full(len(rows), None)
    if (is_missing := codes < 0).any():
        return np.where(is_missing, np.array(None), as_keys(annotation).values(codes.clip(0)))
    return as_keys(annotation).values(codes)


def keys_column(annotation: Annotation, rows: np.ndarray) -> pa.Array:
    """The keys of some rows for an Arrow table: int64 if all keys are integers, else their text."""
    texts, codes = (
        annotation.texts.cast(pa.int64() if not annotation.types.any() else pa.string()),
        annotation.codes_at(rows),
    )
    return texts.take(pa.array(codes, mask=codes < 0))
