"""Opens, restores, reads and appends to one history of a registry."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from aner_db.arguments import name_text
from aner_db.records.uses import HistoryRecord, SeenRows, UseRecord
from aner_db.store import histories
from aner_db.store.database import Database
from aner_db.store.histories import Identity, StoredUse
from aner_db.store.schema import now


class Intent(NamedTuple):
    """A use that is about to be recorded."""

    purpose: str
    seen: SeenRows
    rerun_key: str | None = None


@dataclass
class Recorder:
    database: Database
    identity: Identity

    @classmethod
    def pending(cls, database: Database, name: str | None) -> Recorder:
        """A history to be opened or created with its first uses. Without a name it is a fresh one."""
        if name is None:
            return cls(database, Identity(f"history-{histories.new_uid()[:12]}"))
        name = name_text(name, "the name of a history")
        database.require_home_process()  # or the name would quietly mean a second history
        return cls(database, Identity(name))

    @classmethod
    def find(cls, database: Database, name: str) -> Recorder:
        return cls(database, histories.find(database, name))

    @classmethod
    def open(cls, database: Database, name: str, parents: Sequence[Recorder]) -> Recorder:
        identity = cls.pending(database, name).identity
        if database.read_only and not parents:
            return cls.find(database, identity.name)
        inherited = [_inherited(use, parent.identity) for parent in parents for use in parent.read().uses]
        return cls(database, histories.append(database, identity, inherited)[0])

    @classmethod
    def restore(cls, database: Database, record: HistoryRecord) -> Recorder:
        identity = Identity(record.name, record.uid)
        if not (database.read_only and histories.holds(database, record)):
            histories.append(database, identity, record.uses, restoring=True)
        return cls(database, identity)

    def take_in(self, record: HistoryRecord) -> None:
        """Gain the uses of a saved history: as its own if it is that history, else as from a parent."""
        if record.uid == self.identity.uid:
            self.restore(self.database, record)
        else:
            parent = Identity(record.name, record.uid)
            histories.append(self.database, self.identity, [_inherited(use, parent) for use in record.uses])

    def read(self) -> HistoryRecord:
        return histories.read(self.database, self.identity)

    def append(self, intents: Sequence[Intent]) -> list[StoredUse]:
        """Record all of these in one transaction, or none."""
        uses = [UseRecord(histories.new_uid(), purpose, seen, now(), key) for purpose, seen, key in intents]
        self.identity, stored = histories.append(self.database, self.identity, uses)
        return stored


def _inherited(use: UseRecord, parent: Identity) -> UseRecord:
    """A use as a child holds it. It names the history that first recorded it."""
    if use.inherited_from is None:
        use = replace(use, inherited_from=parent.name, inherited_from_uid=parent.uid)
    return replace(use, rerun_key=None)
