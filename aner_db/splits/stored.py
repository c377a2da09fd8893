"""A stored split, and the views of its parts."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from aner_db.data.view import View
from aner_db.errors import InputError, RoleError, counted, printable, quoted
from aner_db.facade import inner_of
from aner_db.records.plans import Part, SplitHeader
from aner_db.records.rows import RowSet
from aner_db.records.uses import SeenRows
from aner_db.store.database import Database

Members = tuple[View, tuple[Part, ...]]  # the view that was split, and its parts

_CARRIED_DETAILS = ("stratify", "parent", "rows_added", "rows_removed", "adopted_column")


class StoredSplit:
    """A reopened split reads its rows when first needed, so that a damaged one can still be audited."""

    def __init__(
        self, database: Database, header: SplitHeader, members: Members | Callable[[], Members]
    ) -> None:
        self.database = database
        self.header = header
        self._members = members

    @property
    def view(self) -> View:
        return self._read()[0]

    @property
    def parts(self) -> tuple[Part, ...]:
        return self._read()[1]

    def provenance(self) -> dict[str, Any]:
        return {**self.view.provenance(), **self._lineage(), "split_fingerprint": self.header.fingerprint}

    def seen(self) -> SeenRows:
        """All its rows, as cross-validation sees them."""
        return replace(self.view.seen(), view_name=self.header.name)

    def part(self, role: str, fold: int | None = None) -> View:
        if fold is None:
            held_out = [part.selection for part in self.parts if part.role not in ("train", role)]
            return self._view_of(self._rows_of(role), role, role, held_out)
        validated, title = self.parts[fold].selection, f"fold {fold}/{role}"
        if role == "train":
            return self._view_of(self.view.row_set.without(validated), role, title, [validated], fold=fold)
        return self._view_of(validated, role, title, [], fold=fold)

    def train_and_validation(self) -> View:
        self._rows_of("validation")
        rows, held_out = self.view.row_set, [self._rows_of("test")] if self.header.test else []
        rows = rows.without(held_out[0]) if held_out else rows
        return self._view_of(rows, "train", "train_and_validation", held_out, derived="train_and_validation")

    def describe(self) -> str:
        if self.header.fold_count:
            sizes = f"{counted(self.header.fold_count, 'fold')} of {counted(len(self.view), 'row')}"
        else:
            sizes = ", ".join(f"{part.role} {part.selection.row_count:,}" for part in self.parts)
        return f"{printable(self.header.name)}: {sizes}, fingerprint {self.header.fingerprint[:8]}"

    def describe_fold(self, fold: int) -> str:
        validated = self.parts[fold].selection.row_count
        sizes = f"train {len(self.view) - validated:,}, validation {validated:,}"
        return f"{fold} of {printable(self.header.name)}: {sizes}"

    def _read(self) -> Members:
        if callable(self._members):
            self._members = self._members()
        return self._members

    def _lineage(self) -> dict[str, Any]:
        header = self.header
        return {
            "split": header.name,
            "seed": header.seed,
            "fractions": None
            if header.fold_count
            else {"validation": header.validation, "test": header.test},
            "fold": None,
            "fold_count": header.fold_count,
            "group_aware": header.group_aware,
            "algorithm": header.algorithm,
            **{key: header.details[key] for key in _CARRIED_DETAILS if key in header.details},
        }

    def _view_of(
        self, rows: RowSet, role: str, title: str, held_out: Iterable[RowSet], **lineage: Any
    ) -> View:
        context = self.view.context
        return self.view.changed(
            rows,
            role=role,
            role_declared=context.role_declared and role != "test",  # only train was vouched for
            name=f"{self.header.name}/{title}",
            held_out=(*context.held_out, *(rows.fingerprint for rows in held_out)),
            lineage={**self._lineage(), **lineage},
        )

    def _rows_of(self, role: str) -> RowSet:
        for part in self.parts:
            if part.role == role:
                return part.selection
        raise RoleError(
            f"the split {quoted(self.header.name)} has no {role} part.",
            fix=f"make a partition with {role}= above 0.",
        )


def folds_of(value: object, taker: str) -> StoredSplit:
    """The split inside a caller's Folds."""
    split = inner_of(value, StoredSplit)
    if split is None or not split.header.fold_count:
        raise InputError(f"{taker} takes the Folds from kfold(), not {type(value).__name__}.")
    return split
