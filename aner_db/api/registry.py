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
from aner_db.limits import Limits
from aner_db.splits import reopening
from aner_db.store import backup, histories, merging, splits, user_sql
from aner_db.store.database import IN_MEMORY, Database
from aner_db.store.merging import Merged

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


def verify(folder: PathLike, *, data: Any = None, limits: Limits | None = None) -> Audit:
    """Check a published folder. With its `data`, one table or a list, also the keys and the seeds.

    A table is anything that `load` takes, or a Dataset.
    """
    from aner_db.sharing.verifying import verify_folder

    return verify_folder(file_path(folder, "the published folder"), data, checked_limits(limits))


def checked_limits(limits: Limits | None) -> Limits:
    if limits is not None and not isinstance(limits, Limits):
        raise InputError(f"limits must be an aner_db.Limits, not {type(limits).__name__}.")
    return limits or Limits()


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

    def history(self, name: str, *, parents: Iterable[History | str] = (), create: bool = True) -> History:
        """Open or create a history. It inherits every use of its parents that it does not have yet.

        With `create=False`, a name that no history has is an error.
        """
        name, create = name_text(name, "the name of a history"), flag(create, "create")
        return History(Recorder.open(self._inner, name, self._parents(parents), create=create))

    def new_history(self, name: str, *, parents: Iterable[History | str] = ()) -> History:
        """Create a history for one run: "mlp-1", then "mlp-2". No number is given twice."""
        name = name_text(name, "the name of a history")
        return History(Recorder.numbered(self._inner, name, self._parents(parents)))

    def histories(self) -> pa.Table:
        """One line for each history, oldest first."""
        return histories.listing(self._inner)

    def restore_history(self, data: bytes) -> History:
        """Bring in a history from `to_bytes()`. If it is here already, the longer list of uses wins."""
        return History(Recorder.restore(self._inner, decode_history(data)))

    def merge(
        self,
        other: Registry | PathLike,
        *,
        prefix: str | None = None,
        data: Any = None,
        limits: Limits | None = None,
    ) -> Merged:
        """Add all that another registry, or a published folder with its `data`, has and this one lacks.

        `prefix` goes before the name of each split and history that is new here. All is added, or nothing.
        """
        prefix = None if prefix is None else name_text(prefix, "prefix")
        theirs = inner_of(other, Database)
        if theirs is None and (path := file_path(other, "what is merged, unless it is a Registry,")).is_dir():
            from aner_db.sharing.merging import merge_folder

            return merge_folder(self._inner, path, prefix, data, checked_limits(limits))
        theirs = theirs or Database.at(other, read_only=True, timeout=self._inner.timeout)
        if data is not None or limits is not None:
            raise InputError(
                "data and limits are for a published folder, and a registry brings its keys along.",
                fix="leave them out.",
            )
        return merging.merge(self._inner, merging.read_all(theirs), prefix)

    def publish(self, folder: PathLike, *, names: str | Iterable[str] | None = None) -> list[Path]:
        """Write a JSON file for each split and history, or for those named and all that they rest on.

        No file holds a key, label, value or path. Returns them all, whether or not they had to be written.
        """
        from aner_db.sharing.publishing import publish

        given = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
        chosen = None if names is None else [name_text(name, "a name to publish") for name in given]
        return publish(self._inner, file_path(folder, "the folder to publish to"), chosen)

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

    def _parents(self, parents: Iterable[History | str]) -> list[Recorder]:
        given = parents if isinstance(parents, Iterable) and not isinstance(parents, str) else [parents]
        return [
            inner_of(parent, Recorder)
            or Recorder.find(self._inner, name_text(parent, "a parent that is no History"), as_parent=True)
            for parent in given
        ]
