"""Centres and scales features with statistics of training rows, read in bounded blocks."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aner_db.data.view import View
from aner_db.errors import InputError, counted, listed
from aner_db.facade import Facade, inner_of
from aner_db.records.uses import SeenRows

_BLOCK_ELEMENTS = 1 << 16


@dataclass(frozen=True, eq=False)
class Scaling:
    """The inside of a Standardizer."""

    feature_names: tuple[str, ...]
    mean: np.ndarray
    scale: np.ndarray
    seen: SeenRows

    @classmethod
    def of(cls, view: View) -> Scaling:
        view.refuse_held_out("used to fit a standardizer")
        seen, names = view.seen(), view.feature_names()
        if not names:
            raise InputError(
                "this view has no features to standardize.", fix="name numeric columns with features=."
            )
        block_rows = max(16, _BLOCK_ELEMENTS // len(names))
        with np.errstate(all="ignore"):
            mean, deviation, doubtful = _moments(view.feature_blocks(block_rows), len(names))
            if doubtful.any():
                # Squares overflowed or underflowed, so read again in units of each column's magnitude.
                peak = np.zeros(len(names))
                for block in view.feature_blocks(block_rows):
                    peak = np.fmax(peak, np.fmax.reduce(np.abs(block, dtype=np.float64), axis=0))
                if np.isinf(peak).any():
                    infinite = [names[column] for column in np.flatnonzero(np.isinf(peak))]
                    raise InputError(
                        f"infinite values cannot be standardized, and {listed(infinite)} has some."
                    )
                power = np.frexp(peak)[1]
                scaled = (
                    np.ldexp(block.astype(np.float64), -power) for block in view.feature_blocks(block_rows)
                )
                mean, deviation = (np.ldexp(moment, power) for moment in _moments(scaled, len(names))[:2])
        return cls(tuple(names), mean, np.where(deviation > 0, deviation, 1.0), seen)

    def apply(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            centred = values - self.mean
            if np.abs(self.mean).max() > 1e290:  # the difference alone may overflow
                return (values / 2 - self.mean / 2) / self.scale * 2
        centred /= self.scale
        return centred


class Standardizer(Facade[Scaling]):
    """Get one from `view.fit_standardizer()`. It remembers its rows, so that a history can record them."""

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The columns, in the order of `mean` and `scale`."""
        return self._inner.feature_names

    @property
    def mean(self) -> np.ndarray:
        """The mean of each feature, without its missing values."""
        return self._inner.mean.copy()

    @property
    def scale(self) -> np.ndarray:
        """The population standard deviation, or 1 for a constant column."""
        return self._inner.scale.copy()

    def rows(self) -> int:
        """The number of rows that it was fitted on."""
        return self._inner.seen.rows.row_set.row_count

    def fingerprint(self) -> str:
        """That of the view it was fitted on."""
        return self._inner.seen.rows.row_set.fingerprint

    def transform(self, features: ArrayLike | Facade[View]) -> np.ndarray:
        """A new float64 array. A view's features are matched by name, an array's by position.

        NaN stays NaN.
        """
        return self._inner.apply(feature_array(features, self.feature_names))

    def __repr__(self) -> str:
        size = f"{counted(len(self.feature_names), 'feature')} from {counted(self.rows(), 'row')}"
        return f"<Standardizer: {size}, fingerprint {self.fingerprint()[:8]}>"


def transform(standardizer: Standardizer, features: ArrayLike | Facade[View]) -> np.ndarray:
    """The same as `standardizer.transform(features)`."""
    if not isinstance(standardizer, Standardizer):
        raise InputError(f"expected a Standardizer, not {type(standardizer).__name__}.")
    return standardizer.transform(features)


def feature_array(features: Any, names: tuple[str, ...]) -> np.ndarray:
    """A float64 (n, d) array of these features. It may be the caller's own array."""
    if (view := inner_of(features, View)) is not None:
        return view.features(names=names)
    columns = list(getattr(features, "columns", ()))
    if columns and all(isinstance(column, str) for column in columns):  # a pandas or polars frame
        if set(names) <= set(columns):
            features = features[list(names)]
        elif names != tuple(f"x{place}" for place in range(len(names))):  # arrays had no names to match
            raise InputError(f"the frame lacks the features {listed(n for n in names if n not in columns)}.")
    try:
        values = np.asarray(features, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError("features must be a view, or an array of numbers.", found=str(error)) from error
    if values.ndim != 2 or values.shape[1] != len(names):
        raise InputError(f"expected features of shape (n, {len(names)}), not {values.shape}.")
    return values


def _moments(blocks: Iterable[np.ndarray], width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's mean, standard deviation, and whether float64's range may have spoilt them.

    Values are taken relative to the column's first, so a constant column is exactly zero and a large
    offset costs no digits. Blocks are merged by the pairwise update of Chan, Golub and LeVeque.
    """
    shift = np.full(width, np.nan)
    count, mean, squares = np.zeros(width), np.zeros(width), np.zeros(width)
    for block in blocks:
        if (unset := np.isnan(shift)).any():
            firsts = block[(block == block).argmax(axis=0), np.arange(width)]
            shift[unset] = firsts[unset]
        values = block - shift
        total = values.sum(axis=0)
        missing = np.isnan(block) if np.isnan(total).any() else None
        added = np.full(width, float(len(block)))
        if missing is not None:
            values[missing] = 0
            total, added = values.sum(axis=0), added - missing.sum(axis=0)
        block_mean = total / np.maximum(added, 1)
        values -= block_mean
        if missing is not None:
            values[missing] = 0
        gap, weight = block_mean - mean, added / np.maximum(count + added, 1)
        squares += np.einsum("ij,ij->j", values, values) + gap * gap * count * weight
        mean += gap * weight
        count += added
    shift[count == 0] = 0
    variance = squares / np.maximum(count, 1)
    size = np.maximum(np.abs(shift), np.abs(mean))
    doubtful = ~np.isfinite(variance) | ((variance < 1e-290) & (size > 0) & (size < 1e-100))
    return shift + mean, np.sqrt(variance), doubtful
