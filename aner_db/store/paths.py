"""The files that make up a registry, and the paths that DuckDB can take."""

from __future__ import annotations

import os
from pathlib import Path


def write_ahead_log(registry: Path) -> Path:
    """DuckDB takes what follows a question mark for the options of a URL, and keeps it at the end."""
    stem, mark, rest = registry.name.partition("?")
    return registry.with_name(f"{stem}.wal{mark}{rest}")


def lock_file(registry: Path) -> Path:
    return registry.with_name(registry.name + ".lock")


def belongs_to_a_database(path: Path) -> bool:
    """Whether this is a DuckDB file, or the name of the log or the lock file of one."""
    names = {path.name, path.name.removesuffix(".lock"), path.name.removesuffix(".wal")}
    names.add(path.name.replace(".wal?", "?", 1))
    return any(_is_database(path.parent / name) for name in names)


def _is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    # Asked first, since opening a file that this process has attached would drop DuckDB's lock on it.
    if os.path.lexists(lock_file(path)):
        return True
    with path.open("rb") as file:
        return file.read(12)[8:] == b"DUCK"
