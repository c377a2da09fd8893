"""Reading the texts, vectors or rows that a search for duplicates compares."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from aner_db.errors import InputError, counted, listed, quoted
from aner_db.records.ragged import offsets_of
from aner_db.similarity.arrays import batches, numbered
from aner_db.similarity.normal_form import Texts
from aner_db.sources import Source, arrays, numeric, row_digests
from aner_db.sources.cells import Spelling
from aner_db.sources.duplicates import cell_blocks
from aner_db.sources.identity.keys import missing_rows
from aner_db.system import progress

_BLOCK_BYTES = 1 << 20
_BLOCK_NUMBERS = 1 << 21


class Rows(NamedTuple):
    source: Source
    ids: np.ndarray  # sorted

    def place(self, position: int) -> str:
        return self.source.place(int(self.ids[position]))

    def within(self, some: slice | np.ndarray) -> Rows:
        return Rows(self.source, self.ids[some])


def row_count(parts: Sequence[Rows]) -> int:
    return sum(len(part.ids) for part in parts)


def cells(parts: Sequence[Rows], name: str, *, as_typed: bool = False) -> Iterator[tuple[Rows, pa.Array]]:
    """The rows of each block, and their cells in a column or path."""
    for part in parts:
        done = 0
        for values in cell_blocks(part.source, name, part.ids, as_typed=as_typed):
            yield part.within(slice(done, done + len(values))), values
            done += len(values)


def texts(parts: Sequence[Rows], name: str) -> Iterator[Texts]:
    """A missing cell is an empty text."""
    with progress(f"Reading {quoted(name, 40)}", row_count(parts), "row") as bar:
        for rows, values in cells(parts, name, as_typed=True):
            if values.null_count == len(values):
                values = arrays.from_strings([""] * len(values))
            if not arrays.is_text(values.type):
                raise InputError(
                    f"{rows.source.describe(name)} is not text.",
                    found=f"values of type {quoted(values.type)}.",
                    fix='name a column of text, or a path to one such as "meta.title"; to find equal values '
                    "of any type, pass a list of columns.",
                )
            if values.null_count:
                values = values.fill_null(arrays.from_strings([""])[0])
            for some in batches(arrays.byte_lengths(values) + 8, _BLOCK_BYTES):
                yield Texts(*arrays.parts(values[some]))
                bar.update(some.stop - some.start)


def is_blank(rows: Rows, name: str) -> bool:
    """Whether every text is missing or empty."""
    return all(len(missing_rows(values)) == len(values) for _, values in cells([rows], name, as_typed=True))


def equal_rows(parts: Sequence[Rows], names: Sequence[str]) -> np.ndarray:
    """A code for each row, equal for rows that are equal in these columns."""
    return numbered(np.concatenate([row_digests(source, names, ids) for source, ids in parts]))[0]


def vectors(parts: Sequence[Rows], names: Sequence[str], given: np.ndarray | None) -> np.ndarray:
    """A row of finite numbers, not all zero, for each row: from the columns `names`, or from `given`."""
    matrix, done = np.zeros((0, 0), np.float32), 0
    with progress("Reading vectors", row_count(parts), "row") as bar:
        for rows, block in (found for part in parts for found in _vector_blocks(part, names, given)):
            if len(names) == 1:
                what = rows.source.describe(names[0])
            else:
                what = f"{rows.source.title} in the columns {listed(names, 3)}" if names else "the array"
            if not done:
                matrix = np.empty((row_count(parts), block.shape[1]), block.dtype)
            _require_lengths(np.array([block.shape[1]]), matrix.shape[1], rows, what)
            _require_directions(block, rows, what)
            matrix = matrix.astype(np.result_type(matrix, block), copy=False)
            matrix[done : done + len(block)] = block
            done += len(block)
            bar.update(len(block))
    return matrix


def _vector_blocks(
    part: Rows, names: Sequence[str], given: np.ndarray | None
) -> Iterator[tuple[Rows, np.ndarray]]:
    if len(names) == 1:
        for rows, values in cells([part], names[0]):
            yield rows, _from_lists(values, rows, rows.source.describe(names[0]))
        return
    step = max(1, _BLOCK_NUMBERS // (len(names) if given is None else given.shape[1]))
    pieces = [part.within(slice(start, start + step)) for start in range(0, len(part.ids), step)]
    if given is not None:
        yield from ((rows, given[rows.ids]) for rows in pieces)
    elif any(len(part.source.steps(name)) > 1 for name in names):
        yield part, np.column_stack([_numbers_at(part, name) for name in names])
    else:
        blocks = part.source.blocks([part.source.resolve(name) for name in names], part.ids, step)
        yield from zip(pieces, blocks, strict=True)


def _numbers_at(part: Rows, name: str) -> np.ndarray:
    blocks = [_numbers(values, part.source.describe(name)) for _, values in cells([part], name)]
    return np.concatenate([np.zeros(0), *blocks])


def _from_lists(values: pa.Array, rows: Rows, what: str) -> np.ndarray:
    if values.null_count:
        raise _unfit(what, "is missing", arrays.nulls(values), rows)
    if arrays.is_text(values.type):
        values = _spelled_lists(values, rows, what)
    if not arrays.is_list(values.type):
        raise InputError(
            f"{what} holds no vectors.",
            found=f"values of type {quoted(values.type)}.",
            fix="name a column of lists of numbers, or a list of numeric columns.",
        )
    offsets = np.arange(len(values) + 1)
    while arrays.is_list(values.type):  # a matrix in each cell counts as one long vector
        lengths = arrays.to_numpy(arrays.pc.list_value_length(values)) * ~arrays.nulls(values)
        offsets, values = offsets_of(lengths)[offsets], arrays.plain(values.flatten())
    _require_lengths(np.diff(offsets), int(offsets[1]), rows, what)
    return _numbers(values, what).reshape(len(rows.ids), int(offsets[1]))


def _spelled_lists(values: pa.Array, rows: Rows, what: str) -> pa.Array:
    """A CSV file holds a vector as "[0.1, 0.2]", or without the commas if NumPy wrote it."""
    lists = []
    for position, text in enumerate(values.to_pylist()):
        try:
            lists.append(np.array(text.strip("[]() \n").replace(",", " ").split(), np.float64))
        except ValueError:
            raise InputError(
                f"{what} holds text that is no list of numbers.",
                found=f"{quoted(text, 60)} in {rows.place(position)}.",
                fix="compute a vector for each row with a model of yours, or compare it with Similar.text.",
            ) from None
    offsets = offsets_of(np.array(list(map(len, lists))))
    return pa.LargeListArray.from_arrays(arrays.from_numpy(offsets), arrays.from_numpy(np.concatenate(lists)))


def _numbers(values: pa.Array, what: str) -> np.ndarray:
    if not (numeric.is_numeric(values.type) or pa.types.is_null(values.type)):
        raise InputError(f"{what} does not hold numbers.", found=f"values of type {quoted(values.type)}.")
    return numeric.to_numbers(values, Spelling())


def _require_lengths(lengths: np.ndarray, length: int, rows: Rows, what: str) -> None:
    if len(odd := np.flatnonzero(lengths != length)):
        raise InputError(
            f"{what} has vectors of different lengths.",
            found=f"{counted(int(lengths[odd[0]]), 'number')} in {rows.place(odd[0])}, and {length:,} "
            "before it.",
            fix="compute all vectors with one model.",
        )


def _require_directions(block: np.ndarray, rows: Rows, what: str) -> None:
    if (is_unfit := ~np.isfinite(block).all(axis=1)).any():
        raise _unfit(what, "has NaN, an infinity or a missing number", is_unfit, rows)
    if (is_unfit := ~block.any(axis=1)).any():
        raise _unfit(what, "is empty or all zeros, and so has no cosine", is_unfit, rows)


def _unfit(what: str, problem: str, is_unfit: np.ndarray | np.bool_, rows: Rows) -> InputError:
    return InputError(
        f"{what} has a vector that {problem}.",
        found=f"the first is in {rows.place(int(is_unfit.argmax()))}.",
        fix="compute it again, or leave such rows out with select().",
    )
