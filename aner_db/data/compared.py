"""Reading the cells that a search for duplicates compares, a block at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from aner_db.errors import InputError
from aner_db.similarity.arrays import batches, numbered
from aner_db.similarity.normal_form import Texts
from aner_db.sources import Source, arrays, nested, row_digests
from aner_db.system import progress

_BLOCK_BYTES = 1 << 19


class Rows(NamedTuple):
    source: Source
    ids: np.ndarray  # sorted


def cells(parts: Sequence[Rows], name: str, title: str) -> Iterator[tuple[Rows, pa.Array]]:
    """The rows of each block, and their cells in a column or path."""
    with progress(title, sum(len(part.ids) for part in parts), "row") as bar:
        for source, ids in parts:
            first, *rest = source.steps(name)
            for index, (column,) in enumerate(source.column_blocks([first], ids, 4096)):
                if rest:
                    column = nested.field_of(column, rest[0], source.describe(first))
                yield Rows(source, ids[index * 4096 :][:4096]), arrays.plain(column.values)
                bar.update(len(column))


def texts(parts: Sequence[Rows], name: str) -> Iterator[Texts]:
    """A missing cell is an empty text."""
    for rows, values in cells(parts, name, "Reading texts"):
        if not arrays.is_text(values.type):
            raise InputError(
                f"{rows.source.describe(name)} is not text.", found=f"values of type {values.type}."
            )
        if values.null_count:
            values = values.fill_null(arrays.from_strings([""])[0])
        for some in batches(arrays.byte_lengths(values), _BLOCK_BYTES):
            yield Texts(*arrays.parts(values[some]))


def equal_rows(parts: Sequence[Rows], names: Sequence[str]) -> np.ndarray:
    """A code for each row, equal for rows that are equal in these columns."""
    return numbered(np.concatenate([row_digests(source, names, ids) for source, ids in parts]))[0]
