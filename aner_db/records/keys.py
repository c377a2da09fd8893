"""Labels and keys for sets of rows."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from aner_db.records.rows import RowSet

INTEGER, STRING, UNTYPED, BOOLEAN = range(4)  # the types of keys, as the SQL macro `type_name` has them


def key_value(text: str, type_code: int) -> int | bool | str:
    """A stored key or label as a Python value."""
    if type_code == INTEGER and text.removeprefix("-").isdecimal():
        return int(text)
    return text.lower() == "true" if type_code == BOOLEAN else text


@dataclass(frozen=True, eq=False)
class Annotation:
    """A label, group, id or stratum for each row of a set, in row order, as codes into typed texts.

    One of times or weights has `numbers` instead, and its only text is their unit.
    """

    row_set: RowSet
    codes: np.ndarray  # int32
    texts: pa.Array  # large_string
    types: np.ndarray  # uint8
    may_look_alike: bool = True  # False once it is known that no two of its values do
    numbers: np.ndarray | None = None  # int64
    integers: np.ndarray | None = None  # what the texts were made from, if known

    @classmethod
    def of_numbers(cls, row_set: RowSet, numbers: np.ndarray, unit: str) -> Annotation:
        codes = np.broadcast_to(np.int32(0), len(numbers))
        return cls(row_set, codes, text_array([unit]), np.full(1, STRING, np.uint8), False, numbers)

    @classmethod
    def of_no_rows(cls, source: RowSet) -> Annotation:
        """That of a key which every row lacks."""
        return cls(
            source.without(source), np.empty(0, np.int32), text_array([]), np.empty(0, np.uint8), False
        )

    @property
    def unit(self) -> str:
        return self.text_buffers()[1].tobytes().decode()

    def text_buffers(self) -> tuple[np.ndarray, np.ndarray]:
        """The offsets, from 0, and the UTF-8 bytes of `texts`."""
        _, offset_buffer, text_buffer = self.texts.buffers()
        offsets = np.frombuffer(offset_buffer, np.int64)[self.texts.offset :][: len(self.texts) + 1]
        text = np.frombuffer(text_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
        return (offsets - offsets[0] if offsets[0] else offsets), text

    @cached_property
    def content_fingerprint(self) -> str:
        """Leaves the types out, so that keys read from CSV and from Parquet give the same request."""
        offsets, text = self.text_buffers()
        digest = hashlib.sha256(
            bytes.fromhex(self.row_set.fingerprint) + len(self.texts).to_bytes(8, "little")
        )
        of_rows = (self.codes, "<i4") if self.numbers is None else (self.numbers, "<i8")
        for array, layout in (of_rows, (offsets, "<i8"), (text, "u1")):
            digest.update(np.ascontiguousarray(array, layout).data)
        return digest.hexdigest()

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(bytes.fromhex(self.content_fingerprint) + self.types.tobytes()).hexdigest()

    @cached_property
    def _covered_rows(self) -> np.ndarray:
        return self.row_set.row_ids()

    def codes_at(self, rows: np.ndarray) -> np.ndarray:
        """The code of each row, or -1 for one that it does not cover."""
        if self.row_set.is_whole:
            return self.codes.take(rows)
        if not len(self.codes):
            return np.full(len(rows), -1, np.int32)
        places = np.searchsorted(self._covered_rows, rows).clip(max=len(self.codes) - 1)
        return np.where(self._covered_rows[places] == rows, self.codes[places], np.int32(-1))

    def numbers_at(self, rows: np.ndarray) -> np.ndarray:
        """The number of each row, which it must cover."""
        assert self.numbers is not None
        return self.numbers.take(rows if self.row_set.is_whole else np.searchsorted(self._covered_rows, rows))


def text_array(texts: Sequence[str]) -> pa.Array:
    """Built from buffers, since pa.array imports pandas."""
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(texts), buffers)


class NamedAnnotation(NamedTuple):
    """Only a partial one may lack some of the rows.

    A keyed set has the kinds "group", "duplicates", "id", "time", "time_end" and "per", the column within
    whose values an order in time is kept. A split also has a "label", and strata.
    """

    kind: str
    name: str
    annotation: Annotation
    is_partial: bool = False


class Rule(NamedTuple):
    """A claim that the registry checks, such as that the key which it is `about` is kept apart."""

    rule: str
    about: str | None = None
    setting: str | None = None


DUPLICATES = "duplicates"  # both the kind and the name of the key that a search makes
GROUP_KINDS = ("group", DUPLICATES)
TIME_KINDS = ("time", "time_end", "per")
NUMBER_KINDS = ("time", "time_end", "weight")

# The term of a table of counts, whose rows each stand for many and are known by their groups alone.
# Such a table has groups, no ids, and a weight of this name, with underscores after it if need be.
COUNTS = Rule("counts")
COUNT_COLUMN = "rows"


def shared_names(rules: Iterable[Rule]) -> tuple[str, ...]:
    """The keys and the time that these rules let parts share."""
    return tuple(rule.about for rule in rules if rule.rule == "may_share" and rule.about is not None)


def first_of_kind(named: Iterable[NamedAnnotation], kind: str) -> Annotation | None:
    return next((entry.annotation for entry in named if entry.kind == kind), None)


@dataclass(frozen=True, eq=False)
class KeyedSet:
    """The rows of a view, and the keys by which they are compared with other rows."""

    row_set: RowSet
    keys: tuple[NamedAnnotation, ...] = ()
    namespace: str = ""
    terms: tuple[Rule, ...] = ()  # what it allows and demands where it is the side that is held out

    def of_kind(self, kind: str) -> tuple[NamedAnnotation, ...]:
        return tuple(key for key in self.keys if key.kind == kind)

    @property
    def keys_of_groups(self) -> tuple[NamedAnnotation, ...]:
        return tuple(key for key in self.keys if key.kind in GROUP_KINDS)

    @property
    def groups(self) -> Annotation | None:
        """The first key of groups that was declared."""
        return first_of_kind(self.keys, "group")

    @property
    def ids(self) -> Annotation | None:
        return first_of_kind(self.keys, "id")

    @cached_property
    def fingerprint(self) -> str:
        """As the SQL macro `changed_keyed_sets` computes it."""
        words = [self.row_set.fingerprint, _sha256(self.namespace)]
        for kind, name, annotation, is_partial in self.keys:
            stored = [annotation.fingerprint] if len(annotation.codes) else []
            words += [kind, _sha256(name), *stored, json.dumps(is_partial)]
        for rule, *details in self.terms:
            words += [rule, *("-" if detail is None else _sha256(detail) for detail in details)]
        return _sha256(" ".join(words))


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
