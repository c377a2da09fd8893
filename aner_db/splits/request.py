"""What the planners share: a checked request, and the way from an assignment of rows to a plan."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from aner_db import selection
from aner_db.arguments import flag
from aner_db.data.view import View
from aner_db.errors import InputError, RoleError, quoted
from aner_db.records.keys import Annotation, KeyedSet, NamedAnnotation, Rule, key_value
from aner_db.records.plans import Part, Plan, Slot, SplitName
from aner_db.records.rows import RowSet
from aner_db.splits.strata import strata_of

PART_ROLES = ("train", "validation", "test")  # in the order of selection's part numbers

_FEW_PARTS = 32


class Draft(NamedTuple):
    """What a planner returns: the view as the split is to remember it, and the plan for its rows."""

    view: View
    plan: Plan


def divide(rows: RowSet, numbers: np.ndarray, slots: Mapping[int, Slot]) -> tuple[Part, ...]:
    """The parts of one division. `numbers` has a key of `slots` for each of the rows, in source order."""
    sha256, size = rows.source_sha256, rows.source_rows
    if rows.is_whole and len(slots) <= _FEW_PARTS:
        return tuple(Part(slot, RowSet.of_mask(sha256, numbers == n)) for n, slot in slots.items())
    row_ids = rows.row_ids()
    if len(slots) <= _FEW_PARTS:
        return tuple(
            Part(slot, RowSet.of_rows(sha256, size, row_ids[numbers == n])) for n, slot in slots.items()
        )
    order = np.argsort(numbers, kind="stable")  # one sort, where a pass for each part would be quadratic
    starts, stops = (numbers[order].searchsorted(list(slots), side) for side in ("left", "right"))  # type: ignore[call-overload]
    return tuple(
        Part(slot, RowSet.of_rows(sha256, size, row_ids[order[start:stop]]))
        for slot, start, stop in zip(slots.values(), starts, stops, strict=True)
    )


def require_splittable(view: View, *, holds_out_test: bool) -> KeyedSet:
    """The eligible rows of a view, if it may be split."""
    view.refuse_held_out("split or folded")
    eligible = view.keyed_set()
    if holds_out_test and view.context.test_is_separate:
        raise RoleError(
            "the MNIST training source splits into train and validation only.",
            fix='ask for validation= alone, and test on mnist(folder, "test").',
        )
    return eligible


@dataclass
class Request:
    """A request for fractions or folds that cover all rows. Rows are taken in source order."""

    view: View
    seed: int | None = None
    validation: float = 0.0
    test: float = 0.0
    fold_count: int | None = None
    group_aware: bool = False
    stratify: bool | str = False
    strata: Annotation | None = None

    def __post_init__(self) -> None:
        self.eligible = require_splittable(self.view, holds_out_test=self.test > 0)

    def slots(self) -> dict[int, Slot]:
        """The requested parts, by the numbers that `selection` gives them."""
        if self.fold_count:
            return {
                fold: Slot("validation", fold, share=1 / self.fold_count) for fold in range(self.fold_count)
            }
        shares = (1 - self.validation - self.test, self.validation, self.test)
        return {n: Slot(PART_ROLES[n], share=share) for n, share in enumerate(shares) if share or n == 0}

    def respect(self, stratify: bool | str | None, group_aware: bool | None) -> None:
        """Settle what None means, and refuse what the view cannot honour."""
        has_groups = self.eligible.groups is not None
        self.group_aware = has_groups if group_aware is None else flag(group_aware, "group_aware")
        if self.group_aware and not has_groups:
            raise InputError(
                "group_aware=True needs groups, and this view has none.",
                fix="name a column with groups= when loading, or call with_groups().",
            )
        shares = [slot.share for slot in self.slots().values() if slot.share]
        self.stratify, self.strata = strata_of(self.view, stratify, shares)

    def codes(self, annotation: Annotation) -> np.ndarray:
        rows = self.eligible.row_set
        same_rows = annotation.row_set.row_count == rows.row_count  # it covers them, so no others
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

    def draft(
        self,
        kind: str,
        algorithm: str,
        assignment: np.ndarray,
        *,
        slots: Mapping[int, Slot] | None = None,
        extends: SplitName | None = None,
        **details: Any,
    ) -> Draft:
        """`assignment` has the part number of each eligible row, in source order."""
        column = self.stratify if isinstance(self.stratify, str) else self.view.context.label_name
        strata = (NamedAnnotation("stratum", column, self.strata),) if self.strata else ()
        rules = (
            Rule("coverage"),
            *(Rule("apart", key.name) for key in self.eligible.of_kind("group") if self.group_aware),
            *(Rule("classes", stratum.name) for stratum in strata),
        )
        settings = {
            "validation": self.validation,
            "test": self.test,
            "fold_count": self.fold_count,
            "group_aware": self.group_aware,
        }
        parts = divide(self.eligible.row_set, assignment, slots or self.slots())
        details = {"stratify": self.stratify, **details}
        return Draft(
            self.view, Plan(kind, algorithm, parts, rules, self.seed, settings, strata, extends, details)
        )
