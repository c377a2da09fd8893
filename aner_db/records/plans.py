"""What a split is: parts, the rules that they claim, and the request that they answer."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from aner_db.records.keys import Annotation, KeyedSet
from aner_db.records.rows import RowSet


def part_name(fold: int | None, role: str) -> str:
    return role if fold is None else f"fold {fold}"


class Part(NamedTuple):
    fold: int | None
    role: str
    selection: RowSet


def parts_fingerprint(parts: Sequence[Part]) -> str:
    named = sorted((part_name(part.fold, part.role), part.selection.fingerprint) for part in parts)
    return hashlib.sha256(",".join(" ".join(pair) for pair in named).encode()).hexdigest()


@dataclass(frozen=True)
class SplitHeader:
    """The columns of `splits` that describe a request. `details` is provenance that no SQL rule reads."""

    name: str
    kind: str
    request: str
    fingerprint: str
    group_aware: bool
    seed: int | None
    validation: float
    test: float
    fold_count: int | None
    algorithm: str
    extends: str | None
    details: dict[str, Any]


@dataclass(frozen=True, eq=False)
class SplitContents:
    eligible: KeyedSet
    labels: Annotation | None
    strata: Annotation | None
    parts: tuple[Part, ...]
