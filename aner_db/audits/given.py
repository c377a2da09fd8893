"""Compares any views, from one source or several, with the registry's own SQL on a scratch database."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, permutations
from typing import Any

import numpy as np

from aner_db.arguments import column_names, flag
from aner_db.audits.result import CHECK_NAMES, FAILED, NOT_CHECKED, OK, Audit, Check, PartSize, Shared
from aner_db.audits.stored import union
from aner_db.data.context import keys_at
from aner_db.data.view import View
from aner_db.errors import InputError, LeakageError, counted, listed, quoted
from aner_db.sources import row_digests
from aner_db.store import overlap
from aner_db.store.database import scratch
from aner_db.store.datasets import Writer
from aner_db.store.overlap import Pair, Touched
from aner_db.store.session import Session

NamePair = tuple[str, str]


def require_disjoint(given: Sequence[View]) -> None:
    views = {
        f"view {number} ({quoted(view.context.name) if view.context.name else view.role()})": view
        for number, view in enumerate(given, start=1)
        if len(view)
    }
    with scratch() as session:
        ids = _stage(session, views)
        pairs = {(first, second): (ids[first], ids[second]) for first, second in combinations(views, 2)}
        touched = overlap.touched(session, pairs.values())
        for (first, second), pair in pairs.items():
            if pair in touched:
                amount, culprits = overlap.describe(session, pair[1], touched[pair])
                raise LeakageError(
                    f"{second} shares {amount} with {first}.",
                    found=culprits,
                    fix="take all parts from one split of the grouped data.",
                )
        _warn_of_blind_spots(session, views, ids)


def check(views: Mapping[str, View], duplicates: bool | Sequence[str]) -> Audit:
    """`views` are named by their roles, train first."""
    if len(views) < 2:
        raise InputError("check needs a validation or a test view to compare with train.")
    columns = _duplicate_columns(views, duplicates)
    with scratch() as session:
        ids = _stage(session, views)
        _warn_of_blind_spots(session, views, ids)
        found = overlap.touched(session, [(ids[a], ids[b]) for a, b in permutations(views, 2)])
        touched = {(a, b): found.get((ids[a], ids[b]), Touched()) for a, b in permutations(views, 2)}
        twins = _duplicate_rows(session, views, columns) if columns else {}
        shared = {
            (a, b): Shared(
                len(rows.same_rows()),
                overlap.keys_of_rows(session, ids[b], "group", rows.by_group)[0],
                len(twins.get((a, b), ())),
                union([*rows, twins.get((a, b), union([]))]),
                _unchecked(views[a], views[b], bool(columns)),
            )
            for (a, b), rows in touched.items()
        }
        checks = {
            "coverage": _coverage(views),
            "distinct_roles": _roles(views),
            "schema": _schema(views),
            "classes": _classes(views),
            "shared_rows": _shared_rows(views, touched, shared),
            "shared_groups": _shared_groups(session, views, ids, touched, shared),
            "duplicates": _duplicates(views, twins, columns),
            "fingerprints": Check(NOT_CHECKED, note="nothing is stored to compare them with"),
        }
    total = sum(map(len, views.values()))
    parts = [_size(role, view, total) for role, view in views.items()]
    ordered = {name: checks[name] for name in CHECK_NAMES}
    return Audit("the given parts", ordered, parts, {"stored": False}, _Answers(shared))


class _Answers(dict[NamePair, Shared]):
    def __call__(self, a: str, b: str) -> Shared:
        return self[a, b]


def _stage(session: Session, views: Mapping[str, View]) -> dict[str, int]:
    ids = dict(
        zip(views, Writer(session).datasets([view.seen().rows for view in views.values()]), strict=True)
    )
    names = _names_of_pairs(ids)
    overlap.require_comparable(session, names, names.__getitem__)
    return ids


def _names_of_pairs(ids: Mapping[str, int]) -> dict[Pair, NamePair]:
    return {(ids[a], ids[b]): (a, b) for a, b in combinations(ids, 2)}


def _warn_of_blind_spots(session: Session, views: Mapping[str, View], ids: Mapping[str, int]) -> None:
    names = _names_of_pairs(ids)
    overlap.warn_of_blind_spots(
        session,
        names,
        names.__getitem__,
        lambda pair: all(views[n].context.role_declared for n in names[pair]),
    )


def _unchecked(a: View, b: View, duplicates: bool) -> tuple[str, ...]:
    same_source = a.source_sha256() == b.source_sha256()
    keys_compare = same_source or a.context.namespace == b.context.namespace
    possible = {
        "rows": same_source or (keys_compare and a.context.ids is not None),
        "groups": keys_compare and a.context.groups is not None,
        "duplicates": duplicates,
    }
    return tuple(name for name, checked in possible.items() if not checked)


def _last_seen(views: Mapping[str, View], rows: Mapping[NamePair, np.ndarray]) -> dict[str, np.ndarray]:
    """Each part's rows that an earlier part touches and no later one does, so each culprit counts once."""
    roles = list(views)
    return {
        role: np.setdiff1d(
            union(rows[other, role] for other in roles[:place]),
            union(rows[other, role] for other in roles[place + 1 :]),
            assume_unique=True,
        )
        for place, role in enumerate(roles)
    }


