"""time= and time_end= give the same ticks from every type and spelling, or say what is wrong."""

import datetime as dt
import time
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import aner_db as ad
from aner_db import InputError, LeakageWarning
from aner_db.facade import unwrap
from aner_db.records.times import FIRST_TICK, LAST_TICK, read_moment, spell
from aner_db.sources.identity import time_text

DATA = Path(__file__).parents[3] / "shared" / "data" / "time"


def spelled(data, **options):
    times = unwrap(ad.load(data, **options)).context.times
    found = [[spell(tick, t.annotation.unit) for tick in t.annotation.numbers] for t in times]
    return found if len(found) > 1 else found[0]


def read(values, time_format=None):
    return spelled({"at": values}, time="at", time_format=time_format, features=[])


def test_typed_times_of_any_unit_and_encoding():
    plain = np.array(["1969-12-31T23:59:59", "2024-02-29T10:00:00"], "M8[s]")
    forms = [plain.astype(f"M8[{unit}]") for unit in ("s", "ms", "us", "ns")]
    forms += [plain.tolist(), pa.array(plain).dictionary_encode(), pl.Series(plain.astype("M8[ms]"))]
    forms += [
        pd.Series(plain.astype(str), dtype="category"),
        plain.astype("S"),
        forms[3] + np.timedelta64(999, "ns"),
    ]
    for form in forms:
        assert read(form) == plain.astype(str).tolist()
    days = [dt.date(1, 1, 1), dt.date(9999, 12, 31)]
    for form in (days, pa.array(days, pa.date64()), np.array(days, "M8[us]"), list(map(str, days))):
        assert read(form) == ["0001-01-01", "9999-12-31"]
    assert read(pd.Series(pd.period_range("2024-01", periods=2, freq="M"))) == ["2024-01-01", "2024-02-01"]


@pytest.mark.parametrize("zone", ["UTC", "Europe/Paris", "Pacific/Apia"])
def test_ticks_ignore_the_format_and_the_machines_zone(tmp_path, monkeypatch, request, zone):
    if hasattr(time, "tzset"):
        request.addfinalizer(lambda: (monkeypatch.undo(), time.tzset()))
        monkeypatch.setenv("TZ", zone)
        time.tzset()
    paris = ZoneInfo("Europe/Paris")
    twice = [dt.datetime(2024, 10, 27, 2, 30, tzinfo=paris, fold=fold) for fold in (1, 0)]
    skipped = ["2024-03-31T02:30:00", "2024-03-31T00:00:00"]  # in Paris, the first never happened
    frame = pd.DataFrame({"zoned": twice, "plain": pd.to_datetime(skipped)})
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True, date_format="iso")
    for data in (frame, {"zoned": twice, "plain": skipped}, *tmp_path.iterdir()):
        assert spelled(data, time="zoned") == ["2024-10-27T01:30:00Z", "2024-10-27T00:30:00Z"]
        assert spelled(data, time="plain") == skipped
    assert read(["31.03.2024 02:30"], "%d.%m.%Y %H:%M") == skipped[:1]


def test_spellings_that_need_no_format():
    cases = {
        "2024-01-15T09:05:00Z": [
            *("2024-01-15 10:05+01", "2024-01-15t09:05z", "2024-01-15 09:05:00 UTC", "20240115T090500Z"),
            *("2024-01-15 03:35:00 -0530", "Mon, 15 Jan 2024 09:05:00 GMT", " 2024-01-15T09:05Z "),
        ],
        "2024-01-15T00:05:00.25": [
            *("2024-01-15 00:05:00,25", "2024-01-15T00:05:00.2500009999", "1/15/2024 12:05:00.25 AM"),
        ],
        "2024-01-15T12:05:00": ["2024/1/15 12:05", "15.01.2024, 12:05", "January 15, 2024 12:05pm"],
        "2024-01-15": ["15/01/2024", "01-15-2024", "15-JAN-2024", "15JAN2024", "2024.01.15"],
        "2024-03-03": ["03/03/2024"],
    }
    for expected, texts in cases.items():
        assert [read([text])[0] for text in texts] == [expected] * len(texts)
    for order in (1, -1):
        assert read(["01/02/2024", "13/02/2024"][::order]) == ["2024-02-01", "2024-02-13"][::order]
    stay = {"from": ["01/02/2024"], "to": ["01/13/2024"]}
    assert spelled(stay, time="from", time_end="to") == [["2024-01-02"], ["2024-01-13"]]


def test_both_parsers_agree_with_numpy_across_blocks(monkeypatch):
    monkeypatch.setattr(time_text, "_BLOCK_ROWS", 100)
    moments = np.random.default_rng(0).integers(FIRST_TICK, LAST_TICK, 450).astype("M8[us]")
    texts = moments.astype(str).tolist()
    expected = [spell(tick, "local") for tick in moments.astype(np.int64)]
    assert read(texts) == read(texts, "%Y-%m-%dT%H:%M:%S.%f") == expected
    texts[150] = texts[150].replace(".", ",")
    assert read(texts) == expected


