"""A bounded sample of some parts, with what was declared of its rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from aner_db.audits.advice.answers import Answers, ranks, sketches
from aner_db.audits.advice.values import Values, coded, hashes_of
from aner_db.data.context import Context
from aner_db.records.keys import Annotation, NamedAnnotation
from aner_db.records.rows import RowSet
from aner_db.sources import arrays, numeric
from aner_db.sources.sampling import MOST_COLUMNS, sample_rows, sample_size

_LEAST_OF_PART = 500
_LARGE_CELL = 512  # bytes
_MOST_BYTES = 1 << 24  # of the columns with large cells


class Piece(NamedTuple):
    """Rows of one source. If there are several pieces, the first is the one that is trained on."""

    name: str
    context: Context
    rows: RowSet


@dataclass(frozen=True, eq=False)
class Sample:
    """Positions count through the sampled rows of each piece in turn.

    `folds` holds the name, the held-out rows and any own train rows of each fold of a single piece.
    """

    pieces: Sequence[Piece]
    size: int
    folds: Sequence[tuple[str, RowSet, RowSet | None]] = ()

    @classmethod
    def of(cls, pieces: Sequence[Piece], folds: Sequence[tuple[str, RowSet, RowSet | None]] = ()) -> Sample:
        sources = [piece.context.origin.source for piece in pieces]
        return cls(pieces, max(sample_size(own.row_count, len(own.column_names)) for own in sources), folds)

    def for_columns(self, count: int) -> Sample:
        """A few columns of a wide table can be read for more rows."""
        size = sample_size(max(piece.rows.source_rows for piece in self.pieces), count)
        is_larger = size > 1.5 * self.size and len(self) < self.total
        return replace(self, size=size) if is_larger else self

    @property
    def context(self) -> Context:
        return self.pieces[0].context

    @cached_property
    def total(self) -> int:
        return sum(piece.rows.row_count for piece in self.pieces)

    def __len__(self) -> int:
        return len(self.row_ids)

    @cached_property
    def rows_of_pieces(self) -> list[np.ndarray]:
        return [self._draw(piece.rows) for piece in self.pieces]

    def _draw(self, rows: RowSet) -> np.ndarray:
        """The source's own sample is preferred, since a lazy reader has kept it."""
        if self.total <= 2 * self.size:
            return rows.row_ids()
        share = max(min(_LEAST_OF_PART, self.size), self.size * rows.row_count // self.total)
        kept = sample_rows(rows.source_rows, self.size)
        if len(kept := kept[holds(rows, kept)]) >= share // 3:
            return kept
        return rows.row_ids()[sample_rows(rows.row_count, share)]

    @cached_property
    def row_ids(self) -> np.ndarray:
        return np.concatenate(self.rows_of_pieces)

    @cached_property
    def piece_of(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.pieces)), list(map(len, self.rows_of_pieces)))

    @cached_property
    def in_source_order(self) -> np.ndarray:
        """The positions of the rows that are from the first piece's source."""
        first = self.context.origin.sha256
        own = np.flatnonzero(np.array([p.rows.source_sha256 == first for p in self.pieces])[self.piece_of])
        return own[np.unique(self.row_ids[own], return_index=True)[1]]

    @cached_property
    def sides(self) -> np.ndarray | None:
        """The part of each row, or the first fold that holds it out. None if nothing is split yet."""
        if not self.folds:
            return self.piece_of if len(self.pieces) > 1 else None
        sides = np.full(len(self), len(self.folds))
        for number, (_, rows, _) in reversed(list(enumerate(self.folds))):
            if rows.row_count < len(self):  # there may be thousands of such small folds
                own = rows.row_ids()
                places = np.searchsorted(self.row_ids, own).clip(max=len(self) - 1)
                sides[places[self.row_ids[places] == own]] = number
            else:
                sides[holds(rows, self.row_ids)] = number
        return sides

    # Columns

    @cached_property
    def _cell_bytes(self) -> dict[str, float]:
        """For the columns that all pieces have, other than the answers. Of very many, the first and last."""
        sources = [piece.context.origin.source for piece in self.pieces]
        common = set.intersection(*(set(source.column_names) for source in sources))
        common -= {name for piece in self.pieces for name in piece.context.columns.answers()}
        names = [name for name in sources[0].column_names if name in common]
        if len(names) > MOST_COLUMNS:
            names = names[: MOST_COLUMNS // 2] + names[-MOST_COLUMNS // 2 :]
        first = self.rows_of_pieces[0][:32]
        cells = sources[0].sample(first, names)
        return {name: arrays.plain(own).nbytes / len(first) for name, own in zip(names, cells, strict=True)}

    @cached_property
    def columns(self) -> list[Values]:
        """Those with small cells."""
        return self.read([name for name, size in self._cell_bytes.items() if size <= _LARGE_CELL])

    def with_large_cells(self) -> tuple[Sample, list[Values]]:
        """Documents, images and vectors, for as many rows as fit."""
        large = {name: size for name, size in self._cell_bytes.items() if size > _LARGE_CELL}
        size = max(16, int(_MOST_BYTES / sum(large.values()))) if large else self.size
        sample = replace(self, size=size) if size < self.size else self
        return sample, sample.read(list(large))

    def read(self, names: Sequence[str]) -> list[Values]:
        if not names:
            return []
        cells = [piece.context.origin.source.sample(rows, names) for piece, rows in self._each()]
        declared, set_aside = self.context.columns.features, self.context.columns.set_aside()
        features = set(names) - set_aside if declared is None else set(declared)
        read = zip(names, zip(*cells, strict=True), strict=True)
        return [
            leaf for name, own in read for leaf in Values([name], own, is_feature=name in features).leaves()
        ]

    def _each(self) -> list[tuple[Piece, np.ndarray]]:
        return list(zip(self.pieces, self.rows_of_pieces, strict=True))

    # What was declared

    @cached_property
    def keys(self) -> list[np.ndarray]:
        """The codes of each key that was declared."""
        named = [{key.name: key.annotation for key in _keys_of(piece.context)} for piece in self.pieces]
        if {len(own) for own in named} == {1}:  # compared whatever their names
            return [self._codes([next(iter(own.values())) for own in named])]
        names = dict.fromkeys(name for own in named for name in own)
        return [self._codes([own.get(name) for own in named]) for name in names]

    @cached_property
    def answers(self) -> Answers | None:
        """None if there are none, or all are the same."""
        context, contexts = self.context, [piece.context for piece in self.pieces]
        if context.labels:
            answers = Answers(context.label_name, self._codes([own.labels for own in contexts]))
        elif context.label_sets:
            vectors = [sketches(piece.context.label_sets, rows) for piece, rows in self._each()]
            answers = Answers(context.label_name, vectors=np.concatenate(vectors))
        elif context.columns.target:
            targets = np.concatenate([_targets(piece.context, rows) for piece, rows in self._each()])
            answers = Answers(context.columns.target, vectors=ranks(targets)[:, None])
        else:
            return None
        return answers if answers.vary else None

    def _codes(self, annotations: Sequence[Annotation | None]) -> np.ndarray:
        """Equal for equal texts, and -1 for a row without one."""
        found = [
            np.full(len(rows), -1) if own is None else own.codes_at(rows)
            for own, rows in zip(annotations, self.rows_of_pieces, strict=True)
        ]
        codes = np.concatenate(found)
        if all(own is annotations[0] for own in annotations):
            return coded(codes, codes < 0)
        hashes = np.zeros(len(codes), np.uint64)
        texts = [
            arrays.take(own.texts, at[at >= 0]) for own, at in zip(annotations, found, strict=True) if own
        ]
        hashes[codes >= 0] = hashes_of(pa.concat_arrays(texts))
        return coded(hashes, codes < 0)


def _keys_of(context: Context) -> list[NamedAnnotation]:
    return [*context.keys_of_groups, *(key for key in context.times if key.kind == "per")]


def _targets(context: Context, rows: np.ndarray) -> np.ndarray:
    if context.columns.target is None:
        return np.full(len(rows), np.nan)
    source = context.origin.source
    [cells] = source.sample(rows, [context.columns.target])
    return numeric.to_numbers(cells, source.spelling).astype(float)


def holds(row_set: RowSet, rows: np.ndarray) -> np.ndarray:
    """Whether each of `rows` is in the set, which is not empty."""
    places = np.searchsorted(row_set.words, rows >> 6).clip(max=len(row_set.words) - 1)
    bits = row_set.bits[places] >> (rows & 63).astype(np.uint64) & np.uint64(1)
    return (row_set.words[places] == rows >> 6) & (bits == 1)
