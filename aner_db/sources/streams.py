"""The bytes of a file, inflated, within the limits."""

from __future__ import annotations

import contextlib
import gzip
import hashlib
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from aner_db.errors import InputError, quoted
from aner_db.limits import Limits
from aner_db.system import progress

BLOCK_BYTES = 1 << 22
FREE_EXPANSION = 1 << 26  # a small file may compress as well as it likes

_READ_AHEAD = 1 << 17  # of the gzip module


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn what the system and gzip raise into InputError."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"there is no file {quoted(path)}.", fix="check the path.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        cut = isinstance(error, EOFError)
        raise InputError(
            f"{quoted(path)} is {'cut short' if cut else 'damaged'}.",
            found="the end of its gzip stream is missing." if cut else f"a bad gzip stream ({error}).",
            fix="download or copy it again.",
        ) from None
    except OSError as error:
        raise InputError(f"{quoted(path)} cannot be read.", found=f"{error.strerror or error}.") from None


def is_gzipped(path: Path) -> bool:
    with reading(path), path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def first_bytes(path: Path, count: int) -> bytes:
    with reading(path), gzip.open(path) if is_gzipped(path) else path.open("rb") as file:
        return file.read(count)


def file_sha256(file: IO[bytes]) -> bytes:
    state = hashlib.sha256()
    while block := file.read(1 << 18):
        state.update(block)
    return state.digest()


def require_modest_expansion(inflated: int, stored: int, limits: Limits, path: Path) -> None:
    if inflated > FREE_EXPANSION:
        limits.require("expansion_ratio", inflated // max(1, stored), f"the compression of {quoted(path)}")


def _refuse_gzip_bomb(path: Path, limits: Limits) -> None:
    """Inflate without keeping anything, for as long as the file compresses too well."""
    with reading(path), path.open("rb") as stored, gzip.GzipFile(fileobj=stored) as file:
        inflated = 0
        while inflated >= limits.expansion_ratio * (stored.tell() - _READ_AHEAD) and (
            block := file.read(1 << 20)
        ):
            inflated += len(block)
            require_modest_expansion(inflated, stored.tell(), limits, path)


def raw_blocks(path: Path, limits: Limits) -> Iterator[bytes]:
    if gzipped := is_gzipped(path):
        _refuse_gzip_bomb(path, limits)
    with (
        reading(path),
        path.open("rb") as stored,
        progress(f"Reading {quoted(path.name, 40)}", path.stat().st_size, "B") as bar,
    ):
        file = gzip.GzipFile(fileobj=stored) if gzipped else stored
        inflated = shown = 0
        while block := file.read(BLOCK_BYTES):
            inflated += len(block)
            require_modest_expansion(inflated, stored.tell(), limits, path)
            bar.update(stored.tell() - shown)
            shown = stored.tell()
            yield block


def line_ends(block: bytes) -> np.ndarray:
    """The position after each LF, CRLF and lone CR."""
    data = np.frombuffer(block, np.uint8)
    ends = data == ord("\n")
    if b"\r" in block:
        returns = data == ord("\r")
        returns[:-1] &= ~ends[1:]
        ends |= returns
    return np.flatnonzero(ends) + 1
