"""A key on Spark is the key that a local load would read."""

import datetime as dt
import hashlib
import re
import unicodedata
from decimal import Decimal

import pyarrow as pa
import pytest

import aner_db as ad

pytestmark = pytest.mark.slow

# The second is in the hour that New York has twice.
INSTANTS = [dt.datetime(2024, 11, 3, hour, 30, tzinfo=dt.UTC) for hour in (5, 6)]
INSTANTS += [dt.datetime(1500, 1, 1, tzinfo=dt.UTC), dt.datetime(9999, 1, 1, 0, 0, 0, 120, tzinfo=dt.UTC)]
PARTS = {
    "integer": pa.array([0, -7, 2**63 - 1, 10]),
    "decimal": pa.array([Decimal(n) for n in (0, -7, 10**18, 10)], pa.decimal128(20, 0)),
    "text": pa.array(['a, "b"', "e\u0301", "1.50", "2024-01-31T10:00:00+01:00"]),
    "words": pa.array(["TRUE", "\u1112\u1161\u11ab", "\u212b", "中"]),
    "bytes": pa.array([b"a", b"b", "é".encode(), b"d"]),
    "flag": pa.array([True, False, True, False]),
    "date": pa.array([instant.date() for instant in INSTANTS]),
    "zoned": pa.array(INSTANTS, pa.timestamp("us", "UTC")),
    "plain": pa.array([instant.replace(tzinfo=None) for instant in INSTANTS], pa.timestamp("us")),
}
FRACTIONS = {
    "float": pa.array([0.1, -0.0, 1e300, 3.0]),
    "single": pa.array([0.1, 0.5, 7, 1e-9], pa.float32()),
    "money": pa.array([Decimal(n) for n in ("1.50", "2", "0.01", "-3")], pa.decimal128(9, 2)),
}


def frame_of(spark, table):
    from pyspark.sql.pandas.types import from_arrow_schema

    return spark.createDataFrame(table, from_arrow_schema(table.schema, prefer_timestamp_ntz=True))


def keyed(spark, values, kind="string"):
    """Each value twice."""
    return frame_of(spark, pa.table({"key": values * 2})).selectExpr(f"cast(key AS {kind}) AS key")


def bucket(text, size):
    return int(hashlib.sha256(text.encode()).hexdigest()[:15], 16) % size


def occupied(data):
    return set(data.groups()[data.weights() > 0].tolist())


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kathmandu"])
def test_a_composite_of_every_type_is_the_local_one(ads, spark, setting, zone):
    setting("spark.sql.session.timeZone", zone)
    table = pa.concat_tables([pa.table(PARTS | FRACTIONS)] * 2)
    frame, groups = frame_of(spark, table), {"key": tuple(table.column_names)}

    data = ads.load(frame, groups=groups)
    setting("spark.sql.session.timeZone", "Europe/Berlin")

    assert set(data.groups()) == set(ad.load(table, groups=groups).groups())
    assert ads.rows(data.select([0, 2, 3]), frame).count() == 6


def test_spark_spells_a_composite_as_a_local_load_does(ads, spark, setting):
    from aner_db.spark.fields import key_fields
    from aner_db.spark.spelling import spelled

    setting("spark.sql.session.timeZone", "America/New_York")
    table = pa.table(PARTS)
    frame = frame_of(spark, table)

    joined, text, _ = spelled(frame, key_fields(frame, list(PARTS), "the frame"), "shared_rows")

    assert {key for (key,) in joined.select(text).collect()} == set(ad.load(table, id=tuple(PARTS)).ids())


def test_every_text_that_is_not_in_nfc_goes_to_the_driver(ads):
    from aner_db.spark.spelling import _may_compose

    pattern = re.compile(re.sub(r"\\x\{(\w+)\}", lambda match: chr(int(match[1], 16)), _may_compose()))
    every = [chr(point) for point in range(0x110000) if not 0xD800 <= point < 0xE000]
    texts = [*every, *(unicodedata.normalize("NFD", character) for character in every), "\uac00\u11a8"]

    assert all(pattern.search(text) for text in texts if not unicodedata.is_normalized("NFC", text))
    assert not pattern.search("é中한ж")


