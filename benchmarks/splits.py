"""Stored splits beside scikit-learn's splitters. Ours include the commit and reading back the row IDs."""

from collections.abc import Iterator

import numpy as np
from harness import Result, median_seconds, scratch_folder, size_text
from sklearn.model_selection import StratifiedGroupKFold, train_test_split

import aner_db as ad

CLASSES, FEATURES = 10, 10
PEER = "train_test_split twice"


def arrays(rows: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    return random.random((rows, FEATURES), np.float32), random.integers(0, CLASSES, rows)


def three_way(view: ad.Dataset, seed: int) -> list[np.ndarray]:
    parts = view.partition(validation=0.2, test=0.2, seed=seed)
    return [part.row_ids() for part in (parts.train(), parts.validation(), parts.test())]


def peer_three_way(labels: np.ndarray, seed: int) -> None:
    """Splits only row numbers, so it copies no features."""
    rest, _ = train_test_split(np.arange(len(labels)), test_size=0.2, stratify=labels, random_state=seed)
    train_test_split(rest, test_size=0.25, stratify=labels[rest], random_state=seed)


def stratified(rows: int, stored_target: float | None, raw_target: float | None) -> Iterator[Result]:
    features, labels = arrays(rows)

    peer_seconds, size = median_seconds(lambda seed: peer_three_way(labels, seed)), size_text(rows)
    with scratch_folder() as folder:
        view = ad.from_tensors(features, labels, registry=folder / "stored.duckdb")
        ours = median_seconds(lambda seed: three_way(view, seed))
        yield Result(
            f"Three-way split of a stored source, {size} rows",
            PEER,
            ours,
            peer_seconds,
            at_least=stored_target,
        )
        ours = median_seconds(
            lambda seed: three_way(
                ad.from_tensors(features, labels, registry=ad.connect(folder / f"{seed}.duckdb")), seed
            )
        )
        yield Result(
            f"The same from raw arrays and a new registry, {size} rows",
            PEER,
            ours,
            peer_seconds,
            at_least=raw_target,
        )


def grouped_folds(rows: int, stored_target: float | None, raw_target: float | None) -> Iterator[Result]:
    features, labels = arrays(rows)
    groups = np.random.default_rng(1).integers(0, rows // 10, rows)

    def peer(seed: int) -> None:
        list(StratifiedGroupKFold(5, shuffle=True, random_state=seed).split(features, labels, groups))

    def folds(view: ad.Dataset, seed: int) -> None:
        for fold in view.kfold(5, seed=seed):
            fold.train().row_ids(), fold.validation().row_ids()

    peer_seconds, size = median_seconds(peer, repeats=1), f"{size_text(rows)} rows, {rows // 10:,} groups"
    with scratch_folder() as folder:
        view = ad.from_tensors(features, labels, groups=groups, registry=folder / "stored.duckdb")
        ours = median_seconds(lambda seed: folds(view, seed))
        yield Result(
            f"Five grouped folds of a stored source, {size}",
            "StratifiedGroupKFold",
            ours,
            peer_seconds,
            at_least=stored_target,
        )
        ours = median_seconds(
            lambda seed: folds(
                ad.from_tensors(features, labels, groups=groups, registry=folder / f"{seed}.duckdb"), seed
            )
        )
        yield Result(
            f"The same from raw arrays and a new registry, {size}",
            "StratifiedGroupKFold",
            ours,
            peer_seconds,
            at_least=raw_target,
        )


def run(quick: bool) -> Iterator[Result]:
    yield from stratified(1_000, None, None)
    if quick:
        yield from grouped_folds(10_000, None, None)
        return
    yield from stratified(1_000_000, 2, 1)
    yield from stratified(10_000_000, 5, 2.5)
    yield from grouped_folds(1_000_000, 120, 50)
