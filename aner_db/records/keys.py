"""Labels and keys for sets of rows."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from aner_db.records.rows import RowSet


def key_value(text: str, type_code: int) -> int | bool | str:
    """A stored key or label as a Python value. The codes are those of the SQL macro `type_name`."""
    if type_code == 0 and text.removeprefix("-").isdecimal():
        return int(text)
    return text.lower() == "true" if type_code == 3 else text


@dataclass(frozen=True, eq=False)
class Annotation:
    """A label, group, id or stratum for each row of a selection, in row order, as codes into typed texts."""

    selection: RowSet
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
class KeyedSet:
    """A line of `datasets`: the rows of a view and the keys that overlap checks compare."""

    selection: RowSet
    groups: Annotation | None = None
    ids: Annotation | None = None
    namespace: str = ""
