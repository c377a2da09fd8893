"""Fuzz the file readers: only AnerError may come out, and what loads must export unchanged.

python benchmarks/fuzz_sources.py [--seconds 120] [idx] [dialect] [tables] [jsonl] [json_array] [options]
"""

from __future__ import annotations

import argparse
import contextlib
import csv
import datetime
import decimal
import gzip
import io
import json
import struct
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import aner_db as ad
from aner_db.errors import AnerError, LeakageWarning
from aner_db.facade import unwrap
from aner_db.records.times import as_values, read_duration, read_moment, spell
from aner_db.sources import Source, mnist_source, open_source, row_digests, spill, streams, warn_of_lookalikes
from aner_db.sources.readers import delimited

outcomes: Counter[str] = Counter()

CELLS = [
    "a",
    "id",
    "é",
    "007",
    "7",
    "1.5",
    "1,5",
    "1,234",
    "-",
    "NA",
    "true",
    "1e9",
    "x y",
    "Total",
    "#",
    "inf",
]
MARKS = [
    ",",
    ",",
    ";",
    "\t",
    "|",
    " ",
    '"',
    '""',
    "\n",
    "\n",
    "\r\n",
    "\r",
    "\0",
    "\ufeff",
    "\xa0",
    "sep=",
    "\x1a",
]
BLOCK_SIZES = st.sampled_from([3, 16, 1 << 20])


@st.composite
def damaged(draw: st.DrawFn, contents: st.SearchStrategy[bytes]) -> bytes:
    content = draw(contents)
    if draw(st.integers(0, 5)) == 5:
        content = gzip.compress(content, mtime=0)
    if draw(st.integers(0, 3)) == 3:
        start, length = draw(st.integers(0, len(content))), draw(st.sampled_from([0, 1, 999]))
        content = content[:start] + draw(st.binary(max_size=3)) + content[start + length :]
    return content


@st.composite
def idx_file(draw: st.DrawFn, dimensions: int) -> bytes:
    sizes = st.sampled_from([2, 2, 2, 2, 2, 1, 0, 2**15, 2**32 - 1])
    shape = [draw(sizes) for _ in range(dimensions)]
    size = int(min(np.prod(shape, dtype=float), 16))
    return struct.pack(f">{dimensions + 1}I", 0x800 + dimensions, *shape) + draw(
        st.binary(min_size=size, max_size=size)
    )


def joined(pieces: st.SearchStrategy[str], separator: str = "", most: int = 30) -> st.SearchStrategy[str]:
    return st.lists(pieces, max_size=most).map(separator.join)


