"""What a command has to say, as text and as JSON."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable
from decimal import Decimal
from typing import Any, NamedTuple

import pyarrow as pa

from aner_db.audits import display
from aner_db.audits.result import Audit
from aner_db.errors import printable


class Outcome(NamedTuple):
    text: str
    data: Any
    sound: bool = True
    conclusive: bool = True

    def as_json(self) -> str:
        return json.dumps(_plain(self.data), indent=2, default=str)


def of_audit(audit: Audit, footer: str = "", **extra: Any) -> Outcome:
    return Outcome(f"{audit}\n{footer}".rstrip(), audit.to_dict() | extra, audit.ok, audit.conclusive)


def wrote(files: Iterable[object]) -> str:
    return "\n".join(f"Wrote {printable(str(file))}" for file in files)


def _plain(value: Any) -> Any:
    """Strict JSON has no NaN, and DuckDB gives sums of integers as decimals."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def table_text(table: pa.Table, null: str = "NULL") -> str:
    def is_number(kind: pa.DataType) -> bool:
        return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)

    columns = [
        [null if cell is None else str(cell) for cell in column.to_pylist()] for column in table.columns
    ]
    align = "".join("r" if is_number(kind) else "l" for kind in table.schema.types)
    return display.as_text(display.Table(table.column_names, list(zip(*columns, strict=True)), align))
