import datetime as dt
import gzip
import hashlib
import json
import re
import struct
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aner_db.sources import catalogue_source, open_source, row_digests, tensor_source


def encode(value):
    """The word and payload of one value, as docs/formats.md gives them."""

    def tagged(tag, payload=b""):
        return struct.pack("<Q", tag << 48 | len(payload)) + payload

    if value is None or value == "" or value != value:
        return tagged(0x7FF8)
    if isinstance(value, bool):
        return tagged(0x7FFA if value else 0x7FF9)
    if isinstance(value, int) and float(value) != value:
        return tagged(0x7FFC, str(value).encode())
    if isinstance(value, int | float):
        return struct.pack("<d", value + 0.0)
    if isinstance(value, str):
        pattern = r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.\d{1,9})?(Z|\+00:?00)?"
        if moment := re.fullmatch(pattern, value, re.ASCII):
            day, time, fraction, zone = moment.groups("")
            value = f"{day} {time}{fraction.rstrip('0').rstrip('.')}{zone and 'Z'}".removesuffix(" 00:00:00")
        return tagged(0x7FFB, value.encode())
    if isinstance(value, list):
        return tagged(0x7FFD, b"".join(map(encode, value)))
    fields = [(name.encode(), encode(value[name])) for name in sorted(value)]
    return tagged(0x7FFE, b"".join(tagged(0x7FFB, name) + v for name, v in fields if v != encode(None)))


def reference(table):
    message = b"aner_db table 1\n" + struct.pack("<QQ", len(next(iter(table.values()))), len(table))
    for name in sorted(table):
        values = [encode(value) for value in table[name]]
        message += struct.pack("<Q", len(name.encode())) + name.encode()
        message += hashlib.sha256(b"".join(value[:8] for value in values)).digest()
        message += hashlib.sha256(b"".join(value[8:] for value in values)).digest()
    return hashlib.sha256(message).hexdigest()


def digest(values):
    return open_source({"a": values}).sha256


moments = st.from_regex(r"2024-01-10[T ](00|10):00:[01]0(\.[01]{1,10})?(Z|\+00:?00|\+01:00)?", fullmatch=True)
kinds = [
    st.booleans(),
    st.integers(-(2**63), 2**63 - 1),
    st.integers(2**63, 2**64 - 1),
    st.integers(-(2**80), 2**80),
    st.floats(),
    st.text(max_size=4) | moments,
]


def nested(items):
    items = items | st.none()
    return st.lists(items, max_size=3) | st.dictionaries(st.sampled_from(["b", "a", "é", ""]), items)


kinds += [nested(kind) for kind in kinds] + [
    nested(nested(kinds[-1])),
    st.recursive(st.one_of(kinds), nested),
]
columns = st.sampled_from(kinds).flatmap(lambda kind: st.lists(kind | st.none(), min_size=4, max_size=4))


@given(st.dictionaries(st.text(max_size=2), columns, min_size=1, max_size=3))
@pytest.mark.slow
def test_digest_agrees_with_the_scalar_reference(table):
    assert open_source(table).sha256 == reference(table)


def test_pinned_digests(fixtures):
    every_kind = {
        "a": [None, False, True, -0.0, 1.5, 2**53 + 1, "é", [1, "x"], {"k": 1}, "2024-01-15T10:00:00.50Z"]
    }
    assert (
        open_source(every_kind).sha256
        == reference(every_kind)
        == "a38710624d903b76b9b0230711d2bad113a3262de5b81657e9a37a4cc604220b"
    )
    assert (
        open_source({"x": [1, 2.5], "y": ["a", None]}).sha256
        == "3a0a0cbf01c4801561f9036c7db7a973fbdde84615d8d60b4c2821dff6046c49"
    )
    assert (
        catalogue_source("iris").sha256 == "4b4fa16f35d68c51093209c0a50fb17764e15f69a95af57bff5d64242856b2e3"
    )
    assert (
        catalogue_source("wine").sha256 == "d00fd60b9e150343dd2d3b6e1bf0e5675499cb3855ee7e13fff9f2a62dffa844"
    )
    for name in ("visits.csv", "visits.jsonl", "visits.xlsx"):
        assert (
            open_source(fixtures / "files" / name).sha256
            == "a01840787bab684fbe9d1c836371f000d5f9a80369493b2ca3f65add16909538"
        )


