"""A model as plain values: all that a checkpoint holds besides the history."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from aner_db.arguments import whole_number
from aner_db.classifiers.inputs import Inputs
from aner_db.classifiers.optimizers import OPTIMIZERS
from aner_db.errors import InputError, listed, quoted
from aner_db.records.uses import SeenRows
from aner_db.selection import check_seed


class Settings(NamedTuple):
    hidden: tuple[int, ...]
    optimizer: str
    learning_rate: float
    batch_size: int | None  # None is the whole view
    seed: int

    @classmethod
    def checked(cls, hidden: Any, optimizer: Any, learning_rate: Any, seed: Any) -> Settings:
        if not isinstance(hidden, Iterable) or isinstance(hidden, str | bytes | Mapping | set | frozenset):
            raise InputError(
                f"hidden must be a sequence of layer widths, not {quoted(hidden)}.",
                fix="write hidden=(64,) for one layer of 64 units.",
            )
        if not isinstance(optimizer, str) or optimizer not in OPTIMIZERS:
            raise InputError(f"optimizer must be one of {listed(OPTIMIZERS)}, not {quoted(optimizer)}.")
        widths = tuple(whole_number(width, "the width of a hidden layer", 1) for width in hidden)
        return cls(widths, optimizer, _rate(learning_rate), None, check_seed(seed))

    def widths(self, inputs: Inputs) -> tuple[int, ...]:
        return len(inputs.feature_names), *self.hidden, len(inputs.classes)


def _rate(value: Any) -> float:
    try:
        if isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) < math.inf:
            return float(value)
    except OverflowError:
        pass
    raise InputError(f"learning_rate must be a finite number above 0, not {quoted(value)}.")


class Figures(NamedTuple):
    """One epoch of the log. Without a validation view, its two figures are NaN."""

    loss: float
    validation_loss: float = math.nan
    validation_accuracy: float = math.nan


class TrainingView(NamedTuple):
    seen: SeenRows
    order: str  # SHA-256 of the row IDs, in the view's order


@dataclass(frozen=True, eq=False)
class State:
    """A model between two epochs. It is replaced in one assignment, so an interruption cannot split it."""

    inputs: Inputs
    parameters: np.ndarray
    moments: np.ndarray  # (the optimizer's moment_count, parameters)
    steps: int
    epochs: int
    # Only the first `epochs` entries count: the states of one fit share the list, to spare a copy each epoch.
    log: list[Figures]
    trained_on: tuple[TrainingView, ...] = ()
    unrecorded: tuple[SeenRows, ...] = ()  # validation views that were scored though the history refused them
