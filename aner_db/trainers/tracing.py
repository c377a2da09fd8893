"""Follows a trainer's loaders and datasets back to rows, and compares those with a view."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sized
from typing import Any

import numpy as np
from torch.utils import data as torch_data

from aner_db.data.documents import DocumentItems
from aner_db.data.view import View
from aner_db.errors import AnerError, InputError, counted, listed, quoted
from aner_db.facade import inner_of
from aner_db.sources import open_source, row_digests
from aner_db.sources.readers.hugging_face import is_dataset
from aner_db.torch import TorchDataset
from aner_db.trainers.marks import Mark

_Positions = np.ndarray | None  # None stands for all


class Trace:
    """How some data stands to a view. It holds nothing but the view's rows if it is neither of these:

    `foreign` says what it holds besides, and `unknown` names what could not be followed.
    """

    def __init__(self, data: object, view: View) -> None:
        self.view = view
        self.foreign: list[str] = []
        self.unknown: list[str] = []
        self.items = 0  # in the unknown datasets
        self._reached: list[np.ndarray] = []
        self._is_cut = False
        self._follow_loaders(data)

    @property
    def is_partial(self) -> bool:
        """Whether it is known to leave some of the view out."""
        reached = np.concatenate([self.view.rows[:0], *self._reached])
        return not self.unknown and (self._is_cut or not np.isin(self.view.rows, reached).all())

    def _follow_loaders(self, data: Any) -> None:
        if isinstance(data, Mapping | list | tuple):
            for loader in data.values() if isinstance(data, Mapping) else data:
                self._follow_loaders(loader)
        elif _is_plain_loader(data):
            if inner_of(data.dataset, View) is not None:
                raise InputError("a loader cannot read a view as it is.", fix="pass TorchDataset(view).")
            is_chosen = type(data.sampler) is torch_data.SubsetRandomSampler and _reads_its_sampler(data)
            self._follow(data.dataset, _vector(data.sampler.indices) if is_chosen else None)
        else:
            self._follow(data, None)

    def _follow(self, dataset: Any, positions: _Positions) -> None:
        if positions is not None and isinstance(dataset, Sized):
            _require_inside(positions, len(dataset))
        if _is_plain(dataset, TorchDataset):
            dataset = dataset.view
        if (view := inner_of(dataset, View)) is not None:
            self._add(view, view.rows if positions is None else view.rows[positions])
        elif (items := inner_of(dataset, DocumentItems)) is not None:  # type: ignore[type-abstract]
            self._is_cut |= positions is not None and len(np.unique(positions)) < len(items)
            self._add(items.documents(), items.documents().rows)
        elif _is_plain(dataset, torch_data.Subset):
            chosen = _vector(dataset.indices)
            self._follow(dataset.dataset, chosen if positions is None else chosen[positions])
        elif _is_plain(dataset, torch_data.ConcatDataset):
            self._follow_joined(dataset, positions)
        elif is_dataset(dataset):
            self._follow_table(dataset, positions)
        else:
            self._give_up(dataset, positions)

    def _follow_joined(self, joined: torch_data.ConcatDataset, positions: _Positions) -> None:
        chosen = np.arange(len(joined))[slice(None) if positions is None else positions]
        for dataset, stop in zip(joined.datasets, joined.cumulative_sizes, strict=True):
            start = stop - len(dataset)
            if len(own := chosen[(start <= chosen) & (chosen < stop)]):
                self._follow(dataset, own - start)

    def _follow_table(self, dataset: Any, positions: _Positions) -> None:
        """A Hugging Face dataset, known by its values or else only by its marks."""
        rows = None
        if hasattr(dataset, "num_rows"):
            with contextlib.suppress(AnerError):  # such as a source that cannot be read again
                rows = _rows_by_value(dataset, positions, self.view)
        if rows is not None:
            self._add(self.view, rows)
            return
        self.unknown.append("a Hugging Face dataset whose columns do not identify the rows")
        self.items += _count(dataset, positions)
        self.foreign += [
            f"it was made from the {mark.role} rows {mark.fingerprint[:8]} of the split {mark.split}."
            for mark in Mark.all_in(dataset.description)
            if not mark.is_within(self.view)
        ]

    def _give_up(self, dataset: Any, positions: _Positions) -> None:
        """A wrapper may take any share of what it holds, but cannot be right if none of that is."""
        self.unknown.append(f"a {type(dataset).__name__}")
        self.items += _count(dataset, positions)
        held = [getattr(dataset, name, None) for name in ("dataset", "view")]
        for inner in (Trace(own, self.view) for own in held if own is not None and own is not dataset):
            if not any(map(len, inner._reached)):  # noqa: SLF001
                self.foreign += inner.foreign

    def _add(self, origin: View, rows: np.ndarray) -> None:
        if origin.source_sha256() != self.view.source_sha256():
            self.foreign.append(f"it has rows of another source: {origin!r}.")
            return
        is_inside = np.isin(rows, self.view.rows)
        self._reached.append(rows[is_inside])
        if len(outside := np.unique(rows[~is_inside])):
            name = "" if origin is self.view else f" of {quoted(origin.context.name or origin.role())}"
            self.foreign.append(
                f"it has {counted(len(outside), 'other row')}{name}: row IDs {listed(outside[:6].tolist())}."
            )


def _rows_by_value(dataset: Any, positions: _Positions, view: View) -> np.ndarray | None:
    """The source's rows that equal the dataset's, or None. Of equal rows, the view's come first."""
    source = view.context.origin.source
    names = [name for name in dataset.column_names if name in source.column_names]
    holds_nothing_else = len(names) == len(dataset.column_names) and dataset.format["type"] != "custom"
    identifies = len(names) == len(source.column_names) or view.context.columns.id in names
    if not (names and (identifies or holds_nothing_else)):
        return None
    given = open_source(dataset.select_columns(names), limits=view.context.origin.limits)
    everything = np.arange(source.row_count)
    order = np.concatenate([view.rows, np.setdiff1d(everything, view.rows)])
    chosen = np.arange(len(dataset)) if positions is None else np.unique(positions % len(dataset))
    known, wanted = (
        row_digests(*both).view("V16").ravel() for both in [(source, names, order), (given, names, chosen)]
    )
    ranked = np.argsort(known, kind="stable")
    wanted.sort()
    firsts, stops = (known[ranked].searchsorted(wanted, side) for side in ("left", "right"))
    if (firsts == stops).any():
        return None
    # The second copy of a row stands for the second such row of the source, so that values which
    # the view shares with other rows, such as a label, do not pass for the view's.
    copies = np.arange(len(wanted)) - wanted.searchsorted(wanted)
    return order[ranked[np.minimum(firsts + copies, stops - 1)]]


