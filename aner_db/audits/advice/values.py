"""The sampled cells of one column, in the forms that the rules compare."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from aner_db.errors import quoted
from aner_db.sources import arrays, canonical, numeric
from aner_db.sources.cells import Spelling
from aner_db.sources.identity.hashing import hash_bytes, mix

_PROSE_WORDS = 4
_WIDE = re.compile("[^\0-\u0dff]")  # from Thai on
_NO_VALUE = mix(np.array([canonical.MISSING], np.uint64))[0]


class Values:
    """There is a piece for each part, and their types may differ. `steps` lead to a field of the column."""

    def __init__(self, steps: Sequence[str], pieces: Sequence[pa.Array], *, is_feature: bool = False) -> None:
        self.steps, self.name, self.is_feature = steps, ".".join(steps), is_feature
        self.pieces = [arrays.plain(piece) for piece in pieces]
        self.types = [piece.type for piece in self.pieces if piece.null_count < len(piece)]

    def __str__(self) -> str:
        return quoted(self.name)

    def leaves(self, depth: int = 3) -> Iterator[Values]:
        """Itself, or the fields of a record, which keys and times can be read from."""
        kind = self.pieces[0].type
        if not (depth and pa.types.is_struct(kind) and all(piece.type == kind for piece in self.pieces)):
            yield self
            return
        for field, *pieces in zip(kind, *(piece.flatten() for piece in self.pieces), strict=True):
            yield from Values([*self.steps, field.name], pieces).leaves(depth - 1)

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """With NaN for a missing value."""
        if not self.types or not all(map(numeric.is_numeric, self.types)):
            return None
        return np.concatenate([numeric.to_numbers(piece, Spelling()) for piece in self.pieces], dtype=float)

    @cached_property
    def are_whole(self) -> bool:
        if (numbers := self.numbers) is None:
            return False
        return not any(((np.floor(some) < some) | np.isinf(some)).any() for some in (numbers[:99], numbers))

    @cached_property
    def texts(self) -> pa.Array | None:
        if not self.types or not all(map(arrays.is_text, self.types)):
            return None
        kind = pa.large_string()
        return pa.concat_arrays(
            [own if own.type == kind else pa.nulls(len(own), kind) for own in self.pieces]
        )

    @cached_property
    def examples(self) -> list[str]:
        """The starts of a few texts."""
        if self.texts is None:
            return []
        return [text[:500] for text in arrays.spread(self.texts.drop_null(), 200).to_pylist() if text]

    @cached_property
    def is_prose(self) -> bool:
        """In a script without spaces, two wide characters count as a word. Names of files are no prose."""
        if all(re.search(r"\w\.\w{2,4}$", text) for text in self.examples):
            return False
        words = [max(len(text.split()), len(_WIDE.findall(text)) // 2) for text in self.examples]
        return bool(np.mean(words) >= _PROSE_WORDS)

    @cached_property
    def hashes(self) -> np.ndarray:
        """Equal for equal values, whatever their type."""
        return np.concatenate([hashes_of(piece) for piece in self.pieces])

    @cached_property
    def codes(self) -> np.ndarray:
        """From 0, and in the order of the values if they are numbers. A missing value is -1."""
        numbers = self.numbers
        if numbers is not None and not (np.abs(numbers) > canonical.EXACT_FLOATS).any():
            return coded(numbers, np.isnan(numbers))
        return coded(self.hashes, self.hashes == _NO_VALUE)

    @cached_property
    def counts(self) -> np.ndarray:
        """Of the rows with each code."""
        return np.bincount(self.codes + 1)[1:]


def hashes_of(values: pa.Array) -> np.ndarray:
    cells = canonical.of_array(values)
    hashes = mix(cells.words.copy())
    return hashes + hash_bytes(cells.offsets(), cells.payload, 0) if len(cells.payload) else hashes


def coded(values: np.ndarray, is_missing: np.ndarray) -> np.ndarray:
    codes = np.full(len(values), -1)
    codes[~is_missing] = np.unique(values[~is_missing], return_inverse=True)[1]
    return codes
