"""The lines that an audit is made of."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from aner_db.records.rows import union

OK, FAILED, NOT_CHECKED = "ok", "failed", "not checked"


@dataclass(frozen=True)
class Check:
    """`count` is the number of culprits, `samples` the first few, and `note` says what it means."""

    status: str
    count: int = 0
    samples: list[Any] = field(default_factory=list)
    note: str = ""


@dataclass(frozen=True)
class PartSize:
    name: str
    rows: int
    requested: float | None
    achieved: float
    groups: int | None
    fingerprint: str
    source_sha256: str
    classes: dict[str, int] = field(default_factory=dict)
    period: tuple[str, str] | None = None  # the first and the last time
    weight: int | None = None  # if there is one, `achieved` counts it
    strata: dict[str, dict[str, int]] = field(default_factory=dict)  # as `classes`, for each other column


@dataclass(frozen=True, eq=False)
class Shared:
    """What two parts have in common. `affected` holds the row IDs of the second part that it touches.

    A count that is named in `unchecked` could not be taken, and its 0 proves nothing.
    """

    rows: int
    groups: int
    duplicates: int
    affected: np.ndarray
    unchecked: tuple[str, ...] = ()

    def with_duplicates(self, rows: np.ndarray) -> Shared:
        """With what a search found: the rows of the second part that are like a row of the first."""
        unchecked = tuple(name for name in self.unchecked if name != "duplicates")
        return replace(self, duplicates=len(rows), affected=union([self.affected, rows]), unchecked=unchecked)