def _outcome(count: int, samples: list[Any], failure: str, blind: bool, excuse: str, success: str) -> Check:
    if count:
        return Check(FAILED, count, samples[:10], f"{failure}: {listed(samples, 3)}")
    return Check(NOT_CHECKED, note=excuse) if blind else Check(OK, note=success)


def _shared_rows(
    views: Mapping[str, View], touched: Mapping[NamePair, Touched], shared: Mapping[NamePair, Shared]
) -> Check:
    culprits = _last_seen(views, {pair: rows.same_rows() for pair, rows in touched.items()})
    by_id = any(len(rows.by_id) for rows in touched.values())
    samples = []
    for role, rows in culprits.items():
        keys = keys_at(views[role].context.ids, rows[:10]) if by_id else None
        samples += (rows[:10] if keys is None else keys).tolist()
    return _outcome(
        sum(map(len, culprits.values())),
        samples,
        f"{'ids' if by_id else 'row IDs'} in several parts",
        any("rows" in found.unchecked for found in shared.values()),
        "rows of different sources can be told apart only by ids in one namespace (id=, --id)",
        "no row or id is in two parts",
    )


def _shared_groups(
    session: Session,
    views: Mapping[str, View],
    ids: Mapping[str, int],
    touched: Mapping[NamePair, Touched],
    shared: Mapping[NamePair, Shared],
) -> Check:
    culprits = _last_seen(views, {pair: rows.by_group for pair, rows in touched.items()})
    found = [overlap.keys_of_rows(session, ids[role], "group", rows) for role, rows in culprits.items()]
    return _outcome(
        sum(count for count, _ in found),
        [key for _, keys in found for key in keys],
        "groups in several parts",
        any("groups" in pair.unchecked for pair in shared.values()),
        "the sources are in different namespaces"
        if views["train"].context.groups
        else "no groups were given (groups=, --groups), and they are never guessed",
        "no group is in two parts",
    )


def _duplicate_columns(views: Mapping[str, View], duplicates: Any) -> list[list[str]]:
    """The columns to compare, as each view's source spells them. Empty if duplicates were not asked for."""
    sources = [view.context.origin for view in views.values()]
    if isinstance(duplicates, Iterable):
        names = list(column_names(duplicates, "duplicates"))
    elif flag(duplicates, "duplicates"):
        set_aside = {name.casefold() for view in views.values() for name in view.context.columns.set_aside()}
        everywhere = set.intersection(*({name.casefold() for name in s.source.column_names} for s in sources))
        names = [name for name in sources[0].source.column_names if name.casefold() in everywhere - set_aside]
    else:
        return []
    if not names:
        raise InputError(
            "there is no column to look for duplicates in.",
            found="apart from the label, target, keys and excluded columns, the parts share none.",
            fix="list the columns in duplicates=[...].",
        )
    return [[origin.source.resolve(name) for name in names] for origin in sources]


