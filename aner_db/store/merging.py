"""Reads all that a registry holds, and adds to another what that lacks."""

from __future__ import annotations

import hashlib
import json
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aner_db.errors import RegistryError, counted, quoted
from aner_db.records.plans import SplitContents, SplitHeader, SplitName
from aner_db.records.rows import RowSet
from aner_db.records.uses import HistoryRecord, Load, UseRecord
from aner_db.store import histories, remarks, splits
from aner_db.store.database import Database, RefusalError
from aner_db.store.histories import Identity
from aner_db.store.remarks import Remark
from aner_db.store.row_sets import Reader, Writer, damaged
from aner_db.store.session import Session

Blur = Callable[[Remark], Remark | None]


class SplitRecord(NamedTuple):
    header: SplitHeader
    contents: SplitContents

    @property
    def uid(self) -> str:
        return self.header.uid

    @property
    def name(self) -> str:
        return self.header.name


@dataclass(frozen=True)
class Holdings:
    """A split comes after those that it extends or lies inside. Of all remarks, only `remarks` count."""

    splits: Sequence[SplitRecord] = ()
    histories: Sequence[HistoryRecord] = ()
    remarks: Sequence[Remark] = ()
    loads: Sequence[tuple[RowSet, Load | None]] = ()  # the rows only stand for their source
    created: Mapping[str, datetime] = field(default_factory=dict)  # by uid
    titles: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Merged:
    """What a merge added: the names of the new splits and histories, and how much of the rest."""

    splits: list[str]
    histories: list[str]
    uses: int
    metrics: int
    retirements: int

    def __str__(self) -> str:
        counts = (len(self.splits), len(self.histories), self.uses, self.metrics, self.retirements)
        nouns = ("split", "history", "use", "metric", "retirement")
        added = [counted(count, noun) for count, noun in zip(counts, nouns, strict=True) if count]
        return f"Added {', '.join(added) or 'no split, history or use'}."


def read_all(database: Database) -> Holdings:
    with database.reading() as session:
        reader, subjects = Reader(session), session.rows("subjects")
        for uid, steps in _steps(session).items():
            # Numbering the uses anew would hide that one was taken out.
            if steps[-1].step != len(steps) or not all(step.fingerprint for step in steps):
                name = next(name for _, own, _, name, _ in subjects if own == uid)
                raise damaged(f"the history {quoted(name)} has lost a step, or the rows of one.")
        headers = [splits.read_header(session, SplitName(s[2], s[1]))[1] for s in subjects if s[0] == "split"]
        return Holdings(
            [SplitRecord(header, splits.contents_of(reader, header)) for header in headers],
            [histories.record_of(reader, Identity(s[2], s[1])) for s in subjects if s[0] == "history"],
            [Remark(*line) for line in session.rows("all_remarks")],
            [_load(database.path, *line) for line in session.rows("all_loads")],
            {uid: created_at for _, uid, _, _, created_at in subjects},
            {uid: title for _, uid, _, title, _ in subjects},
        )


def _load(
    registry: Path | None,
    sha256: str,
    rows: int,
    exists: bool,
    path: str | None,
    options: str | None,
    *columns: str,
) -> tuple[RowSet, Load | None]:
    source = RowSet(sha256, rows, np.empty(0, np.int64), np.empty(0, np.uint64))
    if path is not None and registry is not None:
        path = os.path.normpath(registry.parent / path)
    return source, Load(path, None if options is None else json.loads(options), *columns) if exists else None


class _Step(NamedTuple):
    step: int
    uid: str
    purpose: str
    role: str
    fingerprint: str


def _steps(session: Session) -> dict[str, list[_Step]]:
    found = defaultdict(list)
    for history, *step in session.rows("all_steps"):
        found[history].append(_Step(*step))
    return found


def merge(
    database: Database, theirs: Holdings, prefix: str | None = None, blur: Blur | None = None
) -> Merged:
    """All or nothing. If their remarks have been through `blur`, they are compared with ours after it."""
    try:
        with database.writing() as session:
            return _Merge(database, session, theirs, prefix).run(blur)
    except RefusalError:
        # The refusal ended the transaction, so go through it again to ask why.
        with database.writing(commit=False) as session:
            try:
                _Merge(database, session, theirs, prefix).run(blur, explaining=True)
            except Exception as reason:
                raise reason from None
        raise