def _require_inside(positions: np.ndarray, count: int) -> None:
    if len(outside := positions[(positions < -count) | (positions >= count)]):
        raise InputError(
            f"a Subset or a sampler picks positions that a dataset of {counted(count, 'item')} lacks.",
            found=f"positions {listed(outside[:6].tolist())}.",
            fix="row IDs are not positions in a part: make each dataset with TorchDataset(view).",
        )


def _is_plain(dataset: object, kind: type) -> bool:
    """Whether it is of this kind, and no subclass has changed which rows its items are."""
    return isinstance(dataset, kind) and all(
        getattr(type(dataset), name, None) is getattr(kind, name, None)
        for name in ("__getitem__", "__getitems__")
    )


def _is_plain_loader(loader: Any) -> bool:
    """A subclass with a loop of its own may serve more than its dataset."""
    return isinstance(loader, torch_data.DataLoader) and type(loader).__iter__.__module__.startswith(
        ("torch.", "torchdata.", "accelerate.")
    )


def _reads_its_sampler(loader: torch_data.DataLoader) -> bool:
    return loader.batch_sampler is None or getattr(loader.batch_sampler, "sampler", None) is loader.sampler


def _vector(positions: Any) -> np.ndarray:
    return np.asarray(positions, np.int64)


def _count(dataset: object, positions: _Positions) -> int:
    if positions is not None:
        return len(positions)
    return len(dataset) if isinstance(dataset, Sized) else 0
