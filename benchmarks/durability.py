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
    rounds, trials = (1, 2) if quick else (15, 100)
    for workers in ("processes", "threads"):
        with scratch_folder() as folder:
            faults = stress.race(folder / "study.duckdb", processes=workers == "processes", rounds=rounds)
        yield _faults(
            f"Eight {workers}, each storing a split and a use and racing to leak, {rounds} times", faults
        )
    with scratch_folder() as folder:
        faults, returned_calls = stress.crash(folder, trials)
    yield _faults(f"`kill -9` {trials} times, after {returned_calls:,} calls had returned", faults)
    with scratch_folder() as folder:
        faults = stress.copy_folders(folder, rounds)
    yield _faults(f"Three processes, each copying the folder inside `with db:`, {rounds} times", faults)
    with scratch_folder() as folder:
        faults, refusals = stress.replace_files(folder, trials)
    yield _faults(
        f"The file replaced under a live history {trials} times, {refusals} of them refused", faults
    )
    with scratch_folder() as folder:
        faults, returned_calls = stress.interrupt(folder, trials)
    yield _faults(f"Ctrl-C {trials} times, after {returned_calls:,} calls had returned", faults)
    with scratch_folder() as folder:
        faults, upgraded = stress.crash_while_migrating(folder, trials // 2)
    yield _faults(f"`kill -9` during {trials // 2} migrations, {upgraded} of which had committed", faults)
