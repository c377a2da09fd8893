"""The files that make up a registry, and the paths that DuckDB can take."""

from __future__ import annotations

import os
from pathlib import Path

from aner_db.errors import RegistryError, quoted

_LONGEST_NAME = 255 - len(".lock")


def write_ahead_log(registry: Path) -> Path:
    """DuckDB takes what follows a question mark for the options of a URL, and keeps it at the end."""
    stem, mark, rest = registry.name.partition("?")
    return registry.with_name(f"{stem}.wal{mark}{rest}")


def lock_file(registry: Path) -> Path:
    return registry.with_name(registry.name + ".lock")


def require_usable(registry: Path) -> None:
    """Refuse a path at which DuckDB would open another file, or could keep no log."""
    text = str(registry)
    if text.encode(errors="replace") != os.fsencode(registry):
        found = "the path is not UTF-8."
    elif any("?" in folder for folder in registry.parent.parts[1:]):
        found = 'the name of one of its folders has a "?".'
    elif os.sep != "\\" and "\\" in text:
        found = "the path has a backslash."
    elif len(registry.name.encode()) > _LONGEST_NAME:
        found = f"its name is longer than {_LONGEST_NAME} bytes."
    else:
        return
    raise RegistryError(
        f"DuckDB cannot keep a registry at {quoted(registry)}.",
        found=found,
        fix="rename it, or choose another path.",
    )


def belongs_to_a_database(path: Path) -> bool:
    return _is_database(path) or is_log_or_lock_file(path)


def is_log_or_lock_file(path: Path) -> bool:
    """Whether a database beside `path` keeps its log or its lock under that name."""
    name = path.name
    owners = {name.removesuffix(".lock"), name.removesuffix(".wal"), name.replace(".wal?", "?", 1)} - {name}
    return any(_is_database(path.parent / owner) for owner in owners)


def _is_database(path: Path) -> bool:
    if not path.is_file():
        return False
    # Asked first, since opening a file that this process has attached would drop DuckDB's lock on it.
    if os.path.lexists(lock_file(path)):
        return True
    with path.open("rb") as file:
        return file.read(12)[8:] == b"DUCK"
