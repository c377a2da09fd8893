"""Stores and reads what is known of a split or use besides its rows: doubts, searches and advice."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from aner_db.errors import Doubt
from aner_db.records.searches import Search
from aner_db.store.schema import now
from aner_db.store.session import Session

Remark = tuple[str, str | None, str]  # the uid of its subject, the check that it concerns, and the detail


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


def _read(session: Session, kind: str, uids: Iterable[str]) -> list[Remark]:
    return session.rows("remarks_of", kind=kind, uids=list(uids))


def _add(session: Session, kind: str, remarks: Iterable[Remark]) -> None:
    """Store each, unless its subject has it already."""
    if not (wanted := dict.fromkeys(remarks)):
        return
    stored = set(_read(session, kind, {uid for uid, _, _ in wanted}))
    session.insert(
        "remarks",
        [
            {"subject_uid": uid, "kind": kind, "check_name": check, "detail": detail, "remarked_at": now()}
            for uid, check, detail in wanted
            if (uid, check, detail) not in stored
        ],
    )
