"""Writes and reads sources, selections, annotations and datasets. Each is stored once, by content."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from aner_db.errors import RegistryError
from aner_db.records.bitmaps import CodeLines, pack_codes, unpack_codes
from aner_db.records.keys import Annotation, KeyedSet
from aner_db.records.rows import RowSet
from aner_db.records.uses import Load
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

    def load(self, selection: RowSet, load: Load, registry_path: Path | None) -> None:
        line = {
            **load._asdict(),
            "source_id": self.source(selection.source_sha256, selection.source_rows),
            "path": _relative(load.path, registry_path),
            "read_options": None
            if load.read_options is None
            else json.dumps(load.read_options, sort_keys=True),
        }
        if not self.session.value("load_id", **line):
            self.session.add("loads", "load_id", **line)

    def selections(self, selections: Sequence[RowSet]) -> list[int]:
        wanted = {s.fingerprint: s for s in selections if ("selection", s.fingerprint) not in self._ids}
        if wanted:
            for fingerprint, selection_id in self.session.rows("selection_ids", fingerprints=list(wanted)):
                self._ids["selection", fingerprint] = selection_id
                del wanted[fingerprint]
        if wanted:
            self._add_selections(list(wanted.values()))
        return [self._ids["selection", s.fingerprint] for s in selections]

    def _add_selections(self, new: list[RowSet]) -> None:
        first = self.session.next_id("selections", "selection_id")
        lines = []
        for selection_id, selection in enumerate(new, start=first):
            self._ids["selection", selection.fingerprint] = selection_id
            lines.append(
                {
                    "selection_id": selection_id,
                    "source_id": self.source(selection.source_sha256, selection.source_rows),
                    "fingerprint": selection.fingerprint,
                    "row_count": selection.row_count,
                }
            )
        self.session.insert("selections", lines)
        with self.session.staged(
            "new_words",
            selection_id=np.arange(first, first + len(new), dtype=np.int32).repeat(
                [len(s.words) for s in new]
            ),
            word=np.concatenate([s.words for s in new]),
            bits=np.concatenate([s.bits for s in new]),
        ):
            self.session.rows("add_words")

    def annotation(self, annotation: Annotation | None) -> int | None:
        if annotation is None:
            return None
        key = ("annotation", annotation.fingerprint)
        if key not in self._ids:
            found = self.session.value("annotation_id", fingerprint=annotation.fingerprint)
            self._ids[key] = found or self._add_annotation(annotation)
        return self._ids[key]

    def _add_annotation(self, annotation: Annotation) -> int:
        session = self.session
        [selection_id] = self.selections([annotation.selection])
        annotation_id = session.next_id("annotations", "annotation_id")
        codes = np.arange(len(annotation.texts), dtype=np.int32)
        rows = None if annotation.selection.is_whole else annotation.selection.row_ids()
        lines = pack_codes(rows, annotation.codes, len(codes))
        session.expect(len(lines.code))
        with (
            session.staged("new_values", code=codes, text=annotation.texts, type=annotation.types),
            session.staged("new_rows", **lines._asdict()),
            progress("Storing labels and keys", 3, "step") as bar,
        ):
            header = {"selection_id": selection_id, "fingerprint": annotation.fingerprint}
            for query, more in (
                ("add_annotation", header),
                ("add_annotation_values", {}),
                ("add_annotation_rows", {}),
            ):
                session.rows(query, id=annotation_id, **more)
                bar.update()
        return annotation_id

    def datasets(self, datasets: Sequence[KeyedSet]) -> list[int]:
        selection_ids = self.selections([rows.selection for rows in datasets])
        columns = ("source_id", "selection_id", "groups_id", "ids_id", "namespace")
        contents = [
            (
                self.source(rows.selection.source_sha256, rows.selection.source_rows),
                selection_id,
                self.annotation(rows.groups),
                self.annotation(rows.ids),
                rows.namespace,
            )
            for rows, selection_id in zip(datasets, selection_ids, strict=True)
        ]
        ids = {row[1:]: row[0] for row in self.session.rows("datasets_over", selection_ids=selection_ids)}
        if new := [content for content in dict.fromkeys(contents) if content not in ids]:
            first = self.session.next_id("datasets", "dataset_id")
            ids.update((content, first + place) for place, content in enumerate(new))
            self.session.insert(
                "datasets", [{"dataset_id": ids[c], **dict(zip(columns, c, strict=True))} for c in new]
            )
        return [ids[content] for content in contents]


class Reader:
    """Reads by ID, once each, and refuses anything that no longer matches its fingerprint."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._selections: dict[int, RowSet] = {}
        self._annotations: dict[int, Annotation] = {}
        self._datasets: dict[int, KeyedSet] = {}

    def selection(self, selection_id: int) -> RowSet:
        if selection_id not in self._selections:
            [(sha256, source_rows, fingerprint)] = self.session.rows("selection_header", id=selection_id)
            stored = self.session.arrays("selection_words", id=selection_id)
            selection = RowSet(sha256, source_rows, stored["word"], stored["bits"])
            if selection.fingerprint != fingerprint:
                raise damaged(f"selection {selection_id} does not match its fingerprint.")
            self._selections[selection_id] = selection
        return self._selections[selection_id]

    def annotation(self, annotation_id: int | None) -> Annotation | None:
        if annotation_id is None:
            return None
        if annotation_id not in self._annotations:
            [(selection_id, fingerprint)] = self.session.rows("annotation_header", id=annotation_id)
            texts = self.session.table("annotation_texts", id=annotation_id)["text"]
            selection = self.selection(selection_id)
            lines = CodeLines(**self.session.arrays("annotation_lines", id=annotation_id))
            codes = unpack_codes(lines, selection.row_ids())
            types = self.session.arrays("annotation_types", id=annotation_id)["type"]
            annotation = Annotation(selection, codes, texts.cast(pa.large_string()).combine_chunks(), types)
            if len(texts) == 0 or annotation.fingerprint != fingerprint:
                raise damaged(f"annotation {annotation_id} does not match its fingerprint.")
            self._annotations[annotation_id] = annotation
        return self._annotations[annotation_id]

    def dataset(self, dataset_id: int) -> KeyedSet:
        if dataset_id not in self._datasets:
            [(selection_id, groups_id, ids_id, namespace)] = self.session.rows("dataset", id=dataset_id)
            self._datasets[dataset_id] = KeyedSet(
                self.selection(selection_id), self.annotation(groups_id), self.annotation(ids_id), namespace
            )
        return self._datasets[dataset_id]


def known_files(session: Session, sha256: str, registry_path: Path | None) -> list[tuple[Path | None, dict]]:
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
