"""Carries a split over to a changed table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aner_db import selection
from aner_db.data.context import keys_at
from aner_db.data.view import View
from aner_db.errors import InputError, LeakageError, counted, doubt, listed, quoted, warn
from aner_db.records.plans import Enclosure
from aner_db.splits.relatives import doubt_other_extensions
from aner_db.splits.request import Draft, Request
from aner_db.splits.stored import StoredSplit
from aner_db.store.overlap import Comparer, Relative, Touched, comparing

# The plans that are fractions or folds of all rows, so that a new row may join any part.
_EXTENSIBLE = (
    selection.ROWS_ALGORITHM,
    selection.GROUPS_ALGORITHM,
    selection.EXTEND_ALGORITHM,
    "adopted",
    "pinned-v1",
)


def extend(split: StoredSplit, grown: View, stratify: bool | str | None) -> Draft:
    header, old = split.header, split.view
    if header.algorithm not in _EXTENSIBLE:
        raise InputError(
            f"the split {quoted(header.name)} cannot be extended.",
            found=f"it was made by {quoted(header.algorithm)}, which has no rule for placing new rows.",
            fix="make a new split of the grown table.",
        )
    _require_same_keys(old, grown, header.name)
    enclosures = tuple(dict.fromkeys((*old.context.enclosures, *grown.context.enclosures)))
    grown = _without_split_column(split, grown.changed(database=split.database, enclosures=enclosures))
    validation, test = header.settings["validation"], header.settings["test"]
    request = Request(grown, header.seed, validation, test, header.fold_count)
    request.respect(header.details["stratify"] if stratify is None else stratify, header.group_aware)

    kept_rows, relatives = _compare(split, request)
    known = _known_parts(request, [(r.part, rows) for r, rows in relatives if r.relation == "ancestor"])
    arguments = {**request.selection_arguments(), "seed": header.seed or 0}  # an adopted split has none
    draft = request.draft(
        header.kind,
        selection.EXTEND_ALGORITHM,
        selection.extend_assignment(known, header.fold_count or (validation, test), **arguments),
        extends=split.name,
        parent=header.name,
        rows_added=len(grown) - kept_rows,
        rows_removed=len(old) - kept_rows,
        **{key: value for key, value in header.details.items() if key == "adopted_column"},
    )
    others = [
        (relative, rows) for relative, rows in relatives if relative.relation != "ancestor" and len(rows)
    ]
    doubt_other_extensions(others, draft.plan.parts, grown.row_set)
    return draft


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


def _require_same_keys(old: View, grown: View, name: str) -> None:
    if old.context.ids is None or grown.context.ids is None:
        lacking = f"the split {quoted(name)}" if old.context.ids is None else "the grown table"
        raise InputError(
            f"extend needs ids to recognise rows, and {lacking} has none.",
            fix="load both tables with id= (--id), naming a column of unique keys.",
        )
    if old.context.namespace != grown.context.namespace:
        raise InputError(
            "the grown table is in another namespace, so none of its keys would be recognised.",
            fix=f"load it with namespace={quoted(old.context.namespace or None)}.",
        )


def _compare(split: StoredSplit, request: Request) -> tuple[int, list[tuple[Relative, np.ndarray]]]:
    """How many rows of the split are still there, and the grown table's rows that each relative binds."""
    name = split.header.name
    with comparing(split.database) as comparer:
        old_id, grown_id = comparer.stage([split.view.keyed_set(), request.eligible])
        names = {(old_id, grown_id): (f"the split {quoted(name)}", "the grown table")}
        comparer.require_comparable(names)
        lookalikes = comparer.warn_of_blind_spots(names)
        _refuse_held_out_rows(comparer, name, request.view.context.enclosures, grown_id)
        relatives = comparer.relatives(split.name)
        shared = comparer.touched((set_id, grown_id) for set_id in (old_id, *(r.set_id for r in relatives)))

    kept = shared.get((old_id, grown_id), Touched())
    kept_rows = kept.same_rows()
    if request.group_aware and len(regrouped := np.setdiff1d(kept_rows, kept.by_group())):
        doubt(
            None,
            f"{counted(len(regrouped), 'known row')} now belong to groups that the split has never seen.",
            found=f"row IDs {listed(regrouped[:6].tolist())}.",
            fix="check that groups= names the same key as before, or new rows will not join their group.",
        )
    if len(kept_rows) == 0:
        headline = f"no id of the grown table is in the split {quoted(name)}."
        fix = "pass the whole table, old rows included, with its ids spelled and typed as before."
        if lookalikes:
            raise InputError(headline, fix=fix)
        doubt(None, headline, fix=fix)
    bound = Touched.rows if request.group_aware else Touched.same_rows
    return len(kept_rows), [(r, bound(shared.get((r.set_id, grown_id), Touched()))) for r in relatives]


