"""Reading a source again, so that it has the digest that a registry knows it by."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Mapping
from typing import Any

from aner_db.errors import InputError
from aner_db.limits import Limits
from aner_db.sources.catalogue import catalogue_source
from aner_db.sources.mnist import mnist_source
from aner_db.sources.opening import open_source
from aner_db.sources.source import DEFAULT_LIMITS, Source


def reopen_source(
    path: str | os.PathLike[str] | None,
    read_options: Mapping[str, Any] | None,
    limits: Limits = DEFAULT_LIMITS,
    sha256: str | None = None,
) -> Source:
    """Read a source again from its `path` and `read_options`. The caller compares the digests."""
    options = dict(read_options or {})
    if options.get("format") == "catalogue":
        return catalogue_source(options["name"])
    if path is None or read_options is None:
        raise InputError(
            "this source was not read from a file, so it cannot be read again.", fix="pass data=."
        )
    if options.get("format") == "mnist":
        return mnist_source(path, options["part"], limits=limits)
    return open_source(path, limits=limits, **options)


def find_source(data: Any, known: Iterable[Mapping[str, Any]], limits: Limits, sha256: str) -> Source:
    """`data` may have moved, and need the `known` options that it was read with, or be in another format."""
    if isinstance(data, str | os.PathLike):
        for options in known:
            with contextlib.suppress(InputError):
                if (source := reopen_source(data, options, limits)).sha256 == sha256:
                    return source
    return open_source(data, limits=limits)
