"""scikit-learn: stored folds as a `cv=`, and an estimator whose fits and scores are recorded."""

from __future__ import annotations

import contextlib
import copy
import importlib.util
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aner_db.errors import InputError, counted, listed, quoted, warn
from aner_db.sources import arrays, numeric
from aner_db.training.history import History, Intent
from aner_db.views.dataset import Dataset, require_view
from aner_db.views.splits import Folds

try:
    import sklearn  # noqa: F401
except ModuleNotFoundError as error:
    if error.name != "sklearn":
        raise
    raise ModuleNotFoundError(
        'aner_db.sklearn needs scikit-learn.\n  Fix: pip install "aner-db[sklearn]".', name="sklearn"
    ) from error

import joblib  # type: ignore[import-untyped]
from sklearn.base import is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import check_scoring
from sklearn.model_selection import BaseCrossValidator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

__all__ = ["CV", "Guarded"]

_BLOCK_CELLS = 1 << 22
_FIX_X = (
    "pass folds.view().features(), or a frame of columns from folds.view().to_arrow(); "
    "scale, impute and derive features inside a Pipeline."
)


class CV(BaseCrossValidator):
    """Stored folds for any `cv=`. It refuses data that is not `folds.view()`, in order."""

    def __init__(self, folds: Folds) -> None:
        if not isinstance(folds, Folds):
            raise InputError(f"CV takes the Folds from kfold(), not {type(folds).__name__}.")
        folds.view()  # read the rows now: a worker process may not reach the registry
        self.folds = folds

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.folds.count()

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The train and validation positions of each fold. The data is verified at the call."""
        view = self.folds.view()
        _verify_x(view, X)
        if y is not None:
            _verify_y(view, y)
        if groups is not None:
            _verify_groups(self.folds, groups)
        return ((view.positions(fold.train()), view.positions(fold.validation())) for fold in self.folds)

    def __deepcopy__(self, memo: object) -> Self:
        return self  # or clone() would copy the whole source for every candidate

    def __repr__(self) -> str:
        return f"CV({self.folds!r})"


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
        self._columns = columns if columns is None or isinstance(columns, str) else tuple(columns)
        self._fitted: tuple[Any, _Inputs] | None = None
        self._recorded_weights: set[str] = set()
        if fitted_on is not None:
            if columns is None and hasattr(estimator, "feature_names_in_"):  # it was fitted on a frame
                self._columns = tuple(estimator.feature_names_in_)
            inputs = _Inputs(require_view(fitted_on, "fitted_on"), estimator, self._columns)
            inputs.require_fitted_alike(estimator)
            history._record([*_cv_intents(estimator, fitted_on), Intent("fit", fitted_on._seen())])
            self._keep(inputs)

    def fit(self, view: Dataset, **params: Any) -> Self:
        """Fit the estimator itself. `params`, such as `sample_weight`, are passed on."""
        require_view(view, "what Guarded fits on").require_training()
        if "groups" in params:
            raise InputError("Guarded takes the groups from the view.", fix="pass view.with_groups(keys).")
        kept = _kept_weights(self.estimator)
        if unknown := [name for digest, name in kept.items() if digest not in self._recorded_weights]:
            raise _unknown_rows(f"{unknown[0]} is frozen, prefit or warm-started, and keeps what it learned.")
        inputs = self._fitted[1] if kept and self._fitted else _Inputs(view, self.estimator, self._columns)
        X, y = inputs.x(view), inputs.y(view)
        params |= _prepare_searches(self.estimator, view, X, y)
        self.history._record([*_cv_intents(self.estimator, view), Intent("fit", view._seen())])
        self.estimator.fit(X, y, **params)
        self._keep(inputs)
        return self

    def score(self, view: Dataset, *, scoring: str | None = None) -> float:
        """A selection on a validation view, else a test. Logged as "score", or under the name `scoring`."""
        model, inputs = self._require_fitted(view)
        if not isinstance(scoring, str | None):
            raise InputError(f'scoring must be the name of a scorer, such as "f1", not {quoted(scoring)}.')
        try:
            scorer = check_scoring(model, scoring)
        except (TypeError, ValueError) as error:
            raise InputError("this estimator cannot be scored that way.", found=quoted(error)) from error
        X, y = inputs.x(view), inputs.y(view)
        record = self.history.record_selection if view.role() == "validation" else self.history.record_test
        use = record(view)
        score = float(scorer(model, X, y))
        use.log({scoring or "score": score})
        return score

    def predict(self, view: Dataset) -> np.ndarray:
        """Class values or numbers. Records nothing."""
        model, inputs = self._require_fitted(view)
        return model.predict(inputs.x(view))

    def predict_proba(self, view: Dataset) -> np.ndarray:
        """A column for each of `estimator.classes_`. Records nothing."""
        model, inputs = self._require_fitted(view)
        return model.predict_proba(inputs.x(view))

    def __repr__(self) -> str:
        state = "fitted" if self._fitted else "not fitted"
        return f"<Guarded {type(self.estimator).__name__}: {state}, history {quoted(self.history.name)}>"

    def _keep(self, inputs: _Inputs) -> None:
        # Scores come from a copy, so that a later fit of the caller's object cannot pass as this one.
        self._fitted = copy.deepcopy(self.estimator), inputs
        self._recorded_weights = set(_kept_weights(self.estimator))

    def _require_fitted(self, view: Dataset) -> tuple[Any, _Inputs]:
        require_view(view, "what Guarded scores or predicts")
        if self._fitted is not None:
            return self._fitted
        if any(map(_learned, _estimators_in(self.estimator))):
            raise _unknown_rows("it was not fitted through this Guarded.")
        raise InputError("this estimator has not been fitted.", fix="call fit(view) first.")


def _unknown_rows(found: str) -> InputError:
    return InputError(
        "the estimator was fitted on rows that its history does not know.",
        found=found,
        fix="fit an unfitted one through Guarded, or declare the rows with Guarded(..., fitted_on=view).",
    )


class _Inputs:
    """How a view becomes X and y. The view of the fit fixes the names and classes for all later ones."""

    def __init__(self, view: Dataset, estimator: Any, columns: str | tuple[str, ...] | None) -> None:
        context = view._context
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
        named = view._context.columns
        if view._context.origin.source.resolve(name) in (named.label, named.target):
            raise InputError(f"{quoted(name)} is what the model predicts.", fix="take it out of columns=.")
        values = _source_column(view, name)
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


def _estimators_in(value: Any) -> Iterator[Any]:
    """An estimator and all those among its parameters: steps, members and candidates."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        yield value
        value = value.get_params(deep=False)
    if isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _estimators_in(inner)


