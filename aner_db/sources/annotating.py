"""The groups, ids, labels and strata that a caller asks of a source, with every doubt about them.

Doubts are raised here and not in `Source`, whose caches would raise them only once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from aner_db.errors import InfeasibleError, InputError, counted, quoted
from aner_db.sources import alignment, arrays
from aner_db.sources.fields import Field
from aner_db.sources.identity.key_doubts import doubt_untyped_classes
from aner_db.sources.identity.keys import CHECKS, INTEGER, Keys
from aner_db.sources.source import Source
from aner_db.sources.values import to_vector

_MOST_PARTS = 32  # a longer list holds values, not arrays
_MOST_PLAIN_CLASSES = 10
_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?([T ].*)?|\d\d?[-/.]\d\d?[-/.]\d{4}( .*)?"


def given_field(source: Source, given: Any, what: str, *, beside: Any = None) -> Field:
    """A value for each row, from the name of a column or from an array. `what` is a plural, as "times"."""
    if isinstance(given, str):
        doubt_unaligned(source, given, what)
        return source.field(given)
    column = to_vector(given, what)
    check_array(source, given, len(column), what, beside)
    return Field(column, what)


def check_array(source: Source, given: Any, count: int, what: str, beside: Any) -> None:
    """`beside` holds the other arguments, whose pandas index counts if the source has none."""
    if count != source.row_count:
        raise InputError(
            f"there are {count:,} {what} for {counted(source.row_count, 'row')}.",
            fix="give one for each row, or the name of a column.",
        )
    check_index(given, what, source)
    if (index := alignment.index_of(given)) is None:
        return
    other = next(_indexes(beside, given), None)
    is_comparable = other is not None and source.pandas_index() is None
    if is_comparable and not alignment.is_aligned(index, other, what, "the other keys"):
        alignment.report_unrelated(what, "the other keys", CHECKS.get(what))


def _indexes(arguments: Any, skipped: Any) -> Iterator[Any]:
    if isinstance(arguments, Mapping):
        arguments = list(arguments.values())
    if isinstance(arguments, list | tuple):
        for argument in arguments[:_MOST_PARTS]:
            yield from _indexes(argument, skipped)
    elif arguments is not skipped and (index := alignment.index_of(arguments)) is not None:
        yield index


def check_index(values: Any, what: str, source: Source | None, rows: np.ndarray | None = None) -> None:
    """Refuse or doubt an array whose pandas index does not fit a source, or its `rows` in a view.

    `source` is None for that of a reopened split which has not been read.
    """
    if alignment.index_of(values) is not None:
        model = None if source is None else source.pandas_index()
        from_file = source is None or source.path is not None
        alignment.check_index(values, what, CHECKS.get(what), model, rows, from_file=from_file)


def column_keys(source: Source, column: str, what: str, rows: np.ndarray | None = None) -> Keys:
    """The keys of all rows or, if only the sorted `rows` all have one, of those."""
    doubt_unaligned(source, column, what)
    return _of_all_or_some(source.keys, column, rows)


def column_classes(source: Source, column: str, rows: np.ndarray | None = None) -> Keys:
    """Like `column_keys`."""
    doubt_unaligned(source, column, "classes")
    classes = _of_all_or_some(source.classes, column, rows)
    if source.is_untyped(column):
        used = (
            classes
            if rows is None
            else classes.take(rows if len(rows) < len(classes.codes) else np.arange(len(rows)))
        )
        doubt_untyped_classes(used, source.resolve(column))
    return classes


def _of_all_or_some(
    read: Callable[[str, np.ndarray | None], Keys], column: str, rows: np.ndarray | None
) -> Keys:
    try:
        return read(column, None)
    except InputError:
        if rows is None or not len(rows):
            raise
    return read(column, rows)


def doubt_unaligned(source: Source, column: str, what: str) -> None:
    if (name := source.steps(column)[0]) in source.row_labels.unaligned:
        alignment.report_unrelated(f"column {quoted(name)}", "the other columns", CHECKS.get(what))


def refuse_measurements(classes: Keys, column: str | None, part_count: int, *, is_label: bool) -> None:
    """Prices and dates make classes too small to stratify, and dropping rare classes is no cure for that."""
    if len(classes.types) < 3:
        return
    are_integers = bool((classes.types == INTEGER).all())
    if not (are_integers or arrays.matches(classes.texts[:100], _DATE).all()):
        return
    counts = np.bincount(classes.codes)
    present, rare = np.count_nonzero(counts), np.flatnonzero((counts > 0) & (counts < part_count))
    is_mostly_rare = 2 * len(rare) > present
    if not len(rare) or not (is_mostly_rare or (present > _MOST_PLAIN_CLASSES and not is_label)):
        return
    if not are_integers:
        fix = "add a column of periods, such as the year or the month, and stratify by that"
    elif is_label:
        fix = "if it is a number to regress on, name it with target= (--target), not label="
    else:
        fix = f"to stratify by its quantiles, pass stratify=ad.Bins({quoted(column)}, 5)"
    code = rare[counts[rare].argmin()]
    raise InfeasibleError(
        f"column {quoted(column)} holds {'integers' if are_integers else 'dates'}, "
        f"so each of its {present:,} values is a class, and {len(rare):,} of these are too small.",
        found=f"class {quoted(classes.values(np.array([code])).tolist()[0])} has "
        f"{counted(int(counts[code]), 'row')}, too few to be in each of {part_count} parts.",
        fix=f"{fix}. If they are classes, merge the rare ones, or split with stratify=False (--no-stratify).",
    )
