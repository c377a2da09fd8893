"""How cost grows with the rows and with the registry, and what a large file and an import cost."""

import os
import subprocess
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from harness import (
    Result,
    command_megabytes,
    interleaved_seconds,
    median_seconds,
    scratch_folder,
    seconds,
    size_text,
)

import aner_db as ad


def keyed_table(rows: int, text_keys: bool, first: int = 0) -> pa.Table:
    random = np.random.default_rng(first)
    keys = {
        "patient": pa.array(random.integers(0, rows // 10, rows) + first),
        "visit": pa.array(random.permutation(rows) + first),
    }
    if text_keys:
        keys = {
            name: pc.binary_join_element_wise(name, column.cast(pa.string()), "-")
            for name, column in keys.items()
        }
    return pa.table({"x": random.random(rows), "y": random.integers(0, 10, rows), **keys})


def step_seconds(rows: int, text_keys: bool) -> dict[str, float]:
    table, found = keyed_table(rows, text_keys), {}
    with scratch_folder() as folder:
        views, splits = [], []

        def load(number: int) -> None:
            views[:] = [
                ad.load(table, label="y", groups="patient", id="visit", registry=folder / f"{number}.duckdb")
            ]

        def record(number: int) -> None:
            history = ad.connect(folder / "2.duckdb").history(f"model {number}")
            history.record_fit(splits[number].train())
            history.record_test(splits[number].test())

        found["load"] = median_seconds(load)
        found["partition"] = median_seconds(
            lambda seed: splits.append(views[0].partition(validation=0.2, test=0.2, seed=seed))
        )
        found["folds"] = median_seconds(lambda seed: views[0].kfold(5, seed=seed))
        found["audit"] = median_seconds(lambda number: splits[number].audit())
        found["recording a fit and a test"] = median_seconds(record)
    return found


def growth(rows: int) -> Iterator[Result]:
    for text_keys in (False, True):
        small, large = step_seconds(rows // 10, text_keys), step_seconds(rows, text_keys)
        for step in small:
            work = f"{step.capitalize()}, {size_text(rows)} rows, {'string' if text_keys else 'integer'} keys"
            yield Result(work, f"{size_text(rows // 10)} rows", large[step], small[step], at_most=15)


def beside_bare_table(rows: int) -> Iterator[Result]:
    for text_keys in (False, True):
        table = keyed_table(rows, text_keys).drop_columns("x")
        with scratch_folder() as folder:

            def load(number: int, table: pa.Table = table) -> None:
                ad.load(table, label="y", groups="patient", id="visit", registry=folder / f"{number}.duckdb")

            def store_bare(number: int, table: pa.Table = table) -> None:
                with duckdb.connect(folder / f"bare {number}.duckdb") as connection:
                    connection.execute("SET enable_progress_bar = false")
                    connection.from_arrow(table).create("bare")

            times = interleaved_seconds(load, store_bare, 3)
        kind = "string" if text_keys else "integer"
        work = f"Loading and storing {size_text(rows)} rows with {kind} groups and unique ids"
        yield Result(work, "DuckDB, a bare table of the three columns", *times, at_most=8)


def crowded_registry(count: int) -> Iterator[Result]:
    table = keyed_table(10_000, text_keys=True)

    def filled(path: Path, stored: int) -> tuple[ad.Registry, ad.Dataset]:
        with ad.connect(path) as db:
            view = ad.load(table, label="y", groups="patient", id="visit", registry=db)
            for number in range(stored):
                parts = view.partition(validation=0.2, test=0.2, seed=100 + number)
                history = db.history(f"old {number}")
                history.record_fit(parts.train())
                history.record_selection(parts.validation())
        return db, view

    def timings(db: ad.Registry, view: ad.Dataset, seed: int) -> list[float]:
        history, made = db.history(f"new {seed}"), []
        return [
            seconds(lambda: made.append(view.partition(validation=0.2, test=0.2, seed=seed))),
            seconds(lambda: history.record_fit(made[0].train())),
            seconds(lambda: history.record_test(made[0].test())),
        ]

    with scratch_folder() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", ad.LeakageWarning)  # the old histories did select on these test rows
        sides = filled(folder / "crowded.duckdb", count), filled(folder / "empty.duckdb", 0)
        crowded, empty = np.median([[timings(*side, seed) for side in sides] for seed in range(9)], axis=0)
    for step, ours, peer in zip(("split", "fit", "test"), crowded, empty, strict=True):
        work = f"A new {step} beside {count:,} splits and {count:,} histories"
        yield Result(work, "an empty registry", ours, peer, at_most=2)


def write_parquet(path: Path, rows: int, floats: int) -> None:
    step, writer = min(rows // 10, 1_000_000), None
    for first in range(0, rows, step):
        table = keyed_table(step, text_keys=False, first=first).drop_columns("x")
        for column in range(floats):
            table = table.append_column(
                f"x{column}", pa.array(np.random.default_rng([first, column]).random(step))
            )
        writer = writer or pq.ParquetWriter(path, table.schema)
        writer.write_table(table)
    writer.close()


def split_megabytes(path: Path, flags: str) -> float:
    """The peak memory of `aner-db split` into a new registry."""
    with scratch_folder() as folder:
        arguments = ["split", path, "--registry", folder / "new.duckdb"]
        arguments += f"--label y {flags} --validation 0.2 --test 0.2 --seed 1".split()
        return command_megabytes(*arguments)


def parquet_memory(rows: int) -> Iterator[Result]:
    with scratch_folder() as folder:
        write_parquet(folder / "large.parquet", rows, 20)
        for keys, flags in (
            ("a label", ""),
            ("a label and groups", "--groups patient"),
            ("a label, groups and ids", "--groups patient --id visit"),
        ):
            work = f"Peak memory of `aner-db split`, Parquet of {size_text(rows)} x 20 floats with {keys}"
            yield Result(
                work, "the budget", split_megabytes(folder / "large.parquet", flags), 1500, "MB", at_most=1
            )


def very_many_rows(rows: int) -> Iterator[Result]:
    times, peaks = [], []
    for count in (rows // 10, rows):
        with scratch_folder() as folder:
            write_parquet(path := folder / "large.parquet", count, 2)
            times.append(seconds(lambda path=path: peaks.append(split_megabytes(path, "--groups patient"))))
    work = f"`aner-db split`, grouped and stratified, Parquet of {size_text(rows)} x 2 floats"
    yield Result(work, f"{size_text(rows // 10)} rows", times[1], times[0], at_most=12)
    yield Result("The same: memory", "the budget", peaks[1], 8000, "MB", at_most=1)


def import_time(repeats: int) -> Iterator[Result]:
    """With cached bytecode on both sides, as an installed package has."""
    statements = ("import duckdb, pyarrow, numpy", "import aner_db", "from aner_db import *")
    with scratch_folder() as cache:
        environment = os.environ | {"PYTHONPYCACHEPREFIX": str(cache), "PYTHONDONTWRITEBYTECODE": ""}

        def start(statement: str) -> float:
            code = f"import time; t = time.perf_counter(); {statement}; print(time.perf_counter() - t)"
            return float(subprocess.check_output([sys.executable, "-c", code], env=environment))

        runs = [list(map(start, statements)) for _ in range(repeats + 1)]
    peer, bare, whole = np.median(runs[1:], axis=0)
    yield Result(
        "`import aner_db`, which loads names on first use", "duckdb, pyarrow, numpy", bare, peer, at_most=1.3
    )
    yield Result("`from aner_db import *`", "duckdb, pyarrow, numpy", whole, peer, at_most=1.3)


def run(quick: bool) -> Iterator[Result]:
    yield from import_time(1 if quick else 15)
    yield from parquet_memory(10_000 if quick else 10_000_000)
    yield from very_many_rows(100_000 if quick else 100_000_000)
    yield from beside_bare_table(20_000 if quick else 10_000_000)
    yield from growth(20_000 if quick else 10_000_000)
    yield from crowded_registry(3 if quick else 1_000)
