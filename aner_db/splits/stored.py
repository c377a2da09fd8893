"""A stored split, and the views of its parts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from aner_db.arguments import name_text
from aner_db.data.view import View
from aner_db.errors import InputError, RoleError, counted, printable, quoted
from aner_db.facade import inner_of
from aner_db.records.plans import (
    HELD_OUT,
    LEFT_OUT,
    Enclosure,
    Part,
    Slot,
    SplitHeader,
    SplitName,
    terms_of_part,
)
from aner_db.records.rows import RowSet, union_of_sets
from aner_db.records.uses import SeenRows
from aner_db.store import splits as stored_splits
from aner_db.store.database import Database

Members = tuple[View, tuple[Part, ...]]  # the view that was split, and its parts

_CARRIED_DETAILS = ("stratify", "parent", "rows_added", "rows_removed", "adopted_column", "periods")
_CARRIED_SETTINGS = (
    "may_share",
    "cuts",
    "size",
    "gap",
    "window",
    "per",
    "last_validation",
    "last_test",
    "keep",
    "key",
    "repeats",
    "order",
    "tolerance",
)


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
        """The rows of all its parts, as cross-validation sees them."""
        view, kept = self.view, [rows for slot, rows in self.parts if slot.role != LEFT_OUT]
        if not self.header.claim("coverage"):
            view = view.changed(union_of_sets(kept))
        return replace(view.seen(), view_name=self.header.name)

    def parts_and_rests(self) -> list[Part]:
        """With the rows that each fold leaves out, where those are not stored."""
        rests = map(self._left_out, self._folds) if self.header.claim("leaves_out") else ()
        return [*self.parts, *filter(None, rests)]

    def retire(self, reason: str) -> None:
        stored_splits.retire(self.database, self.name, name_text(reason, "the reason for retiring"))

    def held_out_role(self, fold: int) -> str:
        return next(part.slot.role for part in self._folds[fold] if part.slot.role in HELD_OUT)

    @property
    def name(self) -> SplitName:
        return SplitName(self.header.name, self.header.uid)

    def part(self, role: str, fold: int | None = None) -> View:
        title = role if fold is None else f"fold {fold}/{role}"
        lineage = {} if fold is None else {"fold": fold}
        if role == "train":
            return self._train(fold, ("train",), title, lineage)
        return self._view_of(self._required(role, fold).rows, role, title, lineage)

    def train_and_validation(self) -> View:
        self._required("validation", None)
        title = "train_and_validation"
        return self._train(None, ("train", "validation"), title, {"derived": title})

    def left_out(self, fold: int | None = None) -> View:
        """The rows that are in no part, or on neither side of this fold. There may be none."""
        part, title = self._left_out(fold), LEFT_OUT if fold is None else f"fold {fold}/{LEFT_OUT}"
        rows = part.rows if part else self.view.row_set.without(self.view.row_set)
        return self._view_of(rows, "unassigned", title, {} if fold is None else {"fold": fold})

    def describe(self) -> str:
        if self.header.fold_count:
            sizes = f"{counted(self.header.fold_count, 'fold')} of {counted(len(self.view), 'row')}"
        else:
            sizes = ", ".join(f"{slot.role} {rows.row_count:,}" for slot, rows in self.parts)
        return f"{printable(self.header.name)}: {sizes}, fingerprint {self.header.fingerprint[:8]}"

    def describe_fold(self, fold: int) -> str:
        held_out = "".join(
            f", {slot.role} {rows.row_count:,}" for slot, rows in self._folds[fold] if slot.role != "train"
        )
        return f"{fold} of {printable(self.header.name)}: train {len(self.part('train', fold)):,}{held_out}"

    @cached_property
    def _folds(self) -> dict[int | None, list[Part]]:
        """The parts of each fold. Those of a partition are under None."""
        by_fold = defaultdict(list)
        for part in self.parts:
            by_fold[part.slot.fold].append(part)
        return dict(by_fold)

    def _left_out(self, fold: int | None) -> Part | None:
        if self.header.claim("leaves_out") and fold in self._folds:
            division = self._folds[fold][0].slot.division
            rest = self.view.row_set.without(
                union_of_sets([r for slot, r in self.parts if slot.division == division])
            )
            return Part(Slot(LEFT_OUT, fold, division), rest) if rest.row_count else None
        candidates = [*self._folds.get(fold, ()), *self._folds.get(None, ())]
        return next((part for part in candidates if part.slot.role == LEFT_OUT), None)

    def _train(self, fold: int | None, roles: Sequence[str], title: str, lineage: Mapping[str, Any]) -> View:
        """The one stored part with these roles, or else all rows that are neither held nor left out."""
        held_out = [part for part in self._folds[fold] if part.slot.role not in (*roles, LEFT_OUT)]
        own = [part.rows for part in self._folds[fold] if part.slot.role in roles]
        if len(own) == 1:
            [rows] = own
        else:
            rows = self.view.row_set
            for part in filter(None, (*held_out, self._left_out(fold))):
                rows = rows.without(part.rows)
        enclosures = [Enclosure(self.header.uid, part.slot.name) for part in held_out]
        return self._view_of(rows, "train", title, lineage, enclosures)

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
            if header.fold_count or not any(map(header.settings.get, HELD_OUT))
            else {role: header.settings.get(role, 0.0) for role in ("validation", "test")},
            "fold": None,
            "fold_count": header.fold_count,
            "group_aware": header.group_aware,
            "algorithm": header.algorithm,
            "stratify": False,
            **{key: header.settings[key] for key in _CARRIED_SETTINGS if header.settings.get(key)},
            **{key: header.details[key] for key in _CARRIED_DETAILS if key in header.details},
        }

    def _view_of(
        self,
        rows: RowSet,
        role: str,
        title: str,
        lineage: Mapping[str, Any],
        enclosures: Sequence[Enclosure] = (),
    ) -> View:
        context = self.view.context
        return self.view.changed(
            rows,
            role=role,
            role_declared=context.role_declared and role != "test",  # only train was vouched for
            name=f"{self.header.name}/{title}",
            enclosures=(*context.enclosures, *enclosures),
            doubts=tuple(
                doubt for doubt in context.doubts if doubt.check
            ),  # the rest concern only this split
            lineage={**self._lineage(), **lineage},
            terms=terms_of_part(role, self.header.rules, context.terms),
        )

    def _required(self, role: str, fold: int | None) -> Part:
        for part in self._folds.get(fold, ()):
            if part.slot.role == role:
                return part
        raise RoleError(
            f"the split {quoted(self.header.name)} has no {role} part.",
            fix=f"make a partition with {role}= above 0."
            if fold is None
            else f"call {self.held_out_role(fold)}(), or make the folds with held_out={quoted(role)}.",
        )


def folds_of(value: object, taker: str) -> StoredSplit:
    """The split inside a caller's Folds."""
    split = inner_of(value, StoredSplit)
    if split is None or not split.header.fold_count:
        raise InputError(f"{taker} takes the Folds from kfold(), not {type(value).__name__}.")
    return split
