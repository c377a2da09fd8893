"""Measures, without refusing or storing anything, how much of a view a model has already seen."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aner_db.records.keys import KeyedSet, shared_names
from aner_db.records.rows import union
from aner_db.records.uses import SeenRows
from aner_db.store.overlap import Comparer, comparing
from aner_db.store.purposes import Pair
from aner_db.store.releases import rests_after

Earlier = tuple[str, SeenRows]  # a purpose, and the rows that were used for it


class Exposure(NamedTuple):
    """Row IDs of the view: those that were fitted on, and all for which the history would refuse it."""

    fitted: np.ndarray
    affected: np.ndarray


def can_compare(a: KeyedSet, b: KeyedSet) -> bool:
    """Whether rows that the two have in common would show. The first is held out."""
    if a.row_set.source_sha256 == b.row_set.source_sha256:
        return True
    ours, theirs = a.of_kind("group"), b.of_kind("group")
    has_link = any(
        (key.name == other.name or len(ours) == len(theirs) == 1)
        and key.name not in shared_names(a.terms)
        and not (key.is_partial and other.is_partial)  # or a row without the key could be on both sides
        for key in ours
        for other in theirs
    )
    return a.namespace == b.namespace and bool((a.ids and b.ids) or has_link)


def measure(seen: SeenRows, purpose: str, earlier: Sequence[Earlier]) -> Exposure:
    """Compare with the registry's own SQL and its own table of purposes, on a scratch database."""
    with comparing() as comparer:
        own, *others = comparer.stage([seen.rows, *(rows.rows for _, rows in earlier)])
        purposes = comparer.purposes()
        pairs = {
            (used, set_id): (own, set_id)
            if purposes[used].held_out > purposes[purpose].held_out
            else (set_id, own)
            for used, set_id in _binding(comparer, [used for used, _ in earlier], others)
            if used in purposes[purpose].refused_after
        }

        def under(rule: str) -> dict[Pair, tuple[str, str]]:
            names = "the model's earlier rows", "this view"
            return {pair: names for (used, _), pair in pairs.items() if rule in purposes[used].rules}

        comparer.require_comparable(under("apart"))
        held_first = [pair[::-1] for pair in pairs.values()]
        touched = comparer.touched([(set_id, own) for _, set_id in pairs], held_first)
        is_timed = bool(seen.rows.of_kind("time"))
        orders = comparer.time_orders(under("time_order")) if is_timed else {}
    found = [(used, touched[set_id, own]) for used, set_id in pairs]
    # Where a reserve starts too early, it is the view as a whole that is refused.
    out_of_order = [
        order.rows if pair[1] == own else seen.rows.row_set.row_ids()
        for pair, order in orders.items()
        if len(order.rows) and not order.is_shared
    ]
    overlapping = [
        shared.rows() if "apart" in purposes[used].rules else shared.same_rows() for used, shared in found
    ]
    return Exposure(
        union(shared.same_rows() for used, shared in found if used == "fit"),
        union([*overlapping, *out_of_order]),
    )


def _binding(comparer: Comparer, purposes: Sequence[str], set_ids: Sequence[int]) -> list[tuple[str, int]]:
    """The uses, with what releases have left of the tests and reserves."""
    uses: dict[int, tuple[str, int]] = {}
    for step, (purpose, set_id) in enumerate(zip(purposes, set_ids, strict=True)):
        if purpose == "release":
            for held_step, rest in rests_after(comparer, set_id, uses).items():
                held_for, _ = uses.pop(held_step)
                if rest is not None:
                    uses[held_step] = held_for, rest
        uses[step] = purpose, set_id
    return list(uses.values())


def same_rows_and_keys(a: KeyedSet, b: KeyedSet) -> bool:
    def identity(rows: KeyedSet) -> tuple[object, ...]:
        keys = ((key.kind, key.annotation.fingerprint) for key in rows.keys)
        return rows.row_set.fingerprint, rows.namespace, rows.terms, *keys

    return identity(a) == identity(b)
