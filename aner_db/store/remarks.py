"""Stores and reads the doubts of splits and uses."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from aner_db.errors import Doubt
from aner_db.store.schema import now
from aner_db.store.session import Session


def read_doubts(session: Session, uids: Iterable[str]) -> dict[str, tuple[Doubt, ...]]:
    found: dict[str, tuple[Doubt, ...]] = defaultdict(tuple)
    for uid, check, detail in session.rows("doubts_of", uids=list(uids)):
        found[uid] += (Doubt(check, detail),)
    return found


def add_doubts(session: Session, doubts: Iterable[tuple[str, Doubt]]) -> None:
    """Store each doubt with the split or use of that uid, unless it has it already."""
    if not (wanted := dict.fromkeys(doubts)):
        return
    stored = read_doubts(session, {uid for uid, _ in wanted})
    session.insert(
        "remarks",
        [
            {"subject_uid": uid, "kind": "doubt", "check_name": check, "detail": detail, "remarked_at": now()}
            for uid, (check, detail) in wanted
            if (check, detail) not in stored[uid]
        ],
    )
