"""Sets of rows, and a code for each row, as lines of 64 bits. Row r is bit r & 63 of word r >> 6."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

_ONE = np.uint64(1)
_FEW_CODES = 32
_MOST_RUNS = 8  # in a word, on average; a line costs about as much as eight entries of a list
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


def _unpacked(bits: np.ndarray) -> np.ndarray:
    return np.unpackbits(bits.astype("<u8").view(np.uint8), bitorder="little").view(bool)


def bitmap_rows(words: np.ndarray, bits: np.ndarray) -> np.ndarray:
    places = np.flatnonzero(_unpacked(bits))
    if len(words) and words[-1] != len(words) - 1:
        places += np.repeat((words - np.arange(len(words))) * 64, np.bitwise_count(bits))
    return places


class CodeLines(NamedTuple):
    """Lines of `annotation_rows`. Each is for the rows `first_row + i` of its set bits i, all in one word.

    They have its `code`, or each its entry in `codes` or `numbers`, which have 64 for each line.
    """

    first_row: np.ndarray
    bits: np.ndarray
    code: np.ndarray
    codes: np.ndarray | None = None
    numbers: np.ndarray | None = None


def pack_codes(words: np.ndarray, bits: np.ndarray, codes: np.ndarray, code_count: int) -> CodeLines:
    """`codes` belong to the rows of a bitmap.

    Few codes get a line for each word that they are in, long runs a line each, and all else is listed.
    """
    placed = _in_words(bits, codes)
    if code_count <= _FEW_CODES:
        small = placed.astype(np.uint8)
        held = np.array(
            [np.packbits(small == code, bitorder="little").view("<u8") for code in range(code_count)]
        )
        held &= bits
        line_codes, places = held.nonzero()
        return CodeLines(words[places] << 6, held[line_codes, places], line_codes.astype(np.int32))
    starts = np.ones(len(placed), bool)
    np.not_equal(placed[1:], placed[:-1], out=starts[1:])
    starts[::64] = True
    if np.count_nonzero(starts) > _MOST_RUNS * len(words):
        return CodeLines(words << 6, bits, np.zeros(len(words), np.int32), codes=placed)
    first = np.flatnonzero(starts)
    lengths, skipped = np.diff(first, append=len(placed)).astype(np.uint64), (first & 63).astype(np.uint64)
    run_bits = bits[first >> 6] >> skipped & ~np.uint64(0) >> np.uint64(64) - lengths
    first, run_bits = first[run_bits != 0], run_bits[run_bits != 0]
    return CodeLines(words[first >> 6] << 6 | first & 63, run_bits, placed[first])


def pack_numbers(words: np.ndarray, bits: np.ndarray, numbers: np.ndarray) -> CodeLines:
    return CodeLines(words << 6, bits, np.zeros(len(words), np.int32), numbers=_in_words(bits, numbers))


def _in_words(bits: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A value for each bit of these words: the next of `values` where it is set, and else 0."""
    if len(values) == 64 * len(bits):
        return values
    placed = np.zeros(64 * len(bits), values.dtype)
    placed[_unpacked(bits)] = values
    return placed


def unpack_codes(word: np.ndarray, bits: np.ndarray, code: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The code of each of the rising `rows`, or -1 where these lines, each with one code, have none."""
    codes = np.full(rows[-1] + 129, -1, np.int32)
    for start in range(0, len(bits), _BLOCK_LINES):
        block = slice(start, start + _BLOCK_LINES)
        first_row = word[block].clip(0, (rows[-1] >> 6) + 1) << 6  # a damaged line must not index outside
        _scatter(codes, first_row, bits[block], code[block])
    return codes[rows]


def _scatter(codes: np.ndarray, first_row: np.ndarray, bits: np.ndarray, code: np.ndarray) -> None:
    while len(bits):
        rest = bits & (bits - _ONE)  # without the lowest set bit
        codes[first_row + np.bitwise_count((bits ^ rest) - _ONE)] = code
        left = np.flatnonzero(rest)
        first_row, bits, code = first_row[left], rest[left], code[left]
