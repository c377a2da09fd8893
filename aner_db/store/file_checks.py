"""Refuses a file that is no registry, is too new, or is cut short."""

from __future__ import annotations

from pathlib import Path

import duckdb
from duckdb import DuckDBPyConnection

from aner_db.errors import RegistryError, quoted
from aner_db.store import schema
from aner_db.store.attachment import HEADER_BYTES
from aner_db.store.instances import cause
from aner_db.store.paths import write_ahead_log
from aner_db.store.sql_files import query


def unreadable(path: Path, found: str) -> RegistryError:
    return RegistryError(
        f"{quoted(path)} is not an aner_db registry, or is damaged or truncated.",
        found=found,
        fix="check the path, or restore the file from a backup.",
    )


def checked_version(connection: DuckDBPyConnection, path: Path, *, thorough: bool) -> int:
    """The format of the attached file. A `thorough` check also looks up which blocks the tables use."""
    try:
        [(version, *blocks)] = connection.execute(query("format_and_size")).fetchall()
    except (duckdb.CatalogException, duckdb.BinderException) as error:
        raise unreadable(path, "it is a DuckDB file without aner_db's tables.") from error
    except duckdb.Error as error:
        raise unreadable(path, cause(error)) from error
    if not isinstance(version, int):
        raise unreadable(path, "it records no format version.")
    if version > schema.current_version():
        raise RegistryError(
            f"the registry {quoted(path)} has a newer format than this aner_db reads.",
            found=f"format {version}; this release reads up to {schema.current_version()}.",
            fix="upgrade aner_db.",
        )
    if not write_ahead_log(path).exists():  # with one, some blocks exist only in memory
        _require_all_blocks(connection, path, thorough, *blocks)
    return version


def _require_all_blocks(
    connection: DuckDBPyConnection, path: Path, thorough: bool, block_size: int, used: int, total: int
) -> None:
    """DuckDB notices a missing block only when it reads it, and would write to such a file."""
    size, needed = path.stat().st_size, used
    blocks, remainder = divmod(size - HEADER_BYTES, block_size)
    if remainder % 4096:
        needed = total
    elif blocks < total and thorough:
        # DuckDB itself cuts off spare blocks, and a crash may leave some pages of one.
        for (table,) in connection.execute(query("table_names")).fetchall():
            [(last,)] = connection.execute(query("last_block"), {"table": table}).fetchall()
            needed = max(needed, last + 1)
    if blocks < needed:
        expected = HEADER_BYTES + needed * block_size
        raise unreadable(path, f"it is truncated to {size:,} of at least {expected:,} bytes.")