def encoded(texts: st.SearchStrategy[str]) -> st.SearchStrategy[bytes]:
    encodings = st.sampled_from(["utf-8"] * 4 + ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
    return st.builds(str.encode, texts, encodings, st.just("replace"))


@st.composite
def nearly_delimited(draw: st.DrawFn) -> str:
    width, delimiter = draw(st.integers(1, 4)), draw(st.sampled_from(",;\t| "))
    cell = st.sampled_from(CELLS) | joined(st.sampled_from(CELLS + MARKS), most=2)
    row = st.lists(cell, min_size=width, max_size=width).map(delimiter.join)
    return draw(joined(row, "\n", 6))


def exercise(source: Source, folder: Path) -> None:
    rows = np.arange(source.row_count)
    row_digests(source, source.column_names, rows)
    for name in source.column_names[:4]:
        for use in (source.classes, source.numbers, source.is_float, lambda n: source.resolve(n + "?")):
            with contextlib.suppress(AnerError):
                use(name)
        with contextlib.suppress(AnerError):
            warn_of_lookalikes(source.keys(name), "keys")
    with contextlib.suppress(AnerError):
        source.matrix(source.default_features(()))
    source.write(rows, folder / "exported")


def attempt(path: Path, block_bytes: int, **options: Any) -> Source | None:
    streams.BLOCK_BYTES = delimited.PIECE_BYTES = spill.HELD_BYTES = block_bytes  # so small ones also spill
    try:
        source = open_source(path, **options)
    except AnerError:
        outcomes["refused"] += 1
        return None
    outcomes["loaded"] += 1
    exercise(source, path.parent)
    return source


@given(damaged(idx_file(3)), damaged(idx_file(1)))
def idx(folder: Path, images: bytes, labels: bytes) -> None:
    (folder / "train-images-idx3-ubyte").write_bytes(images)
    (folder / "train-labels-idx1-ubyte").write_bytes(labels)
    try:
        source = mnist_source(folder, "train")
    except AnerError:
        outcomes["refused"] += 1
    else:
        outcomes["loaded"] += 1
        exercise(source, folder)


@given(
    damaged(encoded(nearly_delimited() | joined(st.sampled_from(CELLS + MARKS)))),
    BLOCK_SIZES,
    st.fixed_dictionaries(
        {},
        optional={
            "header": st.booleans(),
            "delimiter": st.sampled_from([None, None, ",", " ", "^", "\\", "§"]),
            "decimal": st.sampled_from([None, ",", "."]),
            "quoting": st.sampled_from([None, True, False]),
            "skip_rows": st.integers(0, 2),
            "encoding": st.sampled_from([None, None, "utf-8", "utf-16", "shift_jis"]),
        },
    ),
)
def dialect(folder: Path, content: bytes, block_bytes: int, options: dict[str, Any]) -> None:
    (folder / "data").write_bytes(content)
    attempt(folder / "data", block_bytes, **options)


@given(
    st.lists(
        st.tuples(*[joined(st.sampled_from(CELLS + MARKS[:12]), most=2).map("k{}k".format)] * 3), min_size=1
    ),
    st.integers(2, 3),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    BLOCK_SIZES,
)
def tables(
    folder: Path, rows: list[tuple[str, ...]], width: int, mark: str, quoting: Any, block_bytes: int
) -> None:
    """A well-formed file is never misread."""
    names, text = ["id", "group", "label"][:width], io.StringIO()
    csv.writer(text, delimiter=mark, quoting=quoting).writerows([names, *(row[:width] for row in rows)])
    (folder / "data").write_bytes(text.getvalue().encode())
    if source := attempt(folder / "data", block_bytes):
        assert source.table().to_pylist() == [dict(zip(names, row, strict=False)) for row in rows]
        assert open_source(folder / "exported").sha256 == source.sha256


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(CELLS) | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)
json_lines = st.dictionaries(st.sampled_from(["a", "b", ""]), json_values).map(json.dumps)
json_noise = joined(
    st.sampled_from([*'{}[]",:\\ 1', '"a"', "\\ud800", "1e999", "-0", "NaN", "[" * 70]), most=9
)


@given(damaged(encoded(joined(json_lines | json_lines | json_noise.map('{{"a":{}}}'.format), "\n", 5))))
def jsonl(folder: Path, content: bytes) -> None:
    """Small blocks go through Arrow's parser and a single block through Python's, and they must agree."""
    (folder / "data").write_bytes(content)
    pieces, whole = (attempt(folder / "data", size, format="jsonl") for size in (8, 1 << 20))
    if pieces and whole:
        assert pieces.sha256 == whole.sha256
    elif content.isascii():
        assert pieces is whole


@given(damaged(encoded(joined(json_lines | json_lines | json_noise, ",\n", 5).map("[{}]".format))))
def json_array(folder: Path, content: bytes) -> None:
    (folder / "data").write_bytes(content)
    if source := attempt(folder / "data", 8, format="json"):
        with contextlib.suppress(AnerError):  # damage can leave an encoding that is told by luck
            assert open_source(folder / "exported", format="json").sha256 == source.sha256


ROWS = 3
TIME_PIECES = [
    *"-/.: TZ+,",
    "2024",
    "0000",
    "9999",
    "01",
    "02",
    "13",
    "29",
    "60",
    "Jan",
    "pm",
    "UTC",
    "\u017f",
]
LABEL_PIECES = [*"ab|,; []'\"\\\0", "7", "1.10", "True", "e\u0301", '{"a":', "}", "\\ud800"]
ZONES = st.sampled_from([None, datetime.UTC, datetime.timezone(datetime.timedelta(hours=-5, seconds=7))])
CELL_KINDS = [
    st.integers(0, 1),
    st.integers() | st.sampled_from([20240131, 2**63 - 1, -(2**63), 2**63]),
    st.floats(),
    st.booleans(),
    st.decimals(places=8) | st.sampled_from([decimal.Decimal("1e40"), decimal.Decimal("1e-50")]),
    st.dates(),
    st.times() | st.timedeltas(),
    st.datetimes(timezones=ZONES),
    st.builds(format, st.datetimes(timezones=ZONES), st.sampled_from(["", "%d/%m/%Y", "%b %d, %Y %I:%M %p"])),
    joined(st.sampled_from(TIME_PIECES), most=12),
    joined(st.sampled_from(LABEL_PIECES), most=6),
    st.lists(st.sampled_from(CELLS) | st.none(), max_size=3),
    st.binary(max_size=3),
    json_values,
    json_values.map(json.dumps),
]
TYPES = [pa.timestamp("s"), pa.timestamp("ns", "No/Where"), pa.date64(), pa.duration("s"), pa.time64("ns")]


