"""The envelope of history bytes and checkpoints, stated in full in docs/formats.md.

It holds JSON and arrays, so reading runs no code. The memory that it takes is bounded by the file's size.
"""

from __future__ import annotations

import hashlib
import json
import struct
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from aner_db.errors import InputError, quoted
from aner_db.history import compression

_PREFIX = struct.Struct("<12sIQ")  # magic, format version, length of the header
PREFIX_BYTES = _PREFIX.size
_DIGEST_BYTES = 32
_ALIGNMENT = 8
_LAYOUTS = {"uint8": "u1", "int32": "<i4", "int64": "<i8", "uint64": "<u8", "float64": "<f8"}


class Format(NamedTuple):
    noun: str
    magic: bytes
    version: int
    reader: str


HISTORY = Format("history", b"\x89ANERHIST\r\n\x1a", 2, "db.restore_history(data)")
CHECKPOINT = Format("checkpoint", b"\x89ANERCKPT\r\n\x1a", 2, "Classifier.load(path)")


class Packer:
    """Collects arrays. The content refers to each by the number that `add` returns."""

    def __init__(self) -> None:
        self._listing: list[dict[str, Any]] = []
        self._arrays: list[np.ndarray] = []

    def add(self, array: np.ndarray, type_name: str) -> int:
        entry = {"type": type_name, "length": array.size}
        array = np.ascontiguousarray(array, _LAYOUTS[type_name]).reshape(-1)
        if small := compression.compress(array):
            entry |= {"zstd": len(small.data), "delta": small.is_delta}
            room = compression.room(array.nbytes, len(small.data))
            array = np.frombuffer(small.data.ljust(room, b"\0"), np.uint8)
        self._listing.append(entry)
        self._arrays.append(array.view(np.uint8))
        return len(self._arrays) - 1

    def pieces(self, form: Format, content: dict[str, Any]) -> list[bytes | memoryview]:
        """The bytes in order, without a copy of the arrays."""
        header = json.dumps({"arrays": self._listing, **content}, separators=(",", ":"), allow_nan=False)
        header += " " * (-len(header) % _ALIGNMENT)
        pieces: list[bytes | memoryview] = [
            _PREFIX.pack(form.magic, form.version, len(header)),
            header.encode("ascii"),
        ]
        for array in self._arrays:
            pieces += [array.data, bytes(-len(array) % _ALIGNMENT)]
        digest = hashlib.sha256()
        for piece in pieces:
            digest.update(piece)
        return [*pieces, digest.digest()]


def _damaged(subject: str, found: str) -> InputError:
    return InputError(f"{subject} is damaged or truncated.", found=found, fix="use another copy of it.")


class Field:
    """A value of the header that is not trusted yet. Each accessor returns it checked, or raises."""

    def __init__(self, value: Any, place: str, subject: str, arrays: list[Any]) -> None:
        self.value = value
        self._place = place
        self._subject = subject
        self._arrays = arrays

    def require(self, condition: object, complaint: str) -> None:
        if not condition:
            raise self.fault(complaint)

    def fault(self, complaint: str) -> InputError:
        return _damaged(self._subject, f"{self._place} {complaint}.")

    def __getitem__(self, name: str) -> Field:
        self.require(isinstance(self.value, dict) and name in self.value, f"has no {quoted(name)}")
        return Field(self.value[name], f"{self._place}.{name}", self._subject, self._arrays)

    def has(self, name: str) -> bool:
        return isinstance(self.value, dict) and name in self.value

    def optional(self, name: str, default: Any) -> Field:
        """A member that format 1 lacks."""
        return (
            self[name]
            if self.has(name)
            else Field(default, f"{self._place}.{name}", self._subject, self._arrays)
        )

    def items(self) -> list[Field]:
        self.require(isinstance(self.value, list), "is not a list")
        return [
            Field(item, f"{self._place}[{index}]", self._subject, self._arrays)
            for index, item in enumerate(self.value)
        ]

    def texts(self) -> list[str]:
        return [item.any_text() for item in self.items()]

    def members(self, known: Collection[str] | None = None) -> dict[str, Field]:
        self.require(isinstance(self.value, dict), "is not an object")
        self.require(known is None or self.value.keys() <= set(known), "has an unknown member")
        return {Field(name, self._place, self._subject, []).any_text(): self[name] for name in self.value}

    @property
    def is_null(self) -> bool:
        return self.value is None

    def integer(self, least: int, most: int) -> int:
        valid = type(self.value) is int and least <= self.value <= most
        self.require(valid, f"is not an integer from {least:,} to {most:,}")
        return self.value

    def share(self) -> float:
        self.require(type(self.value) in (int, float) and 0 <= self.value <= 1, "is not a number from 0 to 1")
        return float(self.value)

    def flag(self) -> bool:
        self.require(isinstance(self.value, bool), "is not true or false")
        return self.value

    def any_text(self) -> str:
        self.require(isinstance(self.value, str), "is not text")
        try:
            self.value.encode()
        except UnicodeError:
            raise self.fault("is not Unicode text") from None
        return self.value

    def name(self) -> str:
        self.require(self.any_text() and "\0" not in self.value, "is empty or holds a NUL")
        return self.value

    def optional_text(self) -> str | None:
        return None if self.is_null else self.any_text()

    def optional_name(self) -> str | None:
        return None if self.is_null else self.name()

    def choice(self, choices: Collection[str]) -> str:
        self.require(self.any_text() in choices, f"is none of {', '.join(choices)}")
        return self.value

    def sha256(self) -> str:
        valid = len(self.any_text()) == 64 and not self.value.strip("0123456789abcdef")
        self.require(valid, "is not a SHA-256 digest")
        return self.value

    def entry(self, table: list[Any]) -> Any:
        """The entry of `table` that this value numbers."""
        self.require(type(self.value) is int and 0 <= self.value < len(table), "refers to nothing")
        return table[self.value]

    def array(self, type_name: str, length: int | None = None) -> np.ndarray:
        """A read-only vector. Each may be asked for once, so that few bytes cannot stand for much work."""
        array = self.entry(self._arrays)
        self.require(array is not None, "refers to an array that is already used")
        self._arrays[self.value] = None
        self.require(array.dtype == _LAYOUTS[type_name], f"is not an array of {type_name}")
        self.require(length in (None, len(array)), "is an array of the wrong length")
        return array.astype(type_name, copy=False)


