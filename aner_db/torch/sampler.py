"""BatchSampler: batches with ranks and mid-epoch resume."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any, TypeVar

import numpy as np
from torch.utils import data as torch_data

from aner_db.api.views import Dataset, Windows
from aner_db.arguments import whole_number
from aner_db.data.schedule import batch_order
from aner_db.errors import InputError, counted, quoted
from aner_db.records.plans import HELD_OUT
from aner_db.selection import check_seed
from aner_db.torch.dataset import Positions, items_of
from aner_db.torch.loop import Loop, Owner, Place
from aner_db.torch.readers import accelerate_starts_a_loop

Item = TypeVar("Item")

_STATE_FORMAT = 1


class BatchSampler(torch_data.Sampler):
    """Yields one rank's slice of each global batch of `size` rows, as positions in the view.

    Epoch e has the order of `view.batches(size, seed=(seed + e) % 2**64)`. If the last batch has fewer
    rows than there are ranks, the spare ranks repeat its rows in training, with a warning, and skip
    that step on a validation or test view. Over `Windows`, it counts windows in place of rows.
    """

    _was_placed = False  # by set_epoch() or load_state_dict()

    def __init__(
        self,
        view: Dataset | Windows,
        size: int,
        *,
        seed: int | None = None,
        shuffle: bool = True,
        rank: int = 0,
        world: int = 1,
    ) -> None:
        items, rows = items_of(view, "the view of a BatchSampler")
        self._rows = len(items)
        self._size, _ = batch_order(1, size, seed, shuffle)
        self._seed = None if seed is None else check_seed(seed)
        self._rank, self._world = whole_number(rank, "rank", 0), whole_number(world, "world", 1)
        self._held_out = rows.role() in HELD_OUT
        self._steps = -(-self._rows // self._size)
        self._require_usable()
        self._identity = {
            "format": _STATE_FORMAT,
            "source_sha256": rows.source_sha256(),
            "rows": self._rows,
            "fingerprint": rows.fingerprint(),
            "order": items.order_fingerprint(),
            "seed": self._seed,
            "size": self._size,
        }
        self._start = Place(0, 0)
        self._loop: Loop | None = None  # the latest, which started at `_start`
        if self.repeated_rows:
            warnings.warn(
                f"the last batch has {counted(self._last_size, 'row')} for {self._world} ranks, so each "
                f"epoch repeats {counted(self.repeated_rows, 'row')} to keep the ranks in step.\n"
                "  Fix: accept it for training, or choose another size; do not score with this sampler.",
                stacklevel=2,
            )

    @property
    def epoch(self) -> int:
        """The epoch, from 0, that the next loop runs or finishes."""
        return self._next_start().epoch

    @property
    def repeated_rows(self) -> int:
        """How many rows the ranks together repeat in each epoch. Always 0 for held-out rows."""
        return 0 if self._held_out else max(0, self._world - self._last_size)

    @property
    def sampler(self) -> SimpleNamespace:
        """Where Lightning and Accelerate look for the `set_epoch` of a batch sampler."""
        return SimpleNamespace(set_epoch=self.set_epoch)

    def __len__(self) -> int:
        """This rank's batches in a whole epoch."""
        if not self._held_out or self._rank < self._last_size:
            return self._steps
        return self._steps - 1 if self._rank < self._size else 0

    def __iter__(self) -> Iterator[list[int]]:
        self._move_to(self._next_start())  # now, as a persistent loader is about to reset its count
        return Loop(Owner(self._next_start, self._begin, self._go_to))

    def set_epoch(self, epoch: int) -> None:
        """Go to the start of an epoch. Naming the one under way keeps the place, as after a resume."""
        place = Place(whole_number(epoch, "epoch", 0), 0)
        # Accelerate numbers its own loops from 0, knowing nothing of a resume.
        if accelerate_starts_a_loop() and (self._was_placed or place.epoch <= self.epoch):
            return
        if not (self._loop and self._loop.doubt()) and self.epoch == place.epoch:
            place = self._next_start()
        self._go_to(place)

    def track(self, loader: Iterable[Item]) -> Iterator[Item]:
        """Loop over `loader`, counting each item as one consumed batch, whatever reads ahead inside it."""
        if not getattr(loader, "in_order", True):
            raise InputError(
                "batches that arrive out of order cannot be counted for a resume.",
                fix="leave in_order=True on the DataLoader.",
            )
        if getattr(getattr(loader, "batch_sampler", None), "num_processes", 1) > 1:
            raise InputError(
                "Accelerate deals these batches out to several processes, so one loop cannot count them.",
                fix="give the sampler rank= and world=, and do not prepare() its loader.",
            )
        earlier, loop = self._loop, None
        for count, item in enumerate(loader, start=1):
            loop = loop or self._loop
            if loop is None or loop is earlier or count > loop.handed_out:
                raise InputError(
                    "track() got an item that does not stand for one batch of this sampler.",
                    fix="pass the loader that reads this sampler, before any loop over it has started.",
                )
            loop.tracked = count
            yield item
        if loop is not None and loop.exhausted and loop.tracked != loop.handed_out:
            raise InputError(
                "the loader in track() does not give one item for each batch, so its count was wrong.",
                found=f"{counted(loop.tracked or 0, 'item')} for {counted(loop.handed_out, 'batch')}.",
                fix="filter or join batches outside track().",
            )

    def state_dict(self) -> dict[str, Any]:
        """Plain values that say which batch follows the last one that the training loop received."""
        return self.state_at(*self._place())

    def state_at(self, epoch: int, step: int) -> dict[str, Any]:
        """The state after `step` batches of an epoch, for a trainer that counts them itself."""
        place = Place(whole_number(epoch, "epoch", 0), whole_number(step, "step", 0))
        return {**self._identity, **(Place(place.epoch + 1, 0) if step == self._steps else place)._asdict()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next loop start at the saved place. `rank` and `world` may have changed."""
        if not isinstance(state, Mapping) or not {*self._identity, *Place._fields} <= state.keys():
            raise InputError(
                "this is not the state of a BatchSampler.",
                found=quoted(state),
                fix="pass what state_dict() returned.",
            )
        differences = [
            f"{key} is {quoted(state[key])} in the state and {quoted(own)} here"
            for key, own in self._identity.items()
            if state[key] != own
        ]
        if differences:
            raise InputError(
                "the saved state belongs to a sampler with another view, order, seed or size.",
                found="; ".join(differences) + ".",
                fix="build the sampler as it was when saved; only rank and world may change.",
            )
        place = Place.saved_in(state)
        if place.step >= self._steps:
            raise InputError(f"the saved step is {place.step:,}, and an epoch has only {self._steps:,}.")
        self._go_to(place)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_start": self._next_start(), "_loop": None}

    def __repr__(self) -> str:
        batches = f"{counted(self._steps, 'batch')} of up to {self._size:,}"
        return f"<BatchSampler: {batches}, {counted(self._rows, 'row')}, rank {self._rank} of {self._world}>"

    @property
    def _last_size(self) -> int:
        return self._rows - (self._steps - 1) * self._size

    def _require_usable(self) -> None:
        if not self._rows:
            raise InputError("this view has no rows.")
        if self._rank >= self._world:
            raise InputError(f"rank must be below world, and {self._rank} is not below {self._world}.")
        if self._size < self._world and not self._held_out:
            raise InputError(
                f"a batch of {counted(self._size, 'row')} cannot be shared by {self._world} ranks.",
                fix="size is the global batch: pass the rows for each rank times world.",
            )

    def _begin(self, loop: Loop, start: Place) -> Iterator[list[int]]:
        self._move_to(start, loop)
        return self._slices(start)

    def _slices(self, start: Place) -> Iterator[list[int]]:
        seed = None if self._seed is None else (self._seed + start.epoch) % 2**64
        _, shuffled = batch_order(self._rows, self._size, seed, shuffle=seed is not None)
        order = np.arange(self._rows) if shuffled is None else shuffled
        for step in range(start.step, len(self)):
            batch = order[step * self._size : (step + 1) * self._size]
            share, extra = divmod(len(batch), self._world)
            first = (self._rank * share + min(self._rank, extra)) if share else self._rank % len(batch)
            positions = Positions(batch[first : first + max(1, share + (self._rank < extra))].tolist())
            positions.order = str(self._identity["order"])
            yield positions

    def _place(self) -> Place:
        loop, (epoch, step) = self._loop, self._start
        if loop is None:
            return self._start
        if doubt := loop.doubt():
            raise InputError(
                "the sampler cannot tell how many of its batches were consumed.",
                found=doubt,
                fix="loop with `for batch in sampler.track(loader)`, or start afresh with set_epoch().",
            )
        step += loop.consumed()
        # A rank that skips the last step stays in the epoch with the others until its loop ends.
        finished = step >= self._steps or (step >= len(self) and loop.exhausted)
        return Place(epoch + 1, 0) if finished else Place(epoch, step)

    def _next_start(self) -> Place:
        loop, epoch = self._loop, self._start.epoch
        if loop is None:
            return self._start
        if loop.exhausted if loop.doubt() else self._start.step + loop.consumed() >= len(self):
            return Place(epoch + 1, 0)
        # After a look at the first few batches, a score must still cover every row.
        return self._start if self._held_out or loop.starts_over else self._place()

    def _go_to(self, place: Place) -> None:
        """Lightning starts a loader's workers before it names the epoch, so those may have to start again."""
        self._was_placed = True
        reader = self._loop.reader if self._loop else None
        if reader is None or not reader.is_waiting():
            self._move_to(place)
        elif place != self._start:
            self._move_to(place)
            reader.restart()

    def _move_to(self, place: Place, loop: Loop | None = None) -> None:
        if self._loop is not None:
            self._loop.retire()
        self._start, self._loop = place, loop
