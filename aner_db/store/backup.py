"""Copies a registry file while others use it."""

from __future__ import annotations

import shutil
from pathlib import Path

from aner_db.errors import InputError, RegistryError, quoted
from aner_db.store.database import Database
from aner_db.store.engines import FileEngine, cause, fold_in_log
from aner_db.store.paths import write_ahead_log
from aner_db.system import replacing


def copy(database: Database, target: Path, *, overwrite: bool) -> None:
    """Copy the bytes, since DuckDB's own ways of copying a database drop its triggers."""
    source, engine = database.path, database.engine
    if source is None or not isinstance(engine, FileEngine):
        raise RegistryError("an in-memory registry has no file to back up.", fix="use aner_db.connect(path).")
    try:
        _require_free(source, target, overwrite)
        with database.reading():
            engine.detach()  # reading a file that this process has attached would drop DuckDB's lock on it
            _write(source, target)
    except OSError as error:
        raise _unwritable(target, error) from error


def _require_free(source: Path, target: Path, overwrite: bool) -> None:
    if target.exists() and target.samefile(source):
        raise InputError("a registry cannot be its own backup.", fix="choose another file.")
    if write_ahead_log(target).exists() or (target.exists() and not overwrite):
        raise InputError(
            f"{quoted(target if target.exists() else write_ahead_log(target))} already exists.",
            fix="choose another file, or pass overwrite=True (--overwrite) if nothing has that one open.",
        )


def _write(source: Path, target: Path) -> None:
    try:
        with replacing(target, no_wider_than=source) as temporary:
            _copy_with_log(source, temporary)
    except OSError as error:  # or the session would blame the registry
        raise _unwritable(target, error) from error


def _unwritable(target: Path, error: OSError) -> RegistryError:
    return RegistryError(f"the backup {quoted(target)} could not be written.", found=cause(error))


def _copy_with_log(source: Path, target: Path) -> None:
    before = source.stat()
    try:
        shutil.copyfile(source, target)
        if write_ahead_log(source).exists():  # commits that a crash left outside the file
            shutil.copyfile(write_ahead_log(source), write_ahead_log(target))
            fold_in_log(target)
    finally:
        write_ahead_log(target).unlink(missing_ok=True)
    if source.stat().st_mtime_ns != before.st_mtime_ns:
        raise RegistryError(
            "another DuckDB client wrote to the registry during the backup.", fix="try again."
        )
