"""CV: stored folds for any `cv=`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from aner_db.api.views import Folds
from aner_db.facade import unwrap
from aner_db.sklearn.sides import sides_of
from aner_db.sklearn.verification import verify_groups, verify_x, verify_y
from aner_db.splits.stored import folds_of


class CV(BaseCrossValidator):
    """Stored folds for any `cv=`. It refuses data that is not `folds.view()`, in order."""

    def __init__(self, folds: Folds) -> None:
        folds_of(folds, "CV")
        folds.view()  # read the rows now: a worker process may not reach the registry
        self.folds = folds

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.folds.count()

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The train and held-out positions of each fold. The data is verified at the call."""
        view = self.folds.view()
        verify_x(view, X)
        if y is not None:
            verify_y(view, y)
        if groups is not None:
            verify_groups(self.folds, groups)
        return sides_of(unwrap(self.folds))

    def __deepcopy__(self, memo: object) -> Self:
        return self  # or clone() would copy the whole source for every candidate

    def __repr__(self) -> str:
        return f"CV({self.folds!r})"
