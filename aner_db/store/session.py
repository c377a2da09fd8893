"""Runs named queries and inserts lines, on the connection of one operation."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from aner_db.errors import RegistryError, listed, quoted
from aner_db.store.sql_files import identifier, query

_BULK_LINES = 2_000_000
_FEW_LINES = 12


def arrow_array(numbers: np.ndarray) -> pa.Array:
    """Without a copy, and without the pandas import of `pa.array`."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(numbers))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def arrow_table(**columns: np.ndarray | pa.Array) -> pa.Table:
    arrays = [
        arrow_array(column) if isinstance(column, np.ndarray) else column for column in columns.values()
    ]
    return pa.Table.from_arrays(arrays, list(columns))


_parsed: dict[str, duckdb.Statement] = {}


def parsed(connection: duckdb.DuckDBPyConnection, text: str) -> duckdb.Statement:
    """Parsing is a good part of the cost of a small statement, so a process parses each once."""
    if text not in _parsed:
        [_parsed[text]] = connection.extract_statements(text)
    return _parsed[text]


class Session:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection
        self.written: set[str] = set()  # the tables that `insert` has added to

    def _execute(self, text: str, parameters: object = None) -> duckdb.DuckDBPyConnection:
        return self.connection.execute(parsed(self.connection, text), parameters)

    def rows(self, name: str, /, **parameters: object) -> list[tuple[Any, ...]]:
        return self._execute(query(name), parameters).fetchall()

    def records(self, name: str, /, **parameters: object) -> list[dict[str, Any]]:
        rows = self.rows(name, **parameters)
        columns = [column[0] for column in self.connection.description]
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def value(self, name: str, /, **parameters: object) -> Any:
        """The first column of the first line, or None."""
        rows = self.rows(name, **parameters)
        return rows[0][0] if rows else None

    def arrays(self, name: str, /, **parameters: object) -> dict[str, Any]:
        return self._execute(query(name), parameters).fetchnumpy()

    def table(self, name: str, /, **parameters: object) -> pa.Table:
        return self.connection.sql(query(name), params=parameters).to_arrow_table()

    def unknown_name(self, name: str, noun: str, plural: str, names_query: str) -> RegistryError:
        names = [known for (known,) in self.rows(names_query)]
        return RegistryError(
            f"the registry has no {noun} named {quoted(name)}.",
            found=f"its {plural} are {listed(names, 10)}." if names else f"it has no {plural}.",
        )

    def next_id(self, table: str, column: str) -> int:
        # The registry's lock makes this safe, and unlike a sequence it leaves no trace when rolled back.
        [(last,)] = self._execute(f"SELECT max({identifier(column)}) FROM {identifier(table)}").fetchall()
        return (last or 0) + 1

    def insert(self, table: str, lines: Sequence[Mapping[str, object]]) -> None:
        """Insert in one statement, so that a trigger sees the lines together."""
        if not lines:
            return
        names = list(lines[0])
        marks = ", ".join(["(" + ", ".join("?" * len(names)) + ")"] * len(lines))
        statement = f"INSERT INTO {identifier(table)} ({', '.join(map(identifier, names))}) VALUES {marks}"
        execute = self._execute if len(lines) <= _FEW_LINES else self.connection.execute
        execute(statement, [line[name] for line in lines for name in names])
        self.written.add(table)

    def add(self, table: str, id_column: str, /, **line: object) -> int:
        """Insert one line under the next ID, and return that."""
        new_id = self.next_id(table, id_column)
        self.insert(table, [{id_column: new_id, **line}])
        return new_id

    def expect(self, lines: int) -> None:
        """Write large inserts straight to the file, and small ones through the log.

        Through the log, a commit that finds the disk full leaves the file as it was. A very large insert
        would wait in memory for that, so it goes to spare blocks of the file instead.
        """
        self._execute(f"SET enable_optimistic_write = {lines > _BULK_LINES}")

    @contextlib.contextmanager
    def staged(self, name: str, **columns: np.ndarray | pa.Array) -> Iterator[None]:
        """Let queries read `columns` as the table `name`."""
        self.connection.register(name, arrow_table(**columns))
        try:
            yield
        finally:
            with contextlib.suppress(duckdb.Error):  # a failed transaction drops it by itself
                self.connection.unregister(name)
