"""A handle on a registry that survives pickling and forks, and hands out sessions."""

from __future__ import annotations

import contextlib
import os
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from numbers import Real
from pathlib import Path
from typing import Any, Literal

import duckdb

from aner_db.arguments import file_path
from aner_db.errors import InputError, RegistryError, quoted
from aner_db.facade import inner_of
from aner_db.store import interrupts, schema
from aner_db.store.engines import Engine, FileEngine, MemoryEngine
from aner_db.store.instances import cause
from aner_db.store.known_lines import KnownLines
from aner_db.store.paths import require_usable
from aner_db.store.session import Session

# "private": in memory and out of the user's reach. "scratch": the same, and never committed to.
Kind = Literal["file", "memory", "private", "scratch"]

IN_MEMORY = ":memory:"
_REFUSAL_MARK = "aner_db refuses: "


class RefusalError(RegistryError):
    """A trigger refused a statement."""


class Database:
    def __init__(
        self,
        kind: Kind,
        path: Path | None = None,
        *,
        read_only: bool = False,
        timeout: float = 30.0,
        token: str | None = None,
    ) -> None:
        self.kind = kind
        self.path = path
        self.read_only = read_only
        self.timeout = timeout
        self.left_its_process = False
        # What the file must hold. Empty until it is first opened; a pickle may bring a second entry.
        self._known: list[KnownLines] = []
        self._postponed: list[Callable[[Session], object]] = []
        self._token = token or os.urandom(8).hex()
        self._start()
        _databases[self._token] = self

    def _start(self) -> None:
        self._pid = os.getpid()
        self._holds = 0
        self._engine: Engine = FileEngine.of(self.path) if self.path else MemoryEngine()

    @classmethod
    def at(cls, path: object, *, read_only: bool = False, timeout: float = 30.0) -> Database:
        """A handle on a file. Nothing is opened or created until it is used."""
        file = file_path(path, "a registry that is no Registry")
        if str(path) == IN_MEMORY:
            raise InputError(
                f"{quoted(IN_MEMORY)} names no file.", fix="for a registry in memory, pass connect()."
            )
        if isinstance(timeout, bool) or not isinstance(timeout, Real) or not float(timeout) >= 0:
            raise InputError(f"timeout must be a number of seconds from 0 up, not {quoted(timeout)}.")
        file = Path(os.path.realpath(file))
        require_usable(file)
        return cls("file", file, read_only=read_only, timeout=float(timeout))

    def __reduce__(self) -> tuple[Any, ...]:
        return self._revive, (self._token, self.kind, self.path, self.read_only, self.timeout, self._known)

    @classmethod
    def _revive(
        cls,
        token: str,
        kind: Kind,
        path: Path | None,
        read_only: bool,
        timeout: float,
        known: Sequence[KnownLines],
    ) -> Database:
        database = _databases.get(token)
        if database is None:
            database = cls(kind, path, read_only=read_only, timeout=timeout, token=token)
            database.left_its_process = path is None
        for lines in known:
            database.expect(lines)
        return database

    def expect(self, lines: KnownLines) -> None:
        """Refuse the file unless it holds these lines, which a copy of this handle has seen."""
        if all(lines.missing_from(known) for known in self._known):
            self._known.append(lines)

    def describe(self) -> str:
        return f"the registry {quoted(self.path)}" if self.path else "the in-memory registry"

    def same_as(self, other: Database) -> bool:
        return self is other or (self.path is not None and self.path == other.path)

    @property
    def engine(self) -> Engine:
        if self.kind == "memory":
            self.require_home_process()
        self._notice_fork()
        return self._engine

    def _notice_fork(self) -> None:
        if self._pid != os.getpid():
            self.left_its_process = self.path is None
            self._start()

    def require_home_process(self) -> None:
        """Refuse an in-memory registry that was forked or pickled. A private one can still start afresh."""
        self._notice_fork()
        if self.left_its_process:
            raise RegistryError(
                "an in-memory registry cannot be used from another process.",
                found="what this process recorded would never reach it.",
                fix="use a registry file: aner_db.connect(path).",
            )

    def prepare(self) -> None:
        """Create, check or upgrade the file now, so that a bad one is found at once."""
        if self.path is not None:
            interrupts.call_shielded(self._prepare)

    def _prepare(self) -> None:
        with self._exclusive() as (engine, deadline):
            assert isinstance(engine, FileEngine)
            if self.read_only:
                self._attach(engine, deadline, writable=False)
                return
            engine.require_writable()
            if not self._create_if_new(engine):
                self._connection(engine, deadline, writable=False)

    @contextlib.contextmanager
    def _exclusive(self) -> Iterator[tuple[Engine, float]]:
        """Keep other threads and processes out, and turn failures of the storage into RegistryError."""
        engine, deadline = self.engine, time.monotonic() + self.timeout
        # Unlike Path.exists, os.path.exists does not raise for a name that the system refuses.
        if self.path and not os.path.exists(self.path):  # noqa: PTH110
            missing = "file" if os.path.isdir(self.path.parent) else "folder"  # noqa: PTH112
            if self.read_only or missing == "folder":
                raise RegistryError(
                    f"there is no registry at {quoted(self.path)}.", found=f"no such {missing}."
                )
        while not engine.mutex.acquire(timeout=0.05):
            interrupts.allow()
            # Threads that share an in-memory registry only ever wait for one operation at a time.
            if isinstance(engine, FileEngine) and time.monotonic() >= deadline:
                raise engine.busy("another thread is using it.")
        try:
            with contextlib.ExitStack() as stack:
                if isinstance(engine, FileEngine):
                    engine.hold(deadline)
                    stack.callback(engine.release)
                yield engine, deadline
        except (duckdb.Error, OSError) as error:
            raise self._failure(error) from error
        finally:
            engine.mutex.release()

    def _failure(self, error: Exception) -> RegistryError:
        found = cause(error)
        if _REFUSAL_MARK in found:
            return RefusalError(
                f"{self.describe()} refused a change.", found=found.partition(_REFUSAL_MARK)[2]
            )
        return RegistryError(
            f"{self.describe()} could not be read or written, so this operation stored nothing.",
            found=found,
            fix="check that the disk has room and the folder is writable; "
            "restore a damaged file from a backup.",
        )

    def _create_if_new(self, engine: Engine) -> bool:
        # Once opened, a file that vanishes is an error: a new one would have forgotten every use.
        if not isinstance(engine, FileEngine) or self.read_only or self._known or engine.path.exists():
            return False
        engine.create()
        self._known = [engine.known]
        return True

    def _attach(self, engine: FileEngine, deadline: float, *, writable: bool) -> duckdb.DuckDBPyConnection:
        """The file itself, if it still holds all that this handle has seen."""
        connection = engine.attach(writable=writable, deadline=deadline)
        for known in self._known:
            if known is not engine.known and (missing := known.missing_from(engine.known)):
                raise RegistryError(
                    f"{self.describe()} was rolled back or replaced since this object last used it.",
                    found=f"some of what it held is not in this registry any more: {missing}.",
                    fix="put the newer file back. To go on with this one, call connect(path) again, and "
                    "load models from their checkpoints, which bring their uses along.",
                )
        self._known = [engine.known]
        return connection

    def _connection(self, engine: Engine, deadline: float, *, writable: bool) -> duckdb.DuckDBPyConnection:
        """The registry in the current format."""
        if isinstance(engine, MemoryEngine):
            connection = engine.open(guarded=self.kind != "scratch", commented=self.kind == "memory")
            if self._postponed:
                with engine.transaction(session := Session(connection), commit=True):
                    for write in self._postponed:
                        write(session)
                self._postponed = []
            return connection
        assert isinstance(engine, FileEngine)
        connection = self._attach(engine, deadline, writable=writable)
        if engine.version < schema.current_version():
            if self.read_only or engine.obstacle_to_writing():
                return engine.migrated_copy()
            connection = self._attach(engine, deadline, writable=True)
            if engine.version < schema.current_version():
                engine.migrate()
        return connection

    @contextlib.contextmanager
    def postponing(self) -> Iterator[list[Callable[[Session], object]] | None]:
        """The writes that wait until a private registry is first asked something; None for any other.

        Starting a registry takes far longer than a small split, and most private ones are never asked.
        """
        engine = self.engine
        if self.kind != "private" or not isinstance(engine, MemoryEngine):
            yield None
            return
        with engine.mutex:
            yield self._postponed if engine.connection is None else None

    def reading(self) -> contextlib.AbstractContextManager[Session]:
        return interrupts.Shielded(self._reading())

    @contextlib.contextmanager
    def _reading(self) -> Iterator[Session]:
        with self._exclusive() as (engine, deadline):
            yield Session(self._connection(engine, deadline, writable=False))
            if isinstance(engine, FileEngine):
                engine.require_undisturbed()

    def writing(self, *, commit: bool = True) -> contextlib.AbstractContextManager[Session]:
        """One transaction. Without `commit` it only lets queries see what would be stored."""
        return interrupts.Shielded(self._writing(commit))

    @contextlib.contextmanager
    def _writing(self, commit: bool) -> Iterator[Session]:
        if self.read_only:
            raise RegistryError(
                f"{self.describe()} is open read-only.",
                fix="connect without read_only=True to store anything.",
            )
        with self._exclusive() as (engine, deadline):
            self._create_if_new(engine)
            connection = self._connection(engine, deadline, writable=True)
            session = Session(connection)
            session.expect(0)
            with engine.transaction(session, commit=commit):
                yield session

    def at_rest(self) -> contextlib.AbstractContextManager[None]:
        """Keep the file and its log as they are, in whatever format, so that they can be copied."""
        return interrupts.Shielded(self._at_rest())

    @contextlib.contextmanager
    def _at_rest(self) -> Iterator[None]:
        with self._exclusive() as (engine, deadline):
            assert isinstance(engine, FileEngine)
            engine.detach()  # which moves what this process has committed from the log into the file
            self._attach(engine, deadline, writable=False)
            yield

    def hold(self) -> None:
        """Keep the file open and locked until `release`. Threads of this process still take turns."""
        held = False

        def take_hold() -> None:
            nonlocal held
            with self._exclusive() as (engine, deadline):
                if isinstance(engine, FileEngine):
                    if self.read_only:
                        self._attach(engine, deadline, writable=False)
                    else:
                        self._connection(engine, deadline, writable=True)
                    engine.hold(deadline)
                    self._holds += 1
                    held = True

        try:
            interrupts.call_shielded(take_hold)
        except BaseException:
            if held:
                self.release()
            raise

    def held(self) -> contextlib.AbstractContextManager[None]:
        return interrupts.Shielded(self._held())

    @contextlib.contextmanager
    def _held(self) -> Iterator[None]:
        self.hold()
        try:
            yield
        finally:
            self.release()

    def release(self) -> None:
        interrupts.call_shielded(self._release)

    def _release(self) -> None:
        engine = self._engine
        if isinstance(engine, FileEngine) and self._pid == os.getpid() and self._holds:
            with engine.mutex:
                self._holds -= 1
                engine.release()


def database_of(registry: Any) -> Database | None:
    """What a `registry=` argument stands for: a Registry, a path or None."""
    if registry is None:
        return None
    return inner_of(registry, Database) or Database.at(registry)


_databases: weakref.WeakValueDictionary[str, Database] = weakref.WeakValueDictionary()


_scratch = Database("scratch")


def scratch() -> contextlib.AbstractContextManager[Session]:
    """An empty registry for comparing views. Whatever is put in it is rolled back."""
    return _scratch.writing(commit=False)
