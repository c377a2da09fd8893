"""Checks of views that were split anywhere. Neither stores anything."""

from __future__ import annotations

from collections.abc import Sequence

from aner_db.api.views import Dataset, Examples
from aner_db.audits import given
from aner_db.audits.result import Audit
from aner_db.data.corpus import documents_of
from aner_db.data.view import view_of


def require_disjoint(a: Dataset | Examples, b: Dataset | Examples, *more: Dataset | Examples) -> None:
    """Raise LeakageError if any two views share a row, an id or a group. Stores nothing."""
    given.require_disjoint([documents_of(view, f"view {n}") for n, view in enumerate((a, b, *more), start=1)])


def check(
    *,
    train: Dataset,
    validation: Dataset | None = None,
    test: Dataset | None = None,
    duplicates: bool | Sequence[str] = False,
) -> Audit:
    """Audit a split that was made anywhere. Leakage is reported, not raised, and nothing is stored."""
    views = {"train": view_of(train, "train"), "validation": validation, "test": test}
    return given.check({role: view_of(v, role) for role, v in views.items() if v is not None}, duplicates)
