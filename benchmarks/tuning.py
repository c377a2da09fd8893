"""What Guarded.cross_validate adds to its five fits, beside one recorded call on the same file."""

import importlib.util
import itertools
import statistics
from collections.abc import Iterator
from typing import Any

import numpy as np
from harness import Result, scratch_folder, seconds
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import aner_db as ad
from aner_db.sklearn import Guarded


def added_cost(name: str, estimator: Any, rows: int, repeats: int) -> Result:
    """The bare fits get their arrays for free, and neither score nor predict: all that counts as added."""
    features = np.random.default_rng(0).normal(size=(rows, 20))
    labels = (features[:, 0] + features[:, 1] ** 2 > 1).astype(int)
    with scratch_folder() as folder:
        db = ad.connect(folder / "trials.duckdb")
        data = ad.from_tensors(features, labels, registry=db).with_groups(np.arange(rows) // 5)
        folds = data.kfold(5, seed=0)
        sides = [(fold.train().features(), fold.train().labels()) for fold in folds]
        model, other, numbers = (
            Guarded(estimator, db.history("search")),
            db.history("bare"),
            itertools.count(),
        )
        works = (
            lambda: model.cross_validate(folds, key=f"trial {next(numbers)}"),
            lambda: [clone(estimator).fit(*side) for side in sides],
            lambda: other.record_cv(folds),
        )
        rounds = [[seconds(work) for work in works] for _ in range(repeats + 1)][1:]
    added = statistics.median(whole - fits for whole, fits, _ in rounds)
    call = statistics.median(call for _, _, call in rounds)
    work = f"What `cross_validate` adds to five fits of {name}, {rows:,} x 20"
    return Result(work, "one `record_cv` on that file", added, call, at_most=5)


def run(quick: bool) -> Iterator[Result]:
    estimators = {"a scaler and a logistic regression": make_pipeline(StandardScaler(), LogisticRegression())}
    if importlib.util.find_spec("xgboost"):
        from xgboost import XGBClassifier

        estimators["XGBoost"] = XGBClassifier(n_estimators=20, max_depth=3, n_jobs=1)
    for name, estimator in estimators.items():
        for rows in (1_000,) if quick else (1_000, 20_000):
            yield added_cost(name, estimator, rows, 1 if quick else 15)
