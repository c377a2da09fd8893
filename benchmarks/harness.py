"""Timing, memory and the result line that every benchmark shares.

A benchmark module has `run(quick: bool) -> Iterator[Result]`; `run.py` prints the results.
"""

from __future__ import annotations

import functools
import gc
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Result:
    """Our figure beside a peer's or a baseline's, both taken in this run. Smaller figures are better.

    `at_least` bounds peer / ours, and `at_most` bounds ours / peer.
    """

    work: str
    peer_name: str
    ours: float
    peer: float
    unit: str = "s"
    at_least: float | None = None
    at_most: float | None = None

    @property
    def ratio(self) -> float:
        above, below = (self.peer, self.ours) if self.at_most is None else (self.ours, self.peer)
        return above / below if below else float("inf") if above else 0.0

    @property
    def met(self) -> bool | None:
        if self.at_most is not None:
            return self.ratio <= self.at_most
        return None if self.at_least is None else self.ratio >= self.at_least


def seconds(work: Callable[[], object]) -> float:
    gc.collect()
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_seconds(work: Callable[[int], object], repeats: int = 3) -> float:
    """`work` gets the number of the repeat, to use as a seed, so that no repeat finds its answer stored."""
    return sorted(seconds(lambda repeat=repeat: work(repeat)) for repeat in range(repeats))[repeats // 2]


def interleaved_seconds(
    ours: Callable[[int], object], peer: Callable[[int], object], repeats: int
) -> tuple[float, float]:
    """The median time of each. They take turns, so that a busy moment slows both.

    A first round is not counted, as it pays for imports. Each call gets the number of its round.
    """
    rounds = [[seconds(functools.partial(work, n)) for work in (ours, peer)] for n in range(repeats + 1)]
    our_times, peer_times = zip(*rounds[1:], strict=True)
    return statistics.median(our_times), statistics.median(peer_times)


def peak_megabytes(code: str, *arguments: object) -> float:
    """The peak resident memory of a new Python process that runs `code`. Linux only."""
    report = "\nprint([line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line][0])"
    command = [sys.executable, "-c", code + report, *map(str, arguments)]
    return (
        int(subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()[-1])
        * 1024
        / 1e6
    )


def command_megabytes(*arguments: object) -> float:
    """The same for `aner-db` with these arguments."""
    return peak_megabytes(
        "import sys; from aner_db.cli import main; assert main(sys.argv[1:]) == 0", *arguments
    )


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="aner-db-benchmark-") as folder:
        yield Path(folder)


def size_text(count: int) -> str:
    return f"{count // 1_000_000}M" if count % 1_000_000 == 0 else f"{count:,}"
