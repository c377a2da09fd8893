"""The published files of a folder. Only plain files directly in it are opened, and none names another."""

from __future__ import annotations

import hashlib
import os
import re
import stat
from pathlib import Path

from aner_db.errors import InputError, LimitError, quoted
from aner_db.limits import Limits
from aner_db.sharing.contents import PublishedHistory, PublishedSplit
from aner_db.sharing.reading import read_document
from aner_db.sharing.row_text import RowParser

MOST_FILES = 100_000

_NAME = re.compile(r"(split|history)-.*\.json", re.DOTALL)


def file_name(noun: str, name: str, uid: str) -> str:
    """Safe on any file system. Two splits or histories of one name get two files."""
    slug = re.sub("[^a-z0-9]+", "-", name.lower())[:40].strip("-")
    return f"{noun}-{slug}{'-' if slug else ''}{_tag(uid)}.json"


def _tag(uid: str) -> str:
    is_plain = re.fullmatch("[0-9a-f]{32}", uid)
    return (uid if is_plain else hashlib.sha256(uid.encode()).hexdigest())[:16]


def file_names(folder: Path) -> list[str]:
    try:
        names = sorted(entry.name for entry in folder.iterdir() if _NAME.fullmatch(entry.name))
    except OSError as error:
        raise InputError(
            f"the folder {quoted(folder)} cannot be read.",
            found=f"{error.strerror or error}.",
            fix="name a folder that publish() (`aner-db publish`) wrote.",
        ) from None
    if len(names) > MOST_FILES:
        raise LimitError(
            f"a folder can have at most {MOST_FILES:,} published files.",
            found=f"{len(names):,} in {quoted(folder)}.",
            fix="publish some of the names to another folder.",
        )
    return names


class FolderReader:
    """Its limits hold for all the files that it reads, together."""

    def __init__(self, folder: Path, limits: Limits) -> None:
        self._folder, self._limits = folder, limits
        self._parser = RowParser(limits)
        self._bytes = 0

    def read(self, name: str) -> PublishedSplit | PublishedHistory:
        return read_document(self._content(name), name, self._limits, self._parser)

    def _content(self, name: str) -> bytes:
        path, subject = self._folder / name, f"the published file {quoted(name)}"
        # The flags refuse a link or a pipe that is put in its place after the look.
        flags = sum(getattr(os, flag, 0) for flag in ("O_RDONLY", "O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))
        try:
            if not stat.S_ISREG((found := path.lstat()).st_mode):
                raise InputError(
                    f"{subject} is a link, a folder or a device.", fix="put the file itself there."
                )
            self._bytes += found.st_size
            self._limits.require("line_bytes", found.st_size, f"the size of {subject}")
            self._limits.require("tensor_elements", self._bytes, "the size of the published files")
            with os.fdopen(os.open(path, flags), "rb") as file:
                return file.read(found.st_size) or b""
        except OSError as error:
            raise InputError(f"{subject} cannot be read.", found=f"{error.strerror or error}.") from None
