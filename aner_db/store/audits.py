"""Runs the SQL audits on what a registry stores, and returns what they found as plain values."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from aner_db.records.keys import key_value
from aner_db.records.plans import Slot, SplitHeader, SplitName
from aner_db.records.rows import union
from aner_db.records.searches import Search
from aner_db.store import histories
from aner_db.store.database import Database
from aner_db.store.histories import Identity
from aner_db.store.overlap import Comparer, FoundDoubt, KeyReport, TimeOrder, time_reports
from aner_db.store.purposes import Pair
from aner_db.store.session import Session
from aner_db.store.splits import read_header

Subject = tuple[str, str]  # its type and its name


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
    """`pairs` counts the uses that bind one another, and `blind` those that nothing can compare.

    In a `gappy` pair of sources, a row that lacks its keys could be on both sides.
    """

    name: str
    uses: int
    fits: int
    selections: int
    tests: int
    pairs: int
    without_groups: int
    blind: int
    gappy: int


class Period(NamedTuple):
    """The first and last time of a part, and how many of its rows are later than the first one held out."""

    earliest: int
    latest: int
    unit: str
    later_rows: int


class StoredPart(NamedTuple):
    slot: Slot
    set_id: int
    rows: int
    groups: int | None
    fingerprint: str
    classes: dict[str | None, dict[str, int]]  # under None for the label, and else by the stratum
    period: Period | None
    weight: int | None


@dataclass(frozen=True)
class Examination:
    """Each doubt and report has its Subject."""

    findings: list[Finding]
    doubts: list[FoundDoubt]
    splits: SplitScope = field(default_factory=SplitScope)
    histories: list[HistoryScope] = field(default_factory=list)
    keys: list[tuple[Subject, KeyReport]] = field(default_factory=list)  # by subject; none if all are plain
    times: list[tuple[Subject, KeyReport]] = field(default_factory=list)
    searches: list[tuple[Subject, Search]] = field(default_factory=list)
    searched: list[str] = field(default_factory=list)  # the histories whose tests the searches cover whole


class ExaminedSplit(NamedTuple):
    header: SplitHeader
    parts: list[StoredPart]
    eligible_rows: int
    found: Examination


def examine_split(database: Database, split: SplitName) -> ExaminedSplit:
    with database.reading() as session:
        split_id, header = read_header(session, split)
        found = _splits(session, split_id)
        classes = defaultdict[str, dict[str | None, dict[str, int]]](lambda: defaultdict(dict))
        for column, part, label, row_count in session.rows("class_sizes", id=split_id):
            classes[part][column][label] = row_count
        eligible_rows, is_weighted = next(iter(session.rows("split_extent", id=split_id)), (0, False))
        weights = dict(session.rows("part_weights", id=split_id)) if is_weighted else {}
        timed = session.rows("part_periods", id=split_id) if found.times else []
        periods = {part: Period(*period) for part, *period in timed}
        parts = []
        for division, fold, role, set_id, rows, groups, fingerprint in session.rows(
            "part_sizes", id=split_id
        ):
            slot = Slot(role, fold, division)
            parts.append(
                StoredPart(
                    slot,
                    set_id,
                    rows,
                    groups,
                    fingerprint,
                    dict(classes[slot.name]),
                    periods.get(slot.name),
                    weights.get(slot.name),
                )
            )
        return ExaminedSplit(header, parts, eligible_rows, found)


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
        findings,
        of_splits.doubts + of_histories.doubts,
        of_splits.splits,
        of_histories.histories,
        of_splits.keys + of_histories.keys,
        of_splits.times + of_histories.times,
        of_splits.searches + of_histories.searches,
        of_histories.searched,
    )


def _splits(session: Session, split_id: int | None) -> Examination:
    [(*scope, any_is_nested, any_is_timed, any_has_more_keys)] = session.rows("split_scope", id=split_id)
    findings = _findings(session, "split_findings", "split", id=split_id)
    # Planning each of these takes long, even for no splits.
    if any_is_nested:
        findings += _findings(session, "nesting_findings", "split", id=split_id)
    if any_is_timed:
        findings += _findings(session, "order_findings", "split", id=split_id)
    return Examination(
        findings,
        _doubts(session, "split", split_id),
        SplitScope(*scope),
        keys=_reports(session, "split_key_reports", split_id) if any_has_more_keys else [],
        times=_reports(session, "split_time_reports", split_id) if any_is_timed else [],
        searches=_searches(session, "split", split_id),
    )


def _histories(session: Session, history_id: int | None) -> Examination:
    [(any_release, any_is_timed, any_has_more_keys)] = session.rows("history_extras", id=history_id)
    findings = _findings(session, "history_findings", "history", id=history_id)
    if any_is_timed:
        findings += _findings(session, "disorder_findings", "history", id=history_id)
    if any_release:
        findings += _findings(session, "release_findings", "history", id=history_id)
    searches = _searches(session, "history", history_id)
    pairs = session.rows("searched_pairs", id=history_id) if searches else []
    return Examination(
        findings,
        _doubts(session, "history", history_id),
        histories=[HistoryScope(*line) for line in session.rows("history_scopes", id=history_id)],
        keys=_reports(session, "history_key_reports", history_id) if any_has_more_keys else [],
        times=_history_times(session, history_id) if any_is_timed else [],
        searches=searches,
        searched=[name for name, total, covered in pairs if covered == total],
    )


def _searches(session: Session, subject_type: str, subject_id: int | None) -> list[tuple[Subject, Search]]:
    found = session.rows(f"{subject_type}_searches", id=subject_id)
    return [((subject_type, name), Search.from_json(detail)) for name, detail in found]


def _reports(session: Session, query: str, subject_id: int | None) -> list[tuple[Subject, KeyReport]]:
    return [
        ((query.partition("_")[0], name), KeyReport(*line))
        for name, *line in session.rows(query, id=subject_id)
    ]


def _history_times(session: Session, history_id: int | None) -> list[tuple[Subject, KeyReport]]:
    pairs = session.rows("history_time_pairs", id=history_id)
    counted = Comparer(session).time_orders(
        {(a, b): (name, name) for name, a, b, _, _, is_shared, _ in pairs if is_shared}
    )
    by_history = defaultdict[str, dict[Pair, TimeOrder]](dict)
    for history, a, b, name, is_two_sided, is_shared, per in pairs:
        by_history[history][a, b] = counted.get((a, b)) or TimeOrder(
            name, is_two_sided, is_shared, per, union([]), ""
        )
    return [
        (("history", history), report)
        for history, orders in by_history.items()
        for report in time_reports(orders)
    ]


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
