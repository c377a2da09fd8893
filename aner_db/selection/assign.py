"""Gives each row a part or a fold, or says why that cannot be done."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from aner_db.errors import InputError, counted
from aner_db.limits import Limits
from aner_db.selection.arrays import Integers, blocks, look_up, tally
from aner_db.selection.generator import SplitMix64
from aner_db.selection.group_deal import deal
from aner_db.selection.group_presence import fill_gaps, search_further
from aner_db.selection.group_search import even_out_counts, improve, is_small, place_best
from aner_db.selection.group_sweep import sweep
from aner_db.selection.group_table import Allocation, GroupTable
from aner_db.selection.numbering import renumber
from aner_db.selection.parts import Parts, check_row_count, check_seed
from aner_db.selection.quotas import balanced_quotas, fold_quotas
from aner_db.selection.refusals import Refusals
from aner_db.selection.rows import place_rows

_DEFAULT_LIMITS = Limits()


def assign_parts(
    row_count: int,
    *,
    validation: float,
    test: float,
    seed: int,
    classes: Integers | None = None,
    groups: Integers | None = None,
    describe_class: Callable[[int], str] = str,
    limits: Limits = _DEFAULT_LIMITS,
) -> Integers:
    """For each row, as uint8: 0 for train, 1 for validation or 2 for test.

    `classes` and `groups` hold a nonnegative code for each row; only which rows share one matters.
    """
    parts = Parts.from_fractions(validation, test)
    return _assign(row_count, None, parts, seed, classes, groups, describe_class, limits)


def assign_folds(
    row_count: int,
    count: int,
    *,
    seed: int,
    classes: Integers | None = None,
    groups: Integers | None = None,
    describe_class: Callable[[int], str] = str,
    limits: Limits = _DEFAULT_LIMITS,
) -> Integers:
    """For each row, as uint8, the fold that validates it."""
    parts = Parts.from_fold_count(count)
    return _assign(row_count, None, parts, seed, classes, groups, describe_class, limits)


def extend_assignment(
    known: Integers,
    shares: tuple[float, float] | int,
    *,
    seed: int,
    classes: Integers | None = None,
    groups: Integers | None = None,
    describe_class: Callable[[int], str] = str,
    limits: Limits = _DEFAULT_LIMITS,
) -> Integers:
    """`known` as uint8, with each -1 replaced so as to restore the sizes and the class balance.

    `shares` is (validation, test) or a fold count. A group is either all known or all -1.
    """
    parts = Parts.from_shares(shares)
    extended = known.astype(np.uint8)
    taking_part, known = parts.read_known(known)
    classes, groups = (None if codes is None else codes[taking_part] for codes in (classes, groups))
    extended[taking_part] = _assign(len(known), known, parts, seed, classes, groups, describe_class, limits)
    return extended


def _assign(
    row_count: int,
    known: Integers | None,
    parts: Parts,
    seed: int,
    classes: Integers | None,
    groups: Integers | None,
    describe_class: Callable[[int], str],
    limits: Limits,
) -> Integers:
    generator = SplitMix64(check_seed(seed))
    row_count = check_row_count(row_count)
    for name, codes in (("class", classes), ("group", groups)):
        if codes is not None and len(codes) != row_count:
            raise InputError(
                f"there are {counted(len(codes), name + ' code')} for {counted(row_count, 'row')}."
            )

    if classes is None or not row_count:
        classes, class_rows = np.zeros(row_count, np.uint8), np.array([row_count])
        refusals = Refusals(parts, None)
    else:
        classes, class_codes = renumber(classes, generator)
        class_rows = tally(classes, len(class_codes))
        refusals = Refusals(parts, lambda class_: describe_class(int(class_codes[class_])))

    fixed = None
    if known is not None:
        refusals.require_enough(class_rows, "row")  # which also bounds the table made next
        fixed = _count_fixed(known, classes, len(class_rows), parts.count)
        free = np.flatnonzero(known < 0)
        classes, groups = classes.take(free), None if groups is None else groups.take(free)

    if groups is None:
        assigned = place_rows(classes, _quotas(class_rows, fixed, parts, refusals), generator)
    else:
        numbered = renumber(groups, generator)
        group_count = len(numbered.codes)
        limits.require(
            "scoring_units", group_count * parts.count * len(class_rows), "groups x parts x classes"
        )
        table = GroupTable(numbered.of_row, group_count, classes, len(class_rows))
        assigned = look_up(_allocate(table, class_rows, fixed, parts, generator, refusals), numbered.of_row)

    if known is not None:
        placed, assigned = assigned, known.astype(np.uint8)
        assigned[free] = placed
    if parts.codes == (0, 2):
        assigned *= 2
    return assigned


def _count_fixed(known: Integers, classes: Integers, class_count: int, part_count: int) -> Integers:
    """The known rows of each class in each part."""
    width = part_count + 1
    counts = np.zeros(class_count * width, np.int64)
    for block in blocks(len(known)):
        np.add.at(counts, classes[block].astype(np.int64) * width + known[block] + 1, 1)
    return counts.reshape(class_count, width)[:, 1:]


def _quotas(class_rows: Integers, fixed: Integers | None, parts: Parts, refusals: Refusals) -> Integers:
    """The rows of each class that are to be placed in each part."""
    if fixed is not None:
        refusals.require_enough_new(class_rows - fixed.sum(axis=1), fixed, "row")
        return balanced_quotas(class_rows, np.maximum(fixed, 1), parts) - fixed
    refusals.require_enough(class_rows, "row")
    if parts.are_folds:
        return fold_quotas(class_rows, parts.count)
    refusals.require_room(int(class_rows.sum()), len(class_rows))
    return balanced_quotas(class_rows, np.ones((len(class_rows), parts.count), np.int64), parts)


def _allocate(
    table: GroupTable,
    class_rows: Integers,
    fixed: Integers | None,
    parts: Parts,
    generator: SplitMix64,
    refusals: Refusals,
) -> Integers:
    """The part of each group."""
    if fixed is None:
        refusals.without_classes().require_enough(np.array([table.group_count]), "group")
        refusals.require_enough(table.holder_counts, "group")
        fixed = np.zeros((table.class_count, parts.count), np.int64)
    else:
        refusals.require_enough_new(table.holder_counts, fixed, "group")
    allocation = Allocation(table, class_rows, fixed, parts)
    if not table.group_count:
        return allocation.part_of
    if is_small(allocation):
        if not place_best(allocation, generator):
            raise refusals.no_allocation(table.holder_counts, fixed, proven=True)
        return allocation.part_of
    deal(allocation, generator)
    if not fill_gaps(allocation, generator) and not search_further(allocation, fixed, generator):
        raise refusals.no_allocation(table.holder_counts, fixed, proven=False)
    sweep(allocation)
    even_out_counts(allocation, generator)
    improve(allocation, generator)
    return allocation.part_of
