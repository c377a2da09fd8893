"""What `multilabel=` may be: a column, a list of 0/1 columns, or an array."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from aner_db.errors import InputError, quoted
from aner_db.sources.annotating import check_array, doubt_unaligned, given_field
from aner_db.sources.fields import Field
from aner_db.sources.identity import label_sets
from aner_db.sources.identity.keys import Keys
from aner_db.sources.source import Source
from aner_db.sources.values import to_column, to_numpy


def read_label_sets(source: Source, given: Any, separator: str | None, *, beside: Any = None) -> Keys:
    """`given` is the name of a column, a tuple of the names of 0/1 columns, or an array."""
    what = "multilabel"
    if isinstance(given, str):
        field = given_field(source, given, "classes")
        what = field.what
        pairs = label_sets.pairs_of_cells(field, separator, f"column {quoted(given)}")
    elif isinstance(given, tuple) and given and all(isinstance(name, str) for name in given):
        label_sets.refuse_separator(separator, "0/1 columns")
        pairs = label_sets.pairs_of_indicators(_named_columns(source, given))
    elif getattr(given, "ndim", len(getattr(given, "shape", ()))) == 2:
        label_sets.refuse_separator(separator, "0/1 columns")
        check_array(source, given, given.shape[0], "rows of labels", beside)
        pairs = label_sets.pairs_of_indicators(_matrix_columns(given))
    else:
        if isinstance(given, list | tuple):
            given = [sorted(cell, key=str) if isinstance(cell, set | frozenset) else cell for cell in given]
        column = to_column(given, what)
        check_array(source, given, len(column), "rows of labels", beside)
        pairs = label_sets.pairs_of_cells(Field(column, what), separator, what)
    return label_sets.sets_of(pairs, source.row_count, what)


def _named_columns(source: Source, names: tuple[str, ...]) -> Iterator[tuple[str, Field]]:
    for name, column in source.each_column(names):
        doubt_unaligned(source, name, "classes")
        yield name, Field(column, source.describe(name), source.place)


def _matrix_columns(given: Any) -> Iterator[tuple[str, Field]]:
    """The labels are the names of a frame's columns, or else their positions."""
    matrix = to_numpy(given, "multilabel")
    if not matrix.shape[1]:
        raise InputError("multilabel has no columns.")
    names = getattr(given, "column_names", getattr(given, "columns", range(matrix.shape[1])))
    for name, values in zip(map(str, names), np.transpose(matrix), strict=True):
        what = f"column {quoted(name)} of multilabel"
        yield name, Field(to_column(values, what), what)
