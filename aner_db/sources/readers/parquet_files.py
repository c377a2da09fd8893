"""A Parquet file, or a folder of them, as one stream of batches."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from aner_db.errors import InputError, quoted, warn
from aner_db.limits import Limits
from aner_db.records.ragged import offsets_of
from aner_db.sources import arrays, cells
from aner_db.sources.columns import Column
from aner_db.sources.file_sets import different_columns
from aner_db.sources.readers import int96
from aner_db.sources.readers.frames import require_distinct_names
from aner_db.sources.source import require_rows, require_size
from aner_db.sources.streams import reading

_BATCH_CELLS = 1 << 20
_BATCH_BYTES = 1 << 26
_SMALL_FILE = 1 << 22


@contextlib.contextmanager
def _opened(path: Path, int96_unit: str | None = None) -> Iterator[pq.ParquetFile]:
    with reading(path):
        path.open("rb").close()
    try:
        # Without a buffer size, Arrow reads a whole row group at once.
        with (
            pa.OSFile(os.fsencode(path)) as stream,
            pq.ParquetFile(
                stream,
                buffer_size=1 << 16,
                pre_buffer=False,
                page_checksum_verification=True,
                coerce_int96_timestamp_unit=int96_unit,
            ) as file,
        ):
            yield file
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(
            f"{quoted(path)} is not a readable Parquet file.",
            found=quoted(error),
            fix="if it was cut short or damaged, download or write it again.",
        ) from None


def signature(files: Sequence[Path]) -> list[object]:
    """Something that changes whenever one of the files does."""
    marks: list[object] = []
    for path in files:
        with reading(path):
            status = path.stat()
            marks.append((path, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino))
            if len(files) <= 16 and status.st_size <= _SMALL_FILE:  # can be rewritten within a clock tick
                marks.append(hashlib.sha256(path.read_bytes()).digest())
    return marks


def _need_microseconds(root: Path, with_int96: Sequence[Path]) -> bool:
    surveys = []
    for path in with_int96:
        with _opened(path) as fine, _opened(path, "us") as coarse:
            surveys.append(int96.survey(fine, coarse))
    if not any(survey.wraps for survey in surveys):
        return False
    if any(survey.counts_backwards for survey in surveys):
        raise InputError(
            f"the INT96 timestamps of {quoted(root)} cannot all be read rightly.",
            found="some lie outside 1677 to 2262, and some before 1970 have a negative time of day.",
            fix="write the table again, without use_deprecated_int96_timestamps.",
        )
    if any(survey.has_nanoseconds for survey in surveys):
        warn(
            f"the INT96 timestamps of {quoted(root)} are cut to microseconds.",
            found="some have nanoseconds and some lie outside the years 1677 to 2262; no type holds both.",
            fix="write them as microseconds.",
        )
    return True


@dataclass(frozen=True, eq=False)
class ParquetFiles:
    paths: Sequence[Path]
    schema: pa.Schema
    group_rows: list[list[int]]  # for each file, the size of each row group
    batch_rows: int
    int96_unit: str | None  # None for nanoseconds

    @classmethod
    def describe(
        cls,
        root: Path,
        paths: Sequence[Path],
        limits: Limits,
        *,
        as_released: bool,
        int96_unit: str | None = None,
    ) -> ParquetFiles:
        schemas, group_rows, size = [], [], 0
        with_int96 = []
        for path in paths:
            with _opened(path, int96_unit) as file:
                groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
                schemas.append(file.schema_arrow)
                group_rows.append([group.num_rows for group in groups])
                if "timestamp[ns" in str(schemas[-1].types) and int96.has_int96(file):
                    with_int96.append(path)
                size += sum(group.total_byte_size for group in groups)
            require_distinct_names(schemas[-1].names, quoted(path))
            if odd := set(schemas[0].names) ^ set(schemas[-1].names):
                raise different_columns(odd, paths[0], path)
        rows = sum(map(sum, group_rows))
        require_rows(rows and len(schemas[0]), quoted(root))
        require_size(rows, len(schemas[0]), limits, quoted(root))
        if not (as_released or int96_unit) and _need_microseconds(root, with_int96):
            return cls.describe(root, paths, limits, as_released=False, int96_unit="us")
        try:
            schema = pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(
                f"the files in {quoted(root)} disagree on the type of a column.",
                found=quoted(error),
                fix="write them with one schema.",
            ) from None
        batch_rows = min(_BATCH_CELLS // len(schema), _BATCH_BYTES * rows // max(1, size), 1 << 18)
        return cls(paths, schema, group_rows, max(batch_rows, 256), int96_unit)

    @cached_property
    def types(self) -> dict[str, pa.DataType]:
        """The schema's own ways to find a name take time in proportion to the number of columns."""
        return {field.name: field.type for field in self.schema}

    @property
    def row_count(self) -> int:
        return sum(map(sum, self.group_rows))

    def batches(
        self, names: Sequence[str], rows: np.ndarray | None = None
    ) -> Iterator[tuple[int, list[pa.Array]]]:
        """Each batch with its first row; only from row groups that hold some of the sorted `rows`."""
        stop = 0
        for path, sizes in zip(self.paths, self.group_rows, strict=True):
            bounds = stop + offsets_of(np.array(sizes, np.int64))
            stop = int(bounds[-1])
            groups = np.flatnonzero(np.diff(bounds if rows is None else np.searchsorted(rows, bounds)))
            if not len(groups):
                continue
            with _opened(path, self.int96_unit) as file:
                for group in groups.tolist():
                    start = int(bounds[group])
                    for batch in file.iter_batches(self.batch_rows, [group], list(names), use_threads=False):
                        found = dict(zip(batch.schema.names, batch.columns, strict=True))
                        yield start, [self._conformed(found[name], name) for name in names]
                        start += batch.num_rows
                    if start != bounds[group + 1]:
                        raise pa.ArrowInvalid("a row group does not have the rows that the footer states")

    def _conformed(self, array: pa.Array, name: str) -> pa.Array:
        kind = self.types[name]
        array.validate(full=True)
        return arrays.selectable(array if array.type == kind else array.cast(kind))

    def partition_columns(self, root: Path) -> dict[str, Column]:
        """The columns in folder names such as site=007. Like cells of a delimited file, they are untyped."""
        if root in self.paths:
            return {}
        found = [
            {
                unquote(name): unquote(value)
                for name, _, value in (part.partition("=") for part in parts if "=" in part)
            }
            for parts in (path.parent.relative_to(root).parts for path in self.paths)
        ]
        files = np.repeat(np.arange(len(found)), list(map(sum, self.group_rows)))
        texts = {}
        for name in dict.fromkeys(name for values in found for name in values if name not in self.types):
            values = [values.get(name, "").replace("__HIVE_DEFAULT_PARTITION__", "") for values in found]
            texts[name] = arrays.take(cells.trimmed(arrays.from_strings(values)), files)
        return cells.typed_columns(texts, cells.Spelling())
