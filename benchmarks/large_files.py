"""The memory that `aner-db split` takes for a large text file, beside the size of that file."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from harness import Result, command_megabytes, scratch_folder
from pyarrow import csv

Columns = dict[str, pa.Array]
Shape = Callable[[np.random.Generator, int], Columns]


def keys(random: np.random.Generator, first: int, rows: int) -> Columns:
    def codes(prefix: str, numbers: np.ndarray) -> pa.Array:
        return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "-")

    return {
        "visit": codes("v", first + random.permutation(rows)),
        "patient": codes("p", random.integers(0, (first + rows) // 10, rows)),
        "diagnosis": pa.array(["healthy", "benign", "malignant"]).take(
            random.choice(3, rows, p=[0.7, 0.2, 0.1])
        ),
    }


def numbers(random: np.random.Generator, rows: int) -> Columns:
    """Sixteen measurements, some with gaps, and four counts."""
    measured = {
        f"x{n}": pa.array(
            random.normal(0, 10 ** (n % 3), rows).round(6), mask=random.random(rows) < 0.02 * (n % 4 == 0)
        )
        for n in range(16)
    }
    return measured | {f"count{n}": pa.array(random.integers(0, 10 ** (n + 1), rows)) for n in range(4)}


def notes(random: np.random.Generator, rows: int) -> Columns:
    """About 1 kB of text with commas, quotes, accents and line breaks. One note in 100 is a bare number."""
    words = ["".join(random.choice(list("etaoinshrdlu"), random.integers(2, 10))) for _ in range(1000)]
    words += ["well,", '"so"', "café", "end.\n"] * 5
    ends = np.append(0, random.integers(20, 290, rows).cumsum())
    chosen = pa.array(words).take(random.integers(0, len(words), ends[-1]))
    text = pc.binary_join(pa.ListArray.from_arrays(ends, chosen), " ")
    stars = pa.array(random.integers(1, 6, rows))
    return {"stars": stars, "note": pc.if_else(random.random(rows) < 0.01, stars.cast(pa.string()), text)}


def write_file(path: Path, shape: Shape, size: int) -> None:
    random, first, rows = np.random.default_rng(0), 0, min(20_000, size // 1000)
    with path.open("wb") as file:
        while file.tell() < size:
            table = pa.table(keys(random, first, rows) | shape(random, rows))
            if path.suffix == ".jsonl":
                file.write("".join(json.dumps(row) + "\n" for row in table.to_pylist()).encode())
            else:
                quoting = "needed" if "note" in table.column_names else "none"
                csv.write_csv(table, file, csv.WriteOptions(include_header=not first, quoting_style=quoting))
            first += rows


def run(quick: bool) -> Iterator[Result]:
    size = 1_000_000 if quick else 2_000_000_000
    for name, shape, holds, target in (
        ("numbers.csv", numbers, "CSV with 20 numeric columns", 1),
        ("notes.csv", notes, "CSV with long text", 1),
        ("notes.jsonl", notes, "JSON Lines with long text", None),
    ):
        with scratch_folder() as folder:
            write_file(folder / name, shape, size)
            flags = "--label diagnosis --groups patient --id visit --validation 0.2 --test 0.2 --seed 1"
            arguments = ["split", folder / name, "--registry", folder / "splits.duckdb", *flags.split()]
            peak, megabytes = command_megabytes(*arguments), (folder / name).stat().st_size / 1e6
        work = f"Peak memory of `aner-db split`, {holds}, a label, groups and ids"
        yield Result(work, "the file", peak, megabytes, "MB", at_most=target)
