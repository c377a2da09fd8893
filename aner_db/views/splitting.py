"""Turns a request into a selection, and stores it."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from aner_db import selection
from aner_db.arguments import flag, name_text
from aner_db.errors import InputError, RoleError, printable, quoted, warn
from aner_db.sources import catalogue_test_rows
from aner_db.store import splits as stored_splits
from aner_db.store.datasets import Writer
from aner_db.store.records import (
    Annotation,
    Part,
    Selection,
    SplitContents,
    SplitHeader,
    key_value,
    parts_fingerprint,
)
from aner_db.views.splits import DatasetSplit, Folds, Split
from aner_db.views.strata import strata_of

if TYPE_CHECKING:
    from aner_db.views.dataset import Dataset

AnySplit = TypeVar("AnySplit", bound=Split)

PART_ROLES = ("train", "validation", "test")  # in the order of selection's part numbers


@dataclass
class Request:
    """A checked request. The selection sees the rows in source order, whatever the order of the view."""

    view: Dataset
    name: str | None
    seed: int | None = None
    validation: float = 0.0
    test: float = 0.0
    fold_count: int | None = None
    group_aware: bool = False
    stratify: bool | str = False
    strata: Annotation | None = None
    extends: str | None = None
    details: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.view._refuse_held_out("split or folded")
        self.eligible = self.view._seen().rows
        if self.name is not None:
            self.name = name_text(self.name, "the name of a split")
        if self.test and self.view._context.test_is_separate:
            raise RoleError(
                "the MNIST training source splits into train and validation only.",
                fix='ask for validation= alone, and test on mnist(folder, "test").',
            )

    def respect(self, stratify: bool | str | None, group_aware: bool | None) -> None:
        """Settle what None means, and refuse what the view cannot honour."""
        has_groups = self.eligible.groups is not None
        self.group_aware = has_groups if group_aware is None else flag(group_aware, "group_aware")
        if self.group_aware and not has_groups:
            raise InputError(
                "group_aware=True needs groups, and this view has none.",
                fix="name a column with groups= when loading, or call with_groups().",
            )
        shares = [1 - self.validation - self.test, self.validation, self.test]
        if self.fold_count:
            shares = [1 / self.fold_count] * self.fold_count
        self.stratify, self.strata = strata_of(self.view, stratify, [share for share in shares if share])

    def codes(self, annotation: Annotation) -> np.ndarray:
        rows = self.eligible.selection
        same_rows = annotation.selection.row_count == rows.row_count  # it covers them, so no others
        return annotation.codes if same_rows else annotation.codes_at(rows.row_ids())

    def selection_arguments(self) -> dict[str, Any]:
        strata, groups = self.strata, self.eligible.groups
        arguments: dict[str, Any] = {"seed": self.seed, "limits": self.view._context.origin.limits}
        if strata:
            arguments["classes"] = self.codes(strata)
            arguments["describe_class"] = lambda code: quoted(
                key_value(strata.texts[code].as_py(), strata.types[code])
            )
        if groups and self.group_aware:
            arguments["groups"] = self.codes(groups)
        return arguments

    def algorithm(self) -> str:
        return selection.GROUPS_ALGORITHM if self.group_aware else selection.ROWS_ALGORITHM

    def parts(self, assignment: np.ndarray) -> tuple[Part, ...]:
        """`assignment` has the part number of each eligible row, in source order."""
        rows = self.eligible.selection
        if not rows.is_whole:
            spread = np.full(rows.source_rows, 255, np.uint8)
            spread[rows.row_ids()] = assignment
            assignment = spread

        def members(number: int) -> Selection:
            return Selection.of_mask(rows.source_sha256, assignment == number)

        if self.fold_count:
            return tuple(Part(fold, "validation", members(fold)) for fold in range(self.fold_count))
        wanted = zip(PART_ROLES, (True, self.validation, self.test), strict=True)
        return tuple(
            Part(None, role, members(number)) for number, (role, share) in enumerate(wanted) if share
        )

    def store(self, kind: type[AnySplit], algorithm: str, assignment: np.ndarray) -> AnySplit:
        """Store the split in one transaction, unless the registry has it already."""
        context = self.view._context
        contents = SplitContents(self.eligible, context.labels, self.strata, self.parts(assignment))
        header, database = self._header(kind.kind, algorithm, contents), context.database
        stored = None
        if database.read_only:
            with database.reading() as session:
                stored = stored_splits.find(session, header, named=self.name is not None)
        if stored is None:
            with database.writing() as session:
                stored = stored_splits.find(session, header, named=self.name is not None)
                writer = Writer(session)
                if load := context.load_record():
                    writer.load(self.eligible.selection, load, database.path)
                if stored is None:
                    stored_splits.add(writer, header, contents)
        if stored and self.name:
            _warn_of_other_columns(stored, header)
        return kind(database, stored or header, (self.view, contents.parts))

    def _header(self, kind: str, algorithm: str, contents: SplitContents) -> SplitHeader:
        fingerprint = parts_fingerprint(contents.parts)
        settings: dict[str, Any] = {
            "kind": kind,
            "group_aware": self.group_aware,
            "seed": self.seed,
            "validation": self.validation,
            "test": self.test,
            "fold_count": self.fold_count,
            "algorithm": algorithm,
            "extends": self.extends,
        }
        annotations = (contents.labels, contents.strata, self.eligible.groups, self.eligible.ids)
        inputs = [fingerprint, self.eligible.namespace, *(a and a.content_fingerprint for a in annotations)]
        request = hashlib.sha256(json.dumps([settings, inputs], sort_keys=True).encode()).hexdigest()
        details = {**self.view._context.to_details(), "stratify": self.stratify, **self.details}
        name = self.name or f"{kind}-{request[:10]}"
        return SplitHeader(name=name, request=request, fingerprint=fingerprint, details=details, **settings)


def _warn_of_other_columns(stored: SplitHeader, asked: SplitHeader) -> None:
    """They change no membership, so the request is the same, but a reopened split gives the stored ones."""
    for option in ("target", "features", "exclude"):
        was, now = (json.dumps(header.details["columns"][option]) for header in (stored, asked))
        if was != now:
            warn(
                f"the split {quoted(stored.name)} was stored with another {option}=, "
                "which reopening it will use.",
                found=printable(f"{was} then, and {now} now."),
                fix="store this one under another name.",
            )


def partition(
    view: Dataset,
    kind: type[AnySplit],
    validation: float,
    test: float,
    seed: int,
    stratify: bool | str | None,
    group_aware: bool | None,
    name: str | None,
) -> AnySplit:
    validation, test = selection.check_fractions(validation, test)
    request = Request(view, name, selection.check_seed(seed), abs(validation), abs(test))  # -0.0 is 0.0
    request.respect(stratify, group_aware)
    assignment = selection.assign_parts(
        len(view), validation=validation, test=test, **request.selection_arguments()
    )
    return request.store(kind, request.algorithm(), assignment)


def kfold(
    view: Dataset,
    count: int,
    seed: int,
    stratify: bool | str | None,
    group_aware: bool | None,
    name: str | None,
) -> Folds:
    count = selection.check_fold_count(count)
    request = Request(view, name, selection.check_seed(seed), fold_count=count)
    request.respect(stratify, group_aware)
    assignment = selection.assign_folds(len(view), count, **request.selection_arguments())
    return request.store(Folds, request.algorithm(), assignment)


def two_way(view: Dataset, test: float | None, seed: int | None, name: str | None) -> DatasetSplit:
    if test is not None and seed is not None:
        return partition(view, DatasetSplit, 0.0, test, seed, None, None, name)
    request = Request(view, name, test=0.2)
    catalogue = view._context.catalogue
    if (
        test is not None
        or seed is not None
        or not catalogue
        or not view._selection.is_whole
        or view._context.groups
    ):
        raise InputError(
            "split() needs both test= and seed=.",
            found="only the whole of Iris or Wine, without groups, has a pinned split that takes neither.",
        )
    request.respect(None, None)
    assignment = np.zeros(len(view), np.uint8)
    assignment[catalogue_test_rows(catalogue)] = PART_ROLES.index("test")
    return request.store(DatasetSplit, "pinned-v1", assignment)
