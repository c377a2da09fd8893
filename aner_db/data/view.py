"""View: a source, a sequence of its row IDs, and a role."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, DTypeLike

from aner_db.arguments import column_names, known_name
from aner_db.data.context import Context, as_keys, keys_at
from aner_db.data.keys import distinctly_named, read_column_key, read_groups
from aner_db.data.per_row import checked_positions
from aner_db.data.schedule import batch_order
from aner_db.errors import InputError, RoleError, collecting_doubts, counted, listed, printable, quoted
from aner_db.facade import inner_of
from aner_db.records.keys import (
    COUNTS,
    DUPLICATES,
    Annotation,
    KeyedSet,
    NamedAnnotation,
    Rule,
    first_of_kind,
    shared_names,
)
from aner_db.records.plans import HELD_OUT
from aner_db.records.rows import RowSet
from aner_db.records.times import as_values, spell
from aner_db.records.uses import SeenRows
from aner_db.sources.numeric import converted

_UNSPLIT = dict.fromkeys(
    ("split", "seed", "fractions", "fold", "fold_count", "stratify", "group_aware", "algorithm", "parent")
)


class View:
    """The inside of a Dataset. `rows` are row IDs in the view's order, and nothing may change them."""

    __slots__ = ("_row_set", "context", "rows")

    def __init__(self, context: Context, rows: np.ndarray, row_set: RowSet | None = None) -> None:
        self.context = context
        self.rows = rows
        self._row_set = row_set

    def __len__(self) -> int:
        return len(self.rows)

    def row_ids(self) -> np.ndarray:
        # Unlike an array with its flag cleared, one over a read-only buffer cannot be made writable again.
        return np.frombuffer(self.rows.data.toreadonly(), np.int64)

    def role(self) -> str:
        return self.context.role

    def source_sha256(self) -> str:
        return self.context.origin.sha256

    def fingerprint(self) -> str:
        return self.row_set.fingerprint

    def provenance(self) -> dict[str, Any]:
        groups = self.context.groups
        return {
            "source_sha256": self.source_sha256(),
            "fingerprint": self.fingerprint(),
            "group_fingerprint": groups and groups.content_fingerprint,
            "role": self.role(),
            "rows": len(self),
            **_UNSPLIT,
            **copy.deepcopy(self.context.lineage),
        }

    def feature_names(self) -> list[str]:
        return list(self.context.feature_names)

    def features(self, dtype: DTypeLike = "float64", *, names: Sequence[str] | None = None) -> np.ndarray:
        origin = self.context.origin
        chosen = self._chosen_features(names)
        origin.limits.require("tensor_elements", len(self.rows) * len(chosen), "the array of features")
        values = origin.source.take(chosen, self.rows)
        return converted(values, dtype)

    def to_arrow(self) -> pa.Table:
        return self.context.origin.source.table(self.rows)

    def classes(self) -> np.ndarray:
        if sets := self.context.label_sets:
            return sets.classes.values()
        return as_keys(self._required_labels()).values(np.arange(len(self._required_labels().texts)))

    def labels(self) -> np.ndarray:
        return self._required_labels().codes_at(self.rows).astype(np.int64)

    def one_hot(self) -> np.ndarray:
        shape = len(self), len(self._required_labels().texts)
        self.context.origin.limits.require("tensor_elements", shape[0] * shape[1], "the one-hot array")
        encoded = np.zeros(shape)
        encoded[np.arange(len(self)), self.labels()] = 1.0
        return encoded

    def label_matrix(self) -> np.ndarray:
        sets, limits = self.context.label_sets, self.context.origin.limits
        count = len(sets.classes if sets else self._required_labels().texts)
        limits.require("tensor_elements", len(self) * count, "the matrix of labels")
        return sets.matrix(self.rows) if sets else (self.labels()[:, None] == np.arange(count)).view(np.uint8)

    def targets(self) -> np.ndarray:
        target = self.context.columns.target
        if target is None:
            raise InputError("this view has no target.", fix="name a column with target= when loading.")
        return self.context.origin.source.take((target,), self.rows)[:, 0].astype(np.float64)

    def group_names(self) -> list[str]:
        return [key.name for key in self.context.keys_of_groups]

    def groups(self, name: str | None = None) -> np.ndarray | None:
        keys = {key.name: key.annotation for key in self.context.keys_of_groups}
        if name is not None:
            return keys_at(keys[known_name(name, list(keys), "groups()", "key of groups")], self.rows)
        if sum(key.kind == "group" for key in self.context.keys_of_groups) > 1:
            raise InputError(
                f"this view has {len(keys)} keys of groups: {listed(keys, 10)}.",
                fix=f"name one, as in groups({quoted(next(iter(keys)))}).",
            )
        return keys_at(next(iter(keys.values()), None), self.rows)

    def ids(self) -> np.ndarray | None:
        return keys_at(self.context.ids, self.rows)

    def times(self, end: bool = False) -> np.ndarray | None:
        times = first_of_kind(self.context.times, "time_end" if end else "time")
        return None if times is None else as_values(times.numbers_at(self.rows), times.unit)

    def period(self) -> tuple[str, str] | None:
        if (times := first_of_kind(self.context.times, "time")) is None:
            return None
        ticks = times.numbers_at(self.rows)
        return spell(int(ticks.min()), times.unit), spell(int(ticks.max()), times.unit)

    def weights(self) -> np.ndarray | None:
        weights = self.context.weights
        return None if weights is None else weights.annotation.numbers_at(self.rows)

    def with_groups(self, given: Any, missing_groups: str | None = None) -> View:
        context = self.context
        missing_groups = context.columns.missing_groups if missing_groups is None else missing_groups
        with collecting_doubts() as raised:
            grouping = read_groups(
                context.origin,
                given,
                self.row_set,
                self.rows,
                missing_groups=missing_groups,
                are_counts=COUNTS in context.terms,
            )
        keys = distinctly_named(
            [*grouping.keys, *(k for k in context.keys_of_groups if k.kind == DUPLICATES)]
        )
        # Leave to share one key must not pass to another that takes its name.
        now = {(key.name, key.annotation.fingerprint) for key in keys} if context.terms else set()
        gone = {
            key.name
            for key in context.keys_of_groups
            if now and (key.name, key.annotation.fingerprint) not in now
        }
        return self.changed(
            keys_of_groups=keys,
            columns=context.columns.with_groups(grouping),
            doubts=(*(doubt for doubt in context.doubts if doubt.check != "shared_groups"), *raised),
            terms=tuple(term for term in context.terms if term.rule != "may_share" or term.about not in gone),
        )

    def key_or_column(self, name: object, what: str) -> NamedAnnotation:
        """The key of groups that has this name or was read from this column, or else a column read as one."""
        if not isinstance(name, str):
            raise InputError(f"{what} must be the name of a key or a column, not {quoted(name, 60)}.")
        keys, origin = {key.name: key for key in self.context.keys_of_groups}, self.context.origin
        column = name if name in keys else origin.source.resolve_path(name)
        request = self.context.columns.groups
        own_columns = {parts: key for key, parts in request.items()} if isinstance(request, Mapping) else {}
        if (known := column if column in keys else own_columns.get((column,))) in keys:
            return keys[known]
        return NamedAnnotation("group", column, read_column_key(origin.source, column, self.row_set))

    def sharing(self, names: Sequence[str]) -> View:
        """A view that may also share these keys, or the time."""
        terms = self.context.terms
        more = [Rule("may_share", name) for name in names if name not in shared_names(terms)]
        return self.changed(terms=(*terms, *more)) if more else self

    def select(self, positions_or_mask: ArrayLike) -> View:
        positions = checked_positions(positions_or_mask, self.context.origin.loaded, self.rows)
        return View(self.subset_context(), self.rows[positions])

    def positions(self, subview: View) -> np.ndarray:
        if subview.source_sha256() != self.source_sha256():
            raise InputError("the two views come from different sources, so they have no rows in common.")
        places = np.full(self.context.origin.row_count, -1, np.int64)
        places[self.rows] = np.arange(len(self))
        found = places[subview.rows]
        if (found < 0).any():
            outside = subview.rows[found < 0]
            raise InputError(
                f"this view lacks {counted(len(outside), 'row')} of the subview.",
                found=f"row IDs {listed(outside[:6].tolist())}.",
            )
        return found

    def require_training(self) -> None:
        self.refuse_held_out("trained on")

    def batch_order(self, size: int, seed: int | None, shuffle: bool) -> tuple[int, np.ndarray]:
        """The checked batch size, and the row IDs in the order of the epoch."""
        size, order = batch_order(len(self), size, seed, shuffle)
        context = self.context
        widths = [len(context.labels.texts) if context.labels else 0]
        if context.origin.loaded:  # a reopened split gives batches of row IDs and labels without its data
            widths.append(context.feature_count())
        context.origin.limits.require("tensor_elements", min(size, len(self)) * max(widths), "one batch")
        return size, self.rows if order is None else self.rows.take(order)

    def __repr__(self) -> str:
        context = self.context
        facts = [f"{len(self):,} of {counted(context.origin.row_count, 'row')}"]
        if len(context.keys_of_groups) > 1 or context.searches:
            facts.append(f"keys {listed(self.group_names())}")
        elif (groups := self.group_count()) is not None:
            facts.append(counted(groups, "group"))
        if len(self) and (period := self.period()):
            facts.append(" to ".join(period))
        if context.label_sets:
            facts.append(counted(len(context.label_sets.classes), "label"))
        if context.labels:
            facts.append(counted(len(context.labels.texts), "class"))
        name = printable(context.name or context.role)
        return f"<Dataset {name}: {', '.join(facts)}, fingerprint {self.fingerprint()[:8]}>"

    @property
    def row_set(self) -> RowSet:
        if self._row_set is None:
            origin = self.context.origin
            self._row_set = RowSet.of_rows(origin.sha256, origin.row_count, self.rows)
        return self._row_set

    def order_fingerprint(self) -> str:
        """Unlike `fingerprint()`, it changes with the order, which positions and shuffles depend on."""
        digest = hashlib.sha256(bytes.fromhex(self.source_sha256()))
        digest.update(np.ascontiguousarray(self.rows, "<i8").data)
        return digest.hexdigest()

    def keyed_set(self) -> KeyedSet:
        if len(self) == 0:
            raise InputError("this view has no rows.")
        context = self.context
        ids = (NamedAnnotation("id", "id", context.ids),) if context.ids else ()
        return KeyedSet(
            self.row_set, (*context.keys_of_groups, *ids, *context.times), context.namespace, context.terms
        )

    def seen(self) -> SeenRows:
        context = self.context
        doubts = tuple(
            doubt for doubt in context.doubts if doubt.check in ("shared_rows", "shared_groups", "time_order")
        )
        return SeenRows(
            self.keyed_set(),
            context.role,
            context.role_declared,
            context.name,
            context.load_record(),
            doubts,
            context.searches,
            context.columns.of_keys(),
        )

    def changed(self, row_set: RowSet | None = None, **changes: Any) -> View:
        """A view with another context, of the same rows or of `row_set` in source order."""
        context = replace(self.context, **changes)
        if row_set is None:
            return View(context, self.rows, self._row_set)
        return View(context, row_set.row_ids(), row_set)

    def subset_context(self) -> Context:
        name = self.context.name
        return (
            self.context
            if name is None or name.endswith(" (subset)")
            else replace(self.context, name=name + " (subset)")
        )

    def feature_blocks(self, block_rows: int, names: Sequence[str] | None = None) -> Iterator[np.ndarray]:
        return self.context.origin.source.blocks(self._chosen_features(names), self.rows, block_rows)

    def _chosen_features(self, names: Sequence[str] | None) -> tuple[str, ...]:
        own = self.context.feature_names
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

    def group_count(self) -> int | None:
        groups = self.context.groups
        return (
            None if groups is None else int(np.count_nonzero(np.bincount(groups.codes_at(self.rows) + 1)[1:]))
        )

    def refuse_held_out(self, action: str) -> None:
        if self.role() in HELD_OUT:
            raise RoleError(
                f"{self.role()} rows cannot be {action}.",
                found=f"the view is {quoted(self.context.name)}." if self.context.name else None,
                fix="use the train part, or train_and_validation() for the refit before the final test.",
            )

    def _required_labels(self) -> Annotation:
        if self.context.label_sets:
            raise InputError(
                "this view has several labels for each row.", fix="read them with label_matrix()."
            )
        if self.context.labels is None:
            raise InputError("this view has no label.", fix="name a column with label= when loading.")
        return self.context.labels


def view_of(value: object, what: str) -> View:
    """The view inside a caller's Dataset."""
    view = inner_of(value, View)
    if view is None:
        raise InputError(
            f"{what} must be a Dataset, not {type(value).__name__}.",
            fix="pass a view from load() or a part such as parts.train(); arrays carry no row identity.",
        )
    return view