def _duplicate_rows(
    session: Session, views: Mapping[str, View], columns: list[list[str]]
) -> dict[NamePair, np.ndarray]:
    roles, parts = list(views), list(views.values())
    digests = np.concatenate(
        [
            row_digests(view.context.origin.source, names, view.rows)
            for view, names in zip(parts, columns, strict=True)
        ]
    )
    with session.staged(
        "digests",
        part=np.arange(len(parts), dtype=np.int8).repeat([len(view) for view in parts]),
        row_id=np.concatenate([view.rows for view in parts]),
        high=digests[:, 0],
        low=digests[:, 1],
    ):
        found = session.arrays("duplicate_rows")
    return {
        (roles[a], roles[b]): found["row_id"][(found["a"] == a) & (found["b"] == b)]
        for a, b in permutations(range(len(roles)), 2)
    }


def _duplicates(
    views: Mapping[str, View], twins: Mapping[NamePair, np.ndarray], columns: list[list[str]]
) -> Check:
    if not columns:
        return Check(NOT_CHECKED, note="not asked for (duplicates=True, --duplicates)")
    roles = list(views)
    later = {role: union(twins[other, role] for other in roles[:place]) for place, role in enumerate(roles)}
    samples = [row for rows in later.values() for row in rows[:10].tolist()]
    where = " and ".join(role for role, rows in later.items() if len(rows))
    compared = f"in {counted(len(columns[0]), 'column')} ({listed(columns[0], 3)})"
    failure = f"row IDs of {where} that equal a row of an earlier part {compared}"
    return _outcome(
        sum(map(len, later.values())), samples, failure, False, "", f"no two parts have rows equal {compared}"
    )


def _coverage(views: Mapping[str, View]) -> Check:
    parts = list(views.values())
    if len({view.source_sha256() for view in parts}) > 1:
        return Check(NOT_CHECKED, note="the parts come from different sources")
    times = np.bincount(
        np.concatenate([view.rows for view in parts]), minlength=parts[0].context.origin.row_count
    )
    repeated, unused = np.flatnonzero(times > 1), int((times == 0).sum())
    return _outcome(
        len(repeated),
        repeated[:10].tolist(),
        "row IDs in several parts",
        unused > 0,
        f"{counted(unused, 'row')} of the source in no part; it is not known which were eligible",
        "each row of the source is in exactly one part",
    )


def _roles(views: Mapping[str, View]) -> Check:
    misused = [
        f"{view.role()} as {role}" for role, view in views.items() if view.role() not in (role, "unassigned")
    ]
    return _outcome(
        len(misused), misused, "views given in another role", False, "", "no view is given in another role"
    )


def _schema(views: Mapping[str, View]) -> Check:
    train = views["train"].context
    origins = [view.context.origin for view in views.values() if view.source_sha256() != train.origin.sha256]
    if not origins:
        return Check(OK, note="the parts come from one source")
    needed = train.columns.features or [
        n for n in train.origin.source.column_names if n not in train.columns.set_aside()
    ]
    everywhere = set.intersection(
        *({name.casefold() for name in origin.source.column_names} for origin in origins)
    )
    missing = [name for name in needed if name.casefold() not in everywhere]
    return _outcome(
        len(missing),
        missing,
        "columns of train that another part lacks",
        False,
        "",
        "every part has train's columns",
    )


def _class_sizes(view: View) -> dict[str, int]:
    labels = view.context.labels
    if labels is None:
        return {}
    counts = np.bincount(view.labels(), minlength=len(labels.texts)).tolist()
    return {text: count for text, count in zip(labels.texts.to_pylist(), counts, strict=True) if count}


def _classes(views: Mapping[str, View]) -> Check:
    if any(view.context.labels is None for view in views.values()):
        return Check(NOT_CHECKED, note="no label was given (label=, --label)")
    present = [
        dict.fromkeys(view.classes()[np.bincount(view.labels()).nonzero()].tolist())
        for view in views.values()
    ]
    absent = [
        label for label in {k: None for part in present for k in part} if not all(label in p for p in present)
    ]
    if absent:  # worth knowing, but no leak, and nobody asked for stratification
        return Check(
            NOT_CHECKED, len(absent), absent[:10], f"allowed, but not in every part: {listed(absent, 3)}"
        )
    return Check(OK, note="every class is in every part")


def _size(role: str, view: View, total: int) -> PartSize:
    return PartSize(
        role,
        len(view),
        None,
        len(view) / total,
        view.group_count(),
        view.fingerprint(),
        view.source_sha256(),
        _class_sizes(view),
    )
