"""Runs a user's query without letting it write."""

from __future__ import annotations

from collections.abc import Mapping

import duckdb
import pyarrow as pa

from aner_db.errors import InputError, printable, quoted
from aner_db.store.database import Database

_STORAGE_FAILURES = (duckdb.FatalException, duckdb.InternalException, duckdb.SerializationException)


def run(database: Database, text: str, parameters: object) -> pa.Table:
    if not isinstance(text, str):
        raise InputError(f"a query is a string, not {quoted(text)}.")
    values = _plain(parameters)
    if not isinstance(values, list | dict | None):
        raise InputError(f"parameters must be a list for ?, or a dict for $name, not {quoted(parameters)}.")
    with database.reading() as session, session.connection.cursor() as cursor:
        cursor.execute(
            f"USE {database.engine.catalog}; SET enable_progress_bar = false; BEGIN TRANSACTION READ ONLY"
        )
        try:
            _require_reading(cursor, text)
            return cursor.sql(text, params=values).to_arrow_table()
        except _STORAGE_FAILURES:
            raise
        except (duckdb.Error, OSError) as error:  # Arrow reports a failure in mid-stream as OSError
            lines = "\n    ".join(printable(line) for line in str(error).splitlines() if line)
            raise InputError("the query failed.", found=lines) from error


def _plain(parameters: object) -> object:
    """DuckDB binds Python's values, but not NumPy's, such as the row IDs of a view."""
    if isinstance(parameters, Mapping):
        return {name: _plain(value) for name, value in parameters.items()}
    if isinstance(parameters, list | tuple):
        return [_plain(value) for value in parameters]
    return parameters.tolist() if hasattr(parameters, "tolist") else parameters


def _require_reading(cursor: duckdb.DuckDBPyConnection, text: str) -> None:
    kinds = [statement.type.name for statement in cursor.extract_statements(text)]
    if kinds == ["EXPLAIN"]:
        kinds = _explained_kinds(cursor, text)
    if kinds != ["SELECT"]:
        raise InputError(
            "a query must be exactly one SELECT, or an EXPLAIN of one.",
            found=", ".join(kinds) + "." if kinds else "no statement.",
            fix="the registry changes only through splits and histories; to add tables, work on a copy.",
        )


def _explained_kinds(cursor: duckdb.DuckDBPyConnection, text: str) -> list[str]:
    """EXPLAIN ANALYZE runs its statement, and even a read-only transaction lets COPY write files."""
    for start, _ in duckdb.tokenize(text)[1:]:
        try:
            kinds = [
                statement.type.name for statement in cursor.extract_statements(text.encode()[start:].decode())
            ]
        except duckdb.ParserException:
            continue
        if kinds != ["EXPLAIN"]:  # which it still is after a leading comment
            return kinds
    return []
