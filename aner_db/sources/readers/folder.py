"""A folder of images, sounds or any other files, as a table with a row for each."""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aner_db.arguments import file_path
from aner_db.errors import InputError, counted, listed, quoted
from aner_db.limits import Limits
from aner_db.sources import arrays
from aner_db.sources.columns import Column
from aner_db.sources.file_sets import absolute_path
from aner_db.sources.identity.digest import column_digest
from aner_db.sources.origin import FOLDER_FORMAT, Origin
from aner_db.sources.readers.folder_columns import PATH, SHA256, FolderOptions, columns_of_paths
from aner_db.sources.readers.folder_listing import Wanted, composed, list_files
from aner_db.sources.source import Source
from aner_db.sources.streams import file_sha256, reading
from aner_db.sources.threads import in_threads
from aner_db.system import progress

_MARK = 4  # how many digits of each file's hash are remembered, to name one that has changed
_FILES_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class PathListWriter:
    """Exports the rows as CSV, and leaves the files alone."""

    columns: Mapping[str, Column]
    suffix: str = ".csv"

    def write(self, rows: np.ndarray, path: Path) -> None:
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(self.columns)
            writer.writerows(zip(*(own.take(rows).objects() for own in self.columns.values()), strict=True))


def folder_source(folder: Any, options: FolderOptions, limits: Limits, *, may_lack: bool = False) -> Source:
    root = _root(folder)
    paths = list_files(root, Wanted.matching(options.pattern), limits)
    if not paths and options.pattern:
        raise InputError(
            f"no file in {quoted(root)} matches {listed(options.pattern)}.",
            fix='pass a pattern for names, such as "*.png", or for whole paths, such as "train/**".',
        )
    if not paths:
        raise InputError(
            f"the folder {quoted(root)} holds no files, other than hidden ones.",
            fix="check the path, and that the data was unpacked.",
        )
    return _source(root, paths, options, limits, may_lack)


def remembered_folder(folder: Any, stored: Mapping[str, Any], limits: Limits) -> Source:
    """Only the files that it had, so that later ones change nothing."""
    root, names = _root(folder), stored["files"]
    paths = list_files(root, Wanted.only(names), limits)
    if gone := sorted(set(names).difference(map(composed, paths))):
        raise _changed(root, gone, "lost")
    source = _source(root, paths, FolderOptions(stored["label"], stored["groups"], stored["pattern"]), limits)
    before, now = (re.findall("." * _MARK, own["hashes"]) for own in (stored, source.read_options or {}))
    if changed := [name for name, a, b in zip(names, before, now, strict=False) if a != b]:
        raise _changed(root, changed, "other bytes in")
    return source


def _changed(root: Path, names: Sequence[str], how: str) -> InputError:
    return InputError(
        f"the folder {quoted(root)} has changed: it has {how} {counted(len(names), 'file')}, "
        f"{listed(names, 3)}.",
        fix="restore the folder; to carry the split over to it as it is, use extend().",
    )


def _root(folder: Any) -> Path:
    root = absolute_path(file_path(folder, "the folder"))
    if os.path.isfile(root):  # noqa: PTH113 (never raises)
        raise InputError(f"{quoted(root)} is a file, not a folder.", fix="unpack it, or read it with load().")
    if not os.path.isdir(root):  # noqa: PTH112
        raise InputError(f"there is no folder {quoted(root)}.", fix="check the path.")
    return root


def _source(
    root: Path, paths: Sequence[str], options: FolderOptions, limits: Limits, may_lack: bool = True
) -> Source:
    names = list(map(composed, paths))
    described = columns_of_paths(names, options, may_lack=may_lack)  # before the slow part, as it may fail
    hashes = _hashes(root, paths)
    columns = {PATH: Column(arrays.from_strings(paths)), SHA256: Column(arrays.from_strings(hashes))}
    columns |= described
    marks = "".join(digest[:_MARK] for digest in hashes)
    origin = Origin(root, {"format": FOLDER_FORMAT, **asdict(options), "files": names, "hashes": marks})
    # The column must open the files on this disk, and the digest must be the same on any.
    digests = {PATH: column_digest(Column(arrays.from_strings(names)))}
    return Source(columns, limits, origin, PathListWriter(columns), digests=digests)


def _hashes(root: Path, paths: Sequence[str]) -> list[str]:
    def of_some(some: Sequence[str]) -> list[str]:
        found = [_sha256(f"{root}{os.sep}{path}") for path in some]
        bar.update(len(some))
        return found

    batches = [paths[start : start + _FILES_AT_ONCE] for start in range(0, len(paths), _FILES_AT_ONCE)]
    with reading(root):  # threads pay only for large files
        size = int(np.median([(root / path).stat().st_size for path in paths[:: len(paths) // 9 + 1]]))
    with progress(f"Hashing {quoted(root.name, 40)}", len(paths), "file") as bar:
        return [digest for some in in_threads(of_some, batches, 8 * size) for digest in some]


def _sha256(path: str) -> str:
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs as much as a small file)
            return file_sha256(file).hex()
    except OSError as error:
        raise InputError(
            f"{quoted(path)} cannot be read.",
            found=f"{error.strerror or error}.",
            fix="make it readable, or leave it out with pattern= (--pattern).",
        ) from None
