"""Writes and reads sources, row sets, annotations and keyed sets. Each is stored once, by content."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from aner_db.errors import RegistryError
from aner_db.records.bitmaps import unpack_codes
from aner_db.records.keys import NUMBER_KINDS, Annotation, KeyedSet, NamedAnnotation, Rule
from aner_db.records.rows import RowSet
from aner_db.records.uses import Load
from aner_db.store.annotation_lines import row_columns, value_columns
from aner_db.store.database import Database
from aner_db.store.session import Session
from aner_db.system import progress


def damaged(found: str) -> RegistryError:
    return RegistryError(
        "the registry has been altered or damaged.",
        found=found,
        fix="run `aner-db audit` on it to see what is affected, and restore it from a backup.",
    )


class Writer:
    """Stores what is not there yet, and returns IDs. Lives for one transaction."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._ids: dict[tuple[str, str], int] = {}

    def source(self, sha256: str, row_count: int) -> int:
        key = ("source", sha256)
        if key not in self._ids:
            self._ids[key] = self.session.value("source_id", sha256=sha256) or self.session.add(
                "sources", "source_id", source_sha256=sha256, row_count=row_count
            )
        return self._ids[key]

    def load(self, row_set: RowSet, load: Load, registry_path: Path | None) -> None:
        options = None if load.read_options is None else json.dumps(load.read_options, sort_keys=True)
        line = {**load._asdict(), "path": _relative(load.path, registry_path), "read_options": options}
        if not self.session.value("load_id", sha256=row_set.source_sha256, **line):
            source_id = self.source(row_set.source_sha256, row_set.source_rows)
            self.session.add("loads", "load_id", source_id=source_id, **line)

    def row_sets(self, row_sets: Sequence[RowSet]) -> list[int]:
        wanted = {s.fingerprint: s for s in row_sets if ("row_set", s.fingerprint) not in self._ids}
        if wanted:
            for fingerprint, row_set_id in self.session.rows("row_set_ids", fingerprints=list(wanted)):
                self._ids["row_set", fingerprint] = row_set_id
                del wanted[fingerprint]
        if wanted:
            self._add_row_sets(list(wanted.values()))
        return [self._ids["row_set", s.fingerprint] for s in row_sets]

    def _add_row_sets(self, new: list[RowSet]) -> None:
        first = self.session.next_id("row_sets", "row_set_id")
        lines = []
        for row_set_id, row_set in enumerate(new, start=first):
            self._ids["row_set", row_set.fingerprint] = row_set_id
            lines.append(
                {
                    "row_set_id": row_set_id,
                    "source_id": self.source(row_set.source_sha256, row_set.source_rows),
                    "fingerprint": row_set.fingerprint,
                    "row_count": row_set.row_count,
                }
            )
        self.session.insert("row_sets", lines)
        with self.session.staged(
            "new_words",
            row_set_id=np.arange(first, first + len(new), dtype=np.int32).repeat([len(s.words) for s in new]),
            word=np.concatenate([s.words for s in new]),
            bits=np.concatenate([s.bits for s in new]),
        ):
            self.session.rows("add_words")

    def annotation(self, annotation: Annotation) -> int:
        key = ("annotation", annotation.fingerprint)
        if key not in self._ids:
            found = self.session.value("annotation_id", fingerprint=annotation.fingerprint)
            self._ids[key] = found or self._add_annotation(annotation)
        return self._ids[key]

    def _add_annotation(self, annotation: Annotation) -> int:
        session = self.session
        [row_set_id] = self.row_sets([annotation.row_set])
        annotation_id = session.next_id("annotations", "annotation_id")
        session.expect(len(annotation.codes))
        with (
            session.staged("new_values", **value_columns(annotation)),
            session.staged("new_rows", **row_columns(annotation)),
            progress("Storing labels and keys", 3, "step") as bar,
        ):
            header = {
                "row_set_id": row_set_id,
                "fingerprint": annotation.fingerprint,
                "may_look_alike": annotation.may_look_alike,
            }
            for query, more in (
                ("add_annotation", header),
                ("add_annotation_values", {}),
                ("add_annotation_rows", {}),
            ):
                session.rows(query, id=annotation_id, **more)
                bar.update()
        return annotation_id

    def named(self, annotations: Iterable[NamedAnnotation]) -> list[dict[str, Any]]:
        """A list of keys or classes, as a line holds it."""
        return [
            {
                "kind": kind,
                "name": name,
                "annotation_id": self.annotation(annotation) if len(annotation.codes) else None,
                "is_partial": is_partial,
            }
            for kind, name, annotation, is_partial in annotations
        ]

    def keyed_sets(self, sets: Sequence[KeyedSet]) -> list[int]:
        wanted = {keyed.fingerprint: keyed for keyed in sets}
        ids = dict(self.session.rows("keyed_set_ids", fingerprints=list(wanted))) if wanted else {}
        if new := [keyed for fingerprint, keyed in wanted.items() if fingerprint not in ids]:
            row_set_ids = self.row_sets([keyed.row_set for keyed in new])
            first = self.session.next_id("keyed_sets", "keyed_set_id")
            ids.update((keyed.fingerprint, first + place) for place, keyed in enumerate(new))
            lines = [
                {
                    "keyed_set_id": ids[keyed.fingerprint],
                    "fingerprint": keyed.fingerprint,
                    "source_id": self.source(keyed.row_set.source_sha256, keyed.row_set.source_rows),
                    "row_set_id": row_set_id,
                    "namespace": keyed.namespace,
                    "keys": self.named(keyed.keys),
                    "terms": [term._asdict() for term in keyed.terms],
                }
                for keyed, row_set_id in zip(new, row_set_ids, strict=True)
            ]
            self.session.insert("keyed_sets", lines)
        return [ids[keyed.fingerprint] for keyed in sets]


