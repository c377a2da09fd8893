import datetime as dt
import pickle
import sys

import numpy as np
import pytest

from aner_db.errors import InputError, LimitError
from aner_db.limits import Limits
from aner_db.sources import open_source, reopen_source

openpyxl = pytest.importorskip("openpyxl")

ROWS = [["id", "x", "day"], ["007", 1.5, dt.datetime(2024, 1, 15)], [7, 2, None]]
TABLE = {"id": ["007", "7"], "x": [1.5, 2], "day": ["2024-01-15", None]}


@pytest.fixture
def workbook(tmp_path):
    def write(change=None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        if change:
            change(sheet)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write


@pytest.mark.parametrize(
    "sheets",
    [
        {"Data": ROWS},
        {"Notes": [["Read me"], ["Made in May"]], "Data": ROWS, "Empty": []},
        {"Data": [["Visits"], [], *ROWS]},
        {"Data": [[], *([None, *row] for row in ROWS)]},
        {"Data": [ROWS[0], [], [" 007 ", "1.5", "2024-01-15"], [" "], ROWS[2]]},
    ],
)
def test_ordinary_workbooks_read_alike(workbook, sheets):
    source = open_source(workbook(**sheets))
    assert source.table().to_pydict() == TABLE
    assert source.keys("id").values().tolist() == ["007", "7"]
    assert reopen_source(source.path, source.read_options).sha256 == source.sha256


def test_several_tables_need_a_sheet(workbook):
    path = workbook(A=ROWS, B=ROWS[:2])
    for options in ({}, {"sheet": "C"}, {"sheet": 2}):
        with pytest.raises(InputError, match='"A", "B".*\n.*sheet='):
            open_source(path, **options)
    assert [open_source(path, sheet=sheet).row_count for sheet in ("a", "B", 1, "1")] == [2, 1, 1, 1]


def test_keys_are_what_the_sheet_shows(workbook):
    path = workbook(lambda sheet: setattr(sheet["A2"], "number_format", "000"), A=[["id"], [7], [7.0]])
    assert open_source(path).keys("id").values().tolist() == ["007", "7"]
    with pytest.raises(InputError, match="15 digits"):
        open_source(workbook(A=[["id"], [1], [123456789012345678]])).keys("id")


def test_export_keeps_types_and_digits(workbook, tmp_path):
    def unusual(sheet):
        sheet["A3"].value, sheet["A3"].data_type = "=1+1", "s"
        sheet["B3"].value, sheet["B3"].data_type = "0.30000000000000004", "n"

    source = pickle.loads(pickle.dumps(open_source(workbook(unusual, A=ROWS))))
    source.write(np.array([1, 0]), tmp_path / "part.tmp")
    with (tmp_path / "part.tmp").open("rb") as file:
        rows = [list(row) for row in openpyxl.load_workbook(file, data_only=True)["A"].values]
    assert (rows, source.suffix) == ([ROWS[0], ["=1+1", 0.1 + 0.2, None], ROWS[1]], ".xlsx")


def test_faults_are_named(workbook, save, monkeypatch):
    with pytest.raises(InputError, match='"#DIV/0!" in sheet row 3'):
        open_source(workbook(A=[["x"], [1], ["#DIV/0!"], [2]])).default_features(())
    with pytest.raises(InputError, match="never calculated"):
        open_source(workbook(A=[["x", "y"], [1, "=A2*2"]]))
    assert open_source(workbook(A=[["x", "y"], [1]])).column_names == ("x", "y")
    with pytest.raises(InputError, match="header=False"):
        open_source(workbook(A=[[1, 2], [3, 4]]))
    with pytest.raises(LimitError, match="source_rows"):
        open_source(workbook(A=ROWS), limits=Limits(source_rows=1))
    with pytest.raises(InputError, match="not a readable .xlsx"):
        open_source(save(workbook(A=ROWS).read_bytes()[:-99], "cut.xlsx"))
    path = workbook(A=ROWS)
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(InputError, match=r"aner-db\[excel\]"):
        open_source(path)
