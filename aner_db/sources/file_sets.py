"""Which files a path, a folder, a glob or a list names, in an order that no file system changes."""

from __future__ import annotations

import os
import re
import types
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aner_db.arguments import file_path
from aner_db.errors import InputError, listed, quoted
from aner_db.sources.streams import reading

# What marks a table whose folder keeps files that are no longer part of it, and what reads such a table.
_VERSIONED_TABLES = {
    "_delta_log": ("a Delta table", "deltalake or polars"),
    ".hoodie": ("a Hudi table", "hudi or Spark"),
    "metadata/[v0-9]*.metadata.json*": ("an Iceberg table", "pyiceberg or polars"),
    "snapshot/snapshot-[0-9]*": ("a Paimon table", "pypaimon or Spark"),
}
_IDX = re.compile(r"[-.]idx\d-ubyte(\.gz)?$")
_TABLE = re.compile(r"(?i)\.(csv|tsv|jsonl|ndjson|xlsx)(\.gz)?$")


@dataclass(frozen=True)
class FileSet:
    """One file, which is then the root, or some files under a root."""

    root: Path
    paths: tuple[Path, ...]
    is_folder: bool = False  # whether the root itself was named

    @property
    def is_single(self) -> bool:
        return self.paths == (self.root,)

    def stored(self) -> dict[str, Any]:
        """The read options that find these files again, wherever the root has moved to."""
        if self.is_single:
            return {}
        names = [path.relative_to(self.root).as_posix() for path in self.paths]
        return {"files": names} | ({"folder": True} if self.is_folder else {})

    @classmethod
    def remembered(cls, root: Any, names: Iterable[str], is_folder: bool) -> FileSet:
        root = absolute_path(root)
        return cls(root, tuple(_existing(root / name) for name in names), is_folder)


def find_files(data: Any, *, as_released: bool = False) -> FileSet | None:
    """None if `data` does not name files."""
    if isinstance(data, str | os.PathLike):
        path = absolute_path(data)
        if not os.path.lexists(path) and re.search(r"[*?[]", os.fsdecode(data)):
            return _matching(path)
        if _existing(path).is_dir():
            return FileSet(path, tuple(parquet_files(path, as_released=as_released)), is_folder=True)
        return FileSet(path, (path,))
    if not isinstance(data, list | tuple | set | frozenset) or not data:
        return None
    if not all(isinstance(item, str | os.PathLike) for item in data):
        return None
    sets = [found for item in data if (found := find_files(item))]
    paths = [path for found in sets for path in found.paths]
    if isinstance(data, set | frozenset):
        paths = _in_order(paths)
    try:
        root = os.path.commonpath([found.root.parent if found.is_single else found.root for found in sets])
    except ValueError:
        raise InputError("the files are on several drives.", fix="move them to one.") from None
    return FileSet(Path(root), _distinct(paths))


def different_columns(odd: Iterable[str], one: Path | None, other: Path | None) -> InputError:
    return InputError(
        "the files have different columns.",
        found=f"{listed(sorted(odd))} in only one of {quoted(one)} and {quoted(other)}.",
        fix="name only the files of one table.",
    )


def settled(data: Any) -> Any:
    """A generator as a collection. That of `Path.glob` has the order of the file system, so is sorted."""
    if not isinstance(data, types.GeneratorType | map | filter):
        return data
    items = list(data)
    if all(isinstance(item, str | os.PathLike) for item in items):
        return _in_order(map(absolute_path, items))
    return items


def absolute_path(given: str | os.PathLike[str]) -> Path:
    name = os.fsdecode(given)
    if re.match(r"\w\w+://", name):
        raise InputError(f"{quoted(name)} is not a local file.", fix="download it first.")
    return Path(os.path.abspath(file_path(name, "the name of a file")))  # noqa: PTH100 (links keep their names)


def _existing(path: Path) -> Path:
    with reading(path):
        path.stat()
    if not (path.is_file() or path.is_dir()):
        raise InputError(f"{quoted(path)} is not a regular file.", fix="save the data to a file first.")
    return path


def _distinct(paths: Sequence[Path]) -> tuple[Path, ...]:
    if repeated := [path for path, count in Counter(map(os.path.realpath, paths)).items() if count > 1]:
        raise InputError(
            "a file is named twice, so its rows would be read twice.",
            found=f"{listed(repeated)}.",
            fix="name each file once.",
        )
    return tuple(paths)


