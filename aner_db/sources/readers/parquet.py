"""Parquet sources, which are hashed in one pass and read again when a column is needed."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from aner_db.errors import InputError, quoted
from aner_db.limits import Limits
from aner_db.sources import arrays, numeric
from aner_db.sources.alignment import index_of_levels
from aner_db.sources.batched_source import GATHERED_CELLS, BatchedSource
from aner_db.sources.columns import Column
from aner_db.sources.fields import Field
from aner_db.sources.file_sets import FileSet, parquet_files
from aner_db.sources.identity import digest
from aner_db.sources.names import fold_name
from aner_db.sources.origin import Origin
from aner_db.sources.readers.frames import pandas_index
from aner_db.sources.readers.parquet_files import ParquetFiles, signature
from aner_db.sources.sampling import KeptSample
from aner_db.sources.threads import in_threads, thread_count
from aner_db.sources.values import to_column
from aner_db.system import progress


class ParquetSource(BatchedSource):
    def __init__(self, file_set: FileSet, limits: Limits, keep: Sequence[str], *, as_released: bool) -> None:
        path, paths = file_set.root, file_set.paths
        self._file_set, self._as_released = file_set, as_released
        self._root, self.signature = path, signature(paths)
        self.files = files = ParquetFiles.describe(path, paths, limits, as_released=as_released)
        hidden, ranges = pandas_index(files.schema, files.row_count)
        types = {field.name: field.type for field in files.schema if field.name not in hidden}
        self._with_nulls: set[str] = set()
        self._with_numbers: set[str] = set()
        self._sample = KeptSample(files.row_count, len(types))
        digests, columns = self._scan(list(types), set(map(fold_name, keep)))
        if signature(paths) != self.signature:
            raise self._changed()
        columns |= files.partition_columns(path) | {
            name: to_column(span, name) for name, span in ranges.items()
        }
        types |= {name: column.values.type for name, column in columns.items()}
        origin = Origin(path, {"format": "parquet", **file_set.stored()}, files=file_set)
        super().__init__(columns, limits, origin, types=types, row_count=files.row_count, digests=digests)

    def _scan(self, names: list[str], keep: set[str]) -> tuple[dict[str, bytes], dict[str, Column]]:
        hashes = {name: digest.ColumnHash() for name in names}
        kept: dict[str, list[pa.Array]] = {name: [] for name in names if fold_name(name) in keep}
        cells = self.files.row_count * len(names)
        threads = min(thread_count(cells), len(names))

        def scan(share: list[str]) -> None:
            for start, batch in self.files.batches(share):
                self._sample.offer(start, share, batch)
                for name, array in zip(share, batch, strict=True):
                    hashes[name].add_array(array)
                    if array.null_count:
                        self._with_nulls.add(name)
                    if name in kept:
                        kept[name].append(array)
                    if arrays.is_text(arrays.plain_type(array.type)) and numeric.may_hold_numbers(array):
                        self._with_numbers.add(name)
                if share[0] == names[0]:
                    bar.update(len(batch[0]))
            pa.default_memory_pool().release_unused()

        with progress(f"Reading {quoted(self._root.name, 40)}", self.files.row_count, "row") as bar:
            in_threads(scan, [names[first::threads] for first in range(threads)], cells)
        columns = {}
        for name in list(kept):
            columns[name] = Column(arrays.concatenated(kept.pop(name)))
            pa.default_memory_pool().release_unused()  # or the pieces would stay beside the whole
        return {name: state.digest() for name, state in hashes.items()}, columns

    def field(self, name: str) -> Field:
        """A column was kept only for this, and the file still has it."""
        field, column = super().field(name), self.steps(name)[0]
        if column in self.files.types:
            self._columns = {other: held for other, held in self._columns.items() if other != column}
        return field

    def sample(self, rows: np.ndarray, names: Sequence[str]) -> list[pa.Array]:
        found = self._sample.take(rows, names)
        others = [name for name in names if name not in found]
        found |= zip(others, super().sample(rows, others), strict=True)
        return [found[name] for name in names]

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_sample": KeptSample(0, 0)}

    def pandas_index(self) -> Any:
        hidden = sorted(self.files.types.keys() - self._types.keys())
        return index_of_levels([self._column(name).values for name in hidden])

    def _changed(self) -> InputError:
        return InputError(
            f"{quoted(self._root)} has changed since it was loaded.",
            fix="restore it, or load it again as a new source.",
        )

    @contextlib.contextmanager
    def _unchanged(self) -> Iterator[None]:
        if self._has_other_signature():
            self._adopt_same_table()
        yield
        if signature(self._file_set.paths) != self.signature:
            raise self._changed()

    def _has_other_signature(self) -> bool:
        if self._file_set.is_folder and not all(map(os.path.exists, self._file_set.paths)):
            return True
        return signature(self._file_set.paths) != self.signature

    def _adopt_same_table(self) -> None:
        """Files that were touched, copied or, in a folder, renamed or merged may hold the same table."""
        for list_again in (False, True)[: 1 + self._file_set.is_folder]:
            with contextlib.suppress(InputError):
                files = self._file_set
                if list_again:
                    files = replace(files, paths=tuple(parquet_files(self._root, as_released=True)))
                again = ParquetSource(files, self._limits, (), as_released=self._as_released)
                if again.sha256 == self.sha256 and again.files.schema.equals(self.files.schema):
                    self._file_set, self.files, self.signature = files, again.files, again.signature
                    return
        raise self._changed()

    def _text_columns(self) -> list[str]:
        stored = self.files.types
        return [name for name in super()._text_columns() if name in self._with_numbers or name not in stored]

    def _column_dtype(self, name: str) -> np.dtype:
        if name not in self.files.types:
            return super()._column_dtype(name)
        return numeric.exact_dtype(self._types[name], name in self._with_nulls)

    def _batches(
        self, names: Sequence[str], rows: np.ndarray | None = None
    ) -> Iterator[tuple[int, list[pa.Array]]]:
        return self.files.batches(names, rows)

    def _write_parquet(self, rows: np.ndarray, path: Path) -> None:
        schema = self.files.schema
        for name in self.column_names:
            if name not in self.files.types:  # from folder names, or a pandas range index
                schema = schema.append(pa.field(name, self._types[name])).remove_metadata()
        for index, field in enumerate(schema):
            if field.type.num_fields and re.search("list_view<|fixed_size_list<", str(field.type)):
                # Arrow cannot cast back to these from the layout that their rows are taken in.
                kind = arrays.selectable(pa.nulls(0, field.type)).type
                schema = schema if kind == field.type else schema.set(index, field.with_type(kind))
        step = max(1024, GATHERED_CELLS // 4 // len(schema))
        with path.open("wb") as file, pq.ParquetWriter(file, schema) as writer:
            for block in self.column_blocks(schema.names, rows, step):
                writer.write_table(pa.Table.from_arrays([column.values for column in block], schema=schema))
