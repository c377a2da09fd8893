"""Counts the batches of a sampler that have reached the training loop."""

from __future__ import annotations

import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from aner_db.errors import InputError

_LOADER_MODULES = ("torch.utils.data", "torchdata.", "accelerate.data_loader")  # all may read ahead
_KNOWN_LOADERS = ("_SingleProcessDataLoaderIter", "_MultiProcessingDataLoaderIter")


class Loop:
    """One loop over a sampler, and how far its consumer has got.

    It starts at its first batch, since a DataLoader makes iterators that it never reads. A DataLoader
    also reads ahead and tells its sampler nothing, so the loop looks up the call stack for the loader's
    iterator and reads the count kept there. Any reader that it does not recognise leaves it in doubt.
    """

    def __init__(self, begin: Callable[[Loop], Iterator[list[int]]]) -> None:
        """`begin` tells the sampler that this loop has started, and gives its batches."""
        self.handed_out = 0
        self.exhausted = False
        self.tracked: int | None = None
        self._begin = begin
        self._batches: Iterator[list[int]] | None = None
        self._requests = 0
        self._thread: threading.Thread | None = None
        self._doubt: str | None = None
        self._overtaken = False
        self._loader: dict[str, Any] | None = None  # the attributes of the DataLoader's iterator
        self._delivered: int | None = None  # its last count, once it is gone
        self._read_ahead = 0
        self._in_order = True

    def __iter__(self) -> Loop:
        return self

    def __next__(self) -> list[int]:
        if self._overtaken:
            raise InputError(
                "the sampler was moved while this loop was under way.",
                found="another loop over it started, or set_epoch() or load_state_dict() was called.",
                fix="start a new loop, and give each loader its own sampler.",
            )
        if self._batches is None:
            self._batches = self._begin(self)
            self._find_loader(sys._getframe(1))
        if self._loader is not None and self._requests - self.consumed() > self._read_ahead:
            self._doubt = "the DataLoader went on past a batch that it did not deliver."
        self._thread = threading.current_thread()
        self._requests += 1
        batch = next(self._batches, None)
        if batch is None:
            self.exhausted = True
            raise StopIteration
        self.handed_out += 1
        return batch

    def consumed(self) -> int:
        if self.tracked is not None:
            return self.tracked
        if self._loader is not None:
            return self._loader["_num_yielded"]
        return self.handed_out if self._delivered is None else self._delivered

    def doubt(self) -> str | None:
        """Why `consumed` cannot be trusted, if it cannot."""
        if self.tracked is not None:
            return None
        if self._thread is not threading.current_thread():
            return "another thread reads it, and may have read ahead."
        if self._loader is not None and self._loader["_sampler_iter"] is not self:
            return "the DataLoader was reset."
        if not self._in_order and 0 < self.consumed() < self.handed_out:
            return "with in_order=False the consumed batches need not be the first ones."
        return self._doubt

    def retire(self) -> None:
        self._release_loader()
        self._overtaken = not self.exhausted or self.consumed() < self.handed_out

    def _find_loader(self, frame: FrameType | None) -> None:
        readers = []
        while frame is not None:
            if (module := frame.f_globals.get("__name__", "")).startswith(_LOADER_MODULES):
                readers.append((module, frame))
            frame = frame.f_back
        if not readers:
            return
        iterator = readers[0][1].f_locals.get("self")
        found = getattr(iterator, "__dict__", {})
        if (
            type(iterator).__name__ not in _KNOWN_LOADERS
            or not all(module.startswith("torch.") for module, _ in readers)
            or found.get("_sampler_iter") is not self
            or found.get("_num_yielded") != 0
        ):
            self._doubt = "it is read through a wrapper, or by a kind of DataLoader that it does not know."
            return
        self._read_ahead = found.get("_prefetch_factor", 0) * found.get("_num_workers", 0)
        self._in_order = found.get("_in_order", True)
        # Holding the iterator itself would keep its workers alive after a `break`.
        self._loader = found
        self._watcher = weakref.ref(iterator, lambda _: self._release_loader())

    def _release_loader(self) -> None:
        if self._loader is not None:
            self._delivered, self._loader = self._loader["_num_yielded"], None
