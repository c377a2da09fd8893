"""Opens, restores, reads and appends to one history of a registry."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from aner_db.arguments import name_text
from aner_db.errors import Doubt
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

    def with_doubts(self, doubts: Iterable[Doubt]) -> Intent:
        return self._replace(seen=replace(self.seen, doubts=(*self.seen.doubts, *dict.fromkeys(doubts))))


def checked_rerun_key(key: str | None) -> str | None:
    return None if key is None else name_text(key, "the key of a use")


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
    def find(cls, database: Database, name: str, *, as_parent: bool = False) -> Recorder:
        return cls(database, histories.find(database, name, as_parent=as_parent))

    @classmethod
    def open(
        cls, database: Database, name: str, parents: Sequence[Recorder], *, create: bool = True
    ) -> Recorder:
        identity = cls.pending(database, name).identity
        if not create or (database.read_only and not parents):
            identity = histories.find(database, identity.name)
            if not parents:
                return cls(database, identity)
        return cls(database, histories.append(database, identity, _inheritance(parents))[0])

    @classmethod
    def numbered(cls, database: Database, stem: str, parents: Sequence[Recorder]) -> Recorder:
        """A new history, under the next free number."""
        identity = Identity(cls.pending(database, stem).identity.name)
        return cls(database, histories.append(database, identity, _inheritance(parents), numbered=True)[0])

    @classmethod
    def restore(cls, database: Database, record: HistoryRecord) -> Recorder:
        """A history that the registry has keeps the name that it has there."""
        if database.read_only and (identity := histories.holder(database, record)):
            return cls(database, identity)
        identity = Identity(record.name, record.uid)
        return cls(database, histories.append(database, identity, record.uses, restoring=True)[0])

    def retire(self, reason: str) -> None:
        histories.retire(self.database, self.identity, name_text(reason, "the reason for retiring"))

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


def _inheritance(parents: Sequence[Recorder]) -> list[UseRecord]:
    return [_inherited(use, parent.identity) for parent in parents for use in parent.read().uses]


def _inherited(use: UseRecord, parent: Identity) -> UseRecord:
    """A use as a child holds it. It names the history that first recorded it."""
    if use.inherited_from is None:
        use = replace(use, inherited_from=parent.name, inherited_from_uid=parent.uid)
    return replace(use, rerun_key=None)
