"""Names the extra when a framework is missing."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needing(extra: str, *libraries: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        library = (error.name or "").partition(".")[0]
        if library not in libraries:
            raise
        raise ModuleNotFoundError(
            f'aner_db.{extra} needs {library}.\n  Fix: pip install "aner-db[{extra}]".', name=library
        ) from error
