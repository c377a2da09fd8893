"""Guarded: an estimator whose fits and scores are recorded."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone, is_classifier

from aner_db.api.views import Dataset, Folds
from aner_db.arguments import column_names, flag
from aner_db.data.view import view_of
from aner_db.errors import Doubt, InputError, collecting_doubts, doubt, quoted
from aner_db.facade import unwrap
from aner_db.history.history import History, record
from aner_db.history.recorder import Intent, checked_rerun_key
from aner_db.sklearn.calibration import calibrated, require_calibratable
from aner_db.sklearn.containers import estimators_in
from aner_db.sklearn.cross_validation import CrossValidation, FoldFits
from aner_db.sklearn.evidence import require_declared_rows
from aner_db.sklearn.fitting import Fitting, check_params
from aner_db.sklearn.inputs import Inputs
from aner_db.sklearn.inspection import (
    is_search,
    kept_parts,
    kept_weights,
    learned,
    searches_in,
    trees_of,
    weights_digest,
)
from aner_db.sklearn.numbering import classes_to_number, with_values
from aner_db.sklearn.scoring import Scorers, Scoring
from aner_db.sklearn.searches import cv_intents, refuse_test_folds
from aner_db.sklearn.stopping import needs_validation
from aner_db.sources import check_index
from aner_db.splits.stored import folds_of


class _Fitted(NamedTuple):
    model: Any  # what scores and predicts
    inputs: Inputs
    uncalibrated: Any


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
        self._fitted: _Fitted | None = None
        self._recorded_weights: set[str] = set()
        if fitted_on is not None:
            if columns is None and hasattr(estimator, "feature_names_in_"):  # it was fitted on a frame
                self._columns = tuple(estimator.feature_names_in_)
            view_of(fitted_on, "fitted_on")
            inputs = Inputs(fitted_on, estimator, self._columns)
            classes = classes_to_number(estimator, inputs.y(fitted_on)) if is_classifier(estimator) else None
            inputs.require_fitted_alike(estimator, classes)
            with collecting_doubts() as doubts:
                require_declared_rows(estimator, inputs.x(fitted_on))
            self._record_fit(fitted_on, doubts)
            self._keep(with_values(estimator, classes), inputs)

    def fit(
        self, view: Dataset, *, validation: Dataset | None = None, key: str | None = None, **params: Any
    ) -> Self:
        """Fit the estimator itself. It may stop early by `validation`, which is recorded as a selection.

        A call with the `key` of an earlier one is those uses again. `params`, such as `sample_weight`,
        are passed on.
        """
        view_of(view, "what Guarded fits on").require_training()
        key = checked_rerun_key(key)
        stopping = []
        if validation is not None:
            stopping = [
                Intent("selection", view_of(validation, "validation").seen(), key and f"{key}/validation")
            ]
        check_params(self.estimator, params, len(view))
        refuse_test_folds(self.estimator)
        kept = kept_weights(self.estimator)
        if unknown := [name for digest, name in kept.items() if digest not in self._recorded_weights]:
            raise _unknown_rows(
                f"{unknown[0]} is frozen, prefit, warm-started or inside a function, and would not be reset."
            )
        inputs = self._fitted.inputs if kept and self._fitted else Inputs(view, self.estimator, self._columns)
        X, y = inputs.x(view), inputs.y(view)
        rows = None if validation is None else (inputs.x(validation), inputs.y(validation))
        with collecting_doubts() as doubts:
            self._weigh_params(view, params)
            fitting = Fitting(self.estimator, inputs, view, validation, params)
        self._record_fit(view, doubts, key, stopping)
        fitting.run(X, y, rows, params)
        self._keep(fitting.predictor(self.estimator), inputs)
        return self

    def calibrate(self, view: Dataset, *, method: str = "sigmoid", key: str | None = None) -> Self:
        """Fit the probabilities to these rows, as a selection. It replaces an earlier calibration."""
        _, inputs, model = self._require_fitted(view)
        X, y = inputs.x(view), inputs.y(view)
        require_calibratable(model, y, method)
        self.history.record_selection(view, key=key)
        self._fitted = _Fitted(calibrated(model, X, y, method), inputs, model)
        return self

    def score(
        self, view: Dataset, *, scoring: Scoring = None, key: str | None = None, duplicates: Any = False
    ) -> Any:
        """A selection on a validation view, else a test. Logged as "score", or under the name `scoring`.

        A list of names, or a dict of scorers, gives a dict of scores, and is still one use.
        `key` and, for a test, `duplicates` are as in `History.record_test`.
        """
        model, inputs, _ = self._require_fitted(view)
        if view.role() == "validation" and duplicates is not False and duplicates is not None:
            raise InputError(
                "only a test is searched for duplicates, and these are validation rows.",
                fix="leave duplicates= out, and compare the parts with split.audit(duplicates=...).",
            )
        scorers = Scorers(model, scoring)
        X, y = inputs.x(view), inputs.y(view)
        scorers.rehearse(model, y)
        use = (
            self.history.record_selection(view, key=key)
            if view.role() == "validation"
            else self.history.record_test(view, key=key, duplicates=duplicates)
        )
        scores = scorers(model, X, y)
        use.log(scores)
        return scorers.as_asked(scores)

    def cross_validate(
        self,
        folds: Folds,
        *,
        scoring: Scoring = None,
        stop_early: bool | None = None,
        keep_estimators: bool = False,
        key: str | None = None,
        **params: Any,
    ) -> CrossValidation:
        """Fit and score a fresh copy on each fold, as one `cv` use. The estimator stays as it is.

        With `stop_early`, each fit gets its fold's validation rows; by default, if it cannot do without.
        `params` with an entry for each row of `folds.view()` are cut to each fold.
        """
        seen, key = folds_of(folds, "cross_validate").seen(), checked_rerun_key(key)
        stops = (
            needs_validation(self.estimator, params) if stop_early is None else flag(stop_early, "stop_early")
        )
        keep_estimators, scorers = flag(keep_estimators, "keep_estimators"), Scorers(self.estimator, scoring)
        if started := _earlier_models(params):
            raise InputError(
                f"the model in {started[0]}= may have seen the rows that a fold holds out.",
                fix="leave it out, or fit and score each fold with its own history.",
            )
        check_params(self.estimator, params, len(folds.view()))
        with collecting_doubts() as doubts:
            self._weigh_params(folds.view(), params)
            inputs = Inputs(folds.view(), self.estimator, self._columns)
            fits = FoldFits(self.estimator, inputs, folds, stops, params)
        if not searches_in(self.estimator):  # whose methods are known only once it is fitted
            scorers.rehearse(clone(self.estimator), inputs.y(folds.view()))
        [use] = record(self.history, [Intent("cv", seen, key).with_doubts(doubts)])
        scores, result = fits.run(scorers, keep_estimators)
        means = {name: values.mean() for name, values in scores.items()}
        use.log(means | {f"{name} by fold": values for name, values in scores.items()})
        return result

    def predict(self, view: Dataset) -> np.ndarray:
        """Class values, numbers, or a matrix of labels. Records nothing."""
        return self._answer("predict", view)

    def predict_proba(self, view: Dataset) -> np.ndarray:
        """A column for each class of the fit, in sorted order. Records nothing."""
        return self._answer("predict_proba", view)

    def predictor(self) -> Any:
        """A copy of the model that scores and predicts, with its calibration. It takes arrays, unguarded."""
        return copy.deepcopy(self._latest_fit().model)

    def __getstate__(self) -> dict[str, Any]:
        # Equal weights can have another digest once unpickled, so note which parts are recorded instead.
        are_recorded = [weights_digest(part) in self._recorded_weights for part in kept_parts(self.estimator)]
        return {**vars(self), "_recorded_weights": are_recorded}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        parts = zip(kept_parts(self.estimator), state["_recorded_weights"], strict=False)
        self._recorded_weights = {weights_digest(part) for part, is_recorded in parts if is_recorded}

    def __repr__(self) -> str:
        state = "fitted" if self._fitted else "not fitted"
        return f"<Guarded {type(self.estimator).__name__}: {state}, history {quoted(self.history.name)}>"

    def _weigh_params(self, view: Dataset, params: Mapping[str, Any]) -> None:
        for name, values in params.items():  # such as sample_weight
            check_index(values, name, unwrap(view).context.origin.loaded, view.row_ids())
        for name in _earlier_models(params):
            own = map(trees_of, estimators_in(self._fitted.uncalibrated)) if self._fitted else ()
            if trees_of(params[name]) not in [trees for trees in own if trees]:
                doubt(
                    "shared_rows",
                    f"the model in {name}= was not fitted through this Guarded, so its rows are unknown.",
                    fix="go on from this Guarded's own fit, or declare one with Guarded(model, "
                    "fitted_on=view).",
                )

    def _record_fit(
        self, view: Dataset, doubts: Sequence[Doubt], key: str | None = None, then: Sequence[Intent] = ()
    ) -> None:
        fit = Intent("fit", unwrap(view).seen(), key).with_doubts(doubts)
        record(self.history, [*cv_intents(self.estimator, view, key), fit, *then])

    def _keep(self, model: Any, inputs: Inputs) -> None:
        # Scores come from a copy, so that a later fit of the caller's object cannot pass as this one.
        model = copy.deepcopy(model)
        self._fitted = _Fitted(model, inputs, model)
        self._recorded_weights = set(kept_weights(self.estimator))

    def _answer(self, method: str, view: Dataset) -> np.ndarray:
        model, inputs, _ = self._require_fitted(view)
        if not hasattr(model, method):
            raise InputError(f"this {type(self.estimator).__name__} has no {method}.")
        return getattr(model, method)(inputs.x(view))

    def _require_fitted(self, view: Dataset) -> _Fitted:
        view_of(view, "what Guarded scores or predicts")
        fitted = self._latest_fit()
        if is_search(fitted.model) and not hasattr(fitted.model, "best_estimator_"):
            raise InputError(
                "this search has refit=False, so it holds no model.",
                fix="leave refit on, or fit its best_params_ under the same history.",
            )
        return fitted

    def _latest_fit(self) -> _Fitted:
        if self._fitted is not None:
            return self._fitted
        if any(map(learned, estimators_in(self.estimator))):
            raise _unknown_rows("it was not fitted through this Guarded.")
        raise InputError("this estimator has not been fitted.", fix="call fit(view) first.")


def _earlier_models(params: Mapping[str, Any]) -> list[str]:
    """The parameters by which XGBoost and LightGBM go on from a fitted model."""
    names = ("xgb_model", "init_model")
    return [name for name, value in params.items() if name.rpartition("__")[2] in names and value is not None]


def _unknown_rows(found: str) -> InputError:
    return InputError(
        "the estimator was fitted on rows that its history does not know.",
        found=found,
        fix="fit an unfitted one through Guarded, or declare the rows with Guarded(..., fitted_on=view).",
    )
