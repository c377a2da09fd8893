"""Finding the encoding of a file, and decoding it."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from aner_db.errors import InputError, quoted
from aner_db.limits import Limits
from aner_db.sources.streams import first_bytes, is_gzipped, line_ends, raw_blocks

Result = TypeVar("Result")

_ENCODING_FIX = 'save the file as UTF-8, or name its encoding, as in encoding="cp1251" (--encoding).'
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


class _NotUtf8Error(Exception):
    pass


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    has_mark: bool
    gzipped: bool
    guessed: bool = False

    def blocks(self, limits: Limits) -> Iterator[bytes]:
        """The text as UTF-8, in blocks of whole lines. The last line gets a line end if it has none."""
        pending, line, newline = b"", 1, b"\n"
        what = f"the length of a line in {quoted(self.path)}"
        try:
            for block in self._decoded(limits):
                pending += block
                # A final CR may be the first half of a CRLF.
                cut = max(pending.rfind(b"\n"), pending.rfind(b"\r", 0, -1)) + 1
                limits.require("line_bytes", len(pending) - cut, what)
                if cut:
                    lines, pending = pending[:cut], pending[cut:]
                    ends = line_ends(lines)
                    limits.require("line_bytes", int(np.diff(ends, prepend=0).max()), what)
                    line += len(ends)
                    newline = b"\r\n" if lines.endswith(b"\r\n") else lines[-1:]
                    yield lines
        except UnicodeError as error:
            raise self._undecodable(error, line) from None
        if pending := pending.removesuffix(b"\x1a"):  # the end-of-file mark of DOS
            yield pending if pending.endswith(b"\r") else pending + newline

    def text(self, limits: Limits) -> str:
        """All of it, however long its lines are."""
        blocks: list[bytes] = []
        try:
            for block in self._decoded(limits):
                blocks.append(block)  # those before an error give its line
        except UnicodeError as error:
            raise self._undecodable(error, 1 + sum(block.count(b"\n") for block in blocks)) from None
        return b"".join(blocks).decode()

    def start(self) -> str:
        """The first characters, as far as they can be decoded."""
        return first_bytes(self.path, 1 << 16).decode(self.encoding, "ignore").removeprefix("\ufeff")

    def _decoded(self, limits: Limits) -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder(self.encoding)()
        for index, block in enumerate(raw_blocks(self.path, limits)):
            if self.encoding == "utf-8" and block.isascii() and not decoder.getstate()[0]:
                yield block
                continue
            if self.guessed and self.encoding == "cp1252":
                self._require_western(block)
            text = decoder.decode(block)
            yield (text if index else text.removeprefix("\ufeff")).encode()
        yield decoder.decode(b"", final=True).encode()

    def _require_western(self, block: bytes) -> None:
        """Any bytes pass for Windows-1252, so look for signs of UTF-8 or of another script."""
        sign = re.search(
            rb"[\x80-\xff]{4}|[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]|[\x81-\x83][\x40-\xff][\x81-\x83]",
            block,
        )
        if sign:
            line = len(line_ends(block[: sign.start()])) + 1
            where = f"line {line} has" if self.path.stat().st_size <= len(block) else "it has"
            raise InputError(
                f"{quoted(self.path)} is neither all UTF-8 nor Windows-1252.",
                found=f"{where} the bytes {sign.group().hex(' ')}.",
                fix=_ENCODING_FIX,
            )

    def _undecodable(self, error: UnicodeError, line: int) -> Exception:
        if self.guessed and self.encoding == "utf-8":
            return _NotUtf8Error()
        found = f"{error}."
        if isinstance(error, UnicodeDecodeError):
            before = error.object[: error.start].decode(self.encoding, "ignore").encode(errors="ignore")
            culprit = error.object[error.start : error.end].hex(" ")
            found = f"the bytes {culprit} in line {line + len(line_ends(before))}."
        return InputError(f"{quoted(self.path)} is not {self.encoding} text.", found=found, fix=_ENCODING_FIX)

    def suffix(self, default: str) -> str:
        name = self.path.name.lower().removesuffix(".gz").removesuffix(".gzip")
        own = Path(name).suffix
        usable = re.fullmatch(r"\.[a-z][a-z0-9]{0,7}", own) and own not in (".parquet", ".xlsx", ".xls")
        return (own if usable else default) + (".gz" if self.gzipped else "")


def read_text(path: Path, encoding: str | None, read: Callable[[TextFile], Result]) -> Result:
    """Call `read` with the file's encoding; a second time, if what began as UTF-8 turns out not to be."""
    head, gzipped = first_bytes(path, 4096), is_gzipped(path)
    marked = next((name for mark, name in _MARKS if head.startswith(mark)), None)
    if encoding is not None:
        name = _codec_name(encoding).removesuffix("-sig")
        if marked and not marked.startswith(name):
            raise InputError(
                f"{quoted(path)} is not {name} text.",
                found=f"the byte-order mark of {marked}.",
                fix="leave out encoding= (--encoding).",
            )
        name += "-le" if name in ("utf-16", "utf-32") else ""
        return read(TextFile(path, marked or name, bool(marked), gzipped))
    if known := marked or _unmarked_utf16(head):
        return read(TextFile(path, known, bool(marked), gzipped))
    if len(re.findall(rb"[\x01-\x08\x0e-\x19]", head)) > max(2, len(head) // 50):
        raise InputError(
            f"{quoted(path)} is not a table in a known format.",
            found="binary data.",
            fix="save it as delimited text, JSON Lines, Parquet or .xlsx; or, if it is text, "
            "name its encoding with encoding= (--encoding).",
        )
    try:
        return read(TextFile(path, "utf-8", False, gzipped, guessed=True))
    except _NotUtf8Error:
        return read(TextFile(path, "cp1252", False, gzipped, guessed=True))


def _codec_name(encoding: str) -> str:
    try:
        "a".encode(encoding)
        return codecs.lookup(encoding).name
    except (LookupError, ValueError):
        raise InputError(f"{quoted(encoding)} is not a known text encoding.", fix=_ENCODING_FIX) from None


def _unmarked_utf16(head: bytes) -> str | None:
    head = head.rstrip(b"\0")
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) // 8 and min(even, odd) * 8 < max(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None
