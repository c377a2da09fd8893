"""One classifier epoch, guards included, beside scikit-learn's MLPClassifier."""

from __future__ import annotations

import warnings
from collections.abc import Iterator

import numpy as np
from harness import Result, median_seconds, scratch_folder

import aner_db as ad

FEATURES, CLASSES = 100, 10
SHAPES = ((), (64,), (128, 64))


def run(quick: bool) -> Iterator[Result]:
    rows = 20_000 if quick else 200_000
    generator = np.random.default_rng(0)
    features = generator.standard_normal((rows, FEATURES))
    labels = (features @ generator.standard_normal((FEATURES, CLASSES))).argmax(axis=1)
    with scratch_folder() as folder:
        view = ad.from_tensors(features, labels, registry=folder / "study.duckdb")
        for hidden in SHAPES[:2] if quick else SHAPES:
            for batch_size in (32, 256):
                yield _epoch(view, features, labels, hidden, batch_size, quick)


def _epoch(
    view: ad.Dataset,
    features: np.ndarray,
    labels: np.ndarray,
    hidden: tuple[int, ...],
    batch_size: int,
    quick: bool,
) -> Result:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    def ours(seed: int) -> None:
        """A new model: checks its input, fits its standardizer, and stores its uses and figures."""
        ad.Classifier(hidden=hidden, batch_size=batch_size, seed=seed).fit(view, epochs=1)

    def peer(seed: int) -> None:
        model = MLPClassifier(
            hidden, alpha=0, batch_size=batch_size, learning_rate_init=0.01, max_iter=1, random_state=seed
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(features, labels)

    shape = "-".join(map(str, (FEATURES, *hidden, CLASSES)))
    repeats = 1 if quick else 3
    return Result(
        f"Classifier epoch, {len(view):,} rows, {shape}, batches of {batch_size}",
        "MLPClassifier",
        median_seconds(ours, repeats),
        median_seconds(peer, repeats),
        at_most=None
        if quick
        else 1.0,  # on a tenth of the rows, the registry's fixed cost is most of the time
    )
