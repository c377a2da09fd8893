"""Keeps what a user added to a registry through a migration."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence

import duckdb

from aner_db.errors import RegistryError, listed, printable, quoted, warn
from aner_db.store.sql_files import identifier, query


@contextlib.contextmanager
def kept(connection: duckdb.DuckDBPyConnection, migrations: Sequence[str]) -> Iterator[None]:
    """Drop every trigger, as a table with one cannot be altered, and afterwards bring back the user's."""
    text = "\n".join(migrations)
    _refuse_references(connection, re.findall(r"^DROP TABLE (\w+);", text, flags=re.MULTILINE))
    triggers = connection.execute(query("triggers")).fetchall()
    for name, table, _, _ in triggers:
        connection.execute(f"DROP TRIGGER {identifier(name)} ON {identifier(table)}")
    _make_room(connection, " ".join(re.findall(r"^-- new names: (.*)", text, flags=re.MULTILINE)).split())
    yield
    for name, _, statement, is_ours in triggers:
        try:
            if not is_ours:
                connection.execute(statement)
        except duckdb.Error as error:
            raise RegistryError(
                f"the registry cannot be upgraded, as its trigger {quoted(name)} no longer fits.",
                found=printable(str(error).partition("\n")[0]),
                fix="drop that trigger with a DuckDB client, and write it anew after the upgrade.",
            ) from error


def _refuse_references(connection: duckdb.DuckDBPyConnection, rebuilt: list[str]) -> None:
    if tables := [name for (name,) in connection.execute(query("referring_tables"), [rebuilt]).fetchall()]:
        raise RegistryError(
            "the registry cannot be upgraded while an added table has a foreign key to aner_db's.",
            found=f"{listed(tables)}.",
            fix="with a DuckDB client, copy that table with CREATE TABLE ... AS, and drop the original.",
        )


def _make_room(connection: duckdb.DuckDBPyConnection, new_names: list[str]) -> None:
    for name, kind in connection.execute(query("tables_named"), [new_names]).fetchall():
        connection.execute(f"ALTER {kind} {identifier(name)} RENAME TO {identifier('own_' + name)}")
        warn(f"the upgraded registry needs the name {quoted(name)}, so yours is now {quoted('own_' + name)}.")
