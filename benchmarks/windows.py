"""Windows of tokens: the memory that they take, and their batches beside slices of one flat array."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import Result, interleaved_seconds, peak_megabytes, scratch_folder, size_text

import aner_db as ad

LENGTH, BATCH = 1024, 32

# Both processes do the same with a few documents first, so that the difference is not that of imports.
_EPOCH = """
import sys, aner_db as ad
view = ad.load(sys.argv[1])
for documents in (view.select([0, 1]), view)[: int(sys.argv[2])]:
    for batch in documents.windows("ids", length=1024, pack=True).batches(32, seed=0):
        batch.arrays()
"""


def corpus(tokens: int, mean_length: int) -> tuple[np.ndarray, pa.Table]:
    """int32 IDs of a vocabulary of 50,000, in documents of geometric lengths."""
    random = np.random.default_rng(0)
    ends = (1 + random.geometric(1 / (mean_length - 1), 2 * tokens // mean_length)).cumsum()
    flat = random.integers(0, 50_000, tokens, np.int32)
    offsets = np.concatenate([[0], ends[ends < tokens - 1], [tokens]])
    return flat, pa.table({"ids": pa.LargeListArray.from_arrays(offsets, flat)})


def memory(tokens: int) -> Iterator[Result]:
    flat, table = corpus(tokens, 1000)
    with scratch_folder() as folder:
        pq.write_table(table, folder / "ids.parquet", row_group_size=1000)
        without, whole = (peak_megabytes(_EPOCH, folder / "ids.parquet", views) for views in (1, 2))
    work = (
        f"Windows of {size_text(tokens)} tokens from Parquet, added peak memory of making them and one epoch"
    )
    yield Result(work, "the IDs as int32", whole - without, flat.nbytes / 1e6, "MB", at_most=1.5)
    yield Result(work, "the IDs as uint16", whole - without, flat.nbytes / 2e6, "MB", at_most=1.5)


def batches(tokens: int, mean_length: int) -> Iterator[Result]:
    flat, table = corpus(tokens, mean_length)
    view = ad.load(table)
    for pack in (True, False):
        schedule = view.windows("ids", length=LENGTH, pack=pack).batches(BATCH, seed=0)
        count = min(1000, len(schedule) - 1)
        starts = np.random.default_rng(1).integers(0, tokens - LENGTH, (count, BATCH)).tolist()

        def ours(_: int, schedule: ad.Schedule = schedule, count: int = count) -> None:
            for index in range(count):
                schedule.batch(index).arrays()

        def only_ids(_: int, starts: list[list[int]] = starts) -> None:
            for batch in starts:
                np.stack([flat[start : start + LENGTH] for start in batch]).astype(np.int64)

        def three_arrays(_: int, starts: list[list[int]] = starts) -> None:
            for batch in starts:
                ids = np.stack([flat[start : start + LENGTH] for start in batch]).astype(np.int64)
                ids.copy(), np.tile(np.arange(LENGTH), (BATCH, 1))

        work = (
            f"{count:,} batches of {BATCH} x {LENGTH:,}, {'packed' if pack else 'unpacked'}, "
            f"from {size_text(tokens)} tokens in documents of about {mean_length:,}"
        )
        for name, peer in (("the same three arrays", three_arrays), ("`input_ids` alone", only_ids)):
            yield Result(
                work, f"slices of one flat array, {name}", *interleaved_seconds(ours, peer, 5), at_most=2
            )


def run(quick: bool) -> Iterator[Result]:
    tokens = 1_000_000 if quick else 100_000_000
    yield from memory(tokens)
    for mean_length in (1000, 100):
        yield from batches(tokens, mean_length)