def column_of(cell: st.SearchStrategy[Any]) -> st.SearchStrategy[list[Any]]:
    return st.lists(cell, min_size=ROWS, max_size=ROWS)


any_column = st.one_of(
    st.sampled_from(CELL_KINDS).flatmap(column_of),
    st.sampled_from(CELL_KINDS).flatmap(lambda cell: column_of(cell | st.none())),
    column_of(st.one_of(CELL_KINDS)),
    st.builds(
        lambda counts, kind: pa.array(counts, pa.int64()).view(kind),
        column_of(st.integers(-(2**63), 2**63 - 1)),
        st.sampled_from(TYPES),
    ),
    st.builds(
        np.array,
        column_of(st.floats(-6e4, 6e4) | st.sampled_from([np.inf, np.nan])),
        st.sampled_from(["f2", "f4"]),
    ),
)
field = st.sampled_from(["a", "b", "a", "b", "a.a", "a.b.a", "c", ""]) | any_column
key = field | st.lists(field, max_size=3).map(tuple) | st.just(("a", "b"))
time_formats = st.sampled_from(["%s", "%Y%m%d", "%d/%m/%Y"]) | joined(
    st.sampled_from([*"%(\\ -", *(f"%{letter}" for letter in "YYymbdjHIpMSfzZc")]), most=5
)
requests = st.one_of(
    st.fixed_dictionaries({"time": field}, optional={"time_end": field, "time_format": time_formats}),
    st.fixed_dictionaries(
        {"groups": key | st.dictionaries(st.sampled_from(["k", "a"]), key)},
        optional={"missing_groups": st.just("alone"), "may_share": field},
    ),
    st.fixed_dictionaries({"id": key}),
    st.fixed_dictionaries({"multilabel": key}, optional={"separator": st.sampled_from(LABEL_PIECES)}),
    st.fixed_dictionaries({"weight": field}),
)


@given(any_column, any_column, requests, st.booleans(), st.one_of(CELL_KINDS))
def options(folder: Path, a: Any, b: Any, request: dict[str, Any], as_file: bool, cut: Any) -> None:
    """Keys, times, labels and weights from any cells."""
    for unit in ("utc", "date", "integer", "decimal"):
        for read in (read_moment, read_duration):
            with contextlib.suppress(AnerError):
                read(cut, unit, "the cut")
    data: Any = {"a": a, "b": b}
    try:
        open_source(data)
    except AnerError:
        return
    if as_file and isinstance(a, list) and isinstance(b, list):
        data = folder / "data.csv"
        with data.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("a", "b"), *zip(a, b, strict=True)])
    try:
        view = unwrap(ad.load(data, **request))
    except AnerError:
        outcomes["refused"] += 1
        return
    outcomes["loaded"] += 1
    for time_ in view.context.times:
        ticks, unit = time_.annotation.numbers_at(view.rows), time_.annotation.unit
        as_values(ticks, unit)
        assert [read_moment(spell(tick, unit), unit, "a time").tick for tick in ticks] == ticks.tolist()
    if sets := view.context.label_sets:
        for row, code in zip(sets.matrix(view.rows), sets.annotation.codes, strict=True):
            labels = sorted(map(str, sets.classes.values()[row == 1]))
            assert labels == json.loads(sets.annotation.texts[code].as_py())


def main() -> None:
    targets = {target.__name__: target for target in (idx, dialect, tables, jsonl, json_array, options)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"any of {', '.join(targets)}")
    parser.add_argument("--seconds", type=float, default=120, help="for each target")
    arguments = parser.parse_args()
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", LeakageWarning)
    warnings.filterwarnings("ignore", "Generating overly large repr")
    batch = settings(max_examples=1000, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    for name in arguments.targets or targets:
        outcomes.clear()
        target, deadline = batch(targets[name]), time.monotonic() + arguments.seconds
        with tempfile.TemporaryDirectory() as folder:
            while time.monotonic() < deadline:
                target(Path(folder))
        print(f"{name}: {outcomes['loaded']:,} loaded, {outcomes['refused']:,} refused, no other outcome")


if __name__ == "__main__":
    main()
