"""The stored splits that users hold: Partition, DatasetSplit and Folds."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from aner_db.arguments import file_path, flag, place
from aner_db.errors import RoleError, counted, printable, quoted
from aner_db.store.database import Database
from aner_db.store.records import Part, Selection, SplitHeader, part_name
from aner_db.views import auditing, export
from aner_db.views.audit import Audit

if TYPE_CHECKING:
    from aner_db.views.dataset import Dataset

Members = tuple["Dataset", tuple[Part, ...]]  # the view that was split, and its parts

_CARRIED_DETAILS = ("stratify", "parent", "rows_added", "rows_removed", "adopted_column")


class Split:
    """What every kind of split has. A reopened one reads its rows when first needed, so a damaged one
    can still be audited."""

    kind: ClassVar[str]

    def __init__(
        self, database: Database, header: SplitHeader, members: Members | Callable[[], Members]
    ) -> None:
        self._database = database
        self._header = header
        self._members = members

    @property
    def name(self) -> str:
        return self._header.name

    def view(self) -> Dataset:
        """The view that was split."""
        return self._read()[0]

    def fingerprint(self) -> str:
        """Identifies the source and which rows are in which part."""
        return self._header.fingerprint

    def provenance(self) -> dict[str, Any]:
        """That of the view that was split, with the settings of this split."""
        return {**self.view().provenance(), **self._lineage(), "split_fingerprint": self.fingerprint()}

    def audit(self) -> Audit:
        """Check the stored rows in SQL."""
        return auditing.audit_split(self._database, self.name)

    def extend(self, grown: Dataset, *, name: str | None = None, stratify: bool | str | None = None) -> Self:
        """Carry this split over to a changed table. No known id or group changes its part.

        `stratify` is that of this split, unless given.
        """
        from aner_db.views.extension import extend  # it builds on the classes of this module

        return extend(self, grown, name, stratify)

    def export(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> list[Path]:
        """Write each part in the source's format, with a table of memberships and a manifest."""
        return export.write(self, file_path(folder, "the folder of an export"), flag(overwrite, "overwrite"))

    def __repr__(self) -> str:
        view, parts = self._read()
        if self._header.fold_count:
            sizes = f"{counted(len(parts), 'fold')} of {counted(len(view), 'row')}"
        else:
            sizes = ", ".join(f"{part.role} {part.selection.row_count:,}" for part in parts)
        return (
            f"<{type(self).__name__} {printable(self.name)}: {sizes}, fingerprint {self.fingerprint()[:8]}>"
        )

    def _repr_html_(self) -> str:
        return self.audit()._repr_html_()

    def _read(self) -> Members:
        if callable(self._members):
            self._members = self._members()
        return self._members

    def _lineage(self) -> dict[str, Any]:
        header = self._header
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
        self, selection: Selection, role: str, title: str, held_out: Iterable[Selection], **lineage: Any
    ) -> Dataset:
        parent = self.view()
        return parent._with(
            selection,
            role=role,
            role_declared=parent._context.role_declared and role != "test",  # only train was vouched for
            name=f"{self.name}/{title}",
            held_out=(*parent._context.held_out, *(rows.fingerprint for rows in held_out)),
            lineage={**self._lineage(), **lineage},
        )

    def _selection_of(self, role: str) -> Selection:
        for part in self._read()[1]:
            if part.role == role:
                return part.selection
        raise RoleError(
            f"the split {quoted(self.name)} has no {role} part.",
            fix=f"make a partition with {role}= above 0.",
        )


class HoldOut(Split):
    """A split whose parts are known by their roles."""

    def train(self) -> Dataset:
        return self._part("train")

    def validation(self) -> Dataset:
        return self._part("validation")

    def test(self) -> Dataset:
        return self._part("test")

    def _part(self, role: str) -> Dataset:
        held_out = [part.selection for part in self._read()[1] if part.role not in ("train", role)]
        return self._view_of(self._selection_of(role), role, role, held_out)


class DatasetSplit(HoldOut):
    """Train and test."""

    kind = "two_way"


class Partition(HoldOut):
    """Train, with validation, test or both."""

    kind = "partition"

    def train_and_validation(self) -> Dataset:
        """Both parts with the role train, for the refit before the final test."""
        self._selection_of("validation")
        rows, held_out = self.view()._selection, [self._selection_of("test")] if self._header.test else []
        rows = rows.without(held_out[0]) if held_out else rows
        return self._view_of(rows, "train", "train_and_validation", held_out, derived="train_and_validation")


class Fold:
    """One fold: the rows that it validates, and all the others to train on."""

    def __init__(self, folds: Folds, index: int) -> None:
        self._folds = folds
        self.index = index

    def train(self) -> Dataset:
        return self._view(self._folds.view()._selection.without(self._validated()), "train")

    def validation(self) -> Dataset:
        return self._view(self._validated(), "validation")

    def _validated(self) -> Selection:
        return self._folds._read()[1][self.index].selection

    def _view(self, selection: Selection, role: str) -> Dataset:
        title, held_out = f"{part_name(self.index, role)}/{role}", [self._validated()] * (role == "train")
        return self._folds._view_of(selection, role, title, held_out, fold=self.index)

    def __repr__(self) -> str:
        validated = self._validated().row_count
        sizes = f"train {len(self._folds.view()) - validated:,}, validation {validated:,}"
        return f"<Fold {self.index} of {printable(self._folds.name)}: {sizes}>"


class Folds(Split):
    """Folds for cross-validation. Each row is validated by exactly one."""

    kind = "folds"

    def count(self) -> int:
        return self._header.fold_count or 0

    def __len__(self) -> int:
        return self.count()

    def fold(self, index: int) -> Fold:
        return Fold(self, place(index, self.count(), "fold"))

    def __iter__(self) -> Iterator[Fold]:
        return (Fold(self, index) for index in range(self.count()))
