"""What the search for duplicates reads: hashes of whole rows, and the cells of one column in blocks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from aner_db.errors import InputError
from aner_db.sources import arrays, canonical, cells, nested
from aner_db.sources.arrays import pc
from aner_db.sources.canonical import Cells
from aner_db.sources.columns import Column
from aner_db.sources.identity.hashing import hash_bytes, mix
from aner_db.sources.names import fold_name
from aner_db.sources.source import Source
from aner_db.sources.spilled_source import SpilledSource

_SEEDS = (0x243F6A8885A308D3, 0x13198A2E03707344)
_BLOCK_CELLS = 1 << 21
_BLOCK_BYTES = 1 << 23


def cell_blocks(source: Source, name: str, rows: np.ndarray, *, as_typed: bool) -> Iterator[pa.Array]:
    """The cells of a column or path at the sorted `rows`, a few megabytes at a time.

    With `as_typed`, those of a file without types are text, even if all of them spell numbers.
    """
    first, *rest = source.steps(name)
    if _is_streamed(source, first) and len(rows):
        step = _block_rows(source.table(rows[:64], [first]))
        for (column,) in source.column_blocks([first], rows, step):
            try:
                values = (nested.field_of(column, rest[0], "") if rest else column).values
            except InputError:  # this block lacks the field; the whole column shows whether all do
                break
            yield arrays.plain(values)
            rows = rows[len(values) :]
    if len(rows):
        column = source.field(name).column
        values = column.as_typed() if as_typed and column.untyped else column.values
        step = _block_rows(values)
        for start in range(0, len(rows), step):
            yield arrays.plain(arrays.take(values, rows[start : start + step]))


def _is_streamed(source: Source, name: str) -> bool:
    """Whether the column is on disk, and its values are all there is to know of its cells."""
    if isinstance(source, SpilledSource):
        return source.is_spilled_as_given(name)
    return (source.read_options or {}).get("format") == "parquet" and not source.is_untyped(name)


def _block_rows(sample: pa.Array | pa.Table) -> int:
    return min(max(_BLOCK_BYTES * len(sample) // max(1, sample.nbytes), 16), 1 << 13)


def row_digests(source: Source, columns: Iterable[str], rows: np.ndarray) -> np.ndarray:
    """128 bits for each row. The columns are taken in the order of their names."""
    names = sorted(map(source.resolve_path, columns), key=lambda name: (fold_name(name), name))
    inner = {name: source.field(name).column for name in names if len(source.steps(name)) > 1}
    rows = np.asarray(rows, np.int64)
    lanes = np.empty((2, len(rows)), np.uint64)
    lanes[0], lanes[1] = _SEEDS
    step = min(max(_BLOCK_CELLS // max(1, len(names)), 1024), 1 << 15)
    outer = [name for name in names if name not in inner]
    blocks = source.column_blocks(outer, rows, step) if outer else ([] for _ in range(0, len(rows), step))
    for index, block in enumerate(blocks):
        found = dict(zip(outer, block, strict=True))
        found |= {name: column.take(rows[index * step :][:step]) for name, column in inner.items()}
        for column in map(found.__getitem__, names):
            values = _cells(column)
            offsets = values.offsets() if len(values.payload) else None
            for lane, seed in zip(lanes[:, index * step : (index + 1) * step], _SEEDS, strict=True):
                lane += mix(values.words ^ np.uint64(seed))
                if offsets is not None:
                    lane += hash_bytes(offsets, values.payload, seed)
                mix(lane)
    return np.ascontiguousarray(lanes.T)


def _cells(column: Column) -> Cells:
    """Text that spells a number, a boolean or a missing value counts as that value.

    One stray word makes a column text in one file and not in another, and must not hide duplicates.
    """
    values = column.cells(0, len(column))
    text = arrays.plain(column.values)
    if not arrays.is_text(text.type):
        return values
    missing = arrays.nulls(cells.Spelling().without_missing(text)) & (values.words != canonical.MISSING)
    if missing.any():
        rows = np.flatnonzero(missing)
        values = values.replacing(rows, canonical.of_array(pa.nulls(len(rows))))
    rows = np.flatnonzero(arrays.matches(text, f"{cells.POINT_NUMBER}|{cells.COMMA_NUMBER}|{cells.BOOLEAN}"))
    if not len(rows):
        return values
    text = arrays.take(text, rows)
    booleans, integers = arrays.matches(text, cells.BOOLEAN), arrays.matches(text, "[+-]?[1-9][0-9]{15,999}")
    floats = ~(booleans | integers | arrays.matches(text, f"{cells.PADDED}|[+-]?[0-9]{{1000}}[0-9]*"))
    for chosen, convert in (
        (booleans, lambda some: canonical.of_array(some.cast(pa.bool_()))),
        (integers, lambda some: canonical.of_json(list(map(int, some.to_pylist())))),
        (floats, lambda some: canonical.of_array(pc.replace_substring(some, ",", ".").cast(pa.float64()))),
    ):
        if chosen.any():
            values = values.replacing(rows[chosen], convert(text.filter(arrays.from_numpy(chosen))))
    return values
