"""The OS lock on a registry's sidecar file, which lets processes take turns."""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path

# A process must pass the gate to wait for the lock. Without it, one that writes in a loop would
# take the lock back each time before a waiting one woke up.
_GATE, _LOCK = 0, 1
_POLL_SECONDS = 0.004

if sys.platform == "win32":
    import msvcrt

    def _set(descriptor: int, byte: int, locked: bool) -> None:
        os.lseek(descriptor, byte, os.SEEK_SET)
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK if locked else msvcrt.LK_UNLCK, 1)

else:
    import fcntl

    # Unlike flock, a record lock is not inherited by a forked child, which could outlive its parent.
    def _set(descriptor: int, byte: int, locked: bool) -> None:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN, 1, byte)


def _wait_for(descriptor: int, byte: int, deadline: float) -> None:
    while True:
        try:
            return _set(descriptor, byte, True)
        except (BlockingIOError, PermissionError):
            if time.monotonic() >= deadline:
                raise TimeoutError from None
            time.sleep(_POLL_SECONDS)


def acquire(sidecar: Path, deadline: float) -> int:
    """Take the lock and return its descriptor. Raises TimeoutError, or another OSError."""
    descriptor = os.open(sidecar, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        _wait_for(descriptor, _GATE, deadline)
        try:
            _wait_for(descriptor, _LOCK, deadline)
        finally:
            _set(descriptor, _GATE, False)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor


def release(descriptor: int) -> None:
    try:
        _set(descriptor, _LOCK, False)
    finally:
        os.close(descriptor)
