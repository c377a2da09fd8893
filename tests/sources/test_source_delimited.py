import csv
import gzip
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aner_db.errors import InputError, LeakageWarning, LimitError
from aner_db.limits import Limits
from aner_db.sources import open_source, reopen_source, streams
from aner_db.sources.readers import records

CLEAN = "id,name,size,y\n007,José,1.5,a\n#2,NA,2,b\n3,Bo,-0.25,a\n"
TABLE = {
    "id": ["007", "#2", "3"],
    "name": ["José", "NA", "Bo"],
    "size": [1.5, 2, -0.25],
    "y": ["a", "b", "a"],
}
QUOTED = "".join(",".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in CLEAN.splitlines())
ORDINARY = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no final line end": CLEAN.rstrip(),
    "dos end mark": CLEAN + "\x1a",
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "title": "Visits of 2024\n\n" + CLEAN,
    "title without a gap": "Visits\n" + CLEAN,
    "padded title": "Visits,,,\n,,,\n" + CLEAN,
    "title with a comma": "Visits, 2024\n\n" + CLEAN.replace(",", ";").replace(".", ","),
    "export details": "Exported,2024-01-01\nBy,Ann\n\n" + CLEAN,
    "comments": "# from the lab, 2024\n# rows: 3\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", " ,\xa0 "),
    "quotes": QUOTED,
    "spaces around quotes": QUOTED.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("\n", ",\n", 1),
    "trailing separators in the rows": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "offset table": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "exponents": CLEAN.replace("1.5", "+15E-1"),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_files_read_alike_and_export_unchanged(read, tmp_path, kind):
    source = read(ORDINARY[kind])
    assert source.table().to_pydict() == TABLE
    assert source.sha256 == open_source(TABLE).sha256
    source.write(np.array([2, 0]), tmp_path / "part.tmp")
    part = reopen_source(tmp_path / "part.tmp", json.loads(json.dumps(source.read_options)))
    assert part.table().to_pylist() == source.table(np.array([2, 0])).to_pylist()


