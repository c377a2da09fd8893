"""Compares stored datasets with the overlap audits, and words what they find."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from aner_db.errors import GroupError, InputError, counted, listed, printable, quoted, warn
from aner_db.records.bitmaps import bitmap_of, bitmap_rows
from aner_db.records.keys import key_value
from aner_db.store.session import Session

Pair = tuple[int, int]
Namer = Callable[[Pair], tuple[str, str]]

_NO_ROWS = np.empty(0, np.int64)


class Touched(NamedTuple):
    """Row IDs of the second dataset of a pair that the first holds, or whose id or group it holds."""

    by_row: np.ndarray = _NO_ROWS
    by_id: np.ndarray = _NO_ROWS
    by_group: np.ndarray = _NO_ROWS

    def same_rows(self) -> np.ndarray:
        if len(self.by_row) and len(self.by_id):
            return np.union1d(self.by_row, self.by_id)
        return self.by_row if len(self.by_row) else self.by_id


def _lists(pairs: Iterable[Pair]) -> dict[str, list[int]]:
    distinct = list(dict.fromkeys(pairs))
    return {"a": [a for a, _ in distinct], "b": [b for _, b in distinct]}


def touched(session: Session, pairs: Iterable[Pair]) -> dict[Pair, Touched]:
    """Has an entry only for the pairs that share something."""
    found = session.arrays("touched_words", **_lists(pairs))
    owners = np.column_stack([found["a"], found["b"], found["link"]])
    starts = np.flatnonzero(np.diff(owners, axis=0, prepend=-1).any(axis=1)).tolist()
    result: dict[Pair, Touched] = {}
    for start, stop in zip(starts, [*starts[1:], len(owners)], strict=False):
        a, b, link = owners[start].tolist()
        rows = bitmap_rows(found["word"][start:stop], found["bits"][start:stop])
        result[a, b] = result.get((a, b), Touched())._replace(**{Touched._fields[link]: rows})
    return result


def keys_of_rows(session: Session, dataset_id: int, link: str, rows: np.ndarray) -> tuple[int, list[object]]:
    """How many groups or ids some rows of a dataset have, and the first few."""
    if len(rows) == 0:
        return 0, []
    words, bits = bitmap_of(rows)
    with session.staged("touched", word=words, bits=bits):
        [(count, first)] = session.rows("touched_keys", id=dataset_id, link=link)
    return count, [key_value(text, kind) for _, text, kind in first or []]


def describe(session: Session, dataset_id: int, shared: Touched) -> tuple[str, str]:
    """What is shared, as a phrase such as `2 rows and 1 group`, and a few culprits."""
    amounts, culprits = [], []
    if len(shared.by_row):
        amounts.append(counted(len(shared.by_row), "row"))
        culprits.append("row IDs " + listed(shared.by_row[:6].tolist()))
    for link, rows in (("id", shared.by_id), ("group", shared.by_group)):
        count, first = keys_of_rows(session, dataset_id, link, rows)
        if count:
            amounts.append(counted(count, link))
            culprits.append(
                f"{link}s {listed(first)}" + (f" ({counted(len(rows), 'row')})" * (link == "group"))
            )
    return " and ".join(amounts), "; ".join(culprits) + "."


def require_comparable(session: Session, pairs: Iterable[Pair], names: Namer) -> None:
    for a, b, problem, detail in session.rows("mismatches", **_lists(pairs)):
        both = " and ".join(names((a, b)))
        if problem == "one_sided_ids":
            raise InputError(
                f"{both} cannot be compared: {detail}.",
                fix="load both sources with id=, naming the same key.",
            )
        if problem == "one_sided_groups":
            raise GroupError(
                f"{both} cannot be compared: {detail}.",
                fix="give both the same groups, with groups= when loading or with_groups().",
            )
        raise GroupError(
            f"{both} group the rows of one source differently.",
            found=printable(detail) + ".",
            fix="use one grouping for both; to respect two, merge them into one key first.",
        )


def warn_of_blind_spots(
    session: Session, pairs: Iterable[Pair], names: Namer, roles_declared: Callable[[Pair], bool]
) -> bool:
    """Warn where finding no overlap may not mean that there is none. Returns whether any keys look alike."""
    comparisons = session.rows("comparisons", **_lists(pairs))
    for a, b, blind, _ in comparisons:
        if blind and not roles_declared((a, b)):
            warn(
                f"{' and '.join(names((a, b)))} come from different sources with neither ids nor groups, "
                "so they cannot be compared.",
                fix="load both with id= or groups= (--id, --groups), or in Python vouch for each with role=.",
            )
            break
    suspects = [(a, b) for a, b, _, other_keys in comparisons if other_keys]
    lookalikes = session.rows("lookalikes", **_lists(suspects)) if suspects else []
    for a, b, link, a_text, a_type, b_text, b_type in lookalikes[:1]:
        first, second = names((a, b))
        warn(
            f"{link}s that differ only by type, letter case, spacing or the spelling of a number count as "
            "different keys.",
            found=f"{quoted(key_value(a_text, a_type))} in {first} and "
            f"{quoted(key_value(b_text, b_type))} in {second}.",
            fix="if they mean the same, spell and type them alike before loading.",
        )
    return bool(lookalikes)
