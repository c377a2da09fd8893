"""Searches a stored split for duplicates, and says what the stored searches of a registry prove."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from aner_db.audits.duplicates import comparison_of, passed, search_parts
from aner_db.audits.lines import NOT_CHECKED, OK, Check
from aner_db.data.view import View
from aner_db.records.plans import HELD_OUT
from aner_db.records.rows import union
from aner_db.records.searches import Search
from aner_db.splits.stored import StoredSplit
from aner_db.store.audits import Examination, Subject

_ROLES = ("train", *HELD_OUT)


def search_split(split: StoredSplit, asked: Any) -> Search | None:
    """One search over all divisions, or None if none was asked for."""
    if asked is False or (comparison := comparison_of(asked, [split.view])) is None:
        return None  # without reading the rows, so that a damaged split can be audited
    divisions = defaultdict(list)
    for role in _ROLES:
        for part in split.parts:
            if part.slot.role == role:
                divisions[part.slot.division].append(part)
    found = []
    for parts in divisions.values():
        # A fold with a train part of its own has a division to itself.
        views = {
            "train" if slot.role == "train" else slot.name: View(split.view.context, rows.row_ids(), rows)
            for slot, rows in parts
        }
        found.append(search_parts(views, comparison, are_folds="train" not in views))
    return Search(
        comparison.by.describe(),
        max(search.miss_chance for search in found),
        hits=tuple(hits for search in found for hits in search.hits),
        gap=next((search.gap for search in found if search.gap), None),
    )


def complete_searches(found: Examination) -> dict[Subject, list[Search]]:
    """For each split or history of which every held-out row was searched for, those searches."""
    complete = defaultdict(list)
    for subject, search in found.searches:
        if not search.gap and not (subject[0] == "history" and subject[1] not in found.searched):
            complete[subject].append(search)
    return dict(complete)


def duplicates_check(found: Examination) -> Check:
    """Where no search has found any."""
    complete = complete_searches(found)
    subjects = found.splits.splits + sum(bool(history.tests and history.pairs) for history in found.histories)
    if complete and len(complete) >= subjects:
        return Check(OK, note=passed([search for searches in complete.values() for search in searches]))
    if complete:
        return Check(NOT_CHECKED, note=f"{len(complete):,} of {subjects:,} were searched, and have none")
    if gaps := [search.gap for _, search in found.searches if search.gap]:
        return Check(NOT_CHECKED, note=gaps[-1])
    if any(not search.is_key for _, search in found.searches):
        return Check(NOT_CHECKED, note="not every test was compared with all that was fitted or selected on")
    return Check(NOT_CHECKED, note="not searched for (duplicates=, --similar-text, ...)")


def rows_found(searches: Sequence[Search], seen: str, held_out: Sequence[str]) -> np.ndarray | None:
    """The rows of these parts that the searches found in `seen`; None if they cannot tell."""
    rows = [h.row_ids for s in searches for h in s.hits if h.seen == seen and h.held_out in held_out]
    is_forward = seen == "train" or (seen, *held_out) == HELD_OUT
    if rows or (is_forward and any(not search.gap for search in searches)):
        return union(map(np.array, rows))
    return None