def test_export_keeps_the_bytes(read, tmp_path):
    lines = ["id;v\r\n", '007; "a\r\nb"\r\n', "é;1,10\r\n"]
    source = read(gzip.compress("".join(["Title\r\n\r\n", *lines]).rstrip().encode("utf-16")), "x.TXT")
    source.write(np.arange(2), tmp_path / "out")
    assert gzip.decompress((tmp_path / "out").read_bytes()) == "".join(lines).encode("utf-16")
    assert source.suffix == ".txt.gz"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n3\n4,5\n", "line 3 .* has 1 cell, but the header in line 1 has 2"),
        ('a,b\n"x\ny",2\n\n3,4,5\n', "line 5 .* has 3 cells"),
        ("a,b\n1,2\n3,4,\n", "line 3 .* has 3 cells"),
        ("a,b\nr1,x,y\nr2,z,w\n", "line 2 .* has 3 cells"),
        ("a,b\n" + "1,2,\n" * 200 + "1,2,3\n", "line 202 .* has 3 cells"),
        ("text\nhello, world\ngood, bye\n", "line 2 .* has 2 cells"),
        ("a,b,a\n1,2,3\n", "line 1 .* repeats column names"),
        ('a,b\n1,"x\n2,y\n', "line 2 .* never closed"),
        ('a,b\n1,"x\n2,"y\n3,z\n', "line 2 .* after a closing quote"),
        ("a,b;c\nd,e;f\n", "delimiter="),
        ("id,x\n1,2\nid,x\n3,4\n", "repeats its header.*\n.*line 3"),
        ("id,w,h\nno,kg,cm\n1,2,3\n4,5,6\n", "line 2 .* units"),
        ("id,w\n,-\n1,2\n3,5\n", "line 2 .* units"),
        ("id,w\n,kg\na,2\nb,5\n", "line 2 .* units"),
        ("Body,,Lab,\nage,weight,iron,salt\n1,2,3,4\n5,6,7,8\n", "skip_rows=1"),
        ("By,Ann\nid,x,y\n1,2,3\n4,5,6\n", "skip_rows=1"),
        ("1,2,3\n4,5,6\n", "header=False"),
        ("0,1,2\n3,4,5\n", "header=False"),
        ("5\n6\n", "header=False"),
        ("p1,0.5,cat\np2,1,dog\n", "header=False"),
        ("HAM_01,ISIC_07,nv\nHAM_02,ISIC_09,mel\n", "header=False"),
        ("a,b\nЖизнь,1\n".encode("cp1251"), "encoding="),
        ("a,b\né,1\n".encode() + b"\xe9,2\n", "encoding="),
        ("", "no rows"),
        ("a,b\n", "no rows"),
        (gzip.compress(CLEAN.encode())[:-9], "cut short"),
        (bytes(range(256)), "binary"),
        ("<!DOCTYPE html>\n<p>", "web page"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "options", "table"),
    [
        ("1,a\n2,b\n", {"header": False}, {"c0": [1, 2], "c1": ["a", "b"]}),
        ("  1.5  -2\n  3  4\n", {"header": False}, {"c0": [1.5, 3], "c1": [-2, 4]}),
        ("1,5;2\n3,5;4\n", {"header": False}, {"c0": [1.5, 3.5], "c1": [2, 4]}),
        ("1,2\n3,4\n", {"skip_rows": 0}, {"1": [3], "2": [4]}),
        ('x "\ny\na,b\n1,2\n', {"skip_rows": 2}, {"a": [1], "b": [2]}),
        ("land,2019,2020\nfr,1,2\n", {}, {"land": ["fr"], "2019": [1], "2020": [2]}),
        ("0,1\n0.5,1.5\n", {}, {"0": [0.5], "1": [1.5]}),
        (",a\n0,x\n1,y\n", {}, {"Unnamed: 0": [0, 1], "a": ["x", "y"]}),
        ("a,b;c\nd,e;f\n", {"delimiter": ";"}, {"a,b": ["d,e"], "c": ["f"]}),
        ("id,tags\n1,a|b\n2,c|d\n", {}, {"id": [1, 2], "tags": ["a|b", "c|d"]}),
        ('a,b\n5" disk,1\n3" disk,2\n', {}, {"a": ['5" disk', '3" disk'], "b": [1, 2]}),
        ('a\n1\n""\n\n2\n', {}, {"a": [1, None, 2]}),
        ("a\nЖизнь\n".encode("cp1251"), {"encoding": "cp1251"}, {"a": ["Жизнь"]}),
        ("a;b\n1.234,5;1.200\n", {"decimal": ","}, {"a": [1234.5], "b": [1200]}),
        ('a,b\n"1,234.5",1 200\n', {"decimal": "."}, {"a": [1234.5], "b": [1200]}),
        ("a;b\n1,234;0,5\n", {}, {"a": [1.234], "b": [0.5]}),
        ("a\n1\n?\n-999\nNA\n", {"missing": ["?", "-999"]}, {"a": [1, None, None, None]}),
        ("a,b,c\nTrue,inf,1-2\nNA,1.,3\n", {}, {"a": [True, None], "b": [np.inf, 1], "c": ["1-2", "3"]}),
        (f"a,b\n{2**53 + 1},{2**64}\n", {}, {"a": [2**53 + 1], "b": [str(2**64)]}),
    ],
)
def test_what_is_read(read, content, options, table):
    assert read(content, **options).table().to_pydict() == table


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('x,t\n1,"a\nb"\n\n?,c\n3,d\n', r'"\?" in line 5.\n.*missing=\["\?"\] \(--missing\).*exclude='),
        ("x\n1.5\n#DIV/0!\n", "#DIV/0!"),
        ("x\n1\n2\n3\n" + "unknown\n" * 9, "unknown"),
        ("x\n12%\n15%\n", "12%"),
        ("x\n1.5\n080\n", "080.*\n.*features="),
        ('x\n"1,234"\n5\n', "decimal="),
        ("x;y\n1,234;1\n5;2\n", "decimal="),
        ("x;y\n1.234;0,5\n5;2\n", "decimal="),
        ("x;y\n0,5;1\n1.072,25;2\n", "1.072,25"),
    ],
)
def test_a_numeric_column_never_drops_out_silently(read, content, message):
    source = read(content)
    with pytest.raises(InputError, match=message):
        source.default_features(())
    with pytest.warns(LeakageWarning, match=message):
        source.warn_of_columns((), None, default_features=True)
    assert "x" not in source.default_features(["x"])


def test_codes_and_words_are_not_stray(read):
    source = read("zip,name,n\n01234,Ann,1\n99501,Bo,2\n10001,7,3\n")
    assert source.default_features(()) == ("n",)
    assert source.matrix(("zip",)).ravel().tolist() == [1234, 99501, 10001]
    with pytest.raises(InputError, match='"Ann" in line 2'):
        source.require_numeric(["name"])


