"""Arrays carry no row IDs, so CV compares their values with those of its view."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aner_db.api.views import Dataset, Folds
from aner_db.errors import InputError, counted, listed, quoted
from aner_db.facade import unwrap
from aner_db.sklearn.sides import linked
from aner_db.sources import arrays, numeric

_BLOCK_CELLS = 1 << 22
_FIX_X = (
    "pass folds.view().features(), or a frame of columns from folds.view().to_arrow(); "
    "scale, impute and derive features inside a Pipeline."
)


def verify_x(view: Dataset, X: Any) -> None:
    if isinstance(X, Dataset):
        raise InputError("scikit-learn takes arrays and frames, not views.", fix=_FIX_X)
    X = X if hasattr(X, "shape") else np.asarray(X, object)
    if tuple(X.shape[:1]) != (len(view),):
        raise _not_the_view(
            "X", f"it has shape {tuple(X.shape)}, and the view has {len(view):,} rows.", _FIX_X
        )
    known = set(unwrap(view).context.origin.source.column_names)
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
        _require_equal(_differences(_as_arrow(X[name]), source_column(view, name)), name, 0)


def _verify_matrix(view: Dataset, X: Any) -> None:
    names = view.feature_names()
    if X.shape[1:] != (len(names),) or not names:
        raise _unverifiable(f"it has shape {X.shape}, and the view has {counted(len(names), 'feature')}.")
    block_rows = max(1, _BLOCK_CELLS // len(names))
    for number, expected in enumerate(unwrap(view).feature_blocks(block_rows)):
        start = number * block_rows
        block = X[start : start + block_rows]
        try:
            block = np.asarray(block.toarray() if hasattr(block, "toarray") else block, np.float64)
        except (TypeError, ValueError):
            raise _unverifiable("it holds text, and its columns do not have the view's names.") from None
        for column in np.flatnonzero(_unequal(block, expected).any(axis=0)):
            _require_equal(_number_differences(block[:, column], expected[:, column]), names[column], start)


def verify_y(view: Dataset, y: Any) -> None:
    given = np.asarray(y.toarray() if hasattr(y, "toarray") else y)
    given = given[:, 0] if given.shape[1:] == (1,) else given
    if unwrap(view).context.label_sets and _are_label_columns(view, given):
        return
    candidates = []
    if unwrap(view).context.labels is not None:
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
            "pass the view's labels(), label_matrix() or targets(); "
            "to transform y, use TransformedTargetRegressor.",
        )


def _are_label_columns(view: Dataset, given: np.ndarray) -> bool:
    """Any of them will do, as a search inside a OneVsRestClassifier gets one at a time."""
    if given.ndim not in (1, 2) or len(given) != len(view) or not np.isin(given, (0, 1)).all():
        return False

    def columns(matrix: np.ndarray) -> set[bytes]:
        return {column.tobytes() for column in np.packbits(matrix.reshape(len(view), -1) == 1, axis=0).T}

    return columns(given) <= columns(view.label_matrix())


def verify_groups(folds: Folds, groups: Any) -> None:
    """They must be one of the keys that the folds keep apart, or the chains of them all."""
    view, header = unwrap(folds).view, unwrap(folds).header
    apart = [rule.about for rule in header.rules if rule.rule == "apart"]
    keys = [key for key in view.context.keys_of_groups if key.name in apart]
    if not keys:
        raise InputError(
            f"the folds {quoted(folds.name)} do not keep groups whole, so groups= would be ignored.",
            fix="make them with view.with_groups(keys).kfold(...), and leave group_aware on.",
        )
    candidates = [key.annotation.codes_at(view.rows) for key in keys]
    if len(keys) == 1 or header.claim("coverage"):  # a row that is left out may link the two sides
        candidates.append(linked(view, keys))
    given = np.ravel(np.asarray(groups, object))
    if len(given) != len(view) or not any(_group_alike(codes, given) for codes in candidates):
        raise _not_the_view(
            "groups", "it groups the rows in another way.", "leave it out: the folds have their own."
        )


def _group_alike(codes: np.ndarray, given: np.ndarray) -> bool:
    """A row without the key may hold anything but another row's key."""
    own, values = codes[codes >= 0].tolist(), given[codes >= 0].tolist()
    is_one_to_one = len(set(own)) == len(set(values)) == len(set(zip(own, values, strict=True)))
    return is_one_to_one and set(values).isdisjoint(given[codes < 0].tolist())


def _not_the_view(what: str, found: str, fix: str) -> InputError:
    return InputError(f"{what} is not that of the folds' view, in its order.", found=found, fix=fix)


def _unverifiable(found: str) -> InputError:
    return InputError("X cannot be verified to be the folds' view, in its order.", found=found, fix=_FIX_X)


def _require_equal(differences: np.ndarray, column: str, start: int) -> None:
    if differences.any():
        positions = (np.flatnonzero(differences)[:6] + start).tolist()
        raise _not_the_view("X", f"column {quoted(column)} differs at positions {listed(positions)}.", _FIX_X)


def _is_a_column(view: Dataset, values: Any) -> bool:
    given, target = _as_arrow(values), unwrap(view).context.columns.target
    names = [*filter(None, [target]), *unwrap(view).context.origin.source.column_names]
    return len(given) == len(view) and any(
        not _differences(given, source_column(view, name)).any() for name in names
    )


def source_column(view: Dataset, name: str) -> pa.Array:
    context = unwrap(view).context
    source = context.origin.source
    values = arrays.plain(source.table(view.row_ids(), [name])[0].combine_chunks())
    if arrays.is_text(values.type) and name in (context.columns.target, *(context.columns.features or ())):
        return pa.array(source.numbers(name)[view.row_ids()])  # text that was declared to spell numbers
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
