"""Exporting the rows of text files."""

from __future__ import annotations

import contextlib
import gzip
import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import numpy as np

from aner_db.sources import arrays, streams
from aner_db.sources.pieces import Pieces
from aner_db.sources.readers.text_files import TextFile


@dataclass(frozen=True, eq=False)
class TextWriter:
    """Exports rows as the very lines that they were read from."""

    file: TextFile
    suffix: str
    head: bytes
    records: Pieces
    is_array: bool = False  # of JSON objects

    def followed_by(self, others: Sequence[TextWriter]) -> TextWriter:
        """For the rows of several files. It writes as the first does, but UTF-8 if encodings differ."""
        writers = [self, *others]
        model = next((writer for writer in writers if writer.is_array), self)
        file = model.file
        if any(writer.file.encoding != file.encoding for writer in writers):
            file = replace(file, encoding="utf-8", has_mark=False)
        records = Pieces.chained(writer.records for writer in writers)
        return replace(model, file=file, records=records)

    def write(self, rows: np.ndarray, path: Path) -> None:
        records = self.records
        step = max(1, streams.BLOCK_BYTES * len(records) // records.nbytes)
        with contextlib.ExitStack() as stack:
            binary: IO[bytes] | gzip.GzipFile = stack.enter_context(path.open("wb"))
            if self.file.gzipped:  # without a name or a time, so that equal exports are equal files
                binary = stack.enter_context(gzip.GzipFile("", "wb", 6, binary, mtime=0))
            text = stack.enter_context(io.TextIOWrapper(binary, self.file.encoding, newline=""))
            text.write("\ufeff" * self.file.has_mark + self.head.decode())
            for start in range(0, len(rows), step):
                some = records.take(rows[start : start + step])
                if self.is_array:
                    text.write((",\n" if start else "") + ",\n".join(map(str.strip, some.to_pylist())))
                else:
                    text.write(arrays.parts(some)[1].tobytes().decode())
            text.write("\n]\n" if self.is_array else "")
