"""Makes a published split again with its own planner, and says where the two differ."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from aner_db import selection
from aner_db.data.view import View
from aner_db.errors import counted, listed, quoted
from aner_db.records.keys import first_of_kind, shared_names
from aner_db.records.plans import Plan, SplitHeader
from aner_db.selection.balance import BALANCE_ALGORITHM
from aner_db.selection.cold_start import COLD_START_ALGORITHM
from aner_db.sharing import public
from aner_db.sharing.contents import PublishedSplit
from aner_db.splits import adoption, extension, one_out, seeded, timed
from aner_db.splits.eligible import Draft
from aner_db.splits.request import LATER_SETTINGS
from aner_db.splits.stored import StoredSplit
from aner_db.splits.strata import from_details

_USUAL = {"validation": 0.0, "test": 0.0, "fold_count": None, **LATER_SETTINGS}


def is_from_an_array(header: SplitHeader) -> bool:
    """Such a split claims no more than its parts, so there is nothing to make again."""
    is_adopted = header.algorithm == adoption.ALGORITHM and header.seed is None and header.extends is None
    return is_adopted and "adopted_column" not in header.details


def settings_to_store(header: SplitHeader) -> dict[str, Any]:
    """For a split that is not planned again: with what extending needs, and without the anchors of cuts."""
    given = {name: value for name, value in header.settings.items() if name in public.SETTINGS}
    return {**{name: _USUAL[name] for name in ("validation", "test", "fold_count")}, **given}


def planner(split: PublishedSplit, view: View, parent: StoredSplit | None) -> Callable[[], Draft] | None:
    """None for an algorithm that this release does not have."""
    header, times = split.header, first_of_kind(view.context.times, "time")
    given, seed = {**_USUAL, **header.settings}, header.seed
    setting: Callable[[str], Any] = given.get
    shares, aware = (given["validation"], given["test"]), setting("group_aware")
    # What the view itself may share need not be a key that it has.
    shared = [name for name in setting("may_share") or () if name not in shared_names(view.context.terms)]
    stratify, column = from_details(header.details["stratify"]), header.details.get("adopted_column")
    options = seeded.Options(stratify, aware, shared, given["order"], given["tolerance"])

    def by_seed() -> Draft:
        assert seed is not None
        if header.kind == "folds":
            return seeded.kfold(view, given["fold_count"], seed, given["repeats"], given["held_out"], options)
        return seeded.partition(view, *shares, seed, options, header.kind)

    def by_cuts() -> Draft:
        cuts = setting("cuts") or {}
        starts = [
            None if given[role] else public.cut_at(cuts.get(role), times) for role in ("validation", "test")
        ]
        return timed.time_partition(view, shares, (starts[0], starts[1]), setting("gap") or 0, shared)

    def by_periods() -> Draft:
        start, gap = public.cut_at(setting("start"), times), setting("gap") or 0
        return timed.rolling(
            view, given["fold_count"], setting("size"), start, setting("window"), gap, shared
        )

    def by_column() -> Draft:
        if header.kind == "folds":
            return adoption.adopt_folds(view, column, aware, shared)
        return adoption.adopt(view, column, _roles(split, view), aware, shared)

    if parent is not None:
        return lambda: extension.extend(parent, view, stratify)
    planners: dict[str, Callable[[], Draft]] = {
        seeded.PINNED_ALGORITHM: lambda: seeded.two_way(view, None, None, shared),
        one_out.ALGORITHM: lambda: one_out.leave_one_out(view, setting("key"), given["held_out"], shared),
        timed.PARTITION_ALGORITHM: by_cuts,
        timed.ROLLING_ALGORITHM: by_periods,
        timed.LEAVE_LAST_ALGORITHM: lambda: timed.leave_last(
            view, setting("per"), setting("last_validation"), setting("last_test"), shared
        ),
    }
    if column is not None:
        planners[adoption.ALGORITHM] = by_column
    if seed is not None:
        planners |= dict.fromkeys(
            (selection.ROWS_ALGORITHM, selection.GROUPS_ALGORITHM, BALANCE_ALGORITHM), by_seed
        )
        planners[COLD_START_ALGORITHM] = lambda: seeded.cold_start(
            view, *shares, seed, setting("keep"), shared
        )
    return planners.get(header.algorithm)


def _roles(split: PublishedSplit, view: View) -> dict[Any, str]:
    """The values of the column are not published, so each takes the role that most of its rows have."""
    marks = adoption.read_marks(view, split.header.details["adopted_column"])
    counts = [
        np.bincount(marks.places[np.isin(marks.view.rows, rows.row_ids())], minlength=len(marks.values))
        for _, rows in split.parts[:4]
    ]
    return {v: split.parts[n].slot.role for v, n in zip(marks.values, np.argmax(counts, axis=0), strict=True)}


def differences(split: PublishedSplit, plan: Plan, made: SplitHeader, view: View) -> Iterator[str]:
    """`made` is the header of the plan."""
    header, by = split.header, "its settings" if split.header.seed is None else f"seed {split.header.seed}"
    published = {slot.name: rows for slot, rows in split.parts}
    for slot, rows in plan.parts:
        if (theirs := published.get(slot.name)) and theirs.fingerprint != rows.fingerprint:
            moved = np.setxor1d(theirs.row_ids(), rows.row_ids(), assume_unique=True)
            yield (
                f"by {by}, {slot.name} differs in {counted(len(moved), 'row')}: "
                f"row IDs {listed(moved[:6].tolist())}"
            )
    settings = public.settings_of(plan.settings, first_of_kind(view.context.times, "time"))
    for name in sorted({*settings, *header.settings}):
        if settings.get(name) != header.settings.get(name):
            yield f"its setting {quoted(name)} is not that of its parts"
    for name in ("kind", "algorithm", "seed", "layout", "rules"):
        if getattr(made, name) != getattr(header, name):
            yield f"its planner gives another {name.replace('rules', 'set of rules')}"
    if made.request != header.request:
        yield f"{by} and the data are not the request that was stored"
