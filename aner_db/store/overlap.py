"""Compares keyed sets with the audits' SQL, and words what it finds."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from aner_db.errors import Doubt, GroupError, InputError, counted, doubt, listed, printable
from aner_db.records.bitmaps import bitmap_of, bitmap_rows
from aner_db.records.keys import Annotation, KeyedSet, key_value
from aner_db.records.plans import Enclosure, SplitName
from aner_db.records.rows import RowSet, count_once, union
from aner_db.store.database import Database, scratch
from aner_db.store.purposes import Pair, Purpose, read_purposes
from aner_db.store.row_sets import Reader, Writer
from aner_db.store.session import Session
from aner_db.store.splits import line_of

Names = Mapping[Pair, tuple[str, str]]

_NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True)
class Touched:
    """Row IDs of the second keyed set of a pair that the first holds, or whose id or groups it holds."""

    by_row: np.ndarray = field(default_factory=lambda: _NO_ROWS)
    by_id: np.ndarray = field(default_factory=lambda: _NO_ROWS)
    by_key: Mapping[str, np.ndarray] = field(default_factory=dict)  # for each named key of groups
    allowed: Mapping[str, np.ndarray] = field(default_factory=dict)  # the same for those that may be shared

    def __bool__(self) -> bool:
        return bool(len(self.by_row) or len(self.by_id) or self.by_key)

    def without_groups(self) -> Touched:
        return Touched(self.by_row, self.by_id)

    def same_rows(self) -> np.ndarray:
        return union([self.by_row, self.by_id])

    def by_group(self) -> np.ndarray:
        return union(self.by_key.values())

    def rows(self) -> np.ndarray:
        return union([self.by_row, self.by_id, *self.by_key.values()])


class TimeOrder(NamedTuple):
    """Of a pair with a time: the rows of the second that start too early, even if they may, and why."""

    name: str
    is_two_sided: bool
    is_shared: bool
    per: str | None
    rows: np.ndarray
    detail: str

    @property
    def rule(self) -> str:
        return "may_share" if self.is_shared else "time_order" if self.is_two_sided else "not compared"


class KeyReport(NamedTuple):
    """How a key of groups, or the time, was treated."""

    name: str
    rule: str  # "apart" or "time_order" if it binds; else "may_share", "ignored" or "not compared"
    shared: int  # the values on two sides; for the time, the held-out rows that do not follow
    without_key: int = 0  # held-out rows
    is_blind: bool = False  # all rows of a side lack it
    per: str | None = None  # the time is in order only within each value of this


def time_reports(orders: Mapping[Pair, TimeOrder]) -> list[KeyReport]:
    early = defaultdict(list)
    for (_, held_out), order in orders.items():
        early[order.name, order.rule, order.per].append((held_out, order.rows))
    return [KeyReport(name, rule, count_once(rows), per=per) for (name, rule, per), rows in early.items()]


class FoundDoubt(NamedTuple):
    """A doubt as the audits find it. `total` and `samples` are of the keys that look alike, if any do."""

    subject: Any
    doubt: Doubt
    total: int
    samples: list[object]

    @classmethod
    def of(cls, subject: Any, check: str | None, detail: str, count: int | None, samples: Any) -> FoundDoubt:
        return cls(subject, Doubt(check, detail), count or 0, [key_value(*key) for key in samples or ()])


def _lists(pairs: Iterable[Pair]) -> dict[str, list[int]]:
    distinct = list(dict.fromkeys(pairs))
    return {"a": [a for a, _ in distinct], "b": [b for _, b in distinct]}


class Comparer:
    """Lives for one operation. Outside the store, get one from `comparing`."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._writer = Writer(session)

    def stage(self, keyed_sets: Sequence[KeyedSet]) -> list[int]:
        return self._writer.keyed_sets(keyed_sets)

    def touched(self, pairs: Iterable[Pair], held_out_first: Collection[Pair] = ()) -> dict[Pair, Touched]:
        """What each pair shares. The second decides what it may share, or the first where that is said."""
        lists, links = _lists(pairs), defaultdict[Pair, dict[str, Any]](lambda: {"by_key": {}, "allowed": {}})
        found = self._session.arrays("touched_words", **lists) if lists["a"] else {}
        for a, b, link, key_name, a_shares, b_shares, words, bits in zip(*found.values(), strict=True):
            pair, rows = (int(a), int(b)), bitmap_rows(words, bits)
            if link == "group":
                is_allowed = a_shares if pair in held_out_first else b_shares
                links[pair]["allowed" if is_allowed else "by_key"][key_name] = rows
            else:
                links[pair][f"by_{link}"] = rows
        return {pair: Touched(**links[pair]) for pair in zip(lists["a"], lists["b"], strict=True)}

    def time_orders(self, names: Names) -> dict[Pair, TimeOrder]:
        """Has an entry for each pair that has a time on either side."""
        orders = {}
        found = self._session.arrays("time_orders", **_lists(names)) if names else {}
        for a, b, name, is_two_sided, is_shared, pers, is_comparable, detail, *bitmap in zip(
            *found.values(), strict=True
        ):
            if not (is_comparable or is_shared):
                raise InputError(
                    f"the times of {' and '.join(names[a, b])} cannot be compared.",
                    found=f"{detail}.",
                    fix="give both a time zone, or neither; or make both numbers on one scale.",
                )
            rows = bitmap_rows(*bitmap) if is_comparable else _NO_ROWS
            orders[int(a), int(b)] = TimeOrder(
                name, bool(is_two_sided), bool(is_shared), next(iter(pers), None), rows, detail
            )
        return orders

    def key_reports(self, pairs: Iterable[Pair]) -> list[KeyReport]:
        return [KeyReport(*line) for _, *line in self._session.rows("key_reports", **_lists(pairs))]

    def release(self, released_id: int, held_ids: Iterable[int]) -> dict[int, int | None]:
        """For each held set that has released rows, the ID of the rest, or None if there is none."""
        reader, rests = Reader(self._session), dict[int, int | None]()
        for (_, held_id), shared in self.touched((released_id, held_id) for held_id in held_ids).items():
            if len(rows := shared.same_rows()):
                held = reader.rows_of(held_id)
                rest = held.without(RowSet.of_rows(held.source_sha256, held.source_rows, rows))
                staged = self.stage(
                    [replace(reader.keyed_set(held_id), row_set=rest)] if rest.row_count else []
                )
                rests[held_id] = next(iter(staged), None)
        return rests

    def keys_of_rows(
        self, set_id: int, kind: str, rows_by_key: Mapping[str, np.ndarray]
    ) -> tuple[int, list[object]]:
        """How many groups or ids some rows of a keyed set have, over these keys, and the first few."""
        total, samples = 0, []
        for name, rows in rows_by_key.items():
            if len(rows):
                words, bits = bitmap_of(rows)
                with self._session.staged("touched", word=words, bits=bits):
                    [(count, first)] = self._session.rows("touched_keys", id=set_id, kind=kind, name=name)
                total += count
                samples += [key_value(text, type_code) for _, text, type_code in first or []]
        return total, list[object](samples)

    def describe(self, set_id: int, shared: Touched) -> tuple[str, str]:
        """What is shared, as a phrase such as `2 rows and 1 group`, and a few culprits."""
        amounts, culprits = [], []
        if len(shared.by_row):
            amounts.append(counted(len(shared.by_row), "row"))
            culprits.append("row IDs " + listed(shared.by_row[:6].tolist()))
        for kind, rows_by_key in (("id", {"id": shared.by_id}), ("group", shared.by_key)):
            count, first = self.keys_of_rows(set_id, kind, rows_by_key)
            if count:
                amounts.append(counted(count, kind))
                size = f" ({counted(len(shared.by_group()), 'row')})" if kind == "group" else ""
                culprits.append(f"{kind}s {listed(first)}{size}")
        return " and ".join(amounts), "; ".join(culprits) + "."

    def require_comparable(self, names: Names) -> None:
        for a, b, problem, detail in self._session.rows("mismatches", **_lists(names)):
            both = " and ".join(names[a, b])
            if problem == "one_sided_ids":
                raise InputError(
                    f"{both} cannot be compared: {detail}.",
                    fix="load both sources with id=, naming the same key.",
                )
            if problem == "one_sided_groups":
                raise GroupError(
                    f"{both} cannot be compared: {printable(detail)}.",
                    fix="give both the same groups, with groups= when loading or with_groups(); "
                    "or name the key in may_share= of the held-out rows.",
                )
            raise GroupError(
                f"{both} group the rows of one source differently.",
                found=printable(detail) + ".",
                fix="use one grouping for both; to respect two, give both to each, as groups=[...].",
            )

    def doubts(self, pairs: Iterable[Pair]) -> list[FoundDoubt]:
        """What the keys of each pair leave in doubt. The subject of each is its pair."""
        distinct = list(dict.fromkeys(pairs))
        if not distinct:
            return []
        found = self._session.rows("pair_doubts", subject=list(range(len(distinct))), **_lists(distinct))
        return [FoundDoubt.of(distinct[number], *rest) for number, *rest in found]

    def warn_of_blind_spots(
        self, names: Names, vouched_for: Collection[Pair] = (), doubts: Sequence[FoundDoubt] | None = None
    ) -> bool:
        """Warn where finding no overlap may not mean that there is none. Returns whether any keys look alike.

        Pairs whose roles were declared are `vouched_for`. Pass `doubts` if they are known already.
        """
        comparisons = self._session.rows("comparisons", **_lists(names))
        for pair in [(a, b) for a, b, blind, _ in comparisons if blind and (a, b) not in vouched_for][:1]:
            doubt(
                None,
                f"{' and '.join(names[pair])} come from different sources with neither ids nor groups, "
                "so they cannot be compared.",
                fix="load both with id= or groups= (--id, --groups), or in Python vouch for each with role=.",
            )
        suspects = [(a, b) for a, b, _, other_keys in comparisons if other_keys]  # loading warned of the rest
        found = self.doubts(suspects) if doubts is None else doubts
        lookalikes = [alike for alike in found if alike.total and alike.subject in suspects]
        for alike in lookalikes[:1]:
            doubt(
                alike.doubt.check,
                printable(f"between {' and '.join(names[alike.subject])}, {alike.doubt.detail}"),
                fix="if they mean the same, spell and type them alike before loading.",
            )
        return bool(lookalikes)

    def coverage(self, parts: Sequence[RowSet]) -> tuple[int, list[int], int]:
        """Of parts of one source: how many rows are in several, the first few, and how many are in none."""
        whole = RowSet.whole(parts[0].source_sha256, parts[0].source_rows)
        whole_id, *part_ids = self._writer.row_sets([whole, *parts])
        [(repeated, first, unused)] = self._session.rows("coverage", whole=whole_id, parts=part_ids)
        return repeated, first or [], unused

    def absent_classes(
        self, parts: Mapping[str, tuple[RowSet, Annotation]], *, are_sets: bool
    ) -> tuple[int, list[object]]:
        """How many labels one of these parts has and another lacks, and the first few."""
        [(count, first)] = self._session.rows(
            "absent_classes",
            are_sets=are_sets,
            names=list(parts),
            parts=self._writer.row_sets([rows for rows, _ in parts.values()]),
            labels=[self._writer.annotation(labels) for _, labels in parts.values()],
        )
        return count, [key_value(text, type_code) for _, text, type_code in first or []]

    def purposes(self) -> Mapping[str, Purpose]:
        return read_purposes(self._session)

    def relatives(self, split: SplitName) -> list[Relative]:
        """The rows that bear on a new extension of this split, as the query of this name says."""
        split_id = line_of(self._session, split)["split_id"]
        return [Relative(*line) for line in self._session.rows("relatives", id=split_id)]

    def enclosing_parts(self, enclosures: Sequence[Enclosure]) -> list[EnclosingPart]:
        uids, parts = [e.split_uid for e in enclosures], [e.part for e in enclosures]
        return [
            EnclosingPart(*line) for line in self._session.rows("enclosing_parts", uids=uids, parts=parts)
        ]


class Relative(NamedTuple):
    relation: str
    split: str
    part: str
    set_id: int


class EnclosingPart(NamedTuple):
    split: str
    part: str
    set_id: int
    group_aware: bool


@contextlib.contextmanager
def comparing(database: Database | None = None, *, staging: bool = True) -> Iterator[Comparer]:
    """Compare in a registry, or by default in an empty one. Whatever is staged is rolled back."""
    if database is None:
        operation = scratch()
    else:
        operation = database.writing(commit=False) if staging else database.reading()
    with operation as session:
        yield Comparer(session)
