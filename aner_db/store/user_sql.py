"""Runs a user's query without letting it write."""

from __future__ import annotations

import json
import re
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from typing import Any

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection

from aner_db.errors import InputError, printable, quoted
from aner_db.store import interrupts
from aner_db.store.database import Database

_STORAGE_FAILURES = (duckdb.FatalException, duckdb.InternalException, duckdb.SerializationException)

# A read-only transaction protects the tables, but not files or settings. A SELECT can reach those through
# a COPY in a CTE, or through a table function. Functions that are not known to only read are refused.
_WRITING_OPERATOR = re.compile(r"\w*(COPY|INSERT|UPDATE|DELETE|MERGE_INTO|EXPORT|ATTACH)\w*")
_READING_FUNCTION = re.compile(
    r"(duckdb|pragma|read|parquet|test)_\w+|sniff_csv|glob|range|generate_series|repeat|repeat_row|unnest"
    r"|json_each|json_tree|summary|seq_scan|icu_calendar_names|pg_timezone_names|which_secret"
)


def run(database: Database, text: str, parameters: object) -> pa.Table:
    if not isinstance(text, str):
        raise InputError(f"a query is a string, not {quoted(text)}.")
    values = _plain(parameters)
    if not isinstance(values, list | dict | None):
        raise InputError(f"parameters must be a list for ?, or a dict for $name, not {quoted(parameters)}.")
    # Closing the cursor drops whatever the query left in it, such as a seed or a temporary table.
    with database.reading() as session, session.connection.cursor() as cursor:
        cursor.execute(
            f"USE {database.engine.catalog}; SET enable_progress_bar = false; BEGIN TRANSACTION READ ONLY"
        )

        def checked_query() -> pa.Table:
            _require_reading(cursor, _only_select(cursor, text), values)
            return cursor.sql(text, params=values).to_arrow_table()

        try:
            return _interruptible(cursor, checked_query)
        except _STORAGE_FAILURES:
            raise
        except (duckdb.Error, OSError) as error:  # Arrow reports a failure in mid-stream as OSError
            raise _failure(str(error)) from error


def _plain(parameters: object) -> object:
    """DuckDB binds Python's values, but not NumPy's, such as the row IDs of a view."""
    if isinstance(parameters, Mapping):
        return {name: _plain(value) for name, value in parameters.items()}
    if isinstance(parameters, list | tuple):
        return [_plain(value) for value in parameters]
    return parameters.tolist() if hasattr(parameters, "tolist") else parameters


def _failure(message: str) -> InputError:
    if re.search(r"requires the extension (httpfs|azure)", message):
        return InputError(
            "a query cannot read from a network.",
            found=printable(message.partition(" requires")[0]) + " is not on this machine.",
            fix="download the file first.",
        )
    return InputError(
        "the query failed.", found="\n    ".join(printable(line) for line in message.splitlines() if line)
    )


def _only_select(cursor: DuckDBPyConnection, text: str) -> str:
    statements = cursor.extract_statements(text)
    if _kinds(statements) == ["EXPLAIN"]:
        statements = _explained(cursor, text)
    if (kinds := _kinds(statements)) != ["SELECT"]:
        raise InputError(
            "a query must be exactly one SELECT, or an EXPLAIN of one.",
            found=", ".join(kinds) + "." if kinds else "no statement.",
            fix="the registry changes only through splits and histories; to add tables, work on a copy.",
        )
    return statements[0].query


def _kinds(statements: list[duckdb.Statement]) -> list[str]:
    return [statement.type.name for statement in statements]


def _explained(cursor: DuckDBPyConnection, text: str) -> list[duckdb.Statement]:
    """What follows EXPLAIN and its options. With ANALYZE, it is run."""
    for start, _ in duckdb.tokenize(text)[1:]:
        try:
            statements = cursor.extract_statements(text.encode()[start:].decode())
        except duckdb.ParserException:
            continue
        if _kinds(statements) != ["EXPLAIN"]:  # which it still is after a leading comment
            return statements
    return []


def _require_reading(cursor: DuckDBPyConnection, select: str, values: object) -> None:
    """Judge the plan, not the text, which can hide anything in a view, a macro or query('...')."""
    cursor.execute("SET SESSION enable_optimizer = false")  # it would take most of the time
    try:
        [(_, plan)] = cursor.execute(f"EXPLAIN (FORMAT JSON)\n{select}", values).fetchall()
    except _STORAGE_FAILURES:
        raise
    except duckdb.Error as error:
        as_typed = re.sub(r"(?m)^LINE (\d+)", lambda line: f"LINE {int(line[1]) - 1}", str(error))
        raise _failure(as_typed) from error
    cursor.execute("SET SESSION enable_optimizer = true")
    try:
        json.loads(plan, object_hook=_require_reading_step)
    except RecursionError:
        raise InputError("the query is nested too deeply to be checked.", fix="simplify it.") from None


def _require_reading_step(step: dict[str, Any]) -> None:
    if "children" not in step:
        function = str(step.get("Function", "")).lower()
        if function and not _READING_FUNCTION.fullmatch(function):
            raise _writes(f"it calls {function}(), which is not known to only read.")
    elif operator := _WRITING_OPERATOR.fullmatch(step["name"]):
        raise _writes(f"it holds a statement of the kind {operator[1]}.")


def _writes(found: str) -> InputError:
    return InputError(
        "a query may not write anything, or change a setting.",
        found=found,
        fix="write the table that it returns from Python, or use a DuckDB client on a copy of the registry.",
    )


def _interruptible(cursor: DuckDBPyConnection, work: Callable[[], pa.Table]) -> pa.Table:
    """DuckDB may not notice Ctrl-C until a long query ends, so run it in a thread and wait for that."""
    outcome: Future[pa.Table] = Future()
    abandoned = threading.Event()

    def run_work() -> None:
        try:
            if not abandoned.is_set():
                outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    def stop() -> None:
        abandoned.set()
        while worker.is_alive() and not outcome.done():
            cursor.interrupt()
            worker.join(0.01)

    worker = threading.Thread(target=run_work, daemon=True)
    try:
        try:
            interrupts.call_shielded(worker.start)
        except RuntimeError:  # Python starts no thread while it shuts down
            return work()
        while not outcome.done():
            wait([outcome], timeout=0.05)  # a signal that another thread receives would not end a longer wait
        return outcome.result()
    finally:
        interrupts.call_shielded(stop)
