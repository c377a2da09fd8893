"""An order of the rows that follows from their keys, and not from the order of a file."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from aner_db.errors import InputError, counted
from aner_db.records.keys import Annotation, NamedAnnotation
from aner_db.sources.arrays import pc, to_numpy
from aner_db.splits.eligible import Eligible


def key_order(eligible: Eligible, strata: Sequence[NamedAnnotation]) -> np.ndarray:
    """By id; or else by groups, and then by all else that a selection sees, so that a tie changes nothing."""
    if ids := eligible.keyed.ids:
        return np.argsort(_ranks(eligible, ids))
    keys = [_ranks(eligible, key.annotation) for key in sorted(eligible.apart, key=lambda key: key.name)]
    unknown = int(np.count_nonzero(np.max(keys, axis=0) < 0)) if keys else eligible.rows.row_count
    if unknown:
        raise InputError(
            'order="keys" needs an id, or a group that is kept apart, for every row.',
            found=f"{counted(unknown, 'row')} without either.",
            fix="load the rows with id= (--id), naming a column of unique keys.",
        )
    weights = [] if eligible.weights is None else [eligible.weights]
    return np.lexsort([*keys, *(_ranks(eligible, stratum.annotation) for stratum in strata), *weights][::-1])


def _ranks(eligible: Eligible, annotation: Annotation) -> np.ndarray:
    """The place of each row's value by its UTF-8 bytes, and then by its type; -1 for a row without one."""
    by_type = np.argsort(annotation.types, kind="stable")
    texts = (
        annotation.texts
        if (annotation.types[1:] >= annotation.types[:-1]).all()
        else annotation.texts.take(by_type)
    )
    ranks = np.full(len(by_type) + 1, -1, np.int32)
    ranks[by_type[to_numpy(pc.sort_indices(texts))]] = np.arange(len(by_type))
    return ranks[eligible.codes(annotation)]