def _known_parts(request: Request, bound: Sequence[tuple[str, np.ndarray]]) -> np.ndarray:
    """The number of the part that each row is bound to, or -1. `bound` has row IDs by the names of parts.

    All ancestors count, so an id or group that was dropped on the way and has come back keeps its part.
    """
    rows, numbers = request.eligible.row_set.row_ids(), {slot.name: n for n, slot in request.slots().items()}
    lowest, highest = np.full(len(rows), max(numbers.values()), np.int32), np.full(len(rows), -1, np.int32)
    for part, row_ids in bound:
        places = np.searchsorted(rows, row_ids)
        lowest[places] = np.minimum(lowest[places], numbers[part])
        highest[places] = np.maximum(highest[places], numbers[part])
    if request.group_aware and request.eligible.groups:
        codes = request.codes(request.eligible.groups)
        lowest, highest = _of_group(np.minimum, codes, lowest), _of_group(np.maximum, codes, highest)
    if len(torn := np.flatnonzero(lowest < highest)):
        _raise_torn(request, rows[torn], int(lowest[torn[0]]), int(highest[torn[0]]))
    return highest


def _refuse_held_out_rows(
    comparer: Comparer, name: str, enclosures: Sequence[Enclosure], grown_id: int
) -> None:
    """A nested split must not take in, as new rows, those that the splits around it hold out."""
    enclosing = comparer.enclosing_parts(enclosures)
    shared = comparer.touched((part.set_id, grown_id) for part in enclosing)
    for outer, part, set_id, group_aware in enclosing:
        touched = shared.get((set_id, grown_id), Touched())
        touched = touched if group_aware else Touched(touched.by_row, touched.by_id)
        if len(touched.rows()):
            amount, culprits = comparer.describe(grown_id, touched)
            raise LeakageError(
                f"{quoted(name)} lies inside {quoted(outer)}, and the grown table shares {amount} "
                f"with what that holds out as {part}.",
                found=culprits,
                fix="extend the outer split first, then pass its part: "
                "inner.extend(outer.extend(grown).train()).",
            )


def _of_group(extreme: np.ufunc, codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row, the least or greatest of the values in its group."""
    by_group = np.empty(codes.max() + 1, values.dtype)
    by_group[codes] = values
    extreme.at(by_group, codes, values)
    return by_group[codes]


def _raise_torn(request: Request, rows: np.ndarray, *parts: int) -> None:
    grouped = request.group_aware
    keys = keys_at(request.eligible.groups if grouped else request.eligible.ids, rows)
    culprits = list(dict.fromkeys([] if keys is None else keys.tolist()))
    names = [request.slots()[part].name for part in parts]
    raise LeakageError(
        f"{counted(len(culprits), 'group' if grouped else 'id')} of the grown table would span two parts.",
        found=f"{listed(culprits)}; the first has known rows in {' and in '.join(names)}.",
        fix="drop the rows that join them, or make a new split and start new histories.",
    )
