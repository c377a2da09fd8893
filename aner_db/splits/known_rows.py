"""Which rows of a grown table a split, and the splits that it extends, have placed already."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NoReturn

import numpy as np

from aner_db.data.context import Context, keys_at
from aner_db.errors import InputError, LeakageError, counted, doubt, listed, printable, quoted
from aner_db.records.keys import COUNTS
from aner_db.records.plans import LEFT_OUT, Slot
from aner_db.splits.eligible import Eligible
from aner_db.splits.stored import StoredSplit
from aner_db.store.overlap import Comparer, Relative, Touched, comparing

_OUTER_FIRST = "extend the outer split first, then pass its part: inner.extend(outer.extend(grown).train())."


@dataclass
class Known:
    """All ancestors count, so an id or group that was dropped on the way and has come back keeps its part."""

    grown: Eligible
    kept_rows: int  # how many rows of the split are still there
    removed_rows: int
    relatives: Sequence[tuple[Relative, Touched]]  # each with the grown table's rows that it binds

    def of_others(self) -> list[tuple[Relative, np.ndarray]]:
        """The rows that other extensions have placed."""
        return [
            (relative, shared.rows())
            for relative, shared in self.relatives
            if relative.relation != "ancestor" and shared and not relative.part.endswith(LEFT_OUT)
        ]

    def holds(self, part: str, *, by_group: bool) -> np.ndarray:
        """For each row, whether that part has its id, or its id or a group."""
        is_held = np.zeros(self.grown.rows.row_count, bool)
        for shared in self._by_part.get(part, ()):
            is_held[
                np.searchsorted(self.grown.row_ids, shared.rows() if by_group else shared.same_rows())
            ] = True
        return is_held

    def left_out(self) -> np.ndarray:
        return self.holds(LEFT_OUT, by_group=False)

    def parts(self, slots: Mapping[int, Slot], eligible: Eligible) -> np.ndarray:
        """The number of the part that each of some of the rows is bound to, through any chain, or -1."""
        rows = self.grown.row_ids
        lowest, highest = np.full(len(rows), max(slots), np.int32), np.full(len(rows), -1, np.int32)
        for number, slot in slots.items():
            for shared in self._by_part.get(slot.name, ()):
                places = np.searchsorted(rows, shared.rows())
                lowest[places] = np.minimum(lowest[places], number)
                highest[places] = np.maximum(highest[places], number)
        if eligible is not self.grown:
            places = np.searchsorted(rows, eligible.row_ids)
            lowest, highest = lowest[places], highest[places]
        if (chains := eligible.chains) is not None:
            lowest, highest = _of_chain(np.minimum, chains, lowest), _of_chain(np.maximum, chains, highest)
        if len(torn := np.flatnonzero(lowest < highest)):
            _raise_torn(eligible, torn, slots[lowest[torn[0]]].name, slots[highest[torn[0]]].name)
        return highest

    def refuse_moves(
        self, settled: np.ndarray, numbers: np.ndarray, slots: Mapping[int, Slot], eligible: Eligible
    ) -> None:
        if len(moved := np.flatnonzero((settled >= 0) & (numbers >= 0) & (settled != numbers))):
            _raise_torn(eligible, moved, slots[settled[moved[0]]].name, f"fold {numbers[moved[0]]}")

    @cached_property
    def _by_part(self) -> dict[str, list[Touched]]:
        by_part = defaultdict(list)
        for relative, shared in self.relatives:
            if relative.relation == "ancestor":
                by_part[relative.part].append(shared)
        return dict(by_part)


def find_known(split: StoredSplit, grown: Eligible) -> Known:
    name = split.header.name
    sharing = tuple(rule for rule in grown.rules() if rule.rule == "may_share")
    are_counts = COUNTS in grown.keyed.terms
    sharing += (COUNTS,) if are_counts else ()
    with comparing(split.database) as comparer:
        old_id, grown_id = comparer.stage([split.view.keyed_set(), replace(grown.keyed, terms=sharing)])
        names = {(old_id, grown_id): (f"the split {quoted(name)}", "the grown table")}
        comparer.require_comparable(names)
        lookalikes = comparer.warn_of_blind_spots(names)
        _refuse_held_out_rows(comparer, name, grown.view.context, grown_id)
        relatives = comparer.relatives(split.name)
        shared = comparer.touched((set_id, grown_id) for set_id in (old_id, *(r.set_id for r in relatives)))
        if are_counts:  # a row of a known group is a known row
            kept_rows = shared[old_id, grown_id].rows()
            backwards = [(grown_id, old_id)]
            surviving = len(comparer.touched(backwards, held_out_first=backwards)[grown_id, old_id].rows())
        else:
            kept_rows = shared[old_id, grown_id].same_rows()
            surviving = len(kept_rows)

    declared = [key for key in grown.apart if key.kind == "group"]  # duplicates are found anew
    for key in [] if are_counts else declared:
        with_key = kept_rows[key.annotation.codes_at(kept_rows) >= 0]
        if len(regrouped := np.setdiff1d(with_key, shared[old_id, grown_id].by_key.get(key.name, []))):
            doubt(
                None,
                f"{counted(len(regrouped), 'known row')} now belong to groups that the split has never seen.",
                found=f"row IDs {listed(regrouped[:6].tolist())}.",
                fix="check that groups= names the same key as before, or new rows will not join their group.",
            )
    if len(kept_rows) == 0:
        noun = "group" if are_counts else "id"
        headline = f"no {noun} of the grown table is in the split {quoted(name)}."
        fix = f"pass the whole table, old rows included, with its {noun}s spelled and typed as before."
        if lookalikes:
            raise InputError(headline, fix=fix)
        doubt(None, headline, fix=fix)
    bound = [(relative, shared[relative.set_id, grown_id]) for relative in relatives]
    bound = bound if grown.apart else [(r, t.without_groups()) for r, t in bound]
    return Known(grown, len(kept_rows), len(split.view) - surviving, bound)


def _refuse_held_out_rows(comparer: Comparer, name: str, grown: Context, grown_id: int) -> None:
    """A nested split must not take in the rows that the splits around it hold out, nor later ones."""
    enclosing = comparer.enclosing_parts(grown.enclosures)
    pairs = [(part.set_id, grown_id) for part in enclosing]
    shared = comparer.touched(pairs, held_out_first=pairs)
    for outer, part, set_id, group_aware in enclosing:
        touched = shared[set_id, grown_id]
        if touched := touched if group_aware else touched.without_groups():
            amount, culprits = comparer.describe(grown_id, touched)
            raise LeakageError(
                f"{quoted(name)} lies inside {quoted(outer)}, and the grown table shares {amount} "
                f"with what that holds out as {part}.",
                found=culprits,
                fix=_OUTER_FIRST,
            )
    names = {
        (grown_id, part.set_id): ("the grown table", f"{part.part} of {quoted(part.split)}")
        for part in enclosing
    }
    for pair, order in comparer.time_orders(names if grown.times else {}).items():
        if len(order.rows) and not order.is_shared:
            raise LeakageError(
                f"{quoted(name)} must stay before {names[pair][1]}, and the grown table has later rows.",
                found=printable(order.detail) + ".",
                fix=_OUTER_FIRST,
            )


def _of_chain(extreme: np.ufunc, chains: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row, the least or greatest of the values in its chain."""
    by_chain = np.empty(chains.max() + 1, values.dtype)
    by_chain[chains] = values
    extreme.at(by_chain, chains, values)
    return by_chain[chains]


def _raise_torn(eligible: Eligible, places: np.ndarray, *parts: str) -> NoReturn:
    whole = [key.annotation for key in eligible.apart if not key.is_partial]
    keys = keys_at(whole[0] if whole else eligible.keyed.ids, eligible.row_ids[places])
    culprits = list(dict.fromkeys([] if keys is None else keys.tolist()))
    raise LeakageError(
        f"{counted(len(culprits), 'group' if whole else 'id')} of the grown table would span two parts.",
        found=f"{listed(culprits)}; the first has known rows in {' and in '.join(parts)}.",
        fix="drop the rows that join them, or make a new split and start new histories.",
    )
