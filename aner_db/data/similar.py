"""Similar: what makes two rows duplicates."""

from __future__ import annotations

import hashlib
import json
import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aner_db.arguments import column_names, file_path, whole_number
from aner_db.errors import InputError, printable, quoted
from aner_db.similarity.images import BITS as HASH_BITS
from aner_db.sources.arrays import read_only
from aner_db.sources.values import is_masked, to_numpy

_KINDS = ("text", "passages", "vectors", "files", "images", "columns")


@dataclass(frozen=True, repr=False)
class Similar:
    """What makes two rows duplicates. Make one with `text`, `passages`, `vectors`, `files` or `images`.

    A column may be a path into a nested one, such as "meta.title".
    """

    kind: str
    columns: tuple[str, ...] = ()
    threshold: Fraction | None = None
    within: str | None = None
    words: int | None = None
    root: Path | None = None
    distance: int | None = None
    matrix: np.ndarray | None = field(default=None, compare=False)
    digest: str | None = None  # of the matrix

    def __post_init__(self) -> None:
        if self.kind not in _KINDS or not (self.columns or self.digest):
            raise InputError(
                "a Similar is not made directly.",
                fix='call Similar.text("column"), or passages, vectors, files or images.',
            )

    @classmethod
    def text(cls, column: str, *, threshold: float = 0.8) -> Similar:
        """Texts whose sets of 5-character substrings have a Jaccard index of at least `threshold`.

        Letter case, punctuation and spacing do not count. An empty or missing text matches nothing.
        """
        return cls("text", (_column(column, "column"),), threshold=_threshold(threshold))

    @classmethod
    def passages(cls, column: str, *, within: str | None = None, words: int = 13) -> Similar:
        """A row of which `words` successive words, or all if it has fewer, occur in another row.

        `within` is the column of that other row, by default the same. The other side is streamed.
        """
        within = None if within is None or within == column else _column(within, "within")
        return cls(
            "passages", (_column(column, "column"),), within=within, words=whole_number(words, "words", 1)
        )

    @classmethod
    def vectors(cls, column: str | Sequence[str] | ArrayLike, *, threshold: float = 0.95) -> Similar:
        """Vectors with a cosine of at least `threshold`: a column of lists, or a list of numeric columns.

        It also takes a matrix with a row for each row of the whole table, in the order of loading.
        """
        if getattr(column, "ndim", 1) < 2 and not _lists_vectors(column):
            return cls("vectors", _several(column, "column"), threshold=_threshold(threshold))
        matrix = _matrix(column)
        digest = hashlib.sha256(repr((matrix.shape, matrix.dtype.str)).encode())
        digest.update(matrix.data)
        return cls("vectors", threshold=_threshold(threshold), matrix=matrix, digest=digest.hexdigest())

    @classmethod
    def files(cls, column: str, *, root: str | PathLike[str] | None = None) -> Similar:
        """Files with the same bytes. The column holds paths inside `root`, or the bytes themselves.

        By default `root` is the loaded folder, or that of the table's file, or the working directory.
        """
        return cls("files", (_column(column, "column"),), root=_root(root))

    @classmethod
    def images(cls, column: str, *, root: str | PathLike[str] | None = None, distance: int = 6) -> Similar:
        """Images whose perceptual hashes differ in at most `distance` of 64 bits. See `files` for `root`.

        It finds copies that were resized or saved again, and needs the extra `aner-db[images]`.
        """
        distance = whole_number(distance, "distance", 0)
        if distance >= HASH_BITS // 2:
            raise InputError(
                f"distance must be below {HASH_BITS // 2}, not {distance}.",
                found=f"unrelated images differ in about {HASH_BITS // 2} of {HASH_BITS} bits.",
            )
        return cls("images", (_column(column, "column"),), root=_root(root), distance=distance)

    @property
    def other_columns(self) -> tuple[str, ...]:
        """The columns that are read on the other side."""
        return self.columns if self.within is None else (self.within,)

    def describe(self) -> str:
        """One line that tells this search from others. It names no path."""
        names = [_spelled(name) for name in self.columns]
        if len(names) > 6:
            digest = hashlib.sha256(", ".join(names).encode()).hexdigest()[:8]
            names = [*names[:2], f"and {len(names) - 2:,} more ({digest})"]
        options = {
            "matrix": self.digest and self.digest[:12],
            "threshold": self.threshold and _decimal(self.threshold),
            "within": self.within and _spelled(self.within),
            "words": self.words,
            "distance": self.distance,
        }
        given = [f"{name}={value}" for name, value in options.items() if value is not None]
        return f"{self.kind}({', '.join([*names, *given])})"

    def __repr__(self) -> str:
        return f"<Similar {self.describe()}>"


def similar_of(by: Any, what: str = "by") -> Similar:
    """A Similar as it is, and the names of columns as a Similar that wants them equal."""
    if isinstance(by, Similar):
        return by
    if not isinstance(by, Iterable) or holds_a_similar(by):
        raise InputError(
            f"{what} must be one Similar, or a list of columns that must be equal, not {quoted(by, 60)}.",
            fix='pass, for example, Similar.text("question") or ["smiles"].',
        )
    return Similar("columns", _several(by, what))


def holds_a_similar(by: Any) -> bool:
    return isinstance(by, list | tuple) and any(isinstance(entry, Similar) for entry in by)


def _column(value: Any, what: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{what} must be the name of one column, not {quoted(value, 60)}.")
    return str(value)


def _several(value: Any, what: str) -> tuple[str, ...]:
    if names := tuple(dict.fromkeys(column_names(value, what))):
        return names
    raise InputError(f"{what} must name at least one column.")


def _lists_vectors(value: Any) -> bool:
    """As services and loops give embeddings: a list for each row."""
    return isinstance(value, list | tuple) and any(isinstance(v, list | np.ndarray) for v in value[:1])


def _matrix(value: Any) -> np.ndarray:
    if hasattr(value, "columns"):
        raise InputError(
            "Similar.vectors takes no frame, whose rows may be in another order than the table's.",
            fix="pass the names of the table's columns, or the frame's to_numpy().",
        )
    given = to_numpy(value, "the vectors")
    if given.dtype.kind not in "biuf" or given.ndim < 2 or not given.size or is_masked(given):
        raise InputError(
            "the vectors must be a matrix of numbers, none of them masked.",
            found=f"values of type {given.dtype} and shape {given.shape}.",
        )
    dtype = np.float64 if given.itemsize > 8 else given.dtype.newbyteorder("=")
    return read_only(np.array(given, dtype, order="C").reshape(len(given), -1))


def _root(value: Any) -> Path | None:
    return None if value is None else file_path(value, "root").absolute()


def _threshold(value: Any) -> Fraction:
    """The number as it is written: 0.8 is 4/5, which the nearest float exceeds."""
    is_number = isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool)
    if is_number and 0 < float(value) <= 1:
        return Fraction(str(value))
    raise InputError(f"threshold must be a number above 0 and at most 1, not {quoted(value, 60)}.")


def _decimal(number: Fraction) -> str:
    text = np.format_float_positional(float(number), trim="-")
    return text if Fraction(text) == number else str(number)


def _spelled(name: str) -> str:
    return printable(json.dumps(name, ensure_ascii=False))
