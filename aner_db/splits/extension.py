"""Carries a split over to a changed table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from aner_db import selection
from aner_db.data.view import View
from aner_db.errors import InfeasibleError, InputError, LeakageError, counted, listed, printable, quoted, warn
from aner_db.records.keys import COUNTS, Rule, first_of_kind, shared_names
from aner_db.records.plans import LEFT_OUT, Plan, Slot, SplitHeader
from aner_db.records.times import UNIT_TITLES, Duration, Moment, comparable, read_moment
from aner_db.selection.balance import BALANCE_ALGORITHM
from aner_db.selection.periods import leave_out_known_groups
from aner_db.selection.request import LEFT, MOST_FOLDS
from aner_db.splits import one_out
from aner_db.splits.eligible import PART_ROLES, Draft, Eligible
from aner_db.splits.known_rows import Known, find_known
from aner_db.splits.leaks import refuse_disorder, refuse_divided_groups
from aner_db.splits.relatives import doubt_other_extensions
from aner_db.splits.request import LATER_SETTINGS, Request
from aner_db.splits.stored import StoredSplit
from aner_db.splits.strata import Stratify, from_details
from aner_db.splits.timeline import Timeline

TIME_ALGORITHM = "extend-time-v1"

# The plans that are fractions or folds, so that a new row may join any part.
_BY_SHARES = (
    selection.ROWS_ALGORITHM,
    selection.GROUPS_ALGORITHM,
    BALANCE_ALGORITHM,
    selection.EXTEND_ALGORITHM,
    "adopted",
    "pinned-v1",
)
_REASONS = {
    "rolling-v1": "each of its folds has a fixed period; rolling() with the same size= and start= gives "
    "those again",
    "leave-last-v1": "a new last row of a key would push the one that was held out into train",
    "cold-start-v1": "a new row of known values has its part already, so the fractions could not be kept",
}


def extend(split: StoredSplit, grown: View, stratify: Stratify) -> Draft:
    header, old = split.header, split.view
    place = _way_to_extend(header, stratify)
    _require_same_keys(old, grown, header)
    enclosures = tuple(dict.fromkeys((*old.context.enclosures, *grown.context.enclosures)))
    grown = _without_split_column(split, grown.changed(database=split.database, enclosures=enclosures))
    holds_out_test = any(slot.role == "test" for slot in header.layout)
    eligible = Eligible(grown, (), header.group_aware, holds_out_test=holds_out_test)
    _share_as_before(eligible, split)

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


def _way_to_extend(header: SplitHeader, stratify: Stratify) -> Callable[..., Draft]:
    if header.algorithm in _BY_SHARES and not header.claim("time_order"):
        return _by_shares
    if header.algorithm not in ("adopted", "time-v1", TIME_ALGORITHM, one_out.ALGORITHM):
        reason = _REASONS.get(header.algorithm)
        raise InputError(
            f"the split {quoted(header.name)} cannot be extended.",
            found=f"it was made by {quoted(header.algorithm)}, which has no rule for placing new rows"
            + (f": {reason}." if reason else "."),
            fix="make a new split of the grown table.",
        )
    if stratify is not None and stratify is not False:
        raise InputError(
            f"{quoted(header.name)} places each row by its time or key, so it cannot be stratified.",
            fix="leave stratify= out.",
        )
    return _by_values if header.algorithm == one_out.ALGORITHM else _by_cuts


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
    if is_adopted := header.algorithm == "adopted" or header.details.get("is_adopted", False):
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
        fold_of = np.append(settled, -1)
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


def _without_split_column(split: StoredSplit, grown: View) -> View:
    """The column that a split was adopted from is neither followed nor a feature."""
    column, columns = split.header.details.get("adopted_column"), grown.context.columns
    if column is None or column not in grown.context.origin.source.column_names:
        return grown
    if column not in columns.exclude:
        warn(
            f"extend places the new rows itself, whatever column {quoted(column)} says of them.",
            fix="to follow the column, adopt() the grown table; "
            f"else load it with exclude=[{quoted(column)}].",
        )
    return grown.changed(columns=replace(columns, exclude=(*columns.exclude, column)))


def _require_same_keys(old: View, grown: View, header: SplitHeader) -> None:
    split = f"the split {quoted(header.name)}"
    if COUNTS in old.context.terms and COUNTS in grown.context.terms:
        _require_groups_to_decide(old, header)
    elif old.context.ids is None or grown.context.ids is None:
        raise InputError(
            "extend needs ids to recognise rows, and "
            f"{split if old.context.ids is None else 'the grown table'} has none.",
            fix="load both tables with id= (--id), naming a column of unique keys.",
        )
    if old.context.namespace != grown.context.namespace:
        raise InputError(
            "the grown table is in another namespace, so none of its keys would be recognised.",
            fix=f"load it with namespace={quoted(old.context.namespace or None)}.",
        )
    if old.context.searches and not grown.context.searches:
        raise InputError(
            f"{split} keeps duplicates together, and the grown table was not searched for any.",
            found=f"it went by {printable(' and '.join(search.by for search in old.context.searches))}.",
            fix="pass grown.with_duplicates(...), or the same flags as for split.",
        )
    was, now = ([*view.context.times, *filter(None, [view.context.weights])] for view in (old, grown))
    for kind, name, numbers, _ in was:
        theirs = first_of_kind(now, kind)
        if theirs is None and kind != "per":
            raise InputError(
                f"{split} has a {kind}, and the grown table has none.",
                fix=f"load it with {kind}={quoted(name)}.",
            )
        if theirs and kind == "time" and not comparable(numbers.unit, theirs.unit):
            raise InputError(
                f"{split} has {UNIT_TITLES[numbers.unit]}, and the grown table {UNIT_TITLES[theirs.unit]}.",
                fix="give it times of the same kind.",
            )


def _require_groups_to_decide(old: View, header: SplitHeader) -> None:
    """Counts have no ids, so only a group can tell where a row was."""
    whole = [key.name for key in old.keyed_set().of_kind("group") if not key.is_partial]
    if not header.claim("coverage") or not any(Rule("apart", name) in header.rules for name in whole):
        raise InputError(
            f"the split {quoted(header.name)} cannot be extended.",
            found="its rows are counts, which are recognised by their groups alone, and it "
            f"{'keeps no key apart' if header.claim('coverage') else 'leaves some out'}.",
            fix="make a new split of the grown table.",
        )


def _share_as_before(eligible: Eligible, split: StoredSplit) -> None:
    old, name, before = split.view.context, quoted(split.header.name), shared_names(split.header.rules)
    had, has = (
        {key.name for key in (*context.keys_of_groups, *context.times[:1])}
        for context in (old, eligible.view.context)
    )
    if lost := sorted(had.intersection(before) - has):
        raise InputError(
            f"the split {name} may share {listed(lost)}, and the grown table has no key or time of that "
            "name.",
            fix="load it with the same groups= and time=.",
        )
    new_time = set() if old.times else {time.name for time in eligible.view.context.times[:1]}
    if more := sorted(
        has.intersection(eligible.shared) - {*before} - new_time - set(shared_names(old.terms))
    ):
        raise InputError(
            f"the grown table may share {listed(more)}, and the split {name} may not.",
            fix="load it without that may_share=, or make a new split.",
        )
    eligible.share_only([*before, *new_time.intersection(eligible.shared)])
