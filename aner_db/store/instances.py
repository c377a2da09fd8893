"""Starts DuckDB instances, and attaches files to them."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from aner_db.errors import printable
from aner_db.store.sql_files import literal

SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,  # without extensions, DuckDB cannot reach a network
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "auto_checkpoint_skip_wal_threshold": 1 << 62,  # never skip the log: a full disk must not touch the file
    "default_block_size": 1 << 16,  # a quarter of the default, as each table and index takes whole blocks
}

# Starting an instance costs more than most operations, so one is kept for whichever file comes next.
spare: list[DuckDBPyConnection] = []


def start() -> DuckDBPyConnection:
    connection = duckdb.connect(config=SETTINGS)
    connection.execute("SET enable_progress_bar = false")
    return connection


def attach(path: Path, options: str) -> DuckDBPyConnection:
    """An instance that has this file as its database `registry`. Hand it to `detach` afterwards."""
    try:
        connection = spare.pop()
    except IndexError:
        connection = start()
    try:
        connection.execute(f"ATTACH {literal(str(path))} AS registry (TYPE duckdb, {options}); USE registry")
    except duckdb.Error as error:
        if is_locked(error):
            _keep(connection)
        else:  # a damaged file can leave the instance unusable
            connection.close()
        raise
    return connection


def detach(connection: DuckDBPyConnection, *, checkpoint: bool = True) -> None:
    """Without `checkpoint`, the file and its write-ahead log are left as they are."""
    # If this fails, what was committed is safe in the log, even if it found no room in the file.
    with contextlib.suppress(duckdb.Error):
        if not checkpoint:
            connection.execute("PRAGMA disable_checkpoint_on_shutdown")
        connection.execute("USE memory; DETACH registry")
        if checkpoint:
            _keep(connection)
            return
    with contextlib.suppress(duckdb.Error):
        connection.close()


@contextlib.contextmanager
def editing(path: Path, options: str = "READ_WRITE") -> Iterator[DuckDBPyConnection]:
    """Attach a file that nobody else knows of. Afterwards it holds everything, and needs no log."""
    connection = attach(path, options)
    try:
        yield connection
        connection.execute("CHECKPOINT registry")
    except BaseException:
        connection.close()
        raise
    detach(connection)


def _keep(connection: DuckDBPyConnection) -> None:
    if spare:
        connection.close()
    else:
        spare.append(connection)


def is_locked(error: duckdb.Error) -> bool:
    return "Could not set lock" in str(error) or "already open" in str(error)


def cause(error: BaseException) -> str:
    """The first line of what DuckDB or the OS said."""
    return printable(str(error).partition("\n")[0])
