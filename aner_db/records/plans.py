"""What a split is: parts, the rules that they claim, and the request that they answer."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from aner_db.errors import Doubt
from aner_db.records.keys import COUNTS, KeyedSet, NamedAnnotation, Rule
from aner_db.records.rows import RowSet
from aner_db.records.searches import Search
from aner_db.records.uses import Load

LEFT_OUT = "left_out"
HELD_OUT = ("validation", "test")


def part_name(fold: int | None, role: str) -> str:
    """As the SQL macro of this name."""
    if fold is None:
        return role
    return f"fold {fold} {role}" if role in ("train", LEFT_OUT) else f"fold {fold}"


class Slot(NamedTuple):
    """A part's place in its split. The parts of one `division` hold each eligible row exactly once.

    Under the rule `leaves_out` they hold it at most once, and the rest is left out without a part.
    A fold without a train part trains on the other parts of its division, except those left out.
    `share` is the fraction of the kept rows that was requested, if one was.
    """

    role: str
    fold: int | None = None
    division: int = 0
    share: float | None = None

    @property
    def name(self) -> str:
        return part_name(self.fold, self.role)


class Part(NamedTuple):
    slot: Slot
    rows: RowSet


def terms_of_part(role: str, rules: Sequence[Rule], of_split: tuple[Rule, ...]) -> tuple[Rule, ...]:
    """A held-out part takes along what its split allows and demands. Any other has the terms of the whole."""
    if role not in HELD_OUT:
        return of_split
    claimed = tuple(rule for rule in rules if rule.rule in ("may_share", "time_order"))
    return (*claimed, COUNTS) if COUNTS in of_split else claimed


def parts_fingerprint(parts: Sequence[Part]) -> str:
    named = sorted((part.slot.name, part.rows.fingerprint) for part in parts)
    return hashlib.sha256(",".join(" ".join(pair) for pair in named).encode()).hexdigest()


class SplitName(NamedTuple):
    name: str
    uid: str


class Enclosure(NamedTuple):
    """A part that an outer split holds out from all that is made of its train rows."""

    split_uid: str
    part: str


@dataclass(frozen=True, eq=False)
class Plan:
    """What a planner decides. The registry checks the `rules`, whatever the kind of split.

    `settings` is the rest of the request, as JSON values. `details` is provenance that no rule reads.
    """

    kind: str  # the class that users get: "partition", "two_way" or "folds"
    algorithm: str
    parts: tuple[Part, ...]
    rules: tuple[Rule, ...]
    seed: int | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    strata: tuple[NamedAnnotation, ...] = ()
    extends: SplitName | None = None
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class SplitHeader:
    """All of a stored split but its rows."""

    uid: str
    name: str
    kind: str
    request: str
    fingerprint: str
    source_sha256: str
    layout: tuple[Slot, ...]
    rules: tuple[Rule, ...]
    algorithm: str
    seed: int | None
    settings: Mapping[str, Any]
    extends: SplitName | None
    details: Mapping[str, Any]

    @cached_property
    def fold_count(self) -> int | None:
        return len({slot.fold for slot in self.layout} - {None}) or None

    @property
    def group_aware(self) -> bool:
        return self.claim("apart") is not None

    def claim(self, wanted: str) -> Rule | None:
        return next((rule for rule in self.rules if rule.rule == wanted), None)


def split_uid(request: str, name: str, retired: int = 0) -> str:
    """The same in every registry. `retired` counts the earlier splits that stood in its place."""
    return hashlib.sha256((request + name + "\0" * retired).encode()).hexdigest()[:32]


@dataclass(frozen=True, eq=False)
class SplitContents:
    eligible: KeyedSet
    classes: tuple[NamedAnnotation, ...]  # the label and the strata
    parts: tuple[Part, ...]
    enclosures: tuple[Enclosure, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    load: Load | None = None
    searches: tuple[Search, ...] = ()
