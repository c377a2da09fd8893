"""What a history holds."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from aner_db.errors import Doubt
from aner_db.records.keys import KeyedSet
from aner_db.records.searches import Search


class Load(NamedTuple):
    """How a source was read. `path` is absolute here, and relative to the registry in it."""

    path: str | None
    read_options: dict[str, Any] | None
    label_column: str | None
    group_column: str | None
    id_column: str | None

    def files(self) -> list[Path]:
        """The file, or each of those that the options list under the path."""
        names = (self.read_options or {}).get("files", ["."])
        return [] if self.path is None else [Path(self.path, name) for name in names]


@dataclass(frozen=True, eq=False)
class SeenRows:
    """All that a history needs to know of a view, without its data."""

    rows: KeyedSet
    role: str
    role_declared: bool
    view_name: str | None = None
    load: Load | None = None
    doubts: tuple[Doubt, ...] = ()
    searches: tuple[Search, ...] = ()
    key_columns: dict[str, Any] | None = None  # how its keys were read, which format 1 did not keep


class Metric(NamedTuple):
    name: str
    logged_at: datetime
    value: str  # JSON


@dataclass(frozen=True, eq=False)
class UseRecord:
    """A use. Its `uid` stays the same in every history and registry that it is copied to."""

    uid: str
    purpose: str
    seen: SeenRows
    recorded_at: datetime
    rerun_key: str | None = None
    inherited_from: str | None = None
    metrics: tuple[Metric, ...] = ()
    inherited_from_uid: str | None = None


@dataclass(frozen=True, eq=False)
class HistoryRecord:
    uid: str
    name: str
    uses: tuple[UseRecord, ...]
