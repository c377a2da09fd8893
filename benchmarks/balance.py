"""The imbalance of five stratified grouped folds on real data, in percentage points, over seeds 0 to 4."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import Result
from real_sets import imbalance, load_real_sets
from sklearn.model_selection import StratifiedGroupKFold

import aner_db as ad


def fold_of_each_row(validated: list[np.ndarray]) -> np.ndarray:
    folds = np.empty(sum(map(len, validated)), np.int64)
    for fold, rows in enumerate(validated):
        folds[rows] = fold
    return folds


def run(quick: bool) -> Iterator[Result]:
    folder = Path(
        os.environ.get("ANER_DB_REAL_DATA", Path(__file__).resolve().parents[2] / "shared" / "data")
    )
    if not folder.is_dir():
        print("balance: skipped, as the real data sets are missing; pass --data.", file=sys.stderr)
        return
    for name, (labels, groups) in load_real_sets(folder).items():
        view, ours, peer = ad.from_tensors(np.arange(len(labels)), labels, groups=groups), [], []
        for seed in range(1 if quick else 5):
            splitter = StratifiedGroupKFold(5, shuffle=True, random_state=seed)
            peer.append([rows for _, rows in splitter.split(labels, labels, groups)])
            ours.append([fold.validation().row_ids() for fold in view.kfold(5, seed=seed)])
        ours_mean, peer_mean = (
            np.mean([imbalance(labels, fold_of_each_row(f)) for f in side]) for side in (ours, peer)
        )
        yield Result(
            f"Imbalance on {name}", "StratifiedGroupKFold", ours_mean, peer_mean, "points", at_least=1
        )
