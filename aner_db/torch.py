"""PyTorch: a dataset over a view, and a batch sampler with ranks and mid-epoch resume."""

from __future__ import annotations

import hashlib
import operator
import sys
import threading
import warnings
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import FrameType
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from aner_db.arguments import whole_number
from aner_db.errors import InputError, counted, quoted
from aner_db.selection import check_seed
from aner_db.views.context import HELD_OUT
from aner_db.views.dataset import Dataset, require_view
from aner_db.views.schedule import batch_order

try:
    import torch
    from torch.utils import data as torch_data
except ModuleNotFoundError as error:
    if error.name != "torch":
        raise
    raise ModuleNotFoundError(
        'aner_db.torch needs PyTorch.\n  Fix: pip install "aner-db[torch]".', name="torch"
    ) from error

__all__ = ["BatchSampler", "TorchDataset"]

Item = TypeVar("Item")

_STATE_FORMAT = 1
_LOADER_MODULES = ("torch.utils.data", "torchdata.", "accelerate.data_loader")  # all may read ahead
_KNOWN_LOADERS = ("_SingleProcessDataLoaderIter", "_MultiProcessingDataLoaderIter")


def _order_fingerprint(view: Dataset) -> str:
    """Unlike `view.fingerprint()`, it changes with the order, which positions depend on."""
    digest = hashlib.sha256(bytes.fromhex(view.source_sha256()))
    digest.update(np.ascontiguousarray(view.row_ids(), "<i8").data)
    return digest.hexdigest()


class _Positions(list[int]):
    """A batch that says which view it points into, so that a dataset over another can refuse it."""

    order: str


class TorchDataset(torch_data.Dataset):
    """Item i is `(features, y)` for row i of the view: float32, with an int64 label or a float32 target.

    `y` chooses if the view has both. With neither, an item is `(features,)`.
    """

    def __init__(self, view: Dataset, *, y: Literal["label", "target"] | None = None) -> None:
        self.view = require_view(view, "the view of a TorchDataset")
        self._order = _order_fingerprint(view)
        self._y = _chosen_y(view, y)
        if not view.feature_names():
            raise InputError(
                "this view has no numeric features.",
                fix="name some with features= when loading, or write a dataset of your own over view.ids().",
            )
        self._tensors(np.arange(min(1, len(view))))  # read the source now, not once in each forked worker

    def __len__(self) -> int:
        return len(self.view)

    def __getitem__(self, position: int | Sequence[int]) -> tuple[torch.Tensor, ...]:
        """One row; or, for a list of positions, a whole batch that needs no collating."""
        if np.ndim(position):
            return self._tensors(self._checked(position))
        return tuple(tensor[0] for tensor in self._tensors(self._checked([position])))

    def __getitems__(self, positions: Sequence[int]) -> list[tuple[torch.Tensor, ...]]:
        """The rows of a batch, gathered at once."""
        tensors = self._tensors(self._checked(positions))
        return list(zip(*(tensor.unbind() for tensor in tensors), strict=True))

    def __repr__(self) -> str:
        return f"<TorchDataset of {self.view!r}>"

    def _checked(self, positions: Any) -> np.ndarray:
        if isinstance(positions, _Positions) and positions.order != self._order:
            raise InputError(
                "the sampler and the dataset are over different views, so it would pick other rows.",
                found=f"the dataset is over {self.view!r}.",
                fix="give TorchDataset and BatchSampler the same view, in the same order.",
            )
        return np.fromiter(map(operator.index, positions), np.int64)

    def _tensors(self, positions: np.ndarray) -> tuple[torch.Tensor, ...]:
        # Not select(), which refuses the repeats of a sampler that draws with replacement.
        features = Dataset(self.view._context, self.view._rows[positions]).features("float32")
        arrays = (features,) if self._y is None else (features, self._y[positions])
        return tuple(map(torch.from_numpy, arrays))


def _chosen_y(view: Dataset, y: str | None) -> np.ndarray | None:
    has_label, has_target = view._context.labels is not None, view._context.columns.target is not None
    if y not in (None, "label", "target"):
        raise InputError(f'y must be "label" or "target", not {quoted(y)}.')
    if y is None and has_label and has_target:
        raise InputError("this view has both a label and a target.", fix='pass y="label" or y="target".')
    if y == "label" or (y is None and has_label):
        return view.labels()
    return view.targets().astype(np.float32) if y or has_target else None


class _Place(NamedTuple):
    """Which global batch comes next."""

    epoch: int
    step: int


