"""Makes new registry files."""

from __future__ import annotations

import os
import struct
from pathlib import Path

from aner_db.errors import RegistryError, quoted
from aner_db.store import instances, schema
from aner_db.store.paths import is_log_or_lock_file, write_ahead_log
from aner_db.system import replacing

_STORAGE_VERSION = "v2.0.0"  # or a later DuckDB would write a file that this one cannot read

# The first page of a DuckDB file: a checksum of the rest of it, and among other things a random ID.
_PAGE_BYTES = 4096
_CHECKSUM, _FILE_ID = slice(0, 8), slice(124, 140)

# Running the schema takes far longer than copying its result, so a process runs it once.
_empty_files: dict[tuple[str, ...], bytes] = {}


def create(path: Path) -> None:
    """Write the file under another name first, so that a crash cannot leave half a registry."""
    if write_ahead_log(path).exists():
        raise RegistryError(
            f"the registry {quoted(path)} is missing, but its write-ahead log is there.",
            fix=f"put the registry back beside {quoted(write_ahead_log(path).name)}, or delete that log.",
        )
    if is_log_or_lock_file(path):
        raise RegistryError(
            f"a registry cannot be named {quoted(path)}.",
            found="that is the name of the log or the lock file of a database beside it.",
            fix="choose another name.",
        )
    with replacing(path) as temporary:
        if empty := _empty_files.get(schema.migrations()):
            temporary.write_bytes(_with_new_id(empty))
        else:
            _build(temporary)
            if _has_known_layout(empty := temporary.read_bytes()):
                _empty_files[schema.migrations()] = empty


def _build(path: Path) -> None:
    path.unlink()  # DuckDB takes an empty file for a damaged one
    try:
        with instances.editing(path, f"STORAGE_VERSION '{_STORAGE_VERSION}'") as connection:
            schema.migrate(connection, 0)
    finally:
        write_ahead_log(path).unlink(missing_ok=True)


def _with_new_id(empty: bytes) -> bytearray:
    """DuckDB goes by the ID to refuse the log of another file."""
    copy = bytearray(empty)
    copy[_FILE_ID] = os.urandom(16)
    copy[_CHECKSUM] = _checksum(copy)
    return copy


def _has_known_layout(file: bytes) -> bool:
    ends_with_id = any(file[_FILE_ID]) and not any(file[_FILE_ID.stop : _PAGE_BYTES])
    return ends_with_id and file[_CHECKSUM] == _checksum(file)


def _checksum(file: bytes | bytearray) -> bytes:
    total = 5381
    for (word,) in struct.iter_unpack("<Q", file[_CHECKSUM.stop : _PAGE_BYTES]):
        total ^= word * 0xBF58476D1CE4E5B9 % 2**64
    return struct.pack("<Q", total)