def _learned(estimator: Any) -> dict[str, Any]:
    return {name: v for name, v in vars(estimator).items() if name.endswith("_") and name[:2] != "__"}


def _kept_weights(estimator: Any) -> dict[str, str]:
    """The fitted parts that another fit would not reset: a digest of what each learned, and its name."""
    kept = []
    for part in _estimators_in(estimator):
        settings = part.get_params(deep=False)
        if settings.get("warm_start"):
            kept.append(part)
        elif isinstance(part, FrozenEstimator) or settings.get("prefit") or _is_prefit(settings.get("cv")):
            kept += _estimators_in(settings)
    return {joblib.hash(_learned(part)): type(part).__name__ for part in kept if _learned(part)}


def _is_prefit(cv: Any) -> bool:
    return isinstance(cv, str) and cv == "prefit"


def _searches_in(estimator: Any) -> list[tuple[Any, Any]]:
    """Each part that cross-validates when the estimator is fitted, with its `cv`."""
    parts = list(_estimators_in(estimator))
    frozen = {
        id(inner) for part in parts if isinstance(part, FrozenEstimator) for inner in _estimators_in(part)
    }
    settings = [(part, part.get_params(deep=False)) for part in parts if id(part) not in frozen]
    return [(part, own["cv"]) for part, own in settings if "cv" in own and not _is_prefit(own["cv"])]


def _cv_intents(estimator: Any, view: Dataset) -> list[Intent]:
    seen = [
        replace(cv.folds.view()._seen(), view_name=cv.folds.name) if isinstance(cv, CV) else view._seen()
        for _, cv in _searches_in(estimator)
    ]
    return [Intent("cv", rows) for rows in {rows.view_name: rows for rows in seen}.values()]


