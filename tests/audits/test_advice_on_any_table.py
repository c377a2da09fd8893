"""Advice is silent where nothing leaks, raises nothing on odd data, and is right on the real sets."""

import datetime
import decimal
import importlib
import uuid
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import aner_db as ad
from aner_db.audits.advice import advise_parts, advise_split, advise_view
from aner_db.facade import unwrap

ROOT = Path(__file__).resolve().parents[2]


def honest_table(seed):
    """Independent rows, with features of many kinds that bear on the answer."""
    random = np.random.default_rng(seed)
    rows, classes = int(10 ** random.uniform(1.5, 3.8)), random.choice([2, 2, 3, 10])
    y = random.choice(classes, rows, p=random.dirichlet(np.full(classes, 3)))
    signal = y / classes * random.uniform(0, 2)
    table = {
        "measured": random.normal(signal),
        "rounded": random.normal(signal).round(1),
        "whole": random.normal(signal * 20 + 100, 20).astype(int),
        "count": random.poisson(np.exp(signal)),
        "money": random.lognormal(8 + signal).astype(int),
        "gaps": np.where(random.random(rows) < 0.3, np.nan, random.integers(18, 90, rows)),
        "flag": random.random(rows) < 0.2 + signal / 4,
        "few": [f"k{code}" for code in random.binomial(7, 0.3 + signal / 5)],
        "many": [f"zip-{code}" for code in random.zipf(1.3, rows) % 500],
        "code": random.integers(0, rows // 4, rows),
        "name": [f"img_{code}_{row}.png" for row, code in enumerate(random.integers(0, 99, rows))],
    }
    kept = random.permutation(list(table))[: random.integers(1, len(table) + 1)]
    order = np.argsort(y, kind="stable") if seed % 3 == 0 else np.arange(rows)
    table = {name: np.asarray(table[name])[order] for name in kept.tolist()}
    return ad.load(table | {"y": y[order]}, **{"target" if seed % 4 == 0 else "label": "y"})


@pytest.mark.parametrize("seeds", [range(5), pytest.param(range(5, 200), marks=pytest.mark.slow)])
def test_random_tables_raise_no_false_alarm(seeds):
    alarms = {}
    for seed in seeds:
        data = honest_table(seed)
        split = data.partition(test=0.3, seed=seed, stratify=False)
        if advice := advise_view(unwrap(data)) + advise_split(unwrap(split)):
            alarms[seed] = str(advice[0])
    assert alarms == {}


ROWS = 48
ODD = {
    "nothing": [None] * ROWS,
    "nan": [float("nan")] * ROWS,
    "infinite": [float("inf"), -float("inf"), 1e308, -1e308] * 12,
    "huge": [1e300 * row for row in range(ROWS)],
    "unsigned": np.arange(ROWS, dtype=np.uint64) // 2 + np.uint64(2**63),
    "extreme": [-(2**63), 2**63 - 1] * 24,
    "half": np.arange(ROWS, dtype=np.float16),
    "decimal": [decimal.Decimal(row) / 4 for row in range(ROWS)],
    "empty": [""] * ROWS,
    "marks": ["_", "//", " ", "-.-"] * 12,
    "control": [f"\x1b[2J\0{row // 2}_{row}\n" for row in range(ROWS)],
    "chinese": [f"这是一个很长的句子第{row // 2}号" for row in range(ROWS)],
    "punctuation": ["? ! ? ! " + "." * row for row in range(ROWS)],
    "long": ["word " * 300 + str(row) for row in range(ROWS)],
    "mixed": [1, "a", [2], {"b": None}] * 12,
    "bytes": [bytes([255, row]) * 20 for row in range(ROWS)],
    "lists": [[], None, [None], [1.5] * 40] * 12,
    "records": [{"a": {"b": row // 2, "c.d": f"x{row // 2}"}} if row % 7 else None for row in range(ROWS)],
    "map": pa.array([[("k", row)] for row in range(ROWS)], pa.map_(pa.string(), pa.int8())),
    "category": pa.array([None, *(f"c{row // 3}" for row in range(1, ROWS))]).dictionary_encode(),
    "view": pa.array([f"v_{row // 2}" for row in range(ROWS)], pa.string_view()),
    "uuid": pa.array([uuid.UUID(int=row // 2).bytes for row in range(ROWS)], pa.uuid()),
    "far": pa.array([2**62, -(2**62), 0, None] * 12, pa.timestamp("us", "Mars/Olympus")),
    "date64": pa.array([row * 86_400_000 for row in range(ROWS)], pa.date64()),
    "clock": [datetime.time(row % 24) for row in range(ROWS)],
    "duration": [datetime.timedelta(row) for row in range(ROWS)],
    "bad dates": ["2021-02-30", *(f" 2021-03-{row % 28 + 1:02} " for row in range(2, ROWS)), ""],
    "zones": ["2021-01-01T10:00Z", "2021-01-02T10:00", "9999-12-31", "2021-01-04"] * 12,
    'a "name"\x1b.': list(range(ROWS)),
}


@pytest.mark.parametrize("name", ODD)
def test_odd_columns_raise_nothing(name):
    others = list(ODD)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ad.LeakageWarning)
        table = {name: ODD[name], "y": np.arange(ROWS) // 24, "t": [np.nan, *range(1, ROWS - 1), np.inf]}
        data, by_target = (unwrap(ad.load(table, **options)) for options in ({"label": "y"}, {"target": "t"}))
        other = unwrap(ad.load({name: ODD[others[others.index(name) - 1]]}))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for advice in (
            advise_view(data),
            advise_view(by_target, flags=True),
            advise_view(data.select([3])),
            advise_parts({"train": data.select(np.s_[::2]), "test": data.select(np.s_[1::2])}),
            advise_parts({"train": data, "test": other}),
            advise_parts({"train": other, "test": by_target}),
        ):
            assert "time" in advice.looked_at
            assert all(line.isprintable() for line in str(advice).split("\n"))


@pytest.mark.slow
def test_every_kind_of_split_is_advised(visits):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ad.LeakageWarning)
        table = visits.to_arrow().append_column("n", pa.array(range(len(visits))))
        days = np.arange(len(visits)) % 40
        plain, timed = (ad.load(table, label="diagnosis", **more) for more in ({}, {"time": days}))
        splits = [
            plain.kfold(3, seed=1, repeats=2),
            plain.leave_one_out(),
            plain.with_groups({"a": days, "b": "patient"}).cold_start(test=0.3, seed=1),
            timed.time_partition(validation=0.2, test=0.2, gap=2),
            timed.rolling(2, window=9),
            timed.leave_last(per="patient"),
        ]
    for split in splits:
        assert ("n",) in [finding.columns for finding in advise_split(unwrap(split))]


def test_the_shipped_sets_get_no_false_advice():
    for data in (ad.iris(), ad.wine()):
        split = data.split()
        for advice in (
            advise_view(unwrap(data)),
            advise_view(unwrap(split.train())),
            advise_split(unwrap(split)),
        ):
            assert {finding.kind for finding in advice} <= {"duplicates"}  # Iris repeats a row


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "options", "expected"),
    [
        ("groups/HAM10000_metadata.csv", {"label": "dx"}, [("groups", "lesion_id")]),
        ("groups/HAM10000_metadata.csv", {"label": "dx", "groups": "lesion_id"}, []),
        ("groups/musk_clean1.data", {"label": "c168", "header": False}, [("groups", "c0")]),
        ("groups/parkinsons.data", {"label": "status"}, [("groups", "name")]),
        ("groups/parkinsons.data", {"label": "status", "id": "name"}, [("groups", "name")]),
        ("time/flights.csv.gz", {}, [("time", "sched_dep")]),
        ("time/flights.csv.gz", {"time": "sched_dep"}, []),
    ],
)
def test_real_data(real_data, file, options, expected):
    advice = advise_view(unwrap(ad.load(real_data / file, **options)))
    assert [(finding.kind, *finding.columns) for finding in advice] == expected


@pytest.mark.slow
def test_the_table_in_the_docs_is_current(real_data, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    script, page = (
        importlib.import_module("advice_cases"),
        (ROOT / "docs/advice.md").read_text(encoding="utf-8"),
    )
    lines = [script.line(case, case.advice()) for case in script.cases(real_data)]
    assert [line for line in lines if line not in page] == []
