"""Long arrays of integers in fewer bytes, as docs/formats.md states."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa

MOST_EXPANSION = 256  # of an array, so that a small file cannot claim much memory

_LEAST_BYTES = 4096
_SAMPLE = 1 << 16


class Compressed(NamedTuple):
    """With `is_delta`, each number is stored as its difference from the one before."""

    data: bytes
    is_delta: bool


def room(array_bytes: int, compressed_bytes: int) -> int:
    """The bytes that a compressed array takes. Zeros fill what it leaves."""
    return max(compressed_bytes, -(-array_bytes // MOST_EXPANSION))


def compress(array: np.ndarray) -> Compressed | None:
    """None where it would gain little: for floats, and for short or random arrays."""
    if array.dtype.kind == "f" or array.nbytes < _LEAST_BYTES:
        return None
    sample = array[len(array) // 2 :][:_SAMPLE]
    is_delta = array.itemsize > 1 and len(_frame(sample, True)) < len(_frame(sample, False))
    data = _frame(array, is_delta)
    return Compressed(data, is_delta) if len(data) < array.nbytes else None


def _frame(array: np.ndarray, is_delta: bool) -> bytes:
    if is_delta:
        array = np.diff(array, prepend=array.dtype.type(0)).astype(array.dtype, copy=False)
    # The high bytes of small numbers are alike, and compress far better side by side.
    planes = np.ascontiguousarray(array.view(np.uint8).reshape(-1, array.itemsize).T)
    return pa.Codec("zstd", 1).compress(planes.reshape(-1).data, asbytes=True)


def expand(data: memoryview, is_delta: bool, layout: np.dtype, length: int) -> np.ndarray | None:
    """A read-only array, or None if the data does not give exactly that many numbers."""
    try:
        planes = pa.Codec("zstd").decompress(data, length * layout.itemsize)
    except (OSError, pa.ArrowException):
        return None
    by_number = np.frombuffer(planes, np.uint8).reshape(layout.itemsize, length).T
    array = np.ascontiguousarray(by_number).reshape(-1).view(layout)
    if is_delta:
        array = np.cumsum(array, dtype=layout)
    array.flags.writeable = False
    return array
