"""A registry file while DuckDB has it open, and what others may do to it meanwhile."""

from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path
from typing import Literal, NamedTuple

from aner_db.errors import quoted
from aner_db.store import instances, lock
from aner_db.store.paths import write_ahead_log
from aner_db.system import create_no_wider

HEADER_BYTES = 3 * 4096  # they hold the file's random ID, and change with each checkpoint

# Between operations, in a transaction that may have filled spare blocks, or just after a commit.
Moment = Literal["idle", "writing", "committed"]


class Stamp(NamedTuple):
    inode: int
    size: int
    modified: int

    @classmethod
    def of(cls, file: Path | int) -> Stamp | None:
        try:
            status = os.fstat(file) if isinstance(file, int) else file.lstat()
        except OSError:
            return None
        return cls(status.st_ino, status.st_size, status.st_mtime_ns)


class FileState(NamedTuple):
    """While this stays the same, so do the contents of a registry."""

    file: Stamp | None
    log: Stamp | None
    header: bytes


class NotAloneError(Exception):
    """Someone else opened or replaced the file while it was being attached."""


class Attachment:
    """DuckDB goes on writing to a file that has lost its name or its bytes, so this watches the file."""

    def __init__(self, path: Path, *, writable: bool) -> None:
        self.path, self.writable = path, writable
        self._log = write_ahead_log(path)
        self._file: lock.OpenFile | None = None  # Windows lets nobody else touch the file, nor us
        self._disturbance: str | None = None
        before = Stamp.of(path)
        self.connection = instances.attach(path, "READ_WRITE" if writable else "READ_ONLY")
        try:
            if sys.platform != "win32":
                self._file = lock.OpenFile(path, os.O_RDWR if writable else os.O_RDONLY)
                if not lock.back_up_duckdb_lock(self._file, writable=writable):
                    raise NotAloneError
            self.state = self._current_state()
            if not (before and self.state.file and before.inode == self.state.file.inode):
                raise NotAloneError
        except BaseException:
            self._close(checkpoint=False)
            raise

    def _current_state(self) -> FileState:
        if self._file is None:
            return FileState(Stamp.of(self.path), Stamp.of(self._log), b"")
        descriptor = self._file.descriptor
        return FileState(Stamp.of(descriptor), Stamp.of(self._log), os.pread(descriptor, HEADER_BYTES, 0))

    def keep_log_private(self) -> None:
        """DuckDB would create the log with the default mode, whatever the mode of the file."""
        if self._file and self.state.log is None and os.fstat(self._file.descriptor).st_mode & 0o44 != 0o44:
            create_no_wider(self._log, [self.path])
            self.state = self.state._replace(log=Stamp.of(self._log))

    def disturbance(self, moment: Moment) -> str | None:
        """What someone else has done to the file, if anything. Our own changes become its known state."""
        if self._file is None or self._disturbance:
            return self._disturbance
        before, now = self.state, self._current_state()
        if moment == "committed" and now.log and (before.log or now.log).inode == now.log.inode:
            self.state = before._replace(log=now.log)
        # A commit changes the header only by a checkpoint, which does away with the log.
        checkpointed = moment == "committed" and not (now.log and now.log.size)
        if not self._file.is_at(self.path):
            self._disturbance = "it was replaced." if self.path.exists() else "it was removed or renamed."
        elif (now.header != before.header and not checkpointed) or (
            moment == "idle" and now.file != before.file
        ):
            self._disturbance = "it was overwritten."
        elif moment == "idle" and now.log != before.log:
            self._disturbance = "its write-ahead log was removed or changed."
        else:
            self.state = now
        return self._disturbance

    def close(self) -> FileState:
        """Returns the state in which the file is left."""
        return self._close(checkpoint=True)

    def abandon(self) -> str:
        """Close a disturbed file without harm to whatever has its name now. Returns a note for the user."""
        assert self._file is not None
        before, now = self.state, self._current_state()
        log_is_ours = self.writable and now.log is not None and now.log == before.log
        intact = (now.file, now.header) == (before.file, before.header)
        has_a_name = os.fstat(self._file.descriptor).st_nlink > 0
        # A checkpoint writes to our file wherever it is, and deletes whichever log is at the old path.
        self._close(checkpoint=intact and has_a_name and (log_is_ours or self._file.is_at(self.path)))
        if log_is_ours and not self._log_fits_new_file():
            aside = self._log.with_name(f"{self._log.name[:40]}.{os.urandom(4).hex()}.orphan")
            with contextlib.suppress(OSError):  # it is gone if it was empty, or after a checkpoint
                self._log.rename(aside)
                return f" The log of the old file's last commits is now {quoted(aside.name)}."
        return ""

    def _log_fits_new_file(self) -> bool:
        try:
            with self.path.open("rb") as file:
                return file.read(HEADER_BYTES) == self.state.header
        except OSError:
            return False

    def _close(self, *, checkpoint: bool) -> FileState:
        try:
            instances.detach(self.connection, checkpoint=checkpoint)
            if self.writable and (log := Stamp.of(self._log)) and log.size == 0:
                self._log.unlink(missing_ok=True)
            return self._current_state()
        finally:
            if self._file is not None:
                self._file.close()
