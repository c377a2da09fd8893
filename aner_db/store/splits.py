"""Writes and reads splits."""

from __future__ import annotations

import json
from dataclasses import asdict, fields, replace
from typing import Any, NamedTuple

from aner_db.errors import RegistryError, quoted
from aner_db.records.plans import Part, SplitContents, SplitHeader, parts_fingerprint
from aner_db.store.datasets import Reader, Writer, damaged
from aner_db.store.schema import now
from aner_db.store.session import Session


class FoundSplit(NamedTuple):
    header: SplitHeader
    source_sha256: str


def _line(session: Session, name: str) -> dict[str, Any]:
    found = session.records("split", name=name)
    if not found:
        raise session.unknown_name(name, "split", "splits", "split_names")
    return found[0]


def split_id(session: Session, name: str) -> int:
    return _line(session, name)["split_id"]


def read_header(session: Session, name: str) -> FoundSplit:
    line = _line(session, name)
    line["details"] = json.loads(line["details"])
    return FoundSplit(
        SplitHeader(**{f.name: line[f.name] for f in fields(SplitHeader)}), line["source_sha256"]
    )


def read_contents(session: Session, name: str) -> SplitContents:
    line, reader = _line(session, name), Reader(session)
    parts = tuple(
        Part(fold, role, reader.selection(selection_id))
        for fold, role, selection_id in session.rows("split_selections", id=line["split_id"])
    )
    if parts_fingerprint(parts) != line["fingerprint"]:
        raise damaged(f"the parts of {quoted(name)} do not match its fingerprint.")
    labels, strata = reader.annotation(line["labels_id"]), reader.annotation(line["strata_id"])
    return SplitContents(reader.dataset(line["dataset_id"]), labels, strata, parts)


def find(session: Session, header: SplitHeader, *, named: bool) -> SplitHeader | None:
    """The stored split that answers this request, if any. An unnamed request accepts any name."""
    name = session.value("split_for_request", name=header.name, request=None if named else header.request)
    if name is None:
        return None
    stored = read_header(session, name).header
    if (stored.request, stored.fingerprint) != (header.request, header.fingerprint):
        raise RegistryError(
            f"the name {quoted(name)} already belongs to another split.",
            found=_difference(stored, header),
            fix="choose another name, or reopen the stored split with db.split(name).",
        )
    return stored


def _difference(stored: SplitHeader, new: SplitHeader) -> str:
    for setting in (
        "kind",
        "seed",
        "validation",
        "test",
        "fold_count",
        "group_aware",
        "algorithm",
        "extends",
    ):
        was, asked = getattr(stored, setting), getattr(new, setting)
        if was != asked:
            return f"it has {setting} {quoted(was)}, and this request has {quoted(asked)}."
    return "it was made from other rows, labels, keys or strata."


def add(writer: Writer, header: SplitHeader, contents: SplitContents) -> None:
    session = writer.session
    eligible_id, *part_ids = writer.datasets(
        [
            contents.eligible,
            *(replace(contents.eligible, selection=part.selection) for part in contents.parts),
        ]
    )
    line = asdict(header)
    extends = line.pop("extends")
    line.update(
        dataset_id=eligible_id,
        labels_id=writer.annotation(contents.labels),
        strata_id=writer.annotation(contents.strata),
        extends_id=None if extends is None else split_id(session, extends),
        details=json.dumps(header.details),
        created_at=now(),
    )
    new_id = session.add("splits", "split_id", **line)
    session.insert(
        "parts",
        [
            {"split_id": new_id, "fold": part.fold, "role": part.role, "dataset_id": dataset_id}
            for part, dataset_id in zip(contents.parts, part_ids, strict=True)
        ],
    )
