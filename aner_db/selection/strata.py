"""Strata for a column of floats."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

_MOST_BINS = 10


def quantile_strata(values: NDArray[np.float64], part_count: int, smallest_share: float) -> NDArray[np.int32]:
    """Up to ten bins by rank, lowest first, then NaN; never so many that a part must miss one.

    Equal values share a bin. Missing values too few to reach every part join the highest bin.
    """
    missing = np.isnan(values)
    ranked = values[~missing]
    ranked.sort()
    # Beside two held-out parts that both round up, train can be a whole row short of its share.
    most_strata = math.floor(len(values) * smallest_share - (0.5 if part_count == 3 else 0))
    missing_apart = most_strata > 1 and min(len(ranked), len(values) - len(ranked)) >= part_count
    bin_count = min(_MOST_BINS, most_strata - missing_apart, len(ranked) // part_count)

    strata = np.zeros(len(values), np.int32)
    highest = last_cut = 0
    for quantile in range(1, bin_count):
        rank = quantile * len(ranked) // bin_count
        below = int(ranked.searchsorted(ranked[rank], "left"))
        above = int(ranked.searchsorted(ranked[rank], "right"))
        for cut in (below, above) if rank - below <= above - rank else (above, below):
            if last_cut + part_count <= cut <= len(ranked) - part_count:
                strata += values >= ranked[cut]
                highest, last_cut = highest + 1, cut
                break
    strata[missing] = highest + missing_apart
    return strata