def check_prefix(start: bytes, form: Format, subject: str) -> None:
    """Refuse foreign and newer data. This precedes the checksum, which a newer format may define anew."""
    if not start or not form.magic.startswith(start[: len(form.magic)]):
        other = next((known for known in (HISTORY, CHECKPOINT) if start.startswith(known.magic)), None)
        if other:
            raise InputError(
                f"{subject} is an aner_db {other.noun}, not a {form.noun}.",
                fix=f"read it with {other.reader}.",
            )
        raise InputError(
            f"{subject} is not an aner_db {form.noun}, or is damaged.",
            found=f"it starts with {start[:8].hex()}." if start else "it is empty.",
        )
    if len(start) < PREFIX_BYTES:
        raise _damaged(subject, f"it ends after {len(start)} bytes.")
    _, version, _ = _PREFIX.unpack_from(start)
    if version > form.version:
        raise InputError(
            f"{subject} has a newer format than this aner_db reads.",
            found=f"format {version}; this release reads up to {form.version}.",
            fix="upgrade aner_db. If no newer release wrote it, it is damaged.",
        )
    if version == 0:
        raise _damaged(subject, "its format version is 0.")


def unpack(data: bytes, form: Format, subject: str) -> Field:
    """The header, through which the arrays are reached. `subject` names the data in messages."""
    check_prefix(data[:PREFIX_BYTES], form, subject)
    end = len(data) - _DIGEST_BYTES
    if end < PREFIX_BYTES or hashlib.sha256(memoryview(data)[:end]).digest() != data[end:]:
        raise _damaged(subject, f"its {len(data):,} bytes do not match their checksum.")
    position = PREFIX_BYTES + _PREFIX.unpack_from(data)[2]
    if position > end or position % _ALIGNMENT:
        raise _damaged(subject, "the length of its header is wrong.")
    try:
        value = json.loads(data[PREFIX_BYTES:position].decode(), object_pairs_hook=without_repeats)
    except (ValueError, RecursionError):
        raise _damaged(subject, "its header is not valid JSON.") from None

    arrays: list[np.ndarray] = []
    header = Field(value, "header", subject, arrays)
    for listed in header["arrays"].items():
        array, size = _array(listed, memoryview(data)[position:end])
        arrays.append(array)
        position += size + -size % _ALIGNMENT
    header["arrays"].require(position == end, "does not account for every byte")
    return header


def _array(listed: Field, rest: memoryview) -> tuple[np.ndarray, int]:
    """The array at the start of `rest`, and the bytes that it takes there."""
    layout = np.dtype(_LAYOUTS[listed["type"].choice(_LAYOUTS)])
    if not listed.has("zstd"):
        array = np.frombuffer(rest, layout, listed["length"].integer(0, len(rest) // layout.itemsize))
        return array, array.nbytes
    listed.require(layout.kind != "f", "is compressed, though it holds floats")
    length = listed["length"].integer(1, len(rest) * compression.MOST_EXPANSION // layout.itemsize)
    size = listed["zstd"].integer(1, len(rest))
    expanded = compression.expand(rest[:size], listed["delta"].flag(), layout, length)
    if expanded is None:
        raise listed.fault("does not expand to its length")
    return expanded, compression.room(expanded.nbytes, size)


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("a name is repeated")
    return members
