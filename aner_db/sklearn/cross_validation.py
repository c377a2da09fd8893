"""Fits a fresh copy of an estimator on each stored fold, and gathers the scores and the predictions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier

from aner_db.api.views import Dataset, Folds
from aner_db.errors import InputError, RoleError, counted, printable, quoted
from aner_db.facade import unwrap
from aner_db.sklearn.cv import CV
from aner_db.sklearn.fitting import Fitting
from aner_db.sklearn.inputs import Inputs
from aner_db.sklearn.inspection import kept_weights
from aner_db.sklearn.scoring import Scorers
from aner_db.sklearn.searches import weigh_cv
from aner_db.sklearn.sides import sides_of


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation:
    """`scores` has an entry for each fold; with a list of scorers, it is a dict of such arrays.

    The other arrays have an entry for each held-out row: in the order of `folds.view()`, repeat after repeat.
    """

    scores: Any
    row_ids: np.ndarray
    folds: np.ndarray
    predictions: np.ndarray | None
    probabilities: np.ndarray | None  # a column for each of `classes`
    classes: np.ndarray | None
    estimators: list[Any] | None

    def __repr__(self) -> str:
        named = self.scores if isinstance(self.scores, dict) else {"score": self.scores}
        means = ", ".join(f"{printable(name)} {np.mean(values):.4g}" for name, values in named.items())
        return f"<CrossValidation of {counted(int(self.folds.max()) + 1, 'fold')}: mean {means}>"


class _Outcome(NamedTuple):
    held_out: np.ndarray
    scores: dict[str, float]
    predictions: np.ndarray | None
    probabilities: np.ndarray | None


class FoldFits:
    """The fits of all folds, checked. Nothing is fitted before `run`."""

    def __init__(
        self, estimator: Any, inputs: Inputs, folds: Folds, stops_early: bool, params: Mapping[str, Any]
    ) -> None:
        self._folds, self._inputs, self._stops_early, self._params = folds, inputs, stops_early, params
        if kept := kept_weights(clone(estimator)):
            raise InputError(
                "a part of the estimator is already fitted, and may have seen the rows that a fold holds "
                "out.",
                found=f"{next(iter(kept.values()))} is frozen or inside a function, and would not be reset.",
                fix="cross-validate an unfitted one, or fit and score each fold with its own history.",
            )
        if stops_early and unwrap(folds).held_out_role(0) == "test":
            raise RoleError(
                "the estimator would stop early by its scores on test rows.",
                found=f'the folds {quoted(folds.name)} were made with held_out="test".',
                fix="for each of them, partition fold.train() to fit with validation=, and score "
                "fold.test().",
            )
        view = folds.view()
        self._X = inputs.x(view)
        self._classes = view.classes() if is_classifier(estimator) else None
        weigh_cv("cross_validate()", CV(folds), unwrap(view))
        self._fittings = []
        for positions, _, train, held_out in self._sides():
            inputs.y(held_out)
            validation, own = held_out if stops_early else None, self._params_at(positions)
            self._fittings.append(Fitting(clone(estimator), inputs, train, validation, own))

    def run(self, scorers: Scorers, keep_estimators: bool) -> tuple[dict[str, np.ndarray], CrossValidation]:
        outcomes, estimators = [], []
        self._fittings.reverse()
        for train_at, held_out_at, train, held_out in self._sides():
            fitting, y = self._fittings.pop(), self._inputs.y(held_out)  # so that each model is freed
            validation = (_take(self._X, held_out_at), y) if self._stops_early else None
            fitting.run(
                _take(self._X, train_at), self._inputs.y(train), validation, self._params_at(train_at)
            )
            outcomes.append(self._outcome(fitting.predictor(fitting.estimator), held_out_at, y, scorers))
            estimators += [fitting.estimator] * keep_estimators

        scores = {name: np.array([each.scores[name] for each in outcomes]) for name in outcomes[0].scores}
        positions = np.concatenate([each.held_out for each in outcomes])
        numbers = np.arange(len(outcomes)).repeat([len(each.held_out) for each in outcomes])
        order = np.lexsort((positions, np.array([fold.repeat for fold in self._folds])[numbers]))

        def joined(pieces: list[Any]) -> np.ndarray | None:
            return None if any(piece is None for piece in pieces) else np.concatenate(pieces)[order]

        return scores, CrossValidation(
            scorers.as_asked(scores),
            self._folds.view().row_ids()[positions[order]],
            numbers[order],
            joined([each.predictions for each in outcomes]),
            joined([each.probabilities for each in outcomes]),
            self._classes,
            estimators if keep_estimators else None,
        )

    def _sides(self) -> Iterator[tuple[np.ndarray, np.ndarray, Dataset, Dataset]]:
        """The positions of each side, and then its view."""
        view = self._folds.view()
        for train, held_out in sides_of(unwrap(self._folds)):
            yield train, held_out, view.select(train), view.select(held_out)

    def _params_at(self, positions: np.ndarray) -> dict[str, Any]:
        def is_per_row(name: str, value: Any) -> bool:
            is_sequence = isinstance(value, list | tuple) or np.ndim(value) > 0
            return is_sequence and len(value) == len(self._X) and not name.endswith("callbacks")

        return {
            name: np.asarray(value)[positions] if is_per_row(name, value) else value
            for name, value in self._params.items()
        }

    def _outcome(self, model: Any, positions: np.ndarray, y: Any, scorers: Scorers) -> _Outcome:
        def rows() -> Any:  # anew for each call, as a step with copy=False writes to its input
            return _take(self._X, positions)

        predictions = model.predict(rows()) if hasattr(model, "predict") else None
        probabilities = None
        if self._classes is not None and hasattr(model, "predict_proba"):
            probabilities = _in_columns(
                model.predict_proba(rows()), model.classes_, self._classes, y.ndim > 1
            )
        return _Outcome(positions, scorers(model, rows(), y), predictions, probabilities)


def _take(X: Any, positions: np.ndarray) -> Any:
    return X.iloc[positions].reset_index(drop=True) if hasattr(X, "iloc") else X[positions]


def _in_columns(given: Any, own: Any, classes: np.ndarray, is_multilabel: bool) -> np.ndarray:
    """A class that a fold did not train on has the probability 0."""
    if isinstance(given, list):  # for each label, the probabilities of those of 0 and 1 that it saw
        return np.column_stack([each @ (values == 1) for each, values in zip(given, own, strict=True)])
    if is_multilabel:
        return given
    places = {value: place for place, value in enumerate(classes.tolist())}
    probabilities = np.zeros((len(given), len(classes)))
    probabilities[:, [places[value] for value in own.tolist()]] = given
    return probabilities
