"""Measures, without refusing or storing anything, how much of a view a model has already seen."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aner_db.records.keys import KeyedSet
from aner_db.records.rows import union
from aner_db.records.uses import SeenRows
from aner_db.store.overlap import comparing

Earlier = tuple[str, SeenRows]  # a purpose, and the rows that were used for it


class Exposure(NamedTuple):
    """Row IDs of the view: those that were fitted on, and all for which the history would refuse it."""

    fitted: np.ndarray
    affected: np.ndarray


def can_compare(a: KeyedSet, b: KeyedSet) -> bool:
    """Whether rows that the two have in common would show."""
    if a.row_set.source_sha256 == b.row_set.source_sha256:
        return True
    return a.namespace == b.namespace and bool((a.ids and b.ids) or (a.groups and b.groups))


def measure(seen: SeenRows, purpose: str, earlier: Sequence[Earlier]) -> Exposure:
    """Compare with the registry's own SQL and its own table of purposes, on a scratch database."""
    with comparing() as comparer:
        rivals = [use for use in earlier if use[0] in comparer.purposes()[purpose].refused_after]
        own, *others = comparer.stage([seen.rows, *(rows.rows for _, rows in rivals)])
        pairs = [(other, own) for other in others]
        comparer.require_comparable(dict.fromkeys(pairs, ("the model's earlier rows", "this view")))
        touched = comparer.touched(pairs)
    found = [
        (rival, touched[pair]) for (rival, _), pair in zip(rivals, pairs, strict=True) if pair in touched
    ]
    return Exposure(
        union(shared.same_rows() for rival, shared in found if rival == "fit"),
        union(shared.rows() for _, shared in found),
    )


def same_rows_and_keys(a: KeyedSet, b: KeyedSet) -> bool:
    def identity(rows: KeyedSet) -> tuple[object, ...]:
        keys = ((key.kind, key.annotation.fingerprint) for key in rows.keys)
        return rows.row_set.fingerprint, rows.namespace, *keys

    return identity(a) == identity(b)
