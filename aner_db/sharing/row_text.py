"""A set of rows as text: ranges of row IDs or a bitmap, whichever is shorter.

Neither is compressed, as a compressor's output may change with its version.
"""

from __future__ import annotations

import base64
import re
from typing import Any

import numpy as np

from aner_db.history.container import Field
from aner_db.limits import Limits
from aner_db.records.bitmaps import bitmap_rows
from aner_db.records.rows import RowSet

_ONE, _TOP, _ALL = np.uint64(1), np.uint64(63), np.uint64(2**64 - 1)
_RANGE = re.compile(r"([0-9]{1,15})(?:-([0-9]{1,15}))?")


def write_rows(rows: RowSet) -> dict[str, Any]:
    return {"count": rows.row_count, "fingerprint": rows.fingerprint, **_spelled(rows)}


def _spelled(rows: RowSet) -> dict[str, str]:
    words, bits = rows.words, rows.bits
    follows = np.diff(words) == 1
    before, after = bits << _ONE, bits >> _ONE
    before[1:] |= (bits[:-1] >> _TOP) * follows
    after[:-1] |= (bits[1:] << _TOP) * follows
    firsts, lasts, bitmap_length = bits & ~before, bits & ~after, (int(words[-1]) + 1) * 32 // 3
    if int(np.bitwise_count(firsts).sum()) * len(str(words[-1] * 64)) < bitmap_length:
        pairs = zip(bitmap_rows(words, firsts).tolist(), bitmap_rows(words, lasts).tolist(), strict=True)
        ranges = ",".join(str(first) if first == last else f"{first}-{last}" for first, last in pairs)
        if len(ranges) <= bitmap_length:
            return {"ranges": ranges}
    dense = np.zeros(words[-1] + 1, "<u8")
    dense[words] = bits
    return {"bitmap": base64.b64encode(dense.tobytes().rstrip(b"\0")).decode()}


class RowParser:
    """Reads the row sets of one folder, and bounds the memory that they take together."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._words = 0
        self._read: dict[tuple[str, int, str, str], RowSet] = {}

    def rows(self, entry: Field, sha256: str, source_rows: int) -> RowSet:
        form = "ranges" if entry.has("ranges") else "bitmap"
        key = (sha256, source_rows, form, entry[form].any_text())
        if key not in self._read:
            words, bits = self._of_ranges(entry[form]) if form == "ranges" else self._of_bitmap(entry[form])
            entry.require(len(words), "has no rows")
            end = int(words[-1]) * 64 + int(bits[-1]).bit_length()
            entry.require(end <= source_rows, "has rows past the end of its source")
            self._read[key] = RowSet(sha256, source_rows, words, bits)
        return self._read[key]

    def _take(self, words: int) -> None:
        self._words += words
        self._limits.require("tensor_elements", self._words * 64, "the size of the published sets of rows")

    def _of_bitmap(self, field: Field) -> tuple[np.ndarray, np.ndarray]:
        try:
            data = base64.b64decode(field.value, validate=True)
        except ValueError:
            raise field.fault("is not Base64") from None
        bits = np.frombuffer(data + bytes(-len(data) % 8), "<u8").astype(np.uint64, copy=False)
        words = np.flatnonzero(bits)
        self._take(len(words))
        return words, bits[words]

    def _of_ranges(self, field: Field) -> tuple[np.ndarray, np.ndarray]:
        def ends(text: str) -> tuple[int, int]:
            if (found := _RANGE.fullmatch(text)) is None:
                raise field.fault("is not a list of ranges")
            return int(found[1]), int(found[2] or found[1])

        firsts, lasts = np.fromiter(map(ends, field.value.split(",")), np.dtype((np.int64, 2))).T
        field.require((firsts <= lasts).all() and (firsts[1:] > lasts[:-1]).all(), "does not rise")
        counts = (lasts >> 6) - (firsts >> 6) + 1
        self._take(int(counts.sum()) - int(np.count_nonzero(firsts[1:] >> 6 == lasts[:-1] >> 6)))
        starts = counts.cumsum() - counts
        words = np.repeat((firsts >> 6) - starts, counts) + np.arange(counts.sum())
        bits = np.full(len(words), _ALL)
        bits[starts] &= _ALL << (firsts & 63).astype(np.uint64)
        bits[starts + counts - 1] &= _ALL >> (63 - (lasts & 63)).astype(np.uint64)
        distinct = np.flatnonzero(np.diff(words, prepend=-1))
        return words[distinct], np.bitwise_or.reduceat(bits, distinct)
