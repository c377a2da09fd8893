"""Dataset: a source, a sequence of its row IDs, and a role."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, DTypeLike

from aner_db.arguments import column_names
from aner_db.errors import InputError, RoleError, counted, listed, printable, quoted
from aner_db.sources import check_index, column_keys, keys_from_values
from aner_db.store.records import Annotation, KeyedRows, SeenRows, Selection
from aner_db.views import adoption, splitting
from aner_db.views.context import HELD_OUT, Context, as_groups, as_keys, covered, keys_at
from aner_db.views.examples import Examples
from aner_db.views.schedule import Schedule, batch_order
from aner_db.views.splits import DatasetSplit, Folds, Partition
from aner_db.views.standardizer import Standardizer

_UNSPLIT = dict.fromkeys(
    ("split", "seed", "fractions", "fold", "fold_count", "stratify", "group_aware", "algorithm", "parent")
)


class Dataset:
    """An immutable view of rows. Get one from `load`, and others from its methods."""

    __slots__ = ("_cached_selection", "_context", "_rows")

    def __init__(self, context: Context, rows: np.ndarray, selection: Selection | None = None) -> None:
        self._context = context
        self._rows = rows
        self._cached_selection = selection

    def rows(self) -> int:
        return len(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def row_ids(self) -> np.ndarray:
        """Zero-based rows of the source, in the order of this view. Read-only."""
        # Unlike an array with its flag cleared, one over a read-only buffer cannot be made writable again.
        return np.frombuffer(self._rows.data.toreadonly(), np.int64)

    def role(self) -> str:
        return self._context.role

    def source_sha256(self) -> str:
        return self._context.origin.sha256

    def fingerprint(self) -> str:
        """Identifies the source and the set of rows, whatever their order."""
        return self._selection.fingerprint

    def provenance(self) -> dict[str, Any]:
        groups = self._context.groups
        return {
            "source_sha256": self.source_sha256(),
            "fingerprint": self.fingerprint(),
            "group_fingerprint": groups and groups.content_fingerprint,
            "role": self.role(),
            "rows": self.rows(),
            **_UNSPLIT,
            **copy.deepcopy(self._context.lineage),
        }

    def feature_names(self) -> list[str]:
        return list(self._context.feature_names)

    def features(self, dtype: DTypeLike = "float64", *, names: Sequence[str] | None = None) -> np.ndarray:
        """A new (rows, features) array. `names` picks and orders some of `feature_names()`."""
        origin = self._context.origin
        chosen = self._chosen_features(names)
        origin.limits.require("tensor_elements", len(self._rows) * len(chosen), "the array of features")
        values = origin.source.take(chosen, self._rows)
        return _converted(values, dtype)

    def to_arrow(self) -> pa.Table:
        """Every column of the source, for the rows of this view."""
        return self._context.origin.source.table(self._rows)

    def classes(self) -> np.ndarray:
        """The sorted classes of the whole source."""
        return as_keys(self._required_labels()).values(np.arange(len(self._required_labels().texts)))

    def labels(self) -> np.ndarray:
        """For each row, an index into `classes()`."""
        return self._required_labels().codes_at(self._rows).astype(np.int64)

    def one_hot(self) -> np.ndarray:
        shape = len(self), len(self._required_labels().texts)
        self._context.origin.limits.require("tensor_elements", shape[0] * shape[1], "the one-hot array")
        encoded = np.zeros(shape)
        encoded[np.arange(len(self)), self.labels()] = 1.0
        return encoded

    def targets(self) -> np.ndarray:
        target = self._context.columns.target
        if target is None:
            raise InputError("this view has no target.", fix="name a column with target= when loading.")
        return self._context.origin.source.take((target,), self._rows)[:, 0].astype(np.float64)

    def groups(self) -> np.ndarray | None:
        return keys_at(self._context.groups, self._rows)

    def ids(self) -> np.ndarray | None:
        return keys_at(self._context.ids, self._rows)

    def with_groups(self, keys_or_column: str | ArrayLike) -> Dataset:
        """The same rows, grouped by a column of the source or by one key for each row of this view."""
        context, column = self._context, None
        if isinstance(keys_or_column, str):
            source = context.origin.source
            column = source.resolve(keys_or_column)
            keys = column_keys(source, column, "groups", self._selection.row_ids())
            groups = as_groups(covered(keys, self._selection), keys, self._rows)
        else:
            keys = keys_from_values(keys_or_column, "groups")
            self._require_one_each(len(keys.codes), "group key")
            check_index(keys_or_column, "groups", context.origin.loaded, self._rows)
            groups = as_groups(self._selection, keys.take(np.argsort(self._rows)))
        former = [context.columns.groups] if context.columns.groups else []  # it does not become a feature
        columns = replace(context.columns, groups=column, exclude=(*context.columns.exclude, *former))
        return self._with(groups=groups, columns=columns)

    def select(self, positions_or_mask: ArrayLike) -> Dataset:
        """The rows at these positions of the view, in that order, or where a mask is true. Keeps the role."""
        return Dataset(self._subset_context(), self._rows[self._checked_positions(positions_or_mask)])

    def positions(self, subview: Dataset) -> np.ndarray:
        """Where each row of `subview` stands in this view."""
        if require_view(subview, "subview").source_sha256() != self.source_sha256():
            raise InputError("the two views come from different sources, so they have no rows in common.")
        places = np.full(self._context.origin.row_count, -1, np.int64)
        places[self._rows] = np.arange(len(self))
        found = places[subview._rows]
        if (found < 0).any():
            outside = subview._rows[found < 0]
            raise InputError(
                f"this view lacks {counted(len(outside), 'row')} of the subview.",
                found=f"row IDs {listed(outside[:6].tolist())}.",
            )
        return found

    def require_training(self) -> Dataset:
        """This view, unless its rows are held out."""
        self._refuse_held_out("trained on")
        return self

    def partition(
        self,
        *,
        validation: float = 0.0,
        test: float = 0.0,
        seed: int,
        stratify: bool | str | None = None,
        group_aware: bool | None = None,
        name: str | None = None,
    ) -> Partition:
        """Divide the rows into train, validation and test, and store the result."""
        return splitting.partition(self, Partition, validation, test, seed, stratify, group_aware, name)

    def kfold(
        self,
        count: int,
        *,
        seed: int,
        stratify: bool | str | None = None,
        group_aware: bool | None = None,
        name: str | None = None,
    ) -> Folds:
        """Make `count` folds, each row validated by one, and store them."""
        return splitting.kfold(self, count, seed, stratify, group_aware, name)

    def split(
        self, *, test: float | None = None, seed: int | None = None, name: str | None = None
    ) -> DatasetSplit:
        """Divide the rows into train and test. Iris and Wine have a pinned split, given without arguments."""
        return splitting.two_way(self, test, seed, name)

    def adopt(
        self,
        column: str,
        *,
        roles: Mapping[Any, str] | None = None,
        group_aware: bool | None = None,
        name: str | None = None,
    ) -> Partition:
        """Store a split that was made elsewhere and is written in a column."""
        return adoption.adopt(self, column, roles, group_aware, name)

    def batches(self, size: int, *, seed: int | None = None, shuffle: bool = True) -> Schedule[Dataset]:
        """Each row once, `size` at a time, the short last batch included."""
        size, order = batch_order(len(self), size, seed, shuffle)
        context = self._context
        widths = [len(context.labels.texts) if context.labels else 0]
        if context.origin.loaded:  # a reopened split gives batches of row IDs and labels without its data
            widths.append(context.feature_count())
        context.origin.limits.require("tensor_elements", min(size, len(self)) * max(widths), "one batch")
        rows = self._rows if order is None else self._rows.take(order)
        return Schedule(rows, size, Dataset, self._subset_context())

    def fit_standardizer(self) -> Standardizer:
        """The mean and scale of each feature over these rows, which must not be held out."""
        self._refuse_held_out("used to fit a standardizer")
        return Standardizer._of(self)

    def examples(
        self,
        column: str,
        *,
        width: int,
        encode: Callable[[str], Sequence[int]] | None = None,
        bos: int | None = None,
        eos: int | None = None,
    ) -> Examples:
        """Next-token examples, taking each row as one document."""
        return Examples._of(self, column, width, encode, bos, eos)

    def __repr__(self) -> str:
        context = self._context
        facts = [f"{len(self):,} of {counted(context.origin.row_count, 'row')}"]
        if (groups := self._group_count()) is not None:
            facts.append(counted(groups, "group"))
        if context.labels:
            facts.append(counted(len(context.labels.texts), "class"))
        name = printable(context.name or context.role)
        return f"<Dataset {name}: {', '.join(facts)}, fingerprint {self.fingerprint()[:8]}>"

    # The rest is for aner_db's own modules.

    @property
    def _selection(self) -> Selection:
        if self._cached_selection is None:
            origin = self._context.origin
            self._cached_selection = Selection.of_rows(origin.sha256, origin.row_count, self._rows)
        return self._cached_selection

    def _order_fingerprint(self) -> str:
        """Unlike `fingerprint()`, it changes with the order, which positions and shuffles depend on."""
        digest = hashlib.sha256(bytes.fromhex(self.source_sha256()))
        digest.update(np.ascontiguousarray(self._rows, "<i8").data)
        return digest.hexdigest()

    def _seen(self) -> SeenRows:
        if len(self) == 0:
            raise InputError("this view has no rows.")
        context = self._context
        rows = KeyedRows(self._selection, context.groups, context.ids, context.namespace)
        return SeenRows(rows, context.role, context.role_declared, context.name, context.load_record())

    def _with(self, selection: Selection | None = None, **changes: Any) -> Dataset:
        """A view with another context, of the same rows or of `selection` in source order."""
        context = replace(self._context, **changes)
        if selection is None:
            return Dataset(context, self._rows, self._cached_selection)
        return Dataset(context, selection.row_ids(), selection)

    def _subset_context(self) -> Context:
        name = self._context.name
        return (
            self._context
            if name is None or name.endswith(" (subset)")
            else replace(self._context, name=name + " (subset)")
        )

    def _feature_blocks(self, block_rows: int, names: Sequence[str] | None = None) -> Iterator[np.ndarray]:
        return self._context.origin.source.blocks(self._chosen_features(names), self._rows, block_rows)

    def _chosen_features(self, names: Sequence[str] | None) -> tuple[str, ...]:
        own = self._context.feature_names
        if names is None or (isinstance(names, tuple) and names == own):
            return own
        names = column_names(names, "names")
        if missing := sorted(set(names) - set(own), key=str):
            raise InputError(
                f"this view lacks {counted(len(missing), 'feature')}: {listed(missing)}.",
                found=f"its features are {listed(own)}." if own else "it has no features.",
                fix="load it with the same columns, features= and exclude=.",
            )
        return tuple(names)

    def _group_count(self) -> int | None:
        groups = self._context.groups
        return None if groups is None else int(np.count_nonzero(np.bincount(groups.codes_at(self._rows))))

    def _refuse_held_out(self, action: str) -> None:
        if self.role() in HELD_OUT:
            raise RoleError(
                f"{self.role()} rows cannot be {action}.",
                found=f"the view is {quoted(self._context.name)}." if self._context.name else None,
                fix="use the train part, or train_and_validation() for the refit before the final test.",
            )

    def _required_labels(self) -> Annotation:
        if self._context.labels is None:
            raise InputError("this view has no label.", fix="name a column with label= when loading.")
        return self._context.labels

    def _require_one_each(self, count: int, what: str) -> None:
        if count != len(self) or count == 0:
            raise InputError(
                f"expected one {what} for each of {counted(len(self), 'row')}, and got {count:,}."
            )

    def _checked_positions(self, positions_or_mask: Any) -> np.ndarray:
        if isinstance(positions_or_mask, slice):
            return np.arange(len(self))[positions_or_mask]
        try:
            given = np.asarray(positions_or_mask)
        except ValueError:  # ragged
            given = np.asarray(positions_or_mask, object)
        if given.ndim != 1 or (given.dtype.kind not in "biu" and given.size):
            raise InputError(
                "select takes a vector of integer positions, or a boolean mask.",
                found=f"values of type {given.dtype} and shape {given.shape}.",
            )
        if given.dtype.kind == "b":
            self._require_one_each(len(given), "mask entry")
            check_index(positions_or_mask, "the mask", self._context.origin.loaded, self._rows)
            return np.flatnonzero(given)
        outside = given[(given < 0) | (given >= len(self))]
        if len(outside):
            raise InputError(
                f"positions must be from 0 to {len(self) - 1:,}, unlike {listed(outside[:6].tolist())}."
            )
        ordered = np.sort(given)
        repeated = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
        if len(repeated):
            raise InputError(
                f"a view cannot repeat a row, and positions {listed(repeated[:6].tolist())} are repeated."
            )
        return given.astype(np.int64, copy=False)


def require_view(value: object, what: str) -> Dataset:
    if not isinstance(value, Dataset):
        raise InputError(
            f"{what} must be a Dataset, not {type(value).__name__}.",
            fix="pass a view from load() or a part such as parts.train(); arrays carry no row identity.",
        )
    return value


def _numeric(dtype: DTypeLike) -> np.dtype:
    try:
        if dtype is not None and (wanted := np.dtype(dtype)).kind in "fiu":
            return wanted
    except TypeError:
        pass
    raise InputError(f"dtype must be a float or integer type, not {quoted(dtype)}.")


def _converted(values: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    wanted = _numeric(dtype)
    if wanted.kind == "f":
        return values.astype(wanted, copy=False)
    with np.errstate(invalid="ignore"):
        converted = values.astype(wanted)
    if not np.array_equal(converted, values):
        raise InputError(
            f"the features do not fit {wanted}: some are missing, fractional or out of its range."
        )
    return converted