@pytest.mark.parametrize(
    "spellings",
    [
        [[80, 0], [80.0, -0.0], np.array([80, 0], "u1"), np.array([80, 0], ">f4"), np.array([80, 0], "f2")],
        [
            [1, None],
            [1.0, np.nan],
            [1, -np.nan],
            np.ma.array([1, 2], mask=[0, 1]),
            pa.array([1, None], pa.int8()),
        ],
        [[2**60, 1.1], [2.0**60, 1.1], [Decimal(2**60), Decimal("1.10")]],
        [[2**53 + 1], np.array([2**53 + 1], "u8"), [Decimal(2**53 + 1)]],
        [[None, None], ["", None], [np.nan, np.nan], pa.nulls(2, pa.date32())],
        [
            ["a", "é", "a"],
            np.array(["a", "é", "a"]),
            [b"a", "é".encode(), b"a"],
            pa.array(["a", "é", "a"], pa.string_view()),
            pa.array(["a", "é", "a"]).dictionary_encode(),
            pa.chunked_array([["a"], [], ["é", "a"]]),
            pa.array(["x", "a", "é", "a"])[1:],
        ],
        [["ab", "c"], np.array(["ab", "c"]), pa.RunEndEncodedArray.from_arrays([1, 2], ["ab", "c"])],
        [
            ["2024-01-15"],
            [dt.date(2024, 1, 15)],
            [dt.datetime(2024, 1, 15)],
            np.array(["2024-01-15"], "M8[ns]"),
        ],
        [["2024-01-15 09:00:00+00:00"], [dt.datetime.fromisoformat("2024-01-15 10:00+01:00")]],
        [["10:00:00", "10:00:00.5"], [dt.time(10), dt.time(10, 0, 0, 500_000)]],
        [[dt.timedelta(seconds=2)], np.array([2000], "m8[ms]"), ["2000000000 ns"]],
        [
            [[1, 2], [3, 4]],
            np.array([[1, 2], [3, 4]]),
            [np.array([1, 2]), (3.0, 4.0)],
            pa.array([[0, 0], [1, 2], [3, 4]], pa.list_(pa.int16(), 2))[1:],
            pa.array([[1, 2], [3, 4]], pa.list_view(pa.int16())),
        ],
        [
            [[{"key": "k", "value": 1}]],
            pa.array([[("j", 0)], [("k", 1)]], pa.map_(pa.string(), pa.int8()))[1:],
        ],
    ],
)
def test_equal_values_have_one_digest(spellings):
    assert len(set(map(digest, spellings))) == 1


def test_different_tables_have_different_digests():
    tables = [
        [7],
        ["7"],
        [7, "7"],
        ["7", 7],
        [True],
        [1],
        ["ab", "c"],
        ["a", "bc"],
        [2**53],
        [2**53 + 1],
        [None],
    ]
    tables += [
        [0],
        [[]],
        [[None]],
        [[1], [2, 3]],
        [[1, 2], [3]],
        [" a"],
        ["a"],
        [np.inf],
        [-np.inf],
        [None, None],
    ]
    assert len(set(map(digest, tables))) == len(tables)
    assert open_source({"b": [7]}).sha256 != digest([7])
    assert open_source({"a": [1], "b": [2]}).sha256 != open_source({"a": [2], "b": [1]}).sha256


def test_one_table_in_every_format(tmp_path):
    pd, pl = pytest.importorskip("pandas"), pytest.importorskip("polars")
    table = {
        "code": ["007", "12", "1.10"],
        "count": [1, None, -3],
        "weight": [0.1, 1e-7, None],
        "flag": [True, None, False],
        "note": ['say "hi", twice', "", "two\nlines"],
        "nothing": [None, None, None],
        "day": [dt.date(2024, 1, 15), None, dt.date(1999, 12, 31)],
        "moment": [dt.datetime(2024, 1, 15), dt.datetime(2024, 1, 15, 10, 30, 0, 250_000), None],
    }
    arrow, frame = pa.table(table), pd.DataFrame(table)
    frame.to_csv(tmp_path / "pandas.csv", index=False)
    frame.to_excel(tmp_path / "pandas.xlsx", index=False)
    frame.set_index("code").to_parquet(tmp_path / "named_index.parquet")
    frame.set_axis([5, 3, 9]).to_parquet(tmp_path / "unnamed_index.parquet")
    pl.DataFrame(table).write_csv(tmp_path / "polars.csv")
    pl.DataFrame(table).write_ndjson(tmp_path / "polars.jsonl")
    pl.DataFrame(table).write_parquet(tmp_path / "polars.parquet")
    pyarrow.csv.write_csv(arrow, tmp_path / "arrow.csv")
    pq.write_table(arrow, tmp_path / "arrow.parquet", row_group_size=2, compression="gzip")
    lines = "\n".join(json.dumps(row, default=str) for row in arrow.to_pylist())
    (tmp_path / "gzipped").write_bytes(gzip.compress(lines.encode()))
    frames = [
        table,
        arrow.select(arrow.column_names[::-1]),
        arrow.to_batches()[0],
        frame,
        frame.convert_dtypes(),
        frame.astype({"code": "category"}),
        frame.set_index("code"),
        pl.DataFrame(table).with_columns(pl.col("code").cast(pl.Categorical)),
    ]
    expected = open_source(table).sha256
    for data in [*frames, *tmp_path.iterdir()]:
        assert open_source(data, keep=["code"]).sha256 == expected, data


