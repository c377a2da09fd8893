"""The concurrency and crash trials of the tests, at a larger size. Any fault misses the target."""

import sys
from collections.abc import Iterator
from pathlib import Path

from harness import Result, scratch_folder

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
import stress


def _faults(work: str, faults: list[object]) -> Result:
    for fault in faults:
        print(f"{work}: {fault}", file=sys.stderr)
    return Result(work, "none allowed", len(faults), 0, "faults", at_most=0)


def run(quick: bool) -> Iterator[Result]:
    rounds, trials = (1, 2) if quick else (25, 200)
    for workers in ("processes", "threads"):
        with scratch_folder() as folder:
            faults = stress.race(folder / "study.duckdb", processes=workers == "processes", rounds=rounds)
        yield _faults(
            f"Eight {workers}, each storing a split and a use and racing to leak, {rounds} times", faults
        )
    with scratch_folder() as folder:
        faults, returned_calls = stress.crash(folder, trials)
    yield _faults(f"`kill -9` {trials} times, after {returned_calls:,} calls had returned", faults)
