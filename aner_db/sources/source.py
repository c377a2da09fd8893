"""An immutable table and its SHA-256."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from aner_db.errors import InputError, counted, listed, quoted, warn
from aner_db.limits import Limits
from aner_db.sources import arrays, nested, notices, numeric
from aner_db.sources.alignment import RowLabels, index_of_levels, report_unrelated
from aner_db.sources.cells import Spelling
from aner_db.sources.columns import Column
from aner_db.sources.fields import Field
from aner_db.sources.identity import digest
from aner_db.sources.identity.keys import Keys, keys_of, restricted
from aner_db.sources.identity.labels import classes_of
from aner_db.sources.names import fold_name, resolve
from aner_db.sources.origin import FOLDER_FORMAT, Origin
from aner_db.sources.pieces import Pieces

Result = TypeVar("Result")

DEFAULT_LIMITS = Limits()

_CACHED_MATRICES = 3
_TILE_CELLS = 1 << 17
_READ_CELLS = 1 << 22


def require_size(rows: int, columns: int, limits: Limits, what: str) -> None:
    limits.require("source_rows", rows, f"the number of rows in {what}")
    limits.require("source_columns", columns, f"the number of columns in {what}")


def require_cells(rows: int, columns: int, limits: Limits, what: str) -> None:
    """For formats that leave out empty cells, and so can make a table far larger than their file."""
    require_size(rows, columns, limits, what)
    if columns > 1000:
        limits.require("tensor_elements", rows * columns, f"the number of cells in {what}")


def require_rows(rows: int, what: str) -> None:
    if not rows:
        raise InputError(
            f"{what} has no rows.", fix="check that the data was saved or downloaded completely."
        )


class Writer(Protocol):
    @property
    def suffix(self) -> str: ...

    def write(self, rows: np.ndarray, path: Path) -> None: ...


class Source:
    """A table whose columns are in memory. Subclasses keep some of them in another form.

    Nothing changes after construction but the caches, and two threads that fill one agree.
    """

    def __init__(
        self,
        columns: Mapping[str, Column],
        limits: Limits,
        origin: Origin,
        writer: Writer | None = None,
        *,
        types: Mapping[str, pa.DataType] | None = None,
        row_count: int | None = None,
        digests: Mapping[str, bytes] | None = None,
    ) -> None:
        """`types` lists all columns, and `digests` covers those that are not in `columns`."""
        self._columns = dict(columns)
        self._limits, self._origin, self._writer = limits, origin, writer
        self._spelling = origin.spelling or Spelling()
        self._types = dict(types or {name: column.values.type for name, column in columns.items()})
        self._names = tuple(self._types)
        self._row_count = len(next(iter(columns.values()))) if row_count is None else row_count
        digests = dict(digests or {})
        digests |= digest.column_digests({name: columns[name] for name in columns if name not in digests})
        self._sha256 = digest.table_sha256(self._row_count, digests)
        self._facts: dict[tuple[str, Any], Any] = {}
        self._matrices: dict[tuple[str, ...], np.ndarray] = {}

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_facts": {}, "_matrices": {}}

    def __repr__(self) -> str:
        size = f"{counted(self._row_count, 'row')}, {counted(len(self._names), 'column')}"
        return f"<Source: {size}, sha256 {self._sha256[:8]}>"

    @property
    def sha256(self) -> str:
        return self._sha256

    @property
    def row_count(self) -> int:
        return self._row_count

    @property
    def column_names(self) -> tuple[str, ...]:
        return self._names

    @property
    def path(self) -> Path | None:
        return self._origin.path

    @property
    def folder(self) -> Path | None:
        """What the column `path` is relative to, if the rows are the files of a folder."""
        return self.path if (self._origin.options or {}).get("format") == FOLDER_FORMAT else None

    @property
    def title(self) -> str:
        """What messages call it."""
        return "the data" if self.path is None else quoted(self.path)

    @property
    def row_labels(self) -> RowLabels:
        return self._origin.row_labels

    def pandas_index(self) -> Any:
        """The index that the rows came with, or None."""
        labels = self.row_labels
        return index_of_levels(labels.levels) if labels.index is None else labels.index

    def would_change(self, folder: Path, replaced: Iterable[Path]) -> bool:
        """Whether writing to a folder, and replacing these files in it, touches the source's own."""
        return self._origin.would_change(folder, replaced)

    @property
    def read_options(self) -> dict[str, Any] | None:
        return None if self._origin.options is None else copy.deepcopy(dict(self._origin.options))

    @property
    def spelling(self) -> Spelling:
        return self._spelling

    @property
    def suffix(self) -> str:
        return self._writer.suffix if self._writer else ".parquet"

    def _remember(self, fact: str, subject: Any, find: Callable[[], Result]) -> Result:
        if (fact, subject) not in self._facts:
            self._facts.setdefault((fact, subject), find())
        return self._facts[fact, subject]

    # Columns

    def resolve(self, name: str) -> str:
        """The column that a user means by `name`."""
        if isinstance(name, str) and name in self._types:
            return name
        return resolve(name, self._names, self.title, self._option_hint)

    def resolve_path(self, name: str) -> str:
        """Like `resolve`, but also for a field inside a column, as in "meta.user_id"."""
        return ".".join(self.steps(name))

    def steps(self, name: str) -> tuple[str, ...]:
        """The column, and then the path inside it if there is one. A column of the whole name wins."""
        if isinstance(name, str) and "." in name and not self._columns_like(name):
            for start, rest in nested.cuts(name):
                columns = self._columns_like(start)
                if len(columns) == 1 and nested.may_have_fields(self._types[columns[0]]):
                    return columns[0], rest
        return (self.resolve(name),)

    def _columns_like(self, name: str) -> list[str]:
        return [name] if name in self._types else [n for n in self._names if fold_name(n) == fold_name(name)]

    def may_name(self, name: str) -> bool:
        """Whether it is a column, or starts with one as a path does."""
        return any(map(self._columns_like, [name, *(start for start, _ in nested.cuts(name[:1000]))]))

    def field(self, name: str) -> Field:
        """The cells of a column or path, as keys and labels see them."""
        first, *rest = self.steps(name)
        column = self._column(first)
        if rest:
            column = nested.field_of(column, rest[0], self.describe(first))
        is_from_sheet = (self._origin.options or {}).get("format") == "xlsx"
        column = self._spelling.without_declared(column)
        return Field(column, self.describe(".".join([first, *rest])), self.place, is_from_sheet)

    def place(self, row: int) -> str:
        return self._origin.place(row)

    def describe(self, column: str) -> str:
        return (f"in {self.title}, " if self.path else "") + f"column {quoted(column)}"

    def _option_hint(self, name: str) -> str | None:
        def first_rows() -> list[dict[str, Any]]:
            return self.table(np.arange(min(20, self._row_count))).to_pylist()

        return notices.option_hint(name, self._names, self._origin, first_rows)

    def _whole_columns(self, names: Sequence[str]) -> list[Column]:
        return [self._column(name) for name in names]

    def _column(self, name: str) -> Column:
        return self._columns[name]

    def each_column(self, names: Sequence[str]) -> Iterator[tuple[str, Column]]:
        """A few at a time, since opening a wide file for each would take quadratic time."""
        step = max(1, _READ_CELLS // self._row_count)
        for start in range(0, len(names), step):
            some = names[start : start + step]
            yield from zip(
                some, self._whole_columns(some) if step > 1 else [self._column(some[0])], strict=True
            )

    def _select(self, rows: np.ndarray, names: Sequence[str]) -> list[Column]:
        return [self._columns[name].take(rows) for name in names]

    def column_blocks(
        self, names: Sequence[str], rows: np.ndarray, block_rows: int
    ) -> Iterator[list[Column]]:
        """The named columns, for consecutive slices of `rows`."""
        for start in range(0, len(rows), block_rows):
            yield self._select(rows[start : start + block_rows], names)

    def table(self, rows: np.ndarray | None = None, columns: Iterable[str] | None = None) -> pa.Table:
        names = self._names if columns is None else [self.resolve(name) for name in columns]
        chosen = (
            self._whole_columns(names) if rows is None else self._select(np.asarray(rows, np.int64), names)
        )
        values = [column.values for column in chosen]
        return pa.Table.from_arrays(values, names=list(names), metadata=self._origin.metadata)

    def sample(self, rows: np.ndarray, names: Sequence[str]) -> list[pa.Array]:
        """The values in some rising rows. A lazy reader has kept those of `sampling.sample_rows`."""
        return [column.values for column in self._select(rows, names)] if names else []

    def objects(self, column: str, rows: np.ndarray) -> list[Any]:
        """The cells as Python values. Unlike `table`, it does not turn a mix of types into text."""
        return self._select(np.asarray(rows, np.int64), [self.resolve(column)])[0].objects()

    def is_mixed(self, column: str) -> bool:
        name = self.resolve(column)
        return name in self._columns and self._columns[name].is_mixed

    def is_untyped(self, column: str) -> bool:
        name = self.resolve(column)
        return name in self._columns and self._columns[name].untyped

    def keys(self, column: str, rows: np.ndarray | None = None) -> Keys:
        """The key of each row, or of each of `rows`, whatever the others hold."""
        return self._coded(keys_of, "key", self.resolve_path(column), rows)

    def classes(self, column: str, rows: np.ndarray | None = None) -> Keys:
        return self._coded(classes_of, "label", self.resolve(column), rows)

    def _coded(
        self, code: Callable[[Column, str], Keys], noun: str, name: str, rows: np.ndarray | None
    ) -> Keys:
        what = self.describe(name)
        if rows is None:
            return self._remember(noun, name, lambda: code(self.field(name).column, what))
        coded = code(restricted(self.field(name).column, rows, what, noun), what)
        return Keys(coded.codes[rows], coded.texts, coded.types)

    # Numbers

    def numbers(self, column: str) -> np.ndarray:
        name = self.resolve(column)
        self.require_numeric([name])
        values = numeric.to_numbers(self._column(name).values, self._spelling)
        return arrays.read_only(values.astype(np.float64, copy=False).view())

    def is_float(self, column: str) -> bool:
        name = self.resolve(column)
        kind = arrays.plain_type(self._types[name])
        if not (pa.types.is_floating(kind) or pa.types.is_decimal(kind)):
            return False
        values = self.numbers(name)
        return bool(((np.floor(values) < values) | np.isinf(values)).any())

    def _text_columns(self) -> list[str]:
        return [name for name, kind in self._types.items() if arrays.is_text(arrays.plain_type(kind))]

    def _find_strays(self, names: Sequence[str]) -> Iterator[tuple[str, numeric.Stray | None]]:
        for name, column in self.each_column(names):
            yield name, numeric.find_stray(Pieces.of(column.values), self._spelling, column.is_json)

    def _stray(self, name: str) -> numeric.Stray | None:
        return self._remember("stray", name, lambda: dict(self._find_strays([name]))[name])

    def _stray_message(self, skip: Collection[str | None]) -> tuple[str, str, str] | None:
        names = [name for name in self._text_columns() if name not in skip]
        for name, found in self._find_strays([name for name in names if ("stray", name) not in self._facts]):
            self._facts["stray", name] = found
        strays = [(name, stray) for name in names if (stray := self._stray(name))]
        if not strays:
            return None
        return notices.stray_message(strays, self._remedy(*strays[0]), self._origin)

    def _remedy(self, name: str, stray: numeric.Stray) -> str:
        takes_missing = self._origin.spelling is not None
        return stray.remedy(takes_missing, takes_missing and self.is_untyped(name))

    def warn_of_columns(
        self, set_aside: Collection[str | None], target: str | None, *, default_features: bool
    ) -> None:
        """Warn of what may be misread, in all but the label, the keys and the excluded columns."""
        if odd := [name for name in self.row_labels.unaligned if name not in set_aside or name == target]:
            report_unrelated(listed(odd), "the other columns", None)
        if default_features:
            if message := self._stray_message(set_aside):
                warn(message[0], found=message[1], fix=message[2])
            notices.warn_of_row_names(self._types, set_aside)
        mixed = [name for name in self._columns if name not in set_aside and self.is_mixed(name)]
        if mixed := [name for name in mixed if not (default_features and self._stray(name))]:
            notices.warn_of_mixed_types(mixed, self._columns[mixed[0]], self._origin)

    def default_features(self, skip: Collection[str | None]) -> tuple[str, ...]:
        skip = set(skip)
        if message := self._stray_message(skip):
            raise InputError(message[0], found=message[1], fix=message[2])
        return tuple(
            name for name, kind in self._types.items() if name not in skip and numeric.is_numeric(kind)
        )

    def require_numeric(self, names: Iterable[str]) -> None:
        """Text passes if every cell spells a number, as zero-padded codes do."""
        others = [name for name in map(self.resolve, names) if not numeric.is_numeric(self._types[name])]
        for name, column in self.each_column(others):
            kind = arrays.plain_type(self._types[name])
            if pa.types.is_null(kind):
                continue
            headline = f"column {quoted(name)} is not numeric."
            if not arrays.is_text(kind):
                raise InputError(
                    headline, found=f"values of type {kind}.", fix="convert it, or name another."
                )
            if word := numeric.first_word(arrays.plain(column.values), self._spelling):
                stray = self._stray(name)
                fix = self._remedy(name, stray) if stray else "encode its values as numbers"
                word = stray or word
                found = f"{quoted(word.value)} in {self._origin.place(word.row)}."
                raise InputError(headline, found=found, fix=f"{fix}, or name another column.")

    def _column_dtype(self, name: str) -> np.dtype:
        return numeric.compact_dtype(self._column(name).values)

    def _dtype(self, names: tuple[str, ...]) -> np.dtype:
        def find() -> np.dtype:
            self.require_numeric(names)
            return np.result_type(*{self._column_dtype(name) for name in names} or {np.dtype(np.float64)})

        return self._remember("dtype", names, find)

    def _fill(self, out: np.ndarray, columns: Sequence[Column]) -> np.ndarray:
        vectors = [numeric.to_numbers(column.values, self._spelling) for column in columns]
        step = max(_TILE_CELLS // max(1, len(vectors)), 2048)  # strided writes are fast inside the cache
        for start in range(0, len(out), step):
            tile = out[start : start + step]
            for position, vector in enumerate(vectors):
                tile[:, position] = vector[start : start + step]
        return out

    def _build_matrix(self, names: tuple[str, ...]) -> np.ndarray:
        out = np.empty((self._row_count, len(names)), self._dtype(names))
        return self._fill(out, self._whole_columns(names))

    def _require_elements(self, rows: int, names: Sequence[str]) -> None:
        what = f"a feature matrix of {counted(rows, 'row')} and {counted(len(names), 'column')}"
        self._limits.require("tensor_elements", rows * len(names), what)

    def _held_matrix(self, names: tuple[str, ...]) -> np.ndarray | None:
        return self._matrices.get(names)

    def matrix(self, names: Sequence[str]) -> np.ndarray:
        names = tuple(names)
        self._require_elements(self._row_count, names)
        matrix = self._held_matrix(names)
        if matrix is None:
            matrix = arrays.read_only(self._build_matrix(names))
            self._matrices = dict([*self._matrices.items(), (names, matrix)][-_CACHED_MATRICES:])
        return matrix

    def take(self, names: Sequence[str], rows: np.ndarray) -> np.ndarray:
        """A new array with some rows of `matrix(names)`."""
        names = tuple(names)
        if len(rows) * len(names) > self._limits.tensor_elements:
            self._require_elements(len(rows), names)
        matrix = self._held_matrix(names)
        if matrix is None and self._row_count * len(names) <= self._limits.tensor_elements:
            matrix = self.matrix(names)
        if matrix is not None:
            return matrix.take(rows, axis=0)
        out = np.empty((len(rows), len(names)), self._dtype(names))
        return self._fill(out, self._select(np.asarray(rows, np.int64), names))

    def blocks(self, names: Sequence[str], rows: np.ndarray, block_rows: int) -> Iterator[np.ndarray]:
        names, rows = tuple(names), np.asarray(rows, np.int64)
        matrix = self._held_matrix(names)
        if matrix is not None:
            for start in range(0, len(rows), block_rows):
                yield matrix.take(rows[start : start + block_rows], axis=0)
            return
        dtype = self._dtype(names)
        for index, columns in enumerate(self.column_blocks(names, rows, block_rows)):
            count = min(block_rows, len(rows) - index * block_rows)
            yield self._fill(np.empty((count, len(names)), dtype), columns)

    # Export

    def write(self, rows: np.ndarray, path: Path) -> None:
        """Write these rows in the source's format, whatever `path` is called."""
        rows = np.asarray(rows, np.int64)
        if self._writer:
            self._writer.write(rows, Path(path))
            return
        try:
            self._write_parquet(rows, Path(path))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise InputError(
                "a column cannot be written as Parquet.",
                found=quoted(error),
                fix="cast it to numbers or text.",
            ) from None

    def _write_parquet(self, rows: np.ndarray, path: Path) -> None:
        import pyarrow.parquet as pq

        if mixed := [name for name, column in self._columns.items() if column.is_mixed]:
            warn(
                "Parquet cannot hold several types in one column, so such values are exported as text.",
                found=f"{listed(mixed)}.",
                fix="give each column one type.",
            )
        step = max(1024, (1 << 23) // len(self._names))
        with path.open("wb") as file, pq.ParquetWriter(file, self.table(rows[:0]).schema) as writer:
            for start in range(0, len(rows), step):
                writer.write_table(self.table(rows[start : start + step]))
