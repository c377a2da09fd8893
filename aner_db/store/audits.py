"""Runs the SQL audits on what a registry stores, and returns what they found as plain values."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from aner_db.records.keys import key_value
from aner_db.records.plans import Slot, SplitHeader, SplitName, part_name
from aner_db.store import histories
from aner_db.store.database import Database
from aner_db.store.histories import Identity
from aner_db.store.overlap import FoundDoubt
from aner_db.store.session import Session
from aner_db.store.splits import read_header


class Finding(NamedTuple):
    """What one check found on one subject. One that is not `binding` breaks no rule that was claimed."""

    subject_type: str  # "split", "history" or "source"
    subject: str
    check: str
    binding: bool
    total: int
    culprits: list[tuple[object, str]]  # the first few, each with its description


class SplitScope(NamedTuple):
    splits: int = 0
    with_classes: int = 0
    with_groups: int = 0


class HistoryScope(NamedTuple):
    """`pairs` counts the uses that bind one another, and `blind` those that nothing can compare."""

    name: str
    uses: int
    fits: int
    selections: int
    tests: int
    pairs: int
    without_groups: int
    blind: int


class StoredPart(NamedTuple):
    slot: Slot
    set_id: int
    rows: int
    groups: int | None
    fingerprint: str
    classes: dict[str, int]


@dataclass(frozen=True)
class Examination:
    """The subject of each doubt is a pair of its type and name."""

    findings: list[Finding]
    doubts: list[FoundDoubt]
    splits: SplitScope = field(default_factory=SplitScope)
    histories: list[HistoryScope] = field(default_factory=list)


def examine_split(database: Database, split: SplitName) -> tuple[SplitHeader, list[StoredPart], Examination]:
    with database.reading() as session:
        split_id, header = read_header(session, split)
        classes: dict[str, dict[str, int]] = defaultdict(dict)
        for part, label, row_count in session.rows("class_sizes", id=split_id):
            classes[part][label] = row_count
        parts = [
            StoredPart(
                Slot(role, fold, division), set_id, rows, groups, fingerprint, classes[part_name(fold, role)]
            )
            for division, fold, role, set_id, rows, groups, fingerprint in session.rows(
                "part_sizes", id=split_id
            )
        ]
        return header, parts, _splits(session, split_id)


def examine_history(database: Database, identity: Identity) -> Examination:
    with database.reading() as session:
        return _histories(session, histories.history_id(session, identity))


def examine_registry(database: Database) -> Examination:
    with database.reading() as session:
        of_splits, of_histories = _splits(session, None), _histories(session, None)
        findings = [
            *of_splits.findings,
            *of_histories.findings,
            *_findings(session, "source_findings", "source"),
        ]
    return Examination(
        findings, of_splits.doubts + of_histories.doubts, of_splits.splits, of_histories.histories
    )


def _splits(session: Session, split_id: int | None) -> Examination:
    [(*scope, any_is_nested)] = session.rows("split_scope", id=split_id)
    findings = _findings(session, "split_findings", "split", id=split_id)
    if any_is_nested:  # planning this check takes long, even for no splits
        findings += _findings(session, "nesting_findings", "split", id=split_id)
    return Examination(findings, _doubts(session, "split", split_id), SplitScope(*scope))


def _histories(session: Session, history_id: int | None) -> Examination:
    scopes = [HistoryScope(*line) for line in session.rows("history_scopes", id=history_id)]
    return Examination(
        _findings(session, "history_findings", "history", id=history_id),
        _doubts(session, "history", history_id),
        histories=scopes,
    )


def _findings(session: Session, query: str, subject_type: str, **scope: int | None) -> list[Finding]:
    return [
        Finding(
            subject_type,
            subject,
            check,
            binding,
            total,
            [(key_value(text, kind), detail) for _, text, kind, detail in culprits],
        )
        for subject, check, binding, total, culprits in session.rows(query, **scope)
    ]


def _doubts(session: Session, subject_type: str, subject_id: int | None) -> list[FoundDoubt]:
    found = session.rows(f"{subject_type}_doubts", id=subject_id)
    return [FoundDoubt.of((subject_type, name), *rest) for name, *rest in found]