def test_a_totals_row_warns(read):
    with pytest.warns(LeakageWarning, match="totals"):
        read("id,x\na,1\nb,2\nTotal,3\n")


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (CLEAN, "sise", 'did you mean "size"'),
        ("a:b\nc:d\n", "b", "delimiter="),
        ("x,y\ncat,dog\n", "c1", "header=False"),
        ("By,Ann\nid,y\na,b\n", "id", "skip_rows=1"),
        ("ab,AB\n1,2\n", "Ab", "exactly"),
    ],
)
def test_an_unknown_column_names_the_remedy(read, content, name, message):
    with pytest.raises(InputError, match=message):
        read(content).resolve(name)
    assert read(CLEAN).resolve(" SIZE ") == "size"


@pytest.mark.parametrize(
    "options",
    [
        {"sheet": "a"},
        {"header": 0},
        {"delimiter": ";;"},
        {"decimal": ";"},
        {"encoding": "rot13"},
        {"encoding": "ascii"},
        {"skip_rows": -1},
        {"skip_rows": 9},
        {"format": "xml"},
        {"missing": [None]},
    ],
)
def test_bad_options_are_named(read, options):
    with pytest.raises(InputError, match=f"{next(iter(options))}="):
        read(CLEAN, **options)


def test_limits(read, monkeypatch):
    monkeypatch.setattr(streams, "FREE_EXPANSION", 1 << 20)
    for content, limits, name in [
        (CLEAN, Limits(source_rows=2), "source_rows"),
        (CLEAN, Limits(source_columns=3), "source_columns"),
        ("a" * 5000, Limits(line_bytes=1000), "line_bytes"),
        ('a\n"' + "b\n" * 5000, Limits(line_bytes=1000), "line_bytes"),
        (gzip.compress(b"a,b\n" + b"1,2\n" * 2_000_000), Limits(), "expansion_ratio"),
    ]:
        with pytest.raises(LimitError, match=name):
            read(content, limits=limits)
    assert read(CLEAN, limits=Limits(source_rows=3)).row_count == 3


@pytest.mark.parametrize("block_bytes", [1, 7, 64])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_block_boundaries_change_nothing(read, monkeypatch, block_bytes, encoding):
    rows = [[f"k{n}", ["a", 'b"\r\n\r\nc', "d,e", "x y"][n % 4], str(n)] for n in range(30)] + [
        ["é", "f", "?"]
    ]
    text = io.StringIO()
    csv.writer(text).writerows([["id", "t", "n"], *rows])
    monkeypatch.setattr(streams, "BLOCK_BYTES", block_bytes)
    source = read(text.getvalue().encode(encoding))
    assert [list(row.values()) for row in source.table().to_pylist()] == rows
    with pytest.raises(InputError, match="line 48"):
        source.default_features(())


@given(st.lists(st.sampled_from([*'a1,,"" \t\n\r\0é', '"a"', "\r\n"]), max_size=14), st.integers(1, 3))
def test_arrow_and_the_scanner_agree(pieces, width):
    block = ("".join(pieces) + "\n").encode()
    if parsed := records.parse_regular(block, ",", width, 1):
        batch, size = parsed
        scanned = [r for r in records.scan(block[:size].decode(), ",", 1) if not records.is_blank(r, width)]
        expected = records.from_records(scanned, width)
        assert not any(record.fault for record in scanned)
        assert (batch.columns, batch.records) == (expected.columns, expected.records)
        assert batch.lines.tolist() == expected.lines.tolist()


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("catalogue/iris.data", (150, 5)),
        ("catalogue/wine.data", (178, 14)),
        ("groups/musk_clean1.data", (476, 169)),
        ("groups/har/subject_train.txt", (7352, 1)),
        ("groups/har/y_test.txt", (2947, 1)),
    ],
)
def test_real_files_without_a_header(real_data, name, shape):
    with pytest.raises(InputError, match=r"header=False \(--no-header\)"):
        open_source(real_data / name)
    assert open_source(real_data / name, header=False).table().shape == shape


def test_real_files_with_a_header(real_data):
    assert len(open_source(real_data / "groups/parkinsons.data").default_features(["status"])) == 22
    assert len(open_source(real_data / "leakage/dermamnist_split.csv").keys("lesion_id").texts) == 7470
    assert len(open_source(real_data / "text/sotu_1790_1860.jsonl").keys("president").texts) == 14
