"""The planners that draw from a seed: partitions, two-way splits and folds."""

from __future__ import annotations

import numpy as np

from aner_db import selection
from aner_db.data.view import View
from aner_db.errors import InputError
from aner_db.sources import catalogue_test_rows
from aner_db.splits.request import PART_ROLES, Draft, Request


def partition(
    view: View,
    validation: float,
    test: float,
    seed: int,
    stratify: bool | str | None,
    group_aware: bool | None,
    kind: str = "partition",
) -> Draft:
    validation, test = selection.check_fractions(validation, test)
    request = Request(view, selection.check_seed(seed), abs(validation), abs(test))  # -0.0 is 0.0
    request.respect(stratify, group_aware)
    assignment = selection.assign_parts(
        len(view), validation=validation, test=test, **request.selection_arguments()
    )
    return request.draft(kind, request.algorithm(), assignment)


def kfold(
    view: View,
    count: int,
    seed: int,
    stratify: bool | str | None,
    group_aware: bool | None,
) -> Draft:
    count = selection.check_fold_count(count)
    request = Request(view, selection.check_seed(seed), fold_count=count)
    request.respect(stratify, group_aware)
    assignment = selection.assign_folds(len(view), count, **request.selection_arguments())
    return request.draft("folds", request.algorithm(), assignment)


def two_way(view: View, test: float | None, seed: int | None) -> Draft:
    if test is not None and seed is not None:
        return partition(view, 0.0, test, seed, None, None, "two_way")
    request = Request(view, test=0.2)
    catalogue = view.context.catalogue
    if (
        test is not None
        or seed is not None
        or not catalogue
        or not view.row_set.is_whole
        or view.context.groups
    ):
        raise InputError(
            "split() needs both test= and seed=.",
            found="only the whole of Iris or Wine, without groups, has a pinned split that takes neither.",
        )
    request.respect(None, None)
    assignment = np.zeros(len(view), np.uint8)
    assignment[catalogue_test_rows(catalogue)] = PART_ROLES.index("test")
    return request.draft("two_way", "pinned-v1", assignment)
