"""Writes and reads splits."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import combinations, count
from pathlib import Path
from typing import Any

import pyarrow as pa

from aner_db.errors import RegistryError, quoted
from aner_db.records.keys import Rule
from aner_db.records.plans import (
    HELD_OUT,
    Enclosure,
    Part,
    Slot,
    SplitContents,
    SplitHeader,
    SplitName,
    parts_fingerprint,
    split_uid,
    terms_of_part,
)
from aner_db.records.searches import Search
from aner_db.store.database import Database
from aner_db.store.purposes import prove
from aner_db.store.remarks import (
    add_advice,
    add_doubts,
    add_retirement,
    add_searches,
    read_doubts,
    read_searches,
)
from aner_db.store.row_sets import KnownFile, Reader, Writer, damaged, known_files
from aner_db.store.schema import now
from aner_db.store.session import Session


def find_by_name(database: Database, name: str) -> tuple[SplitHeader, list[KnownFile]]:
    """A split, and the ways in which its source can be read again."""
    with database.reading() as session:
        found = session.records("split", name=name, uid=None)
        if not found:
            raise session.unknown_name(name, "split", "splits", "split_names")
        header = _header(found[0])
        return header, known_files(session, header.source_sha256, database.path)


def listing(database: Database) -> pa.Table:
    with database.reading() as session:
        return session.table("splits")


def line_of(session: Session, split: SplitName) -> dict[str, Any]:
    found = session.records("split", name=None, uid=split.uid)
    if not found:
        raise RegistryError(
            f"the split {quoted(split.name)} is not in this registry.",
            found="the file was replaced, or the split lives in the memory of another process.",
            fix="keep splits in a registry file: load the data with registry=.",
        )
    return found[0]


def _header(line: Mapping[str, Any]) -> SplitHeader:
    return SplitHeader(
        **{name: line[name] for name in _PLAIN_COLUMNS},
        source_sha256=line["source_sha256"],
        layout=tuple(Slot(**slot) for slot in line["layout"]),
        rules=tuple(Rule(**rule) for rule in line["rules"]),
        settings=json.loads(line["settings"]),
        extends=line["extends"] and SplitName(line["extends"], line["extends_uid"]),
        details=json.loads(line["details"]),
    )


_PLAIN_COLUMNS = ("uid", "name", "kind", "request", "fingerprint", "algorithm", "seed")


def read_header(session: Session, split: SplitName) -> tuple[int, SplitHeader]:
    line = line_of(session, split)
    return line["split_id"], _header(line)


def read_contents(database: Database, header: SplitHeader) -> SplitContents:
    with database.reading() as session:
        return contents_of(Reader(session), header)


def contents_of(reader: Reader, header: SplitHeader) -> SplitContents:
    session = reader.session
    line = line_of(session, SplitName(header.name, header.uid))
    stored = session.rows("split_row_sets", id=line["split_id"])
    row_sets = {(fold, role): row_set_id for fold, role, row_set_id in stored}
    slots = [slot for slot in header.layout if (slot.fold, slot.role) in row_sets]
    parts = tuple(map(Part, slots, reader.row_sets([row_sets[slot.fold, slot.role] for slot in slots])))
    if len(stored) != len(parts) or parts_fingerprint(parts) != header.fingerprint:
        raise damaged(f"the parts of {quoted(header.name)} do not match its fingerprint.")
    eligible = reader.keyed_set(line["keyed_set_id"])
    return SplitContents(
        eligible,
        reader.named(line["classes"], eligible.row_set),
        parts,
        tuple(Enclosure(*found) for found in session.rows("enclosures", id=line["split_id"])),
        read_doubts(session, [header.uid])[header.uid],
        searches=read_searches(session, [header.uid])[header.uid],
    )


def keep_search(database: Database, split: SplitName, search: Search) -> None:
    _write_soon(database, lambda session: add_searches(session, [(line_of(session, split)["uid"], search)]))


def keep_advice(database: Database, split: SplitName, advice: Mapping[str, Any]) -> None:
    _write_soon(database, lambda session: add_advice(session, line_of(session, split)["uid"], advice))


def retire(database: Database, split: SplitName, reason: str) -> None:
    with database.writing() as session:
        add_retirement(session, line_of(session, split)["uid"], reason)


def _write_soon(database: Database, write: Callable[[Session], None]) -> None:
    with database.postponing() as waiting:
        if waiting is not None:
            waiting.append(write)
            return
    with database.writing() as session:
        write(session)


@dataclass(frozen=True)
class _Saving:
    """One request to store a split. Without `named`, a stored split of any name answers it."""

    header: SplitHeader
    contents: SplitContents
    named: bool
    registry_path: Path | None

    def __call__(self, session: Session) -> SplitHeader:
        header, is_stored = self.find(session)
        writer = Writer(session)
        if self.contents.load:
            writer.load(self.contents.eligible.row_set, self.contents.load, self.registry_path)
        if not is_stored:
            add(writer, header, self.contents)
        add_doubts(session, ((header.uid, doubt) for doubt in self.contents.doubts))
        add_searches(session, ((header.uid, search) for search in self.contents.searches))
        return header

    def find(self, session: Session) -> tuple[SplitHeader, bool]:
        """The stored split that answers the request, or else the header to store; and which it is."""
        asked = self.header
        found = dict(
            session.rows("splits_for_request", name=asked.name, request=asked.request, named=self.named)
        )
        for uid, is_answer in found.items():
            if is_answer:
                return _require_same(read_header(session, SplitName(asked.name, uid))[1], asked), True
        uids = (split_uid(asked.request, asked.name, retired) for retired in count())
        return replace(asked, uid=next(uid for uid in uids if uid not in found)), False

    def find_among(self, waiting: Sequence[Callable[[Session], object]]) -> SplitHeader:
        """What `find` will give once these have been stored."""
        headers = [write.header for write in waiting if isinstance(write, _Saving)]
        answers = [h for h in headers if not self.named and h.request == self.header.request]
        answers += [h for h in headers if h.name == self.header.name]
        return _require_same(answers[0], self.header) if answers else self.header


def save(database: Database, header: SplitHeader, contents: SplitContents, *, named: bool) -> SplitHeader:
    """Store a split in one transaction, unless the registry has it already. Returns the stored header."""
    saving = _Saving(header, contents, named, database.path)
    with database.postponing() as waiting:
        if waiting is not None:
            header = saving.find_among(waiting)
            waiting.append(replace(saving, header=header, named=True))
            return header
    if database.read_only:
        with database.reading() as session:
            header, is_stored = saving.find(session)
        if is_stored:
            return header
    with database.writing() as session:
        return saving(session)


def _require_same(stored: SplitHeader, asked: SplitHeader) -> SplitHeader:
    if (stored.request, stored.fingerprint) != (asked.request, asked.fingerprint):
        raise RegistryError(
            f"the name {quoted(stored.name)} already belongs to another split.",
            found=_difference(stored, asked),
            fix="choose another name, or reopen the stored split with db.split(name); its retire(reason) "
            "(`aner-db retire`) frees the name.",
        )
    return stored


def _difference(stored: SplitHeader, asked: SplitHeader) -> str:
    was, now = (
        {
            "kind": h.kind,
            "seed": h.seed,
            **h.settings,
            "algorithm": h.algorithm,
            "extends": h.extends and h.extends.name,
        }
        for h in (stored, asked)
    )
    for setting in {**now, **was}:
        if (theirs := was.get(setting)) != (ours := now.get(setting)):
            return f"it has {setting} {quoted(theirs)}, and this request has {quoted(ours)}."
    return "it was made from other rows, labels, keys or strata."


def add(
    writer: Writer, header: SplitHeader, contents: SplitContents, created_at: datetime | None = None
) -> None:
    session, eligible = writer.session, contents.eligible
    parts = [
        replace(eligible, row_set=rows, terms=terms_of_part(slot.role, header.rules, eligible.terms))
        for slot, rows in contents.parts
    ]
    eligible_id, *part_ids = writer.keyed_sets([eligible, *parts])
    if header.claim("time_order"):
        prove(session, dict.fromkeys(_ordered_pairs(header.layout, part_ids), ("time_order",)))
    if header.extends and contents.enclosures:
        uids, names = map(list, zip(*contents.enclosures, strict=True))
        around = session.rows("enclosing_parts", uids=uids, parts=names)
        prove(session, {(eligible_id, set_id): ("time_order",) for _, _, set_id, _ in around})
    split_id = session.add(
        "splits",
        "split_id",
        **{name: getattr(header, name) for name in _PLAIN_COLUMNS},
        keyed_set_id=eligible_id,
        classes=writer.named(contents.classes),
        layout=[slot._asdict() for slot in header.layout],
        rules=[rule._asdict() for rule in header.rules],
        settings=json.dumps(header.settings),
        extends_id=header.extends and line_of(session, header.extends)["split_id"],
        details=json.dumps(header.details),
        created_at=created_at or now(),
    )
    session.insert(
        "parts",
        [
            {
                "split_id": split_id,
                "division": slot.division,
                "fold": slot.fold,
                "role": slot.role,
                "keyed_set_id": part_id,
            }
            for (slot, _), part_id in zip(contents.parts, part_ids, strict=True)
        ],
    )
    session.insert(
        "enclosures",
        [
            {"split_id": split_id, "outer_uid": uid, "outer_part": part}
            for uid, part in dict.fromkeys(contents.enclosures)
        ],
    )


def _ordered_pairs(layout: Sequence[Slot], set_ids: Sequence[int]) -> list[tuple[int, int]]:
    """The parts that must follow one another, the earlier first."""
    divisions = defaultdict(list)
    for role in ("train", *HELD_OUT):
        for slot, set_id in zip(layout, set_ids, strict=True):
            if slot.role == role:
                divisions[slot.division].append(set_id)
    return [pair for in_order in divisions.values() for pair in combinations(in_order, 2)]
