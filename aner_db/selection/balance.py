"""`balance-v1`: one allocator for several strata, sets of labels, weights, whole groups and a tolerance."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aner_db.limits import Limits
from aner_db.selection.arrays import Integers, look_up
from aner_db.selection.balance_search import search
from aner_db.selection.balance_small import MOST_LINES, is_small, place_any, place_best
from aner_db.selection.balance_state import Placement
from aner_db.selection.balance_table import Lines, Stratum
from aner_db.selection.balance_tolerance import Band, wander
from aner_db.selection.generator import SplitMix64
from aner_db.selection.numbering import renumber
from aner_db.selection.parts import Parts, check_row_count, check_seed, check_tolerance
from aner_db.selection.quotas import reachable_sizes
from aner_db.selection.refusals import Refusals
from aner_db.selection.shuffle import shuffled

BALANCE_ALGORITHM = "balance-v1"
_DEFAULT_LIMITS = Limits()


class Balanced(NamedTuple):
    assignment: Integers  # uint8 for each row: 0 for train, 1 for validation, 2 for test; or the fold
    is_forced: bool  # proved that no seed would divide the rows otherwise, but for the folds' numbers


def assign_balanced(
    row_count: int,
    shares: tuple[float, float] | int,
    *,
    seed: int,
    strata: Sequence[Stratum] = (),
    groups: Integers | None = None,
    weights: Integers | None = None,
    known: Integers | None = None,
    tolerance: float = 0.0,
    limits: Limits = _DEFAULT_LIMITS,
) -> Balanced:
    """Divide the rows by `shares`, which is (validation, test) or a fold count.

    Each stratum is balanced on its own, and a class in every part is a target, not a demand. With
    `weights`, all that is balanced counts weight instead of rows. They are int64, at least 0, and sum to
    between 1 and 2**53, as loading ensures. `known` is as for `extend_assignment`.
    """
    parts, generator = Parts.from_shares(shares), SplitMix64(check_seed(seed))
    row_count, tolerance = check_row_count(row_count), check_tolerance(tolerance)
    assignment = np.zeros(row_count, np.uint8) if known is None else known.astype(np.uint8)
    rows: Integers | slice = slice(None)
    if known is not None:
        rows, known = parts.read_known(known)
        row_count, strata = len(known), [stratum._replace(codes=stratum.codes[rows]) for stratum in strata]
        groups, weights = (None if values is None else values[rows] for values in (groups, weights))
    Refusals(parts, None).require_enough(np.array([row_count]), "row")
    lines = Lines(row_count, strata, weights, generator)
    limits.require(
        "scoring_units", lines.cell_count + 32 * parts.count * lines.count, "the work of balancing"
    )

    free: Integers | slice = slice(None) if known is None else np.flatnonzero(known < 0)
    free_count = row_count if isinstance(free, slice) else len(free)
    if groups is None:
        group_of, group_count = shuffled(free_count, generator), free_count
    else:
        group_of, codes = renumber(groups[free], generator)
        group_count = len(codes)
    known_counts = _count_known(lines, known, parts)
    known_sizes = (
        np.zeros(parts.count, np.int64)
        if known is None
        else np.bincount(known[known >= 0], minlength=parts.count)
    )
    _require_no_empty_part(parts, group_count, known_sizes, "row" if groups is None else "group")
    if not group_count:
        return Balanced(assignment, True)

    quotas = None
    if groups is None and weights is None:
        if known is None:
            Refusals(parts, None).require_room(row_count, 1)
        quotas = reachable_sizes(row_count, np.maximum(known_sizes, 1), parts) - known_sizes
    # Presence comes first where it cannot spoil the sizes, and for one column of classes, as in groups-v1.
    presence_first = quotas is not None or (len(strata) == 1 and strata[0].starts is None)
    table = lines.table(group_of, group_count, free)
    placement = Placement(table, parts, known_counts, quotas, presence_first=presence_first)
    forced = _allocate(placement, lines.stratum_of, tolerance, generator)

    codes = shuffled(parts.count, generator) if placement.is_symmetric else np.array(parts.codes)
    placed = assignment[rows]
    placed[free] = look_up(codes.astype(np.uint8).take(placement.part_of), group_of)
    assignment[rows] = placed
    return Balanced(assignment, forced)


def _count_known(lines: Lines, known: Integers | None, parts: Parts) -> tuple[Integers, Integers]:
    """The known rows of each part on each line, and 1 where there are any, even weightless ones."""
    if known is None or known.max() < 0:
        return np.zeros((parts.count, lines.count), np.int64), np.zeros((parts.count, lines.count), np.int64)
    rows = np.flatnonzero(known >= 0)
    table = lines.table(known.take(rows), parts.count, rows)
    amounts, holds = table.dense()
    return amounts, holds.astype(np.int64)


def _require_no_empty_part(parts: Parts, free_count: int, known_sizes: Integers, unit: str) -> None:
    if known_sizes.any():
        Refusals(parts, None).require_enough_new(np.array([free_count]), known_sizes[None], unit)
    else:
        Refusals(parts, None).require_enough(np.array([free_count]), unit)


def _allocate(placement: Placement, stratum_of: Integers, tolerance: float, generator: SplitMix64) -> bool:
    """Place every group, and say whether the result is proved to be the only one."""
    if placement.is_symmetric and placement.table.group_count == placement.parts.count:
        placement.place_all(np.arange(placement.parts.count))
        return True
    if is_small(placement):
        ways, is_only = place_best(placement, generator)
        if not tolerance:
            return is_only
        if placement.table.class_count <= MOST_LINES:
            return place_any(placement, ways, Band(placement, stratum_of, tolerance), generator) and is_only
    else:
        search(placement, generator)
    if tolerance:
        wander(placement, Band(placement, stratum_of, tolerance), generator)
    return False
