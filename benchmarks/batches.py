"""Schedules, the standardizer and next-token examples."""

import importlib.util
import tracemalloc
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
from harness import Result, median_seconds, size_text
from sklearn.preprocessing import StandardScaler

import aner_db as ad

BATCH = 256


def traced_megabytes(work: Callable[[], object]) -> float:
    """The most that NumPy, Python and Arrow held for `work` at once; Arrow's share is what it keeps."""
    arrow_before = pa.total_allocated_bytes()
    tracemalloc.start()
    kept = work()
    peak = tracemalloc.get_traced_memory()[1] + pa.total_allocated_bytes() - arrow_before
    tracemalloc.stop()
    del kept
    return peak / 1e6


def epoch(rows: int) -> Iterator[Result]:
    features = np.random.default_rng(0).random((rows, 32))
    view = ad.from_tensors(features)

    def ours(seed: int) -> None:
        for batch in view.batches(BATCH, seed=seed):
            batch.features()

    def bare(seed: int) -> None:
        order = np.random.default_rng(seed).permutation(rows)
        for start in range(0, rows, BATCH):
            features[order[start : start + BATCH]]

    work, seconds = f"One shuffled epoch of features, {size_text(rows)} x 32", median_seconds(ours, 5)
    yield Result(work, "NumPy indexing loop", seconds, median_seconds(bare, 5), at_most=2)


def torch_epoch(rows: int) -> Iterator[Result]:
    """Both sides give shuffled batches of float32 features and int64 labels, through a DataLoader."""
    import torch
    from torch.utils import data as torch_data

    from aner_db.torch import BatchSampler, TorchDataset

    torch.set_num_threads(1)  # as in a DataLoader's worker; more threads only slow the peer's small batches
    random = np.random.default_rng(0)
    features, labels = random.random((rows, 32), np.float32), random.integers(0, 10, rows)
    view = ad.from_tensors(features, labels)
    ours, sampler = TorchDataset(view), BatchSampler(view, BATCH, seed=0)
    theirs = torch_data.TensorDataset(torch.from_numpy(features), torch.from_numpy(labels))
    their_sampler = torch_data.BatchSampler(torch_data.RandomSampler(theirs), BATCH, drop_last=False)

    def epoch_seconds(dataset: torch_data.Dataset, **batching: object) -> float:
        loader = torch_data.DataLoader(dataset, **batching)
        return median_seconds(lambda _: sum(1 for _ in loader))

    work, usual = f"One shuffled epoch of TorchDataset, {size_text(rows)} x 32", "DataLoader(TensorDataset)"
    usual_seconds = epoch_seconds(theirs, batch_size=BATCH, shuffle=True)
    yield Result(f"{work}, batch_sampler=", usual, epoch_seconds(ours, batch_sampler=sampler), usual_seconds)
    work, whole = f"{work}, batch_size=None", epoch_seconds(ours, sampler=sampler, batch_size=None)
    yield Result(work, usual, whole, usual_seconds, at_least=4)
    yield Result(
        work,
        f"{usual}, batch_size=None",
        whole,
        epoch_seconds(theirs, sampler=their_sampler, batch_size=None),
    )


def standardizer(rows: int) -> Iterator[Result]:
    features = np.random.default_rng(0).random((rows, 100))
    view, work = ad.from_tensors(features), f"Standardizer, {size_text(rows)} x 100"
    ours, peer = (
        median_seconds(lambda _: view.fit_standardizer()),
        median_seconds(lambda _: StandardScaler().fit(features)),
    )
    yield Result(work, "StandardScaler.fit", ours, peer, at_least=1)
    extra = traced_megabytes(view.fit_standardizer)
    yield Result(f"{work}, extra memory", "the features", extra, features.nbytes / 1e6, "MB", at_most=0.1)


def examples(tokens: int) -> Iterator[Result]:
    length, width, batches = 1000, 64, min(2000, tokens // BATCH // 2)
    flat = np.random.default_rng(0).integers(0, 50_000, tokens)
    view = ad.load(pa.table({"ids": pa.LargeListArray.from_arrays(np.arange(0, tokens + 1, length), flat)}))
    work = f"Examples of {size_text(tokens)} tokens"
    view.select([0]).examples("ids", width=1)  # so that neither side pays for first imports
    wide, narrow = (
        traced_megabytes(lambda w=w: view.examples("ids", width=w).batches(BATCH, seed=0)) for w in (512, 8)
    )
    yield Result(f"{work}, memory at width 512", "at width 8", wide, narrow, "MB", at_most=1.1)

    # Both sides get their shuffled order for free, and make the same three arrays.
    schedule, documents = view.examples("ids", width=width).batches(BATCH, seed=0), flat.reshape(-1, length)
    wanted = [[(e.document_id, e.target_position) for e in schedule.batch(i)] for i in range(batches)]

    def ours(_: int) -> None:
        for index in range(batches):
            schedule.batch(index).arrays()

    def over_lists(_: int, documents: list[list[int]] = documents.tolist()) -> None:  # noqa: B008
        for batch in wanted:
            joined, offsets, targets = [], [0], []
            for document, position in batch:
                joined += documents[document][max(0, position - width) : position]
                offsets.append(len(joined))
                targets.append(documents[document][position])
            np.array(joined), np.array(offsets), np.array(targets)

    def over_arrays(_: int) -> None:
        for batch in wanted:
            contexts = [
                documents[document, max(0, position - width) : position] for document, position in batch
            ]
            targets = [documents[document, position] for document, position in batch]
            np.concatenate(contexts), np.cumsum([0, *map(len, contexts)]), np.array(targets)

    seconds, work = median_seconds(ours), f"{work}, arrays of {batches:,} batches at width {width}"
    yield Result(work, "Python loop slicing lists", seconds, median_seconds(over_lists), at_least=5)
    yield Result(work, "Python loop slicing arrays", seconds, median_seconds(over_arrays), at_least=5)


def run(quick: bool) -> Iterator[Result]:
    rows = 20_000 if quick else 1_000_000
    yield from epoch(rows)
    if importlib.util.find_spec("torch"):
        yield from torch_epoch(rows)
    yield from standardizer(rows)
    yield from examples(rows * 10)
