"""The planners that follow time: a partition at cuts, rolling folds, and the last rows of each key."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from aner_db import selection
from aner_db.arguments import whole_number
from aner_db.data.view import View
from aner_db.errors import InfeasibleError, InputError, counted, quoted
from aner_db.records.keys import Rule
from aner_db.records.plans import Part, Plan, Slot
from aner_db.records.times import DAY, Duration, Moment, is_numeric, read_duration
from aner_db.selection.parts import LEFT
from aner_db.selection.periods import latest_of_each, leave_out_known_groups
from aner_db.splits.eligible import PART_ROLES, Draft, divide
from aner_db.splits.timeline import Timeline, eligible_in_order, emptied_by_groups

PARTITION_ALGORITHM = "time-v1"
ROLLING_ALGORITHM = "rolling-v1"
LEAVE_LAST_ALGORITHM = "leave-last-v1"
MOST_ROLLING_FOLDS = 1000


def time_partition(
    view: View, shares: tuple[float, float], starts: tuple[Any, Any], gap: object, may_share: object
) -> Draft:
    """`shares` and `starts` are those of validation and test, each of which has one or neither."""
    shares = _checked_shares(shares, starts)
    holds_out_test = shares[1] > 0 or starts[1] is not None
    line = Timeline(eligible_in_order(view, may_share, "time_partition", holds_out_test=holds_out_test), gap)
    cuts: dict[int, Moment] = {}
    for number in (2, 1):
        if (start := starts[number - 1]) is not None:
            cuts[number] = line.given_cut(start, f"{PART_ROLES[number]}_from")
        elif shares[number - 1] and cuts:
            is_before = line.starts < cuts[2].tick
            cuts[number] = line.cut_near(shares[number - 1] / (line.share_of(is_before) or 1), is_before)
        elif shares[number - 1]:
            cuts[number] = line.cut_near(shares[number - 1])
    if len(cuts) == 2 and cuts[1] >= cuts[2]:
        raise InputError(
            "validation must start before test.",
            found=f"validation would start at {cuts[1].spelled()}, and test at {cuts[2].spelled()}.",
            fix="move validation_from earlier, or make test smaller.",
        )
    cuts = dict(sorted(cuts.items()))
    numbers = line.keep_apart(line.by_cuts(cuts), cuts)
    by_share = {0: 1 - sum(shares) if starts == (None, None) else 0.0, 1: shares[0], 2: shares[1]}
    slots = {number: Slot(PART_ROLES[number], share=by_share[number] or None) for number in (0, *cuts)}
    parts, _ = line.eligible.divide(numbers, slots, LEFT)
    spelled = {PART_ROLES[number]: cut.spelled() for number, cut in cuts.items()}
    settings = line.settings(validation=shares[0], test=shares[1], cuts=spelled)
    return Draft(view, Plan("partition", PARTITION_ALGORITHM, parts, line.rules(), settings=settings))


def _checked_shares(shares: tuple[float, float], starts: tuple[Any, Any]) -> tuple[float, float]:
    if all(start is None for start in starts) or any(
        not isinstance(share, Real) or share != 0 for share in shares
    ):
        shares = selection.check_fractions(*shares)
    for role, share, start in zip(PART_ROLES[1:], shares, starts, strict=False):
        if share and start is not None:
            raise InputError(f"give {role}= or {role}_from=, not both.")
    return float(shares[0]), float(shares[1])


def rolling(
    view: View, count: int, size: Any, start: Any, window: Any, gap: object, may_share: object
) -> Draft:
    count = whole_number(count, "the number of rolling folds", 1)
    if count > MOST_ROLLING_FOLDS:
        raise InputError(f"there can be at most {MOST_ROLLING_FOLDS:,} rolling folds, not {quoted(count)}.")
    line = Timeline(eligible_in_order(view, may_share, "rolling", holds_out_test=False), gap)
    view.context.origin.limits.require("scoring_units", count * len(view), "rolling folds x rows")
    size, window = _length(line, size, "size"), _length(line, window, "window")
    first = None if start is None else line.given_cut(start, "start")
    cuts = _periods(line, count, size, first)
    parts: list[Part] = []
    for fold, cut in enumerate(cuts[:count]):
        numbers = line.by_cuts({1: cut, **({LEFT: cuts[fold + 1]} if fold + 1 < len(cuts) else {})})
        if window:
            numbers[line.starts < cut.plus(line.gap, -1).plus(window, -1).tick] = LEFT
        slots = {number: Slot(PART_ROLES[number], fold, fold) for number in (0, 1)}
        parts += divide(line.eligible.rows, line.keep_apart(numbers, {1: cut}, f" of fold {fold}"), slots)
    settings = line.settings(
        fold_count=count,
        size=size and size.setting(),
        start=first and first.spelled(),
        window=window and window.setting(),
    )
    details = {"periods": [cut.spelled() for cut in cuts]}
    # Most rows may be in neither side of a fold, so they are not stored as a third part.
    rules = (Rule("leaves_out"), *line.rules())
    return Draft(
        view, Plan("folds", ROLLING_ALGORITHM, tuple(parts), rules, settings=settings, details=details)
    )


def _length(line: Timeline, value: Any, what: str) -> Duration | None:
    length = None if value is None else read_duration(value, line.unit, what)
    if length is not None and not length:
        raise InputError(f"{what} must be more than 0.")
    return length


def _periods(line: Timeline, count: int, size: Duration | None, first: Moment | None) -> Sequence[Moment]:
    """Where each period starts, and where the last ends if it does."""
    if size and first:
        return [first.plus(size, fold) for fold in range(count + 1)]
    if size:
        # Dates are dates whether or not the file's format has a type for them.
        step = DAY if not is_numeric(line.unit) and not (line.starts % DAY).any() else 1
        end = Moment.of_tick(int(line.starts.max()) + step, line.unit)
        return [end.plus(size, fold - count) for fold in range(count + 1)]
    if first:
        return [
            first,
            *(line.cut_near(1 - fold / count, line.starts >= first.tick) for fold in range(1, count)),
        ]
    return [line.cut_near((count - fold) / (count + 1)) for fold in range(count)]


def leave_last(view: View, per: str, validation: int, test: int, may_share: object) -> Draft:
    validation, test = whole_number(validation, "validation", 0), whole_number(test, "test", 0)
    if not validation + test:
        raise InputError(
            "leave_last needs test= or validation= above 0: how many times of each key to hold out."
        )
    key = view.key_or_column(per, "per")._replace(kind="per")
    others = (time for time in view.context.times if (time.kind, time.name) != ("per", key.name))
    view = view.changed(times=(*others, key)) if view.context.times else view
    eligible = eligible_in_order(view, may_share, "leave_last", holds_out_test=test > 0)
    eligible.share_only([*eligible.shared, *(name for name in view.group_names() if name == key.name)])
    line, size = Timeline(eligible), len(view)
    numbers = latest_of_each(
        eligible.codes(key.annotation), line.starts, line.ends, min(validation, size), min(test, size)
    )
    before = np.bincount(numbers, minlength=LEFT)
    leave_out_known_groups(numbers, eligible.apart_codes)
    wanted = [number for number, times in enumerate((1, validation, test)) if times]
    for number in wanted:
        if not (before[1:LEFT].any() and before[number]):
            raise InfeasibleError(
                f"{PART_ROLES[number] if before[1:LEFT].any() else PART_ROLES[wanted[-1]]} would have no "
                "rows.",
                found=f"a {quoted(key.name)} needs {counted(validation + test + 1, 'distinct time')}, "
                "with outcomes that are known before its next part starts.",
                fix="hold out fewer times, or name another column with per=.",
            )
        if not (numbers == number).any():
            raise emptied_by_groups(eligible, PART_ROLES[number], int(before[number]))
    settings = line.settings(per=key.name, last_validation=validation, last_test=test)
    parts, _ = eligible.divide(numbers, {number: Slot(PART_ROLES[number]) for number in wanted}, LEFT)
    return Draft(
        view, Plan("partition", LEAVE_LAST_ALGORITHM, parts, line.rules(key.name), settings=settings)
    )
