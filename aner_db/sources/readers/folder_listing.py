"""The files under a folder, by their relative paths, in an order that no file system changes."""

from __future__ import annotations

import fnmatch
import os
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from aner_db.errors import InputError, listed, quoted
from aner_db.limits import Limits
from aner_db.sources.streams import reading

# Hidden names, what operating systems and editors leave behind, and a registry with its side files.
_LITTER = re.compile(
    r"(?is)\..*|(eh)?thumbs\.db|desktop\.ini|icon\r|__macosx|\$recycle\.bin|system volume information"
    r"|lost\+found|@eadir|__pycache__|~\$.*|.*:zone\.identifier|.*\.duckdb(\.wal|\.lock)?"
)
_LEAVE_OUT = "leave it out with pattern= (--pattern)"


class Wanted(NamedTuple):
    """Tests of a relative path in form NFC: whether a file is wanted, and whether a folder may hold one."""

    file: Callable[[str], object]
    folder: Callable[[str], object]

    @classmethod
    def matching(cls, patterns: Sequence[str]) -> Wanted:
        """A pattern without a slash is for a file's name, at any depth. No pattern wants all."""
        steps = [_steps(pattern) for pattern in patterns or ["*"]]
        return cls(
            lambda path: any(_fits(path.split("/"), own, whole=True) for own in steps),
            lambda path: any(_fits(path.split("/"), own, whole=False) for own in steps),
        )

    @classmethod
    def only(cls, paths: Collection[str]) -> Wanted:
        parents = {path.rpartition("/")[0] + "/" for path in paths}
        folders = {parent[: cut.start()] for parent in parents for cut in re.finditer("/", parent)}
        return cls(set(paths).__contains__, folders.__contains__)


def _steps(pattern: str) -> list[re.Pattern[str] | None]:
    """None stands for any number of folders. Letter case is ignored, as cameras write .JPG."""
    parts = composed(pattern).removeprefix("./").split("/") if "/" in pattern else ["**", composed(pattern)]
    parts += ["*"] * (parts[-1] == "**")
    return [None if part == "**" else re.compile(fnmatch.translate(part), re.IGNORECASE) for part in parts]


def _fits(parts: list[str], steps: list[re.Pattern[str] | None], *, whole: bool) -> bool:
    if not parts or not steps:
        return not parts and whole == (not steps)
    if steps[0] is None:
        return not whole or any(_fits(parts[cut:], steps[1:], whole=True) for cut in range(len(parts)))
    return bool(steps[0].match(parts[0])) and _fits(parts[1:], steps[1:], whole=whole)


def composed(name: str) -> str:
    """macOS may store an accent apart from its letter."""
    return name if name.isascii() else unicodedata.normalize("NFC", name)


def is_litter(name: str) -> bool:
    return _LITTER.fullmatch(name) is not None


def list_files(root: Path, wanted: Wanted, limits: Limits) -> list[str]:
    """The paths as the disk spells them, sorted by their form NFC."""
    found = []
    for path in _walk(root, wanted):
        found.append((composed(path), path))
        if len(found) > limits.source_rows:
            limits.require("source_rows", len(found), f"the number of files in {quoted(root)}")
    found.sort()
    for (name, path), (next_name, next_path) in pairwise(found):
        if name == next_name:
            raise InputError(
                f"two paths in {quoted(root)} differ only in how an accent is stored, so they are one id.",
                found=f"{path!a} and {next_path!a}.",
                fix="rename or remove one.",
            )
    paths = [path for _, path in found]
    if odd := [os.fsencode(path) for path in paths if re.search("[\ud800-\udfff]", path)]:
        raise InputError(
            f"{quoted(root)} has names that are not UTF-8, and so cannot be ids.",
            found=f"{listed(odd)}.",
            fix=f"rename each, as convmv does, or {_LEAVE_OUT}.",
        )
    return paths


def _walk(root: Path, wanted: Wanted) -> Iterator[str]:
    real_root = Path(os.path.realpath(root))
    # A folder's relative path, and the real folders on the way to it.
    pending: list[tuple[str, tuple[Path, ...]]] = [("", (real_root,))]
    while pending:
        prefix, way = pending.pop()
        with reading(root / prefix), os.scandir(root / prefix) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        for entry in entries:
            if is_litter(entry.name):
                continue
            path, is_link = prefix + entry.name, entry.is_symlink()
            is_folder = os.path.isdir(entry) if is_link else entry.is_dir()  # noqa: PTH112 (never raises)
            if not (wanted.folder if is_folder else wanted.file)(composed(path)):
                continue
            target = _target(root / path, real_root, way) if is_link else None
            if is_folder:
                pending.append((path + "/", (*way, target or way[-1] / entry.name)))
            elif entry.is_file():
                yield path
            else:
                raise InputError(
                    f"{quoted(root / path)} is not a regular file.", fix=f"remove it, or {_LEAVE_OUT}."
                )


def _target(link: Path, real_root: Path, way: Sequence[Path]) -> Path:
    target = Path(os.path.realpath(link))
    if not os.path.exists(link):  # noqa: PTH110 (never raises)
        problem, fix = "is broken", "restore its target, remove it"
    elif not target.is_relative_to(real_root):
        problem, fix = "leaves the folder", "put a copy in its place, load a folder that holds both"
    elif any(folder.is_relative_to(target) for folder in way):
        problem, fix = "leads back to a folder that holds it", "remove it"
    else:
        return target
    raise InputError(
        f"the link {quoted(link)} {problem}.",
        found=f"it points to {quoted(link.readlink())}.",
        fix=f"{fix}, or {_LEAVE_OUT}.",
    )
