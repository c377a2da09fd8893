"""Grouped requests with many rare classes, for which an allocation with every class in every fold exists."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Planted(NamedTuple):
    classes: NDArray[np.int64]
    groups: NDArray[np.int64]
    fold_count: int


def planted_request(number: int) -> Planted:
    """Each rare class has a group in each of some hidden folds, and at most two groups more."""
    random = np.random.default_rng(number)
    fold_count = (3, 5, 10, 10)[number % 4]
    per_fold, rare_count = int(random.integers(3, 31)), int(random.integers(10, 61))
    group_count = fold_count * per_fold
    table = np.zeros((group_count, 1 + rare_count), np.int64)
    table[:, 0] = np.ceil(random.lognormal(1, 1, group_count))
    for column in table.T[1:]:
        column[np.arange(fold_count) * per_fold + random.integers(per_fold, size=fold_count)] = 1
        column[random.integers(group_count, size=random.integers(3))] += 1
    groups, classes = np.indices(table.shape).reshape(2, -1).repeat(table.ravel(), axis=1)
    order = random.permutation(len(groups))
    return Planted(classes[order], groups[order], fold_count)
