"""Lays an annotation out as the columns of `annotation_values` and `annotation_rows`."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from aner_db.records.bitmaps import pack_codes, pack_numbers
from aner_db.records.keys import Annotation
from aner_db.store.session import arrow_array

Columns = dict[str, np.ndarray | pa.Array]

_FEW_TEXTS = 1_000  # not worth importing pyarrow.compute for
_BLOCK_TEXTS = 1 << 16


def value_columns(annotation: Annotation) -> Columns:
    """DuckDB stores an integer several times as fast as its text."""
    count, numbers = len(annotation.texts), plain_integers(annotation)
    return {
        "code": np.arange(count, dtype=np.int32),
        "text": annotation.texts if numbers is None else pa.nulls(count),
        "type": annotation.types,
        "number": pa.nulls(count) if numbers is None else numbers,
    }


def plain_integers(annotation: Annotation) -> np.ndarray | None:
    """The integers that give exactly its texts back, if all have one. "007" and "+7" have none."""
    if annotation.integers is not None:
        return annotation.integers.astype(np.int64, copy=False)
    texts = annotation.texts
    numbers = np.empty(len(texts), np.int64)
    try:
        if len(texts) <= _FEW_TEXTS:
            spelled = texts.to_pylist()
            numbers[:] = list(map(int, spelled))
            return numbers if list(map(str, numbers.tolist())) == spelled else None
        for start in range(0, len(texts), _BLOCK_TEXTS):
            block = texts[start : start + _BLOCK_TEXTS]
            parsed = block.cast(pa.int64())
            if not parsed.cast(block.type).equals(block):
                return None
            numbers[start : start + len(block)] = np.frombuffer(parsed.buffers()[1], np.int64, len(block))
    except (ValueError, OverflowError):
        return None
    return numbers


def row_columns(annotation: Annotation) -> Columns:
    words, bits = annotation.row_set.words, annotation.row_set.bits
    if annotation.numbers is None:
        lines = pack_codes(words, bits, annotation.codes, len(annotation.texts))
    else:
        lines = pack_numbers(words, bits, annotation.numbers)

    def lists(entries: np.ndarray | None) -> pa.Array:
        if entries is None:
            return pa.nulls(len(lines.code))
        return pa.FixedSizeListArray.from_arrays(arrow_array(entries), 64)

    return {**lines._asdict(), "codes": lists(lines.codes), "numbers": lists(lines.numbers)}
