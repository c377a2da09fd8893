"""Compares keyed sets with the audits' SQL, and words what it finds."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from aner_db.errors import Doubt, GroupError, InputError, counted, doubt, listed, printable
from aner_db.records.bitmaps import bitmap_of, bitmap_rows
from aner_db.records.keys import Annotation, KeyedSet, key_value
from aner_db.records.plans import Enclosure, SplitName
from aner_db.records.rows import RowSet, union
from aner_db.store.database import Database, scratch
from aner_db.store.purposes import Purpose, read_purposes
from aner_db.store.row_sets import Writer
from aner_db.store.session import Session
from aner_db.store.splits import line_of

Pair = tuple[int, int]  # IDs of keyed sets
Names = Mapping[Pair, tuple[str, str]]

_NO_ROWS = np.empty(0, np.int64)


@dataclass(frozen=True)
class Touched:
    """Row IDs of the second keyed set of a pair that the first holds, or whose id or groups it holds."""

    by_row: np.ndarray = field(default_factory=lambda: _NO_ROWS)
    by_id: np.ndarray = field(default_factory=lambda: _NO_ROWS)
    by_key: Mapping[str, np.ndarray] = field(default_factory=dict)  # for each named key of groups

    def same_rows(self) -> np.ndarray:
        return union([self.by_row, self.by_id])

    def by_group(self) -> np.ndarray:
        return union(self.by_key.values())

    def rows(self) -> np.ndarray:
        return union([self.by_row, self.by_id, *self.by_key.values()])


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

    def touched(self, pairs: Iterable[Pair]) -> dict[Pair, Touched]:
        """Has an entry only for the pairs that share something."""
        lists, links = _lists(pairs), defaultdict[Pair, dict[str, Any]](lambda: {"by_key": {}})
        if not lists["a"]:
            return {}
        found = self._session.arrays("touched_words", **lists)
        for a, b, link, key_name, words, bits in zip(*found.values(), strict=True):
            rows = bitmap_rows(words, bits)
            if link == "group":
                links[int(a), int(b)]["by_key"][key_name] = rows
            else:
                links[int(a), int(b)][f"by_{link}"] = rows
        return {pair: Touched(**shared) for pair, shared in links.items()}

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
                    fix="give both the same groups, with groups= when loading or with_groups().",
                )
            raise GroupError(
                f"{both} group the rows of one source differently.",
                found=printable(detail) + ".",
                fix="use one grouping for both; to respect two, merge them into one key first.",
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

    def absent_classes(self, parts: Mapping[str, tuple[RowSet, Annotation]]) -> tuple[int, list[object]]:
        """How many labels one of these parts has and another lacks, and the first few."""
        [(count, first)] = self._session.rows(
            "absent_classes",
            names=list(parts),
            parts=self._writer.row_sets([rows for rows, _ in parts.values()]),
            labels=[self._writer.annotation(labels) for _, labels in parts.values()],
        )
        return count, [key_value(text, type_code) for _, text, type_code in first or []]

    def duplicate_rows(
        self, row_ids: Sequence[np.ndarray], digests: Sequence[np.ndarray]
    ) -> dict[Pair, np.ndarray]:
        """For each two places (a, b) of the lists, the row IDs of b whose 128-bit digest a has too."""
        every = np.concatenate(digests)
        parts = np.arange(len(row_ids), dtype=np.int8).repeat(list(map(len, row_ids)))
        with self._session.staged(
            "digests", part=parts, row_id=np.concatenate(row_ids), high=every[:, 0], low=every[:, 1]
        ):
            found = self._session.arrays("duplicate_rows")
        return {
            (a, b): found["row_id"][(found["a"] == a) & (found["b"] == b)]
            for a, b in permutations(range(len(row_ids)), 2)
        }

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
