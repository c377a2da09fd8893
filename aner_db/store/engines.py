"""DuckDB instances and their lifetimes: one for each registry file or in-memory registry of a process."""

from __future__ import annotations

import contextlib
import os
import threading
import time
import weakref
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from aner_db.errors import RegistryError, printable, quoted
from aner_db.store import lock, schema
from aner_db.store.paths import write_ahead_log
from aner_db.store.sql_files import literal, query
from aner_db.system import replacing

_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "auto_checkpoint_skip_wal_threshold": 1 << 62,  # never, for the reason in Session.expect
    "default_block_size": 1 << 16,  # a quarter of the default, as each table and index takes whole blocks
}
_HEADER_BYTES = 3 * 4096


def _new_instance() -> DuckDBPyConnection:
    connection = duckdb.connect(config=_SETTINGS)
    connection.execute("SET enable_progress_bar = false")
    return connection


def _attach(connection: DuckDBPyConnection, path: Path, *, writable: bool) -> None:
    mode = "READ_WRITE" if writable else "READ_ONLY"
    connection.execute(f"ATTACH {literal(str(path))} AS registry (TYPE duckdb, {mode}); USE registry")


def fold_in_log(path: Path) -> None:
    with _new_instance() as connection:
        _attach(connection, path, writable=True)
        connection.execute("CHECKPOINT registry")


def cause(error: BaseException) -> str:
    """The first line of what DuckDB or the OS said."""
    return printable(str(error).partition("\n")[0])


class Engine:
    """What the threads of one process share of a registry. Hold `turn` to touch anything else."""

    catalog = "memory"

    def __init__(self) -> None:
        self.turn = threading.RLock()
        self.connection: DuckDBPyConnection | None = None
        _engines.add(self)


class MemoryEngine(Engine):
    def open(self, *, guarded: bool, commented: bool) -> DuckDBPyConnection:
        if self.connection is None:
            connection = _new_instance()
            schema.migrate(connection, 0, guarded=guarded, commented=commented)
            self.connection = connection
        return self.connection


