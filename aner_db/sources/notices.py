"""What to say of columns that may have been misread. None of it undermines a check."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import pyarrow as pa

from aner_db.errors import listed, quoted, warn
from aner_db.sources import numeric
from aner_db.sources.columns import Column
from aner_db.sources.names import fold_name
from aner_db.sources.origin import Origin

# What aner_db, pandas, polars and readr call a first column without a name.
_ROW_NAMES = re.compile(r"Unnamed: 0(\.\d+)*||\.\.\.1")


def option_hint(
    name: str, names: Sequence[str], origin: Origin, first_rows: Callable[[], list[dict[str, Any]]]
) -> str | None:
    """The option that would give a text file or a sheet a column of this name."""
    options, lines = origin.options or {}, origin.lines
    if options.get("format") not in ("csv", "xlsx") or lines is None:
        return None
    if len(names) == 1 and options["format"] == "csv" and name in names[0]:
        return 'if the file has several columns, name the separator, as in delimiter=";" (--delimiter).'
    if not options.get("header", True):
        return "with header=False (--no-header) the columns are called c0, c1, and so on."
    if name[:1] == "c" and name[1:].isdigit():
        return "if the file has no header, pass header=False (--no-header)."
    for row, cells in enumerate(first_rows()):
        if fold_name(name) in (fold_name(cell) for cell in cells.values() if isinstance(cell, str)):
            place = origin.place(row)
            return f"if the header is {place}, pass skip_rows={lines[row] - 1} (--skip-rows)."
    return None


def stray_message(
    strays: Sequence[tuple[str, numeric.Stray]], remedy: str, origin: Origin
) -> tuple[str, str, str]:
    """The headline, the fact and the fix."""
    name, stray = strays[0]
    others = f" Likewise {listed(name for name, _ in strays[1:])}." if strays[1:] else ""
    return (
        f"column {quoted(name)} looks numeric, but is read as text and so is not a feature.",
        f"{quoted(stray.value)} in {origin.place(stray.row)}.{others}",
        f"{remedy}; or leave it out with exclude=[{quoted(name)}] (--exclude).",
    )


def warn_of_row_names(types: Mapping[str, pa.DataType], skip: Collection[str | None]) -> None:
    names = [
        name
        for name, kind in types.items()
        if name not in skip and _ROW_NAMES.fullmatch(name) and numeric.is_numeric(kind)
    ]
    if names:
        warn(
            f"column {quoted(names[0])} has no name of its own, and is a feature.",
            found="R and pandas write row numbers so. In a sorted table they give the label away.",
            fix=f"leave it out with exclude=[{listed(names)}] (--exclude), "
            "or name it in features= (--features).",
        )


def warn_of_mixed_types(mixed: Sequence[str], column: Column, origin: Origin) -> None:
    """`column` is the first of those that are named."""
    assert column.is_json is not None
    row = int(column.is_json.argmax())
    warn(
        f"no one type holds the values of {listed(mixed)}, so those that are not strings "
        "become JSON text in to_arrow() and in Parquet.",
        found=f"{quoted(column.values[row].as_py(), 60)[1:-1]} in {origin.place(row)}.",
        fix="give every row the same structure, or decode such cells with json.loads; "
        f"exclude=[{listed(mixed)}] (--exclude) accepts it.",
    )
