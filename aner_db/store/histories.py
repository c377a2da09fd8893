"""Writes and reads histories, their uses and their metrics. The triggers decide what is allowed."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import pyarrow as pa

from aner_db.errors import RegistryError, listed, quoted
from aner_db.records.rows import RowSet
from aner_db.records.uses import HistoryRecord, Metric, SeenRows, UseRecord
from aner_db.store import use_messages
from aner_db.store.database import Database, RefusalError
from aner_db.store.purposes import Rivals, prove_uses
from aner_db.store.releases import apply_release, refuse_new_scores
from aner_db.store.remarks import add_doubts, add_retirement, add_searches, read_doubts, read_searches
from aner_db.store.row_sets import KnownFile, Reader, Writer, known_files
from aner_db.store.schema import now
from aner_db.store.session import Session


class Identity(NamedTuple):
    """A history. Without a uid it is whichever has this name, or a new one."""

    name: str
    uid: str | None = None


class StoredUse(NamedTuple):
    uid: str
    step: int


def new_uid() -> str:
    return os.urandom(16).hex()


def find(database: Database, name: str, *, as_parent: bool = False) -> Identity:
    with database.reading() as session:
        if as_parent and (retired := [title for (title,) in session.rows("retired_histories", name=name)]):
            raise RegistryError(
                f"a history named {quoted(name)} was retired, so that name could mean either as a parent.",
                found=f"{listed(retired)}.",
                fix=f"pass the History itself: db.history({quoted(name)}, create=False) for one that has the "
                "name now, or the same with the name above for the retired one.",
            )
        found = session.rows("history_by_name", name=name)
        if not found:
            raise session.unknown_name(name, "history", "histories", "history_names")
    return Identity(*found[0][1:])


def _numbered(session: Session, stem: str) -> Identity:
    """With a number above that of any other history, retired or not."""
    numbers = [int(number) for (number,) in session.rows("history_numbers", stem=stem + "-")]
    return Identity(f"{stem}-{max(numbers, default=0) + 1}")


def retire(database: Database, identity: Identity, reason: str) -> None:
    with database.writing() as session:
        history_id(session, identity)
        add_retirement(session, identity.uid or "", reason)


def listing(database: Database) -> pa.Table:
    with database.reading() as session:
        return session.table("histories")


def uses_of(database: Database, identity: Identity) -> pa.Table:
    with database.reading() as session:
        return session.table("history_uses", id=history_id(session, identity))


def knows(database: Database, uid: str) -> bool:
    with database.reading() as session:
        return session.value("history_by_uid", uid=uid) is not None


def history_id(session: Session, identity: Identity) -> int:
    found = session.value("history_by_uid", uid=identity.uid)
    if found is None:
        raise RegistryError(
            f"the history {quoted(identity.name)} is not in this registry.",
            found="the file was replaced, or the history lives in the memory of another process.",
            fix="keep histories in a registry file, or bring one along with to_bytes() and "
            "restore_history().",
        )
    return found


def _open(session: Session, identity: Identity, *, restoring: bool) -> tuple[int, Identity]:
    if identity.uid is not None and not restoring:
        return history_id(session, identity), identity
    for found_id, name in session.rows("history_by_uid", uid=identity.uid) if restoring else ():
        return found_id, Identity(name, identity.uid)
    for found_id, name, uid in session.rows("history_by_name", name=identity.name):
        if identity.uid not in (None, uid):
            raise RegistryError(
                f"the name {quoted(identity.name)} belongs to another history in this registry.",
                found=f"its ID is {uid}, and the saved one's is {identity.uid}.",
                fix="load it into another registry, or retire that history first.",
            )
        return found_id, Identity(name, uid)
    identity = Identity(identity.name, identity.uid or new_uid())
    return add(session, identity), identity


def add(session: Session, identity: Identity, created_at: datetime | None = None) -> int:
    return session.add("histories", "history_id", **identity._asdict(), created_at=created_at or now())


def append(
    database: Database,
    identity: Identity,
    uses: Sequence[UseRecord],
    *,
    restoring: bool = False,
    numbered: bool = False,
) -> tuple[Identity, list[StoredUse]]:
    """Store those of the uses that the history lacks, all or none, creating the history if need be.

    When `restoring`, `uses` is the whole list, and must agree with the stored one as far as both go.
    With `numbered`, the name is the stem of a new history's.
    """

    def staged(session: Session) -> _Change:
        own = _numbered(session, identity.name) if numbered else identity
        return _Change(database, session, own, uses, restoring)

    try:
        with database.writing() as session:
            change = staged(session)
            rivals = change.insert(session)
            _add_metrics(session, change.history_id, uses)
            seen = [(stored.uid, use.seen) for stored, use in zip(change.stored, uses, strict=True)]
            add_searches(session, ((uid, search) for uid, rows in seen for search in rows.searches))
            doubts = [(uid, doubt) for uid, rows in seen for doubt in rows.doubts]
            if not restoring:  # before the commit, so that a warning made an error stores nothing
                doubts += use_messages.warn_about(
                    session, change.identity.name, change.steps, change.lines, change.replayed, rivals
                )
            add_doubts(session, doubts)
            return change.identity, change.stored
    except RefusalError:
        # The refusal ended the transaction, so stage the rows again to ask why.
        with database.writing(commit=False) as session:
            change = staged(session)
            try:
                change.insert(session, explaining=True)
            except Exception as reason:
                raise reason from None
        raise


def add_copies(
    database: Database, session: Session, identity: Identity, uses: Sequence[UseRecord], *, explaining: bool
) -> None:
    """Append uses of another registry to a stored history, without their metrics and remarks."""
    _Change(database, session, identity, uses, restoring=False).insert(
        session, explaining=explaining, copying=True
    )


class _Change:
    """Stores what the uses refer to, and works out the lines that `uses` should gain."""

    def __init__(
        self,
        database: Database,
        session: Session,
        identity: Identity,
        uses: Sequence[UseRecord],
        restoring: bool,
    ) -> None:
        self.history_id, self.identity = _open(session, identity, restoring=restoring)
        # Opening a history is frequent, and needs none of its uses.
        self.steps = session.records("steps", id=self.history_id) if uses else []
        self.lines: list[dict[str, Any]] = []
        self.stored: list[StoredUse] = []
        self.replayed: list[dict[str, Any]] = []  # stored uses that were asked for again by their key
        self._restoring = restoring
        if restoring:
            self._require_prefix(uses)

        writer = Writer(session)
        by_uid = {line["uid"]: line for line in self.steps}
        by_key = {line["rerun_key"]: line for line in self.steps if line["rerun_key"] is not None}
        for use, set_id in zip(uses, writer.keyed_sets([use.seen.rows for use in uses]), strict=True):
            if use.seen.load:
                writer.load(use.seen.rows.row_set, use.seen.load, database.path)
            line = by_uid.get(use.uid) or by_key.get(use.rerun_key)
            if line is None:
                line = by_uid[use.uid] = self._new_line(use, set_id)
            elif not _is_same_use(session, line, use, set_id):
                raise RegistryError(
                    f"the key {quoted(use.rerun_key or use.uid)} already stands for another use of "
                    f"{quoted(identity.name)}.",
                    found=f"step {line['step']} ({line['purpose']}), with another purpose, "
                    "other rows or other keys.",
                    fix="give each use its own key.",
                )
            if line["uid"] != use.uid:
                self.replayed.append(line)
            self.stored.append(StoredUse(line["uid"], line["step"]))

    def insert(self, session: Session, *, explaining: bool = False, copying: bool = False) -> list[Rivals]:
        """In runs that end at a release, as that decides what binds the lines after it."""
        rivals, start = [], 0
        for stop, last in enumerate(self.lines, start=1):
            if last["purpose"] == "release" or stop == len(self.lines):
                before, run = [*self.steps, *self.lines[:start]], self.lines[start:stop]
                if explaining:
                    use_messages.raise_reason(session, self.identity.name, before, run)
                rivals += prove_uses(session, before, run)
                session.insert("uses", run)
                if last["purpose"] == "release":
                    is_copy = copying or self._restoring or last["inherited_from"] is not None
                    apply_release(session, self.identity.name, [*before, *run], is_copy=is_copy)
                start = stop
        return rivals

    def _new_line(self, use: UseRecord, set_id: int) -> dict[str, Any]:
        line = {
            "history_id": self.history_id,
            "step": len(self.steps) + len(self.lines) + 1,
            "uid": use.uid,
            "purpose": use.purpose,
            "role": use.seen.role,
            "role_declared": use.seen.role_declared,
            "keyed_set_id": set_id,
            "view_name": use.seen.view_name,
            "rerun_key": use.rerun_key,
            "inherited_from": use.inherited_from,
            "inherited_from_uid": use.inherited_from_uid,
            "recorded_at": use.recorded_at,
            "key_columns": None if use.seen.key_columns is None else json.dumps(use.seen.key_columns),
        }
        self.lines.append(line)
        return line

    def _require_prefix(self, uses: Sequence[UseRecord]) -> None:
        for line, use in zip(self.steps, uses, strict=False):
            if line["uid"] != use.uid:
                raise RegistryError(
                    f"the saved history {quoted(self.identity.name)} and the registry's have diverged.",
                    found=f"step {line['step']} is one use ({use.purpose}) there and another "
                    f"({line['purpose']}) here.",
                    fix="load it into another registry; to join both lines, "
                    "start a history with each as a parent.",
                )


def _is_same_use(session: Session, line: Mapping[str, Any], use: UseRecord, set_id: int) -> bool:
    return (line["purpose"], line["role"]) == (use.purpose, use.seen.role) and (
        line["keyed_set_id"] == set_id
        or session.value("differ_only_in_names", a=line["keyed_set_id"], b=set_id)
    )


def _add_metrics(session: Session, history_id: int, uses: Iterable[UseRecord]) -> None:
    carried = {(use.uid, *metric[:2]): metric for use in uses for metric in use.metrics}
    if carried:
        stored = {row[:3] for row in session.rows("metrics_of", id=history_id)}
        session.insert(
            "metrics", [{"use_uid": k[0], **m._asdict()} for k, m in carried.items() if k not in stored]
        )


def holder(database: Database, record: HistoryRecord) -> Identity | None:
    """This history, if the registry has it with at least these uses, so that restoring would add none."""
    with database.reading() as session:
        for found_id, name in session.rows("history_by_uid", uid=record.uid):
            stored = [line["uid"] for line in session.records("steps", id=found_id)]
            if stored[: len(record.uses)] == [use.uid for use in record.uses]:
                return Identity(name, record.uid)
    return None


def log(
    database: Database, identity: Identity, use_uid: str, values: Mapping[str, str], purpose: str
) -> None:
    with database.writing() as session:
        found_id = history_id(session, identity)
        [(last, is_latest_use)] = session.rows("last_logged", id=found_id, uid=use_uid)
        if purpose in ("test", "selection") and not is_latest_use:
            refuse_new_scores(session, identity.name, found_id, use_uid, values)
        earlier = session.rows("keyed_scores", id=found_id, uid=use_uid) if purpose == "test" else []
        moment = max(now(), last + timedelta(microseconds=1)) if last else now()  # clocks can step back
        session.insert(
            "metrics",
            [{"use_uid": use_uid, **Metric(name, moment, value)._asdict()} for name, value in values.items()],
        )
    # After the commit: a score that has been seen must be stored, even if the warning is made an error.
    use_messages.warn_of_changed_scores(identity.name, earlier, values)


class Learnt(NamedTuple):
    """Rows that shaped a model, with their first use and the ways to read their source again."""

    step: int
    purpose: str
    rows: RowSet
    files: list[KnownFile]


def learnt_rows(database: Database, identity: Identity) -> list[Learnt]:
    with database.reading() as session:
        reader, learnt = Reader(session), []
        for step, purpose, set_id in session.rows("learnt_rows", id=history_id(session, identity)):
            rows = reader.rows_of(set_id)
            learnt.append(
                Learnt(step, purpose, rows, known_files(session, rows.source_sha256, database.path))
            )
        return learnt


def read(database: Database, identity: Identity) -> HistoryRecord:
    with database.reading() as session:
        return record_of(Reader(session), identity)


def record_of(reader: Reader, identity: Identity) -> HistoryRecord:
    session = reader.session
    found_id = history_id(session, identity)
    metrics: dict[str, list[Metric]] = defaultdict(list)
    for use_uid, *metric in session.rows("metrics_of", id=found_id):
        metrics[use_uid].append(Metric(*metric))
    steps = session.records("steps", id=found_id)
    uids = [line["uid"] for line in steps]
    doubts, searches = read_doubts(session, uids), read_searches(session, uids)
    uses = tuple(
        UseRecord(
            line["uid"],
            line["purpose"],
            SeenRows(
                reader.keyed_set(line["keyed_set_id"]),
                line["role"],
                line["role_declared"],
                line["view_name"],
                doubts=doubts[line["uid"]],
                searches=searches[line["uid"]],
                key_columns=line["key_columns"] and json.loads(line["key_columns"]),
            ),
            line["recorded_at"],
            line["rerun_key"],
            line["inherited_from"],
            tuple(metrics[line["uid"]]),
            line["inherited_from_uid"],
        )
        for line in steps
    )
    assert identity.uid is not None
    return HistoryRecord(identity.uid, identity.name, uses)
