"""What advice adds to `aner-db split` on a large Parquet file."""

import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from harness import Result, scratch_folder, size_text

# The command, with a clock around its advice. That includes the import, and what the reader keeps for it.
_TIMED = """
import json, sys, time
start, spent, found = time.perf_counter(), [], []

def timed(work):
    def call(*arguments, **options):
        before = time.perf_counter()
        result = work(*arguments, **options)
        spent.append(time.perf_counter() - before)
        found.extend(result or ())
        return result
    return call

import aner_db.api.views, aner_db.cli
from aner_db.sources.sampling import KeptSample
KeptSample.offer = timed(KeptSample.offer)
before = time.perf_counter()
from aner_db.audits.advice import advising
spent.append(time.perf_counter() - before)
advising._advise = timed(advising._advise)
assert aner_db.cli.main(sys.argv[1:]) == 0
print(json.dumps([sum(spent), time.perf_counter() - start, [[own.kind, *own.columns] for own in found]]))
"""


def write_table(path: Path, rows: int, floats: int, text_keys: bool) -> None:
    """Patients of three rows each, scattered over the file, with one label each."""
    random = np.random.default_rng(0)
    patients = random.permutation(rows // 3 + 1)[random.permutation(rows) // 3]
    columns = {"y": random.integers(0, 10, rows // 3 + 1)[patients], "patient": patients}
    columns["visit"] = random.permutation(rows)
    writer = None
    for first in range(0, rows, 1_000_000):
        some = {name: pa.array(cells[first : first + 1_000_000]) for name, cells in columns.items()}
        for name in ("patient", "visit") * text_keys:
            some[name] = pc.binary_join_element_wise(name, some[name].cast(pa.string()), "-")
        table = pa.table(some | {f"x{n}": random.random(len(some["y"])) for n in range(floats)})
        writer = writer or pq.ParquetWriter(path, table.schema)
        writer.write_table(table)
    writer.close()


def run(quick: bool) -> Iterator[Result]:
    rows = 30_000 if quick else 10_000_000
    for floats, text_keys in ((20, False), (20, True), (1, False), (1, True)):
        with scratch_folder() as folder:
            write_table(folder / "large.parquet", rows, floats, text_keys)
            for keys, flags in (("forgotten", ""), ("declared", "--groups patient --id visit")):
                runs = []
                for repeat in range(1 if quick else 3):
                    command = [sys.executable, "-c", _TIMED, "split", folder / "large.parquet", "--registry"]
                    command += [
                        folder / f"{keys}{repeat}.duckdb",
                        *f"--label y --test 0.2 --seed 1 {flags}".split(),
                    ]
                    advice, whole, found = json.loads(subprocess.check_output(command).splitlines()[-1])
                    assert (["groups", "patient"] in found) == (keys == "forgotten"), found
                    runs.append((advice, whole - advice))
                kind = "string" if text_keys else "integer"
                work = f"Advice, Parquet of {size_text(rows)} x {floats} floats, {kind} keys {keys}"
                yield Result(
                    work,
                    "the rest of `aner-db split`",
                    *map(statistics.median, zip(*runs, strict=True)),
                    at_most=0.2,
                )
