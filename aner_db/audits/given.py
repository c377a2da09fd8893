"""Compares any views, from one source or several, with the registry's own SQL on a scratch database."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, permutations
from typing import Any

import numpy as np

from aner_db.audits import given_parts
from aner_db.audits.duplicates import Comparison, alike_rows, as_check, comparison_of, search_parts
from aner_db.audits.given_parts import HELD_OUT_LAST, outcome
from aner_db.audits.lines import FAILED, NOT_CHECKED, Check, Shared
from aner_db.audits.result import Audit
from aner_db.audits.stored import with_doubts
from aner_db.audits.terms import as_facts, time_check, weigh_keys
from aner_db.data.context import keys_at
from aner_db.data.folders import told_apart
from aner_db.data.may_share import checked_names
from aner_db.data.view import View
from aner_db.errors import Doubt, InputError, LeakageError, LimitError, collecting_doubts, quoted
from aner_db.records.keys import DUPLICATES, first_of_kind, shared_names
from aner_db.records.rows import count_once, union
from aner_db.records.searches import Search
from aner_db.selection.parts import MOST_FOLDS
from aner_db.store.overlap import (
    Comparer,
    FoundDoubt,
    Names,
    TimeOrder,
    Touched,
    comparing,
    time_reports,
)
from aner_db.store.purposes import Pair

NamePair = tuple[str, str]

_GIVEN = ("parts", "given")


def require_disjoint(given: Sequence[View]) -> None:
    views = {
        f"view {number} ({quoted(view.context.name) if view.context.name else view.role()})": view
        for number, view in enumerate(given, start=1)
        if len(view)
    }
    if any(view.context.terms for view in views.values()):  # of two, the one further held out decides
        views = dict(sorted(views.items(), key=lambda item: HELD_OUT_LAST.index(item[1].role())))
    views = told_apart(views)
    with comparing() as comparer:
        ids = _stage(comparer, views)
        names = _names_of_pairs(ids)
        touched = comparer.touched(names)
        for first, second in combinations(views, 2):
            if shared := touched[ids[first], ids[second]]:
                amount, culprits = comparer.describe(ids[second], shared)
                raise LeakageError(
                    f"{second} shares {amount} with {first}.",
                    found=culprits,
                    fix="take all parts from one split of the grouped data.",
                )
        comparer.warn_of_blind_spots(names, _vouched_for(views, names))


def check(
    views: Mapping[str, View],
    duplicates: object,
    may_share: object = (),
    *,
    are_folds: bool = False,
) -> Audit:
    """`views` are named by their roles, train first; or they are folds, each held out from all the others."""
    if len(views) < 2:
        raise InputError("check needs a validation or a test view to compare with train.")
    comparison = comparison_of(duplicates, views.values())
    shared_too = checked_names(may_share, list(views.values()))
    views = {role: view.sharing(shared_too) for role, view in told_apart(views).items()}
    with comparing() as comparer:
        ids = _stage(comparer, views)
        names = _names_of_pairs(ids)
        doubts = _doubts(comparer, views, names)
        backwards = [pair[::-1] for pair in names]
        found = comparer.touched([*names, *backwards], held_out_first=backwards)
        touched = {(a, b): found[ids[a], ids[b]] for a, b in permutations(views, 2)}
        keys = [] if _are_plain(views) else comparer.key_reports(names)
        in_turn = {**names, **({pair: names[pair[::-1]][::-1] for pair in backwards} if are_folds else {})}
        orders = comparer.time_orders(in_turn) if any(view.context.times for view in views.values()) else {}
        early = {in_turn[pair]: order for pair, order in orders.items() if order.rule == "time_order"}
        too_early = {pair: order.rows for pair, order in early.items()}
        shared = {
            (a, b): Shared(
                len(rows.same_rows()),
                _count_groups(views[b], {**rows.by_key, **rows.allowed}),
                0,
                union([rows.rows(), too_early.get((a, b), union([]))]),
                _unchecked(views[a], views[b], comparison is not None),
            )
            for (a, b), rows in touched.items()
        }
        checks = {
            "coverage": given_parts.coverage(comparer, views),
            "distinct_roles": given_parts.roles(views),
            "schema": given_parts.schema(views),
            "classes": given_parts.classes(comparer, views),
            "shared_rows": _shared_rows(views, touched, shared),
            "shared_groups": weigh_keys(_shared_groups(comparer, views, ids, touched, shared), keys),
            **({"time_order": _time_order(early, orders)} if orders else {}),
            "duplicates": Check(
                NOT_CHECKED, note="not asked for (duplicates=, --duplicates, --similar-text, ...)"
            ),
            "fingerprints": Check(NOT_CHECKED, note="nothing is stored to compare them with"),
        }
    total = sum(map(len, views.values()))
    parts = [given_parts.size(role, view, total) for role, view in views.items()]
    listed_doubts = list(dict.fromkeys(line.doubt for line in doubts))
    answers = _Answers(views, shared, comparison)
    if comparison:
        search = search_parts(views, comparison, are_folds=are_folds)
        checks["duplicates"] = as_check(search)
        listed_doubts += [Doubt("duplicates", search.gap + ".")] if search.gap else []
        answers.learn(search, are_folds)
    return Audit(
        "the given parts",
        with_doubts(checks, doubts),
        parts,
        {
            "stored": False,
            **({"fold_count": len(views)} if are_folds else {}),
            **as_facts(((_GIVEN, key) for key in keys), ((_GIVEN, time) for time in time_reports(orders))),
        },
        answers,
        listed_doubts,
    )


def check_folds(view: View, column: Any, duplicates: object, may_share: object) -> Audit:
    from aner_db.splits.adoption import read_folds

    marks, folds = read_folds(view, column)
    if len(marks.values) > MOST_FOLDS:
        raise LimitError(
            f"check_folds compares at most {MOST_FOLDS} folds with one another, not {len(marks.values):,}.",
            fix="store them with adopt_folds(), which refuses any that leak.",
        )
    views = {f"fold {value}": marks.view.select(folds == fold) for fold, value in enumerate(marks.values)}
    return check(views, duplicates, may_share, are_folds=True)


def add_doubts(audit: Audit, doubts: Sequence[Doubt]) -> Audit:
    """The audit, weighed by doubts that only its caller knows of."""
    doubts = [doubt for doubt in doubts if doubt.check is None or doubt.check in audit.checks]
    checks = with_doubts(audit.checks, [FoundDoubt(None, doubt, 0, []) for doubt in doubts])
    return replace(audit, checks=checks, doubts=(*audit.doubts, *doubts))


@dataclass
class _Answers:
    """Answers `Audit.shared`. A pair that the audit's search did not cover is searched when asked for."""

    views: Mapping[str, View]
    shared: Mapping[NamePair, Shared]
    comparison: Comparison | None
    alike: dict[NamePair, np.ndarray] = field(default_factory=dict)

    def learn(self, search: Search, are_folds: bool) -> None:
        if not are_folds:
            self.alike = dict.fromkeys(combinations(self.views, 2), union([]))
            self.alike |= {(hits.seen, hits.held_out): np.array(hits.row_ids) for hits in search.hits}

    def __call__(self, a: str, b: str) -> Shared:
        if (a, b) not in self.shared:
            raise InputError('the audit of given folds compares two of them, as shared("fold 0", "fold 1").')
        if self.comparison is None:
            return self.shared[a, b]
        if (a, b) not in self.alike:
            self.alike[a, b], _ = alike_rows(self.views[b], self.views[a], self.comparison.by)
        return self.shared[a, b].with_duplicates(self.alike[a, b])


