"""What `stratify=` means: the label, the values of a column, or the quantiles of one."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from aner_db.arguments import flag
from aner_db.data.context import as_annotation, covered
from aner_db.data.view import View
from aner_db.errors import InputError
from aner_db.records.keys import Annotation
from aner_db.records.rows import RowSet
from aner_db.selection import quantile_strata
from aner_db.sources import Keys, Source, column_classes, keys_from_values, refuse_measurements

_MOST_WHOLE_FLOAT_CLASSES = 10


def strata_of(
    view: View, stratify: bool | str | None, shares: Sequence[float]
) -> tuple[bool | str, Annotation | None]:
    """The settled `stratify`, and the strata. `shares` are the fractions of the requested parts."""
    context = view.context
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
        return wanted, _checked(view, context.labels, context.columns.label, shares) if wanted else None

    source = context.origin.source
    column = source.resolve(stratify)
    if column == context.columns.label:
        return True, _checked(view, context.labels, column, shares)
    if _is_continuous(source, column):
        return column, _quantiles(view.row_set, source.numbers(column), shares)
    classes = column_classes(source, column, view.row_set.row_ids())
    return column, _checked(view, as_annotation(covered(classes, view.row_set), classes), column, shares)


def _checked(
    view: View, strata: Annotation | None, column: str | None, shares: Sequence[float]
) -> Annotation | None:
    if strata is not None and len(strata.texts) > 2:
        codes = strata.codes if len(strata.codes) == len(view) else strata.codes_at(view.rows)
        is_label = column == view.context.columns.label
        refuse_measurements(Keys(codes, strata.texts, strata.types), column, len(shares), is_label=is_label)
    return strata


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


def _quantiles(rows: RowSet, numbers: np.ndarray, shares: Sequence[float]) -> Annotation:
    values = numbers[rows.row_ids()]
    _, codes = np.unique(quantile_strata(values, len(shares), min(shares)), return_inverse=True)
    bins = (values[codes == code] for code in range(codes.max() + 1))
    names = keys_from_values(
        ["missing" if np.isnan(b[0]) else f"{b.min()} to {b.max()}" for b in bins], "strata"
    )
    return Annotation(rows, codes.astype(np.int32), names.texts, names.types)
