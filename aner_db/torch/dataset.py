"""TorchDataset: the rows or windows of a view as tensors."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch.utils import data as torch_data

from aner_db.api.views import Dataset, Windows
from aner_db.data.view import View, view_of
from aner_db.data.windows import WindowSet
from aner_db.errors import InputError, quoted
from aner_db.facade import inner_of

Load = Callable[[dict[str, Any]], Any]


class Positions(list[int]):
    """A batch that says which view it points into, so that a dataset over another can refuse it."""

    order: str


def items_of(value: object, what: str) -> tuple[View | WindowSet, View]:
    """What positions point into in a caller's Dataset or Windows, and the view of its rows."""
    if (windows := inner_of(value, WindowSet)) is not None:
        return windows, windows.view
    view = view_of(value, what)
    return view, view


class TorchDataset(torch_data.Dataset):
    """Item i is `(features, y)` for row i of the view: float32, with an int64 label or a float32 target.

    Several labels are a float32 vector of 0 and 1. `y` chooses if the view has both a label and a target.
    With neither, an item is `(features,)`. With `load`, an item is what that returns for the row as a
    dict. Over `Windows`, it is the window's dict, as tensors.
    """

    def __init__(
        self,
        view: Dataset | Windows,
        *,
        y: Literal["label", "target"] | None = None,
        load: Load | None = None,
    ) -> None:
        self._view = view
        items, _ = items_of(view, "the view of a TorchDataset")
        self._order = items.order_fingerprint()
        self._maker: _Features | _Loaded | _Windows
        if isinstance(items, WindowSet):
            if y is not None or load is not None:
                raise InputError("y and load have no effect on windows.", fix="leave them out.")
            self._maker = _Windows(items)
        elif load is None:
            self._maker = _Features(items, y)
        elif y is None:
            self._maker = _Loaded(items, load)
        else:
            raise InputError("y has no effect with load.", fix="return the label or target from load.")

    @property
    def view(self) -> Dataset | Windows:
        """What it serves."""
        return self._view

    def __len__(self) -> int:
        return len(self.view)

    def __getitem__(self, position: int | Sequence[int]) -> Any:
        """One item; or, for a list of positions, a whole batch that needs no collating."""
        if isinstance(position, list) or np.ndim(position):  # ndim would copy a list to look at it
            return self._maker.batch(self._checked(position))
        return self._maker.items(self._checked([position]))[0]

    def __getitems__(self, positions: Sequence[int]) -> list[Any]:
        """The items of a batch, gathered at once."""
        return self._maker.items(self._checked(positions))

    def __repr__(self) -> str:
        return f"<TorchDataset of {self.view!r}>"

    def _checked(self, positions: Any) -> np.ndarray:
        if isinstance(positions, Positions) and positions.order != self._order:
            raise InputError(
                "the sampler and the dataset are over different views, so it would pick other rows.",
                found=f"the dataset is over {self.view!r}.",
                fix="give TorchDataset and BatchSampler the same view, in the same order.",
            )
        return np.fromiter(map(operator.index, positions), np.int64)


class _Features:
    def __init__(self, view: View, y: str | None) -> None:
        self._view = view
        chosen = _chosen_y(view, y)
        # The matrix of several labels is made a batch at a time, as the whole may not fit in memory.
        self._is_multilabel = chosen == "label" and view.context.label_sets is not None
        self._y: np.ndarray | None = None
        if chosen and not self._is_multilabel:
            self._y = view.labels() if chosen == "label" else view.targets().astype(np.float32)
        if not view.feature_names():
            raise InputError(
                "this view has no numeric features.",
                fix="name some with features= when loading, or pass load=, a function from a row to its "
                "item.",
            )
        self.batch(np.arange(min(1, len(view))))  # read the source now, not once in each forked worker

    def batch(self, positions: np.ndarray) -> tuple[torch.Tensor, ...]:
        # Not select(), which refuses the repeats of a sampler that draws with replacement.
        batch = View(self._view.context, self._view.rows[positions])
        arrays = [batch.features("float32")]
        if self._is_multilabel:
            arrays.append(batch.label_matrix().astype(np.float32))
        elif self._y is not None:
            arrays.append(self._y[positions])
        return tuple(map(torch.from_numpy, arrays))

    def items(self, positions: np.ndarray) -> list[Any]:
        return list(zip(*(tensor.unbind() for tensor in self.batch(positions)), strict=True))


class _Loaded:
    def __init__(self, view: View, load: Load) -> None:
        if not callable(load):
            raise InputError(f"load must be a function from a row to its item, not {quoted(load, 60)}.")
        self._rows, self._source, self._load = view.rows, view.context.origin.source, load
        self._mixed = list(filter(self._source.is_mixed, self._source.column_names))

    def batch(self, positions: np.ndarray) -> Any:
        return torch_data.default_collate(self.items(positions))

    def items(self, positions: np.ndarray) -> list[Any]:
        row_ids = self._rows[positions]
        rows = self._source.table(row_ids).to_pylist()
        for column in self._mixed:  # which Arrow holds as text
            for row, cell in zip(rows, self._source.objects(column, row_ids), strict=True):
                row[column] = cell
        return list(map(self._item, rows, row_ids.tolist()))

    def _item(self, row: dict[str, Any], row_id: int) -> Any:
        try:
            return self._load(row)
        except (IndexError, StopIteration) as error:  # a loop would take these for the end of the data
            raise InputError(f"load failed on row ID {row_id}.", found=quoted(repr(error))) from error
        except Exception as error:
            error.add_note(f"load was given row ID {row_id}.")
            raise


class _Windows:
    def __init__(self, windows: WindowSet) -> None:
        self._windows = windows

    def batch(self, positions: np.ndarray) -> dict[str, torch.Tensor]:
        return {name: torch.from_numpy(array) for name, array in self._windows.arrays_at(positions).items()}

    def items(self, positions: np.ndarray) -> list[Any]:
        batch = self.batch(positions)
        return [dict(zip(batch, tensors, strict=True)) for tensors in zip(*batch.values(), strict=True)]


def _chosen_y(view: View, y: str | None) -> str | None:
    context = view.context
    has_label = context.labels is not None or context.label_sets is not None
    has_target = context.columns.target is not None
    if y not in (None, "label", "target"):
        raise InputError(f'y must be "label" or "target", not {quoted(y)}.')
    if y is None and has_label and has_target:
        raise InputError("this view has both a label and a target.", fix='pass y="label" or y="target".')
    return y or ("label" if has_label else "target" if has_target else None)
