"""Atomic file writes and terminal progress, the two services that every layer needs."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` only if the block succeeds."""
    temporary = path.with_name(f".{path.name[:40]}.{os.urandom(6).hex()}.tmp")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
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
