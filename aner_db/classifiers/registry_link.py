"""How a checkpoint finds its registry again, and with it every use that was recorded after the save."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from aner_db.errors import InputError, RegistryError, quoted
from aner_db.facade import unwrap
from aner_db.history.history import History
from aner_db.history.recorder import Recorder
from aner_db.records.uses import HistoryRecord
from aner_db.store import histories
from aner_db.store.database import Database
from aner_db.store.paths import lock_file, write_ahead_log


class Link(NamedTuple):
    """The relative path follows a folder that is moved whole, the absolute one a checkpoint moved alone."""

    relative: str
    absolute: str


def link_to(history: History, checkpoint: Path) -> Link | None:
    registry = unwrap(history).database.path
    if registry is None:
        return None
    if checkpoint in (registry, write_ahead_log(registry), lock_file(registry)):
        raise InputError(
            f"{quoted(checkpoint)} belongs to the model's registry, which a checkpoint would destroy.",
            fix="save under another name.",
        )
    try:
        relative = Path(os.path.relpath(registry, checkpoint.parent))
    except ValueError:  # another drive on Windows
        relative = registry
    return Link(relative.as_posix(), registry.as_posix())


def rejoin(record: HistoryRecord, link: Link | None, checkpoint: Path) -> History:
    """The history in the registry file that it was saved from, or if that is gone in a private registry."""
    if link is not None:
        try:
            if history := _in_linked_registry(record, link, checkpoint):
                return history
        except RegistryError as error:
            error.add_note(
                f"  The checkpoint {quoted(checkpoint)} was saved from that registry, which may know of "
                "later uses. To load it elsewhere, pass registry=."
            )
            raise
    return History(Recorder.restore(Database("private"), record))


def _in_linked_registry(record: HistoryRecord, link: Link, checkpoint: Path) -> History | None:
    for path in (checkpoint.parent / link.relative, Path(link.absolute)):
        if not (path.is_absolute() and _exists(path)):
            continue
        database = Database.at(path)
        if identity := histories.holder(database, record):  # nothing to write, so a read-only folder will do
            return History(Recorder(database, identity))
        # Beside a moved checkpoint, a file of the same name may be the registry of another study.
        if histories.knows(database, record.uid) or database.path == Path(link.absolute):
            return History(Recorder.restore(database, record))
    return None


def _exists(path: Path) -> bool:
    """Only a file that is surely gone may be passed over."""
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except (OSError, ValueError) as error:
        raise RegistryError(f"the registry {quoted(path)} cannot be reached.", found=f"{error}.") from error
    return True
