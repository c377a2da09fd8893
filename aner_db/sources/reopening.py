"""Reading a source again, so that it has the digest that a registry knows it by.

A correction to a reader can change a digest. Readers keep the reading of the first release under
`ReadOptions.as_released`, and it is used only where it alone gives the digest that is expected.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from aner_db.errors import InputError, warn
from aner_db.limits import Limits
from aner_db.sources.file_sets import FileSet, is_folder_of_files, settled
from aner_db.sources.opening import read_files, read_source
from aner_db.sources.options import ReadOptions
from aner_db.sources.origin import FOLDER_FORMAT
from aner_db.sources.readers.catalogue import catalogue_source
from aner_db.sources.readers.mnist import mnist_source
from aner_db.sources.source import DEFAULT_LIMITS, Source

Stored = Mapping[str, Any]  # read options, as a registry holds them


def reopen_source(
    path: str | os.PathLike[str] | None,
    read_options: Stored | None,
    limits: Limits = DEFAULT_LIMITS,
    sha256: str | None = None,
) -> Source:
    """Read a source again from its `path` and `read_options`, with the digest `sha256` if any reading has it.

    The caller compares the digests.
    """
    if read_options is not None and read_options.get("format") == "catalogue":
        return catalogue_source(read_options["name"])
    if path is None or read_options is None:
        raise InputError(
            "this source was not read from a file, so it cannot be read again.", fix="pass data=."
        )
    # A folder's files may have been renamed or merged, and still hold the same table.
    others = [_without_files(read_options)] if read_options.get("folder") else []
    return _matching(path, read_options, others, limits, sha256)


def find_source(data: Any, known: Iterable[Stored], limits: Limits, sha256: str) -> Source:
    """`data` may have moved, and need the `known` options that it was read with, or be in another format."""
    known, readings = list(known), list[Stored]()
    for options in [way for stored in known for way in (stored, _without_files(stored))]:
        if options not in readings and (options.get("format") != FOLDER_FORMAT or "files" in options):
            readings.append(options)
    data = settled(data)
    for options in readings:
        with contextlib.suppress(InputError):
            if (source := _read(data, options, limits)).sha256 == sha256:
                return source
    of_folders = [options for options in known if options.get("format") == FOLDER_FORMAT]
    if of_folders and is_folder_of_files(data):
        return _read(data, of_folders[0], limits)  # which names the files that differ
    return _matching(data, {}, [], limits, sha256, readings)


def _without_files(options: Stored) -> Stored:
    return {name: value for name, value in options.items() if name not in ("files", "folder")}


def _matching(
    data: Any,
    usual: Stored,
    others: Sequence[Stored],
    limits: Limits,
    sha256: str | None,
    tried: Sequence[Stored] = (),
) -> Source:
    """The first reading with this digest, today's before the released ones; else the `usual` one."""
    outcome: Source | InputError
    try:
        outcome = _read(data, usual, limits)
        if sha256 in (None, outcome.sha256):
            return outcome
    except InputError as error:
        if sha256 is None or usual.get("format") == FOLDER_FORMAT:  # which has no other reading
            raise
        outcome = error
    attempts = [(options, False) for options in others] + [(o, True) for o in (*tried, usual, *others)]
    for options, as_released in attempts:
        with contextlib.suppress(InputError):
            if (source := _read(data, options, limits, as_released=as_released)).sha256 == sha256:
                if as_released:
                    _warn_of_old_reading(source, outcome)
                return source
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def _read(data: Any, stored: Stored, limits: Limits, *, as_released: bool = False) -> Source:
    if ("files" in stored or stored.get("format") == "mnist") and not isinstance(data, str | os.PathLike):
        raise InputError("these options are for a folder.")
    if stored.get("format") == "mnist":
        return mnist_source(data, stored["part"], limits=limits)
    if stored.get("format") == FOLDER_FORMAT:
        from aner_db.sources.readers.folder import remembered_folder

        return remembered_folder(data, stored, limits)
    options = replace(ReadOptions.from_stored(_without_files(stored)), as_released=as_released)
    if "files" in stored:
        return read_files(FileSet.remembered(data, stored["files"], "folder" in stored), options, limits, ())
    return read_source(data, options, limits, ())


def _warn_of_old_reading(source: Source, today: Source | InputError) -> None:
    refusal = str(today).partition("\n")[0]
    warn(
        f"{source.title} is read as an earlier aner_db read it for this split, which may be wrong.",
        found=f"today, {refusal}" if isinstance(today, InputError) else "today it gives other values.",
        fix="load it again, and make a new split or carry this one over with extend().",
    )
