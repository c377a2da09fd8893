"""The methods of a Dataset that read its rows, or give another view of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, DTypeLike

from aner_db.arguments import flag
from aner_db.audits import notebook
from aner_db.data.duplicate_key import with_duplicates
from aner_db.data.similar import Similar
from aner_db.data.standardizer import Scaling, Standardizer
from aner_db.data.view import View, view_of
from aner_db.facade import Facade

if TYPE_CHECKING:
    from aner_db.audits.advice import Advice


class ViewOfRows(Facade[View]):
    """The base of `Dataset`, which adds the ways to divide the rows."""

    __slots__ = ()

    def rows(self) -> int:
        """The number of rows."""
        return len(self._inner.rows)

    def __len__(self) -> int:
        return len(self._inner.rows)

    def row_ids(self) -> np.ndarray:
        """Zero-based rows of the source, in the order of this view. Read-only."""
        return self._inner.row_ids()

    def role(self) -> str:
        """One of "unassigned", "train", "validation" and "test"."""
        return self._inner.role()

    def source_sha256(self) -> str:
        """The digest of the source's column names and values."""
        return self._inner.source_sha256()

    def fingerprint(self) -> str:
        """Identifies the source and the set of rows, whatever their order."""
        return self._inner.fingerprint()

    def provenance(self) -> dict[str, Any]:
        """Where these rows came from: source, split, seed and settings."""
        return self._inner.provenance()

    def feature_names(self) -> list[str]:
        """The columns of `features()`."""
        return self._inner.feature_names()

    def features(self, dtype: DTypeLike = "float64", *, names: Sequence[str] | None = None) -> np.ndarray:
        """A new (rows, features) array. `names` picks and orders some of `feature_names()`."""
        return self._inner.features(dtype, names=names)

    def to_arrow(self) -> pa.Table:
        """Every column of the source, for the rows of this view."""
        return self._inner.to_arrow()

    def classes(self) -> np.ndarray:
        """The sorted classes of the whole source."""
        return self._inner.classes()

    def labels(self) -> np.ndarray:
        """For each row, an index into `classes()`."""
        return self._inner.labels()

    def one_hot(self) -> np.ndarray:
        """A (rows, classes) array with 1.0 at each row's class."""
        return self._inner.one_hot()

    def label_matrix(self) -> np.ndarray:
        """A (rows, classes) array of uint8 with 1 at each label of a row."""
        return self._inner.label_matrix()

    def targets(self) -> np.ndarray:
        """For each row, the number to regress on."""
        return self._inner.targets()

    def group_names(self) -> list[str]:
        """The names of the keys of groups."""
        return self._inner.group_names()

    def groups(self, name: str | None = None) -> np.ndarray | None:
        """Each row's value of that key, or of the only one. None without groups, or where it is missing."""
        return self._inner.groups(name)

    def times(self, *, end: bool = False) -> np.ndarray | None:
        """Each row's time or time_end, as datetime64 (in UTC if zoned) or numbers. None without one."""
        return self._inner.times(flag(end, "end"))

    def weights(self) -> np.ndarray | None:
        """The weight of each row, or None without weights."""
        return self._inner.weights()

    def ids(self) -> np.ndarray | None:
        """The id of each row, or None without ids."""
        return self._inner.ids()

    def with_groups(self, keys_or_column: Any, *, missing_groups: str | None = None) -> Self:
        """The same rows with other groups, given as to `load`. An array follows the rows of this view."""
        return type(self)(self._inner.with_groups(keys_or_column, missing_groups))

    def with_duplicates(self, by: Similar | Sequence[str]) -> Self:
        """The same rows with one more key, "duplicates", that links alike rows. Splits keep it whole."""
        return type(self)(with_duplicates(self._inner, by))

    def select(self, positions_or_mask: ArrayLike) -> Self:
        """The rows at these positions of the view, in that order, or where a mask is true. Keeps the role."""
        return type(self)(self._inner.select(positions_or_mask))

    def positions(self, subview: ViewOfRows) -> np.ndarray:
        """Where each row of `subview` stands in this view."""
        return self._inner.positions(view_of(subview, "subview"))

    def advise(self) -> Advice:
        """Signs, in a sample, of keys, times and features that could leak. It proves nothing either way."""
        from aner_db.audits.advice import advise_view

        return advise_view(self._inner)

    def require_training(self) -> Self:
        """This view, unless its rows are held out."""
        self._inner.require_training()
        return self

    def fit_standardizer(self) -> Standardizer:
        """The mean and scale of each feature over these rows, which must not be held out."""
        return Standardizer(Scaling.of(self._inner))

    def __repr__(self) -> str:
        return repr(self._inner)

    def _repr_html_(self) -> str:
        return notebook.of_view(self._inner)
