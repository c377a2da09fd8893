"""Warns where two extensions place the same new rows differently. Each is sound; mixed, they leak."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from aner_db.errors import counted, doubt, quoted
from aner_db.records.plans import LEFT_OUT, Part
from aner_db.records.rows import RowSet
from aner_db.store.overlap import Relative

_FIX = (
    "extend the newest split, not its parent again; and an outer split first, then the inner one by its part."
)


def doubt_other_extensions(
    relatives: Sequence[tuple[Relative, np.ndarray]], parts: Sequence[Part], eligible: RowSet
) -> None:
    """Each relative comes with the grown table's rows that it holds, by row, id or group."""
    if not relatives:
        return
    conflicts: dict[str, Counter[str]] = defaultdict(Counter)
    for division in dict.fromkeys(part.slot.division for part in parts):
        own_parts = [part for part in parts if part.slot.division == division]
        names = [part.slot.name for part in own_parts]
        part_of = np.empty(eligible.source_rows, np.int32)
        for number, part in enumerate(own_parts):
            part_of[part.rows.row_ids()] = number
        of_other_repeats = {part.slot.name for part in parts} - set(names)
        for (relation, split, theirs, _), rows in relatives:
            if relation == "beside" and theirs in of_other_repeats:
                continue
            for number, count in zip(*np.unique(part_of[rows], return_counts=True), strict=True):
                if names[number] != LEFT_OUT and (conflict := _conflict(relation, theirs, names[number])):
                    conflicts[split][conflict] += int(count)
    for split, found in conflicts.items():
        held_out_first = sorted(found.items(), key=lambda item: "its train" in item[0])
        doubt(
            None,
            f"this extension and {quoted(split)} place some rows differently, so a model of one may have "
            "seen what the other holds out.",
            found="; ".join(f"{counted(count, 'row')} {conflict}" for conflict, count in held_out_first)
            + ".",
            fix=_FIX,
        )


def _conflict(relation: str, theirs: str, own: str) -> str | None:
    if relation == "around":
        return f"in its {theirs} part, and in this split"
    if relation == "inside":
        return f"in it, and in {own} here" if own == theirs else None
    if own == theirs:
        return None
    return "in another fold there" if own.startswith("fold") else f"in its {theirs} part, and in {own} here"
