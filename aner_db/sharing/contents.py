"""What a published file says, once its form has been checked. docs/formats.md states the format."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from aner_db.data.columns import Columns
from aner_db.errors import AnerError, quoted
from aner_db.records.keys import KeyedSet
from aner_db.records.plans import Enclosure, Part, SplitHeader
from aner_db.records.rows import RowSet
from aner_db.records.uses import UseRecord
from aner_db.store.remarks import Remark

FORMAT = 1


def checksum(value: Any) -> str:
    """Of a JSON value, however it is spaced. It finds edits, not forgery."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def use_checksum(use: dict[str, Any], view: Any) -> str:
    return checksum([{**use, "view": view, "checksum": None}])[:16]


def hidden_name(source_sha256: str, column: str) -> str:
    """Stands for a 0/1 column, whose name is a label."""
    return checksum([source_sha256, column])[:16]


def one_line(error: AnerError) -> str:
    """The headline and what was found."""
    return " ".join(str(error).partition("\n  Fix: ")[0].split("\n  Found: ")).removesuffix(".")


class Fault(NamedTuple):
    """`check` is one of an audit, and `culprit` the name of a split, history or file."""

    check: str
    culprit: str
    detail: str


class PublishedSource(NamedTuple):
    sha256: str
    rows: int
    reading: dict[str, Any]


class Key(NamedTuple):
    """A key, time, label, weight or stratum, without its values."""

    kind: str
    name: str
    is_partial: bool
    digest: str
    covers: RowSet | None  # the rows that it was read for, if not all of the source
    chains: tuple[tuple[int, ...], ...] = ()  # for the key of duplicates, the row IDs that are alike


@dataclass(frozen=True, eq=False)
class PublishedView:
    """`keyed` has no keys. With `is_guess`, the keys need not have come from these columns."""

    keyed: KeyedSet
    keys: tuple[Key, ...]
    columns: Columns
    is_guess: bool = False

    @property
    def source_sha256(self) -> str:
        return self.keyed.row_set.source_sha256


@dataclass(frozen=True, eq=False)
class Published:
    file: str
    uid: str
    name: str
    sources: tuple[PublishedSource, ...]
    remarks: tuple[Remark, ...]
    edits: tuple[str, ...]  # what no longer matches its checksum or fingerprint

    @property
    def noun(self) -> str:
        return "split" if isinstance(self, PublishedSplit) else "history"

    @property
    def title(self) -> str:
        return f"{self.noun} {quoted(self.name)}"


@dataclass(frozen=True, eq=False)
class PublishedSplit(Published):
    """The keys of its view include its classes."""

    header: SplitHeader
    view: PublishedView
    parts: tuple[Part, ...]
    enclosures: tuple[Enclosure, ...]


class PublishedUse(NamedTuple):
    record: UseRecord  # without keys
    view: PublishedView
    part: Enclosure | None  # the part of a split that its rows are


@dataclass(frozen=True, eq=False)
class PublishedHistory(Published):
    uses: tuple[PublishedUse, ...]
