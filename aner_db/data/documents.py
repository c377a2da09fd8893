"""A view's rows as documents of token IDs, and what examples and windows have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from aner_db.arguments import whole_number
from aner_db.data.view import View, view_of
from aner_db.errors import InputError, quoted
from aner_db.examples import check_documents, token_array
from aner_db.facade import inner_of
from aner_db.records.ragged import offsets_of
from aner_db.sources.columns import Column
from aner_db.system import progress

Encode = Callable[[Any], Sequence[int]]
_Name = Callable[[int], Any]  # the ID of a document of a block, which only an error needs

_BLOCKS = 64  # only one at a time is held as int64
_LARGEST_BLOCK = 1 << 16


class DocumentItems(ABC):
    """Numbered items cut from documents: all those of a view, or a batch of them."""

    __slots__ = ()

    @property
    @abstractmethod
    def view(self) -> View:
        """The view that they were cut from, whole even for a batch."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def documents(self) -> View:
        """The view; for a batch, the documents that its items come from."""

    def checked_index(self, index: int, noun: str) -> int:
        index = whole_number(index, f"the index of {'an' if noun[0] in 'aeiou' else 'a'} {noun}")
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no {noun} {index}; there are {len(self):,}.")
        return index % len(self)


def documents_of(value: object, what: str) -> View:
    """The view inside a caller's Dataset, or that of the documents of their Examples or Windows."""
    items = inner_of(value, DocumentItems)  # type: ignore[type-abstract]
    return view_of(value, what) if items is None else items.documents()


def document_ids(view: View) -> np.ndarray:
    keys = view.ids()
    return view.rows if keys is None else keys


def read_documents(
    view: View,
    column: str,
    encode: Encode | None,
    bos: int | None,
    eos: int | None,
    *,
    pass_over_single: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """The checked IDs of all documents end to end, and the offsets of the documents in them.

    The IDs have the narrowest type that holds them. A document that is passed over has none.
    """
    column = view.context.origin.source.resolve(column)
    if encode is not None and not callable(encode):
        raise InputError(f"encode must be a function from one cell to its IDs, not {quoted(encode, 60)}.")
    tokens, offsets = np.empty(0, np.uint8), np.zeros(len(view) + 1, np.int64)
    with progress("Reading" if encode is None else "Encoding", len(view), "document") as bar:
        for first, cells in _blocks(view, column):
            name = partial(_document_id, view, first)
            if encode is None:
                block, lengths = _listed(cells.values, column, name)
                bar.update(len(cells))
            else:
                block, lengths = _encoded(cells, encode, name, bar)
            if pass_over_single and (lengths == 1).any():
                block, lengths = block[(lengths != 1).repeat(lengths)], np.where(lengths == 1, 0, lengths)
            ends = offsets_of(lengths)
            check_documents(block, ends, bos, eos, name)
            offsets[first : first + len(ends)] = ends + len(tokens)
            tokens = _appended(tokens, block)
    return tokens, offsets


def _blocks(view: View, column: str) -> Iterator[tuple[int, Column]]:
    """The cells in blocks, each with the position of its first. An empty view has one, for its type."""
    source, step = view.context.origin.source, min(len(view) // _BLOCKS + 1, _LARGEST_BLOCK)
    if not len(view):
        yield 0, Column(source.table(view.rows, [column])[column].combine_chunks())
    for number, (cells,) in enumerate(source.column_blocks([column], view.rows, step)):
        yield number * step, cells


def _document_id(view: View, first: int, place: int) -> Any:
    return document_ids(view).item(first + place)


def _appended(tokens: np.ndarray, block: np.ndarray) -> np.ndarray:
    """Grown in place, since joining the blocks at the end would hold every ID twice."""
    needed = np.promote_types(tokens.dtype, np.min_scalar_type(block.max(initial=0)))
    tokens, start = tokens.astype(needed, copy=False), len(tokens)
    tokens.resize(start + len(block), refcheck=False)
    tokens[start:] = block
    return tokens


def _encoded(cells: Column, encode: Encode, name: _Name, bar: Any) -> tuple[np.ndarray, np.ndarray]:
    kind = cells.values.type
    holds_lists = pa.types.is_list(kind) or pa.types.is_large_list(kind)
    documents = []
    for place, cell in enumerate(cells.objects()):
        # Text files cannot tell an empty cell from a missing one.
        ids = encode(cell if cell is not None else [] if holds_lists else "")
        documents.append(token_array(ids, partial(name, place)))
        bar.update()
    return np.concatenate([np.empty(0, np.int64), *documents]), np.fromiter(map(len, documents), np.int64)


def _listed(cells: pa.Array, column: str, name: _Name) -> tuple[np.ndarray, np.ndarray]:
    import pyarrow.compute as pc

    item_type = getattr(cells.type, "value_type", None)
    holds_lists = item_type is not None and not pa.types.is_dictionary(cells.type)
    if not holds_lists or not (pa.types.is_integer(item_type) or pa.types.is_null(item_type)):
        raise InputError(
            f"column {quoted(column)} holds {cells.type}, not lists of integer IDs.",
            fix="for text or messages, pass encode=, a function from one cell to its IDs.",
        )
    flat = pc.list_flatten(cells)
    if cells.null_count or flat.null_count:
        place = next(place for place, ids in enumerate(cells.to_pylist()) if ids is None or None in ids)
        raise InputError(f"document {quoted(name(place))} has missing IDs in {quoted(column)}.")
    tokens = flat.cast(pa.int64(), safe=False).to_numpy()
    return tokens, pc.list_value_length(cells).to_numpy().astype(np.int64)
