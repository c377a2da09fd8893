"""Rows and their keys in a container. Each row set and annotation is stored once."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

import numpy as np
import pyarrow as pa

from aner_db.audits.result import CHECK_NAMES
from aner_db.data.columns import Columns
from aner_db.data.context import ROLES
from aner_db.data.keys import MISSING_GROUPS
from aner_db.errors import Doubt
from aner_db.history.container import Field, Packer
from aner_db.records.keys import (
    GROUP_KINDS,
    NUMBER_KINDS,
    TIME_KINDS,
    Annotation,
    KeyedSet,
    NamedAnnotation,
    Rule,
)
from aner_db.records.rows import RowSet
from aner_db.records.searches import Search
from aner_db.records.times import UNIT_TITLES
from aner_db.records.uses import SeenRows
from aner_db.sources import INTEGER, UNTYPED, arrays
from aner_db.sources.identity.keys import integer_texts
from aner_db.store.annotation_lines import plain_integers

KEY_KINDS = (*GROUP_KINDS, "id", *TIME_KINDS)
_MOST_SOURCE_ROWS = 2**53
_FEW_KEYS = 1_000


class RowWriter:
    def __init__(self, packer: Packer) -> None:
        self._packer = packer
        self._tables: dict[str, list[dict[str, Any]]] = {"sources": [], "selections": [], "annotations": []}
        self._numbers: dict[tuple[str, str], int] = {}

    def view(self, seen: SeenRows) -> dict[str, Any]:
        """`seen.load` is left out: a path means nothing on another machine, and may be private."""
        rows = seen.rows
        return {
            "selection": self._row_set(rows.row_set),
            "keys": [
                {
                    "kind": kind,
                    "name": name,
                    "annotation": self._annotation(annotation) if len(annotation.codes) else None,
                    "is_partial": is_partial,
                }
                for kind, name, annotation, is_partial in rows.keys
            ],
            "terms": [term._asdict() for term in rows.terms],
            "remarks": [{"kind": "doubt", **doubt._asdict()} for doubt in seen.doubts],
            "searches": [search._asdict() for search in seen.searches],
            "key_columns": seen.key_columns,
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

    def _row_set(self, row_set: RowSet) -> int:
        source = row_set.source_sha256
        if ("sources", source) not in self._numbers:
            self._add("sources", source, sha256=source, rows=int(row_set.source_rows))
        if ("selections", row_set.fingerprint) not in self._numbers:
            self._add(
                "selections",
                row_set.fingerprint,
                source=self._numbers["sources", source],
                words=self._packer.add(row_set.words, "int64"),
                bits=self._packer.add(row_set.bits, "uint64"),
            )
        return self._numbers["selections", row_set.fingerprint]

    def _annotation(self, annotation: Annotation) -> int:
        if ("annotations", annotation.fingerprint) not in self._numbers:
            entry = {"selection": self._row_set(annotation.row_set), **self._values(annotation)}
            self._add("annotations", annotation.fingerprint, **entry)
        return self._numbers["annotations", annotation.fingerprint]

    def _values(self, annotation: Annotation) -> dict[str, Any]:
        if annotation.numbers is not None:
            return {"numbers": self._packer.add(annotation.numbers, "int64"), "unit": annotation.unit}
        add = self._packer.add
        entry = {"codes": add(annotation.codes, "int32"), "types": add(annotation.types, "uint8")}
        if len(annotation.texts) > _FEW_KEYS and (integers := plain_integers(annotation)) is not None:
            return {**entry, "integers": add(integers, "int64")}  # which compress far better than digits
        offsets, text = annotation.text_buffers()
        return {**entry, "offsets": add(offsets, "int64"), "text": add(text, "uint8")}


class RowReader:
    def __init__(self, header: Field) -> None:
        sources = [
            (source["sha256"].sha256(), source["rows"].integer(1, _MOST_SOURCE_ROWS))
            for source in header["sources"].items()
        ]
        header["sources"].require(len(dict(sources)) == len(sources), "lists a source twice")
        self._row_sets = [_row_set(entry, sources) for entry in header["selections"].items()]
        self._annotations = [_annotation(entry, self._row_sets) for entry in header["annotations"].items()]
        self._covered: set[tuple[Annotation, RowSet]] = set()
        self._unique: set[Annotation] = set()

    def view(self, entry: Field) -> SeenRows:
        row_set = entry["selection"].entry(self._row_sets)
        namespace = entry["namespace"].any_text() and entry["namespace"].name()
        terms = tuple(map(rule_in, entry.optional("terms", []).items()))
        return SeenRows(
            KeyedSet(row_set, self._keys(entry, row_set), namespace, terms),
            entry["role"].choice(ROLES),
            entry["role_declared"].flag(),
            entry["name"].optional_name(),
            doubts=tuple(map(_doubt, entry.optional("remarks", []).items())),
            searches=tuple(map(search_in, entry.optional("searches", []).items())),
            key_columns=None
            if (named := entry.optional("key_columns", None)).is_null
            else columns_in(named).of_keys(),
        )

    def _keys(self, view: Field, row_set: RowSet) -> tuple[NamedAnnotation, ...]:
        if not view.has("keys"):  # format 1 had one key of each kind, without a name
            listed = [(view["groups"], "group", "groups"), (view["ids"], "id", "id")]
            return tuple(self._key(*key, False, row_set) for key in listed if not key[0].is_null)
        keys = tuple(
            self._key(
                key["annotation"],
                key["kind"].choice(KEY_KINDS),
                key["name"].any_text(),
                key["is_partial"].flag(),
                row_set,
            )
            for key in view["keys"].items()
        )
        view["keys"].require(len({key[:2] for key in keys}) == len(keys), "has a name twice")
        return keys

    def _key(
        self, reference: Field, kind: str, name: str, is_partial: bool, row_set: RowSet
    ) -> NamedAnnotation:
        if reference.is_null and is_partial and kind == "group":
            return NamedAnnotation(kind, name, Annotation.of_no_rows(row_set), is_partial)
        annotation = reference.entry(self._annotations)
        reference.require((annotation.numbers is not None) == (kind in NUMBER_KINDS), "is of another kind")
        if not is_partial and (annotation, row_set) not in self._covered:
            reference.require(covers(annotation.row_set, row_set), "has no key for some of the rows")
            self._covered.add((annotation, row_set))
        if kind == "id" and annotation not in self._unique:
            reference.require(np.bincount(annotation.codes).max() == 1, "gives two rows one id")
            self._unique.add(annotation)
        return NamedAnnotation(kind, name, annotation, is_partial)


def columns_in(field: Field) -> Columns:
    def value(name: str, entry: Field) -> Any:
        is_text = isinstance(entry.value, str)
        if name in ("features", "exclude", "may_share") or (name in ("id", "multilabel") and not is_text):
            return entry.texts()
        if name == "groups" and not is_text:
            return {key: columns.texts() for key, columns in entry.members().items()}
        return entry.choice(MISSING_GROUPS) if name == "missing_groups" else entry.any_text()

    members = field.members([known.name for known in fields(Columns)])
    return Columns.from_details({name: value(name, entry) for name, entry in members.items()})


def rule_in(entry: Field) -> Rule:
    return Rule(entry["rule"].name(), entry["about"].optional_text(), entry["setting"].optional_text())


def _doubt(remark: Field) -> Doubt:
    remark["kind"].choice(["doubt"])
    return Doubt(
        None if remark["check"].is_null else remark["check"].choice(CHECK_NAMES), remark["detail"].any_text()
    )


def search_in(entry: Field) -> Search:
    return Search(
        entry["by"].any_text(),
        entry["miss_chance"].share(),
        entry["is_key"].flag(),
        compared=tuple(fingerprint.sha256() for fingerprint in entry["compared"].items()),
        gap=entry["gap"].optional_text(),
    )


def covers(outer: RowSet, inner: RowSet) -> bool:
    places = np.minimum(np.searchsorted(outer.words, inner.words), len(outer.words) - 1)
    return (
        outer.source_sha256 == inner.source_sha256
        and np.array_equal(outer.words[places], inner.words)
        and not (inner.bits & ~outer.bits[places]).any()
    )


def _row_set(entry: Field, sources: list[tuple[str, int]]) -> RowSet:
    sha256, source_rows = entry["source"].entry(sources)
    words = entry["words"].array("int64")
    bits = entry["bits"].array("uint64", len(words))
    entry.require(len(words) and bits.all(), "has no rows, or an empty word")
    entry.require(words[0] >= 0 and (words[1:] > words[:-1]).all(), "has words that do not rise from 0")
    end = int(words[-1]) * 64 + int(bits[-1]).bit_length()
    entry.require(end <= source_rows, "has rows past the end of its source")
    return RowSet(sha256, source_rows, words, bits)


def _annotation(entry: Field, row_sets: list[RowSet]) -> Annotation:
    row_set = entry["selection"].entry(row_sets)
    if entry.has("numbers"):
        numbers = entry["numbers"].array("int64", row_set.row_count)
        return Annotation.of_numbers(row_set, numbers, entry["unit"].choice(tuple(UNIT_TITLES)))
    codes = entry["codes"].array("int32", row_set.row_count)
    types = entry["types"].array("uint8")
    entry.require(codes.min() >= 0 and codes.max() < len(types), "has a code without a key")
    entry.require(types.max() <= UNTYPED, "has a key of an unknown type")
    texts = _texts(entry, len(types))
    for key_type in np.flatnonzero(np.bincount(types)):
        keys = texts.filter(arrays.from_numpy(types == key_type))
        # Rows with different codes count as different groups, so a repeated key would hide an overlap.
        entry.require(len(keys.unique()) == len(keys), "has a key twice")
        entry.require(key_type != INTEGER or _are_integers(keys), "has an integer key that is no Int64")
    return Annotation(row_set, codes, texts, types, may_look_alike=bool(types.any()))


def _texts(entry: Field, count: int) -> pa.Array:
    if entry.has("integers"):
        return integer_texts(entry["integers"].array("int64", count))
    offsets = entry["offsets"].array("int64", count + 1)
    text = entry["text"].array("uint8")
    spans_text = offsets[0] == 0 and offsets[-1] == len(text) and (offsets[1:] > offsets[:-1]).all()
    entry.require(spans_text, "has an empty key, or offsets that do not fit its text")
    entry.require(text.all(), "has a key with a NUL")
    texts = arrays.from_parts(offsets, text)
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:
        raise entry.fault("has a key that is not UTF-8") from None
    return texts


def _are_integers(texts: pa.Array) -> bool:
    try:
        return texts.cast(pa.int64()).cast(texts.type).equals(texts)
    except pa.ArrowInvalid:
        return False