def test_a_format_reads_as_strptime_does():
    moments = [
        dt.datetime(1969, 1, 2, 0, 4, 5, 600),
        dt.datetime(2068, 12, 31, 12, 59),
        dt.datetime(2000, 2, 29, 23),
    ]
    for form in (
        "%d/%m/%y %I:%M %p",
        "%A %d %B %Y, %Hh%M",
        "%Y-%j (%H)",
        "%Y%m%d%H%M%S.%f",
        "%b %Y %%",
        "%H:%M",
    ):
        texts = [moment.strftime(form) for moment in moments]
        assert read(texts, form) == read([dt.datetime.strptime(text, form) for text in texts])
    assert read(["2024-01-15 10:00:00+0100"], "%F %T%z") == ["2024-01-15T09:00:00Z"]
    assert read([1122024, 31122024], "%d%m%Y") == ["2024-12-01", "2024-12-31"]
    assert read([20240115.0], "%Y%m%d") == read([dt.date(2024, 1, 15)], "%d/%m/%Y") == ["2024-01-15"]
    assert read([86400.5, -1], "%s") == ["1970-01-02T00:00:00.5Z", "1969-12-31T23:59:59Z"]
    assert read(["60"], "%s") == ["1970-01-01T00:01:00Z"]


def test_numbers_are_integers_or_millionths(save):
    for whole in (
        [3, -1],
        [3.0, -1.0],
        ["03", "-1"],
        [Decimal(3), Decimal(-1)],
        np.int8([3, -1]),
        [3 + 1e-9, -1],
    ):
        [(_, _, annotation, _)] = unwrap(ad.load({"at": whole}, time="at")).context.times
        assert (annotation.numbers.tolist(), annotation.unit) == ([3, -1], "integer")
    assert read([2**63 - 1, -(2**63)]) == [str(2**63 - 1), str(-(2**63))]
    texts = ["0.1", "-2.5", "0.000002", "1000.1"]
    for form in (texts, np.float32(texts), np.float64(texts), list(map(Decimal, texts))):
        assert read(form) == texts
    assert spelled(save("at;x\n1,5;1\n2;2\n"), time="at") == ["1.5", "2"]


def test_a_cut_at_a_rows_float_is_that_rows_tick():
    generator = np.random.default_rng(1)
    floats = generator.uniform(-1, 1, 300) * 10.0 ** generator.integers(-7, 13, 300)
    floats = np.append(floats, (np.arange(100) + 0.5) / 1e6 + 7)
    assert read(floats) == [read_moment(value, "decimal", "cut").spelled() for value in floats]


@pytest.mark.parametrize(
    ("values", "time_format", "words"),
    [
        (["2024-01-01T09:00Z", "2024-01-01"], None, r'mixes times with a zone.*"2024-01-01" in row 1'),
        ([dt.datetime(2024, 1, 1), dt.datetime(2024, 1, 1, tzinfo=dt.UTC)], None, "mixes times with a zone"),
        *[(["2024-01-01", gap], None, "1 missing time.*row 1") for gap in (None, "", " ", "NaT", "NA")],
        ([1.5, np.nan], None, "1 missing time"),
        (["1", "NA"], None, "1 missing time"),
        ([None], None, "1 missing time"),
        (pd.to_datetime(["2024-01-01", None]), None, "1 missing time"),
        *[
            (["2024-01-01", bad], None, "cannot be read as a time.*row 1.*time_format")
            for bad in ("soon", "2023-02-29", "2024-01-01 24:01", "2024-01-01 10:60", "2024-01-01 13:00 PM")
        ],
        (["2024-01-01T10:00+25:00"], None, "cannot be read"),
        (["2024-01-01 10:00 EST"], None, "cannot be read"),
        (["1/2/24"], None, "cannot be read"),
        (["02/02/2024 10:00", "01/02/2024 10:00"], None, r'either way.*row 1.*"%d/%m/%Y %H:%M"'),
        (["13/02/2024", "02/13/2024"], None, "several ways"),
        (["2024-01-02", "13/02/2024"], None, "several ways"),
        (["01022024", "13022024"], None, "do not sort as numbers"),
        ([5, "2024-01-01"], None, "all numbers or all dates"),
        ([1, np.inf], None, "infinite.*row 1"),
        ([0.5, 1e13], None, "too large"),
        ([Decimal("0.5"), Decimal(10**13)], None, "too large"),
        ([2**63], None, "too large"),
        (np.array(["10000-01-01"], "M8[s]"), None, "outside the years"),
        (np.array([2**62], "M8[s]"), None, "outside the years"),
        (["0000-12-31"], None, "outside the years"),
        ([1_700_000_000_000], "%s", "milliseconds"),
        ([True], None, "holds booleans"),
        ([[1, 2]], None, "a time is"),
        ([dt.time(10)], None, "have no date"),
        (["30/02/2024"], "%d/%m/%Y", "does not read as a time"),
        (["2024-02-01"], "%d/%m/%Y", "does not read as a time"),
        (["1"], "%d/%m", "has no year"),
        (["1"], "dd/mm/yyyy", "has no year"),
        (["1"], "%d/%M/%Y", "no month"),
        (["1"], "%Y %I", "go together"),
        (["1"], "%Y %m %d %H:%m", "twice"),
        (["1"], "%c", "not supported"),
        (["1"], 5, "time_format must be"),
    ],
)
def test_bad_times_are_refused(values, time_format, words):
    with pytest.raises(InputError, match=f"(?s){words}"):
        read(values, time_format)


