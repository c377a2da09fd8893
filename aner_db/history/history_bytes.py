"""A whole history as bytes, alone or inside a checkpoint."""

from __future__ import annotations

import json
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from aner_db.errors import InputError
from aner_db.history.container import HISTORY, Field, Packer, unpack
from aner_db.history.row_bytes import RowReader, RowWriter
from aner_db.records.uses import HistoryRecord, Metric, UseRecord

PURPOSES = ("fit", "preprocessing", "cv", "selection", "test", "reserve", "release")
_EPOCH = datetime(1970, 1, 1)
_TICK = timedelta(microseconds=1)
_TICK_RANGE = (datetime.min - _EPOCH) // _TICK, (datetime(9999, 1, 1) - _EPOCH) // _TICK


def encode_history(record: HistoryRecord) -> bytes:
    packer = Packer()
    rows = RowWriter(packer)
    history = write_history(record, rows)
    return b"".join(packer.pieces(HISTORY, {**rows.tables(), "history": history}))


def decode_history(data: bytes | bytearray | memoryview) -> HistoryRecord:
    """Checks the form of everything. Whether the uses leak is for the registry that takes them."""
    if not isinstance(data, bytes | bytearray | memoryview):
        raise InputError(
            f"a saved history is bytes, not {type(data).__name__}.",
            fix="pass what history.to_bytes() returned.",
        )
    header = unpack(bytes(data), HISTORY, "the saved history")
    return read_history(header["history"], RowReader(header))


def write_history(record: HistoryRecord, rows: RowWriter) -> dict[str, Any]:
    return {"uid": record.uid, "name": record.name, "uses": [_write_use(use, rows) for use in record.uses]}


def _write_use(use: UseRecord, rows: RowWriter) -> dict[str, Any]:
    return {
        "uid": use.uid,
        "purpose": use.purpose,
        "view": rows.view(use.seen),
        "recorded_at": (use.recorded_at - _EPOCH) // _TICK,
        "key": use.rerun_key,
        "inherited_from": use.inherited_from,
        "inherited_from_uid": use.inherited_from_uid,
        "metrics": [
            {"name": name, "logged_at": (logged_at - _EPOCH) // _TICK, "value": value}
            for name, logged_at, value in use.metrics
        ],
    }


def read_history(entry: Field, rows: RowReader) -> HistoryRecord:
    uses = tuple(_read_use(use, rows) for use in entry["uses"].items())
    entry["uses"].require(_distinct([use.uid for use in uses]), "has a uid twice")
    entry["uses"].require(_distinct([use.rerun_key for use in uses if use.rerun_key]), "has a key twice")
    return HistoryRecord(entry["uid"].name(), entry["name"].name(), uses)


def _read_use(entry: Field, rows: RowReader) -> UseRecord:
    metrics = tuple(
        Metric(metric["name"].name(), _moment(metric["logged_at"]), json_text(metric["value"]))
        for metric in entry["metrics"].items()
    )
    entry["metrics"].require(_distinct([metric[:2] for metric in metrics]), "has a metric twice")
    return UseRecord(
        entry["uid"].name(),
        entry["purpose"].choice(PURPOSES),
        rows.view(entry["view"]),
        _moment(entry["recorded_at"]),
        entry["key"].optional_name(),
        entry["inherited_from"].optional_name(),
        metrics,
        entry.optional("inherited_from_uid", None).optional_name(),
    )


def _distinct(values: Sequence[object]) -> bool:
    return len(set(values)) == len(values)


def _moment(field: Field) -> datetime:
    return _EPOCH + field.integer(*_TICK_RANGE) * _TICK


def json_text(field: Field) -> str:
    text = field.any_text()
    try:
        json.loads(text, parse_int=str)
    except (ValueError, RecursionError):
        raise field.fault("is not JSON") from None
    return text
