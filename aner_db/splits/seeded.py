"""The planners that draw from a seed: partitions, two-way splits, folds and cold starts."""

from __future__ import annotations

import hashlib
from typing import Any, NamedTuple

import numpy as np

from aner_db import selection
from aner_db.arguments import whole_number
from aner_db.data.view import View
from aner_db.errors import InfeasibleError, InputError, counted, quoted
from aner_db.records.plans import Plan
from aner_db.selection.generator import SplitMix64
from aner_db.selection.parts import LEFT
from aner_db.sources import catalogue_test_rows
from aner_db.sources.identity.numbering import number_integers
from aner_db.splits.eligible import PART_ROLES, Draft, Eligible
from aner_db.splits.request import Request
from aner_db.splits.strata import Stratify

PINNED_ALGORITHM = "pinned-v1"
MOST_REPEATS = 100
_TRIES_FOR_A_REPEAT = 50


class Options(NamedTuple):
    """What partitions and folds both take."""

    stratify: Stratify = None
    group_aware: bool | None = None
    may_share: object = ()
    order: str = "rows"
    tolerance: float = 0.0

    def request(self, view: View, call: str, seed: int, **shape: Any) -> Request:
        seed, holds_out_test = (
            selection.check_seed(seed),
            bool(shape.get("test")) or shape.get("held_out") == "test",
        )
        eligible = Eligible(view, self.may_share, self.group_aware, holds_out_test=holds_out_test)
        eligible.refuse_time(call)
        request = Request(eligible, seed, order=self.order, tolerance=self.tolerance, **shape)
        request.balance(self.stratify)
        return request


def partition(
    view: View, validation: float, test: float, seed: int, options: Options, kind: str = "partition"
) -> Draft:
    validation, test = selection.check_fractions(validation, test)
    request = options.request(view, "a random split", seed, validation=validation, test=test)
    return request.draft(kind, request.algorithm(), [request.assign(int(seed))])


def kfold(view: View, count: int, seed: int, repeats: int, held_out: str, options: Options) -> Draft:
    count, repeats = selection.check_fold_count(count), whole_number(repeats, "repeats", 1)
    if repeats > MOST_REPEATS:
        raise InputError(f"there can be at most {MOST_REPEATS} repeats, not {quoted(repeats)}.")
    request = options.request(view, "kfold", seed, fold_count=count, repeats=repeats, held_out=held_out)
    return request.draft("folds", request.algorithm(), _repeated(request, int(seed)))


def _repeated(request: Request, seed: int) -> list[np.ndarray]:
    """The plain folds, then those of further seeds that differ by more than their numbers."""
    first, seeds = request.assign(seed), SplitMix64(seed)
    if request.repeats == 1:
        return [first]
    found, failures = {_division_digest(first): first}, 0
    while len(found) < request.repeats:
        if failures == _TRIES_FOR_A_REPEAT or request.is_forced:
            raise InfeasibleError(
                f"{counted(request.repeats, 'repeat')} that differ from one another could not be made.",
                found=f"only {counted(len(found), 'way')} to make the best {request.fold_count} folds.",
                fix="ask for fewer repeats or, with few groups, allow other sizes with tolerance= "
                "(--tolerance).",
            )
        folds = request.assign(seeds.output())
        failures = 0 if found.setdefault(_division_digest(folds), folds) is folds else failures + 1
    return list(found.values())


def _division_digest(folds: np.ndarray) -> bytes:
    return hashlib.sha256(number_integers(folds.astype(np.int64))[0].tobytes()).digest()


def two_way(view: View, test: float | None, seed: int | None, may_share: object) -> Draft:
    if test is not None and seed is not None:
        return partition(view, 0.0, test, seed, Options(may_share=may_share), "two_way")
    request = Request(Eligible(view, may_share, holds_out_test=True), test=0.2)
    catalogue = view.context.catalogue
    if (
        test is not None
        or seed is not None
        or not catalogue
        or not view.row_set.is_whole
        or view.context.keys_of_groups
    ):
        raise InputError(
            "split() needs both test= and seed=.",
            found="only the whole of Iris or Wine, without groups, has a pinned split that takes neither.",
        )
    request.balance(None)
    assignment = np.zeros(len(view), np.uint8)
    assignment[catalogue_test_rows(catalogue)] = PART_ROLES.index("test")
    return request.draft("two_way", PINNED_ALGORITHM, [assignment])


def cold_start(view: View, validation: float, test: float, seed: int, keep: Any, may_share: object) -> Draft:
    from aner_db.selection.cold_start import COLD_START_ALGORITHM, assign_cold_start

    validation, test = selection.check_fractions(validation, test)
    seed = selection.check_seed(seed)
    eligible = Eligible(view, may_share, holds_out_test=test > 0)
    eligible.refuse_time("cold_start")
    if not eligible.apart:
        raise InputError(
            "cold_start needs keys to keep apart, and these rows have none.",
            fix='load them with groups=["user", "item"] or the like, and do not name those in may_share=.',
        )
    numbers = assign_cold_start(
        eligible.apart_codes,
        validation=validation,
        test=test,
        seed=seed,
        keep=keep,
        weights=eligible.weights,
        names=[key.name for key in eligible.apart],
    )
    parts, _ = eligible.divide(numbers, Request(eligible, seed, validation, test).slots(), LEFT)
    settings = {"validation": validation, "test": test, "keep": keep, **eligible.settings()}
    return Draft(view, Plan("partition", COLD_START_ALGORITHM, parts, eligible.rules(), seed, settings))
