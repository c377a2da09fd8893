"""Durations, cuts and gaps, against DuckDB and exact fractions."""

import datetime as dt
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
import pandas as pd
import pytest

from aner_db import InputError
from aner_db.records.times import (
    DAY,
    FIRST_TICK,
    HOUR,
    LAST_TICK,
    Duration,
    Moment,
    as_values,
    comparable,
    reaches,
    read_duration,
    read_moment,
    spell,
)

MONTH = Duration(months=1)


def test_units_compare_within_their_family():
    units = ["utc", "local", "date", "integer", "decimal"]
    pairs = {(a, b) for a in units for b in units if a < b and comparable(a, b)}
    assert pairs == {("date", "local"), ("decimal", "integer")}


def test_ticks_become_values():
    ticks = np.array([-DAY, 2 * DAY])
    assert as_values(ticks, "date").tolist() == [dt.date(1969, 12, 31), dt.date(1970, 1, 3)]
    assert as_values(ticks, "utc").dtype == "M8[us]"
    assert as_values(ticks, "integer").tolist() == ticks.tolist()
    numbers = as_values(np.array([300_000, -2_500_000, 1_700_000_000_000_100_000]), "decimal")
    assert numbers.tolist() == [0.3, -2.5, 1_700_000_000_000.1]


def test_durations_have_one_setting_that_duckdb_reads():
    cases = [
        ("90s", "90 seconds"),
        ("15min", "15 minutes"),
        ("1.5h", "90 minutes"),
        ("36H", "36 hours"),
        ("24h", "1 day"),
        ("2w", "14 days"),
        ("1mo", "1 month"),
        ("1.5y", "18 months"),
        (dt.timedelta(days=3_000_000, microseconds=5), "259200000000000005 microseconds"),
        (dt.timedelta(days=3_000_000, seconds=1), "259200000001 seconds"),
        (dt.timedelta(days=3_000_000, minutes=1), "4320000001 minutes"),
        (np.timedelta64(2, "M"), "2 months"),
        (np.timedelta64(2, "m"), "2 minutes"),
        (np.timedelta64(5000, "ns"), "5 microseconds"),
        (pd.Timedelta("7D"), "7 days"),
    ]
    with duckdb.connect() as sql:
        for given, setting in cases:
            duration = read_duration(given, "local", "gap")
            assert (duration.setting(), Duration.of_setting(setting)) == (setting, duration)
            query = "SELECT epoch_us(make_timestamp(0::BIGINT) + ?::INTERVAL)"
            assert sql.execute(query, [setting]).fetchone() == (Moment.of_tick(0, "utc").plus(duration).tick,)
    for given, setting in [(2.5, "2.5"), ("1e3", "1000"), (np.int8(7), "7"), (0.1 + 0.2, "0.3")]:
        duration = read_duration(given, "integer", "gap")
        assert (duration.setting(), Duration.of_setting(setting)) == (setting, duration)
    for zero in (0, 0.0, "0", "0d", dt.timedelta(0)):
        assert read_duration(zero, "date", "gap") == read_duration(zero, "integer", "gap") == Duration()
    assert not Duration() and Duration().setting() is None and Duration.of_setting(None) == Duration()


@pytest.mark.parametrize(
    ("given", "unit", "words"),
    [
        (7, "date", '"7d"'),
        ("7", "utc", "needs a unit"),
        ("7d", "integer", "must be a finite number"),
        ("5m", "utc", "ambiguous"),
        ("1MS", "utc", "ambiguous"),
        ("-1d", "utc", "negative"),
        (-1, "integer", "negative"),
        ("1.5mo", "utc", "whole number of months"),
        ("10001y", "utc", "longer than"),
        ("1e999", "decimal", "longer than"),
        (1e-9, "decimal", "at least a millionth"),
        *[(bad, "decimal", "not a duration") for bad in (np.nan, np.inf, True, None, "", "soon", pd.NaT)],
        (np.timedelta64("NaT", "s"), "utc", "not a duration"),
    ],
)
def test_bad_durations_are_refused(given, unit, words):
    with pytest.raises(InputError, match=words):
        read_duration(given, unit, "gap")


