"""Audits frames that were split anywhere. Spark compares them, and only totals and samples come back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from aner_db.audits import hiding
from aner_db.audits.given_parts import columns_check, outcome
from aner_db.audits.lines import FAILED, NOT_CHECKED, OK, Check, PartSize, Shared
from aner_db.audits.result import Audit
from aner_db.audits.stored import with_doubts
from aner_db.errors import InputError, collecting_doubts, counted, doubt, listed, quoted
from aner_db.spark.duplicates import columns_to_compare, marking_columns, row_value, unique_columns
from aner_db.spark.fields import Field, checked_frame, group_fields, id_fields
from aner_db.spark.lookalikes import lookalikes
from aner_db.spark.spelling import spelled
from aner_db.spark.transfer import refuse_missing, translating_errors
from aner_db.store.overlap import FoundDoubt

Frames = Mapping[str, DataFrame]

_CHECKS = {"id": "shared_rows", "group": "shared_groups"}
_INTEGER, _TEXT = "i", "t"  # the first character of a key, since 7 is not "7"


class _Key(NamedTuple):
    kind: str  # "id" or "group"
    fields: Mapping[str, Sequence[Field]]  # in each part


@dataclass
class _Link:
    """One column of the stacked parts, by which their rows are linked. Part n is bit n of `parts`."""

    stacked: DataFrame
    column: str
    part_count: int

    @cached_property
    def values(self) -> DataFrame:
        """Each `key`, with its `parts` and its rows in each."""
        sizes = [F.count_if(F.col("part") == n).alias(f"rows_{n}") for n in range(self.part_count)]
        by_key = self.stacked.groupBy(F.col(self.column).alias("key"))
        return by_key.agg(F.expr("bit_or(shiftleft(1, part))").alias("parts"), *sizes)

    @cached_property
    def totals(self) -> list[Row]:
        """A line for each set of parts that some value is in."""
        sizes = [f"rows_{n}" for n in range(self.part_count)]
        return (
            self.values.groupBy("parts")
            .agg(
                F.count("*").alias("values"),
                F.array(*map(F.sum, sizes)).alias("rows"),
                F.max(F.array_max(F.array(*sizes))).alias("most_rows"),
                F.bool_or(F.col("key").isNull()).alias("has_gap"),
            )
            .collect()
        )

    @property
    def shared(self) -> DataFrame:
        return self.values.where("bit_count(parts) > 1")

    def count_values(self, *parts: int) -> int:
        """Of the values that are in all these parts."""
        return sum(line.values for line in self.totals if all(line.parts >> n & 1 for n in parts))

    def count_shared(self) -> int:
        return sum(line.values for line in self.totals if line.parts.bit_count() > 1)

    def count_rows(self, part: int, others: int) -> int:
        """Of the rows of a part whose value is in one of the parts that `others` has the bits of."""
        return sum(line.rows[part] for line in self.totals if line.parts & others)


@translating_errors
def check(
    *,
    train: DataFrame,
    validation: DataFrame | None = None,
    test: DataFrame | None = None,
    groups: Any = None,
    id: Any = None,
    duplicates: bool | Sequence[str] | None = None,
) -> Audit:
    """Audit frames that were split anywhere. Leakage is reported, not raised, and nothing is stored.

    `groups` and `id` are as for `load`. `duplicates` lists the columns in which no two parts may have equal
    rows; True stands for all but the keys.
    """
    given = {"validation": validation, "test": test}
    frames = {"train": train} | {role: frame for role, frame in given.items() if frame is not None}
    frames = {role: checked_frame(frame, role) for role, frame in frames.items()}
    if len(frames) < 2:
        raise InputError("check needs a validation or a test frame to compare with train.")
    keys = _keys(frames, groups, id)
    key_columns = {field.name for key in keys for field in key.fields["train"]}
    columns = columns_to_compare(frames, duplicates, key_columns)
    with collecting_doubts() as doubts:
        stacked = _stacked(frames, keys, columns)
        links = [_Link(stacked, f"key_{n}", len(frames)) for n in range(len(keys))]
        twins = _Link(stacked, "row", len(frames)) if columns else None
        every = [*links, *filter(None, [twins])]
        sizes = _sizes(frames, every)
        alike = [_examine(frames, key, link) for key, link in zip(keys, links, strict=True)]
        of_kind = {kind: [n for k, n in zip(keys, links, strict=True) if k.kind == kind] for kind in _CHECKS}
        checks = {
            "coverage": Check(NOT_CHECKED, note="it is not known which rows were eligible"),
            "distinct_roles": Check(NOT_CHECKED, note="frames carry no role"),
            "schema": _schema(frames, key_columns),
            "classes": Check(NOT_CHECKED, note="no label is compared on Spark"),
            "shared_rows": _shared_keys(of_kind["id"], "id", "rows on Spark are known only by id="),
            "shared_groups": _shared_keys(
                of_kind["group"], "group", "no groups were given (groups=), and they are never guessed"
            ),
            "duplicates": _duplicates(frames, twins, columns, are_chosen=duplicates is not True),
            "fingerprints": Check(NOT_CHECKED, note="nothing is stored to compare them with"),
        }
    doubts = list(dict.fromkeys(doubts))
    found = [*filter(None, alike), *(FoundDoubt(None, each, 0, []) for each in doubts)]
    first_key = next(iter(of_kind["group"]), None)
    parts = [
        PartSize(
            role, size, None, size / sum(sizes), first_key.count_values(n) if first_key else None, "-", "-"
        )
        for n, (role, size) in enumerate(zip(frames, sizes, strict=True))
    ]
    shared = _pairs(list(frames), of_kind["id"], of_kind["group"], twins, _affected(stacked, every))
    return Audit("the given frames", with_doubts(checks, found), parts, {"stored": False}, shared, doubts)


def _keys(frames: Frames, groups: Any, id: Any) -> list[_Key]:
    named = {role: list(group_fields(frame, groups, role).values()) for role, frame in frames.items()}
    keys = [_Key("group", dict(zip(frames, key, strict=True))) for key in zip(*named.values(), strict=True)]
    if id is not None:
        keys.append(_Key("id", {role: id_fields(frame, id, role) for role, frame in frames.items()}))
    return keys


def _stacked(frames: Frames, keys: Sequence[_Key], columns: Sequence[str]) -> DataFrame:
    """All parts as one frame, with the columns `part`, `key_0`, `key_1`, ... and `row`."""
    parts = []
    for number, (role, frame) in enumerate(frames.items()):
        chosen = [F.lit(number).alias("part")]
        if columns:
            chosen.append(row_value(frame, role, columns).alias("row"))
        for n, key in enumerate(keys):
            frame, text, _ = spelled(frame, key.fields[role], _CHECKS[key.kind])
            mark = _INTEGER if _is_integer(key.fields[role]) else _TEXT
            chosen.append(F.concat(F.lit(mark), text).alias(f"key_{n}"))
        parts.append(frame.select(*chosen))
    return reduce(lambda a, b: a.union(b), parts)


def _is_integer(key: Sequence[Field]) -> bool:
    return [field.kind for field in key] == ["integer"]


def _value(key: str) -> int | str:
    return int(key[1:]) if key[0] == _INTEGER else key[1:]


def _sizes(frames: Frames, links: Sequence[_Link]) -> list[int]:
    sizes = [links[0].count_rows(n, 1 << n) if links else f.count() for n, f in enumerate(frames.values())]
    if empty := [role for role, size in zip(frames, sizes, strict=True) if not size]:
        raise InputError(f"{empty[0]} has no rows.")
    return sizes


def _examine(frames: Frames, key: _Key, link: _Link) -> FoundDoubt | None:
    """Refuse what a local load would, and doubt keys that look alike."""
    if any(line.has_gap for line in link.totals):
        for role, frame in frames.items():
            refuse_missing(frame, key.fields[role])
    if key.kind == "id" and any(line.most_rows > 1 for line in link.totals):
        for n, role in enumerate(frames):
            if repeats := link.values.where(f"rows_{n} > 1").orderBy("key").take(3):
                raise InputError(
                    f"the id of {role} must be unique, but has repeated values.",
                    found=f"{listed(_value(line.key) for line in repeats)}.",
                    fix="name a column that is unique. A key that rows share is a group.",
                )
    if all(map(_is_integer, key.fields.values())):
        return None
    pairs = lookalikes(link.values.select("key", "parts", F.substr("key", F.lit(2)).alias("text")))
    if not (first := pairs.orderBy("a", "b").take(11)):
        return None
    shown = "; ".join(f"{quoted(_value(a))} and {quoted(_value(b))}" for a, b in first[:3])
    with collecting_doubts() as raised:
        doubt(
            _CHECKS[key.kind],
            f"{key.kind}s that differ only by type, letter case, spacing or the spelling of a number or path "
            "are on two sides, and count as different keys.",
            found=shown + ("; ..." if len(first) > 3 else "."),
            fix="if they mean the same, spell and type them alike.",
        )
    count = len(first) if len(first) <= 10 else pairs.count()
    return FoundDoubt(None, raised[0], count, [_value(line.b) for line in first[:10]])


def _schema(frames: Frames, key_columns: set[str]) -> Check:
    needed = [name for name in frames["train"].columns if name not in key_columns]
    return columns_check(needed, (frame.columns for frame in frames.values()))


def _shared_keys(links: Sequence[_Link], noun: str, excuse: str) -> Check:
    samples = [
        _value(line.key)
        for link in links
        if link.count_shared()
        for line in link.shared.orderBy("key").take(10)
    ]
    count = sum(link.count_shared() for link in links)
    return outcome(
        count, samples, f"{noun}s in several parts", not links, excuse, f"no {noun} is in two parts"
    )


def _duplicates(frames: Frames, twins: _Link | None, columns: Sequence[str], *, are_chosen: bool) -> Check:
    if twins is None:
        return Check(NOT_CHECKED, note="not asked for (duplicates=)")
    compared = f"in {counted(len(columns), 'column')} ({listed(columns, 3)})"
    if count := sum(twins.count_rows(n, (1 << n) - 1) for n in range(len(frames))):
        return Check(
            FAILED, count, note=f"{counted(count, 'row')} equal to one of an earlier part {compared}"
        )
    if not are_chosen and len(columns) > 1:
        unique, marks = unique_columns(frames, columns), marking_columns(frames, columns)
        if hiding.hide_duplicates([*unique, *marks], columns, partial(_have_equal_rows, frames)):
            note = hiding.note(unique, marks, is_estimate=True)
            doubt("duplicates", note + ".")
            return Check(NOT_CHECKED, note=note)
    return Check(OK, note=f"no two parts have rows equal {compared}")


def _have_equal_rows(frames: Frames, columns: Sequence[str]) -> bool:
    return _Link(_stacked(frames, (), columns), "row", len(frames)).count_shared() > 0


def _affected(stacked: DataFrame, links: Sequence[_Link]) -> Callable[[int, int], int]:
    """For parts a and b, how many rows of b any link ties to a."""
    leaking = [link for link in links if link.count_shared()]
    if len(leaking) < 2:
        return lambda a, b: sum(link.count_rows(b, 1 << a) for link in leaking)
    reached: list[Column] = []
    for link in leaking:
        shared = link.shared.select(
            F.col("key").alias(link.column), F.col("parts").alias(f"{link.column}_in")
        )
        stacked = stacked.join(shared, link.column, "left")
        reached.append(F.coalesce(F.col(f"{link.column}_in"), F.lit(0)))
    lines = stacked.groupBy("part", reduce(lambda a, b: a.bitwiseOR(b), reached)).count().collect()
    return lambda a, b: sum(count for part, parts, count in lines if part == b and parts >> a & 1)


def _pairs(
    roles: Sequence[str],
    ids: Sequence[_Link],
    groups: Sequence[_Link],
    twins: _Link | None,
    affected: Callable[[int, int], int],
) -> Callable[[str, str], Shared]:
    unchecked = tuple(
        n for n, links in (("rows", ids), ("groups", groups), ("duplicates", twins)) if not links
    )
    answers = {
        (roles[a], roles[b]): Shared(
            sum(link.count_values(a, b) for link in ids),
            sum(link.count_values(a, b) for link in groups),
            twins.count_rows(b, 1 << a) if twins else 0,
            np.broadcast_to(np.int64(-1), affected(a, b)),  # rows on Spark have no row IDs
            unchecked,
        )
        for a, b in permutations(range(len(roles)), 2)
    }
    return lambda a, b: answers[a, b]
