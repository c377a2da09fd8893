"""Splits by time, by several keys and by several labels, on real data."""

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import aner_db as ad

pytestmark = pytest.mark.slow

BY_PLANE = "--groups tailnum --missing-groups alone --test-from 2013-11-01"


def rows_of(done):
    assert done.status == 0, done.err
    return [part["rows"] for part in done.json()["parts"]]


@pytest.mark.parametrize(
    ("flags", "rows"),
    [
        ("--validation-from 2013-09-01 --test-from 2013-11-01 --gap 7d", [46_825, 10_359, 12_120]),
        (BY_PLANE, [59_952, 138]),
        (f"{BY_PLANE} --may-share tailnum", [59_952, 12_120]),
        ("--rolling 3 --size 1mo --start 2013-10-01", [54_032, 5_920, 59_952, 5_764, 65_716, 6_315]),
    ],
)
def test_flights(run, real_data, flags, rows):
    assert rows_of(run(f"split --time sched_dep {flags} --json", real_data / "time/flights.csv.gz")) == rows


def test_the_last_ratings_of_each_movielens_user(run, real_data):
    done = run("split --time timestamp --leave-last userId --json", real_data / "time/movielens.csv.gz")
    assert rows_of(done)[1] == 889 and "99,890" in done.json()["checks"]["time_order"]["note"]


@pytest.mark.parametrize(
    ("file", "flags", "least"),
    [
        ("groups/InstEval.csv", "--groups s --groups d", 0.5),
        ("groups/InstEval.csv", "--groups s --groups d --keep most", 0.88),
        ("time/movielens.csv.gz", "--groups userId --groups movieId --keep most", 0.75),
    ],
)
def test_cold_starts(planned, real_data, file, flags, least):
    parts = planned(f"--cold-start {flags} --test 0.2 --seed 1", real_data / file)
    train, test = len(parts.train()), len(parts.test())
    assert test / (train + test) == pytest.approx(0.2, abs=0.01)
    assert train + test >= least * len(parts.view())


@pytest.mark.parametrize(
    ("name", "flags", "target"), [("enron", "", 0.34), ("jamendo_mood", "--groups artist", 5.5)]
)
def test_folds_with_several_labels(planned, real_data, name, flags, target):
    file = real_data / f"multilabel/{name}.csv.gz"
    folds = planned(f"--multilabel labels {flags} --folds 5 --seed 1", file)
    counts = np.array([fold.validation().label_matrix().sum(axis=0) for fold in folds])
    assert np.abs(counts - counts.mean(axis=0)).mean() <= target


def test_speeches_weighted_by_their_length(planned, real_data):
    table = ad.load(real_data / "text/sotu_1790_1860.jsonl").to_arrow()
    pq.write_table(table.append_column("length", pc.utf8_length(table["text"])), "sotu.parquet")
    parts = planned("--weight length --test 0.2 --seed 1", "sotu.parquet")
    assert parts.test().weights().sum() / parts.view().weights().sum() == pytest.approx(0.2, abs=0.01)
