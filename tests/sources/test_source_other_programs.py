"""Files and frames as other programs write them, and splits that were stored under an older reading."""

import contextlib
import csv
import datetime
import json
import struct

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import aner_db as ad
from aner_db.sources import find_source, open_source, reopen_source, streams

openpyxl = pytest.importorskip("openpyxl")

SPEECH = 'id\ttext\n1\t"Stop, he said\n2\tplain\n3\tand left"\n4\tend\n'
FAR = [datetime.datetime(9999, 12, 31, 0, 0, 0, 7), None, datetime.datetime(1500, 1, 1)]


def text_file(folder, content=SPEECH):
    (folder / "data.tsv").write_text(content)
    return folder / "data.tsv"


def sheet(folder, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


def xlsxwriter_sheet(folder, write):
    with pytest.importorskip("xlsxwriter").Workbook(folder / "book.xlsx") as book:
        cells = book.add_worksheet("Sheet")
        cells.write_row(0, 0, ["x", "y"])
        cells.write_column(1, 0, [0, 1])
        write(cells)
    return folder / "book.xlsx"


def zeros_for_formulas(folder):
    return xlsxwriter_sheet(folder, lambda cells: cells.write_column(1, 1, ["=A2*2", "=A3*2"]))


def int96_file(folder, table=None):
    table = table or pa.table({"at": FAR})
    pq.write_table(table, folder / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    return folder / "t.parquet"


def parquet_folder(folder, mark=None):
    (folder / "data").mkdir()
    for number in (1, 2):
        pq.write_table(pa.table({"x": [number]}), folder / "data" / f"{number}.parquet")
    if mark:
        (folder / mark).parent.mkdir()
        (folder / mark).touch()
    return folder


@pytest.mark.parametrize("block_bytes", [8, 1 << 20])
@pytest.mark.parametrize(
    "content",
    [
        SPEECH,
        SPEECH.replace("\t", "|"),
        'id\ttext\n1\t"Stop"\n2\the said "no"\n',
        'id\ttext\n1\t"Stop, now"\n2\the said "no"\n',
        'id\ttext\n1\t"Go on"\n2\tSo be it\n',
    ],
)
def test_quotes_that_fit_both_ways_need_the_option(content, block_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", block_bytes)
    path = text_file(tmp_path, content)
    with pytest.raises(ad.InputError, match=r"(?s)line 2 .*quoting=False \(--no-quoting\).*quoting=True"):
        ad.load(path)
    literal = open_source(path, quoting=False)
    assert literal.table()["text"].to_pylist() == [line[2:] for line in content.splitlines()[1:]]
    assert reopen_source(path, literal.read_options).sha256 == literal.sha256
    enclosed = ad.load(path, quoting=True)
    assert len(enclosed) == 2 and enclosed.to_arrow()["text"][0].as_py()[0] != '"'


@pytest.mark.parametrize("line", ['"Stop," he said', '"Stop', '"a" and "b"'])
def test_quoted_speech_has_a_way_out(line, tmp_path):
    path = text_file(tmp_path, f"text\tid\n{line}\t1\nplain, too\t2\n")
    with pytest.raises(ad.InputError, match="quoting=False"):
        ad.load(path)
    assert ad.load(path, quoting=False).to_arrow()["text"][0].as_py() == line


@pytest.mark.parametrize("style", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])
@pytest.mark.parametrize("text", ['say "no"', '"no"', "two\nlines", "a\ttab"])
@pytest.mark.parametrize("header", [True, False])
def test_what_a_quoting_writer_wrote_needs_no_option(style, text, header, tmp_path):
    frame = pd.DataFrame({"c0": [1, 2, 3], "c1": [text, "plain", None]})
    path = text_file(tmp_path, frame.to_csv(sep="\t", index=False, quoting=style, header=header))
    assert open_source(path, header=header).sha256 == open_source(frame).sha256


def test_quoting_is_a_flag_for_delimited_text(tmp_path):
    for data, quoting in ((text_file(tmp_path), csv.QUOTE_NONE), ({"x": [1]}, False)):
        with pytest.raises(ad.InputError, match="quoting="):
            ad.load(data, quoting=quoting)


@pytest.mark.parametrize(
    ("rows", "cell"),
    [
        ([["x", "y"], [1, 5], [2, "=A3*2"]], "B3"),
        ([["x", "y"], [1, None], [2, "=A3*2"]], "B3"),
        ([["x", "y"], [1, 2], ["=A2", "=B2"]], "A3"),
        ([["x", '="y"'], [1, 2]], "B1"),
    ],
)
def test_a_formula_without_a_result_is_named(rows, cell, tmp_path):
    with pytest.raises(ad.InputError, match=f"(?s)never calculated.*cell {cell}"):
        open_source(sheet(tmp_path, rows))


def test_a_stored_zero_is_no_result(tmp_path):
    with pytest.raises(ad.InputError, match='"=A2\\*2" in cell B2'):
        open_source(zeros_for_formulas(tmp_path))
    path = xlsxwriter_sheet(
        tmp_path, lambda s: [s.write_formula(n + 1, 1, "=A2*2", None, 2 * n) for n in (0, 1)]
    )
    assert open_source(path).numbers("y").tolist() == [0, 2]
    assert open_source(sheet(tmp_path, [["=TODAY()"], [], ["x", "y"], [1, 2]]), skip_rows=2).row_count == 1


def test_a_zero_that_was_calculated_is_a_result(tmp_path):
    with pytest.importorskip("xlsxwriter").Workbook(tmp_path / "book.xlsx") as book:
        book.calc_on_load = False  # as after a spreadsheet program has saved it
        book.add_worksheet().write_column(0, 0, ["x", "=1-1", "=2-2"])
    assert ad.load(tmp_path / "book.xlsx").features().tolist() == [[0], [0]]


def test_escapes_in_a_sheet_are_decoded_once(tmp_path):
    texts = ["a\r\nb\x01", "_x000D_ and x005F_"]
    source = open_source(xlsxwriter_sheet(tmp_path, lambda cells: cells.write_column(1, 1, texts)))
    source.write(np.arange(2), tmp_path / "out")
    assert source.table()["y"].to_pylist() == open_source(tmp_path / "out").table()["y"].to_pylist() == texts


@pytest.mark.parametrize("values", [FAR, [[{"at": at}] for at in FAR]])
def test_int96_timestamps_keep_their_year(values, tmp_path):
    source = open_source(int96_file(tmp_path, pa.table({"at": values})))
    source.write(np.arange(3), tmp_path / "out")
    assert source.table()["at"].to_pylist() == pq.read_table(tmp_path / "out")["at"].to_pylist() == values
    assert source.sha256 == open_source({"at": values}).sha256


def test_int96_nanoseconds_are_kept_or_their_loss_is_told(tmp_path):
    fine = pa.table({"fine": pa.array([1, 1001, None], pa.timestamp("ns"))})
    assert open_source(int96_file(tmp_path, fine)).sha256 == open_source(fine).sha256
    with pytest.warns(ad.LeakageWarning, match="cut to microseconds"):
        open_source(int96_file(tmp_path, fine.append_column("at", pa.array(FAR))))


def test_int96_with_a_negative_time_of_day(tmp_path):
    """As PyArrow 22 and earlier wrote times before 1970."""

    def written(other):
        times, path = [datetime.datetime(1970, 1, 1, 5), other], tmp_path / f"{other.year}.parquet"
        options = {"compression": "none", "use_dictionary": False, "store_schema": False}
        pq.write_table(pa.table({"at": times}), path, use_deprecated_int96_timestamps=True, **options)
        five_hours = 5 * 3600 * 10**9
        path.write_bytes(
            path.read_bytes().replace(*(struct.pack("<q", n) for n in (five_hours, -five_hours)))
        )
        return path

    read = open_source(written(datetime.datetime(2020, 1, 1))).table()["at"].cast(pa.timestamp("us"))
    assert read.to_pylist() == [datetime.datetime(1969, 12, 31, 19), datetime.datetime(2020, 1, 1)]
    with pytest.raises(ad.InputError, match="negative time of day"):
        open_source(written(FAR[0]))


def test_int96_within_one_wrap_keeps_its_year(tmp_path):
    times = [datetime.datetime(2300, 1, 1, 5)]
    assert open_source(int96_file(tmp_path, pa.table({"at": times}))).table()["at"].to_pylist() == times


RECORDS = [{"id": 1, "text": 'a], "b"', "tags": ["x"]}, {"text": "é", "id": 2}]


@pytest.mark.parametrize("indent", [None, 2])
def test_records_load_from_an_array_or_a_list(indent, read, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 16)
    source = read(
        json.dumps(RECORDS, indent=indent).encode("utf-16"), "rows.json", limits=ad.Limits(line_bytes=90)
    )
    lines = read("\n".join(map(json.dumps, RECORDS)), "rows.jsonl")
    assert (
        source.sha256 == lines.sha256 == open_source(RECORDS).sha256 == open_source(r for r in RECORDS).sha256
    )
    source.write(np.array([1, 0]), tmp_path / "out")
    assert json.loads((tmp_path / "out").read_bytes()) == RECORDS[::-1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[]", "no rows"),
        ('[{"a": 1},\n 2]', "line 2 .* not a JSON object"),
        ('[{"a": 1},\n{"a": ', "(?s)not one JSON array.*line 2"),
        ('[{"a": 1}', "not one JSON array"),
        ('[{"a": 1}]\n[{"a": 2}]', "after the array"),
        ('[{"a": 1, "a": 2}]', "repeats the key"),
        ('[{"a": ' + "[" * 100_000, "nesting"),
    ],
    ids=range(7),
)
def test_a_bad_array_is_named(content, message, read):
    with pytest.raises(ad.InputError, match=message):
        read(content, "rows.json")


class Rows:
    """As much of a Hugging Face Dataset as it takes to pass for a column."""

    column_names = ("x",)

    def __iter__(self):
        return iter([{"x": 1}, {"x": 2}])


@pytest.mark.parametrize("part", [Rows(), list(Rows()), pd.DataFrame(Rows()), pa.table({"x": [1, 2]})])
def test_a_dict_of_tables_names_its_parts(part):
    with pytest.raises(ad.InputError, match='parts "train", "test"'):
        ad.load({"train": part, "test": part})


def test_columns_of_records_and_matrices_are_not_parts():
    assert len(ad.load({"question": list(Rows()), "answer": list(Rows())})) == 2
    assert len(ad.load({"a": pd.DataFrame(np.eye(2)), "b": pd.DataFrame(np.eye(2))})) == 2
    for bad in ([{"x": 1}, 2], {"\ud800": [1]}):
        with pytest.raises(ad.InputError):
            ad.load(bad)


WORDS = pa.array(["a", None, "b" * 20], pa.string_view())


@pytest.mark.parametrize(
    "array",
    [
        pa.MapArray.from_arrays([0, 2, 2, 3], pa.array(list("klm"), pa.string_view()), WORDS),
        pa.ListViewArray.from_arrays([1, 0, 0], [2, 0, 1], WORDS, mask=pa.array([False, True, False])),
        pa.StructArray.from_arrays([pa.RunEndEncodedArray.from_arrays([1, 2, 3], WORDS)], ["w"]),
    ],
    ids=["map", "list view", "runs"],
)
def test_nested_views_work(array, tmp_path):
    sources = [open_source(pa.table({"c": array}))]
    try:
        pq.write_table(pa.table({"c": array}), tmp_path / "in.parquet")
        sources.append(open_source(tmp_path / "in.parquet"))
    except pa.ArrowNotImplementedError:
        pass
    for source in sources:
        source.write(np.array([2, 1, 0]), tmp_path / "out")
        assert pq.read_table(tmp_path / "out")["c"].to_pylist() == array.to_pylist()[::-1]


def test_bool8_is_a_feature(tmp_path):
    table = pa.table({"on": pa.ExtensionArray.from_storage(pa.bool8(), pa.array([5, 0, None], pa.int8()))})
    pq.write_table(table, tmp_path / "t.parquet")
    for data in (table, tmp_path / "t.parquet"):
        np.testing.assert_equal(ad.load(data).features(), [[1], [0], [np.nan]])


def test_a_union_inside_a_struct_is_refused():
    union = pa.UnionArray.from_sparse(pa.array([0, 1], pa.int8()), [pa.array([1, 2]), pa.array(["a", "b"])])
    with pytest.raises(ad.InputError, match="union"):
        ad.load({"c": pa.StructArray.from_arrays([union], ["u"], mask=pa.array([False, True]))})


# How to write each file, then the read options and the digest that version 0.1 stored for it.
XLSX = {"format": "xlsx", "sheet": "Sheet"}
RELEASED = {
    "quotes": (
        text_file,
        {"format": "csv"},
        "3672c6db6fbdbc652f285b73f10aa76b15375d91f84d1484e2663dab49ebe755",
    ),
    "zeros": (zeros_for_formulas, XLSX, "a3a364893f288762962a786fc9ab70ec876fecf502f1de3116fb44566c69d8dc"),
    "formula": (
        lambda folder: sheet(folder, [["x"], [1], ["=A2"], [2]]),
        XLSX,
        "4ec85a5b0d807778cce426f4ae11ba0f92363c300ecb073df55be6d84db7adee",
    ),
    "escapes": (
        lambda folder: xlsxwriter_sheet(folder, lambda s: s.write(1, 1, "a\rb _x0041_")),
        XLSX,
        "f3d51771a56af1a3bdd0a51fc6f00d64c3f3da66521adb0cbfce77ceb10947f3",
    ),
    "int96": (
        int96_file,
        {"format": "parquet"},
        "210a6406ae9368ba76ee66b094c369e1690d269194b1c54aba9a75c7a7752a83",
    ),
    "iceberg": (
        lambda folder: parquet_folder(folder, "metadata/v1.metadata.json"),
        {"format": "parquet"},
        "4ec85a5b0d807778cce426f4ae11ba0f92363c300ecb073df55be6d84db7adee",
    ),
}


@pytest.mark.parametrize("name", RELEASED)
def test_the_old_reading_is_used_only_for_its_digest(name, tmp_path):
    write, options, sha256 = RELEASED[name]
    path = write(tmp_path)
    for reopen in (
        lambda digest: reopen_source(path, options, ad.Limits(), digest),
        lambda digest: find_source(path, [options], ad.Limits(), digest),
        lambda digest: find_source(path, [], ad.Limits(), digest),
    ):
        with pytest.warns(ad.LeakageWarning, match="an earlier aner_db"):
            source = reopen(sha256)
        assert open_source(source.table()).sha256 == source.sha256 == sha256
        with contextlib.suppress(ad.InputError):
            assert reopen("0" * 64).sha256 != sha256


def test_a_changed_file_is_not_read_in_the_old_way(tmp_path):
    with pytest.raises(ad.InputError, match="quoting=False"):
        reopen_source(text_file(tmp_path), {"format": "csv"}, sha256="0" * 64)


def test_a_folder_that_was_stored_without_its_files_reopens(tmp_path):
    sha256 = RELEASED["iceberg"][2]
    assert reopen_source(parquet_folder(tmp_path), {"format": "parquet"}, sha256=sha256).sha256 == sha256


def test_a_dict_of_tables_that_was_split_as_columns_reopens():
    with pytest.warns(ad.LeakageWarning, match="dict of tables"):
        find_source(
            {"train": Rows(), "test": Rows()},
            [],
            ad.Limits(),
            "ca2f0ecff4efe6d45a5c7be1b5779d41d68415b68b5f92969e5ccd7085733590",
        )


def test_an_array_may_follow_skipped_lines(read):
    content = '// exported today\n[{"x": 1},\n {"x": "?"}, {"x": 3}]'
    with pytest.raises(ad.InputError, match="skip_rows=1"):
        read(content, "rows.json")
    with pytest.raises(ad.InputError, match='"\\?" in line 3'):
        read(content, "rows.json", skip_rows=1).default_features(())


def test_row_names_without_a_header_cell_are_named(read):
    with pytest.raises(ad.InputError, match="write.table"):
        read('"x"\t"y"\n"1"\t5\t"a"\n"2"\t6\t"b"\n')
