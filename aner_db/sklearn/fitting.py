"""One fit: checked before anything is recorded, and run afterwards."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import is_classifier

from aner_db.api.views import Dataset
from aner_db.errors import InputError, counted, listed
from aner_db.sklearn import stopping
from aner_db.sklearn.inputs import Inputs
from aner_db.sklearn.inspection import is_search, searches_in
from aner_db.sklearn.numbering import classes_to_number, numbered, with_values
from aner_db.sklearn.searches import InnerSplits, prepare_searches, weigh_early_stopping


def check_params(estimator: Any, params: Mapping[str, Any], rows: int) -> None:
    if "groups" in params:
        raise InputError("Guarded takes the groups from the view.", fix="pass view.with_groups(keys).")
    stopping.refuse_raw_rows(estimator, params)
    signature = inspect.signature(estimator.fit).parameters
    takes_any = any(own.kind is own.VAR_KEYWORD for own in signature.values())
    for name, value in params.items():
        if isinstance(value, Dataset):
            raise InputError(
                f"{name}= would let the estimator see a view that its history does not know.",
                fix="to stop early, pass validation= to fit(), or stop_early=True to cross_validate().",
            )
        if name in ("X", "y"):
            raise InputError(f"Guarded takes {name} from the view.", fix="load it with label= or target=.")
        if not takes_any and name not in signature:
            raise InputError(f"neither Guarded nor the fit of {type(estimator).__name__} takes {name}=.")
        if name == "sample_weight" and np.ndim(value) and len(value) != rows:
            raise InputError(
                f"sample_weight has {counted(len(value), 'value')}, and the view has {rows:,} rows.",
                fix="pass one for each row, in the view's order, as view.weights() does.",
            )


class Fitting:
    """It keeps no rows, so the fits of thousands of folds can all be checked before the first is run."""

    def __init__(
        self,
        estimator: Any,
        inputs: Inputs,
        view: Dataset,
        validation: Dataset | None,
        params: Mapping[str, Any],
    ) -> None:
        self.estimator, y = estimator, inputs.y(view)
        if validation is not None:
            stopping.require_stopper(estimator)
            _require_known_classes(estimator, y, inputs.y(validation))
        elif stopping.needs_validation(estimator, params):
            raise InputError(
                f"{type(stopping.stopper_of(estimator)).__name__} is set to stop early, and has no rows "
                "to stop by.",
                fix="pass validation=parts.validation(), or turn early stopping off.",
            )
        stopping.refuse_unreachable(estimator, params)
        self._classes = classes_to_number(estimator, y)
        self._inner = InnerSplits()
        if searches_in(estimator):
            self._inner = prepare_searches(estimator, view, inputs.x(view), y, params)
        weigh_early_stopping(estimator, view, None if validation is None else stopping.stopper_of(estimator))

    def run(self, X: Any, y: Any, validation: tuple[Any, Any] | None, params: Mapping[str, Any]) -> None:
        y, routing = numbered(y, self._classes), True if self._inner.is_routed else None
        if validation is not None and is_search(self.estimator) and not params:
            routing = False  # or the booster would have to request its validation rows
        params = {**params, **self._inner.params}
        with config_context(enable_metadata_routing=routing), self._inner.fixed_in(self.estimator):
            if validation is None:
                self.estimator.fit(X, y, **params)
            else:
                rows = validation[0], numbered(validation[1], self._classes)
                stopping.fit_stopping(self.estimator, X, y, rows, params)

    def predictor(self, fitted: Any) -> Any:
        """What scores and predicts, from the fitted estimator or a copy of it."""
        return with_values(fitted, self._classes)


def _require_known_classes(estimator: Any, y: Any, y_val: Any) -> None:
    if is_classifier(estimator) and y.ndim == 1 and len(unknown := np.setdiff1d(y_val, y)):
        raise InputError(
            f"the validation rows have {counted(len(unknown), 'class')} that no training row has: "
            f"{listed(unknown.tolist())}.",
            fix="make a stratified split, or select the rows of known classes.",
        )
