"""Arrow tables, pandas and polars frames, and dicts of columns."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from aner_db.errors import InputError, counted, listed, quoted
from aner_db.limits import Limits
from aner_db.sources.alignment import RowLabels, index_of
from aner_db.sources.source import Origin, Source, require_rows, require_size
from aner_db.sources.values import library_of, to_column


def frame_source(data: Any, limits: Limits) -> Source:
    named = [(str(name), values) for name, values in _named_values(data)]
    if not named:
        raise InputError("the data has no columns.")
    require_distinct_names([name for name, _ in named], "the data")
    sizes = [
        len(values)
        for _, values in named
        if hasattr(values, "__len__") and getattr(values, "ndim", None) != 0
    ]
    require_size(max(sizes, default=0), len(named), limits, "the data")
    columns = {name: to_column(values, f"column {quoted(name)}") for name, values in named}
    first, rows = named[0][0], len(columns[named[0][0]])
    for name, column in columns.items():
        if len(column) != rows:
            raise InputError(
                "the columns differ in length.",
                found=f"{quoted(first)} has {counted(rows, 'row')} and {quoted(name)} has {len(column):,}.",
                fix="give every column one value for each row.",
            )
    require_rows(rows, "the data")
    require_size(rows, len(named), limits, "the data")
    indexed = [("the data", data)] if index_of(data) is not None else named
    return Source(columns, limits, Origin(row_labels=RowLabels.of(indexed)))


def require_distinct_names(names: Iterable[str], what: str) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(
            f"{what} has repeated column names.",
            found=f"{listed(repeated)}.",
            fix="give each column its own name.",
        )


def _named_values(data: Any) -> Iterable[tuple[Any, Any]]:
    libraries = library_of(data)
    if isinstance(data, Mapping):
        return data.items()
    if "pandas" in libraries and hasattr(data, "columns"):
        levels = [(name, level) for level, name in enumerate(data.index.names) if name is not None]
        index = [
            (name, data.index.get_level_values(level)) for name, level in levels if name not in data.columns
        ]
        return [*data.items(), *index]
    if "polars" in libraries and hasattr(data, "get_columns"):
        return [(series.name, series) for series in data.get_columns()]
    if not isinstance(data, pa.Table | pa.RecordBatch):
        if not hasattr(data, "__arrow_c_stream__") or libraries & {"pandas", "polars", "pyarrow"}:
            fix = "pass a path, an Arrow table, a pandas or polars frame, or a dict of columns."
            if hasattr(data, "collect"):
                fix = "collect() it first."
            elif hasattr(data, "__array__") or isinstance(data, list):
                fix += " For arrays, use from_tensors()."
            raise InputError(f"a value of type {type(data).__name__} cannot be loaded.", fix=fix)
        data = pa.RecordBatchReader.from_stream(data).read_all()
    hidden, ranges = pandas_index(data.schema, data.num_rows)
    named = zip(data.column_names, data.columns, strict=True)
    return [*((name, values) for name, values in named if name not in hidden), *ranges.items()]


def pandas_index(schema: pa.Schema, rows: int) -> tuple[set[str], dict[str, range]]:
    """The columns that hold an unnamed pandas index, and a named one that is stored only as a range."""
    hidden = {name for name in schema.names if re.fullmatch(r"__index_level_\d+__", name)}
    try:
        described = json.loads((schema.metadata or {})[b"pandas"])["index_columns"]
        ranges = {
            str(index["name"]): range(index["start"], index["stop"], index["step"])
            for index in described
            if isinstance(index, dict) and index["name"] is not None
        }
    except (KeyError, TypeError, ValueError):
        return hidden, {}
    return hidden, {
        name: span for name, span in ranges.items() if len(span) == rows and name not in schema.names
    }
