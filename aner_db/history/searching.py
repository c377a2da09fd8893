"""Searches all that a history has learnt from for rows that are like those of a test."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from aner_db.audits.duplicates import Comparison, comparison_of, search_parts
from aner_db.data.columns import Columns
from aner_db.data.context import Context, LazySource, alive_source
from aner_db.data.view import View
from aner_db.errors import InputError, LeakageError, counted, listed, printable, quoted, warn
from aner_db.history.recorder import Recorder
from aner_db.records.rows import union_of_sets
from aner_db.records.searches import Search
from aner_db.records.uses import SeenRows
from aner_db.store import histories
from aner_db.store.histories import Learnt


def searched(recorder: Recorder, test: View, asked: Any) -> SeenRows:
    """The rows as the history is to record them. Raises LeakageError if any is like a row that it learnt."""
    seen = test.seen()
    if (comparison := comparison_of(asked, [test])) is None:
        return seen
    for column in comparison.by.columns:
        test.context.origin.source.resolve_path(column)
    by_source = defaultdict(list)
    for use in histories.learnt_rows(recorder.database, recorder.identity):
        by_source[use.rows.source_sha256].append(use)
    compared, gaps, chance = [], [], 0.0
    for uses in by_source.values():
        other = _view_of(uses, test, comparison)
        if isinstance(other, str):
            gaps.append(f"the rows of step {uses[0].step} ({uses[0].purpose}) {other}")
            continue
        found = search_parts({"train": other, "test": test}, comparison)
        if found.hits:
            raise _refusal(recorder.identity.name, found, uses)
        chance = max(chance, found.miss_chance)
        gaps += [found.gap] if found.gap else []
        compared += [] if found.gap else [use.rows.fingerprint for use in uses]
    if gaps:
        warn(
            "the test rows could not be searched for in all that was fitted or selected on.",
            found=printable("; ".join(gaps)) + ".",
            fix="load that data in this process, with the columns to compare, and keep the view while "
            "testing.",
        )
    search = Search(comparison.by.describe(), chance, compared=tuple(compared), gap="; ".join(gaps) or None)
    return replace(seen, searches=(*seen.searches, search))


def _view_of(uses: Sequence[Learnt], test: View, comparison: Comparison) -> View | str:
    """Of all the rows of these uses of one source; or else why they cannot be compared."""
    rows, context = union_of_sets([use.rows for use in uses]), test.context
    origin = context.origin
    if rows.source_sha256 != origin.sha256:
        if comparison.by.matrix is not None:
            return "are of another source than the matrix of vectors"
        alive = alive_source(rows.source_sha256)
        origin = LazySource(
            rows.source_sha256, rows.source_rows, origin.limits, source=alive, files=uses[0].files
        )
    try:
        source = origin.source
    except InputError:  # its message has a path, which a registry must not keep
        return "are neither loaded nor in a file that is unchanged"
    if lacking := [name for name in comparison.by.other_columns if not source.may_name(name)]:
        return f"have no column {listed(lacking)}"
    return View(Context(origin, context.database, Columns(), "train"), rows.row_ids(), rows)


def _refusal(history: str, found: Search, uses: Sequence[Learnt]) -> LeakageError:
    rows = np.array(found.hits[0].row_ids)
    steps = ", ".join(f"{use.step} ({use.purpose})" for use in uses[:5]) + ", ..." * (len(uses) > 5)
    return LeakageError(
        f"{counted(len(rows), 'test row')} {'is' if len(rows) == 1 else 'are'} like rows that "
        f"{quoted(history)} has learnt from.",
        found=f"row IDs {listed(rows[:6].tolist())}, by {printable(found.by)}, in the rows of step {steps}.",
        fix="list the pairs with find_duplicates(test, train, by=...), and test without those rows; "
        "or split with_duplicates(...) and start a new history.",
    )
