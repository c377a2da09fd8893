"""A Parquet file, or a folder of them, as one stream of batches."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from aner_db.errors import InputError, listed, quoted
from aner_db.limits import Limits
from aner_db.sources import arrays, cells
from aner_db.sources.columns import Column
from aner_db.sources.frames import require_distinct_names
from aner_db.sources.source import require_rows, require_size
from aner_db.sources.streams import reading

_BATCH_CELLS = 1 << 20
_BATCH_BYTES = 1 << 26
_SMALL_FILE = 1 << 22


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    with reading(path):
        path.open("rb").close()
    try:
        # Without a buffer size, Arrow reads a whole row group at once.
        with (
            pa.OSFile(os.fsencode(path)) as stream,
            pq.ParquetFile(
                stream, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True
            ) as file,
        ):
            yield file
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(
            f"{quoted(path)} is not a readable Parquet file.",
            found=quoted(error),
            fix="if it was cut short or damaged, download or write it again.",
        ) from None


def list_files(path: Path) -> list[Path]:
    """The Parquet files under a folder, in the order of their paths, with part-2 before part-10."""
    if not path.is_dir():
        return [path]

    def fail(error: OSError) -> None:
        raise error

    files = []
    with reading(path):
        for folder, folders, names in os.walk(path, onerror=fail, followlinks=True):
            if "_delta_log" in folders:
                raise InputError(
                    f"{quoted(folder)} is a Delta table, whose files may hold deleted rows.",
                    fix="read it with deltalake or polars, and load the frame.",
                )
            folders[:] = [name for name in folders if name[0] not in "._" or "=" in name]
            files += [
                Path(folder, name)
                for name in names
                if name[0] not in "._" and _is_parquet(Path(folder, name))
            ]
    if not files:
        raise InputError(
            f"the folder {quoted(path)} holds no Parquet files.",
            fix="name a file in it. For a folder of IDX files, use mnist().",
        )
    return sorted(files, key=lambda file: [(_natural(part), part) for part in file.relative_to(path).parts])


def _natural(name: str) -> list[str | int]:
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split("([0-9]+)", name))]


def _is_parquet(path: Path) -> bool:
    if path.suffix.lower() in (".parquet", ".pq", ".parq"):
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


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


@dataclass(frozen=True, eq=False)
class ParquetFiles:
    paths: list[Path]
    schema: pa.Schema
    group_rows: list[list[int]]  # for each file, the size of each row group
    batch_rows: int

    @classmethod
    def describe(cls, root: Path, paths: list[Path], limits: Limits) -> ParquetFiles:
        schemas, group_rows, size = [], [], 0
        for path in paths:
            with _opened(path) as file:
                groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
                schemas.append(file.schema_arrow)
                group_rows.append([group.num_rows for group in groups])
                size += sum(group.total_byte_size for group in groups)
            require_distinct_names(schemas[-1].names, quoted(path))
            if odd := set(schemas[0].names) ^ set(schemas[-1].names):
                raise InputError(
                    f"the files in {quoted(root)} have different columns.",
                    found=f"{listed(sorted(odd))} in only one of {quoted(paths[0])} and {quoted(path)}.",
                    fix="keep one table in the folder, or name a single file.",
                )
        rows = sum(map(sum, group_rows))
        require_rows(rows and len(schemas[0]), quoted(root))
        require_size(rows, len(schemas[0]), limits, quoted(root))
        try:
            schema = pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException as error:
            raise InputError(
                f"the files in {quoted(root)} disagree on the type of a column.",
                found=quoted(error),
                fix="write them with one schema.",
            ) from None
        batch_rows = min(_BATCH_CELLS // len(schema), _BATCH_BYTES * rows // max(1, size), 1 << 18)
        return cls(paths, schema, group_rows, max(batch_rows, 256))

    @property
    def row_count(self) -> int:
        return sum(map(sum, self.group_rows))

    def batches(
        self, names: Sequence[str], rows: np.ndarray | None = None
    ) -> Iterator[tuple[int, list[pa.Array]]]:
        """Each batch with its first row; only from row groups that hold some of the sorted `rows`."""
        stop = 0
        for path, sizes in zip(self.paths, self.group_rows, strict=True):
            bounds = stop + arrays.offsets_of(np.array(sizes, np.int64))
            stop = int(bounds[-1])
            groups = np.flatnonzero(np.diff(bounds if rows is None else np.searchsorted(rows, bounds)))
            if not len(groups):
                continue
            with _opened(path) as file:
                for group in groups.tolist():
                    start = int(bounds[group])
                    for batch in file.iter_batches(self.batch_rows, [group], list(names), use_threads=False):
                        yield start, [self._conformed(batch.column(name), name) for name in names]
                        start += batch.num_rows
                    if start != bounds[group + 1]:
                        raise pa.ArrowInvalid("a row group does not have the rows that the footer states")

    def _conformed(self, array: pa.Array, name: str) -> pa.Array:
        kind = self.schema.field(name).type
        array.validate(full=True)
        return arrays.selectable(array if array.type == kind else array.cast(kind))

    def partition_columns(self, root: Path) -> dict[str, Column]:
        """The columns in folder names such as site=007. Like cells of a delimited file, they are untyped."""
        if not root.is_dir():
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
        for name in dict.fromkeys(
            name for values in found for name in values if name not in self.schema.names
        ):
            values = [values.get(name, "").replace("__HIVE_DEFAULT_PARTITION__", "") for values in found]
            texts[name] = arrays.take(cells.trimmed(arrays.from_strings(values)), files)
        return cells.typed_columns(texts, cells.Spelling())
