"""What the call stack tells of the loader that reads a sampler.

PyTorch's DataLoader has no hook that says how many batches it has delivered, and Accelerate passes its
count of loops to the same `set_epoch` as a user. All that relies on their insides is in this module.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import Iterator
from types import FrameType
from typing import Any

_ACCELERATE = "accelerate.data_loader"
_LOADER_MODULES = ("torch.utils.data", "torchdata.", _ACCELERATE)  # all may read ahead
_KNOWN_ITERATORS = {
    f"_{stateful}{processes}DataLoaderIter"
    for stateful in ("", "Stateful")
    for processes in ("SingleProcess", "MultiProcessing")
}


def loader_frames() -> list[FrameType]:
    """The frames of loaders that led to this call, innermost first."""
    return [frame for frame in _stack() if _module(frame).startswith(_LOADER_MODULES)]


def has_accelerate(frames: list[FrameType]) -> bool:
    return any(_module(frame) == _ACCELERATE for frame in frames)


def accelerate_starts_a_loop() -> bool:
    return has_accelerate([frame for frame in _stack() if frame.f_code.co_name == "__iter__"])


class Reader:
    """The iterator of a DataLoader, which keeps count of what it has delivered."""

    def __init__(self, iterator: Any, loader: Any, shard: Any) -> None:
        """`shard` is Accelerate's wrapper, if any, which holds one batch back until the last."""
        # Holding the iterator itself would keep its workers alive after a `break`.
        self._fields: dict[str, Any] | None = vars(iterator)
        self._iterator = weakref.ref(iterator, lambda _: self.release())
        self._loader, self._shard = (None if held is None else weakref.ref(held) for held in (loader, shard))
        self._loops_before = getattr(shard, "iteration", 0)
        self._skipped = iterator._num_yielded  # noqa: SLF001 (torchdata counts on from where it resumed)
        self._last_count = 0
        self.read_ahead = self._fields.get("_prefetch_factor", 0) * self._fields.get("_num_workers", 0)
        self.in_order = self._fields.get("_in_order", True)

    @classmethod
    def find(cls, frames: list[FrameType], batches: object) -> Reader | None:
        """The reader in these frames, if it is of a known kind and takes `batches` with nothing between."""
        iterator = frames[0].f_locals.get("self")
        owners = [frame.f_locals.get("self") for frame in frames if _module(frame) == _ACCELERATE]
        shard = next((owner for owner in owners if type(owner).__name__ == "DataLoaderShard"), None)
        if (
            type(iterator).__name__ not in _KNOWN_ITERATORS
            or vars(iterator).get("_sampler_iter") is not batches
            or "_num_yielded" not in vars(iterator)
            or (owners and (shard is None or getattr(shard, "skip_batches", False)))
        ):
            return None
        loaders = (frame.f_locals.get("loader") for frame in frames if frame.f_locals.get("self") is iterator)
        return cls(iterator, next((loader for loader in loaders if loader is not None), None), shard)

    def fetched(self) -> int:
        """The batches that have left the DataLoader."""
        return self._last_count if self._fields is None else self._fields["_num_yielded"] - self._skipped

    def delivered(self) -> int:
        """The batches that have reached the loop over it."""
        shard = self._shard() if self._shard and self._fields else None
        if shard is None or shard.end_of_dataloader or getattr(shard, "iteration", 0) > self._loops_before:
            return self.fetched()
        return max(0, self.fetched() - 1)

    def has_left(self, batches: object) -> bool:
        return self._fields is not None and self._fields["_sampler_iter"] is not batches

    def is_waiting(self) -> bool:
        """Whether its workers have read ahead, and nothing has been taken from it yet."""
        is_running = self._fields is not None and not self._fields.get("_shutdown", True)
        return is_running and not self.fetched() and self._loader is not None and self._loader() is not None

    def restart(self) -> None:
        """Have it drop what it read ahead and start a new loop, as it does for persistent workers."""
        if (iterator := self._iterator()) is not None and self._loader is not None:
            iterator._reset(self._loader())  # noqa: SLF001

    def release(self) -> None:
        self._last_count, self._fields = self.delivered(), None


def _stack() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe().f_back
    while frame := frame and frame.f_back:
        yield frame


def _module(frame: FrameType) -> str:
    return frame.f_globals.get("__name__", "")
