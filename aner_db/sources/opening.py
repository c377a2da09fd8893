"""Telling what kind of data was given, and handing it to its reader."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from aner_db.errors import InputError, quoted
from aner_db.limits import Limits
from aner_db.sources.file_sets import FileSet, find_files, settled
from aner_db.sources.options import ReadOptions
from aner_db.sources.readers.frames import frame_source
from aner_db.sources.source import DEFAULT_LIMITS, Source
from aner_db.sources.streams import first_bytes

_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": ("an old or encrypted Excel workbook", "save it as .xlsx, without a password."),
    b"ARROW1": ("an Arrow IPC file", "read it with pyarrow.feather.read_table, and load the table."),
    b"\x93NUMPY": ("a NumPy file", "read it with numpy.load, and use from_tensors()."),
    b"\0\0\x08\x01": ("an IDX file", "pass its folder to mnist()."),
    b"\0\0\x08\x03": ("an IDX file", "pass its folder to mnist()."),
    b"SQLite format 3\0": ("an SQLite database", "export a table as CSV or Parquet."),
    b"BZh91AY": ("compressed with bzip2", "unpack it, or use gzip."),
    b"\xfd7zXZ\0": ("compressed with xz", "unpack it, or use gzip."),
    b"\x28\xb5\x2f\xfd": ("compressed with Zstandard", "unpack it, or use gzip."),
    b"version https://git-lfs": ("a Git LFS pointer", "fetch the data with git lfs pull."),
}


def open_source(
    data: Any,
    *,
    header: bool = True,
    format: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    quoting: bool | None = None,
    encoding: str | None = None,
    skip_rows: int | None = None,
    sheet: str | int | None = None,
    missing: Iterable[str] | None = None,
    limits: Limits = DEFAULT_LIMITS,
    keep: Iterable[str] = (),
) -> Source:
    """Read files or copy a frame. `keep` names the columns that a lazy reader should hold on to."""
    options = ReadOptions.checked(
        header, format, delimiter, decimal, encoding, skip_rows, sheet, missing, quoting
    )
    return read_source(settled(data), options, limits, [name for name in keep if isinstance(name, str)])


def read_source(data: Any, options: ReadOptions, limits: Limits, keep: Sequence[str]) -> Source:
    if files := find_files(data, as_released=options.as_released):
        return read_files(files, options, limits, keep)
    options.require_applicable("frame")
    return frame_source(data, limits, as_released=options.as_released)


def read_files(files: FileSet, options: ReadOptions, limits: Limits, keep: Sequence[str]) -> Source:
    format = options.format or ("parquet" if files.is_folder else _common_format(files, options))
    options.require_applicable(format)
    if files.is_folder and format != "parquet":
        raise InputError(
            f"{quoted(files.root)} is a folder, which is read only as Parquet.",
            fix='name its files with a pattern, such as "folder/*.csv".',
        )
    # Each reader brings heavy imports, so only the one in use is loaded.
    if format == "parquet":
        from aner_db.sources.readers.parquet import ParquetSource

        return ParquetSource(files, limits, keep, as_released=options.as_released)
    if format == "xlsx":
        from aner_db.sources.readers.workbook import workbook_source

        return workbook_source(files, options, limits)
    if format == "jsonl":
        from aner_db.sources.readers.json_lines import json_source

        return json_source(files, options, limits)
    from aner_db.sources.readers.delimited import delimited_source

    return delimited_source(files, options, limits)


def _common_format(files: FileSet, options: ReadOptions) -> str:
    examples = {_detect_format(path, options): path for path in reversed(files.paths)}
    if len(examples) > 1:
        raise InputError(
            "the files are in several formats.",
            found="; ".join(f"{quoted(path)} is {format}" for format, path in examples.items()) + ".",
            fix="name only the files of one table.",
        )
    return examples.popitem()[0]


def _detect_format(path: Path, options: ReadOptions) -> str:
    """By content first, since names are often wrong."""
    head = first_bytes(path, 4096)
    if re.match(rb"PAR1[\0-\x08\x15-\x1f]", head):
        return "parquet"
    if head.startswith(b"PK\x03\x04"):
        return "xlsx"
    for magic, (description, fix) in _UNREADABLE.items():
        if head.startswith(magic):
            raise InputError(f"{quoted(path)} is {description}, which load() does not read.", fix=fix)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in (".parquet", ".xlsx"):
        return suffix[1:]
    text = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if re.match(rb"(?i)<(!doctype|html|\?xml)", text):
        raise InputError(f"{quoted(path)} is a web page or XML, not a table.", fix="download the raw data.")
    is_json = re.match(rb'(\[\s*)?\{\s*("(?:[^"\\]|\\.)*"\s*:|\})', text) and not options.delimiter
    return "jsonl" if is_json or suffix in (".jsonl", ".ndjson", ".json") else "csv"
