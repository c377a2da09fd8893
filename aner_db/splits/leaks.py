"""Refuses parts that a planner did not choose itself, with the culprits, if they break a rule."""

from __future__ import annotations

from itertools import combinations

import numpy as np

from aner_db.data.context import keys_at
from aner_db.errors import AnerError, LeakageError, counted, listed, quoted
from aner_db.records.keys import DUPLICATES
from aner_db.records.times import Moment, reaches, spell
from aner_db.splits.eligible import PART_ROLES, Eligible
from aner_db.splits.timeline import Timeline


def refuse_divided_groups(
    eligible: Eligible,
    numbers: np.ndarray,
    kept: np.ndarray,
    what: str,
    fix: str,
    error: type[AnerError] = LeakageError,
) -> None:
    for key, codes in zip(eligible.apart, eligible.apart_codes, strict=True):
        places = np.flatnonzero(kept & (codes >= 0))
        part_of = np.zeros(len(key.annotation.texts), numbers.dtype)
        part_of[codes[places]] = numbers[places]
        divided = np.unique(codes[places][part_of[codes[places]] != numbers[places]])
        if len(divided):
            culprits = keys_at(key.annotation, eligible.row_ids[np.isin(codes, divided)])
            named = (
                f" of {quoted(key.name)}"
                if len(eligible.keyed.keys_of_groups) > 1 or key.kind == DUPLICATES
                else ""
            )
            raise error(
                f"{what} has {counted(len(divided), 'group')} in several parts.",
                found="groups "
                f"{listed(dict.fromkeys([] if culprits is None else culprits.tolist()))}{named}.",
                fix=fix,
            )


def refuse_disorder(line: Timeline, numbers: np.ndarray, what: str, fix: str) -> None:
    for earlier, later in combinations(range(3), 2):
        ends, starts = line.ends[numbers == earlier], line.starts[numbers == later]
        if len(starts):
            late = reaches(ends, line.gap, Moment.of_tick(int(starts.min()), line.unit), line.unit)
            if late.any():
                raise LeakageError(
                    f"in {what}, {PART_ROLES[later]} does not follow {PART_ROLES[earlier]} in "
                    f"{quoted(line.name)}.",
                    found=f"it starts at {spell(int(starts.min()), line.unit)}, which "
                    f"{counted(int(late.sum()), PART_ROLES[earlier] + ' row')} reach; "
                    f"the last ends at {spell(int(ends.max()), line.unit)}.",
                    fix=fix,
                )
