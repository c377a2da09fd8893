"""The checks of given views that are not about leaks: their rows, roles, columns and classes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from aner_db.audits.lines import FAILED, NOT_CHECKED, OK, Check, PartSize
from aner_db.data.view import View
from aner_db.errors import counted, listed
from aner_db.records.keys import first_of_kind
from aner_db.store.overlap import Comparer

HELD_OUT_LAST = ("train", "unassigned", "validation", "test")


def outcome(count: int, samples: list[Any], failure: str, blind: bool, excuse: str, success: str) -> Check:
    if count:
        return Check(FAILED, count, samples[:10], f"{failure}: {listed(samples, 3)}")
    return Check(NOT_CHECKED, note=excuse) if blind else Check(OK, note=success)


def coverage(comparer: Comparer, views: Mapping[str, View]) -> Check:
    if len({view.source_sha256() for view in views.values()}) > 1:
        return Check(NOT_CHECKED, note="the parts come from different sources")
    repeated, samples, unused = comparer.coverage([view.row_set for view in views.values()])
    return outcome(
        repeated,
        samples,
        "row IDs in several parts",
        unused > 0,
        f"{counted(unused, 'row')} of the source in no part; it is not known which were eligible",
        "each row of the source is in exactly one part",
    )


def roles(views: Mapping[str, View]) -> Check:
    misused = [
        f"{view.role()} as {role}"
        for role, view in views.items()
        if role in HELD_OUT_LAST and view.role() not in (role, "unassigned")
    ]
    return outcome(
        len(misused), misused, "views given in another role", False, "", "no view is given in another role"
    )


def schema(views: Mapping[str, View]) -> Check:
    train = next(iter(views.values())).context
    origins = [view.context.origin for view in views.values() if view.source_sha256() != train.origin.sha256]
    if not origins:
        return Check(OK, note="the parts come from one source")
    needed = train.columns.features or [
        n for n in train.origin.source.column_names if n not in train.columns.set_aside()
    ]
    return columns_check(needed, (origin.source.column_names for origin in origins))


def columns_check(needed: Sequence[str], tables: Iterable[Sequence[str]]) -> Check:
    common = set(in_all(needed, tables))
    missing = [name for name in needed if name not in common]
    failure = "columns of train that another part lacks"
    return outcome(len(missing), missing, failure, False, "", "every part has train's columns")


def in_all(names: Iterable[str], tables: Iterable[Sequence[str]]) -> list[str]:
    """Those of the names, in order, that are a column of each table, in any letter case."""
    everywhere = set.intersection(*({name.casefold() for name in columns} for columns in tables))
    return [name for name in names if name.casefold() in everywhere]


def class_counts(view: View) -> np.ndarray:
    """The rows of each of the view's classes, or labels. Empty if it has none."""
    labels, sets = view.context.labels, view.context.label_sets
    if sets:
        of_sets = np.bincount(sets.annotation.codes_at(view.rows), minlength=len(sets.starts) - 1)
        counts = np.bincount(sets.members, of_sets.repeat(np.diff(sets.starts)), len(sets.classes))
        return counts.astype(np.int64)
    return np.bincount(view.labels(), minlength=len(labels.texts)) if labels else np.empty(0, np.int64)


def _class_sizes(view: View) -> dict[str, int]:
    sets = view.context.label_sets
    classes = sets.classes if sets else view.context.labels
    texts = classes.texts.to_pylist() if classes else []
    return {text: count for text, count in zip(texts, class_counts(view).tolist(), strict=True) if count}


def classes(comparer: Comparer, views: Mapping[str, View]) -> Check:
    are_sets = any(view.context.label_sets for view in views.values())
    labelled = {
        role: (view.row_set, labels)
        for role, view in views.items()
        if (labels := first_of_kind(view.context.classes(), "label_sets" if are_sets else "label"))
    }
    if len(labelled) < len(views):
        return Check(NOT_CHECKED, note="no label was given (label=, --label)")
    count, absent = comparer.absent_classes(labelled, are_sets=are_sets)
    if count:  # worth knowing, but no leak, and nobody asked for stratification
        return Check(NOT_CHECKED, count, absent, f"allowed, but not in every part: {listed(absent, 3)}")
    return Check(OK, note="every class is in every part")


def size(role: str, view: View, total: int) -> PartSize:
    return PartSize(
        role,
        len(view),
        None,
        len(view) / total,
        view.group_count(),
        view.fingerprint(),
        view.source_sha256(),
        _class_sizes(view),
        view.period(),
    )
