"""A request for fractions or folds that cover all rows, and the way from assignments to its plan."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from aner_db import selection
from aner_db.errors import InfeasibleError, InputError, counted, listed, quoted
from aner_db.records.keys import COUNTS, NamedAnnotation, Rule, key_value
from aner_db.records.plans import Part, Plan, Slot, SplitName
from aner_db.splits.eligible import PART_ROLES, Draft, Eligible, checked_role
from aner_db.splits.strata import Stratify, strata_of

_LEAST_ROOM = 0.75  # of their share, that the longest chain must leave to the parts that it is not in
# The settings that a released request did not have, with the values that it stands for.
LATER_SETTINGS = {"repeats": 1, "held_out": "validation", "order": "rows", "tolerance": 0.0}


@dataclass
class Request:
    eligible: Eligible
    seed: int | None = None
    validation: float = 0.0
    test: float = 0.0
    fold_count: int | None = None  # of each repeat
    repeats: int = 1
    held_out: str = "validation"
    order: str = "rows"
    tolerance: float = 0.0
    stratify: Any = False  # as JSON
    strata: tuple[NamedAnnotation, ...] = ()
    is_forced: bool = False  # the seed has proved to change nothing
    has_one_best: bool = False  # one allocation is best, though a seed may give a worse one

    def __post_init__(self) -> None:
        checked_role(self.held_out)
        if not isinstance(self.order, str) or self.order not in ("rows", "keys"):
            raise InputError(f'order must be "rows" or "keys", not {quoted(self.order)}.')
        self.tolerance = selection.check_tolerance(self.tolerance)
        if self.tolerance and not (self.eligible.apart or self.eligible.weights is not None):
            raise InputError(
                "tolerance has no effect without groups or weights: the seed already draws from the "
                "exact splits.",
                fix="leave it out.",
            )

    def slots(self, repeat: int = 0) -> dict[int, Slot]:
        """The requested parts, by the numbers that `selection` gives them."""
        if count := self.fold_count:
            return {n: Slot(self.held_out, repeat * count + n, repeat, 1 / count) for n in range(count)}
        shares = (1 - self.validation - self.test, self.validation, self.test)
        return {n: Slot(PART_ROLES[n], share=share) for n, share in enumerate(shares) if share or n == 0}

    def balance(self, stratify: Stratify) -> None:
        """Settle what None means, and refuse what the view cannot honour."""
        self.stratify, self.strata = strata_of(self.eligible.view, stratify, self._shares())

    @property
    def needs_every_class(self) -> bool:
        """One column of classes must be in every part. With more, that is only a target."""
        return [stratum.kind for stratum in self.strata] == ["stratum"]

    @property
    def is_plain(self) -> bool:
        """Whether the released allocators can take it."""
        has_one_stratum = self.needs_every_class or not self.strata
        return has_one_stratum and self.eligible.weights is None and not self.tolerance

    def algorithm(self) -> str:
        if not self.is_plain:
            from aner_db.selection.balance import BALANCE_ALGORITHM

            return BALANCE_ALGORITHM
        return selection.GROUPS_ALGORITHM if self.eligible.apart else selection.ROWS_ALGORITHM

    def assign(self, seed: int, known: np.ndarray | None = None) -> np.ndarray:
        """The part number of each row. `known` has those that are settled, and -1 for the others."""
        select = self._select_plainly if self.is_plain else self._select_balanced
        if known is None:
            self._refuse_long_chain(_LEAST_ROOM)
        try:
            numbers = select(seed, None if known is None else self._ordered(known))
        except InfeasibleError as error:
            if known is None:
                self._refuse_long_chain(1, error)
            raise
        if self._key_order is not None:
            numbers[self._key_order] = numbers.copy()
        return numbers

    def draft(
        self,
        kind: str,
        algorithm: str,
        assignments: Sequence[np.ndarray],
        *,
        whole: Eligible | None = None,
        extends: SplitName | None = None,
        **details: Any,
    ) -> Draft:
        """There is an assignment for each repeat. If they are for a larger `whole`, -1 leaves a row out."""
        whole, parts = whole or self.eligible, tuple[Part, ...]()
        for repeat, numbers in enumerate(assignments):
            divided, coverage = whole.divide(numbers, self.slots(repeat), -1)
            parts += divided
        every_class = (Rule("classes", stratum.name) for stratum in self.strata if self.needs_every_class)
        settings = {
            "validation": self.validation,
            "test": self.test,
            "fold_count": self.fold_count,
            **whole.settings(),
            **{
                name: value
                for name, usual in LATER_SETTINGS.items()
                if (value := getattr(self, name)) != usual
            },
        }
        details = {
            "stratify": self.stratify,
            **{name: True for name in ("is_forced", "has_one_best") if getattr(self, name)},
            **details,
        }
        rules = (*coverage, *whole.rules(), *every_class)
        return Draft(
            whole.view,
            Plan(kind, algorithm, parts, rules, self.seed, settings, self.strata, extends, details),
        )

    def _shares(self) -> list[float]:
        return [slot.share for slot in self.slots().values() if slot.share]

    @cached_property
    def _key_order(self) -> np.ndarray | None:
        if self.order == "rows":
            return None
        from aner_db.splits.key_order import key_order

        return key_order(self.eligible, self.strata)

    def _ordered(self, values: Any) -> Any:
        return values if values is None or self._key_order is None else values[self._key_order]

    def _class_name(self, code: int) -> str:
        classes = self.strata[0].annotation
        return quoted(key_value(classes.texts[code].as_py(), classes.types[code]))

    def _select_plainly(self, seed: int, known: np.ndarray | None) -> np.ndarray:
        eligible, shares = self.eligible, self.fold_count or (self.validation, self.test)
        classes = self._ordered(eligible.codes(self.strata[0].annotation)) if self.strata else None
        size, groups = eligible.rows.row_count, self._ordered(eligible.chains)
        arguments = {"seed": seed, "classes": classes, "groups": groups, "limits": eligible.limits}
        arguments["describe_class"] = self._class_name
        if known is not None:
            return selection.extend_assignment(known, shares, **arguments)
        if self.fold_count:
            numbers = selection.assign_folds(size, self.fold_count, **arguments)
        else:
            numbers = selection.assign_parts(size, validation=self.validation, test=self.test, **arguments)
        if groups is not None:
            from aner_db.selection.forced import is_forced

            self.has_one_best = is_forced(size, shares, classes=classes, groups=groups, or_worse=True)
            self.is_forced = self.has_one_best and is_forced(size, shares, classes=classes, groups=groups)
        return numbers

    def _select_balanced(self, seed: int, known: np.ndarray | None) -> np.ndarray:
        from aner_db.selection.balance import Stratum, assign_balanced

        eligible, sets = self.eligible, self.eligible.view.context.label_sets
        strata = [
            Stratum(
                self._ordered(eligible.codes(annotation)),
                *((sets.starts, sets.members) if sets and kind != "stratum" else ()),
            )
            for kind, _, annotation, _ in self.strata
        ]
        numbers, is_forced = assign_balanced(
            eligible.rows.row_count,
            self.fold_count or (self.validation, self.test),
            seed=seed,
            strata=strata,
            groups=self._ordered(eligible.chains),
            weights=self._ordered(eligible.weights),
            known=known,
            tolerance=self.tolerance,
            limits=eligible.limits,
        )
        self.is_forced = is_forced and known is None
        is_real: Any = slice(None)
        if COUNTS in eligible.keyed.terms:  # a count of 0, as of an empty bucket, fills no part
            is_real = self._ordered(eligible.weights) > 0
            self._refuse_empty_parts(numbers[is_real])
        if self.needs_every_class:
            self._refuse_absent_classes(strata[0].codes[is_real], numbers[is_real])
        return numbers

    def _refuse_empty_parts(self, numbers: np.ndarray) -> None:
        if empty := [slot.name for number, slot in self.slots().items() if not (numbers == number).any()]:
            raise InfeasibleError(
                f"no split was found that has rows in {listed(empty)}.",
                found=f"only {counted(len(numbers), 'count')} above 0.",
                fix="ask for fewer or larger parts.",
            )

    def _refuse_absent_classes(self, classes: np.ndarray, numbers: np.ndarray) -> None:
        sizes = np.bincount(classes)
        for number, slot in self.slots().items():
            absent = np.flatnonzero(
                (np.bincount(classes[numbers == number], minlength=len(sizes)) == 0) & (sizes > 0)
            )
            if len(absent):
                raise InfeasibleError(
                    f"no split was found that has class {self._class_name(int(absent[0]))} in every part.",
                    found=f"it has {counted(int(sizes[absent[0]]), 'row')}, and {slot.name} would have none.",
                    fix="ask for fewer parts, merge or drop the rare classes, or split with "
                    "stratify=False (--no-stratify).",
                )

    def _refuse_long_chain(self, least_room: float, cause: InfeasibleError | None = None) -> None:
        """One large group is plain to see, but a chain through several keys is not."""
        keys, chains, weights = self.eligible.apart, self.eligible.chains, self.eligible.weights
        if len(keys) < 2 or chains is None:
            return
        sizes, largest_part = np.bincount(chains, weights), max(self._shares())
        share = sizes.max() / max(sizes.sum(), 1)
        if 1 - share >= least_room * (1 - largest_part) - 1e-9:
            return
        rows = np.bincount(chains)
        raise InfeasibleError(
            f"one chain of linked rows holds {share:.1%} of the {'rows' if weights is None else 'weight'}, "
            f"and the largest part is to have {largest_part:.1%}.",
            found=f"rows that share any of {listed(key.name for key in keys)} stay together, which makes "
            f"{counted(int(np.count_nonzero(rows)), 'chain')}; that one has {rows[sizes.argmax()]:,} of "
            f"{len(chains):,} rows.",
            fix="name a key that parts may overlap on with may_share= (--may-share), or split with "
            "cold_start() "
            "(--cold-start), which leaves out the rows that would join two parts.",
        ) from cause