def test_an_error_in_a_file_names_the_line(save):
    with pytest.raises(InputError, match=r'"x" in row 1, counting from 0 \(line 3\)'):
        ad.load(save("at,y\n2024-01-01,1\nx,2\n"), time="at")


def test_start_and_end_get_one_unit():
    def both(start, end):
        return spelled({"a": [start], "b": [end]}, time="a", time_end="b")

    assert both("2024-01-01", "2024-01-01 10:00") == [["2024-01-01T00:00:00"], ["2024-01-01T10:00:00"]]
    assert both(2, 2.5) == [["2"], ["2.5"]] and both(2, 2) == [["2"], ["2"]]
    for start, end, words in [
        (2.5, 2, "before time in 1 row.*time 2.5 and time_end 2 in row 0"),
        ("2024-01-01 10:00", "2024-01-01", "counts as its midnight"),
        ("2024-01-01", 7, "not a duration"),
        ("2024-01-01", "2024-01-02T00:00Z", "their ends are times with a zone"),
        (0.5, 2**62, "too large"),
    ]:
        with pytest.raises(InputError, match=f"(?s){words}"):
            both(start, end)
    for option in ("time_end", "time_format"):
        with pytest.raises(InputError, match="no effect without time"):
            ad.load({"a": [1]}, **{option: "a"})


def test_times_are_named_copied_aligned_and_no_features():
    frame = pd.DataFrame({"At": [1, 2, 3], "x": 0.5, "meta": [{"end": 4}] * 3})
    data = ad.load(frame, time="at", time_end="meta.end")
    assert [time[:2] for time in unwrap(data).context.times] == [("time", "At"), ("time_end", "meta.end")]
    assert data.feature_names() == ["x"]
    given = np.array([1, 2, 3])
    [(_, name, annotation, _)] = unwrap(ad.from_tensors(frame.x, time=given)).context.times
    given[0] = 9
    assert (name, annotation.numbers.tolist()) == ("time", [1, 2, 3])
    with pytest.raises(InputError, match="another order"):
        ad.load(frame, time=frame.At[::-1])
    with pytest.raises(InputError, match="2 times for 3 rows"):
        ad.load(frame, time=[1, 2])
    with pytest.warns(LeakageWarning, match="matched by position"):
        data = ad.load(frame, time=frame.At.set_axis(list("abc")))
    assert [doubt.check for doubt in unwrap(data).context.doubts] == ["time_order"]


@pytest.mark.slow
def test_dates_in_a_sheet(tmp_path):
    import openpyxl

    book = openpyxl.Workbook()
    for row in [
        ("at", "typed"),
        (dt.date(2024, 2, 1), dt.date(2024, 2, 1)),
        (dt.datetime(2024, 2, 2, 9, 30), "13/02/2024"),
    ]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    assert spelled(tmp_path / "t.xlsx", time="at") == ["2024-02-01T00:00:00", "2024-02-02T09:30:00"]
    assert spelled(tmp_path / "t.xlsx", time="typed", time_format="%d/%m/%Y") == ["2024-02-01", "2024-02-13"]


@pytest.mark.slow
@pytest.mark.skipif(not DATA.exists(), reason="needs ../shared/data")
@pytest.mark.parametrize(
    ("name", "column", "unit"), [("flights", "sched_dep", "utc"), ("movielens", "timestamp", "local")]
)
def test_real_times_agree_with_pandas(name, column, unit):
    path = DATA / f"{name}.csv.gz"
    [(_, _, annotation, _)] = unwrap(ad.load(path, time=column)).context.times
    expected = pd.to_datetime(pd.read_csv(path)[column]).dt.as_unit("us").astype(np.int64)
    assert annotation.unit == unit and np.array_equal(annotation.numbers, expected)
