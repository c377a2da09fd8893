"""Windows of a view's tokens for causal transformers, made when asked for."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from aner_db.arguments import flag, whole_number
from aner_db.data.documents import DocumentItems, Encode, read_documents
from aner_db.data.schedule import batch_order
from aner_db.data.view import View
from aner_db.errors import InputError, counted
from aner_db.records.ragged import offsets_of

NO_TARGET = -100


class Layout:
    """Where each numbered window lies in the tokens.

    Windows slide over a run of tokens, `stride` at a time: over each document, or if packed over them all.
    A window's targets are the tokens that the one before it did not reach, but for the first of a document.
    """

    def __init__(
        self, view: View, tokens: np.ndarray, offsets: np.ndarray, length: int, stride: int, pack: bool
    ) -> None:
        self.view, self.length, self.stride, self.pack = view, length, stride, pack
        tokens.resize(len(tokens) + length, refcheck=False)
        self._tokens, self._offsets = tokens, offsets
        self._counting = np.arange(length, dtype=np.min_scalar_type(length - 1))
        sizes = offsets[-1:] if pack else np.diff(offsets)
        counts = np.where(sizes > 0, 1 - np.minimum(length - sizes, 0) // stride, 0)
        self._firsts = offsets_of(counts)  # the number of each run's first window
        # A packed window whose one new token starts a document has no target, and its loss would be NaN.
        idle = (
            np.unique(offsets[(offsets >= length) & (offsets < offsets[-1])])
            if pack and stride == 1
            else offsets[:0]
        )
        self._before_idle = idle - length + 1 - np.arange(len(idle))
        self.count = int(self._firsts[-1]) - len(idle)

    @cached_property
    def digest(self) -> bytes:
        settings = f"{self.view.order_fingerprint()} {self.length} {self.stride} {self.pack}"
        digest = hashlib.sha256(settings.encode())
        for array in (self._offsets, self._tokens):
            digest.update(array.astype(array.dtype.newbyteorder("<"), copy=False).data)
        return digest.digest()

    def spans(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Where each window starts and stops in the tokens, and how many come before it in its run."""
        if len(self._before_idle):
            numbers = numbers + self._before_idle.searchsorted(numbers, side="right")
        if self.pack:
            starts = numbers * self.stride
            return starts, np.minimum(starts + self.length, self._offsets[-1]), numbers
        runs = self._firsts.searchsorted(numbers, side="right") - 1
        steps = numbers - self._firsts[runs]
        starts = self._offsets[runs] + steps * self.stride
        return starts, np.minimum(starts + self.length, self._offsets[runs + 1]), steps

    def documents(self, numbers: np.ndarray) -> np.ndarray:
        """The positions in the view of the documents that have a token in these windows."""
        starts, stops, _ = self.spans(numbers)
        found = np.unique(self._documents_in(starts, stops)[0])
        return found[self._offsets[found + 1] > self._offsets[found]]

    def arrays(self, numbers: np.ndarray) -> dict[str, np.ndarray]:
        count, length = len(numbers), self.length
        self.view.context.origin.limits.require("tensor_elements", count * length, "the array of windows")
        starts, stops, steps = self.spans(numbers)
        ids, positions, labels = np.empty((3, count, length), np.int64)
        self._copy_tokens(starts, stops - starts, ids, labels)
        if self.stride < length - 1:
            labels[steps > 0, : length - self.stride] = NO_TARGET
        if self.pack and count:
            columns, places = self._restarts(starts, stops)
            labels.ravel()[places[:-1]] = NO_TARGET
            # In the narrowest type, this is several times as fast as copying each document's positions.
            shifts = columns.astype(self._counting.dtype).repeat(places[1:] - places[:-1])
            positions[:] = self._counting - shifts.reshape(count, length)
        else:
            labels[:, 0] = NO_TARGET
            positions[:] = self._counting.astype(np.int64)
        return {"input_ids": ids, "position_ids": positions, "labels": labels}

    def _copy_tokens(
        self, starts: np.ndarray, sizes: np.ndarray, ids: np.ndarray, labels: np.ndarray
    ) -> None:
        # Each token starts a line of this view, which the padding at the end of the tokens makes whole.
        tokens, length = self._tokens, self.length
        lines = np.ndarray((len(tokens) - length + 1, length), tokens.dtype, tokens, 0, tokens.strides * 2)
        if 4 * sizes.sum() < ids.size:  # mostly padding, which is faster to write first
            width = sizes.max()
            is_real = np.arange(width) < sizes[:, None]
            ids.fill(0)
            labels.fill(NO_TARGET)
            ids[:, :width][is_real] = labels[:, :width][is_real] = lines[starts, :width][is_real]
            return
        narrow, short = lines[starts], (sizes < length).nonzero()[0]
        padded = list(zip(short.tolist(), sizes[short].tolist(), strict=True))
        for row, size in padded:
            narrow[row, size:] = 0
        ids[:] = labels[:] = narrow
        for row, size in padded:
            labels[row, size:] = NO_TARGET

    def _documents_in(self, starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The documents of each span, end to end, empty ones included; and how many each span has."""
        firsts = self._offsets.searchsorted(starts, side="right") - 1
        counts = self._offsets.searchsorted(stops) - firsts
        ends = counts.cumsum()
        return (firsts + counts - ends).repeat(counts) + np.arange(ends[-1]), counts

    def _restarts(self, starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each window, or a document in one, starts: its column, and its place in all rows end to end.

        The places close with the end of the last row.
        """
        documents, counts = self._documents_in(starts, stops)
        columns = np.maximum(self._offsets[documents] - starts.repeat(counts), 0)
        end = len(starts) * self.length
        return columns, np.concatenate([columns + np.arange(0, end, self.length).repeat(counts), [end]])


class WindowSet(DocumentItems):
    """The inside of Windows: all those of a layout, or those with these `numbers`."""

    __slots__ = ("_numbers", "layout")

    def __init__(self, layout: Layout, numbers: np.ndarray | None = None) -> None:
        self.layout = layout
        self._numbers = numbers

    @classmethod
    def of(
        cls,
        view: View,
        column: str,
        length: int,
        stride: int | None,
        pack: bool,
        encode: Encode | None,
        bos: int | None,
        eos: int | None,
    ) -> WindowSet:
        length, pack = whole_number(length, "length", 2), flag(pack, "pack")
        view.context.origin.limits.require("tensor_elements", length, "the length of a window")
        stride = length - 1 if stride is None else whole_number(stride, "stride", 1)
        if stride >= length:
            raise InputError(
                f"a stride of {stride:,} would skip targets between windows of length {length:,}.",
                found="the first token of a window is never a target, so windows must overlap by one.",
                fix=f"leave stride out, which makes it {length - 1:,}, or pass a smaller one.",
            )
        tokens, offsets = read_documents(view, column, encode, bos, eos, pass_over_single=True)
        return cls(Layout(view, tokens, offsets, length, stride, pack))

    @property
    def view(self) -> View:
        return self.layout.view

    def __len__(self) -> int:
        return self.layout.count if self._numbers is None else len(self._numbers)

    def __getitem__(self, index: int) -> dict[str, np.ndarray]:
        arrays = self.arrays_at(np.array([self.checked_index(index, "window")]))
        return {name: array[0] for name, array in arrays.items()}

    def __iter__(self) -> Iterator[dict[str, np.ndarray]]:
        return map(self.__getitem__, range(len(self)))

    def documents(self) -> View:
        return self.view if self._numbers is None else self.view.select(self.layout.documents(self._numbers))

    def order_fingerprint(self) -> str:
        """Changes with what any position holds: with the documents, their order, the tokens or the cuts."""
        numbers = b"all" if self._numbers is None else self._numbers.astype("<i8").tobytes()
        return hashlib.sha256(self.layout.digest + numbers).hexdigest()

    def batch_order(self, size: int, seed: int | None, shuffle: bool) -> tuple[int, np.ndarray]:
        """The checked batch size, and the numbers of the windows in the order of the epoch."""
        size, order = batch_order(len(self), size, seed, shuffle)
        elements = min(size, len(self)) * self.layout.length
        self.view.context.origin.limits.require("tensor_elements", elements, "one batch")
        order = np.arange(len(self)) if order is None else order
        return size, order if self._numbers is None else self._numbers.take(order)

    def arrays(self) -> dict[str, np.ndarray]:
        return self.layout.arrays(np.arange(len(self)) if self._numbers is None else self._numbers)

    def arrays_at(self, positions: np.ndarray) -> dict[str, np.ndarray]:
        """The arrays of the windows at these positions, which may repeat, or count from the end."""
        if len(positions) and not 0 <= positions.min() <= positions.max() < len(self):
            positions = np.array([self.checked_index(position, "window") for position in positions])
        return self.layout.arrays(positions if self._numbers is None else self._numbers.take(positions))

    def __repr__(self) -> str:
        layout, documents = self.layout, counted(len(self.documents()), "document")
        shape = f"length {layout.length:,}, stride {layout.stride:,}{', packed' if layout.pack else ''}"
        return f"<Windows {self.view.role()}: {len(self):,} from {documents}, {shape}>"
