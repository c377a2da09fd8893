"""The next-token examples of a view's documents, made when asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from aner_db.arguments import whole_number
from aner_db.data.context import keys_column
from aner_db.data.schedule import batch_order
from aner_db.data.view import View, view_of
from aner_db.errors import InputError, counted, quoted
from aner_db.examples import Example, check_documents, example_at, gather_contexts, token_array
from aner_db.facade import inner_of
from aner_db.system import progress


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


class ExampleSet:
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
        encode: Callable[[str], Sequence[int]] | None,
        bos: int | None,
        eos: int | None,
    ) -> ExampleSet:
        width = whole_number(width, "width", 1)
        source = view.context.origin.source
        column = source.resolve(column)
        keys = view.ids()
        document_ids = view.rows if keys is None else keys
        cells = source.table(view.rows, [column])[column]
        mixed = source.objects(column, view.rows) if source.is_mixed(column) else None
        tokens, lengths = _read_tokens(cells, column, encode, document_ids, mixed)
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        check_documents(tokens, offsets, bos, eos, document_ids.item)
        # The narrowest types, as the time of a batch goes to fetching its tokens from memory.
        tokens = tokens.astype(np.min_scalar_type(tokens.max(initial=0)))
        positions = np.arange(len(tokens)) - offsets[:-1].repeat(lengths)
        positions = positions.astype(np.min_scalar_type(lengths.max(initial=0)))
        firsts = np.concatenate([[0], np.cumsum(np.maximum(lengths - 1, 0))])
        return cls(
            Corpus(view, document_ids, min(width, max(len(tokens), 1)), tokens, offsets, positions, firsts)
        )

    def __len__(self) -> int:
        return int(self.corpus.firsts[-1]) if self._places is None else len(self._places)

    def __getitem__(self, index: int) -> Example:
        index = whole_number(index, "the index of an example")
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no example {index}; there are {len(self):,}.")
        index %= len(self)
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


def documents_of(value: object, what: str) -> View:
    """The view inside a caller's Dataset, or that of the documents of their Examples."""
    examples = inner_of(value, ExampleSet)
    return view_of(value, what) if examples is None else examples.documents()


def _read_tokens(
    cells: pa.ChunkedArray,
    column: str,
    encode: Callable[[str], Any] | None,
    document_ids: np.ndarray,
    mixed: list[Any] | None,
) -> tuple[np.ndarray, np.ndarray]:
    """All documents' IDs end to end, and each document's length. `mixed` is what Arrow cannot hold."""
    import pyarrow.compute as pc

    if encode is not None:
        if not callable(encode) or pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type):
            raise InputError(
                f"encode must be a function, and {quoted(column)} a column of text for it to read."
            )
        documents = [np.empty(0, np.int64)]
        with progress("Encoding", len(cells), "document") as bar:
            for place, cell in enumerate(cells):
                # Text files cannot tell an empty cell from a missing one.
                text = cell.as_py() if cell.is_valid else ""
                if mixed is not None and cell.is_valid:
                    text = mixed[place]
                documents.append(token_array(encode(text), document_ids.item(place)))
                bar.update()
        return np.concatenate(documents), np.array([len(tokens) for tokens in documents[1:]], np.int64)

    item_type = getattr(cells.type, "value_type", None)
    if item_type is None or not (pa.types.is_integer(item_type) or pa.types.is_null(item_type)):
        raise InputError(
            f"column {quoted(column)} holds {cells.type}, not lists of integer IDs.",
            fix="for text, pass encode=, a function from one cell to its IDs.",
        )
    flat = pc.list_flatten(cells)
    if cells.null_count or flat.null_count:
        place = next(place for place, ids in enumerate(cells.to_pylist()) if ids is None or None in ids)
        raise InputError(f"document {quoted(document_ids.item(place))} has missing IDs in {quoted(column)}.")
    tokens = flat.cast(pa.int64(), safe=False).to_numpy()
    return tokens, pc.list_value_length(cells).to_numpy().astype(np.int64)
