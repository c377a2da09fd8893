"""What an audit says of several keys, missing ones, time, and all that may be shared."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from aner_db.audits.lines import FAILED, NOT_CHECKED, OK, Check
from aner_db.errors import counted, listed, quoted
from aner_db.records.keys import DUPLICATES
from aner_db.store.audits import Subject
from aner_db.store.overlap import KeyReport


def as_facts(
    keys: Iterable[tuple[Subject, KeyReport]], times: Iterable[tuple[Subject, KeyReport]]
) -> dict[str, Any]:
    """A line for each subject and key or time; nothing if there is only one plain key."""
    lines = [
        {"subject_type": subject_type, "subject": subject, "kind": kind, **report._asdict()}
        for kind, reports in (("group", keys), ("time", times))
        for (subject_type, subject), report in reports
    ]
    return {"keys": lines} if lines else {}


def weigh_keys(check: Check, reports: Sequence[KeyReport]) -> Check:
    """`shared_groups` is not "ok" if it could not compare one of the keys, or had none to keep apart."""
    if check.status == FAILED or check.count or not reports:
        return check
    apart = _names(r for r in reports if r.rule == "apart" and not r.is_blind)
    blind = _names(r for r in reports if r.rule == "apart" and r.is_blind)
    uncompared = _names(r for r in reports if r.rule == "not compared")
    shared = [r for r in reports if r.rule == "may_share"]
    count, lacking = sum(r.shared for r in shared), sum(r.without_key for r in reports if r.rule == "apart")
    notes = [
        uncompared and f"{uncompared} is on one side only, or in another namespace",
        blind and f"all rows of one side lack {blind}",
        apart and f"no value of {apart} is on two sides",
        apart == quoted(DUPLICATES) and len(reports) == 1 and "no other groups were given",
        lacking and not blind and f"a key is missing on {counted(lacking, 'held-out row')}",
        shared and f"{_names(shared)} may be shared, with {counted(count, 'value')} on two sides",
    ]
    note = "; ".join(text for text in notes if isinstance(text, str) and text)
    if blind or uncompared:
        return Check(NOT_CHECKED, note=note)
    if check.status != OK:  # some subjects have no groups at all
        return replace(check, note=f"{check.note.partition('; ')[0]}; {note}" if note else check.note)
    return (
        Check(NOT_CHECKED, count, note=note) if shared and not apart else Check(OK, note=note or check.note)
    )


def time_check(reports: Sequence[KeyReport]) -> Check:
    """`time_order`, where nothing that it binds is out of order."""
    ordered, one_sided, shared = (
        [r for r in reports if r.rule == rule] for rule in ("time_order", "not compared", "may_share")
    )
    count, pers = sum(r.shared for r in shared), listed(dict.fromkeys(r.per for r in ordered if r.per))
    notes = [
        one_sided and f"only one side has the time {_names(one_sided)}",
        shared and f"{_names(shared)} may be shared, with {counted(count, 'held-out row')} out of order",
        pers and f"held-out rows come later within each {pers} only",
    ]
    said = [text for text in notes if text and isinstance(text, str)]
    if any(r.per is None for r in ordered):
        said.append(f"all {'other ' if said else ''}held-out rows come later")
    if one_sided or not ordered:
        return Check(NOT_CHECKED, 0 if one_sided else count, note="; ".join(said))
    return Check(OK, note="; ".join(said))


def _names(reports: Iterable[KeyReport]) -> str:
    return listed(dict.fromkeys(report.name for report in reports))