def register(database: Database, whole: RowSet, load: Load | None, annotations: Iterable[Annotation]) -> None:
    """Store a source that has just been loaded, with its labels and keys."""
    with database.writing() as session:
        writer = Writer(session)
        if load:
            writer.load(whole, load, database.path)
        for annotation in annotations:
            writer.annotation(annotation)


class Reader:
    """Reads by ID, once each, and refuses anything that no longer matches its fingerprint."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._row_sets: dict[int, RowSet] = {}
        self._annotations: dict[int, Annotation] = {}
        self._keyed_sets: dict[int, KeyedSet] = {}

    def row_set(self, row_set_id: int) -> RowSet:
        return self.row_sets([row_set_id])[0]

    def row_sets(self, ids: Sequence[int]) -> list[RowSet]:
        """Together, as a query for each of thousands of folds would scan the words of all."""
        if new := list(set(ids) - self._row_sets.keys()):
            stored = self.session.arrays("row_set_words", ids=new)
            for row_set_id, sha256, source_rows, fingerprint in self.session.rows("row_set_headers", ids=new):
                own = slice(
                    *stored["row_set_id"].searchsorted(np.array([row_set_id, row_set_id + 1], np.int32))
                )
                row_set = RowSet(sha256, source_rows, stored["word"][own], stored["bits"][own])
                if row_set.fingerprint != fingerprint:
                    raise damaged(f"row set {row_set_id} does not match its fingerprint.")
                self._row_sets[row_set_id] = row_set
        return [self._row_sets[row_set_id] for row_set_id in ids]

    def annotation(self, annotation_id: int, kind: str) -> Annotation:
        if annotation_id not in self._annotations:
            header = self.session.rows("annotation_header", id=annotation_id)
            if not header:
                raise damaged(f"annotation {annotation_id} is missing.")
            [(row_set_id, fingerprint, may_look_alike)] = header
            texts = self.session.table("annotation_texts", id=annotation_id)["text"]
            row_set = self.row_set(row_set_id)
            types = self.session.arrays("annotation_types", id=annotation_id)["type"]
            numbers = None
            if kind in NUMBER_KINDS:
                numbers = self.session.arrays("annotation_numbers", id=annotation_id)["number"]
                codes = np.broadcast_to(np.int32(0), len(numbers))
            else:
                lines = self.session.arrays("annotation_lines", id=annotation_id)
                codes = unpack_codes(**lines, rows=row_set.row_ids())
            annotation = Annotation(
                row_set, codes, texts.cast(pa.large_string()).combine_chunks(), types, may_look_alike, numbers
            )
            if len(texts) == 0 or annotation.fingerprint != fingerprint:
                raise damaged(f"annotation {annotation_id} does not match its fingerprint.")
            self._annotations[annotation_id] = annotation
        return self._annotations[annotation_id]

    def named(self, listed: Iterable[Mapping[str, Any]], rows: RowSet) -> tuple[NamedAnnotation, ...]:
        """The keys or classes of these rows."""
        return tuple(
            NamedAnnotation(
                entry["kind"],
                entry["name"],
                Annotation.of_no_rows(rows)
                if entry["annotation_id"] is None
                else self.annotation(entry["annotation_id"], entry["kind"]),
                entry["is_partial"],
            )
            for entry in listed
        )

    def rows_of(self, set_id: int) -> RowSet:
        """Those of a keyed set, without reading its keys."""
        return self.row_set(self.session.value("keyed_set", id=set_id))

    def keyed_set(self, set_id: int) -> KeyedSet:
        if set_id not in self._keyed_sets:
            [(row_set_id, keys, namespace, terms, fingerprint)] = self.session.rows("keyed_set", id=set_id)
            rows = self.row_set(row_set_id)
            keyed = KeyedSet(rows, self.named(keys, rows), namespace, tuple(Rule(**term) for term in terms))
            if keyed.fingerprint != fingerprint:
                raise damaged(f"keyed set {set_id} does not match its fingerprint.")
            self._keyed_sets[set_id] = keyed
        return self._keyed_sets[set_id]


KnownFile = tuple[Path | None, dict[str, Any]]  # a path, and the options to read it with


def known_files(session: Session, sha256: str, registry_path: Path | None) -> list[KnownFile]:
    """Each way in which a source was read and can be read again, newest first."""
    folder = registry_path.parent if registry_path else Path()
    return [
        (None if path is None else Path(os.path.normpath(folder / path)), json.loads(options))
        for path, options in session.rows("known_files", sha256=sha256)
    ]


def _relative(path: str | None, registry_path: Path | None) -> str | None:
    if path is None or registry_path is None:
        return path
    file = Path(path)
    real = file.parent.resolve() / file.name  # the registry's own path has no links in it either
    try:
        return Path(os.path.relpath(real, registry_path.parent)).as_posix()
    except ValueError:  # another drive on Windows
        return real.as_posix()
