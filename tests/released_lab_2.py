"""Writes fixtures/format_2/lab: each request, use and file that release 0.2.0 added.

Usage: python tests/released_lab_2.py fixtures
The requests use the public API only. Once their answers are released, nothing here may change.
"""

import gzip
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from released_formats import VIEWS, digest
from released_lab import as_lines
from released_requests import table

import aner_db as ad

NEW_VIEWS = (
    "left_out_rows",
    "split_keys",
    "split_times",
    "history_keys",
    "history_times",
    "history_metrics",
    "doubts",
    "retirements",
)
HISTORIES = ("retrained", "shared", "searched")


def write_files(folder):
    """A table, and the same with more and later rows."""
    for file, count in (("cases.csv", 240), ("more_cases.csv", 300)):
        columns, rows = table(0, count), np.arange(count)
        came = np.datetime64("2020-01-31T08:00") + (rows * 77 % 240 + rows // 240 * 240) * np.timedelta64(
            1, "D"
        )
        columns |= {
            "site": rows // 3 % 5,
            "pair": rows * 11 % 17,
            "bed": [f"b{row // 6}" if row % 5 else None for row in rows],
            "signs": [("a|b", "b", "c", "", "a|c|d")[n] for n in rows * 7 // 3 % 5],
            "tokens": rows * 13 % 29,
            "came": came.astype(str),
            "went": (came + np.timedelta64(50, "h")).astype(str),
            "note": [f"note {row * 7919} of {row * 104729}" if row % 20 else "the same note" for row in rows],
        }
        pyarrow.csv.write_csv(pa.table(columns), folder / file)
    return [folder / "cases.csv", folder / "more_cases.csv"]


def make_splits(db, folder):
    """Every split by its title, under its automatic name."""

    def load(file="cases.csv", **columns):
        return ad.load(folder / file, **{"label": "kind", "id": "number", **columns}, registry=db)

    times, signs = {"time": "came", "time_end": "went"}, {"label": None, "multilabel": "signs"}
    rows, owned, timed = load(), load(groups="owner"), load(groups="owner", **times)
    pairs, shares = load(groups=["owner", "pair"]), {"validation": 0.2, "test": 0.2}
    made = {
        "two keys": load(groups=["owner", "bed"], missing_groups="alone").partition(test=0.2, seed=1),
        "composites": load(groups={"place": ("site", "shelf")}, id=("number", "came")).kfold(3, seed=2),
        "a shared key": pairs.partition(**shares, seed=3, may_share="pair"),
        "cold start": pairs.cold_start(**shares, seed=4),
        "cold start, most": pairs.cold_start(test=0.3, seed=5, keep="most"),
        "time": timed.time_partition(validation=0.2, test_from="2020-08-01", gap="2d", may_share="owner"),
        "time, new groups": timed.time_partition(test=0.7),
        "rolling": load(**times).rolling(3, size="1mo", start="2020-05-31", window="3mo", gap="1d"),
        "rolling, shares": load(time="came").rolling(4),
        "leave last": load(time="came").leave_last(per="site", test=2, validation=1),
        "labels": load(**signs).kfold(4, seed=6),
        "labels and groups": load(**signs, groups="owner").partition(**shares, seed=7),
        "strata": rows.partition(test=0.25, seed=8, stratify=["kind", "lit", ad.Bins("weight", 3)]),
        "weights": load(groups="owner", weight="tokens").partition(**shares, seed=9),
        "tolerance": load(groups="pair").partition(test=0.3, seed=10, tolerance=0.05),
        "order of keys": owned.partition(test=0.2, seed=11, order="keys"),
        "repeats": owned.kfold(3, seed=12, repeats=2, held_out="test"),
        "one out": load(groups="site").leave_one_out(),
        "adopted folds": rows.adopt_folds("site"),
        "duplicates": rows.with_duplicates(ad.Similar.text("note")).partition(test=0.3, seed=13),
    }
    grown = {
        "time": {"groups": "owner", **times},
        "labels and groups": {"groups": "owner", **signs},
        "repeats": {"groups": "owner"},
        "one out": {"groups": "site"},
    }
    for title, columns in grown.items():
        made[f"{title}, extended"] = made[title].extend(load("more_cases.csv", **columns))
    return made


def answer(split):
    return {"name": split.name, "fingerprint": split.fingerprint()}


def record_histories(db, splits):
    retrained, shared, searched = map(db.history, HISTORIES)
    retrained.record_fit(splits["time"].train(), key="fit")
    retrained.record_test(splits["time"].test()).log({"error": 0.25})
    retrained.release(splits["time"].test())
    shared.record_fit(splits["a shared key"].train())
    shared.record_selection(splits["a shared key"].validation())
    searched.record_fit(splits["duplicates"].train())
    searched.record_test(splits["duplicates"].test(), duplicates=ad.Similar.text("note"))
    mistake = db.new_history("rerun")
    mistake.record_test(splits["strata"].test())
    mistake.retire("the wrong features")
    splits["strata"].audit(duplicates=["number"])
    splits["strata"].advise()
    splits["order of keys"].retire("a mistyped seed")


def write(fixtures, folder):
    target = fixtures / "format_2" / "lab"
    target.mkdir(parents=True)
    write_files(folder)
    with ad.connect(folder / "lab.duckdb") as db:
        splits = make_splits(db, folder)
        answers = {title: answer(split) for title, split in splits.items()}
        record_histories(db, splits)
        views = {view: db.sql(f"FROM {view}").column_names for view in (*VIEWS, *NEW_VIEWS)}
        views = {v: {"columns": " ".join(c), "digest": digest(db, v, c)} for v, c in views.items()}
        for name in HISTORIES:
            (target / f"{name}.history").write_bytes(db.history(name).to_bytes())
        db.publish(folder / "published")
    shutil.copytree(folder / "published", target / "published")
    (target / "lab.duckdb.gz").write_bytes(gzip.compress(db.path.read_bytes(), mtime=0))
    (target / "expected.json").write_text(as_lines({"answers": answers, "views": views}))


if __name__ == "__main__":
    warnings.simplefilter("ignore", ad.LeakageWarning)
    with tempfile.TemporaryDirectory() as temporary:
        write(Path(sys.argv[1]), Path(temporary))
