"""Turns views into the X and y of an estimator."""

from __future__ import annotations

import importlib.util
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.base import is_classifier, is_regressor

from aner_db.api.views import Dataset
from aner_db.errors import InputError, counted, listed, quoted
from aner_db.facade import unwrap
from aner_db.sklearn.verification import source_column
from aner_db.sources import numeric


class Inputs:
    """How a view becomes X and y. The view of the fit fixes the names and classes for all later ones."""

    def __init__(self, view: Dataset, estimator: Any, columns: str | tuple[str, ...] | None) -> None:
        context = unwrap(view).context
        self._columns = columns
        self._names = [columns] if isinstance(columns, str) else list(columns or ())
        if columns is None:
            self._names = view.feature_names()
        if not self._names:
            raise InputError("there are no features to fit on.", fix="name some with Guarded(..., columns=).")
        self._holds_numbers: dict[str, bool] = {}
        wants_label = is_classifier(estimator) or (not is_regressor(estimator) and context.labels is not None)
        self._classes = set(view.classes().tolist()) if wants_label else None
        self._has_target = is_regressor(estimator) or context.columns.target is not None
        if len({type(value) for value in self._classes or ()}) > 1:
            raise InputError(
                "scikit-learn cannot sort classes of mixed types.", fix="give the label one type."
            )

    def require_fitted_alike(self, estimator: Any) -> None:
        """One that learned label indices, say, would be scored against class values without complaint."""
        classes = np.asarray(getattr(estimator, "classes_", ())).tolist()
        width = getattr(estimator, "n_features_in_", len(self._names))
        if width != len(self._names) or (self._classes is not None and not self._classes.issuperset(classes)):
            raise InputError(
                "the estimator was not fitted on the features and class values of fitted_on.",
                found=f"it has {counted(width, 'feature')}, and classes {listed(classes) or 'none'}.",
                fix="fit it on view.features() and view.classes()[view.labels()], or name its columns=.",
            )

    def x(self, view: Dataset) -> Any:
        if self._columns is None:
            return view.features(names=self._names)
        table = pa.table({name: self._column(view, name) for name in self._names})
        if isinstance(self._columns, str):
            return table[0].to_numpy()
        if importlib.util.find_spec("pandas"):
            return table.to_pandas()
        if importlib.util.find_spec("polars"):
            return importlib.import_module("polars").from_arrow(table)
        raise InputError("a list in columns= needs a library of frames.", fix="install pandas or polars.")

    def y(self, view: Dataset) -> np.ndarray | None:
        if self._classes is not None:
            classes, labels = view.classes(), view.labels()
            if unknown := [c for c in classes[np.unique(labels)].tolist() if c not in self._classes]:
                raise InputError(
                    f"the model does not know {counted(len(unknown), 'class')}: {listed(unknown)}.",
                    found=f"its classes are {listed(sorted(self._classes))}.",
                    fix="spell the labels alike in both sources, or select the rows of known classes.",
                )
            return classes[labels]
        if not self._has_target:
            return None
        targets = view.targets()
        if len(bad := view.row_ids()[~np.isfinite(targets)]):
            raise InputError(
                f"the target is missing or infinite in {counted(len(bad), 'row')}.",
                found=f"row IDs {listed(bad[:6].tolist())}.",
                fix="select the other rows.",
            )
        return targets

    def _column(self, view: Dataset, name: str) -> pa.Array:
        named = unwrap(view).context.columns
        if unwrap(view).context.origin.source.resolve(name) in (named.label, named.target):
            raise InputError(f"{quoted(name)} is what the model predicts.", fix="take it out of columns=.")
        values = source_column(view, name)
        holds_numbers = numeric.is_numeric(values.type)
        if (
            values.null_count < len(values)
            and self._holds_numbers.setdefault(name, holds_numbers) != holds_numbers
        ):
            raise InputError(
                f"column {quoted(name)} holds numbers in only one of this view and the view of the fit.",
                fix="give it one type in both sources.",
            )
        return values