def test_a_named_range_index_is_a_column(tmp_path):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"x": [5, 6]}).rename_axis("id")
    frame.to_parquet(tmp_path / "f.parquet")
    for data in (frame, pa.Table.from_pandas(frame), tmp_path / "f.parquet"):
        assert open_source(data).sha256 == reference({"id": [0, 1], "x": [5, 6]})


@pytest.mark.parametrize("name", ["HAM10000_metadata.csv", "InstEval.csv", "VerbAgg.csv"])
def test_real_files_match_their_frames(real_data, tmp_path, name):
    pd = pytest.importorskip("pandas")
    path = real_data / "groups" / name
    frame = pd.read_csv(path)
    frame.to_parquet(tmp_path / "f.parquet")
    frame.to_json(tmp_path / "f.jsonl", orient="records", lines=True)
    assert len({open_source(data).sha256 for data in (path, frame, *tmp_path.iterdir())}) == 1


@pytest.mark.parametrize("dtype", ["f8", ">f4", "u1", "i8", "u8", "?"])
def test_a_tensor_has_the_digest_of_its_table(dtype):
    matrix = np.random.default_rng(0).integers(0, 200, (20_000, 11)).astype(dtype)
    special = {"f": [np.nan, -0.0], "i": [2**62 + 1, -(2**63)]}
    matrix[-2:, 3] = special.get(matrix.dtype.kind, 1)
    labels = np.arange(len(matrix)) % 3
    table = {f"x{index}": column for index, column in enumerate(matrix.T)} | {"label": labels}
    assert tensor_source(matrix, labels).sha256 == open_source(table).sha256


def test_long_columns_agree_with_the_reference():
    table = {"n": list(range(70_000)), "s": [None if n % 7 == 0 else str(n) for n in range(70_000)]}
    table["mixed"] = [n if n % 2 else str(n) for n in range(70_000)]
    assert open_source(table).sha256 == reference(table)


def hashes(source, columns=None):
    found = row_digests(source, columns or source.column_names, np.arange(source.row_count))
    assert found.shape == (source.row_count, 2) and found.dtype == np.uint64
    return [tuple(row) for row in found.tolist()]


def test_row_digests_match_across_formats_and_stray_words(read):
    typed = open_source({"b": ["x", None, "y"], "a": [7.0, None, 0.5], "c": [True, False, None]})
    worded = read(f"A,B,C\n7,x,TRUE\nNA,,false\n.50,y,\noops,{'long' * 30},maybe\n")
    assert hashes(worded)[:3] == hashes(typed)
    assert hashes(read(f"a\n{2**53 + 1}\nx\n"))[0] == hashes(open_source({"a": [2**53 + 1]}))[0]


def test_row_digests_tell_rows_apart():
    rows = [
        (1, 2),
        (2, 1),
        ("ab", "c"),
        ("a", "bc"),
        ("007", 0),
        (7, 0),
        (None, 0),
        (0, None),
        ([1], [2]),
        ([1, 2], []),
    ]
    rows += [
        ("12345678abcdefgh", 0),
        ("abcdefgh12345678", 0),
        ("a", 0),
        ("a\0", 0),
        ("x" * 99, 0),
        ("x" * 98 + "y", 0),
    ]
    found = hashes(open_source({"a": [a for a, _ in rows], "b": [b for _, b in rows]}))
    assert len({first for first, _ in found}) == len({second for _, second in found}) == len(rows)