def _stage(comparer: Comparer, views: Mapping[str, View]) -> dict[str, int]:
    ids = dict(zip(views, comparer.stage([view.keyed_set() for view in views.values()]), strict=True))
    comparer.require_comparable(_names_of_pairs(ids))
    return ids


def _names_of_pairs(ids: Mapping[str, int]) -> dict[Pair, NamePair]:
    return {(ids[a], ids[b]): (a, b) for a, b in combinations(ids, 2)}


def _vouched_for(views: Mapping[str, View], names: Names) -> list[Pair]:
    return [pair for pair, both in names.items() if all(views[name].context.role_declared for name in both)]


def _doubts(comparer: Comparer, views: Mapping[str, View], names: Names) -> list[FoundDoubt]:
    """Those about the keys of each pair, and those that the views carry from their loading."""
    of_keys = comparer.doubts(names)
    with collecting_doubts() as raised:
        comparer.warn_of_blind_spots(names, _vouched_for(views, names), of_keys)
    blind = [doubt for doubt in raised if doubt.check is None]  # the others repeat `of_keys`
    carried = [doubt for view in views.values() for doubt in view.context.doubts if doubt.check]
    return [*of_keys, *(FoundDoubt(None, doubt, 0, []) for doubt in (*blind, *carried))]


def _count_groups(view: View, rows_by_key: Mapping[str, np.ndarray]) -> int:
    keys = {key.name: key.annotation for key in view.context.keys_of_groups}
    return sum(len(np.unique(keys[name].codes_at(rows))) for name, rows in rows_by_key.items())


