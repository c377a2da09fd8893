"""The next-token examples of a view's documents, made when asked for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from aner_db.arguments import whole_number
from aner_db.data.context import keys_column
from aner_db.data.documents import DocumentItems, Encode, document_ids, read_documents
from aner_db.data.schedule import batch_order
from aner_db.data.view import View
from aner_db.errors import counted
from aner_db.examples import Example, example_at, gather_contexts
from aner_db.records.ragged import offsets_of


class ExampleArrays(NamedTuple):
    """Context i is `tokens[offsets[i]:offsets[i + 1]]`, and `targets[i]` follows it. All are int64."""

    tokens: np.ndarray
    offsets: np.ndarray
    targets: np.ndarray


@dataclass(frozen=True, eq=False)
class Corpus:
    view: View
    document_ids: np.ndarray
    width: int
    tokens: np.ndarray  # all documents, end to end
    offsets: np.ndarray  # where each document starts in `tokens`
    positions: np.ndarray  # of each token in its document; all but 0 are targets
    firsts: np.ndarray  # the number of each document's first example

    def places_of(self, numbers: np.ndarray) -> np.ndarray:
        """Where the target of each numbered example stands in `tokens`."""
        documents = self.firsts.searchsorted(numbers, side="right") - 1
        return self.offsets[documents] + numbers - self.firsts[documents] + 1

    def documents_at(self, places: np.ndarray) -> np.ndarray:
        return self.offsets.searchsorted(places, side="right") - 1


class ExampleSet(DocumentItems):
    """The inside of Examples: those of a whole corpus, or those whose targets stand at `places`."""

    __slots__ = ("_places", "corpus")

    def __init__(self, corpus: Corpus, places: np.ndarray | None = None) -> None:
        self.corpus = corpus
        self._places = places

    @classmethod
    def of(
        cls,
        view: View,
        column: str,
        width: int,
        encode: Encode | None,
        bos: int | None,
        eos: int | None,
    ) -> ExampleSet:
        width = whole_number(width, "width", 1)
        tokens, offsets = read_documents(view, column, encode, bos, eos)
        lengths = np.diff(offsets)
        # The narrowest type, as the time of a batch goes to fetching from memory.
        positions = np.arange(len(tokens)) - offsets[:-1].repeat(lengths)
        positions = positions.astype(np.min_scalar_type(lengths.max(initial=0)))
        firsts = offsets_of(np.maximum(lengths - 1, 0))
        return cls(
            Corpus(
                view, document_ids(view), min(width, max(len(tokens), 1)), tokens, offsets, positions, firsts
            )
        )

    @property
    def view(self) -> View:
        return self.corpus.view

    def __len__(self) -> int:
        return int(self.corpus.firsts[-1]) if self._places is None else len(self._places)

    def __getitem__(self, index: int) -> Example:
        index = self.checked_index(index, "example")
        return next(self._examples(index, index + 1))

    def __iter__(self) -> Iterator[Example]:
        for start in range(0, len(self), 4096):
            yield from self._examples(start, min(start + 4096, len(self)))

    def documents(self) -> View:
        if self._places is None:
            return self.corpus.view
        return self.corpus.view.select(np.unique(self.corpus.documents_at(self._places)))

    def batch_order(self, size: int, seed: int | None, shuffle: bool) -> tuple[int, np.ndarray]:
        """The checked batch size, and the places of the targets in the order of the epoch."""
        size, order = batch_order(len(self), size, seed, shuffle)
        corpus = self.corpus
        longest = min(corpus.width, int(np.diff(corpus.firsts).max(initial=0)))
        corpus.view.context.origin.limits.require(
            "tensor_elements", min(size, len(self)) * longest, "one batch"
        )
        places = np.flatnonzero(corpus.positions) if self._places is None else self._places
        return size, places if order is None else places.take(order)

    def arrays(self) -> ExampleArrays:
        corpus = self.corpus
        places = self._range(0, len(self))
        lengths = np.minimum(corpus.positions.take(places), corpus.width, dtype=np.int64)
        limits = corpus.view.context.origin.limits
        if len(lengths) * corpus.width > limits.tensor_elements:
            limits.require("tensor_elements", int(lengths.sum()), "the array of contexts")
        tokens, offsets = gather_contexts(corpus.tokens, places, lengths, corpus.width)
        return ExampleArrays(tokens, offsets, corpus.tokens.take(places).astype(np.int64))

    def to_arrow(self) -> pa.Table:
        tokens, offsets, targets = self.arrays()
        places = self._range(0, len(self))
        documents, positions = (
            self.corpus.documents_at(places),
            self.corpus.positions[places].astype(np.int64),
        )
        view, lengths = self.corpus.view, np.diff(offsets)
        rows, ids = view.rows[documents], view.context.ids
        return pa.table(
            {
                "document_id": rows if ids is None else keys_column(ids, rows),
                "target_position": positions,
                "context": pa.LargeListArray.from_arrays(offsets, tokens),
                "context_start": positions - lengths,
                "context_length": lengths,
                "target": targets,
            }
        )

    def __repr__(self) -> str:
        documents = counted(len(self.documents()), "document")
        role, width = self.corpus.view.role(), self.corpus.width
        return f"<Examples {role}: {len(self):,} from {documents}, width {width:,}>"

    def _range(self, start: int, stop: int) -> np.ndarray:
        if self._places is None:
            return self.corpus.places_of(np.arange(start, stop))
        return self._places[start:stop]

    def _examples(self, start: int, stop: int) -> Iterator[Example]:
        corpus = self.corpus
        places = self._range(start, stop)
        documents, positions = corpus.documents_at(places), corpus.positions[places]
        for document, position in zip(documents.tolist(), positions.tolist(), strict=True):
            tokens = corpus.tokens[corpus.offsets[document] :]
            yield example_at(corpus.document_ids.item(document), tokens, position, corpus.width)
