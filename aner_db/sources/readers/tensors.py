"""Sources whose features are one matrix."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from aner_db.errors import InputError, counted, quoted
from aner_db.limits import Limits
from aner_db.sources import arrays
from aner_db.sources.alignment import RowLabels
from aner_db.sources.cells import Spelling
from aner_db.sources.columns import Column
from aner_db.sources.identity import digest
from aner_db.sources.numeric import to_numbers
from aner_db.sources.origin import Origin
from aner_db.sources.source import DEFAULT_LIMITS, Source, require_rows, require_size
from aner_db.sources.threads import in_threads, thread_count
from aner_db.sources.values import is_masked, to_column, to_numpy, to_vector


class TensorSource(Source):
    """Takes over `matrix`, whose columns are x0, x1, ..., and has `columns` after them."""

    def __init__(
        self, matrix: np.ndarray, columns: Mapping[str, Column], limits: Limits, origin: Origin
    ) -> None:
        self._matrix = arrays.read_only(matrix)
        self._positions = {f"x{position}": position for position in range(matrix.shape[1])}
        self._matrix_names = tuple(self._positions)
        types = dict.fromkeys(self._positions, pa.from_numpy_dtype(matrix.dtype))
        types |= {name: column.values.type for name, column in columns.items()}
        digests = dict(zip(self._positions, digest.matrix_digests(matrix), strict=True))
        super().__init__(columns, limits, origin, types=types, row_count=len(matrix), digests=digests)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        arrays.read_only(self._matrix)

    def _held_matrix(self, names: tuple[str, ...]) -> np.ndarray | None:
        return self._matrix if names == self._matrix_names else super()._held_matrix(names)

    def _column(self, name: str) -> Column:
        if name in self._columns:
            return self._columns[name]
        return Column(arrays.from_numpy(self._matrix[:, self._positions[name]]))

    def _column_dtype(self, name: str) -> np.dtype:
        return self._matrix.dtype if name in self._positions else super()._column_dtype(name)

    def _build_matrix(self, names: tuple[str, ...]) -> np.ndarray:
        if all(name in self._positions for name in names):
            return self._matrix.take(np.array([self._positions[name] for name in names], np.intp), axis=1)
        return super()._build_matrix(names)

    def _select(self, rows: np.ndarray, names: Sequence[str]) -> list[Column]:
        return [
            self._columns[name].take(rows)
            if name in self._columns
            else Column(arrays.from_numpy(self._matrix[rows, self._positions[name]]))
            for name in names
        ]


def tensor_source(
    features: Any, labels: Any = None, *, target: Any = None, limits: Limits = DEFAULT_LIMITS
) -> Source:
    given = _numbers(to_numpy(features, "features"))
    require_rows(len(given), "features")
    require_size(len(given), given.size // len(given), limits, "features")
    # The caller holds the array already, so a lowered limit is about what is made from it.
    if given.size > DEFAULT_LIMITS.tensor_elements:
        limits.require("tensor_elements", given.size, "the size of features")
    columns = {}
    for name, what, values in (("label", "labels", labels), ("target", "target", target)):
        if values is not None:
            columns[name] = to_vector(values, what)
            if len(columns[name]) != len(given):
                raise InputError(
                    f"features and {what} differ in length.",
                    found=f"{counted(len(given), 'row')} of features and {len(columns[name]):,} of {what}.",
                    fix="give one value for each row.",
                )
    if not given.size and not columns:
        raise InputError("features has no columns.")
    row_labels = RowLabels.of([("features", features), ("label", labels), ("target", target)])
    row_labels = replace(row_labels, unaligned=tuple(n for n in row_labels.unaligned if n in columns))
    return TensorSource(_copied(given), columns, limits, Origin(row_labels=row_labels))


def _numbers(given: np.ndarray) -> np.ndarray:
    if given.ndim == 0:
        raise InputError("features must be an array of rows.", found=f"{quoted(given.item())}.")
    if given.dtype.kind == "O" or is_masked(given):
        values = to_column(given.reshape(-1), "features").values
        if arrays.is_number(values.type) or pa.types.is_boolean(values.type):
            return to_numbers(values, Spelling()).reshape(given.shape)
        try:  # a frame of booleans and numbers
            if not any(isinstance(value, str | bytes) for value in given.flat):
                return given.astype(np.float64)
        except (TypeError, ValueError, OverflowError):
            pass
    if given.dtype.kind not in "biuf":
        raise InputError(
            "features must be numbers.",
            found=f"an array of dtype {given.dtype}.",
            fix="encode them as numbers, or pass a table with named columns to load().",
        )
    return given


def _copied(given: np.ndarray) -> np.ndarray:
    dtype = np.dtype(np.float64) if given.itemsize > 8 else given.dtype.newbyteorder("=")
    matrix = np.empty((len(given), given.size // len(given)), dtype)
    shaped = matrix.reshape(given.shape)
    step = -(-len(given) // thread_count(given.size))
    shares = [slice(start, start + step) for start in range(0, len(given), step)]
    in_threads(lambda share: np.copyto(shaped[share], given[share]), shares, given.size)
    return matrix
