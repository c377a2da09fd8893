"""What `stratify=` means: the label, the values of a column, the quantiles of one, or several of these."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from aner_db.arguments import flag, whole_number
from aner_db.data.context import as_annotation, covered
from aner_db.data.view import View
from aner_db.errors import InputError, listed, quoted
from aner_db.records.keys import Annotation, NamedAnnotation
from aner_db.records.rows import RowSet
from aner_db.selection import quantile_strata
from aner_db.sources import Keys, Source, column_classes, keys_from_values, refuse_measurements

_MOST_WHOLE_FLOAT_CLASSES = 10


@dataclass(frozen=True)
class Bins:
    """For `stratify=`: a column of numbers, cut into `count` bins of about as many rows each.

    Equal values share a bin, and missing ones have their own.
    """

    column: str
    count: int

    def __post_init__(self) -> None:
        if not isinstance(self.column, str):
            raise InputError(f"Bins takes the name of a column, not {quoted(self.column, 60)}.")
        object.__setattr__(self, "count", whole_number(self.count, "the number of bins", 2))


Stratify = bool | str | Bins | Sequence[bool | str | Bins] | None


def from_details(stored: Any) -> Stratify:
    """The request again, from the JSON that `strata_of` made of it."""
    if isinstance(stored, list):
        return [Bins(**entry) if isinstance(entry, dict) else entry for entry in stored]
    return Bins(**stored) if isinstance(stored, dict) else stored


def strata_of(
    view: View, stratify: Stratify, shares: Sequence[float]
) -> tuple[Any, tuple[NamedAnnotation, ...]]:
    """The settled `stratify` as JSON, and the strata. `shares` are the fractions of the requested parts."""
    context = view.context
    if stratify is None:
        stratify = bool(context.labels or context.label_sets)
    entries: list[Any] = list(stratify) if isinstance(stratify, list | tuple) else [stratify]
    if not isinstance(stratify, list | tuple | str | Bins) and not flag(
        stratify, "stratify, unless it names columns,"
    ):
        return False, ()
    if not entries:
        raise InputError("stratify names no column.", fix="pass stratify=False to balance nothing.")
    settled, strata = zip(*(_stratum(view, entry, shares) for entry in entries), strict=True)
    names = [stratum.name for stratum in strata]
    if len(set(names)) < len(names):
        raise InputError(f"stratify names a column twice: {listed(names, 20)}.")
    return settled[0] if len(entries) == 1 else list(settled), strata


def _stratum(view: View, entry: Any, shares: Sequence[float]) -> tuple[Any, NamedAnnotation]:
    context = view.context
    if isinstance(entry, Bins):
        column = context.origin.source.resolve(entry.column)
        values = context.origin.source.numbers(column)[view.row_set.row_ids()]
        bins = _named_bins(view.row_set, values, _equal_bins(values, entry.count))
        return asdict(Bins(column, entry.count)), NamedAnnotation("stratum", column, bins)
    if not isinstance(entry, str):
        if not flag(entry, "an entry of stratify, unless it is a column or Bins,"):
            raise InputError("a list for stratify cannot hold False.")
        return True, _of_label(view, shares)
    if context.label_sets and entry == context.label_name:
        return True, _of_label(view, shares)
    source = context.origin.source
    column = source.resolve(entry)
    if column == context.columns.label or (context.label_sets and column == context.label_name):
        return True, _of_label(view, shares)
    if _is_continuous(source, column):
        values = source.numbers(column)[view.row_set.row_ids()]
        bins = _named_bins(view.row_set, values, quantile_strata(values, len(shares), min(shares)))
        return column, NamedAnnotation("stratum", column, bins)
    classes = column_classes(source, column, view.row_set.row_ids())
    return column, _checked(view, as_annotation(covered(classes, view.row_set), classes), column, shares)


def _of_label(view: View, shares: Sequence[float]) -> NamedAnnotation:
    context = view.context
    if context.label_sets:
        return NamedAnnotation("stratum_sets", context.label_name, context.label_sets.annotation)
    if context.labels is None:
        raise InputError(
            "stratify=True needs a label, and this view has none.",
            fix="name a column with label= when loading, or pass its name as stratify=.",
        )
    return _checked(view, context.labels, context.label_name, shares)


def _checked(view: View, strata: Annotation, column: str, shares: Sequence[float]) -> NamedAnnotation:
    if len(strata.texts) > 2:
        codes = strata.codes if len(strata.codes) == len(view) else strata.codes_at(view.rows)
        is_label = column == view.context.columns.label
        refuse_measurements(Keys(codes, strata.texts, strata.types), column, len(shares), is_label=is_label)
    return NamedAnnotation("stratum", column, strata)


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


def _equal_bins(values: np.ndarray, count: int) -> np.ndarray:
    """Each value goes to the bin of the middle of its ranks. NaN comes after them all."""
    distinct, places, sizes = np.unique(values, return_inverse=True, return_counts=True)
    present = max(int(sizes[~np.isnan(distinct)].sum()), 1)
    bins = (2 * sizes.cumsum() - sizes) * min(count, present) // (2 * present)
    return bins[places]


def _named_bins(rows: RowSet, values: np.ndarray, bins: np.ndarray) -> Annotation:
    _, firsts, codes = np.unique(bins, return_index=True, return_inverse=True)
    lows, highs = values[firsts], values[firsts]
    np.fmin.at(lows, codes, values)
    np.fmax.at(highs, codes, values)
    spans = [
        "missing" if np.isnan(values[first]) else f"{low} to {high}"
        for first, low, high in zip(firsts, lows, highs, strict=True)
    ]
    names = keys_from_values(spans, "strata")
    return Annotation(rows, codes.astype(np.int32), names.texts, names.types)
