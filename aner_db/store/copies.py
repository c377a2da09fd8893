"""Private temporary copies of a registry, for work that must not change the original."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from aner_db.errors import RegistryError, quoted
from aner_db.store import instances, schema
from aner_db.store.paths import write_ahead_log


def copy_with_log(source: Path, folder: str) -> Path:
    """The log holds the commits that a crash left outside the file."""
    copy = Path(folder, "registry.duckdb")
    shutil.copyfile(source, copy)
    if write_ahead_log(source).exists():
        shutil.copyfile(write_ahead_log(source), write_ahead_log(copy))
    return copy


def private_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="aner_db-", ignore_cleanup_errors=True)


class MigratedCopy:
    """A registry of an older format, in the current one and read-only."""

    def __init__(self, source: Path, version: int) -> None:
        try:
            # The folder goes at once, so not even a crash leaves it behind. The open file stays readable.
            with private_folder() as folder:
                copy = copy_with_log(source, folder)
                with instances.editing(copy) as connection:
                    schema.migrate(connection, version)
                self.connection = instances.attach(copy, "READ_ONLY")
        except (duckdb.Error, OSError) as error:
            raise RegistryError(
                f"the registry {quoted(source)} has the older format {version}, "
                "and a temporary copy of it could not be upgraded.",
                found=instances.cause(error),
                fix="set TMPDIR to a folder with room for it, or open it once without read_only.",
            ) from error
        if os.name == "nt":  # where an open file cannot be deleted
            weakref.finalize(self, _delete, self.connection, folder)


def _delete(connection: DuckDBPyConnection, folder: str) -> None:
    connection.close()
    shutil.rmtree(folder, ignore_errors=True)
