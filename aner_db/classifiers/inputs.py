"""What a model expects of its data: features by name, classes by value, and a fixed standardizer."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from aner_db.data.standardizer import Scaling, Standardizer
from aner_db.data.view import View
from aner_db.errors import InputError, counted, listed, quoted
from aner_db.facade import inner_of

ClassValue = int | bool | str

BLOCK_ELEMENTS = 1 << 16  # as float64, a block stays in the processor's cache


def _require_one_label(view: View) -> None:
    if view.context.label_sets:
        raise InputError(
            "this model learns one class for each row, and the view has several labels.",
            found=f"it was loaded with multilabel=, from {quoted(view.context.label_name)}.",
            fix="load one label with label=, or use Guarded with a OneVsRestClassifier, or TorchDataset.",
        )


@dataclass(frozen=True, eq=False)
class Inputs:
    feature_names: tuple[str, ...]
    classes: tuple[ClassValue, ...]
    standardizer: Standardizer | None

    @classmethod
    def of(cls, view: View, standardizer: bool | Standardizer) -> Inputs:
        """The inputs of a model whose first view this is. Its values are checked here."""
        _require_one_label(view)
        classes, names = tuple(view.classes().tolist()), tuple(view.feature_names())
        if not names:
            raise InputError("this view has no features.", fix="name numeric columns with features=.")
        if isinstance(standardizer, Standardizer):
            if unknown := sorted(set(names) - set(standardizer.feature_names)):
                raise InputError(
                    f"the standardizer lacks {counted(len(unknown), 'feature')}: {listed(unknown)}.",
                    fix="fit it on a view with the same features.",
                )
            names = standardizer.feature_names
        # Has the source lay its columns out by row, which makes shuffled reads fast.
        view.select([]).features(names=names)
        cls(names, classes, None).require_finite(view)
        if isinstance(standardizer, Standardizer):
            return cls(names, classes, standardizer)
        return cls(names, classes, Standardizer(Scaling.of(view)) if standardizer else None)

    def class_values(self) -> np.ndarray:
        return np.array(self.classes, object if isinstance(self.classes[0], str) else None)

    def labels(self, view: View) -> np.ndarray:
        """For each row, the index of its class among the model's."""
        _require_one_label(view)
        # With the type, since True == 1 in Python.
        places = {(type(value), value): place for place, value in enumerate(self.classes)}
        theirs, codes = view.classes().tolist(), view.labels()
        labels = np.array([places.get((type(value), value), -1) for value in theirs], np.int64)[codes]
        if (labels < 0).any():
            unknown = [theirs[code] for code in np.unique(codes[labels < 0])]
            raise InputError(
                f"the view has {counted(len(unknown), 'class')} unknown to the model: {listed(unknown)}.",
                found=f"the model's classes are {listed(self.classes, 10)}.",
                fix="spell and type the labels as in the source that the model was first fitted on.",
            )
        return labels

    def require_finite(self, data: View | np.ndarray) -> None:
        start = 0
        for block in self._raw_blocks(data, max(1, BLOCK_ELEMENTS // len(self.feature_names))):
            if block.dtype.kind != "f":
                return
            if not np.isfinite(block).all():
                row, column = np.argwhere(~np.isfinite(block))[0]
                place = start + row
                where = f"row ID {data.row_ids()[place]}" if isinstance(data, View) else f"row {place}"
                raise InputError(
                    f"the feature {quoted(self.feature_names[column])} has a value that is not finite.",
                    found=f"{block[row, column]} in {where}; a missing value is NaN.",
                    fix="fill such values in, leave their rows out with select(), or exclude the column.",
                )
            start += len(block)

    def blocks(self, data: View | np.ndarray, block_rows: int) -> Iterator[np.ndarray]:
        """The features as the network takes them. Only one block at a time is widened to float64."""
        for block in self._raw_blocks(data, block_rows):
            values = block if self.standardizer is None else self.standardizer.transform(block)
            yield np.ascontiguousarray(values, np.float64)

    def _raw_blocks(self, data: View | np.ndarray, block_rows: int) -> Iterator[np.ndarray]:
        if isinstance(data, View):
            return data.feature_blocks(block_rows, self.feature_names)
        return (data[start : start + block_rows] for start in range(0, len(data), block_rows))

    def checked_features(self, given: Any) -> View | np.ndarray:
        """A view as it is, and anything else as an array with the model's columns."""
        view = inner_of(given, View)
        data = self._array(self._by_name(given)) if view is None else view
        self.require_finite(data)
        return data

    def _by_name(self, given: Any) -> Any:
        """The model's columns of a table or frame. Columns without names are taken by position."""
        names = list(self.feature_names)
        is_arrow = hasattr(given, "column_names")
        columns = list(given.column_names if is_arrow else getattr(given, "columns", ()))
        if not any(isinstance(column, str) for column in columns):
            return given
        if missing := sorted(set(names) - set(columns)):
            raise InputError(
                f"the table lacks {counted(len(missing), 'feature')}: {listed(missing)}.",
                found=f"its columns are {listed(columns)}.",
                fix="name the columns as the model's features, or pass an array to match them by position.",
            )
        return given.select(names) if is_arrow else given[names]

    def _array(self, given: Any) -> np.ndarray:
        try:
            values = np.asarray(given)
            if values.dtype.kind == "O":
                values = values.astype(np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError("features must be a view, or an array of numbers.", found=str(error)) from error
        if values.dtype.kind not in "biuf":
            raise InputError(f"features must be a view, or an array of numbers, not of {values.dtype}.")
        if values.ndim != 2 or values.shape[1] != len(self.feature_names):
            raise InputError(
                f"expected features of shape (n, {len(self.feature_names)}), not {values.shape}."
            )
        return values
