"""Checks of views that were split anywhere. None stores anything."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa
from numpy.typing import ArrayLike

from aner_db.api.views import Dataset, Duplicates, Examples, Windows
from aner_db.audits import given
from aner_db.audits.result import Audit
from aner_db.data.documents import documents_of
from aner_db.data.duplicates import pairs
from aner_db.data.similar import Similar, similar_of
from aner_db.data.view import view_of

Rows = Dataset | Examples | Windows


def require_disjoint(a: Rows, b: Rows, *more: Rows) -> None:
    """Raise LeakageError if any two views share a row, an id or a group. Stores nothing."""
    given.require_disjoint([documents_of(view, f"view {n}") for n, view in enumerate((a, b, *more), start=1)])


def check(
    *,
    train: Dataset,
    validation: Dataset | None = None,
    test: Dataset | None = None,
    duplicates: Duplicates = False,
    may_share: str | Sequence[str] = (),
) -> Audit:
    """Audit a split that was made anywhere. Leakage is reported, not raised, and nothing is stored."""
    views = {"train": view_of(train, "train"), "validation": validation, "test": test}
    return given.check(
        {role: view_of(v, role) for role, v in views.items() if v is not None}, duplicates, may_share
    )


def check_folds(
    view: Dataset,
    column: str | ArrayLike,
    *,
    duplicates: Duplicates = False,
    may_share: str | Sequence[str] = (),
) -> Audit:
    """Audit folds that were made anywhere, and are written in a column or an array. Nothing is stored."""
    return given.check_folds(view_of(view, "what check_folds takes"), column, duplicates, may_share)


def find_duplicates(view: Dataset, other: Dataset | None = None, *, by: Similar | Sequence[str]) -> pa.Table:
    """Each pair of alike rows once, as row_id, other_row_id and score: in `view`, or of it and `other`."""
    others = None if other is None else view_of(other, "other")
    found = pairs(view_of(view, "what find_duplicates takes"), others, similar_of(by))
    return pa.table({"row_id": found.rows, "other_row_id": found.other_rows, "score": found.scores})
