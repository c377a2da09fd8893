"""The OS locks that let processes take turns at a registry.

A process loses its ordinary record locks (lockf) on a file when it closes any descriptor of that file, as
copying or hashing the folder does. The locks here belong to one descriptor instead. On Linux they are "open
file description" locks, which also exclude the lockf of DuckDB and of older releases. Elsewhere they are
flock.
"""

from __future__ import annotations

import contextlib
import functools
import os
import struct
import sys
import time
from pathlib import Path

from aner_db.store import interrupts
from aner_db.store.paths import lock_file

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

# Bytes of the lock file. A process must pass the gate to wait for its turn. Without it, one that writes in
# a loop would take the turn back each time before a waiting one woke up.
_GATE, _TURN = 0, 1
_SPARE_BYTE = 2**62  # of the registry itself, far past its end
_POLL_SECONDS = 0.004


def _one_byte(kind: int, byte: int) -> bytes:
    return struct.pack("hhqqi4x", kind, os.SEEK_SET, byte, 1, 0)  # struct flock


@functools.cache
def has_descriptor_locks() -> bool:
    if sys.platform != "linux":
        return False
    try:
        with Path(os.devnull).open("rb") as file:
            fcntl.fcntl(file, fcntl.F_OFD_GETLK, _one_byte(fcntl.F_RDLCK, 0))
    except (AttributeError, OSError):
        return False
    return True


class OpenFile:
    """A descriptor that a forked child closes at once, or it would keep the locks of a dead parent alive."""

    def __init__(self, path: Path, flags: int) -> None:
        self.descriptor = os.open(path, flags, 0o666)
        self._locked_byte: int | None = None
        _open_files.add(self)

    def try_lock(self, byte: int, *, shared: bool = False) -> bool:
        try:
            if sys.platform == "win32":
                os.lseek(self.descriptor, byte, os.SEEK_SET)
                msvcrt.locking(self.descriptor, msvcrt.LK_NBLCK, 1)
            elif has_descriptor_locks():
                kind = fcntl.F_RDLCK if shared else fcntl.F_WRLCK
                fcntl.fcntl(self.descriptor, fcntl.F_OFD_SETLK, _one_byte(kind, byte))
            else:
                fcntl.flock(self.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            return False
        self._locked_byte = byte
        return True

    def _unlock(self, byte: int) -> None:
        if sys.platform == "win32":
            os.lseek(self.descriptor, byte, os.SEEK_SET)
            msvcrt.locking(self.descriptor, msvcrt.LK_UNLCK, 1)
        elif has_descriptor_locks():
            fcntl.fcntl(self.descriptor, fcntl.F_OFD_SETLK, _one_byte(fcntl.F_UNLCK, byte))
        else:
            fcntl.flock(self.descriptor, fcntl.LOCK_UN)

    def is_at(self, path: Path) -> bool:
        try:
            return os.path.samestat(os.fstat(self.descriptor), path.stat())
        except OSError:
            return False

    def close(self) -> None:
        if self not in _open_files:
            return
        # Closing alone would leave the lock with a child that has not closed its copy yet.
        if self._locked_byte is not None:
            with contextlib.suppress(OSError):
                self._unlock(self._locked_byte)
        _open_files.remove(self)
        os.close(self.descriptor)


_open_files: set[OpenFile] = set()


def close_inherited_files() -> None:
    """For a forked child. It must not unlock them, which would unlock them for its parent too."""
    while _open_files:
        with contextlib.suppress(OSError):
            os.close(_open_files.pop().descriptor)


def _wait_for(path: Path, byte: int, deadline: float) -> OpenFile:
    while True:
        file = OpenFile(path, os.O_RDWR | os.O_CREAT)
        try:
            # A lock on a file that was deleted or replaced meanwhile excludes nobody.
            if file.try_lock(byte) and file.is_at(path):
                return file
        except BaseException:
            file.close()
            raise
        file.close()
        if time.monotonic() >= deadline:
            raise TimeoutError
        interrupts.sleep(_POLL_SECONDS)


def take_turn(registry: Path, deadline: float) -> OpenFile:
    """Lock the registry's lock file until the result is closed. Raises TimeoutError, or another OSError."""
    path = gate = lock_file(registry)
    if sys.platform != "win32" and not has_descriptor_locks():  # flock takes only whole files
        gate = path.with_suffix(".gate")
    with contextlib.closing(_wait_for(gate, _GATE, deadline)):
        return _wait_for(path, _TURN, deadline)


def back_up_duckdb_lock(file: OpenFile, *, writable: bool) -> bool:
    """Keep other DuckDB clients out of an attached file, even if this process drops DuckDB's lockf.

    DuckDB needs to lock the whole file, so it is enough to take one byte over from it.
    Returns False if another client got in first.
    """
    if sys.platform == "win32" or not has_descriptor_locks():
        return True
    try:
        fcntl.lockf(file.descriptor, fcntl.LOCK_UN, 1, _SPARE_BYTE)
        return file.try_lock(_SPARE_BYTE, shared=not writable)
    except OSError:  # a file system without locks
        return True
