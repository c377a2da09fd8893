"""check on frames gives what the local check gives."""

import json
import warnings
from itertools import permutations

import numpy as np
import pyarrow as pa
import pytest

import aner_db as ad

pytestmark = pytest.mark.slow

LEAKS = ("shared_rows", "shared_groups", "duplicates")


def both_audits(ads, spark, tables, duplicates=False, **keys):
    with warnings.catch_warnings(action="ignore", category=ad.LeakageWarning):
        views = {role: ad.load(table, **keys) for role, table in tables.items()}
        frames = {role: spark.createDataFrame(pa.table(table)) for role, table in tables.items()}
        return ads.check(**frames, **keys, duplicates=duplicates), ad.check(**views, duplicates=duplicates)


def summary(audit):
    pairs = [audit.shared(a.name, b.name) for a, b in permutations(audit.parts, 2)]
    return (
        audit.verdict().partition(":")[0],
        [(audit.checks[name].status, audit.checks[name].count) for name in LEAKS],
        [(pair.rows, pair.groups, pair.duplicates, len(pair.affected), pair.unchecked) for pair in pairs],
        [(part.name, part.rows, part.groups) for part in audit.parts],
    )


def test_the_official_dermamnist_split(ads, spark, real_data):
    frame = spark.read.csv(str(real_data / "leakage/dermamnist_split.csv"), header=True)
    train, validation, test = (frame.where(frame["split"] == role) for role in ("train", "val", "test"))

    audit = ads.check(train=train, validation=validation, test=test, groups="lesion_id")

    pairs = [("train", "test"), ("train", "validation"), ("validation", "test")]
    assert [audit.shared(*pair).groups for pair in pairs] == [641, 332, 113]
    assert (audit.ok, audit.checks["shared_groups"].count) == (False, 1006)
    assert "693 of 2,005 test rows" in str(audit)
    assert json.loads(json.dumps(audit.to_dict()))["shared"][1]["affected_rows"] == 693


def test_every_kind_of_leak_is_counted_as_it_is_locally(ads, spark):
    random = np.random.default_rng(1)
    tables = {
        role: {
            "visit": random.choice(400, 60, replace=False),
            "patient": random.integers(0, 300, 60),
            "site": random.choice(["a", "b, c"], 60),
            "bed": random.integers(0, 200, 60),
            "x": pa.array(random.choice([0.5, -0.0, 0.0, np.nan], 60), mask=random.random(60) < 0.2),
            "z": random.integers(0, 60, 60),
        }
        for role in ("train", "validation", "test")
    }
    groups = {"patient": "patient", "place": ("site", "bed")}

    ours, local = both_audits(ads, spark, tables, ["x", "z"], groups=groups, id="visit")

    assert summary(ours) == summary(local)
    assert all(ours.checks[name].count for name in LEAKS)


@pytest.mark.parametrize(
    ("train", "test", "verdict"),
    [
        (["a", "cats/7.png", "2024/1", "1500", "P1", "p1"], ["b", "dogs/7.png", "1", "1.5e3"], "OK"),
        (["é", "a"], ["e\u0301", "b"], "FAILED"),
        ([7, 8], ["7", "9"], "INCONCLUSIVE"),
        (
            [
                "P1",
                "x ",
                "\uff21",
                "É",
                "1500",
                "2500",
                "3500",
                "-04",
                "imgs/7.png",
                "a/8.png",
                "/d/9",
                "(a, 1)",
            ],
            ["p1", "x", "a", "é", "01500", "2,500", "3500.00", "-4", "7.png", ".\\a\\8.png", "9", "(a,01)"],
            "INCONCLUSIVE",
        ),
    ],
)
def test_keys_that_look_alike(ads, spark, train, test, verdict):
    tables = {"train": {"key": train * 2}, "test": {"key": test * 2}}

    ours, local = both_audits(ads, spark, tables, groups="key")

    assert summary(ours) == summary(local)
    assert ours.verdict().startswith(verdict)


@pytest.mark.parametrize(
    ("train", "test", "verdict"),
    [
        ({"n": [0, 1, 2], "text": ["a", "b", "b"]}, {"n": [3, 4, 5], "text": ["a", "c", "c"]}, "not checked"),
        (
            {"x": [0.1, 0.7, 0.3, 0.8, 0.15, 0.6], "y": [0, 1, 1] * 2},
            {"x": [0.9, 0.2, 0.4, 0.05, 0.5, 0.25], "y": [0, 1, 1] * 2},
            "ok",
        ),
        (
            {"role": ["train"] * 3, "text": list("abb")},
            {"role": ["test"] * 3, "text": list("acc")},
            "not checked",
        ),
        ({"fold": [1, 2] * 3, "text": list("aabbcc")}, {"fold": [0] * 3, "text": list("add")}, "not checked"),
        ({"fold": [1, 2] * 3, "text": list("aabbcc")}, {"fold": [0] * 3, "text": list("edd")}, "ok"),
        (
            {"at": [1.7e9 + n / 4 for n in range(6)], "text": list("aabbcc")},
            {"at": [1.8e9 - n / 4 for n in range(6)], "text": list("addeee")},
            "not checked",
        ),
    ],
)
def test_a_row_number_must_not_hide_duplicates(ads, spark, train, test, verdict):
    audits = both_audits(ads, spark, {"train": train, "test": test}, True)

    assert [audit.checks["duplicates"].status for audit in audits] == [verdict, verdict]


def test_equal_rows_fail_on_spark(ads, spark):
    audit = ads.check(train=spark.range(5), test=spark.range(3, 9), duplicates=["id"])

    assert (audit.ok, audit.checks["duplicates"].count) == (False, 2)


def test_frames_that_cannot_be_checked(ads, spark):
    good = spark.range(4).selectExpr("id", "id % 2 AS patient")
    calls = {
        "needs a validation or a test": {"groups": "patient"},
        "of test has 4 missing keys": {"test": good.selectExpr("int(null) AS patient"), "groups": "patient"},
        "the id of test must be unique": {"test": good.union(good), "id": "id"},
        "test has no rows": {"test": good.limit(0), "groups": "patient"},
        'test has no column "patient"': {"test": good.select("id"), "groups": "patient"},
        "several types": {"test": good.selectExpr("string(id) AS id"), "duplicates": ["id"]},
        "columns that must be equal": {"test": good, "duplicates": 0.8},
    }
    for message, arguments in calls.items():
        with pytest.raises(ad.InputError, match=message):
            ads.check(train=good, **arguments)
    assert ads.check(train=good, test=good).verdict().startswith("INCONCLUSIVE")
    assert ads.check(train=good, test=good.select("id")).checks["schema"].samples == ["patient"]