def test_every_form_of_a_cut_is_read():
    midnight = [
        "2024-03-01",
        "2024-03",
        "2024-03-01 00:00",
        "2024-03-01T01:00+01:00",
        "2024-02-29T18:30:00-0530",
        dt.date(2024, 3, 1),
        dt.datetime(2024, 3, 1, 1, tzinfo=ZoneInfo("Europe/Paris")),
        np.datetime64("2024-03"),
        np.datetime64("2024-03-01T00:00:00.000000999"),
        pd.Timestamp("2024-03-01", tz="UTC"),
    ]
    assert {read_moment(cut, "utc", "cut").tick for cut in midnight} == {19_783 * DAY}
    assert read_moment(np.datetime64("1971"), "date", "cut").tick == 365 * DAY
    assert {read_moment(cut, "integer", "cut").tick for cut in (2.5, "2.5", Decimal("2.0000001"), 3)} == {3}
    assert read_moment(-2.5, "integer", "cut").tick == -2
    assert read_moment(0.1 + 0.2, "decimal", "cut").tick == 300_000
    assert Moment.of_tick(2, "integer") < read_moment(2.5, "integer", "cut") < Moment.of_tick(3, "integer")


@pytest.mark.parametrize(
    ("given", "unit", "words"),
    [
        ("2024-01-01T00:00Z", "local", "has a time zone"),
        ("2024-01-01", "integer", "time_format"),
        (np.nan, "decimal", "finite number"),
        (1e30, "integer", "past any time"),
        ("0001-01-01T00:00+01:00", "utc", "outside the years"),
        *[(bad, "date", "not a date") for bad in (2024, "2023-02-29", "01/02/2024", pd.NaT, None)],
        (np.datetime64("NaT", "D"), "date", "not a date"),
    ],
)
def test_bad_cuts_are_refused(given, unit, words):
    with pytest.raises(InputError, match=words):
        read_moment(given, unit, "cut")


def test_spellings_are_read_back():
    assert spell(DAY + 500_000, "utc") == "1970-01-02T00:00:00.5Z"
    assert (spell(DAY, "date"), spell(DAY, "local")) == ("1970-01-02", "1970-01-02T00:00:00")
    assert (spell(-500_000, "decimal"), spell(100, "integer"), spell(0, "decimal")) == ("-0.5", "100", "0")
    ticks = [FIRST_TICK, LAST_TICK, *np.random.default_rng(0).integers(FIRST_TICK, LAST_TICK, 50)]
    for unit in ("utc", "local", "date", "integer", "decimal"):
        assert [read_moment(spell(tick, unit), unit, "cut").tick for tick in ticks] == ticks
    for text in ("2024-01-31T00:30:00+01:00", "1900-01-01T00:00:00-00:09:21"):
        assert read_moment(text, "utc", "cut").spelled() == text


def test_months_are_counted_from_the_cut_on_its_own_clock():
    start = read_moment("2024-01-31", "date", "cut")
    later = [start.plus(MONTH, count).spelled() for count in (-2, 1, 2, 13)]
    assert later == ["2023-11-30", "2024-02-29", "2024-03-31", "2025-02-28"]
    zoned = read_moment("2024-03-01T00:00+01:00", "utc", "cut")
    assert zoned.plus(MONTH, 1).spelled() == "2024-04-01T00:00:00+01:00"
    assert start.plus(Duration(months=120_000), -3).plus(Duration(months=120_000), 3) == start


def test_a_gap_of_months_reaches_as_in_duckdb():
    first = read_moment("2023-10-25", "utc", "cut").tick
    ends = first + np.arange(0, 200 * DAY, 7 * HOUR)
    query = "SELECT epoch_us(make_timestamp(unnest(?::BIGINT[])) + to_months(?::INTEGER)) AS tick"
    with duckdb.connect() as sql:
        for months in (1, 2, 3, 12, 13):
            sums = sql.execute(query, [ends.tolist(), months]).fetchnumpy()["tick"]
            for cut in range(sums[0] - DAY, sums[-1] + DAY, 11 * HOUR):
                found = reaches(ends, Duration(months=months), Moment.of_tick(cut, "utc"), "utc")
                assert np.array_equal(found, sums >= cut), (months, spell(cut, "utc"))


def test_a_gap_of_numbers_is_exact_at_any_size():
    ends = [-(2**63), -3, 0, 1, 2, 2**63 - 2, 2**63 - 1]
    for gap in ("0", "0.5", "1", "1.5", str(2**64)):
        for cut in ("2", "2.5", "-2.5", str(2**63 - 1), str(2**63), str(-(2**63))):
            found = reaches(
                np.array(ends),
                read_duration(gap, "integer", "gap"),
                read_moment(cut, "integer", "cut"),
                "integer",
            )
            assert found.tolist() == [end + Fraction(gap) >= Fraction(cut) for end in ends]
