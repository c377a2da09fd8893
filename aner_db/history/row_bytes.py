"""Rows and their keys in a container. Each selection and annotation is stored once."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa

from aner_db.data.context import ROLES
from aner_db.history.container import Field, Packer
from aner_db.records.keys import Annotation, KeyedSet
from aner_db.records.rows import RowSet
from aner_db.records.uses import SeenRows
from aner_db.sources import arrays
from aner_db.sources.keys import INTEGER, UNTYPED

_MOST_SOURCE_ROWS = 2**53


class RowWriter:
    def __init__(self, packer: Packer) -> None:
        self._packer = packer
        self._tables: dict[str, list[dict[str, Any]]] = {"sources": [], "selections": [], "annotations": []}
        self._numbers: dict[tuple[str, str], int] = {}

    def view(self, seen: SeenRows) -> dict[str, Any]:
        """`seen.load` is left out: a path means nothing on another machine, and may be private."""
        rows = seen.rows
        return {
            "selection": self._selection(rows.selection),
            "groups": self._annotation(rows.groups),
            "ids": self._annotation(rows.ids),
            "namespace": rows.namespace,
            "role": seen.role,
            "role_declared": seen.role_declared,
            "name": seen.view_name,
        }

    def tables(self) -> dict[str, Any]:
        """What the views refer to. Call after the last `view`."""
        return self._tables

    def _add(self, table: str, identity: str, **entry: object) -> None:
        self._numbers[table, identity] = len(self._tables[table])
        self._tables[table].append(entry)

    def _selection(self, selection: RowSet) -> int:
        source = selection.source_sha256
        if ("sources", source) not in self._numbers:
            self._add("sources", source, sha256=source, rows=int(selection.source_rows))
        if ("selections", selection.fingerprint) not in self._numbers:
            self._add(
                "selections",
                selection.fingerprint,
                source=self._numbers["sources", source],
                words=self._packer.add(selection.words, "int64"),
                bits=self._packer.add(selection.bits, "uint64"),
            )
        return self._numbers["selections", selection.fingerprint]

    def _annotation(self, annotation: Annotation | None) -> int | None:
        if annotation is None:
            return None
        if ("annotations", annotation.fingerprint) not in self._numbers:
            offsets, text = annotation.text_buffers()
            self._add(
                "annotations",
                annotation.fingerprint,
                selection=self._selection(annotation.selection),
                codes=self._packer.add(annotation.codes, "int32"),
                types=self._packer.add(annotation.types, "uint8"),
                offsets=self._packer.add(offsets, "int64"),
                text=self._packer.add(text, "uint8"),
            )
        return self._numbers["annotations", annotation.fingerprint]


class RowReader:
    def __init__(self, header: Field) -> None:
        sources = [
            (source["sha256"].sha256(), source["rows"].integer(1, _MOST_SOURCE_ROWS))
            for source in header["sources"].items()
        ]
        header["sources"].require(len(dict(sources)) == len(sources), "lists a source twice")
        self._selections = [_selection(entry, sources) for entry in header["selections"].items()]
        self._annotations = [_annotation(entry, self._selections) for entry in header["annotations"].items()]
        self._covered: set[tuple[Annotation, RowSet]] = set()
        self._unique: set[Annotation] = set()

    def view(self, entry: Field) -> SeenRows:
        selection = entry["selection"].entry(self._selections)
        groups, ids = self._keys(entry["groups"], selection), self._keys(entry["ids"], selection)
        if ids is not None and ids not in self._unique:
            entry["ids"].require(np.bincount(ids.codes).max() == 1, "gives two rows one id")
            self._unique.add(ids)
        namespace = entry["namespace"].any_text() and entry["namespace"].name()
        return SeenRows(
            KeyedSet(selection, groups, ids, namespace),
            entry["role"].choice(ROLES),
            entry["role_declared"].flag(),
            entry["name"].optional_name(),
        )

    def _keys(self, reference: Field, selection: RowSet) -> Annotation | None:
        if reference.is_null:
            return None
        keys = reference.entry(self._annotations)
        if (keys, selection) not in self._covered:
            reference.require(_covers(keys.selection, selection), "has no key for some of the rows")
            self._covered.add((keys, selection))
        return keys


def _covers(outer: RowSet, inner: RowSet) -> bool:
    places = np.minimum(np.searchsorted(outer.words, inner.words), len(outer.words) - 1)
    return (
        outer.source_sha256 == inner.source_sha256
        and np.array_equal(outer.words[places], inner.words)
        and not (inner.bits & ~outer.bits[places]).any()
    )


def _selection(entry: Field, sources: list[tuple[str, int]]) -> RowSet:
    sha256, source_rows = entry["source"].entry(sources)
    words = entry["words"].array("int64")
    bits = entry["bits"].array("uint64", len(words))
    entry.require(len(words) and bits.all(), "has no rows, or an empty word")
    entry.require(words[0] >= 0 and (words[1:] > words[:-1]).all(), "has words that do not rise from 0")
    end = int(words[-1]) * 64 + int(bits[-1]).bit_length()
    entry.require(end <= source_rows, "has rows past the end of its source")
    return RowSet(sha256, source_rows, words, bits)


def _annotation(entry: Field, selections: list[RowSet]) -> Annotation:
    selection = entry["selection"].entry(selections)
    codes = entry["codes"].array("int32", selection.row_count)
    types = entry["types"].array("uint8")
    offsets = entry["offsets"].array("int64", len(types) + 1)
    text = entry["text"].array("uint8")
    entry.require(codes.min() >= 0 and codes.max() < len(types), "has a code without a key")
    entry.require(types.max() <= UNTYPED, "has a key of an unknown type")
    spans_text = offsets[0] == 0 and offsets[-1] == len(text) and (offsets[1:] > offsets[:-1]).all()
    entry.require(spans_text, "has an empty key, or offsets that do not fit its text")
    entry.require(text.all(), "has a key with a NUL")
    texts = arrays.from_parts(offsets, text)
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:
        raise entry.fault("has a key that is not UTF-8") from None
    for key_type in np.flatnonzero(np.bincount(types)):
        keys = texts.filter(arrays.from_numpy(types == key_type))
        # Rows with different codes count as different groups, so a repeated key would hide an overlap.
        entry.require(len(keys.unique()) == len(keys), "has a key twice")
        entry.require(key_type != INTEGER or _are_integers(keys), "has an integer key that is no Int64")
    return Annotation(selection, codes, texts, types)


def _are_integers(texts: pa.Array) -> bool:
    try:
        return texts.cast(pa.int64()).cast(texts.type).equals(texts)
    except pa.ArrowInvalid:
        return False
