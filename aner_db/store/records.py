"""What the store writes and reads, as plain values that need no connection."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from aner_db.store.bitmaps import bitmap_of, bitmap_of_mask, bitmap_rows


def part_name(fold: int | None, role: str) -> str:
    return role if fold is None else f"fold {fold}"


def key_value(text: str, type_code: int) -> int | bool | str:
    """A stored key or label as a Python value. The codes are those of the SQL macro `type_name`."""
    if type_code == 0 and text.removeprefix("-").isdecimal():
        return int(text)
    return text.lower() == "true" if type_code == 3 else text


@dataclass(frozen=True, eq=False)
class Selection:
    """A set of rows of one source, as a bitmap without its empty words."""

    source_sha256: str
    source_rows: int
    words: np.ndarray  # int64, rising
    bits: np.ndarray  # uint64, none of them 0

    @classmethod
    def of_mask(cls, source_sha256: str, mask: np.ndarray) -> Selection:
        return cls(source_sha256, len(mask), *bitmap_of_mask(mask))

    @classmethod
    def of_rows(cls, source_sha256: str, source_rows: int, rows: np.ndarray) -> Selection:
        """`rows` are distinct, in any order."""
        if len(rows) == source_rows:
            return cls.whole(source_sha256, source_rows)
        if len(rows) * 64 > source_rows:
            mask = np.zeros(source_rows, bool)
            mask[rows] = True
            return cls.of_mask(source_sha256, mask)
        return cls(source_sha256, source_rows, *bitmap_of(rows))

    @classmethod
    def whole(cls, source_sha256: str, source_rows: int) -> Selection:
        return cls.of_mask(source_sha256, np.ones(source_rows, bool))

    @cached_property
    def row_count(self) -> int:
        return int(np.bitwise_count(self.bits).sum())

    @property
    def is_whole(self) -> bool:
        return self.row_count == self.source_rows

    @cached_property
    def fingerprint(self) -> str:
        """SHA-256 of the source's digest, then each word's number and bits as big-endian 64-bit integers."""
        packed = np.empty((len(self.words), 2), ">u8")
        packed[:, 0], packed[:, 1] = self.words, self.bits
        digest = hashlib.sha256(bytes.fromhex(self.source_sha256))
        digest.update(packed.reshape(-1).view(np.uint8).data)
        return digest.hexdigest()

    def row_ids(self) -> np.ndarray:
        if self.is_whole:
            return np.arange(self.source_rows, dtype=np.int64)
        return bitmap_rows(self.words, self.bits)

    def without(self, subset: Selection) -> Selection:
        bits = self.bits.copy()
        bits[np.searchsorted(self.words, subset.words)] &= ~subset.bits
        return Selection(self.source_sha256, self.source_rows, self.words[bits != 0], bits[bits != 0])


@dataclass(frozen=True, eq=False)
class Annotation:
    """A label, group, id or stratum for each row of a selection, in row order, as codes into typed texts."""

    selection: Selection
    codes: np.ndarray  # int32
    texts: pa.Array  # large_string
    types: np.ndarray  # uint8

    def text_buffers(self) -> tuple[np.ndarray, np.ndarray]:
        """The offsets, from 0, and the UTF-8 bytes of `texts`."""
        _, offset_buffer, text_buffer = self.texts.buffers()
        offsets = np.frombuffer(offset_buffer, np.int64)[self.texts.offset :][: len(self.texts) + 1]
        return offsets - offsets[0], np.frombuffer(text_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]

    @cached_property
    def content_fingerprint(self) -> str:
        """Leaves the types out, so that keys read from CSV and from Parquet give the same request."""
        offsets, text = self.text_buffers()
        digest = hashlib.sha256(
            bytes.fromhex(self.selection.fingerprint) + len(self.texts).to_bytes(8, "little")
        )
        for array, layout in ((self.codes, "<i4"), (offsets, "<i8"), (text, "u1")):
            digest.update(np.ascontiguousarray(array, layout).data)
        return digest.hexdigest()

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(bytes.fromhex(self.content_fingerprint) + self.types.tobytes()).hexdigest()

    @cached_property
    def _covered_rows(self) -> np.ndarray:
        return self.selection.row_ids()

    def codes_at(self, rows: np.ndarray) -> np.ndarray:
        return self.codes.take(rows if self.selection.is_whole else np.searchsorted(self._covered_rows, rows))


@dataclass(frozen=True, eq=False)
class KeyedRows:
    """A line of `datasets`: the rows of a view and the keys that overlap checks compare."""

    selection: Selection
    groups: Annotation | None = None
    ids: Annotation | None = None
    namespace: str = ""


class Load(NamedTuple):
    """How a source was read. `path` is absolute here, and relative to the registry in it."""

    path: str | None
    read_options: dict[str, Any] | None
    label_column: str | None
    group_column: str | None
    id_column: str | None


class Part(NamedTuple):
    fold: int | None
    role: str
    selection: Selection


def parts_fingerprint(parts: Sequence[Part]) -> str:
    named = sorted((part_name(part.fold, part.role), part.selection.fingerprint) for part in parts)
    return hashlib.sha256(",".join(" ".join(pair) for pair in named).encode()).hexdigest()


@dataclass(frozen=True)
class SplitHeader:
    """The columns of `splits` that describe a request. `details` is provenance that no SQL rule reads."""

    name: str
    kind: str
    request: str
    fingerprint: str
    group_aware: bool
    seed: int | None
    validation: float
    test: float
    fold_count: int | None
    algorithm: str
    extends: str | None
    details: dict[str, Any]


@dataclass(frozen=True, eq=False)
class SplitContents:
    eligible: KeyedRows
    labels: Annotation | None
    strata: Annotation | None
    parts: tuple[Part, ...]


@dataclass(frozen=True, eq=False)
class SeenRows:
    """All that a history needs to know of a view, without its data."""

    rows: KeyedRows
    role: str
    role_declared: bool
    view_name: str | None = None
    load: Load | None = None


class Metric(NamedTuple):
    name: str
    logged_at: datetime
    value: str  # JSON


@dataclass(frozen=True, eq=False)
class UseRecord:
    """A use. Its `uid` stays the same in every history and registry that it is copied to."""

    uid: str
    purpose: str
    seen: SeenRows
    recorded_at: datetime
    key: str | None = None
    inherited_from: str | None = None
    metrics: tuple[Metric, ...] = ()


@dataclass(frozen=True, eq=False)
class HistoryRecord:
    uid: str
    name: str
    uses: tuple[UseRecord, ...]
