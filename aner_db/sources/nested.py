"""Fields inside structs, maps and JSON, which a path such as "meta.user_id" names."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from aner_db.errors import InputError, listed, quoted
from aner_db.sources import arrays
from aner_db.sources.columns import Column
from aner_db.sources.values import to_column

_BLOCK_ROWS = 1 << 14


def cuts(path: str) -> Iterator[tuple[str, str]]:
    """Each way to cut a path at a dot. A name may hold dots, so the longest start comes first."""
    dot = len(path)
    while (dot := path.rfind(".", 0, dot)) >= 0:
        yield path[:dot], path[dot + 1 :]


def may_have_fields(kind: pa.DataType) -> bool:
    kind = arrays.plain_type(getattr(kind, "storage_type", kind))
    return pa.types.is_struct(kind) or pa.types.is_map(kind) or arrays.is_text(kind)


def field_of(column: Column, path: str, what: str) -> Column:
    """A row that lacks the field has no value. If every row lacks it, it is taken for a typo."""
    values = arrays.plain(column.values)
    if arrays.is_text(values.type):
        return _of_json(values, path, what, is_mixed=column.is_mixed)
    names: list[str] = []
    if pa.types.is_struct(values.type):
        names = [field.name for field in values.type]
    elif pa.types.is_map(values.type) and arrays.is_text(values.type.key_type):
        names = values.keys.unique().to_pylist()
    for name, rest in [(path, None), *cuts(path)]:
        if name in names:
            if pa.types.is_struct(values.type):
                inner = values.flatten()[names.index(name)]
            else:
                key = arrays.from_strings([name]).cast(values.type.key_type)[0]
                inner = arrays.pc.map_lookup(values, key, "last")
            return Column(inner) if rest is None else field_of(Column(inner), rest, what)
    raise _no_field(path, names, what)


def _no_field(path: str, names: list[str], what: str) -> InputError:
    return InputError(
        f"{what} has no field {quoted(path)}.",
        found=f"the fields {listed(names, 30)}." if names else "no fields at all there.",
        fix="name a column, or a path into one, with the fields spelled exactly.",
    )


def _of_json(text: pa.Array, path: str, what: str, *, is_mixed: bool) -> Column:
    found: list[Any] = []
    names: list[str] = []
    for start in range(0, len(text), _BLOCK_ROWS):
        for cell in text[start : start + _BLOCK_ROWS].to_pylist():
            try:
                record = json.loads(cell) if cell and (not is_mixed or cell.startswith("{")) else None
            except (ValueError, RecursionError):
                raise InputError(
                    f"{what} is not JSON, so it has no field {quoted(path)}.",
                    found=f"{quoted(cell, 60)} in row {len(found)}, counting from 0.",
                    fix="name a column, or a path into structs or JSON objects.",
                ) from None
            names = names or (list(record) if isinstance(record, dict) else [])
            found.append(_lookup(record, path))
    if all(value is None for value in found) and path not in names:
        raise _no_field(path, names, what)
    return to_column(found, what)


def _lookup(record: Any, path: str) -> Any:
    if not isinstance(record, dict):
        return None
    if path in record:
        return record[path]
    return next((_lookup(record[name], rest) for name, rest in cuts(path) if name in record), None)
