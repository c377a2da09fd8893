"""Small exact operations on integer arrays."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[Any]

BLOCK = 2**16  # rows whose temporaries fit in cache
LOW_HALF = 2**32 - 1
NEVER = 2**63 - 1  # the cost of what is not allowed


def blocks(length: int, size: int = BLOCK) -> Iterator[slice]:
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


def starts_of(lengths: Integers) -> Integers:
    """Where each run begins when runs of these lengths are laid end to end."""
    return lengths.cumsum() - lengths


def stable_order(keys: Integers) -> Integers:
    """A stable argsort of keys from 0 to 2**31 - 1."""
    if keys.itemsize <= 2:
        return keys.argsort(kind="stable")  # a radix sort
    packed = keys.astype(np.int64) << 32
    packed |= np.arange(len(keys))
    packed.sort()
    packed &= LOW_HALF
    return packed


def look_up(table: Integers, codes: Integers) -> Integers:
    """`table[codes]`, without widening all the codes to 64 bits at once."""
    found = np.empty(len(codes), table.dtype)
    for block in blocks(len(codes)):
        table.take(codes[block], out=found[block], mode="clip")  # "raise" would buffer the output
    return found


def tally(codes: Integers, code_count: int) -> Integers:
    """`bincount`, without widening all the codes to 64 bits at once."""
    counts = np.zeros(code_count, np.int64)
    for block in blocks(len(codes), max(BLOCK, code_count)):
        if code_count <= 16:  # comparing bytes is quicker than widening them
            counts += [np.count_nonzero(codes[block] == code) for code in range(code_count)]
        else:
            counts += np.bincount(codes[block], minlength=code_count)
    return counts


def compact(codes: Integers) -> tuple[Integers, Integers]:
    """The codes that occur, and the place of each given code among them."""
    code_count = int(codes.max(initial=0)) + 1
    if code_count > 4 * len(codes) + 256:
        return np.unique(codes, return_inverse=True)
    occurs = np.zeros(code_count, bool)
    occurs[codes] = True
    return np.flatnonzero(occurs), codes if occurs.all() else (occurs.cumsum() - 1).take(codes)
