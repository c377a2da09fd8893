"""Stores and reads what is known of a subject besides its rows: doubts, searches, advice and retirements."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from aner_db.errors import Doubt
from aner_db.records.searches import Search
from aner_db.store.schema import now
from aner_db.store.session import Session


class Remark(NamedTuple):
    """A line of the table. Without a time, it takes that at which it is stored."""

    subject_uid: str
    kind: str
    check_name: str | None
    detail: str
    remarked_at: datetime | None = None


_Said = tuple[str, str | None, str]  # the uid of a subject, the check that it concerns, and the detail


def read_doubts(session: Session, uids: Iterable[str]) -> dict[str, tuple[Doubt, ...]]:
    found: dict[str, tuple[Doubt, ...]] = defaultdict(tuple)
    for uid, check, detail in _read(session, "doubt", uids):
        found[uid] += (Doubt(check, detail),)
    return found


def add_doubts(session: Session, doubts: Iterable[tuple[str, Doubt]]) -> None:
    _add(session, "doubt", ((uid, *doubt) for uid, doubt in doubts))


def read_searches(session: Session, uids: Iterable[str]) -> dict[str, tuple[Search, ...]]:
    found: dict[str, tuple[Search, ...]] = defaultdict(tuple)
    for uid, _, detail in _read(session, "search", uids):
        found[uid] += (Search.from_json(detail),)
    return found


def add_searches(session: Session, searches: Iterable[tuple[str, Search]]) -> None:
    _add(session, "search", ((uid, "duplicates", search.to_json()) for uid, search in searches))


def add_advice(session: Session, uid: str, advice: Mapping[str, Any]) -> None:
    _add(session, "advice", [(uid, None, json.dumps(advice))])


def add_retirement(session: Session, uid: str, reason: str) -> None:
    _add(session, "retired", [(uid, None, reason)])


def insert(session: Session, remarks: Iterable[Remark]) -> None:
    session.insert("remarks", [{**r._asdict(), "remarked_at": r.remarked_at or now()} for r in remarks])


def _read(session: Session, kind: str, uids: Iterable[str]) -> list[_Said]:
    return session.rows("remarks_of", kind=kind, uids=list(uids))


def _add(session: Session, kind: str, remarks: Iterable[_Said]) -> None:
    """Store each, unless its subject has it already."""
    if not (wanted := dict.fromkeys(remarks)):
        return
    stored = set(_read(session, kind, {uid for uid, _, _ in wanted}))
    insert(session, (Remark(said[0], kind, *said[1:]) for said in wanted if said not in stored))
