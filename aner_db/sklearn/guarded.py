"""Guarded: an estimator whose fits and scores are recorded."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.metrics import check_scoring

from aner_db.api.views import Dataset
from aner_db.arguments import column_names
from aner_db.data.view import view_of
from aner_db.errors import Doubt, InputError, collecting_doubts, quoted
from aner_db.facade import unwrap
from aner_db.history.history import History, record
from aner_db.history.recorder import Intent
from aner_db.sklearn.containers import estimators_in
from aner_db.sklearn.evidence import require_declared_rows
from aner_db.sklearn.inputs import Inputs
from aner_db.sklearn.inspection import kept_weights, learned
from aner_db.sklearn.searches import cv_intents, prepare_searches, refuse_test_folds
from aner_db.sources import check_index


class Guarded:
    """An estimator that takes views, and records each fit and score in a history before doing it.

    `columns` feeds the estimator a frame of these columns, text included, or one column as a vector, in
    place of the numeric features. `fitted_on` declares and records the rows of an earlier fit.
    """

    def __init__(
        self,
        estimator: Any,
        history: History,
        *,
        columns: str | Sequence[str] | None = None,
        fitted_on: Dataset | None = None,
    ) -> None:
        if isinstance(estimator, type) or not hasattr(estimator, "__sklearn_tags__"):
            raise InputError(
                f"Guarded takes a scikit-learn estimator, not {quoted(estimator)}.",
                fix="pass an instance of a class that derives from BaseEstimator.",
            )
        if not isinstance(history, History):
            raise InputError(
                f"Guarded takes a History, not {type(history).__name__}.", fix="pass db.history(name)."
            )
        self.estimator = estimator
        self.history = history
        self._columns = (
            columns if columns is None or isinstance(columns, str) else column_names(columns, "columns")
        )
        self._fitted: tuple[Any, Inputs] | None = None
        self._recorded_weights: set[str] = set()
        if fitted_on is not None:
            if columns is None and hasattr(estimator, "feature_names_in_"):  # it was fitted on a frame
                self._columns = tuple(estimator.feature_names_in_)
            view_of(fitted_on, "fitted_on")
            inputs = Inputs(fitted_on, estimator, self._columns)
            inputs.require_fitted_alike(estimator)
            with collecting_doubts() as doubts:
                require_declared_rows(estimator, inputs.x(fitted_on))
            self._record_fit(fitted_on, doubts)
            self._keep(inputs)

    def fit(self, view: Dataset, **params: Any) -> Self:
        """Fit the estimator itself. `params`, such as `sample_weight`, are passed on."""
        view_of(view, "what Guarded fits on").require_training()
        if "groups" in params:
            raise InputError("Guarded takes the groups from the view.", fix="pass view.with_groups(keys).")
        refuse_test_folds(self.estimator)
        kept = kept_weights(self.estimator)
        if unknown := [name for digest, name in kept.items() if digest not in self._recorded_weights]:
            raise _unknown_rows(
                f"{unknown[0]} is frozen, prefit, warm-started or inside a function, and would not be reset."
            )
        inputs = self._fitted[1] if kept and self._fitted else Inputs(view, self.estimator, self._columns)
        X, y = inputs.x(view), inputs.y(view)
        with collecting_doubts() as doubts:
            for name, values in params.items():  # such as sample_weight
                check_index(values, name, unwrap(view).context.origin.loaded, view.row_ids())
            params |= prepare_searches(self.estimator, view, X, y, params)
        self._record_fit(view, doubts)
        self.estimator.fit(X, y, **params)
        self._keep(inputs)
        return self

    def score(self, view: Dataset, *, scoring: str | None = None, key: str | None = None) -> float:
        """A selection on a validation view, else a test. Logged as "score", or under the name `scoring`.

        A call with the `key` of an earlier one is that use again, as in `History.record_test`.
        """
        model, inputs = self._require_fitted(view)
        if not isinstance(scoring, str | None):
            raise InputError(f'scoring must be the name of a scorer, such as "f1", not {quoted(scoring)}.')
        try:
            scorer = check_scoring(model, scoring)
        except (TypeError, ValueError) as error:
            raise InputError("this estimator cannot be scored that way.", found=quoted(error)) from error
        X, y = inputs.x(view), inputs.y(view)
        use = (
            self.history.record_selection(view, key=key)
            if view.role() == "validation"
            else self.history.record_test(view, key=key)
        )
        score = float(scorer(model, X, y))
        use.log({scoring or "score": score})
        return score

    def predict(self, view: Dataset) -> np.ndarray:
        """Class values, numbers, or a matrix of labels. Records nothing."""
        model, inputs = self._require_fitted(view)
        return model.predict(inputs.x(view))

    def predict_proba(self, view: Dataset) -> np.ndarray:
        """A column for each of `estimator.classes_`. Records nothing."""
        model, inputs = self._require_fitted(view)
        return model.predict_proba(inputs.x(view))

    def __repr__(self) -> str:
        state = "fitted" if self._fitted else "not fitted"
        return f"<Guarded {type(self.estimator).__name__}: {state}, history {quoted(self.history.name)}>"

    def _record_fit(self, view: Dataset, doubts: Sequence[Doubt]) -> None:
        seen = unwrap(view).seen()
        fit = Intent("fit", replace(seen, doubts=(*seen.doubts, *doubts)))
        record(self.history, [*cv_intents(self.estimator, view), fit])

    def _keep(self, inputs: Inputs) -> None:
        # Scores come from a copy, so that a later fit of the caller's object cannot pass as this one.
        self._fitted = copy.deepcopy(self.estimator), inputs
        self._recorded_weights = set(kept_weights(self.estimator))

    def _require_fitted(self, view: Dataset) -> tuple[Any, Inputs]:
        view_of(view, "what Guarded scores or predicts")
        if self._fitted is not None:
            return self._fitted
        if any(map(learned, estimators_in(self.estimator))):
            raise _unknown_rows("it was not fitted through this Guarded.")
        raise InputError("this estimator has not been fitted.", fix="call fit(view) first.")


def _unknown_rows(found: str) -> InputError:
    return InputError(
        "the estimator was fitted on rows that its history does not know.",
        found=found,
        fix="fit an unfitted one through Guarded, or declare the rows with Guarded(..., fitted_on=view).",
    )