class BatchSampler(torch_data.Sampler):
    """Yields one rank's slice of each global batch of `size` rows, as positions in the view.

    Epoch e has the order of `view.batches(size, seed=(seed + e) % 2**64)`. If the last batch has fewer
    rows than there are ranks, the spare ranks repeat its rows in training, with a warning, and skip
    that step on a validation or test view.
    """

    def __init__(
        self,
        view: Dataset,
        size: int,
        *,
        seed: int | None = None,
        shuffle: bool = True,
        rank: int = 0,
        world: int = 1,
    ) -> None:
        self._rows = len(require_view(view, "the view of a BatchSampler"))
        self._size, _ = batch_order(1, size, seed, shuffle)
        self._seed = None if seed is None else check_seed(seed)
        self._rank, self._world = whole_number(rank, "rank", 0), whole_number(world, "world", 1)
        self._held_out = view.role() in HELD_OUT
        self._steps = -(-self._rows // self._size)
        self._require_usable()
        self._identity = {
            "format": _STATE_FORMAT,
            "source_sha256": view.source_sha256(),
            "rows": self._rows,
            "fingerprint": view.fingerprint(),
            "order": _order_fingerprint(view),
            "seed": self._seed,
            "size": self._size,
        }
        self._start = _Place(0, 0)
        self._loop: _Loop | None = None  # the latest, which started at `_start`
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

    def __len__(self) -> int:
        """This rank's batches in a whole epoch."""
        if not self._held_out or self._rank < self._last_size:
            return self._steps
        return self._steps - 1 if self._rank < self._size else 0

    def __iter__(self) -> Iterator[list[int]]:
        self._move_to(self._next_start())  # now, as a persistent loader is about to reset its count
        return _Loop(self)

    def set_epoch(self, epoch: int) -> None:
        """Go to the start of an epoch. Naming the one under way keeps the place, as after a resume."""
        place = _Place(whole_number(epoch, "epoch", 0), 0)
        if not (self._loop and self._loop.doubt()) and self.epoch == place.epoch:
            place = self._next_start()
        self._move_to(place)

    def track(self, loader: Iterable[Item]) -> Iterator[Item]:
        """Loop over `loader`, counting each item as one consumed batch, whatever reads ahead inside it."""
        if not getattr(loader, "in_order", True):
            raise InputError(
                "batches that arrive out of order cannot be counted for a resume.",
                fix="leave in_order=True on the DataLoader.",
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
        return {**self._identity, **self._place()._asdict()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next loop start at the saved place. `rank` and `world` may have changed."""
        if not isinstance(state, Mapping) or not {*self._identity, *_Place._fields} <= state.keys():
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
        place = _Place(*(whole_number(state[key], f"the saved {key}", 0) for key in _Place._fields))
        if place.step >= self._steps:
            raise InputError(f"the saved step is {place.step:,}, and an epoch has only {self._steps:,}.")
        self._move_to(place)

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

    def _slices(self, start: _Place) -> Iterator[list[int]]:
        seed = None if self._seed is None else (self._seed + start.epoch) % 2**64
        _, shuffled = batch_order(self._rows, self._size, seed, shuffle=seed is not None)
        order = np.arange(self._rows) if shuffled is None else shuffled
        for step in range(start.step, len(self)):
            batch = order[step * self._size : (step + 1) * self._size]
            share, extra = divmod(len(batch), self._world)
            first = (self._rank * share + min(self._rank, extra)) if share else self._rank % len(batch)
            positions = _Positions(batch[first : first + max(1, share + (self._rank < extra))].tolist())
            positions.order = str(self._identity["order"])
            yield positions

    def _place(self) -> _Place:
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
        return _Place(epoch + 1, 0) if finished else _Place(epoch, step)

    def _next_start(self) -> _Place:
        loop, epoch = self._loop, self._start.epoch
        if loop is None:
            return self._start
        if loop.exhausted if loop.doubt() else self._start.step + loop.consumed() >= len(self):
            return _Place(epoch + 1, 0)
        # After a look at the first few batches, a score must still cover every row.
        return self._start if self._held_out else self._place()

    def _move_to(self, place: _Place, loop: _Loop | None = None) -> None:
        if self._loop is not None:
            self._loop.retire()
        self._start, self._loop = place, loop


class _Loop:
    """One loop over a sampler, and how far its consumer has got.

    It starts at its first batch, since a DataLoader makes iterators that it never reads. A DataLoader
    also reads ahead and tells its sampler nothing, so the loop looks up the call stack for the loader's
    iterator and reads the count kept there. Any reader that it does not recognise leaves it in doubt.
    """

    def __init__(self, sampler: BatchSampler) -> None:
        self.handed_out = 0
        self.exhausted = False
        self.tracked: int | None = None
        self._sampler = sampler
        self._batches: Iterator[list[int]] | None = None
        self._requests = 0
        self._thread: threading.Thread | None = None
        self._doubt: str | None = None
        self._overtaken = False
        self._loader: dict[str, Any] | None = None  # the attributes of the DataLoader's iterator
        self._delivered: int | None = None  # its last count, once it is gone
        self._read_ahead = 0
        self._in_order = True

    def __iter__(self) -> _Loop:
        return self

    def __next__(self) -> list[int]:
        if self._overtaken:
            raise InputError(
                "the sampler was moved while this loop was under way.",
                found="another loop over it started, or set_epoch() or load_state_dict() was called.",
                fix="start a new loop, and give each loader its own sampler.",
            )
        if self._batches is None:
            start = self._sampler._next_start()
            self._sampler._move_to(start, self)
            self._batches = self._sampler._slices(start)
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
