"""A private temporary file for the arrays of a source that is too large to hold."""

from __future__ import annotations

import mmap
import os
import threading
import weakref
from typing import IO, Any

import numpy as np
import pyarrow as pa

from aner_db.errors import warn

HELD_BYTES = 1 << 27  # a source of at most this size never touches the disk
SPARE_BYTES = 1 << 30  # of the disk, since the registry and the export may need it too

_MAPPED_AT_ONCE = 1 << 21  # the most that the system maps around a byte that is read


class Piece:
    """An array, in memory or in a spill."""

    __slots__ = ("__weakref__", "array", "length", "nbytes", "null_count", "span", "spill", "type")

    def __init__(self, array: pa.Array, spill: Spill | None = None) -> None:
        self.array: pa.Array | None = array
        self.length, self.null_count, self.type = len(array), array.null_count, array.type
        self.nbytes = array.get_total_buffer_size()
        self.spill, self.span = spill, (0, 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return (Piece, (self.read(),)) if self.spill is None else (self.spill.store, (self.read(),))

    def read(self) -> pa.Array:
        if self.array is not None:
            return self.array
        assert self.spill is not None
        return pa.ipc.read_record_batch(self.spill.mapped(*self.span), pa.schema([("", self.type)])).column(0)


class Spill:
    """Holds its pieces in memory until they are too many, and from then on in a file.

    The file has no name, so nothing else can change it, and it goes with the process however that ends.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: list[weakref.ref[Piece]] = []
        self._stored_bytes = 0
        self._file: IO[bytes] | None = None
        self._map: mmap.mmap | None = None
        self._failure: str | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Spill, ()  # each piece brings its own array

    @property
    def has_overflowed(self) -> bool:
        return self._stored_bytes > HELD_BYTES

    def store(self, array: pa.Array) -> Piece:
        piece = Piece(array, self)
        with self._lock:
            self._stored_bytes += piece.nbytes
            self._held.append(weakref.ref(piece))
            while self.has_overflowed and self._held:
                if (held := self._held.pop()()) and not self._failure:
                    self._move_to_file(held)
        return piece

    def warn_of_failure(self) -> None:
        if self._failure:
            warn(
                "this large table is held in memory, since its temporary file cannot be written.",
                found=f"{self._failure}.",
                fix="set TMPDIR to a folder with room for several times the file.",
            )

    def _move_to_file(self, piece: Piece) -> None:
        try:
            piece.span = self._append(pa.RecordBatch.from_arrays([piece.array], [""]).serialize())
            piece.array = None
        except pa.ArrowInvalid:  # nested more deeply than Arrow writes, so it stays in memory
            pass
        except OSError as error:
            self._failure = error.strerror or str(error)

    def _append(self, data: pa.Buffer) -> tuple[int, int]:
        import shutil
        import tempfile

        if shutil.disk_usage(tempfile.gettempdir()).free < SPARE_BYTES + len(data):
            raise OSError("the temporary folder is nearly full")
        if self._file is None:
            self._file = tempfile.TemporaryFile(buffering=0, prefix="aner-db-")  # noqa: SIM115
            weakref.finalize(self, self._file.close).atexit = False
        start, rest = self._file.seek(0, os.SEEK_END), memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) :]
        return start, len(data)

    def mapped(self, start: int, size: int) -> pa.Buffer:
        """Only the pages that are read take memory, and only while the buffer is in use."""
        assert self._file is not None
        whole = self._map
        if whole is None or len(whole) < start + size:
            whole = self._map = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        data = np.frombuffer(whole, np.uint8, size, start)
        if hasattr(mmap, "MADV_DONTNEED"):  # Windows takes idle pages back by itself
            low, high = start - start % _MAPPED_AT_ONCE, start + size + -(start + size) % _MAPPED_AT_ONCE
            weakref.finalize(data, whole.madvise, mmap.MADV_DONTNEED, low, high - low).atexit = False
        return pa.py_buffer(data)
