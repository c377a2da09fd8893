"""Atomic file writes and terminal progress, the two services that every layer needs."""

from __future__ import annotations

import contextlib
import functools
import operator
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any


def create_no_wider(path: Path, models: Iterable[Path]) -> int:
    """Create an empty file that lets in nobody whom one of the existing `models` keeps out.

    Its owner can write it for now. Returns the mode that it should have in the end.
    """
    limits = []
    for model in models:
        with contextlib.suppress(OSError):
            limits.append(model.stat())
    allowed = functools.reduce(operator.and_, (limit.st_mode for limit in limits), 0o666)
    path.touch(allowed | 0o600, exist_ok=False)
    made = path.stat()
    mode = made.st_mode & allowed
    groups = {limit.st_gid for limit in limits if limit.st_mode >> 3 & ~limit.st_mode & 0o6}
    if groups - {made.st_gid}:  # the rights of one group must not pass to another
        with contextlib.suppress(OSError):
            os.chown(path, -1, min(groups))
        if groups != {path.stat().st_gid}:
            mode &= 0o606 | (mode & 0o6) << 3
            path.chmod(mode | 0o600)
    return mode


@contextlib.contextmanager
def replacing(path: Path, *, no_wider_than: Path | None = None) -> Iterator[Path]:
    """Yield an empty temporary file that takes the place of `path` only if the block succeeds.

    From the start it is as private as the file that it replaces, and as `no_wider_than`.
    """
    temporary = path.with_name(f".{path.name[:40]}.{os.urandom(6).hex()}.tmp")
    try:
        mode = create_no_wider(temporary, filter(None, (path, no_wider_than)))
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if mode & 0o600 != 0o600:
            temporary.chmod(mode)
        temporary.replace(path)
    except BaseException:
        with contextlib.suppress(OSError):
            temporary.unlink()
        raise
    with contextlib.suppress(OSError):  # Windows cannot open a folder, and does not need this
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


class _Silent:
    def update(self, amount: int = 1) -> None:
        pass

    def set_postfix_str(self, text: str, refresh: bool = True) -> None:
        pass


@contextlib.contextmanager
def progress(title: str, total: int | None, unit: str) -> Iterator[Any]:
    """Yield a tqdm bar that shows only on a terminal, and only when the work takes a while."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield _Silent()
        return
    from tqdm import tqdm

    scaled = total is None or total > 9_999
    with tqdm(desc=title, total=total, unit=unit, unit_scale=scaled, delay=0.5, leave=False) as bar:
        yield bar
