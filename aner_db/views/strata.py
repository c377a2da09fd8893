"""What `stratify=` means: the label, the values of a column, or the quantiles of one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from aner_db.arguments import flag
from aner_db.errors import InputError
from aner_db.selection import quantile_strata
from aner_db.sources import Source, keys_from_values
from aner_db.store.records import Annotation, Selection
from aner_db.views.context import as_annotation

if TYPE_CHECKING:
    from aner_db.views.dataset import Dataset

_MOST_WHOLE_FLOAT_CLASSES = 10


def strata_of(
    view: Dataset, stratify: bool | str | None, shares: Sequence[float]
) -> tuple[bool | str, Annotation | None]:
    """The settled `stratify`, and the strata. `shares` are the fractions of the requested parts."""
    context = view._context
    if not isinstance(stratify, str):
        wanted = (
            context.labels is not None
            if stratify is None
            else flag(stratify, "stratify, unless it names a column,")
        )
        if wanted and context.labels is None:
            raise InputError(
                "stratify=True needs a label, and this view has none.",
                fix="name a column with label= when loading, or pass its name as stratify=.",
            )
        return wanted, context.labels if wanted else None

    source = context.origin.source
    column = source.resolve(stratify)
    if column == context.columns.label:
        return True, context.labels
    if _is_continuous(source, column):
        return column, _quantiles(view._selection, source.numbers(column), shares)
    return column, as_annotation(Selection.whole(source.sha256, source.row_count), source.classes(column))


def _is_continuous(source: Source, column: str) -> bool:
    """Floats are, unless they are a few whole values without gaps, such as 0.0 and 1.0."""
    cells = source.table(np.empty(0, np.int64), [column])[column]
    if source.is_float(column):
        return True
    if not (pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)):
        return False
    values = source.numbers(column)
    if np.isnan(values).any():  # pandas would hold such integers as floats, and must get the same split
        return True
    return pa.types.is_floating(cells.type) and len(np.unique(values)) > _MOST_WHOLE_FLOAT_CLASSES


def _quantiles(rows: Selection, numbers: np.ndarray, shares: Sequence[float]) -> Annotation:
    values = numbers[rows.row_ids()]
    _, codes = np.unique(quantile_strata(values, len(shares), min(shares)), return_inverse=True)
    bins = (values[codes == code] for code in range(codes.max() + 1))
    names = keys_from_values(
        ["missing" if np.isnan(b[0]) else f"{b.min()} to {b.max()}" for b in bins], "strata"
    )
    return Annotation(rows, codes.astype(np.int32), names.texts, names.types)
