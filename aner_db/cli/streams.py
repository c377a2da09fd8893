"""Standard output and error, either of which may be closed, full or without a reader."""

from __future__ import annotations

import contextlib
import io
import os
import sys
from pathlib import Path
from typing import TextIO


def prepare() -> None:
    for descriptor in (0, 1, 2):
        try:
            os.fstat(descriptor)
        except OSError:  # closed: the registry would get this number, and with it any stray output
            os.open(os.devnull, os.O_RDWR)
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.closed:
        sys.stdout.reconfigure(errors="backslashreplace")


def print_result(text: str) -> bool:
    """False if the text was lost. A reader that has left, as `head` does, did not want it."""
    try:
        _write(sys.stdout, text)
    except BrokenPipeError:
        pass
    except OSError as error:
        print_message(
            f"aner-db: the output could not be written.\n  Found: {error.strerror or error}.\n"
            "  Fix: send it elsewhere. The command itself was carried out.\n"
        )
        return False
    return True


def print_message(text: str) -> None:
    with contextlib.suppress(OSError):  # there is nowhere left to say so
        _write(sys.stderr, text)


def _write(stream: TextIO | None, text: str) -> None:
    if stream is None or stream.closed:
        return
    try:
        stream.write(text)
        stream.flush()
    except (OSError, KeyboardInterrupt):
        # Python flushes again on exit, where a failure changes the status and a full pipe blocks.
        with contextlib.suppress(OSError), Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        raise
