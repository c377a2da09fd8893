"""Arrow tables, pandas and polars frames, Hugging Face datasets, dicts of columns and lists of dicts."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import pyarrow as pa

from aner_db.errors import InputError, counted, listed, quoted
from aner_db.limits import Limits
from aner_db.sources import arrays
from aner_db.sources.alignment import RowLabels, index_of
from aner_db.sources.origin import Origin
from aner_db.sources.readers import hugging_face
from aner_db.sources.source import Source, require_cells, require_rows, require_size
from aner_db.sources.values import library_of, to_column

_PART_NAME = re.compile(r"(?i)(train|val|dev|test|eval|unsupervised).*")


def frame_source(data: Any, limits: Limits, *, as_released: bool = False) -> Source:
    metadata = None
    if hugging_face.is_dataset(data):
        data = hugging_face.table_of(data, limits)
        metadata = data.schema.metadata
    elif isinstance(data, list | tuple) and (not data or any(isinstance(row, Mapping) for row in data)):
        data = _columns_of_records(data, limits)
    elif isinstance(data, Mapping) and not as_released:
        _refuse_parts(data)
    named = [(str(name), values) for name, values in _named_values(data)]
    if not named:
        raise InputError("the data has no columns.")
    require_distinct_names([name for name, _ in named], "the data")
    arrays.from_strings([name for name, _ in named])  # refuses names that are not valid Unicode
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
    row_labels = RowLabels.of(indexed)
    if isinstance(data, pa.Table | pa.RecordBatch):
        hidden = sorted(pandas_index(data.schema, rows)[0])
        row_labels = RowLabels(levels=tuple(to_column(data[name], "the index").values for name in hidden))
    return Source(columns, limits, Origin(row_labels=row_labels, metadata=metadata))


def _columns_of_records(records: Sequence[Any], limits: Limits) -> dict[Any, list[Any]]:
    """An absent key is a missing value."""
    require_rows(len(records), "the data")
    for row, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise InputError(
                "the list mixes dicts with other values.",
                found=f"{quoted(record, 60)} in row {row}.",
                fix="give one dict for each row.",
            )
    names = dict.fromkeys(chain.from_iterable(records))
    require_cells(len(records), len(names), limits, "the data")
    return {name: [record.get(name) for record in records] for name in names}


def _refuse_parts(data: Mapping[Any, Any]) -> None:
    """A dict of tables, such as a DatasetDict, would pass for columns of records if they are equally long."""
    names = [_table_columns(values) for values in data.values()]
    if not names or None in names:
        return
    has_roles = all(_PART_NAME.fullmatch(str(key)) for key in data)
    are_records = any(isinstance(values, list) for values in data.values())
    are_alike = len(names) > 1 and all(other == names[0] for other in names)
    are_datasets = all(hasattr(values, "column_names") for values in data.values())
    if has_roles or are_datasets or (are_alike and not are_records and names[0]):
        raise InputError(
            "the data is a dict of tables, not of columns.",
            found=f"the parts {listed(data, 20)}.",
            fix=f"load one at a time, as in load(data[{quoted(next(iter(data)))}]), and give each its role=.",
        )


def _table_columns(values: Any) -> set[str] | None:
    """None unless it is a table. The numbers that pandas gives to the columns of a matrix do not count."""
    if isinstance(values, list):
        return set(values[0]) if values and isinstance(values[0], Mapping) else None
    for attribute in ("column_names", "columns"):
        if hasattr(type(values), attribute) or attribute in getattr(values, "__dict__", ()):
            names = getattr(values, attribute)
            return {name for name in (() if names is None else names) if isinstance(name, str)}
    return None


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
            fix = (
                "pass a path, an Arrow table, a pandas or polars frame, a dict of columns or a list of dicts."
            )
            if hasattr(data, "collect"):
                fix = "collect() it first."
            elif hasattr(data, "__array__") or isinstance(data, list):
                fix += " For arrays, use from_tensors()."
            raise InputError(f"a value of type {type(data).__name__} cannot be loaded.", fix=fix)
        try:
            data = pa.RecordBatchReader.from_stream(data).read_all()
        except (pa.ArrowException, OSError, TypeError, ValueError) as error:
            raise InputError(
                "the data cannot be read as an Arrow table.",
                found=quoted(error),
                fix="pass a table of columns.",
            ) from None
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