def _prepare_searches(estimator: Any, view: Dataset, X: Any, y: Any) -> dict[str, Any]:
    """Refuse folds of other rows, warn of folds that ignore the groups, and give parameters for `fit`."""
    groups, params = view._context.groups, {}
    for part in _estimators_in(estimator):
        later_steps = part.steps[1:] if isinstance(part, Pipeline) else []
        if any(isinstance(cv, CV) for _, cv in _searches_in(later_steps)):
            raise InputError(
                "the earlier steps of this Pipeline would learn from the rows that its folds validate.",
                fix="put the Pipeline inside the search, not the search inside the Pipeline.",
            )
    for search, cv in _searches_in(estimator):
        if isinstance(cv, CV):
            own = cv.folds.view()
            if own.source_sha256() != view.source_sha256() or not np.array_equal(own._rows, view._rows):
                raise InputError(
                    f"the folds {quoted(cv.folds.name)} are not of this view, in this order.",
                    found=f"they divide {own!r}, and this is {view!r}.",
                    fix="fit on folds.view(), or make the folds with view.kfold().",
                )
            cv.split(X, y)
        if groups is None:
            continue
        codes = groups.codes_at(view._rows)
        if search is estimator and _passes_groups(search, cv):
            params["groups"] = codes
        elif not (isinstance(cv, CV) and _keeps_whole(cv.folds, codes)):
            warn(
                f"{type(search).__name__} cross-validates without the groups, so it may be optimistic.",
                found=f"its cv is {quoted(cv)}.",
                fix="pass cv=CV(view.kfold(5, seed=...)), with the groups kept whole.",
            )
    return params


def _passes_groups(search: Any, cv: Any) -> bool:
    return (
        hasattr(cv, "get_metadata_routing")
        and bool(cv.get_metadata_routing().consumes("split", ["groups"]))
        and (
            has_fit_parameter(search, "groups") or (hasattr(search, "refit") and hasattr(search, "estimator"))
        )
    )


def _keeps_whole(folds: Folds, codes: np.ndarray) -> bool:
    view = folds.view()
    counts = [len(np.unique(codes[view.positions(fold.validation())])) for fold in folds]
    return sum(counts) == len(np.unique(codes))


# Arrays carry no row IDs, so CV compares their values with those of its view.


def _verify_x(view: Dataset, X: Any) -> None:
    if isinstance(X, Dataset):
        raise InputError("scikit-learn takes arrays and frames, not views.", fix=_FIX_X)
    X = X if hasattr(X, "shape") else np.asarray(X, object)
    if tuple(X.shape[:1]) != (len(view),):
        raise _not_the_view(
            "X", f"it has shape {tuple(X.shape)}, and the view has {len(view):,} rows.", _FIX_X
        )
    known = set(view._context.origin.source.column_names)
    names = list(X.column_names if isinstance(X, pa.Table) else getattr(X, "columns", ()))
    if known.intersection(names):
        _verify_frame(view, X, names, known)
    elif len(X.shape) == 1:
        if not _is_a_column(view, X):
            raise _not_the_view("X", "it equals no column of the view.", _FIX_X)
    else:
        _verify_matrix(view, X.tocsr() if hasattr(X, "tocsr") else np.asarray(X))


def _verify_frame(view: Dataset, X: Any, names: list[Any], known: set[str]) -> None:
    if len(set(names)) < len(names):
        raise _unverifiable("some of its columns have the same name.")
    if unknown := [name for name in names if name not in known]:
        raise _unverifiable(f"the view has no column {listed(unknown)}.")
    for name in names:
        _require_equal(_differences(_as_arrow(X[name]), _source_column(view, name)), name, 0)


