"""Arrays are taken by position. A pandas index can show that a position is not the row that was meant."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from aner_db.errors import InputError, doubt, quoted, warn
from aner_db.sources.values import library_of

_BY_POSITION = "if the positions are right, pass .to_numpy()."


def index_of(values: Any) -> Any:
    """The index of a pandas series or frame, else None."""
    return values.index if "pandas" in library_of(values) and hasattr(values, "iloc") else None


@dataclass(frozen=True, eq=False)
class RowLabels:
    """The pandas index that a source's rows came with, and the columns that came with an unrelated one."""

    index: Any = None
    unaligned: tuple[str, ...] = ()
    levels: tuple[Any, ...] = ()  # of an unnamed index that an Arrow table holds as columns

    @classmethod
    def of(cls, named: Iterable[tuple[str, Any]]) -> RowLabels:
        """From the arrays that make up one table."""
        indexes = [(name, index) for name, values in named if (index := index_of(values)) is not None]
        if not indexes:
            return cls()
        (first, model), *others = indexes
        odd = [name for name, index in others if not is_aligned(index, model, quoted(name), quoted(first))]
        if odd and len(odd) == len(others):  # nothing speaks for the first either
            odd.insert(0, first)
        return cls(model.copy(deep=True), tuple(odd))


def index_of_levels(levels: Sequence[Any]) -> Any:
    """The index that pandas would make of these Arrow arrays. Only for callers that were given pandas."""
    if not levels:
        return None
    import pandas as pd

    series = [level.to_pandas() for level in levels]
    return pd.Index(series[0]) if len(series) == 1 else pd.MultiIndex.from_arrays(series)


def is_aligned(index: Any, model: Any, what: str, other: str) -> bool:
    """False for unrelated labels. The same labels in another order are an error."""
    if len(index) != len(model) or _are_equal(index, model):  # the caller refuses another length
        return True
    if not _are_reordered(index, model):
        return False
    row = int(np.not_equal(*_label_codes(index, model)).argmax())
    raise InputError(
        f"the pandas index of {what} has the labels of {other} in another order.",
        found=f"{quoted(index[row])} against {quoted(model[row])} at position {row:,}.",
        fix=f"put them in one order, as with series.loc[frame.index]; or, {_BY_POSITION}",
    )


def _are_equal(index: Any, model: Any) -> bool:
    # `equals` also compares some dtypes, such as int64 and Int64.
    return bool(index.equals(model)) or np.array_equal(*_label_codes(index, model))


def _are_reordered(index: Any, model: Any) -> bool:
    codes, model_codes = _label_codes(index, model)
    return np.array_equal(np.sort(codes), np.sort(model_codes))


def _label_codes(index: Any, model: Any) -> tuple[np.ndarray, np.ndarray]:
    """Equal labels get equal numbers, whatever their types and whether or not they can be sorted."""
    both = index.to_flat_index().append(model.to_flat_index())
    try:
        codes = both.factorize()[0]
    except TypeError:  # labels such as lists
        codes = both.map(repr).factorize()[0]
    return codes[: len(index)], codes[len(index) :]


def report_unrelated(what: str, other: str, check: str | None) -> None:
    """`check` is the one that wrong positions would undermine."""
    _report(f"the pandas index of {what} is not that of {other}, so rows are matched by position.", check)


def _report(headline: str, check: str | None) -> None:
    fix = f"give both one index; or, {_BY_POSITION}"
    if check is None:
        warn(headline, fix=fix)
    else:
        doubt(check, headline, fix=fix)


def check_index(
    values: Any, what: str, check: str | None, model: Any, rows: np.ndarray | None, *, from_file: bool
) -> None:
    """Compare an array's index with `model`, that of a source, or with its labels at a view's `rows`."""
    index = index_of(values)
    if index is None or (rows is not None and len(index) != len(rows)):
        return
    other = "the data" if rows is None else "the view's rows"
    if model is not None:
        expected = model if rows is None else model.take(rows)
        # A series may have been made for these rows. If the frame was reordered, it may predate that.
        is_made_for_view = (
            rows is not None and len(rows) < len(model) and model.is_monotonic_increasing and _is_fresh(index)
        )
        if not is_aligned(index, expected, what, other) and not is_made_for_view:
            report_unrelated(what, other, check)
        return
    # Rows without labels are numbered as pandas would number a file. Arrays are often taken from a
    # shuffled frame, so against them only an index in ascending order says anything.
    numbers = np.arange(len(index)) if rows is None else rows
    if index.dtype.kind in "iu" and not index.hasnans and (from_file or index.is_monotonic_increasing):
        labels = np.asarray(index, np.int64)
        if not np.array_equal(labels, numbers) and np.array_equal(np.sort(labels), np.sort(numbers)):
            _report(
                f"the pandas index of {what} numbers {other} in another order, "
                "and rows are matched by position.",
                check,
            )


def _is_fresh(index: Any) -> bool:
    """0, 1, 2, ...: a series that was made for the rows of a view."""
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))
