"""What the threads and handles of one process share of a registry: one engine for each."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import time
import weakref
from collections.abc import Iterator
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from aner_db.errors import RegistryError, quoted
from aner_db.store import creation, file_checks, instances, interrupts, lock, schema
from aner_db.store.attachment import Attachment, FileState, Moment, NotAloneError, Stamp
from aner_db.store.copies import MigratedCopy
from aner_db.store.instances import cause
from aner_db.store.known_lines import KnownLines
from aner_db.store.session import Session


class Engine:
    """Hold `mutex` to touch anything else."""

    catalog = "memory"

    def __init__(self) -> None:
        self.mutex = threading.RLock()
        _engines.add(self)

    @contextlib.contextmanager
    def transaction(self, session: Session, *, commit: bool) -> Iterator[None]:
        connection = session.connection
        connection.begin()
        try:
            yield
            interrupts.allow()
            self._before_commit()
            connection.execute("COMMIT" if commit else "ROLLBACK")
        except BaseException:
            with contextlib.suppress(duckdb.Error):
                connection.rollback()
            raise

    def _before_commit(self) -> None:
        pass


class MemoryEngine(Engine):
    connection: DuckDBPyConnection | None = None

    def open(self, *, guarded: bool, commented: bool) -> DuckDBPyConnection:
        if self.connection is None:
            connection = instances.start()
            schema.migrate(connection, 0, guarded=guarded, commented=commented)
            self.connection = connection
        return self.connection


class FileEngine(Engine):
    """Attaches the file only while someone holds it, since an open writer locks every other process out."""

    catalog = "registry"

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.version = 0
        self.known = KnownLines()
        self._holders = 0
        self._turn: lock.OpenFile | None = None
        self._turn_failure = ""
        self._attachment: Attachment | None = None
        self._checked_state: FileState | None = None  # the one that `version` and `known` describe
        self._left_while_held: Stamp | None = None
        self._disturbance: str | None = None
        self._copy: MigratedCopy | None = None

    @staticmethod
    def of(path: Path) -> FileEngine:
        with _table_lock:
            engine = _file_engines.get(path)
            if engine is None:
                engine = _file_engines[path] = FileEngine(path)
            return engine

    def hold(self, deadline: float) -> None:
        """Keep other processes out until `release` has been called as often as this."""
        if self._holders == 0:
            try:
                self._turn = lock.take_turn(self.path, deadline)
            except TimeoutError:
                raise self.busy("another aner_db process is using it.") from None
            except OSError as error:  # reading can do without: DuckDB's own lock keeps writers out
                self._turn_failure = cause(error)
        self._holders += 1

    def release(self) -> None:
        self._holders -= 1
        if self._holders == 0:
            try:
                self.detach()
            finally:
                turn, self._turn = self._turn, None
                self._disturbance = self._left_while_held = None
                if turn is not None:
                    turn.close()

    def __del__(self) -> None:
        # A block that was entered and never left would lock this process out too.
        while self._holders and not sys.is_finalizing():
            self.release()

    def busy(self, found: str) -> RegistryError:
        return RegistryError(
            f"the registry {quoted(self.path)} is held by someone else.",
            found=found,
            fix="close the other client, or wait longer with connect(timeout=...).",
        )

    def obstacle_to_writing(self) -> str | None:
        if self._turn is None:
            return self._turn_failure
        if not os.access(self.path.parent, os.W_OK):
            return "its folder is read-only."
        if not os.access(self.path, os.W_OK) and self.path.exists():
            return "the file is read-only."
        return None

    def require_writable(self) -> None:
        if obstacle := self.obstacle_to_writing():
            raise RegistryError(
                f"the registry {quoted(self.path)} cannot be written.",
                found=obstacle,
                fix="use a writable folder with free space, or connect(read_only=True) to read it.",
            )

    def create(self) -> None:
        self.require_undisturbed()
        self.require_writable()
        creation.create(self.path)
        self.known = KnownLines()

    def attach(self, *, writable: bool, deadline: float) -> DuckDBPyConnection:
        """The file as it is, in whatever format. Brings `version` and `known` up to date."""
        if self._attachment and writable and not self._attachment.writable:
            self.detach()
        self.require_undisturbed()
        if self._attachment is None:
            self._require_file()
            if writable:
                self.require_writable()
            attachment = self._wait_and_attach(writable, deadline)
            try:
                if attachment.state != self._checked_state:
                    self._check(attachment)
            except BaseException:
                attachment.close()
                raise
            self._attachment = attachment
        return self._attachment.connection

    def _require_file(self) -> None:
        if self.path.is_symlink():  # which would have another lock file and another log
            raise RegistryError(
                f"the registry {quoted(self.path)} was replaced by a link.", fix="call connect(path) again."
            )
        if not self.path.is_file():
            raise RegistryError(
                f"there is no registry at {quoted(self.path)}.",
                fix="check the path; connect(path) and `aner-db split` create one.",
            )

    def _wait_and_attach(self, writable: bool, deadline: float) -> Attachment:
        while True:
            try:
                return Attachment(self.path, writable=writable)
            except NotAloneError:
                found = "another DuckDB client has it open."
            except duckdb.Error as error:
                if "file handle conflict" in str(error):
                    raise self.busy("another DuckDB connection of this process has it open.") from error
                if not instances.is_locked(error):
                    raise file_checks.unreadable(self.path, cause(error)) from error
                found = "another DuckDB client has it open. " + cause(error)
            if time.monotonic() >= deadline:
                raise self.busy(found)
            interrupts.sleep(0.05)

    def _check(self, attachment: Attachment) -> None:
        """Look at a file that is new to this process, or that someone else has changed."""
        first_look = self.version == 0
        self._checked_state = self._copy = None
        self.version = file_checks.checked_version(attachment.connection, self.path, thorough=first_look)
        found = KnownLines.read(attachment.connection)
        if self.known.missing_from(found):
            self.known = found  # the handles keep the old one, and so refuse the file
        else:
            self.known.become(found)
        self._checked_state = attachment.state

    def migrate(self) -> None:
        """Upgrade the file, which is attached writable."""
        self._checked_state = self._copy = None
        with self._changing() as connection:
            schema.migrate(connection, self.version)
            # A plain duckdb.connect(path) cannot replay the log of a migration, so do not leave it lying.
            with contextlib.suppress(duckdb.Error):
                connection.execute("CHECKPOINT registry")
        self.version = schema.current_version()
        self.known.become(KnownLines.read(connection))  # a rebuilt table has new rowids

    def migrated_copy(self) -> DuckDBPyConnection:
        """Stands in for an attached file of an older format, until that changes."""
        if self._copy is None:
            copy = MigratedCopy(self.path, self.version)
            self.require_undisturbed()
            self._copy = copy
        return self._copy.connection

    @contextlib.contextmanager
    def transaction(self, session: Session, *, commit: bool) -> Iterator[None]:
        with self._changing(), super().transaction(session, commit=commit):
            yield
        if commit:
            try:
                self.known.add_new(session.connection, session.written)
            except duckdb.Error:  # the commit stands, and the next check of the file will find it
                self._checked_state = None

    def _before_commit(self) -> None:
        assert self._attachment is not None
        if self._attachment.disturbance("writing"):
            raise NotAloneError  # _changing words the error, once the transaction is rolled back

    @contextlib.contextmanager
    def _changing(self) -> Iterator[DuckDBPyConnection]:
        """Accept our own changes to the file, and raise if someone else has made any."""
        assert self._attachment is not None
        self._attachment.keep_log_private()
        try:
            yield self._attachment.connection
        except duckdb.Error:
            self._checked_state = None  # a commit that failed may have reached the log
            raise
        finally:
            self._look_for_disturbance("committed")
            self._raise_disturbance()

    def require_undisturbed(self) -> None:
        self._look_for_disturbance()
        self._raise_disturbance()

    def _look_for_disturbance(self, moment: Moment = "idle") -> None:
        if self._attachment is None:
            if self._left_while_held and self._left_while_held != Stamp.of(self.path):
                self._disturbance = self._disturbance or "it was replaced, removed or written to."
        elif found := self._attachment.disturbance(moment):
            attachment, self._attachment = self._attachment, None
            self._checked_state = None
            self._disturbance = found + attachment.abandon()

    def _raise_disturbance(self) -> None:
        if self._disturbance:
            raise RegistryError(
                f"the registry {quoted(self.path)} was changed from outside while it was open, "
                "so this operation was not carried out.",
                found=self._disturbance,
                fix="leave any `with db:` block and try again. "
                "Move or restore a registry only while nothing is using it.",
            )

    def detach(self) -> None:
        self._look_for_disturbance()
        attachment, self._attachment = self._attachment, None
        if attachment is not None:
            trusted, self._checked_state = self._checked_state is not None, None
            state = attachment.close()
            self._left_while_held = state.file
            if trusted:
                self._checked_state = state if attachment.writable else attachment.state


_engines: weakref.WeakSet[Engine] = weakref.WeakSet()
_file_engines: weakref.WeakValueDictionary[Path, FileEngine] = weakref.WeakValueDictionary()
_table_lock = threading.Lock()
_paused: list[FileEngine] = []


def _close_files_before_fork() -> None:
    """A child that inherits an attached file can never open it. The parent keeps its lock, and reattaches."""
    _table_lock.acquire()
    for engine in list(_file_engines.values()):
        if engine.mutex.acquire(timeout=5):
            _paused.append(engine)
            engine.detach()


def _resume_after_fork() -> None:
    while _paused:
        _paused.pop().mutex.release()
    _table_lock.release()


def _abandon_inherited_engines() -> None:
    """A forked child that used or freed its parent's connections would lose commits or crash."""
    import ctypes

    lock.close_inherited_files()
    for inherited in (*_engines, *instances.spare):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))
    instances.spare.clear()
    _file_engines.clear()
    _resume_after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_close_files_before_fork,
        after_in_parent=_resume_after_fork,
        after_in_child=_abandon_inherited_engines,
    )