def _matching(pattern: Path) -> FileSet:
    import glob

    # Folders that exist are taken at their word, even with a bracket in their name.
    root = next(folder for folder in pattern.parents if os.path.isdir(folder))  # noqa: PTH112 (never raises)
    rest = pattern.relative_to(root)
    names = glob.glob(str(rest), root_dir=root, recursive=True)  # noqa: PTH207 (it skips hidden names)
    wants_marked = any(part[0] in "._" for part in rest.parts)
    found = {root / name for name in names if wants_marked or not any(map(_is_marked, Path(name).parts))}
    paths = [_existing(path) for path in found if not path.is_dir()]
    paths = _in_order(paths or {path for folder in found for path in parquet_files(folder)})
    if not paths:
        raise InputError(
            f"there is no file {quoted(pattern)}, and none matches it as a pattern.", fix="check the path."
        )
    for folder in sorted({path.parent for path in paths}):
        _refuse_inside_versioned_table(folder)
    return FileSet(root, _distinct(paths))


def _is_marked(name: str) -> bool:
    """Such as _SUCCESS, _temporary and .part-0.crc, which writers leave beside the data."""
    return name[0] in "._" and "=" not in name


def parquet_files(root: Path, *, as_released: bool = False) -> list[Path]:
    """The Parquet files under a folder."""

    def fail(error: OSError) -> None:
        raise error

    files = []
    with reading(root):
        for folder, folders, names in os.walk(root, onerror=fail, followlinks=True):
            if folders and not as_released:
                _refuse_versioned_table(Path(folder))
            folders[:] = [name for name in folders if not _is_marked(name)]
            files += [
                Path(folder, name)
                for name in names
                if name[0] not in "._" and _is_parquet(Path(folder, name))
            ]
    if not as_released:
        _refuse_inside_versioned_table(root)
    if not files:
        raise InputError(
            f"the folder {quoted(root)} holds no Parquet files.",
            fix=f"name a file in it, or several with a pattern such as {quoted(Path(root.name, '*.csv'))}. "
            "For a row for each file, as of images, use from_folder(); for IDX files, mnist().",
        )
    return _in_order(files)


def is_folder_of_files(path: Any) -> bool:
    """Whether it is a folder whose files are the rows, and not the pieces of a table or IDX files."""
    try:
        root = absolute_path(path)
        _refuse_inside_versioned_table(root)
        has_rows, seen = False, set()
        for folder, folders, names in os.walk(root, followlinks=True):
            is_new = (real := os.path.realpath(folder)) not in seen  # links may go round
            seen.add(real)
            folders[:] = [name for name in folders if is_new and not _is_marked(name)]
            for name in (name for name in names if name[0] not in "._"):
                if _IDX.search(name) or _is_readable_parquet(Path(folder, name)):
                    return False
                has_rows = has_rows or folder != str(root) or not _TABLE.search(name)
    except (InputError, OSError, TypeError):
        return False
    return has_rows


def _is_readable_parquet(path: Path) -> bool:
    try:
        return _is_parquet(path)
    except OSError:
        return False


def _refuse_inside_versioned_table(folder: Path) -> None:
    """The files may lie in the table's data folder, or in one of its partitions."""
    _refuse_versioned_table(folder)
    for child in (folder, *folder.parents):
        if "=" in child.name or re.fullmatch(r"data|bucket-\d+", child.name):
            _refuse_versioned_table(child.parent)
    if any(folder.glob(".hoodie_partition_metadata*")):  # Hudi's partitions can have any name
        _refuse_table(folder, *_VERSIONED_TABLES[".hoodie"])


def _refuse_versioned_table(folder: Path) -> None:
    for mark, (kind, readers) in _VERSIONED_TABLES.items():
        inner, _, pattern = mark.partition("/")
        if os.path.isdir(folder / inner) and (not pattern or any((folder / inner).glob(pattern))):  # noqa: PTH112
            _refuse_table(folder, kind, readers)


def _refuse_table(folder: Path, kind: str, readers: str) -> None:
    raise InputError(
        f"{quoted(folder)} is {kind}, whose files may hold deleted or superseded rows.",
        fix=f"read it with {readers}, and load the frame; or pass the list of its current files.",
    )


def _in_order(paths: Iterable[Path]) -> list[Path]:
    """By path, with part-2 before part-10."""
    return sorted(paths, key=lambda path: [(_natural(part), part) for part in path.parts])


def _natural(name: str) -> list[str | int]:
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split("([0-9]+)", name))]


def _is_parquet(path: Path) -> bool:
    if path.suffix.lower() in (".parquet", ".pq", ".parq"):
        return True
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"