def _are_plain(views: Mapping[str, View]) -> bool:
    """Whether all have one key of groups, or all none, with nothing more to say of it."""
    keys = [view.context.keys_of_groups for view in views.values()]
    return (
        {len(own) for own in keys} in ({0}, {1})
        and not any(key.is_partial or key.kind == DUPLICATES for own in keys for key in own)
        and not any(shared_names(view.context.terms) for view in views.values())
    )


def _time_order(binding: Mapping[NamePair, TimeOrder], orders: Mapping[Pair, TimeOrder]) -> Check:
    broken = [(pair, order) for pair, order in binding.items() if len(order.rows)]
    if not broken:
        return time_check(time_reports(orders))
    count = count_once([(later, order.rows) for (_, later), order in broken])
    (earlier, later), first = broken[0]
    return Check(
        FAILED, count, first.rows[:10].tolist(), f"{later} does not follow {earlier}: {first.detail}"
    )


def _unchecked(a: View, b: View, duplicates: bool) -> tuple[str, ...]:
    same_source = a.source_sha256() == b.source_sha256()
    keys_compare = same_source or a.context.namespace == b.context.namespace
    found = [first_of_kind(view.context.keys_of_groups, DUPLICATES) for view in (a, b)]
    possible = {
        "rows": same_source or (keys_compare and None not in (a.context.ids, b.context.ids)),
        "groups": (keys_compare and a.context.groups is not None and b.context.groups is not None)
        or (found[0] is not None and found[1] is not None and found[0].fingerprint == found[1].fingerprint),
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


def _last_seen_by(
    key: str, views: Mapping[str, View], touched: Mapping[NamePair, Touched]
) -> dict[str, np.ndarray]:
    return _last_seen(views, {pair: rows.by_key.get(key, union([])) for pair, rows in touched.items()})


def _shared_rows(
    views: Mapping[str, View], touched: Mapping[NamePair, Touched], shared: Mapping[NamePair, Shared]
) -> Check:
    culprits = _last_seen(views, {pair: rows.same_rows() for pair, rows in touched.items()})
    by_id = any(len(rows.by_id) for rows in touched.values())
    samples = []
    for role, rows in culprits.items():
        keys = keys_at(views[role].context.ids, rows[:10]) if by_id else None
        samples += (rows[:10] if keys is None else keys).tolist()
    return outcome(
        sum(map(len, culprits.values())),
        samples,
        f"{'ids' if by_id else 'row IDs'} in several parts",
        any("rows" in found.unchecked for found in shared.values()),
        "rows of different sources can be told apart only by ids in one namespace (id=, --id)",
        "no row or id is in two parts",
    )


def _shared_groups(
    comparer: Comparer,
    views: Mapping[str, View],
    ids: Mapping[str, int],
    touched: Mapping[NamePair, Touched],
    shared: Mapping[NamePair, Shared],
) -> Check:
    names = dict.fromkeys(key.name for view in views.values() for key in view.context.keys_of_groups)
    found = [
        comparer.keys_of_rows(ids[role], "group", {name: rows})
        for name in names
        for role, rows in _last_seen_by(name, views, touched).items()
    ]
    return outcome(
        sum(count for count, _ in found),
        [key for _, keys in found for key in keys],
        "groups in several parts",
        any("groups" in pair.unchecked for pair in shared.values()),
        "the sources are in different namespaces"
        if any(view.context.groups for view in views.values())
        else "no groups were given (groups=, --groups), and they are never guessed",
        "no group is in two parts",
    )
