"""Counts the batches of a sampler that have reached the training loop."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from aner_db.arguments import whole_number
from aner_db.errors import InputError
from aner_db.torch.readers import Reader, has_accelerate, loader_frames


class Place(NamedTuple):
    """Which global batch comes next."""

    epoch: int
    step: int

    @classmethod
    def saved_in(cls, state: Mapping[str, Any]) -> Place:
        return cls(*(whole_number(state.get(key), f"the saved {key}", 0) for key in cls._fields))


class Owner(NamedTuple):
    """What a loop may ask of its sampler."""

    next_start: Callable[[], Place]
    begin: Callable[[Loop, Place], Iterator[list[int]]]
    go_to: Callable[[Place], None]


class Loop:
    """One loop over a sampler, and how far its consumer has got.

    It starts at its first batch, since a DataLoader makes iterators that it never reads. A DataLoader
    also reads ahead and tells its sampler nothing, so the loop takes the count from a `Reader`. Any loader
    that it does not recognise leaves it in doubt.
    """

    def __init__(self, owner: Owner) -> None:
        self.handed_out = 0
        self.exhausted = False
        self.tracked: int | None = None
        self.reader: Reader | None = None
        self._owner = owner
        self._start: Place | None = None
        self._batches: Iterator[list[int]] = iter(())
        self._requests = 0
        self._thread: threading.Thread | None = None
        self._doubt: str | None = None
        self._overtaken = False
        self._under_accelerate = False

    def __iter__(self) -> Loop:
        return self

    def __next__(self) -> list[int]:
        if self._overtaken:
            raise InputError(
                "the sampler was moved while this loop was under way.",
                found="another loop over it started, or set_epoch() or load_state_dict() was called.",
                fix="start a new loop, and give each loader its own sampler.",
            )
        if self._start is None:
            self._start = self._owner.next_start()
            self._batches = self._owner.begin(self, self._start)
            self._find_reader()
        if self.reader is not None and self._requests - self.reader.fetched() > self.reader.read_ahead:
            self._doubt = "the DataLoader went on past a batch that it did not deliver."
        self._thread = threading.current_thread()
        self._requests += 1
        batch = next(self._batches, None)
        if batch is None:
            self.exhausted = True
            raise StopIteration
        self.handed_out += 1
        return batch

    def state_dict(self) -> dict[str, int]:
        """torchdata's hook. It asks as it takes each batch, and keeps the answer for the one delivered."""
        epoch, step = self._start or self._owner.next_start()
        return (Place(epoch + 1, 0) if self.exhausted else Place(epoch, step + self.handed_out))._asdict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._owner.go_to(Place.saved_in(state))

    def consumed(self) -> int:
        if self.tracked is not None:
            return self.tracked
        return self.handed_out if self.reader is None else self.reader.delivered()

    def doubt(self) -> str | None:
        """Why `consumed` cannot be trusted, if it cannot."""
        if self.tracked is not None:
            return None
        if self._thread is not threading.current_thread():
            return "another thread reads it, and may have read ahead."
        if self.reader is not None and self.reader.has_left(self):
            return "the DataLoader was reset."
        if self.reader is not None and not self.reader.in_order and 0 < self.consumed() < self.handed_out:
            return "with in_order=False the consumed batches need not be the first ones."
        return self._doubt

    @property
    def starts_over(self) -> bool:
        """Accelerate runs a loop again after a `break`."""
        return self._under_accelerate and self.tracked is None

    def retire(self) -> None:
        if self.reader is not None:
            self.reader.release()
        self._overtaken = not self.exhausted or self.consumed() < self.handed_out

    def _find_reader(self) -> None:
        if frames := loader_frames():
            self.reader, self._under_accelerate = Reader.find(frames, self), has_accelerate(frames)
            if self.reader is None:
                self._doubt = (
                    "it is read through a wrapper, or by a kind of DataLoader that it does not know."
                )
