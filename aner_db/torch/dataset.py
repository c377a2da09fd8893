"""TorchDataset: the rows of a view as tensors."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch.utils import data as torch_data

from aner_db.api.views import Dataset
from aner_db.data.view import View, view_of
from aner_db.errors import InputError, quoted


class Positions(list[int]):
    """A batch that says which view it points into, so that a dataset over another can refuse it."""

    order: str


class TorchDataset(torch_data.Dataset):
    """Item i is `(features, y)` for row i of the view: float32, with an int64 label or a float32 target.

    Several labels are a float32 vector of 0 and 1. `y` chooses if the view has both a label and a target.
    With neither, an item is `(features,)`.
    """

    def __init__(self, view: Dataset, *, y: Literal["label", "target"] | None = None) -> None:
        self.view = view
        self._rows = view_of(view, "the view of a TorchDataset")
        self._order = self._rows.order_fingerprint()
        chosen = _chosen_y(self._rows, y)
        # The matrix of several labels is made a batch at a time, as the whole may not fit in memory.
        self._is_multilabel = chosen == "label" and self._rows.context.label_sets is not None
        self._y: np.ndarray | None = None
        if chosen and not self._is_multilabel:
            self._y = view.labels() if chosen == "label" else view.targets().astype(np.float32)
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
        if isinstance(position, list) or np.ndim(position):  # ndim would copy a list to look at it
            return self._tensors(self._checked(position))
        return tuple(tensor[0] for tensor in self._tensors(self._checked([position])))

    def __getitems__(self, positions: Sequence[int]) -> list[tuple[torch.Tensor, ...]]:
        """The rows of a batch, gathered at once."""
        tensors = self._tensors(self._checked(positions))
        return list(zip(*(tensor.unbind() for tensor in tensors), strict=True))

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

    def _tensors(self, positions: np.ndarray) -> tuple[torch.Tensor, ...]:
        # Not select(), which refuses the repeats of a sampler that draws with replacement.
        batch = View(self._rows.context, self._rows.rows[positions])
        arrays = [batch.features("float32")]
        if self._is_multilabel:
            arrays.append(batch.label_matrix().astype(np.float32))
        elif self._y is not None:
            arrays.append(self._y[positions])
        return tuple(map(torch.from_numpy, arrays))


def _chosen_y(view: View, y: str | None) -> str | None:
    context = view.context
    has_label = context.labels is not None or context.label_sets is not None
    has_target = context.columns.target is not None
    if y not in (None, "label", "target"):
        raise InputError(f'y must be "label" or "target", not {quoted(y)}.')
    if y is None and has_label and has_target:
        raise InputError("this view has both a label and a target.", fix='pass y="label" or y="target".')
    return y or ("label" if has_label else "target" if has_target else None)
