"""Stored splits by time and by several keys, and a fold for each group."""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Result, interleaved_seconds, scratch_folder, seconds, size_text

import aner_db as ad

FEATURES = 10


def read_back(parts: ad.Partition) -> None:
    parts.train().row_ids(), parts.test().row_ids()


def timed_frame(rows: int, features: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    times = np.datetime64("2020-01-01", "us") + random.integers(0, 10**14, rows)
    return pd.DataFrame({"at": times, **{f"x{n}": random.random(rows, np.float32) for n in range(features)}})


def by_time(rows: int, folder: Path, target: float | None) -> Iterator[Result]:
    def sort_and_cut(frame: pd.DataFrame, turn: int) -> None:
        ordered, cut = frame.sort_values("at"), int(rows * (0.8 - turn / 100))
        ordered.iloc[:cut], ordered.iloc[cut:]

    def from_frame(turn: int) -> None:
        read_back(ad.load(frame, time="at", registry=folder / f"{turn}.duckdb").time_partition(test=0.2))

    frame, peer = timed_frame(rows, FEATURES), "pandas sort_values and iloc"
    view = ad.load(frame, time="at", registry=folder / "time.duckdb")
    times = interleaved_seconds(
        lambda turn: read_back(view.time_partition(test=0.2 + turn / 100)),
        functools.partial(sort_and_cut, frame),
        3,
    )
    yield Result(
        f"`time_partition` of a stored source, {size_text(rows)} unsorted rows", peer, *times, at_most=target
    )
    yield Result("The same from the frame and a new registry", peer, seconds(lambda: from_frame(0)), times[1])


def by_two_keys(rows: int, folder: Path, target: float | None) -> Iterator[Result]:
    """Patients of ten rows, in wards of twenty patients, whose five devices serve any of them."""
    random = np.random.default_rng(0)
    patient = random.integers(0, rows // 10, rows)
    table = {
        "patient": patient,
        "device": patient // 20 * 5 + random.integers(0, 5, rows),
        "y": random.integers(0, 10, rows),
    }
    two, one = (
        ad.load(table, label="y", groups=keys, registry=folder / f"{len(keys)} keys.duckdb")
        for keys in (["patient", "device"], ["patient"])
    )
    times = interleaved_seconds(
        lambda seed: read_back(two.partition(test=0.2, seed=seed)),
        lambda seed: read_back(one.partition(test=0.2, seed=seed)),
        3,
    )
    yield Result(f"A partition by two keys, {size_text(rows)} rows", "by one", *times, at_most=target)


def cold(rows: int, folder: Path, target: float | None) -> Iterator[Result]:
    """Users who mostly keep to one of twenty tastes, and items whose popularity has a long tail."""
    random = np.random.default_rng(0)
    user = random.integers(0, rows // 50, rows)
    taste = np.where(random.random(rows) < 0.8, user % 20, random.integers(0, 20, rows))
    item = (random.random(rows) ** 2 * (rows // 2000)).astype(np.int64) * 20 + taste
    view = ad.load({"user": user, "item": item}, groups=["user", "item"], registry=folder / "cold.duckdb")
    times = interleaved_seconds(
        lambda seed: read_back(view.cold_start(test=0.2, seed=seed, keep="most")),
        lambda _: np.lexsort((user, item)),
        3,
    )
    yield Result(
        f'`cold_start(keep="most")`, {size_text(rows)} rows',
        "np.lexsort of both keys",
        *times,
        at_most=target,
    )


def stored_megabytes(rows: int, folder: Path) -> Iterator[Result]:
    frame, sizes = timed_frame(rows, 0), []
    for name, split in (
        ("rolling", lambda v: v.rolling(5, gap="1d")),
        ("plain", lambda v: v.kfold(5, seed=0, may_share="at")),
    ):
        db = ad.connect(folder / f"{name}.duckdb")
        view, query = ad.load(frame, time="at", registry=db), "SELECT count(*) AS words FROM row_set_words"
        before = db.sql(query)["words"][0].as_py(), (folder / f"{name}.duckdb").stat().st_size
        split(view)
        after = db.sql(query)["words"][0].as_py(), (folder / f"{name}.duckdb").stat().st_size
        sizes.append(((after[0] - before[0]) * 8 / 1e6, (after[1] - before[1]) / 1e6))
    for what, ours, peer in zip(("Bitmaps of", "Growth of the file by"), *sizes, strict=True):
        yield Result(
            f"{what} five rolling folds, {size_text(rows)} unsorted rows",
            "five ordinary folds",
            ours,
            peer,
            "MB",
            at_most=2,
        )


def one_out(groups: int, folder: Path, target: float | None) -> Iterator[Result]:
    """Rows times folds grows a hundredfold between the two sides, and rows plus folds tenfold."""

    def steps(count: int) -> list[float]:
        keys = np.random.default_rng(0).permutation(count * 100) % count
        db = ad.connect(folder / f"{count} groups.duckdb")
        view = ad.load({"g": keys, "y": keys % 10}, groups="g", label="y", registry=db)
        return [
            seconds(lambda: view.leave_one_out(name="each")),
            seconds(lambda: [len(fold.validation()) for fold in db.split("each")]),
            seconds(lambda: db.split("each").audit().require()),
        ]

    few, many = steps(groups // 10), steps(groups)
    for step, ours, peer in zip(("Storing", "Reopening", "Auditing"), many, few, strict=True):
        work = f"{step} `leave_one_out`, {groups:,} groups of 100 rows"
        yield Result(work, f"{groups // 10:,} groups", ours, peer, at_most=target)


def run(quick: bool) -> Iterator[Result]:
    large, medium = (20_000, 20_000) if quick else (10_000_000, 1_000_000)
    with scratch_folder() as folder:
        yield from by_time(large, folder, None if quick else 1)
        yield from by_two_keys(medium, folder, None if quick else 3)
        yield from cold(medium, folder, None if quick else 15)
        yield from stored_megabytes(large, folder)
        yield from one_out(50 if quick else 5_000, folder, None if quick else 15)
