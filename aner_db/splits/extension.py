"""Carries a split over to a changed table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from aner_db import selection
from aner_db.data.view import View
from aner_db.errors import InfeasibleError, InputError, LeakageError, counted, listed, quoted
from aner_db.records.plans import LEFT_OUT, Plan, Slot, SplitHeader
from aner_db.records.times import Duration, Moment, read_moment
from aner_db.selection.balance import BALANCE_ALGORITHM
from aner_db.selection.cold_start import COLD_START_ALGORITHM
from aner_db.selection.parts import LEFT, MOST_FOLDS
from aner_db.selection.periods import leave_out_known_groups
from aner_db.splits import adoption, one_out, timed
from aner_db.splits.eligible import PART_ROLES, Draft, Eligible
from aner_db.splits.grown_table import eligible_as_before
from aner_db.splits.known_rows import Known, find_known
from aner_db.splits.leaks import refuse_disorder, refuse_divided_groups
from aner_db.splits.relatives import doubt_other_extensions
from aner_db.splits.request import LATER_SETTINGS, Request
from aner_db.splits.seeded import PINNED_ALGORITHM
from aner_db.splits.stored import StoredSplit
from aner_db.splits.strata import Stratify, from_details
from aner_db.splits.timeline import Timeline

TIME_ALGORITHM = "extend-time-v1"


def extend(split: StoredSplit, grown: View, stratify: Stratify) -> Draft:
    header = split.header
    place = _way_to_extend(header, stratify)
    eligible = eligible_as_before(split, grown)
    known = find_known(split, eligible)
    details = {
        "parent": header.name,
        "rows_added": len(grown) - known.kept_rows,
        "rows_removed": known.removed_rows,
        **{key: value for key, value in header.details.items() if key == "adopted_column"},
    }
    draft = place(split, eligible, known, stratify, details)
    doubt_other_extensions(known.of_others(), draft.plan.parts, grown.row_set)
    return draft


def _by_shares(
    split: StoredSplit, whole: Eligible, known: Known, stratify: Stratify, details: dict[str, Any]
) -> Draft:
    header, is_kept = split.header, ~known.left_out()
    whole.refuse_time(f"the split {quoted(header.name)}")
    eligible = whole if is_kept.all() else whole.subset(is_kept)
    shape = {name: header.settings.get(name, usual) for name, usual in LATER_SETTINGS.items()}
    shape |= {name: header.settings[name] for name in ("validation", "test", "fold_count")}
    if (request_folds := shape["fold_count"]) and request_folds > MOST_FOLDS:
        raise InputError(
            f"new rows can be dealt to at most {MOST_FOLDS} folds, and {quoted(header.name)} has "
            f"{request_folds:,}.",
            fix="adopt the folds of the grown table.",
        )
    request = Request(eligible, header.seed, **shape)
    request.balance(from_details(header.details["stratify"]) if stratify is None else stratify)
    assignments = []
    for repeat in range(request.repeats):
        numbers = np.full(len(is_kept), -1, np.int16)
        settled = known.parts(request.slots(repeat), eligible)
        numbers[is_kept] = request.assign(((header.seed or 0) + repeat) % 2**64, settled)  # adopted: no seed
        assignments.append(numbers)
    algorithm = selection.EXTEND_ALGORITHM if request.is_plain else request.algorithm()
    return request.draft(header.kind, algorithm, assignments, whole=whole, extends=split.name, **details)


def _by_cuts(
    split: StoredSplit, eligible: Eligible, known: Known, _: Stratify, details: dict[str, Any]
) -> Draft:
    header, order = split.header, split.header.claim("time_order")
    line = Timeline(eligible, Duration.of_setting(order and order.setting))
    cuts = _cuts_of(split, line.unit)
    slots = {PART_ROLES.index(slot.role): slot for slot in header.layout if slot.role != LEFT_OUT}
    numbers = line.by_cuts(cuts)
    line.leave_out_near_cuts(numbers, cuts)
    by_time, is_new = numbers.copy(), np.ones(len(numbers), bool)
    for number, role in enumerate(PART_ROLES):
        if role != LEFT_OUT:  # a new row of a group that any other part has, or once had
            numbers[known.holds(role, by_group=True) & (numbers != number) & is_new] = LEFT
        is_own = known.holds(role, by_group=False)
        numbers[is_own], is_new[is_own] = number, False
    if is_adopted := header.algorithm == adoption.ALGORITHM or header.details.get("is_adopted", False):
        _keep_pauses(line, numbers, by_time, is_new)
    leave_out_known_groups(numbers, eligible.apart_codes, is_new)

    what = "the grown table"
    fix = "restore what changed in the known rows, or make a new split and start new histories."
    refuse_divided_groups(eligible, numbers, numbers != LEFT, f"the split of {what}", fix)
    refuse_disorder(line, numbers, what, fix)
    if len(late := np.flatnonzero(by_time > numbers)):
        raise LeakageError(
            f"in {what}, the next cut is now reached by {counted(len(late), 'known row')}.",
            found=f"row IDs {listed(eligible.row_ids[late[:6]].tolist())}.",
            fix=fix,
        )
    _refuse_empty(header, [slot for number, slot in slots.items() if not (numbers == number).any()])
    parts, _coverage = eligible.divide(numbers, slots, LEFT)
    shares = {name: header.settings[name] for name in ("validation", "test")}
    settings = line.settings(
        **shares, cuts={PART_ROLES[number]: cut.spelled() for number, cut in cuts.items()}
    )
    details |= {"is_adopted": True} if is_adopted else {}
    plan = Plan(header.kind, TIME_ALGORITHM, parts, line.rules(), None, settings, (), split.name, details)
    return Draft(eligible.view, plan)


def _keep_pauses(line: Timeline, numbers: np.ndarray, by_time: np.ndarray, is_new: np.ndarray) -> None:
    """An adopted split has no gap, but may leave out the end of a part. New rows there are left out too."""
    for number in (0, 1):
        kept, is_there = line.starts[~is_new & (numbers == number)], by_time == number
        paused = line.starts[~is_new & is_there & (numbers == LEFT)]
        if (
            len(kept)
            and len(paused := paused[paused > kept.max()])
            and (by_time[by_time < LEFT] > number).any()
        ):
            numbers[is_new & is_there & (line.starts >= paused.min())] = LEFT


def _cuts_of(split: StoredSplit, unit: str) -> dict[int, Moment]:
    """Those that it was made with, or else the first time of each held-out part."""
    times, given = split.view.context.times[0].annotation, split.header.settings.get("cuts")
    if given:
        return {
            PART_ROLES.index(role): read_moment(given[role], unit, role)
            for role in PART_ROLES
            if role in given
        }
    firsts = {
        PART_ROLES.index(slot.role): times.numbers_at(rows.row_ids()).min() for slot, rows in split.parts
    }
    return {n: replace(Moment.of_tick(firsts[n], times.unit), unit=unit) for n in (1, 2) if n in firsts}


def _by_values(
    split: StoredSplit, eligible: Eligible, known: Known, _: Stratify, details: dict[str, Any]
) -> Draft:
    """A known value keeps its fold, and each new one gets a new fold."""
    header = split.header
    eligible.refuse_time(f"the split {quoted(header.name)}")
    name, old_values = header.settings["key"], header.details["fold_values"]
    key = None if name is None else eligible.view.key_or_column(name, "the key of the split")
    places, values = one_out.number_values(eligible, key)
    slots = {slot.fold or 0: slot for slot in header.layout if slot.role != LEFT_OUT}
    settled = known.parts(slots, eligible)
    if key is None:
        one_out.require_whole_groups(eligible, key, places)  # or a copy would join its original's fold
        fold_of = np.append(settled, np.int64(-1))
    else:
        by_value = {str(value): fold for fold, value in enumerate(old_values)}
        fold_of = np.array([*(by_value.get(str(value), -1) for value in values), -1])
    new = np.flatnonzero(fold_of[:-1] < 0)
    fold_of[new] = len(old_values) + np.arange(len(new))
    folds = np.where(known.left_out(), -1, fold_of[places])
    known.refuse_moves(settled, folds, slots, eligible)
    sizes = np.bincount(folds + 1, minlength=len(slots) + len(new) + 1)[1:]
    _refuse_empty(header, [Slot("test", fold) for fold in np.flatnonzero(sizes == 0).tolist()])
    all_values = [*old_values, *(values[place] for place in new)]
    if key is None:  # the values are row IDs, which are now those of the grown table
        all_values = eligible.row_ids[np.argsort(folds)].tolist()
    one_out.require_few_folds(len(all_values), "the grown table has more values")
    return one_out.draft(eligible, key, folds, all_values, header.settings["held_out"], split.name, **details)


def _refuse_empty(header: SplitHeader, empty: list[Slot]) -> None:
    if empty:
        raise InfeasibleError(
            f"the grown table has no rows for {listed(slot.name for slot in empty)} of "
            f"{quoted(header.name)}.",
            fix="pass the whole table, old rows included, or make a new split.",
        )


# How new rows are placed, by the algorithm of the split. Any other split cannot be extended.
_WAYS: dict[str, Callable[..., Draft]] = {
    selection.ROWS_ALGORITHM: _by_shares,
    selection.GROUPS_ALGORITHM: _by_shares,
    selection.EXTEND_ALGORITHM: _by_shares,
    BALANCE_ALGORITHM: _by_shares,
    PINNED_ALGORITHM: _by_shares,
    adoption.ALGORITHM: _by_shares,
    timed.PARTITION_ALGORITHM: _by_cuts,
    TIME_ALGORITHM: _by_cuts,
    one_out.ALGORITHM: _by_values,
}
_WHY_NOT = {
    timed.ROLLING_ALGORITHM: "each of its folds has a fixed period; rolling() with the same size= and start= "
    "gives those again",
    timed.LEAVE_LAST_ALGORITHM: "a new last row of a key would push the one that was held out into train",
    COLD_START_ALGORITHM: "a new row of known values has its part already, "
    "so the fractions could not be kept",
}


def _way_to_extend(header: SplitHeader, stratify: Stratify) -> Callable[..., Draft]:
    if header.algorithm not in _WAYS:
        reason = _WHY_NOT.get(header.algorithm)
        raise InputError(
            f"the split {quoted(header.name)} cannot be extended.",
            found=f"it was made by {quoted(header.algorithm)}, which has no rule for placing new rows"
            + (f": {reason}." if reason else "."),
            fix="make a new split of the grown table.",
        )
    way = _by_cuts if header.claim("time_order") else _WAYS[header.algorithm]  # an adopted split may claim it
    if way is not _by_shares and stratify is not None and stratify is not False:
        raise InputError(
            f"{quoted(header.name)} places each row by its time or key, so it cannot be stratified.",
            fix="leave stratify= out.",
        )
    return way
