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
        self._tokens, self._offsets = tokens, offsets
        self._runs = offsets[[0, -1]] if pack else offsets
        sizes = np.diff(self._runs)
        counts = np.where(sizes > 0, 1 - np.minimum(length - sizes, 0) // stride, 0)
        self._firsts = np.concatenate([[0], counts.cumsum()])  # the number of each run's first window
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
        runs = self._firsts.searchsorted(numbers, side="right") - 1
        steps = numbers - self._firsts[runs]
        starts = self._runs[runs] + steps * self.stride
        return starts, np.minimum(starts + self.length, self._runs[runs + 1]), steps

    def documents(self, numbers: np.ndarray) -> np.ndarray:
        """The positions in the view of the documents that have a token in these windows."""
        starts, stops, _ = self.spans(numbers)
        firsts = self._offsets.searchsorted(starts, side="right") - 1
        found = np.unique(_ranges(firsts, self._offsets.searchsorted(stops) - firsts))
        return found[self._offsets[found + 1] > self._offsets[found]]

    def arrays(self, numbers: np.ndarray) -> dict[str, np.ndarray]:
        count, length = len(numbers), self.length
        self.view.context.origin.limits.require("tensor_elements", count * length, "the array of windows")
        starts, stops, steps = self.spans(numbers)
        ids = np.zeros((count, length), np.int64)
        for row, (start, stop) in enumerate(zip(starts.tolist(), stops.tolist(), strict=True)):
            ids[row, : stop - start] = self._tokens[start:stop]
        positions = np.tile(np.arange(length), (count, 1))
        labels = np.where(positions < (stops - starts)[:, None], ids, NO_TARGET)
        labels[:, 0] = labels[steps > 0, : length - self.stride] = NO_TARGET
        if self.pack:
            firsts = self._offsets.searchsorted(starts, side="right")
            inside = self._offsets.searchsorted(stops) - firsts
            rows = np.arange(count).repeat(inside)
            columns = self._offsets[_ranges(firsts, inside)] - starts[rows]
            labels[rows, columns] = NO_TARGET
            restarts = np.zeros_like(positions)
            restarts[rows, columns] = columns
            positions -= np.maximum.accumulate(restarts, axis=1)
        return {"input_ids": ids, "position_ids": positions, "labels": labels}


def _ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The numbers of several ranges, end to end."""
    return (starts - sizes.cumsum() + sizes).repeat(sizes) + np.arange(sizes.sum())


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
