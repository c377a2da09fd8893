"""Registry: the one object through which stored splits, histories and SQL are reached."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pyarrow as pa

from aner_db.api.views import DatasetSplit, Folds, Partition
from aner_db.arguments import file_path, flag, name_text
from aner_db.audits import notebook
from aner_db.audits.result import Audit
from aner_db.audits.stored import audit_registry
from aner_db.errors import InputError
from aner_db.facade import Facade, inner_of
from aner_db.history.history import History
from aner_db.history.history_bytes import decode_history
from aner_db.history.recorder import Recorder
from aner_db.splits import reopening
from aner_db.store import backup, histories, splits, user_sql
from aner_db.store.database import IN_MEMORY, Database

PathLike = str | os.PathLike[str]

_KINDS: dict[str, type[Partition | Folds | DatasetSplit]] = {
    k.kind: k for k in (Partition, Folds, DatasetSplit)
}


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


class Registry(Facade[Database]):
    """Get one from `connect`.

    `with db:` keeps the file open, and other processes out, for many operations.
    """

    @property
    def path(self) -> Path | None:
        """The file, or None for a registry in memory."""
        return self._inner.path

    def __enter__(self) -> Registry:
        self._inner.hold()
        return self

    def __exit__(self, *exception: object) -> None:
        self._inner.release()

    def split(self, name: str, *, data: Any = None) -> Partition | Folds | DatasetSplit:
        """A stored split. Its features come from `data`, or else from the file that it was loaded from."""
        stored = reopening.reopen(self._inner, name, data)
        return _KINDS[stored.header.kind](stored)

    def splits(self) -> pa.Table:
        """One line for each split, oldest first."""
        return splits.listing(self._inner)

    def history(self, name: str, *, parents: Iterable[History | str] = ()) -> History:
        """Open or create a history. It inherits every use of its parents that it does not have yet."""
        name = name_text(name, "the name of a history")
        given = parents if isinstance(parents, Iterable) and not isinstance(parents, str) else [parents]
        return History(Recorder.open(self._inner, name, [self._parent(parent) for parent in given]))

    def histories(self) -> pa.Table:
        """One line for each history, oldest first."""
        return histories.listing(self._inner)

    def restore_history(self, data: bytes) -> History:
        """Bring in a history from `to_bytes()`. If it is here already, the longer list of uses wins."""
        return History(Recorder.restore(self._inner, decode_history(data)))

    def sql(self, query: str, parameters: Any = None) -> pa.Table:
        """Run one SELECT or EXPLAIN. `parameters` is a list for `?`, or a dict for `$name`."""
        return user_sql.run(self._inner, query, parameters)

    def audit(self) -> Audit:
        """Check every stored split and history. It fails exactly when the view `violations` has lines."""
        return audit_registry(self._inner)

    def export(self, name: str, folder: PathLike, *, data: Any = None, overwrite: bool = False) -> list[Path]:
        """The same as `db.split(name, data=data).export(folder)`."""
        return self.split(name, data=data).export(folder, overwrite=overwrite)

    def report(self, path: PathLike, *, overwrite: bool = False) -> Path:
        """Write one self-contained HTML file on every split and history."""
        from aner_db.report import write_report  # loads the plotting and templating libraries

        return write_report(self._inner, file_path(path, "a report"), overwrite=overwrite)

    def backup(self, path: PathLike, *, overwrite: bool = False) -> Path:
        """Write a consistent copy, triggers included. Others who write wait their turn."""
        target = file_path(path, "a backup")
        backup.copy(self._inner, target, overwrite=flag(overwrite, "overwrite"))
        return target

    def __repr__(self) -> str:
        return f"<Registry: {self._inner.describe()}{', read-only' if self._inner.read_only else ''}>"

    def _repr_html_(self) -> str:
        return notebook.of_registry(self._inner)

    def _parent(self, parent: History | str) -> Recorder:
        return inner_of(parent, Recorder) or Recorder.find(
            self._inner, name_text(parent, "a parent that is no History")
        )
