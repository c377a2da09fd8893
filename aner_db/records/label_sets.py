"""Several labels for each row, as codes into the distinct sets of them."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from aner_db.records.keys import INTEGER, STRING, Annotation, text_array
from aner_db.records.ragged import offsets_of, ranges


@dataclass(frozen=True, eq=False)
class LabelSets:
    """Each text of `annotation` is a JSON array of labels, as strings in code-point order, without spaces.

    Set `s` has the classes `members[starts[s] : starts[s + 1]]`, rising.
    """

    annotation: Annotation
    classes: Classes
    starts: np.ndarray  # int64
    members: np.ndarray  # int32

    @classmethod
    def of(cls, annotation: Annotation) -> LabelSets:
        lengths, codes, labels = _parsed(annotation)
        are_integers = all(re.fullmatch("0|-?[1-9][0-9]{0,17}", label) for label in labels)
        order = sorted(
            range(len(labels)), key=lambda code: int(labels[code]) if are_integers else labels[code]
        )
        ranks = np.empty(len(labels), np.int32)
        ranks[order] = np.arange(len(labels))
        members = ranks[codes]
        if are_integers and labels:  # 10 comes before 2 in the text
            owners = np.repeat(np.arange(len(lengths)) * len(labels), lengths)
            members = (np.sort(owners + members) - owners).astype(np.int32)
        types = np.full(len(labels), INTEGER if are_integers else STRING, np.uint8)
        classes = Classes(text_array([labels[code] for code in order]), types)
        return cls(annotation, classes, offsets_of(lengths), members)

    def matrix(self, rows: np.ndarray) -> np.ndarray:
        """A line for each row ID, with 1 under each of its classes."""
        sets = self.annotation.codes_at(rows)
        starts = self.starts[sets]
        lengths = self.starts[sets + 1] - starts
        matrix = np.zeros((len(rows), len(self.classes)), np.uint8)
        matrix[np.repeat(np.arange(len(rows)), lengths), self.members[ranges(starts, lengths)]] = 1
        return matrix


@dataclass(frozen=True, eq=False)
class Classes:
    """Integers in numeric order if every label spells one, and else text in code-point order."""

    texts: pa.Array  # large_string
    types: np.ndarray  # uint8

    def __len__(self) -> int:
        return len(self.types)

    def values(self) -> np.ndarray:
        labels = self.texts.to_pylist()
        return np.array(labels, object) if self.types.any() else np.array(list(map(int, labels)), np.int64)


def _parsed(annotation: Annotation) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """The size of each set, the codes of all their labels end to end, and the label of each code."""
    import pyarrow.compute as pc

    offsets, data = annotation.text_buffers()
    if (data == ord("\\")).any():
        sets = [json.loads(text) for text in annotation.texts.to_pylist()]
        lengths = np.array(list(map(len, sets)), np.int64)
        items = text_array([label for labels in sets for label in labels])
    else:  # every quote is then the start or the end of a label
        quotes = np.flatnonzero(data == ord('"'))
        lengths = np.diff(np.searchsorted(quotes, offsets)) // 2
        quotes[::2] += 1
        buffers = [None, pa.py_buffer(np.append(quotes, len(data))), pa.py_buffer(data)]
        pieces = pa.Array.from_buffers(pa.large_string(), len(quotes), buffers)
        every_other = pa.py_buffer(np.full(len(quotes) // 8 + 1, 0b01010101, np.uint8))
        items = pieces.filter(pa.Array.from_buffers(pa.bool_(), len(quotes), [None, every_other]))
    encoded = pc.dictionary_encode(items)
    codes = np.frombuffer(encoded.indices.buffers()[1] or b"", np.int32, len(items))
    return lengths, codes, encoded.dictionary.to_pylist()
