"""Tables with several labels to a row, real and made up, and how the balance of their folds is measured."""

from __future__ import annotations

import csv
import gzip
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class LabelSet(NamedTuple):
    matrix: NDArray[np.bool_]  # rows by labels
    groups: NDArray[np.int64] | None = None


def load_label_set(data: Path, name: str) -> LabelSet:
    """Read one from `data/multilabel`. Its groups are the artists, if it has any."""
    with gzip.open(data / "multilabel" / f"{name}.csv.gz", "rt", newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    sets = [row["labels"].split("|") if row["labels"] else [] for row in rows]
    columns = {label: column for column, label in enumerate(sorted(set().union(*sets)))}
    matrix = np.zeros((len(rows), len(columns)), bool)
    for row, labels in enumerate(sets):
        matrix[row, [columns[label] for label in labels]] = True
    if "artist" not in rows[0]:
        return LabelSet(matrix)
    return LabelSet(matrix, np.unique([row["artist"] for row in rows], return_inverse=True)[1])


def made_up_labels(row_count: int, label_count: int = 100) -> NDArray[np.bool_]:
    """Independent labels, of which label k is on 0.5 / (k + 1) of the rows: 2.6 to a row for 100."""
    random = np.random.default_rng(0)
    return np.column_stack([random.random(row_count) < 0.5 / rank for rank in range(1, label_count + 1)])


def as_sets(matrix: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The codes, starts and members of a stratum in which each row has a set of its own."""
    return (
        np.arange(len(matrix)),
        np.append(0, np.count_nonzero(matrix, axis=1).cumsum()),
        matrix.nonzero()[1],
    )


def label_error(matrix: NDArray[Any], folds: NDArray[Any], fold_count: int = 5) -> float:
    """The mean, over labels and folds, of |the fold's rows with the label - their total / folds|."""
    counts = np.array([matrix[folds == fold].sum(axis=0) for fold in range(fold_count)])
    return float(np.abs(counts * fold_count - counts.sum(axis=0)).mean() / fold_count)


def least_label_error(matrix: NDArray[Any], fold_count: int = 5) -> float:
    """The least error that whole rows allow."""
    odd = matrix.sum(axis=0) % fold_count
    return float((2 * odd * (fold_count - odd)).mean() / fold_count**2)
