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
        has_label = context.labels is not None or context.label_sets is not None
        wants_label = is_classifier(estimator) or (not is_regressor(estimator) and has_label)
        classes = view.classes().tolist() if wants_label else None
        self._classes = None if classes is None else {value: place for place, value in enumerate(classes)}
        self._is_multilabel = wants_label and context.label_sets is not None
        self._has_target = is_regressor(estimator) or context.columns.target is not None
        if len({type(value) for value in self._classes or ()}) > 1:
            raise InputError(
                "scikit-learn cannot sort classes of mixed types.", fix="give the label one type."
            )

    def require_fitted_alike(self, estimator: Any, numbered: np.ndarray | None) -> None:
        """One that learned label indices, say, would be scored against class values without complaint.

        XGBoost can only have learned places in the sorted classes, which are then `numbered`.
        """
        classes = [np.asarray(entry).tolist() for entry in getattr(estimator, "classes_", ())]
        width = getattr(estimator, "n_features_in_", len(self._names))
        are_own = self._are_own(classes) if numbered is None else classes == list(range(len(numbered)))
        if width != len(self._names) or not are_own:
            y = "view.label_matrix()" if self._is_multilabel else "view.classes()[view.labels()]"
            y = y if numbered is None else "np.unique(view.labels(), return_inverse=True)[1]"
            raise InputError(
                "the estimator was not fitted on the features and class values of fitted_on.",
                found=f"it has {counted(width, 'feature')}, and classes {listed(classes) or 'none'}.",
                fix=f"fit it on view.features() and {y}, or name its columns=.",
            )

    def _are_own(self, classes: list[Any]) -> bool:
        """An estimator of several labels has, for each, its number or a list of its values."""
        if self._classes is None or not classes:
            return True
        if self._is_multilabel:
            count = len(self._classes)
            are_lists = all(isinstance(entry, list) for entry in classes)
            return len(classes) == count if are_lists else classes == list(range(max(count, 2)))
        return all(not isinstance(value, list) and value in self._classes for value in classes)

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
        if self._is_multilabel:
            return self._label_matrix(view)
        if self._classes is not None:
            if unwrap(view).context.label_sets:
                raise InputError(
                    "the model learned one class for each row, and this view has several labels.",
                    fix="load it with label=, as the view of the fit was.",
                )
            classes, labels = view.classes(), view.labels()
            self._places(classes[np.unique(labels)])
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

    def _label_matrix(self, view: Dataset) -> np.ndarray:
        """With the columns of the fit, which another source may lack or have in other places."""
        own = view.label_matrix()
        present = np.flatnonzero(own.any(axis=0))
        matrix = np.zeros((len(view), len(self._classes or ())), np.uint8)
        matrix[:, self._places(view.classes()[present])] = own[:, present]
        return matrix

    def _places(self, classes: np.ndarray) -> list[int]:
        """Where these classes stand among the model's, which must have them all."""
        known = self._classes or {}
        if unknown := [value for value in classes.tolist() if value not in known]:
            raise InputError(
                f"the model does not know {counted(len(unknown), 'class')}: {listed(unknown)}.",
                found=f"its classes are {listed(sorted(known))}.",
                fix="spell the labels alike in both sources, or select the rows of known classes.",
            )
        return [known[value] for value in classes.tolist()]

    def _column(self, view: Dataset, name: str) -> pa.Array:
        named = unwrap(view).context.columns
        if unwrap(view).context.origin.source.resolve(name) in named.answers():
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
