"""Carries a split over to a changed table."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from aner_db import selection
from aner_db.data.context import keys_at
from aner_db.data.view import View
from aner_db.errors import InputError, LeakageError, counted, listed, quoted, warn
from aner_db.records.plans import part_name
from aner_db.splits.request import PART_ROLES, Plan, Request
from aner_db.splits.stored import StoredSplit
from aner_db.store import overlap
from aner_db.store import splits as stored_splits
from aner_db.store.datasets import Writer
from aner_db.store.session import Session


def extend(split: StoredSplit, grown: View, stratify: bool | str | None) -> Plan:
    header, old = split.header, split.view
    _require_same_keys(old, grown, header.name)
    held_out = tuple(dict.fromkeys((*old.context.held_out, *grown.context.held_out)))
    grown = _without_split_column(split, grown.changed(database=split.database, held_out=held_out))
    request = Request(
        grown, header.seed, header.validation, header.test, header.fold_count, extends=header.name
    )
    request.respect(header.details["stratify"] if stratify is None else stratify, header.group_aware)

    known, kept_rows = _known_parts(split, request)
    request.details = {
        **{key: value for key, value in header.details.items() if key == "adopted_column"},
        "parent": header.name,
        "rows_added": len(grown) - kept_rows,
        "rows_removed": len(old) - kept_rows,
    }
    arguments = {**request.selection_arguments(), "seed": header.seed or 0}  # an adopted split has none
    shares = header.fold_count or (header.validation, header.test)
    assignment = selection.extend_assignment(known, shares, **arguments)
    return Plan(request, header.kind, selection.EXTEND_ALGORITHM, assignment)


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


def _known_parts(split: StoredSplit, request: Request) -> tuple[np.ndarray, int]:
    """The part that each row is bound to, or -1, and how many rows of the split are still there.

    All ancestors count, so an id or group that was dropped on the way and has come back keeps its part.
    """
    with split.database.writing(commit=False) as session:
        old_id, grown_id = Writer(session).datasets([split.view.seen().rows, request.eligible])
        names = f"the split {quoted(split.header.name)}", "the grown table"
        overlap.require_comparable(session, [(old_id, grown_id)], lambda _: names)
        lookalikes = overlap.warn_of_blind_spots(
            session, [(old_id, grown_id)], lambda _: names, lambda _: False
        )
        _refuse_held_out_rows(session, split, request, grown_id)
        ancestors = session.rows("ancestor_parts", id=stored_splits.split_id(session, split.header.name))
        shared = overlap.touched(session, [(a, grown_id) for a in (old_id, *(line[2] for line in ancestors))])

    kept = shared.get((old_id, grown_id), overlap.Touched())
    kept_rows = len(kept.same_rows())
    if request.group_aware and len(regrouped := np.setdiff1d(kept.same_rows(), kept.by_group)):
        warn(
            f"{counted(len(regrouped), 'known row')} now belong to groups that the split has never seen.",
            found=f"row IDs {listed(regrouped[:6].tolist())}.",
            fix="check that groups= names the same key as before, or new rows will not join their group.",
        )
    if kept_rows == 0:
        headline = f"no id of the grown table is in the split {quoted(split.header.name)}."
        fix = "pass the whole table, old rows included, with its ids spelled and typed as before."
        if lookalikes:
            raise InputError(headline, fix=fix)
        warn(headline, fix=fix)

    rows = request.eligible.selection.row_ids()
    lowest, highest = np.full(len(rows), 255, np.int16), np.full(len(rows), -1, np.int16)
    for fold, role, dataset_id in ancestors:
        touched = shared.get((dataset_id, grown_id), overlap.Touched())
        for bound in (touched.same_rows(), touched.by_group)[: 2 if request.group_aware else 1]:
            places, part = np.searchsorted(rows, bound), PART_ROLES.index(role) if fold is None else fold
            lowest[places], highest[places] = (
                np.minimum(lowest[places], part),
                np.maximum(highest[places], part),
            )
    if request.group_aware and request.eligible.groups:
        codes = request.codes(request.eligible.groups)
        lowest, highest = _of_group(np.minimum, codes, lowest), _of_group(np.maximum, codes, highest)
    if len(torn := np.flatnonzero(lowest < highest)):
        _raise_torn(request, rows[torn], int(lowest[torn[0]]), int(highest[torn[0]]))
    return highest, kept_rows


def _refuse_held_out_rows(session: Session, split: StoredSplit, request: Request, grown_id: int) -> None:
    """A nested split must not take in, as new rows, those that the splits around it hold out."""
    enclosing = session.rows("enclosing_parts", fingerprints=list(request.view.context.held_out))
    shared = overlap.touched(session, [(line[0], grown_id) for line in enclosing]) if enclosing else {}
    for dataset_id, name, part, group_aware in enclosing:
        touched = shared.get((dataset_id, grown_id), overlap.Touched())
        touched = touched if group_aware else overlap.Touched(touched.by_row, touched.by_id)
        if any(map(len, touched)):
            amount, culprits = overlap.describe(session, grown_id, touched)
            raise LeakageError(
                f"{quoted(split.header.name)} lies inside {quoted(name)}, and the grown table shares "
                f"{amount} with what that holds out as {part}.",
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
    names = [part_name(part, "") if request.fold_count else PART_ROLES[part] for part in parts]
    raise LeakageError(
        f"{counted(len(culprits), 'group' if grouped else 'id')} of the grown table would span two parts.",
        found=f"{listed(culprits)}; the first has known rows in {' and in '.join(names)}.",
        fix="drop the rows that join them, or make a new split and start new histories.",
    )
