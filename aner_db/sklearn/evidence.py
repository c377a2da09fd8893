"""Holds the rows that `fitted_on` declares against what a fitted estimator shows of its own.

To declare more rows than it saw is safe, so only more or other rows count against a declaration.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.base import ClusterMixin
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline

from aner_db.errors import InputError, counted, doubt
from aner_db.sklearn.containers import estimators_in, outermost_estimators_in
from aner_db.sklearn.inspection import is_scikit_learns, kept_parts, learned

# Attributes that hold the number of rows of the fit, or have an entry for each.
_ROW_COUNTS = ("n_samples_fit_", "n_samples_", "_n_samples")
_ONE_FOR_EACH_ROW = (
    *("_fit_X", "X_fit_", "X_train_", "X_", "_raw_data", "embedding_", "x_scores_"),
    *("outliers_", "inlier_mask_", "dist_", "row_labels_", "oob_prediction_", "oob_decision_function_"),
)
# Attributes that hold rows of the fit, unchanged.
_STORED_ROWS = ("_fit_X", "X_fit_", "X_train_", "X_", "_raw_data", "support_vectors_")

# For a class or a base of it, the attribute with the parts that it fits on its own X, or on some rows of it.
_FITTED_ON_SAME_X = {
    "AdaBoostClassifier": "estimators_",
    "BaseForest": "estimators_",
    "BaseGradientBoosting": "estimators_",
    "BaseSearchCV": "best_estimator_",
    "BaseThresholdClassifier": "estimator_",
    "CalibratedClassifierCV": "calibrated_classifiers_",
    "GaussianProcessClassifier": "base_estimator_",
    "OneVsOneClassifier": "estimators_",
    "OneVsRestClassifier": "estimators_",
    "SelfTrainingClassifier": "estimator_",
    "TransformedTargetRegressor": "regressor_",
    "_BaseHeterogeneousEnsemble": "estimators_",
    "_MultiOutputEstimator": "estimators_",
}
# Steps whose transform() gives a row what it got in the fit. A TargetEncoder's, for one, does not.
_REPEATABLE_STEPS = frozenset(
    (
        *("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Normalizer", "SimpleImputer"),
        *("OneHotEncoder", "OrdinalEncoder", "PolynomialFeatures", "CountVectorizer", "TfidfVectorizer"),
        *("TfidfTransformer", "Pipeline", "FeatureUnion", "ColumnTransformer", "FrozenEstimator"),
    )
)
_TOLERANCE = 1e-5  # of a column's largest value; wide enough for float32 and for another CSV reader
_PROJECTED_COLUMNS = 8


def require_declared_rows(estimator: Any, X: Any) -> None:
    """Refuse an estimator that saw rows outside `X`, and warn of one that seems to have."""
    declared = len(X)
    parts = [found for start in (estimator, *kept_parts(estimator)) for found in _parts_in_use(start)]
    for part, is_proof in parts:
        if is_proof and (seen := _fewest_rows_seen(part)) > declared:
            raise _undeclared(f"{_name(part)} saw {seen:,} rows, and fitted_on has {declared:,}.")
    if (found := _other_rows(estimator, X)) and _other_rows(estimator, _as_float32(X)):
        raise _undeclared(found)
    hints = [(part, _weight_seen(part)) for part in estimators_in(estimator)]
    hints += [(part, max(_fewest_rows_seen(part), _weight_seen(part))) for part, _ in parts]
    for part, seen in hints:
        if seen > declared:
            doubt(
                "shared_rows",
                f"{_name(part)} has seen {seen:,} rows, and fitted_on declares only {declared:,}.",
                fix="record the other rows with history.record_preprocessing(view), or fit it again.",
            )
            break


def _undeclared(found: str) -> InputError:
    return InputError(
        "the estimator was fitted on rows that are not in fitted_on.",
        found=found,
        fix="declare every row that it saw, with the features unchanged, or fit it again through Guarded.",
    )


def _name(part: Any) -> str:
    return type(part).__name__


def _parts_in_use(estimator: Any) -> Iterator[tuple[Any, bool]]:
    """Each fitted part, but no template that was only cloned; and whether its count of rows is proof.

    It is not in or below a class of another library, which may have added rows by resampling.
    """
    pending, visited = [(estimator, True)], set()
    while pending:
        part, is_proof = pending.pop()
        if id(part) in visited:
            continue
        visited.add(id(part))
        is_proof = is_proof and is_scikit_learns(part)
        yield part, is_proof
        if "_n_samples" in vars(part) and "estimators_features_" in vars(part):  # bagging draws any number
            continue
        pending += [(inner, is_proof) for inner in _fitted_parts(part)]


def _fitted_parts(part: Any) -> list[Any]:
    settings = part.get_params(deep=False)
    if isinstance(part, Pipeline | FeatureUnion | FrozenEstimator):  # the others fit clones
        return list(outermost_estimators_in(settings))
    templates = set(map(id, estimators_in(settings))) if is_scikit_learns(part) else set()
    return [inner for inner in outermost_estimators_in(learned(part)) if id(inner) not in templates]


def _fewest_rows_seen(part: Any) -> int:
    own = vars(part)  # not getattr, which a FrozenEstimator and a Pipeline pass on
    counts = [own.get(name) for name in _ROW_COUNTS]
    counts += [count for name in _ONE_FOR_EACH_ROW for count in getattr(own.get(name), "shape", ())[:1]]
    counts += own.get("shape_fit_", ())[:1]
    if isinstance(part, ClusterMixin) and _name(part) != "FeatureAgglomeration":  # which clusters columns
        counts += np.shape(own.get("labels_"))[:1]
    if hasattr(own.get("tree_"), "n_node_samples"):
        counts.append(own["tree_"].n_node_samples[0])
    if _name(part).startswith("HistGradientBoosting"):
        counts += [trees[0].nodes["count"][0] for trees in own.get("_predictors", ())]
    return max((int(count) for count in counts if isinstance(count, int | np.integer)), default=0)


def _weight_seen(part: Any) -> int:
    """Sample weights and repeated calls of partial_fit add to these, so they prove nothing."""
    return round(max(np.max(getattr(part, "n_samples_seen_", 0)), np.sum(vars(part).get("class_count_", 0))))


def _other_rows(estimator: Any, X: Any) -> str | None:
    """What shows that a part saw a row that `X` does not have, if anything does."""
    for part, given in _parts_with_input(estimator, X):
        own = vars(part)
        stored = next((own[name] for name in _STORED_ROWS if name in own), None)
        if stored is not None and (count := _count_absent(_as_numbers(stored), _as_numbers(given))):
            return f"{_name(part)} holds {counted(count, 'row')} with values that no row of fitted_on has."
        if hasattr(own.get("tree_"), "apply") and _has_overfull_leaf(own["tree_"], _as_numbers(given)):
            return f"a leaf of a {_name(part)} saw more rows than fitted_on has for it."
    return None


def _parts_with_input(part: Any, X: Any) -> Iterator[tuple[Any, Any]]:
    """The parts for which it is certain what `X` has become by the time it reaches them."""
    if not is_scikit_learns(part):
        return
    yield part, X
    if isinstance(part, FrozenEstimator):
        yield from _parts_with_input(part.estimator, X)
    elif isinstance(part, Pipeline):
        steps = [step for _, step in part.steps if not isinstance(step, str | None)]
        for step in steps:
            yield from _parts_with_input(step, X)
            if step is steps[-1] or (X := _transformed(step, X)) is None:
                break
    else:
        attributes = {_FITTED_ON_SAME_X.get(base.__name__) for base in type(part).__mro__}
        for inner in outermost_estimators_in(
            [value for name, value in vars(part).items() if name in attributes]
        ):
            yield from _parts_with_input(inner, X)


def _transformed(step: Any, X: Any) -> Any:
    if not all(is_scikit_learns(part) and _name(part) in _REPEATABLE_STEPS for part in estimators_in(step)):
        return None
    try:
        return step.transform(copy.deepcopy(X))  # a step with copy=False writes to its input
    except (ValueError, TypeError, AttributeError):  # such as a declared category that it never saw
        return None


def _as_float32(X: Any) -> Any:
    """A fit on float32 scales and splits a little differently."""
    if isinstance(X, np.ndarray):
        return X.astype(np.float32) if X.dtype.kind in "iuf" else X
    if hasattr(X, "select_dtypes"):
        return X.astype(dict.fromkeys(X.select_dtypes("floating"), np.float32))
    return X


def _as_numbers(X: Any) -> Any:
    """A dense or sparse matrix of float64, or None for anything else."""
    try:
        matrix = sparse.csr_matrix(X, dtype=np.float64) if sparse.issparse(X) else np.asarray(X, np.float64)
    except (ValueError, TypeError):
        return None
    return matrix if matrix.ndim == 2 and 0 not in matrix.shape else None


def _count_absent(stored: Any, declared: Any) -> int:
    if stored is None or declared is None or stored.shape[1] != declared.shape[1]:
        return 0
    if sparse.issparse(stored) or sparse.issparse(declared):  # equal rows stay equal in a few dense columns
        projection = np.random.default_rng(0).random((stored.shape[1], _PROJECTED_COLUMNS))
        stored, declared = stored @ projection, declared @ projection
    scale = np.abs(declared).max(axis=0, where=np.isfinite(declared), initial=0)
    scale[scale < _TOLERANCE**2] = 1
    # Scaled values lie within 1 of zero, which leaves 2 to stand for a missing one.
    stored, declared = (
        np.nan_to_num(rows / scale, nan=2, posinf=3, neginf=-3) for rows in (stored, declared)
    )
    tree = KDTree(np.unique(declared, axis=0))
    return int(np.isinf(tree.query(stored, p=np.inf, distance_upper_bound=_TOLERANCE)[0]).sum())


def _has_overfull_leaf(tree: Any, declared: Any) -> bool:
    """A leaf counts each row once, whatever its weight and however often a forest drew it."""
    if (
        not isinstance(declared, np.ndarray)
        or declared.shape[1] != tree.n_features
        or np.isnan(declared).any()
    ):
        return False
    arriving = np.bincount(tree.apply(declared.astype(np.float32)), minlength=tree.node_count)
    return bool((tree.n_node_samples > arriving)[tree.children_left < 0].any())
