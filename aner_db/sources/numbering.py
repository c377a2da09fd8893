"""Numbering distinct values in order of first appearance."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from aner_db.sources import arrays

_BLOCK_ROWS = 1 << 16


def number_integers(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The int32 code of each value, and the distinct values."""
    count = len(values)
    if count < 2 or (values[1] > values[0] and (values[1:] > values[:-1]).all()):
        return np.arange(count, dtype=np.int32), values
    low, high = int(values.min()), int(values.max())
    if high - low > 4 * count + 1024:
        codes, distinct = number_array(arrays.from_numpy(values))
        return codes, arrays.to_numpy(distinct)
    slots = np.subtract(values, low, dtype=np.int64) if low else values
    first_rows = np.full(high - low + 1, count, np.int32)
    for start in range(0, count, _BLOCK_ROWS):
        block = slots[start : start + _BLOCK_ROWS]
        np.minimum.at(first_rows, block, np.arange(start, start + len(block), dtype=np.int32))
    first_rows = np.sort(first_rows[first_rows < count])
    if len(first_rows) == count:
        return first_rows, values
    table = np.empty(high - low + 1, np.int32)
    table[slots[first_rows]] = np.arange(len(first_rows), dtype=np.int32)
    return table[slots], values[first_rows]


def number_array(array: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """The same for an Arrow array without nulls."""
    encoded = array.dictionary_encode()
    return arrays.to_numpy(encoded.indices), encoded.dictionary
