"""Reading the files that a search for duplicates compares: named by a column, or held in it."""

from __future__ import annotations

import io
import os
import stat
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO, TypeVar

import numpy as np
import pyarrow as pa

from aner_db.data.compared import Rows, cells, row_count
from aner_db.errors import InputError, quoted
from aner_db.similarity.arrays import numbered
from aner_db.sources import Source, arrays
from aner_db.sources.streams import file_sha256
from aner_db.sources.threads import in_threads
from aner_db.system import progress

Result = TypeVar("Result")
Reader = Callable[[BinaryIO, str], Result]  # gets an open file, and what messages call it

_AT_ONCE = 16
_COSTLY = 1 << 30  # as a number of cells: always worth threads


def equal_files(parts: Sequence[Rows], name: str, root: Path | None) -> np.ndarray:
    """A code for each row, equal for files with the same bytes."""
    digests = b"".join(each_file(parts, name, root, lambda file, _: file_sha256(file)))
    return numbered(np.frombuffer(digests, np.uint8).reshape(-1, 32))[0]


def each_file(parts: Sequence[Rows], name: str, root: Path | None, read: Reader[Result]) -> list[Result]:
    results: list[Result] = []
    with progress("Reading files", row_count(parts), "file") as bar:
        for rows, values in cells(parts, name, as_typed=True):
            block = _Block(rows, name, values, Path(os.path.realpath(root or _default_root(rows.source))))

            def read_some(start: int, block: _Block = block) -> list[Result]:
                found = [block.read(at, read) for at in range(start, min(start + _AT_ONCE, len(block)))]
                bar.update(len(found))
                return found

            for found in in_threads(read_some, range(0, len(block), _AT_ONCE), _COSTLY):
                results += found
    return results


def _default_root(source: Source) -> Path:
    if source.path is None:
        return Path.cwd()
    return source.folder or (source.path if source.path.is_dir() else source.path.parent)


class _Block:
    """Cells with a path, with bytes, or with both in a struct, as Hugging Face stores images and sounds."""

    def __init__(self, rows: Rows, name: str, values: pa.Array, root: Path) -> None:
        self._rows, self._name, self._root = rows, name, root
        fields = [values]
        if pa.types.is_struct(values.type):
            named = dict(zip((field.name for field in values.type), values.flatten(), strict=True))
            fields = [arrays.plain(named[field]) for field in ("bytes", "path") if field in named]
        self._fields = [
            field for field in fields if arrays.is_text(field.type) or arrays.is_bytes(field.type)
        ]
        if not self._fields and values.null_count < len(values):
            raise InputError(
                f"{rows.source.describe(name)} holds neither paths nor bytes.",
                found=f"values of type {quoted(values.type)}.",
                fix="name a column of paths, of bytes, or of structs with the fields bytes and path.",
            )

    def __len__(self) -> int:
        return len(self._rows.ids)

    def read(self, position: int, read: Reader[Result]) -> Result:
        where = f"{self._rows.place(position)} of {self._rows.source.title}"
        given = (field[position].as_py() for field in self._fields)
        cell = next((value for value in given if value not in (None, "")), None)
        if cell is None:
            raise InputError(
                f"column {quoted(self._name)} has no file in {where}.",
                fix="fill it in, or leave such rows out with select().",
            )
        if isinstance(cell, bytes):
            return read(io.BytesIO(cell), f"the content of column {quoted(self._name)} in {where}")
        what = f"the file {quoted(cell)}, named in {where},"
        try:
            with self._inside_root(cell, what).open("rb") as file:
                return read(file, what)
        except InputError:
            raise
        except (OSError, ValueError) as error:  # a NUL in a path is a ValueError
            problem = "is missing" if isinstance(error, FileNotFoundError) else "cannot be read"
            raise InputError(
                f"{what} {problem}.",
                found=f"{getattr(error, 'strerror', None) or quoted(error)}, in the folder "
                f"{quoted(self._root)}.",
                fix="restore the file, or pass the folder that the paths start from as root= (--root).",
            ) from None

    def _inside_root(self, name: str, what: str) -> Path:
        """A table may come from anyone, and must not have just any file of this machine read."""
        if "\\" in name and not os.path.lexists(self._root / name):  # a table that was written on Windows
            name = name.replace("\\", "/")
        path = Path(os.path.realpath(self._root / name))
        if not path.is_relative_to(self._root):
            is_link = Path(os.path.normpath(self._root / name)).is_relative_to(self._root)
            raise InputError(
                f"{what} {'is behind a link that leaves' if is_link else 'is outside'} the folder "
                f"{quoted(self._root)}.",
                found=f"it leads to {quoted(path)}.",
                fix="put a copy in the folder, or pass a root= (--root) that holds all the files.",
            )
        if not stat.S_ISREG(path.stat().st_mode):
            raise InputError(f"{what} is not a regular file.", fix="name a file in each row, not a folder.")
        return path
