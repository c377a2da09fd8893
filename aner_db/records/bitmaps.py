"""Sets of rows, and a code for each row, as lines of 64 bits. Row r is bit r & 63 of word r >> 6."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

_ONE = np.uint64(1)
_FEW_CODES = 32
_BLOCK_LINES = 1 << 15


def bitmap_of_mask(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the words that are not empty, rising, and their bits."""
    packed = np.zeros(-(-len(mask) // 64) * 8, np.uint8)
    packed[: -(-len(mask) // 8)] = np.packbits(mask, bitorder="little")
    bits = packed.view("<u8").astype(np.uint64, copy=False)
    words = np.flatnonzero(bits)
    return words, bits if len(words) == len(bits) else bits[words]


def bitmap_of(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same for row IDs in any order, at a cost that does not grow with the source."""
    rows = np.sort(rows)
    starts = np.flatnonzero(np.diff(rows >> 6, prepend=-1))
    return rows[starts] >> 6, np.bitwise_or.reduceat(_ONE << (rows & 63).astype(np.uint64), starts)


def bitmap_rows(words: np.ndarray, bits: np.ndarray) -> np.ndarray:
    places = np.flatnonzero(np.unpackbits(bits.astype("<u8").view(np.uint8), bitorder="little").view(bool))
    if len(words) and words[-1] != len(words) - 1:
        places += np.repeat((words - np.arange(len(words))) * 64, np.bitwise_count(bits))
    return places


class CodeLines(NamedTuple):
    """Row `first_row + i` has `code` for each set bit i. No line crosses a word."""

    first_row: np.ndarray
    bits: np.ndarray
    code: np.ndarray


def pack_codes(rows: np.ndarray | None, codes: np.ndarray, code_count: int) -> CodeLines:
    """`codes` belong to the rising `rows`, or to all rows for None.

    Few codes get a line for each word, and many a line for each run. A lone row then has the bits 1,
    which the file compresses to nothing.
    """
    if rows is None and code_count <= _FEW_CODES:
        small = codes.astype(np.uint8)
        words, bits = zip(*(bitmap_of_mask(small == code) for code in range(code_count)), strict=True)
        line_codes = np.arange(code_count, dtype=np.int32).repeat([len(numbers) for numbers in words])
        return CodeLines(np.concatenate(words) << 6, np.concatenate(bits), line_codes)

    starts = np.ones(len(codes), bool)
    np.not_equal(codes[1:], codes[:-1], out=starts[1:])
    if rows is None:
        starts[::64] = True
    else:
        starts[1:] |= (np.diff(rows) != 1) | (rows[1:] & 63 == 0)
    first = np.flatnonzero(starts)
    lengths = np.empty(len(first), np.uint8)
    np.subtract(first[1:], first[:-1], out=lengths[:-1], casting="unsafe")
    lengths[-1] = len(codes) - first[-1]
    first_rows = first if rows is None else rows[first]
    runs = [2**length - 1 for length in range(int(lengths.max()) + 1)]
    return CodeLines(
        first_rows.astype(np.min_scalar_type(first_rows[-1])),  # narrow, as there may be a line for each row
        np.array(runs, np.min_scalar_type(runs[-1]))[lengths],
        codes if len(first) == len(codes) else codes[first],
    )


def line_for_each(rows: np.ndarray | None, count: int) -> CodeLines:
    """The lines of `count` rows that each have a number of their own."""
    first_rows = np.arange(count, dtype=np.min_scalar_type(count)) if rows is None else rows
    return CodeLines(first_rows, np.ones(count, np.uint8), np.zeros(count, np.uint8))


def unpack_codes(lines: CodeLines, rows: np.ndarray) -> np.ndarray:
    """The code of each of the rising `rows`, or -1 where the lines have none."""
    codes = np.full(rows[-1] + 65, -1, np.int32)
    first_row, bits, code = lines
    first_row = first_row.clip(0, rows[-1] + 1)  # a damaged line must not index outside
    for start in range(0, len(bits), _BLOCK_LINES):
        block = slice(start, start + _BLOCK_LINES)
        _scatter(codes, first_row[block], bits[block], code[block])
    return codes[rows]


def _scatter(codes: np.ndarray, first_row: np.ndarray, bits: np.ndarray, code: np.ndarray) -> None:
    while len(bits):
        rest = bits & (bits - _ONE)  # without the lowest set bit
        codes[first_row + np.bitwise_count((bits ^ rest) - _ONE)] = code
        left = np.flatnonzero(rest)
        first_row, bits, code = first_row[left], rest[left], code[left]