class FileEngine(Engine):
    """Attaches the file only while someone holds it, since an open writer locks every other process out.

    The instance that it is attached to stays alive, because starting one costs more than most operations.
    """

    catalog = "registry"

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.holders = 0
        self._blocks_checked = False
        self._sidecar: int | None = None
        self._attached_writable: bool | None = None

    @staticmethod
    def of(path: Path) -> FileEngine:
        with _table_lock:
            engine = _file_engines.get(path)
            if engine is None:
                engine = _file_engines[path] = FileEngine(path)
            return engine

    def hold(self, deadline: float) -> None:
        """Take the sidecar lock, unless this process has it."""
        if self.holders == 0:
            try:
                self._sidecar = lock.acquire(self.path.with_name(self.path.name + ".lock"), deadline)
            except TimeoutError:
                raise self.busy("another aner_db process is using it.") from None
            except OSError as error:  # reading can do without: DuckDB's own lock keeps writers out
                self._sidecar_error = error
        self.holders += 1

    def release(self) -> None:
        self.holders -= 1
        if self.holders == 0:
            try:
                self.detach()
            finally:
                if self._sidecar is not None:
                    descriptor, self._sidecar = self._sidecar, None
                    lock.release(descriptor)

    def busy(self, found: str) -> RegistryError:
        return RegistryError(
            f"the registry {quoted(self.path)} is held by someone else.",
            found=found,
            fix="close the other client, or wait longer with connect(timeout=...).",
        )

    def require_writable(self) -> None:
        if self._sidecar is None:
            found = cause(self._sidecar_error)
        elif not os.access(self.path.parent, os.W_OK):
            found = "its folder is read-only."
        elif self.path.exists() and not os.access(self.path, os.W_OK):
            found = "the file is read-only."
        else:
            return
        raise RegistryError(
            f"the registry {quoted(self.path)} cannot be written.",
            found=found,
            fix="use a writable folder with free space, or connect(read_only=True) to read it.",
        )

    def create(self) -> None:
        """Build the file under another name, so that a crash cannot leave half a registry."""
        self.require_writable()
        if write_ahead_log(self.path).exists():
            raise RegistryError(
                f"the registry {quoted(self.path)} is missing, but its write-ahead log is there.",
                fix=f"put the registry back beside {quoted(write_ahead_log(self.path).name)}, "
                "or delete that log.",
            )
        connection = self.connection = self.connection or _new_instance()
        with replacing(self.path) as temporary:
            try:
                temporary.unlink()  # DuckDB takes an empty file for a damaged one
                self._attached_writable = True
                _attach(connection, temporary, writable=True)
                schema.migrate(connection, 0)
                connection.execute("CHECKPOINT registry")
            finally:
                self.detach()
                write_ahead_log(temporary).unlink(missing_ok=True)

    def open(self, *, writable: bool, deadline: float) -> DuckDBPyConnection:
        if self._attached_writable is None or (writable and not self._attached_writable):
            self.detach()
            if writable:
                self.require_writable()
            self._open_checked(writable, deadline)
        assert self.connection is not None
        return self.connection

    def _open_checked(self, writable: bool, deadline: float) -> None:
        if not self.path.is_file():
            raise RegistryError(
                f"there is no registry at {quoted(self.path)}.",
                fix="check the path; connect(path) and `aner-db split` create one.",
            )
        connection = self._wait_and_attach(writable, deadline)
        try:
            version = self._checked_version(connection)
            if version < schema.current_version():
                if not writable:
                    raise OutdatedError(
                        f"the registry {quoted(self.path)} has the older format {version}.",
                        fix="open it, or a copy of it, once without read_only, which upgrades it.",
                    )
                schema.migrate(connection, version)
        except BaseException:
            self.detach()
            raise

    def _wait_and_attach(self, writable: bool, deadline: float) -> DuckDBPyConnection:
        while True:
            connection = self.connection = self.connection or _new_instance()
            try:
                _attach(connection, self.path, writable=writable)
            except duckdb.Error as error:
                self.connection = None  # a damaged file can leave the instance unusable
                message = str(error)
                if "file handle conflict" in message:
                    raise self.busy("another DuckDB connection of this process has it open.") from error
                if "Could not set lock" not in message and "already open" not in message:
                    raise self._unreadable(cause(error)) from error
                if time.monotonic() >= deadline:
                    raise self.busy("another DuckDB client has it open. " + cause(error)) from error
                time.sleep(0.05)
            else:
                self._attached_writable = writable
                return connection

    def _checked_version(self, connection: DuckDBPyConnection) -> int:
        try:
            [(version, *blocks)] = connection.execute(query("format_and_size")).fetchall()
        except (duckdb.CatalogException, duckdb.BinderException) as error:
            raise self._unreadable("it is a DuckDB file without aner_db's tables.") from error
        except duckdb.Error as error:
            raise self._unreadable(cause(error)) from error
        if not isinstance(version, int):
            raise self._unreadable("it records no format version.")
        if version > schema.current_version():
            raise RegistryError(
                f"the registry {quoted(self.path)} has a newer format than this aner_db reads.",
                found=f"format {version}; this release reads up to {schema.current_version()}.",
                fix="upgrade aner_db.",
            )
        if not write_ahead_log(self.path).exists():  # with one, some blocks exist only in memory
            self._require_all_blocks(connection, *blocks)
        return version

    def _require_all_blocks(
        self, connection: DuckDBPyConnection, block_size: int, used: int, total: int
    ) -> None:
        """DuckDB notices a missing block only when it reads it, and would write to such a file."""
        size, needed = self.path.stat().st_size, used
        blocks, remainder = divmod(size - _HEADER_BYTES, block_size)
        if remainder % 4096:
            needed = total
        elif blocks < total and not self._blocks_checked:
            # DuckDB itself cuts off spare blocks, and a crash may leave some pages of one.
            for table in schema.own_tables():
                [(last,)] = connection.execute(query("last_block"), {"table": table}).fetchall()
                needed = max(needed, last + 1)
        if blocks < needed:
            expected = _HEADER_BYTES + needed * block_size
            raise self._unreadable(f"it is truncated to {size:,} of at least {expected:,} bytes.")
        self._blocks_checked = True

    def _unreadable(self, found: str) -> RegistryError:
        return RegistryError(
            f"{quoted(self.path)} is not an aner_db registry, or is damaged or truncated.",
            found=found,
            fix="check the path, or restore the file from a backup.",
        )

    def detach(self) -> None:
        if self._attached_writable is None or self.connection is None:
            return
        self._attached_writable = None
        connection, self.connection = self.connection, None
        try:
            connection.execute("USE memory; DETACH registry")
            self.connection = connection
        except duckdb.Error:
            # What was committed is safe in the write-ahead log, even if it found no room in the file.
            with contextlib.suppress(duckdb.Error):
                connection.close()


class OutdatedError(RegistryError):
    """The registry needs a migration, which needs it to be writable."""


_engines: weakref.WeakSet[Engine] = weakref.WeakSet()
_file_engines: weakref.WeakValueDictionary[Path, FileEngine] = weakref.WeakValueDictionary()
_table_lock = threading.Lock()


_paused: list[FileEngine] = []


def _close_files_before_fork() -> None:
    """A child that inherits an attached file can never open it. The parent keeps its lock, and reattaches."""
    _table_lock.acquire()
    for engine in list(_file_engines.values()):
        if engine.turn.acquire(timeout=5):
            _paused.append(engine)
            engine.detach()


def _resume_after_fork() -> None:
    while _paused:
        _paused.pop().turn.release()
    _table_lock.release()


def _abandon_inherited_engines() -> None:
    """A forked child that used or freed its parent's connection would lose commits or crash."""
    import ctypes

    for engine in _engines:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(engine))
    _file_engines.clear()
    _resume_after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_close_files_before_fork,
        after_in_parent=_resume_after_fork,
        after_in_child=_abandon_inherited_engines,
    )