def test_buckets_are_pinned(ads, spark):
    texts = keyed(spark, ["P1", " p1", "007", "e\u0301", "é", "Éa"])
    pairs = frame_of(spark, pa.table({"site": ["North, 2"], "day": [dt.date(2024, 1, 31)], "n": [0]}))

    assert occupied(ads.load(keyed(spark, [7, 0, -3], "int"), id="key")) == {
        bucket(text, 4096) for text in ("7", "0", "-3")
    }
    assert occupied(ads.load(texts, groups="key", buckets=999)) == {
        bucket(text, 999) for text in ("p1", "7", "é", "Éa")
    }
    assert occupied(ads.load(pairs, id=("site", "day", "n"))) == {bucket('("north, 2", 2024-01-31, )', 4096)}


@pytest.mark.parametrize("buckets", [None, 64])
def test_two_spellings_of_an_accent_are_one_group(ads, spark, buckets):
    composed = [f"é{n}" for n in range(8)]
    parts = ads.load(keyed(spark, composed), groups="key", buckets=buckets).partition(test=0.5, seed=1)
    both = keyed(spark, composed + [unicodedata.normalize("NFD", key) for key in composed], "binary")

    found = ads.assign(parts, both).collect()

    assert len({(unicodedata.normalize("NFC", key.decode()), role) for key, role in found}) == 8


def test_a_collation_joins_no_keys(ads, spark):
    frame = keyed(spark, ["p1", "P1", "q"], "string collate UTF8_LCASE")
    with pytest.warns(ad.LeakageWarning, match="letter case"):
        data = ads.load(frame, groups="key")

    assert data.groups().tolist() == ["P1", "p1", "q"]
    assert [row.key for row in ads.rows(data.select([0]), frame).collect()] == ["P1", "P1"]


@pytest.mark.parametrize("buckets", [None, 4])
def test_missing_keys_and_keys_of_another_type(ads, spark, buckets):
    def load(frame, **options):
        return ads.load(frame, groups="key", buckets=buckets, **options)

    numbers = keyed(spark, list(range(20)), "smallint")
    parts = load(numbers).partition(test=0.25, seed=1)
    calls = {
        "has 4 missing keys": lambda: load(keyed(spark, ["a", "", None])),
        "has 2 missing labels": lambda: load(numbers.selectExpr("*", "nullif(key, 3) AS y"), label="y"),
        "has 2 missing keys": lambda: ads.assign(parts, keyed(spark, [1, None], "int")),
        "another type than the split's": lambda: ads.assign(parts, keyed(spark, ["1", "2"])),
        "holds floats": lambda: ads.rows(parts.test(), keyed(spark, [1, 2], "double")),
        "not UTF-8": lambda: load(keyed(spark, [b"\xff", b"a"], "binary")),
        "NUL": lambda: load(keyed(spark, ["a\0", "a"])),
        "more than 1,022 bytes": lambda: load(keyed(spark, ["a" * 1023, "a"])),
    }
    for message, call in calls.items():
        with pytest.raises(ad.InputError, match=message):
            call()
    wider = keyed(spark, list(range(20)), "decimal(12, 0)")
    assert ads.rows(parts.test(), wider).count() == parts.test().weights().sum()
    with pytest.warns(ad.LeakageWarning, match="may mean missing"):
        assert not load(keyed(spark, ["nan", *"abcdefgh"])).partition(test=0.25, seed=1).audit().conclusive


def test_types_that_are_no_keys_locally_are_none_on_spark(ads, spark):
    table = pa.table(PARTS | FRACTIONS)
    frame = frame_of(spark, table)

    for name in ("flag", "date", "zoned", "plain", *FRACTIONS):
        for load, data in ((ad.load, table), (ads.load, frame)):
            with pytest.raises(ad.InputError, match="keys are 64-bit integers or text"):
                load(data, groups=name)
    for name in FRACTIONS:
        with pytest.raises(ad.InputError, match="no stable text"):
            ads.load(frame, id=("integer", name))