class _Placed(NamedTuple):
    """Where one of their histories goes, and how many uses are there. A fork has a uid of its own."""

    record: HistoryRecord
    uid: str
    stored: int


class _Merge:
    def __init__(self, database: Database, session: Session, theirs: Holdings, prefix: str | None) -> None:
        self._database, self._session, self._theirs, self._prefix = database, session, theirs, prefix
        subjects = session.rows("subjects")
        self._names = {(noun, uid): name for noun, uid, name, _, _ in subjects}
        self._created = {uid: created_at for _, uid, _, _, created_at in subjects}
        self._steps = _steps(session)
        self._our_remarks = [Remark(*line) for line in session.rows("all_remarks")]
        self._places = [self._place(record) for record in theirs.histories]
        self._forks = {place.record.uid: place.uid for place in self._places if place.uid != place.record.uid}

    def run(self, blur: Blur | None, *, explaining: bool = False) -> Merged:
        session, writer, new_remarks = self._session, Writer(self._session), self._new_remarks(blur)
        retirements = [remark for remark in new_remarks if remark.kind == "retired"]
        new = self._name_the_new(retirements)
        remarks.insert(session, retirements)  # first, since they free names
        for source, load in self._theirs.loads:
            writer.source(source.source_sha256, source.source_rows)
            if load:
                writer.load(source, load, self._database.path)
        for header, contents in self._theirs.splits:
            if ("split", header.uid) in new:
                header = replace(header, name=self._names["split", header.uid])
                splits.add(writer, header, contents, self._theirs.created.get(header.uid))
            else:
                self._require_same(header)
        uses = 0
        for record, uid, stored in self._places:
            identity = Identity(self._names["history", uid], uid)
            if ("history", uid) in new:
                histories.add(session, identity, self._theirs.created.get(record.uid))
            if copies := [self._copy(use, record) for use in record.uses[stored:]]:
                histories.add_copies(self._database, session, identity, copies, explaining=explaining)
                uses += len(copies)
        self._require_same_uses()
        metrics = self._add_metrics()
        remarks.insert(session, [*(r for r in new_remarks if r.kind != "retired"), *self._earlier_times()])
        names = [[self._names[key] for key in new if key[0] == noun] for noun in ("split", "history")]
        return Merged(names[0], names[1], uses, metrics, len(retirements))

    def _place(self, record: HistoryRecord) -> _Placed:
        fork = hashlib.sha256(f"{record.uid} {self._prefix}".encode()).hexdigest()[:32]
        uid = fork if self._prefix and ("history", fork) in self._names else record.uid
        steps = self._steps.get(uid, [])
        apart = next(
            (ours for ours, use in zip(steps, record.uses, strict=False) if ours.uid != use.uid), None
        )
        if apart is None:
            return _Placed(record, uid, len(steps))
        if self._prefix and uid != fork:
            return _Placed(record, fork, 0)
        raise RegistryError(
            f"the history {quoted(self._names['history', uid])} has diverged, so nothing was merged.",
            found=f"step {apart.step} is one use ({apart.purpose}) here, and another "
            f"({record.uses[apart.step - 1].purpose}) there.",
            fix=f"merge with {self._a_prefix()}, which stores theirs as a history of its own.",
        )

    def _a_prefix(self) -> str:
        return (
            "another prefix= (--prefix)" if self._prefix else 'a prefix, such as prefix="theirs/" (--prefix)'
        )

    def _new_remarks(self, blur: Blur | None) -> list[Remark]:
        def identity(remark: Remark) -> tuple[object, ...]:
            return remark if remark.kind == "retired" else remark[:4]

        known = set(map(identity, self._our_remarks))
        known.update(map(identity, filter(None, map(blur, self._our_remarks))) if blur else ())
        moved = (
            r._replace(subject_uid=self._forks.get(r.subject_uid, r.subject_uid))
            for r in self._theirs.remarks
        )
        return [remark for key, remark in {identity(r): r for r in moved}.items() if key not in known]

    def _name_the_new(self, retirements: Iterable[Remark]) -> dict[tuple[str, str], None]:
        """Give each split and history that is not here its name, and return those."""
        retired = {r.subject_uid for r in (*self._our_remarks, *retirements) if r.kind == "retired"}
        taken = {(noun, name) for (noun, uid), name in self._names.items() if uid not in retired}
        incoming = [("split", record.uid, record.name) for record in self._theirs.splits]
        incoming += [("history", place.uid, place.record.name) for place in self._places]
        incoming = [(noun, uid, name) for noun, uid, name in incoming if (noun, uid) not in self._names]
        claims = Counter((noun, name) for noun, uid, name in incoming if uid not in retired)
        new: dict[tuple[str, str], None] = {}
        for noun, uid, name in incoming:
            if self._prefix and uid not in retired and claims[noun, name] > 1:  # as two branches can publish
                name = f"{name} ({uid[:8]})"
            self._names[noun, uid] = name = (self._prefix or "") + name
            new[noun, uid] = None
            if uid not in retired and (noun, name) in taken:
                raise RegistryError(
                    f"the name {quoted(name)} would belong to two different "
                    f"{'splits' if noun == 'split' else 'histories'}, so nothing was merged.",
                    fix=f"merge with {self._a_prefix()}, which goes before the name of all that is new; "
                    "or retire one of the two.",
                )
            taken.update([] if uid in retired else [(noun, name)])
        return new

    def _require_same(self, theirs: SplitHeader) -> None:
        _, ours = splits.read_header(self._session, SplitName(theirs.name, theirs.uid))
        if (ours.request, ours.fingerprint) != (theirs.request, theirs.fingerprint):
            raise _disagreement(f"the split {quoted(ours.name)} has other rows or settings there.")

    def _require_same_uses(self) -> None:
        """An inherited use is in several histories, and must be the same in all."""
        known = {step.uid: step[2:] for steps in self._steps.values() for step in steps}
        for record in self._theirs.histories:
            for step, use in enumerate(record.uses, start=1):
                own = (use.purpose, use.seen.role, use.seen.rows.row_set.fingerprint)
                if known.setdefault(use.uid, own) != own:
                    raise _disagreement(
                        f"step {step} of {quoted(record.name)} has another purpose or other rows."
                    )

    def _copy(self, use: UseRecord, record: HistoryRecord) -> UseRecord:
        """The use under the names that its split and its first history have here."""
        use = replace(use, seen=replace(use.seen, view_name=self._view_name(use)))
        first = use.inherited_from_uid or (None if use.inherited_from else record.uid)
        if first in self._forks and all(step.uid != use.uid for step in self._steps[first]):
            first = self._forks[first]
        # What a fork shares with the history that it left is inherited from that, and so counts once.
        is_own = use.inherited_from is None and first == self._forks.get(record.uid, record.uid)
        if is_own or first is None or ("history", first) not in self._names:
            return use
        return replace(use, inherited_from=self._names["history", first], inherited_from_uid=first)

    def _view_name(self, use: UseRecord) -> str | None:
        name, sha256 = use.seen.view_name, use.seen.rows.row_set.source_sha256
        owners = [
            split
            for split in self._theirs.splits
            if name and f"{name}/".startswith(f"{split.name}/") and split.header.source_sha256 == sha256
        ]
        if not (name and owners):
            return name
        rows = use.seen.rows.row_set.fingerprint
        owner = max(
            owners, key=lambda s: (len(s.name), any(p.rows.fingerprint == rows for p in s.contents.parts))
        )
        return self._names["split", owner.uid] + name.removeprefix(owner.name)

    def _add_metrics(self) -> int:
        logged = [
            (use.uid, *metric)
            for record in self._theirs.histories
            for use in record.uses
            for metric in use.metrics
        ]
        known = {line[:3]: line[3] for line in self._session.rows("all_metrics")} if logged else {}
        lines = []
        for uid, name, logged_at, value in logged:
            if (uid, name, logged_at) not in known:
                lines.append({"use_uid": uid, "name": name, "logged_at": logged_at, "value": value})
            if known.setdefault((uid, name, logged_at), value) != value:
                raise _disagreement(f"the metric {quoted(name)} of {logged_at} has two values.")
        self._session.insert("metrics", lines)
        return len(lines)

    def _earlier_times(self) -> list[Remark]:
        """So that the time of a split that several have made does not depend on the order of merging."""
        return [
            Remark(uid, "made", None, "{}", moment)
            for uid, moment in self._theirs.created.items()
            if uid not in self._forks and moment < self._created.get(uid, moment)
        ]


def _disagreement(found: str) -> RegistryError:
    return RegistryError(
        "two copies of one record differ, so nothing was merged.",
        found=found,
        fix="one of them has been altered or damaged; audit both, and restore that one.",
    )