def _verify_matrix(view: Dataset, X: Any) -> None:
    names = view.feature_names()
    if X.shape[1:] != (len(names),) or not names:
        raise _unverifiable(f"it has shape {X.shape}, and the view has {counted(len(names), 'feature')}.")
    block_rows = max(1, _BLOCK_CELLS // len(names))
    for number, expected in enumerate(view._feature_blocks(block_rows)):
        start = number * block_rows
        block = X[start : start + block_rows]
        try:
            block = np.asarray(block.toarray() if hasattr(block, "toarray") else block, np.float64)
        except (TypeError, ValueError):
            raise _unverifiable("it holds text, and its columns do not have the view's names.") from None
        for column in np.flatnonzero(_unequal(block, expected).any(axis=0)):
            _require_equal(_number_differences(block[:, column], expected[:, column]), names[column], start)


def _verify_y(view: Dataset, y: Any) -> None:
    given = np.asarray(y)
    given = given[:, 0] if given.shape[1:] == (1,) else given
    candidates = []
    if view._context.labels is not None:
        labels = view.labels()
        if given.shape == (len(view), len(view.classes())) and np.array_equal(given, view.one_hot()):
            return
        # Some estimators number the classes that are present before they call split().
        candidates = [labels, view.classes()[labels], np.unique(labels, return_inverse=True)[1]]
    if given.ndim == 1 and any(np.array_equal(given, candidate) for candidate in candidates):
        return
    if given.ndim not in (1, 2) or not all(_is_a_column(view, column) for column in np.atleast_2d(given.T)):
        raise _not_the_view(
            "y",
            "it equals neither the labels, the targets nor another column of the view.",
            "pass the view's labels() or targets(); to transform y, use TransformedTargetRegressor.",
        )


def _verify_groups(folds: Folds, groups: Any) -> None:
    view = folds.view()
    if view._context.groups is None or not folds._header.group_aware:
        raise InputError(
            f"the folds {quoted(folds.name)} do not keep groups whole, so groups= would be ignored.",
            fix="make them with view.with_groups(keys).kfold(...), and leave group_aware on.",
        )
    own, given = (
        view._context.groups.codes_at(view._rows).tolist(),
        np.ravel(np.asarray(groups, object)).tolist(),
    )
    if len(given) != len(own) or not len(set(own)) == len(set(given)) == len(
        set(zip(own, given, strict=True))
    ):
        raise _not_the_view(
            "groups", "it groups the rows in another way.", "leave it out: the folds have their own."
        )


def _not_the_view(what: str, found: str, fix: str) -> InputError:
    return InputError(f"{what} is not that of the folds' view, in its order.", found=found, fix=fix)


def _unverifiable(found: str) -> InputError:
    return InputError("X cannot be verified to be the folds' view, in its order.", found=found, fix=_FIX_X)


def _require_equal(differences: np.ndarray, column: str, start: int) -> None:
    if differences.any():
        positions = (np.flatnonzero(differences)[:6] + start).tolist()
        raise _not_the_view("X", f"column {quoted(column)} differs at positions {listed(positions)}.", _FIX_X)


def _is_a_column(view: Dataset, values: Any) -> bool:
    given, target = _as_arrow(values), view._context.columns.target
    names = [*filter(None, [target]), *view._context.origin.source.column_names]
    return len(given) == len(view) and any(
        not _differences(given, _source_column(view, name)).any() for name in names
    )


def _source_column(view: Dataset, name: str) -> pa.Array:
    context = view._context
    source = context.origin.source
    values = arrays.plain(source.table(view._rows, [name])[0].combine_chunks())
    if arrays.is_text(values.type) and name in (context.columns.target, *(context.columns.features or ())):
        return pa.array(source.numbers(name)[view._rows])  # text that was declared to spell numbers
    return values


def _as_arrow(values: Any) -> pa.Array:
    values = values.to_arrow() if hasattr(values, "to_arrow") else values
    if isinstance(values, pa.ChunkedArray):
        return arrays.plain(values.combine_chunks())
    try:
        converted = pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):  # mixed types, which a source also holds as text
        converted = pa.array([None if value is None else str(value) for value in values], pa.string())
    return arrays.plain(converted.combine_chunks() if isinstance(converted, pa.ChunkedArray) else converted)


def _differences(given: pa.Array, expected: pa.Array) -> np.ndarray:
    """Where two columns differ. Missing values are alike, and a frame may have chosen another type."""
    kinds = given.type, expected.type
    if all(map(numeric.is_numeric, kinds)) and not all(map(pa.types.is_integer, kinds)):
        floats = (
            side.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False) for side in (given, expected)
        )
        return _number_differences(*floats)
    if any(map(pa.types.is_temporal, kinds)):
        with contextlib.suppress(pa.ArrowException):
            if pa.types.is_temporal(expected.type):
                given = given.cast(expected.type)
            else:
                expected = expected.cast(given.type)
    try:
        texts = [side.cast(pa.large_string()).fill_null("") for side in (given, expected)]
    except pa.ArrowException:  # lists, structs and bytes
        return np.array([a != b for a, b in zip(given.to_pylist(), expected.to_pylist(), strict=True)])
    return pc.not_equal(*texts).to_numpy(zero_copy_only=False)


def _unequal(given: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return (given != expected) & ~(np.isnan(given) & np.isnan(expected))


def _number_differences(given: np.ndarray, expected: np.ndarray) -> np.ndarray:
    differences, expected = _unequal(given, expected), expected.astype(np.float64)
    if not differences.any():
        return differences
    with np.errstate(over="ignore"):
        if not _unequal(given, expected.astype(np.float32)).any():
            return np.zeros_like(differences)
    # CSV readers differ in the last digits. Equal ranks show that no close values have changed places.
    far = ~np.isclose(given, expected, rtol=1e-12, atol=0, equal_nan=True)
    if far.any():
        return far
    return np.unique(given, return_inverse=True)[1] != np.unique(expected, return_inverse=True)[1]
