"""The rows that a planner divides, with the keys and the time that bind them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from aner_db.arguments import flag
from aner_db.data.may_share import checked_names
from aner_db.data.view import View
from aner_db.errors import InputError, RoleError, quoted
from aner_db.limits import Limits
from aner_db.records.keys import Annotation, NamedAnnotation, Rule, shared_names
from aner_db.records.plans import HELD_OUT, LEFT_OUT, Part, Plan, Slot
from aner_db.records.rows import RowSet

PART_ROLES = ("train", "validation", "test", LEFT_OUT)  # in the order of selection's part numbers

_FEW_PARTS = 32


class Draft(NamedTuple):
    """What a planner returns: the view as the split is to remember it, and the plan for its rows."""

    view: View
    plan: Plan


def checked_role(held_out: object) -> str:
    if not isinstance(held_out, str) or held_out not in HELD_OUT:
        raise InputError(f'held_out must be "validation" or "test", not {quoted(held_out)}.')
    return held_out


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


class Eligible:
    """A view that may be split. Every array here has its rows in source order."""

    def __init__(
        self, view: View, may_share: object = (), group_aware: bool | None = None, *, holds_out_test: bool
    ) -> None:
        view.refuse_held_out("split or folded")
        self.view, self.keyed = view, view.keyed_set()
        if holds_out_test and view.context.test_is_separate:
            raise RoleError(
                "the MNIST training source splits into train and validation only.",
                fix='ask for validation= alone, and test on mnist(folder, "test").',
            )
        groups = self.keyed.keys_of_groups
        self._is_aware = bool(groups) if group_aware is None else flag(group_aware, "group_aware")
        if self._is_aware and not groups:
            raise InputError(
                "group_aware=True needs groups, and this view has none.",
                fix="name a column with groups= when loading, or call with_groups().",
            )
        self.share_only([*checked_names(may_share, [view]), *shared_names(view.context.terms)])

    def share_only(self, names: Iterable[str]) -> None:
        """Call before reading any codes."""
        self.shared = tuple(sorted(set(names)))
        self.apart = tuple(
            key for key in self.keyed.keys_of_groups if self._is_aware and key.name not in self.shared
        )

    def subset(self, mask: np.ndarray) -> Eligible:
        some = Eligible(View(self.view.context, self.row_ids[mask]), (), self._is_aware, holds_out_test=False)
        some.share_only(self.shared)
        return some

    @property
    def limits(self) -> Limits:
        return self.view.context.origin.limits

    @property
    def rows(self) -> RowSet:
        return self.keyed.row_set

    @cached_property
    def row_ids(self) -> np.ndarray:
        return self.rows.row_ids()

    @property
    def binding_time(self) -> NamedAnnotation | None:
        return next((time for time in self.keyed.of_kind("time") if time.name not in self.shared), None)

    def codes(self, annotation: Annotation) -> np.ndarray:
        """The code of each row, or -1."""
        return annotation.codes if self._is_own(annotation) else annotation.codes_at(self.row_ids)

    def numbers(self, annotation: Annotation) -> np.ndarray:
        if self._is_own(annotation) and annotation.numbers is not None:
            return annotation.numbers
        return annotation.numbers_at(self.row_ids)

    @cached_property
    def weights(self) -> np.ndarray | None:
        named = self.view.context.weights
        if named is None:
            return None
        if not (weights := self.numbers(named.annotation)).any():
            raise InputError(
                f"the weight {quoted(named.name)} is 0 in all these rows, so they have no fractions."
            )
        return weights

    def sizes(self, numbers: np.ndarray, count: int) -> np.ndarray:
        """The rows, or the weight, of the parts from 0 to count - 1."""
        return np.bincount(numbers, self.weights, count)[:count]

    @cached_property
    def apart_codes(self) -> list[np.ndarray]:
        return [self.codes(key.annotation) for key in self.apart]

    @cached_property
    def chains(self) -> np.ndarray | None:
        """A code for each row that is the same for those that must stay together; None if none must."""
        if not self.apart or (len(self.apart) == 1 and not self.apart[0].is_partial):
            return next(iter(self.apart_codes), None)
        from aner_db.selection.links import chains

        return chains(self.apart_codes)

    def refuse_time(self, call: str) -> None:
        """For a split that would mix the past with the future."""
        if time := self.binding_time:
            raise InputError(
                f"{call} ignores time, and these rows have the time {quoted(time.name)}.",
                fix="split with time_partition(), rolling() or leave_last() (--test-from, --rolling); or, "
                f"if training on later rows is no leak here, pass may_share={quoted(time.name)} "
                "(--may-share).",
            )

    def divide(
        self, numbers: np.ndarray, slots: Mapping[int, Slot], left: int
    ) -> tuple[tuple[Part, ...], tuple[Rule, ...]]:
        """The parts, with one for any rows of the number `left`; and, without those, the rule of coverage."""
        if (left >= 0 or numbers.dtype.kind == "i") and (numbers == left).any():
            return divide(self.rows, numbers, {**slots, left: Slot(LEFT_OUT)}), ()
        return divide(self.rows, numbers, slots), (Rule("coverage"),)

    def rules(self) -> tuple[Rule, ...]:
        """What any plan of these rows claims of their keys."""
        apart = (Rule("apart", key.name) for key in self.apart)
        return (*apart, *(Rule("may_share", name) for name in self.shared))

    def settings(self) -> dict[str, Any]:
        """Without what a released request could not have, as that would change its automatic name."""
        return {"group_aware": bool(self.apart), **({"may_share": list(self.shared)} if self.shared else {})}

    def _is_own(self, annotation: Annotation) -> bool:
        rows = annotation.row_set
        return rows.row_count == self.rows.row_count and (
            rows.is_whole or rows.fingerprint == self.rows.fingerprint
        )
