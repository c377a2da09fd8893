"""Registry: the one object through which stored splits, histories and SQL are reached."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa

from aner_db.arguments import file_path, flag, name_text
from aner_db.errors import InputError
from aner_db.store import backup, histories, user_sql
from aner_db.store.database import IN_MEMORY, Database
from aner_db.training.history import History
from aner_db.views import auditing, reopening
from aner_db.views.audit import Audit
from aner_db.views.splits import DatasetSplit, Folds, Partition

PathLike = str | os.PathLike[str]


def connect(path: PathLike | None = None, *, read_only: bool = False, timeout: float = 30.0) -> Registry:
    """Open a registry file, creating it if need be, or with no path make one in memory.

    The file is locked only during each operation, which waits up to `timeout` seconds for its turn.
    """
    if path is None or str(path) == IN_MEMORY:
        if flag(read_only, "read_only"):
            raise InputError("read_only=True needs a path: a new in-memory registry has nothing to read.")
        return Registry(Database("memory"))
    database = Database.at(path, read_only=flag(read_only, "read_only"), timeout=timeout)
    database.prepare()
    return Registry(database)


class Registry:
    """Get one from `connect`.

    `with db:` keeps the file open, and other processes out, for many operations.
    """

    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def path(self) -> Path | None:
        return self._database.path

    def __enter__(self) -> Registry:
        self._database.hold()
        return self

    def __exit__(self, *exception: object) -> None:
        self._database.release()

    def split(self, name: str, *, data: Any = None) -> Partition | Folds | DatasetSplit:
        """A stored split. Its features come from `data`, or else from the file that it was loaded from."""
        return reopening.reopen(self._database, name, data)

    def splits(self) -> pa.Table:
        """One line for each split, oldest first."""
        with self._database.reading() as session:
            return session.table("splits")

    def history(self, name: str, *, parents: Iterable[History | str] = ()) -> History:
        """Open or create a history. It inherits every use of its parents that it does not have yet."""
        name = name_text(name, "the name of a history")
        given = parents if isinstance(parents, Iterable) and not isinstance(parents, str) else [parents]
        return History._open(self._database, name, [self._parent(parent) for parent in given])

    def histories(self) -> pa.Table:
        """One line for each history, oldest first."""
        with self._database.reading() as session:
            return session.table("histories")

    def restore_history(self, data: bytes) -> History:
        """Bring in a history from `to_bytes()`. If it is here already, the longer list of uses wins."""
        from aner_db.training.history_bytes import decode_history

        return History._restore(self._database, decode_history(data))

    def sql(self, query: str, parameters: Any = None) -> pa.Table:
        """Run one SELECT or EXPLAIN. `parameters` is a list for `?`, or a dict for `$name`."""
        return user_sql.run(self._database, query, parameters)

    def audit(self) -> Audit:
        """Check every stored split and history. It fails exactly when the view `violations` has lines."""
        return auditing.examine_registry(self._database).audit

    def export(self, name: str, folder: PathLike, *, data: Any = None, overwrite: bool = False) -> list[Path]:
        """The same as `db.split(name, data=data).export(folder)`."""
        return self.split(name, data=data).export(folder, overwrite=overwrite)

    def report(self, path: PathLike, *, overwrite: bool = False) -> Path:
        """Write one self-contained HTML file on every split and history."""
        from aner_db.report import write_report  # loads the plotting and templating libraries

        return write_report(self, file_path(path, "a report"), overwrite=overwrite)

    def backup(self, path: PathLike, *, overwrite: bool = False) -> Path:
        """Write a consistent copy, triggers included. Others who write wait their turn."""
        target = file_path(path, "a backup")
        backup.copy(self._database, target, overwrite=flag(overwrite, "overwrite"))
        return target

    def __repr__(self) -> str:
        return f"<Registry: {self._database.describe()}{', read-only' if self._database.read_only else ''}>"

    def _parent(self, parent: History | str) -> History:
        if isinstance(parent, History):
            return parent
        with self._database.reading() as session:
            return History(
                self._database, histories.find(session, name_text(parent, "a parent that is no History"))
            )
