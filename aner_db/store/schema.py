"""Creates the schema and migrates it.

A new registry gets sql/tables.sql, and an older one the numbered scripts in sql/migrations.
Macros, views and triggers hold no data, so a migration replaces them with the current ones.
"""

from __future__ import annotations

import contextlib
import re
from datetime import UTC, datetime

from duckdb import DuckDBPyConnection, Statement

from aner_db.store import user_objects
from aner_db.store.macros import audit_macros
from aner_db.store.sql_files import query, script, scripts_in

_INCLUDE_TABLES = "-- include tables.sql"


def migrations() -> tuple[str, ...]:
    return scripts_in("migrations")


def current_version() -> int:
    return len(migrations())


def now() -> datetime:
    """UTC without a zone, as every TIMESTAMP of the registry is."""
    return datetime.now(UTC).replace(tzinfo=None)


def migrate(
    connection: DuckDBPyConnection, version: int, *, guarded: bool = True, commented: bool = True
) -> None:
    """Bring a registry from format `version` (0 when empty) to the current one, in one transaction.

    A database that no user can query does without comments, and a scratch one without triggers and views.
    """
    connection.begin()
    try:
        pending = (
            dict(list(enumerate(migrations(), start=1))[version:])
            if version
            else {current_version(): _INCLUDE_TABLES}
        )
        with user_objects.kept(connection, list(pending.values())) if version else contextlib.nullcontext():
            for number, migration in pending.items():
                _run(connection, migration.replace(_INCLUDE_TABLES, script("tables.sql")))
                connection.execute("INSERT INTO format_versions VALUES (?, ?)", [number, now()])
            _run(connection, audit_macros())
            if guarded:
                _install_triggers(connection)
                _run(connection, script("views.sql"))
            if commented:
                _run(connection, script("comments.sql"))
    except BaseException:
        connection.rollback()
        raise
    connection.commit()


_parsed: dict[str, list[Statement]] = {}


def _run(connection: DuckDBPyConnection, text: str) -> None:
    """Parsing is half the cost of a new registry, and a process may make many."""
    if text not in _parsed:
        _parsed[text] = connection.extract_statements(text)
    for statement in _parsed[text]:
        connection.execute(statement)


def _install_triggers(connection: DuckDBPyConnection) -> None:
    _run(connection, script("triggers.sql"))
    for table in own_tables():
        for action in ("update", "delete"):
            _run(connection, query("append_only").format(table=table, action=action))


def own_tables() -> list[str]:
    # Not read from the catalogue, which may also hold tables that a user added.
    tables = re.findall(r"^CREATE TABLE (?:IF NOT EXISTS )?(\w+)", script("tables.sql"), flags=re.MULTILINE)
    return [table for table in tables if table != "refusals"]  # its CHECK keeps it empty
