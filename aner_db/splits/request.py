"""Turns a request into a selection, and stores it."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from aner_db import selection
from aner_db.arguments import flag, name_text
from aner_db.data.view import View
from aner_db.errors import InputError, RoleError, printable, quoted, warn
from aner_db.records.keys import Annotation, key_value
from aner_db.records.plans import Part, SplitContents, SplitHeader, parts_fingerprint
from aner_db.records.rows import RowSet
from aner_db.splits.stored import StoredSplit
from aner_db.splits.strata import strata_of
from aner_db.store import splits as stored_splits
from aner_db.store.datasets import Writer

PART_ROLES = ("train", "validation", "test")  # in the order of selection's part numbers


@dataclass
class Request:
    """A checked request. The selection sees the rows in source order, whatever the order of the view."""

    view: View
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
        self.view.refuse_held_out("split or folded")
        self.eligible = self.view.seen().rows
        if self.test and self.view.context.test_is_separate:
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
        arguments: dict[str, Any] = {"seed": self.seed, "limits": self.view.context.origin.limits}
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

        def members(number: int) -> RowSet:
            return RowSet.of_mask(rows.source_sha256, assignment == number)

        if self.fold_count:
            return tuple(Part(fold, "validation", members(fold)) for fold in range(self.fold_count))
        wanted = zip(PART_ROLES, (True, self.validation, self.test), strict=True)
        return tuple(
            Part(None, role, members(number)) for number, (role, share) in enumerate(wanted) if share
        )

    def store(self, name: str | None, kind: str, algorithm: str, assignment: np.ndarray) -> StoredSplit:
        """Store the split in one transaction, unless the registry has it already."""
        context = self.view.context
        contents = SplitContents(self.eligible, context.labels, self.strata, self.parts(assignment))
        header, database = self._header(name, kind, algorithm, contents), context.database
        stored = None
        if database.read_only:
            with database.reading() as session:
                stored = stored_splits.find(session, header, named=name is not None)
        if stored is None:
            with database.writing() as session:
                stored = stored_splits.find(session, header, named=name is not None)
                writer = Writer(session)
                if load := context.load_record():
                    writer.load(self.eligible.selection, load, database.path)
                if stored is None:
                    stored_splits.add(writer, header, contents)
        if stored and name:
            _warn_of_other_columns(stored, header)
        return StoredSplit(database, stored or header, (self.view, contents.parts))

    def _header(self, name: str | None, kind: str, algorithm: str, contents: SplitContents) -> SplitHeader:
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
        details = {**self.view.context.to_details(), "stratify": self.stratify, **self.details}
        name = name or f"{kind}-{request[:10]}"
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


class Plan(NamedTuple):
    request: Request
    kind: str
    algorithm: str
    assignment: np.ndarray


def save(plan: Plan, name: str | None) -> StoredSplit:
    return plan.request.store(None if name is None else name_text(name, "the name of a split"), *plan[1:])
