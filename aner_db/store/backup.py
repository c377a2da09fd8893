"""Copies a registry file while others use it."""

from __future__ import annotations

import shutil
from pathlib import Path

import duckdb

from aner_db.errors import InputError, RegistryError, quoted
from aner_db.store import copies, instances
from aner_db.store.attachment import Stamp
from aner_db.store.database import Database
from aner_db.store.paths import is_log_or_lock_file, write_ahead_log
from aner_db.system import replacing


def copy(database: Database, target: Path, *, overwrite: bool) -> None:
    """Copy the bytes, since DuckDB's own ways of copying a database drop its triggers."""
    source = database.path
    if source is None:
        raise RegistryError("an in-memory registry has no file to back up.", fix="use aner_db.connect(path).")
    try:
        _require_free(source, target, overwrite)
    except OSError as error:
        raise _unwritable(target, error) from error
    with database.at_rest():
        try:
            with replacing(target, no_wider_than=source) as temporary:
                _copy_as_one_file(source, temporary)
        except (duckdb.Error, OSError) as error:  # or the error would blame the registry
            raise _unwritable(target, error) from error


def _require_free(source: Path, target: Path, overwrite: bool) -> None:
    if target.exists() and source.exists() and target.samefile(source):
        raise InputError("a registry cannot be its own backup.", fix="choose another file.")
    if is_log_or_lock_file(target):
        raise InputError(
            f"{quoted(target)} is the name of a database's log or lock file.", fix="choose another file."
        )
    if write_ahead_log(target).exists() or (target.exists() and not overwrite):
        raise InputError(
            f"{quoted(target if target.exists() else write_ahead_log(target))} already exists.",
            fix="choose another file, or pass overwrite=True (--overwrite) if nothing has that one open.",
        )


def _unwritable(target: Path, error: Exception) -> RegistryError:
    return RegistryError(
        f"the backup {quoted(target)} could not be written.",
        found=instances.cause(error),
        fix="name a file in a folder that exists, is writable and has room.",
    )


def _copy_as_one_file(source: Path, target: Path) -> None:
    before = Stamp.of(source)
    if write_ahead_log(source).exists():
        with copies.private_folder() as folder:  # DuckDB may be unable to work at the target's path
            whole = copies.copy_with_log(source, folder)
            with instances.editing(whole):
                pass  # attaching replays the log
            shutil.copyfile(whole, target)
    else:
        shutil.copyfile(source, target)
    if Stamp.of(source) != before:
        raise RegistryError("another program wrote to the registry during the backup.", fix="try again.")
