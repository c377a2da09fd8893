"""One pass over a view, to train or to score. Neither holds more than a block of features as float64."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from aner_db.classifiers import network
from aner_db.classifiers.inputs import BLOCK_ELEMENTS, Inputs
from aner_db.classifiers.optimizers import OPTIMIZERS
from aner_db.classifiers.state import Figures, Settings, State
from aner_db.data.view import View
from aner_db.errors import InputError
from aner_db.selection import permutation

_PIECE_ELEMENTS = 1 << 20  # of the widest layer's values; a larger batch sums its gradient over pieces


class Labelled(NamedTuple):
    view: View
    labels: np.ndarray  # indices into the model's classes


class Score(NamedTuple):
    loss: float
    accuracy: float


def next_state(
    settings: Settings,
    state: State,
    training: Labelled,
    validation: Labelled | None,
    advance: Callable[[int], object],
) -> State:
    """The model one epoch later. `state` stays as it is, and `advance` is told of the rows that are done."""
    with np.errstate(all="ignore"):
        trained, loss = _train(settings, state, _in_epoch_order(settings, state.epochs, training), advance)
    if not (
        math.isfinite(loss) and np.isfinite(trained.parameters).all() and np.isfinite(trained.moments).all()
    ):
        raise InputError(
            f"training diverged in epoch {state.epochs}, so the model stays as it was before that epoch.",
            found="the loss, a weight or the optimizer's state is no longer finite.",
            fix="start a new model with a lower learning_rate, or with standardized features.",
        )
    figures = Figures(loss, *score(settings, trained, validation)) if validation else Figures(loss)
    state.log[state.epochs :] = [figures]
    return replace(trained, epochs=state.epochs + 1)


def _in_epoch_order(settings: Settings, epoch: int, training: Labelled) -> Labelled:
    if settings.batch_size is None:
        return training
    view, labels = training
    order = permutation(len(view), (settings.seed + epoch) % 2**64)  # as view.batches() shuffles
    return Labelled(View(view.context, view.rows.take(order)), labels.take(order))


def _train(
    settings: Settings, state: State, training: Labelled, advance: Callable[[int], object]
) -> tuple[State, float]:
    view, labels = training
    widths, rows = settings.widths(state.inputs), len(view)
    batch_size = min(settings.batch_size or rows, rows)
    optimizer = OPTIMIZERS[settings.optimizer](
        settings.learning_rate, state.parameters.copy(), state.moments.copy(), state.steps
    )
    gradient, addend = np.empty_like(state.parameters), np.empty_like(state.parameters)
    layers, gradients, addends = (
        network.layers_of(vector, widths) for vector in (optimizer.parameters, gradient, addend)
    )
    pieces = _pieces(state.inputs, view, batch_size, _piece_rows(widths))
    loss = 0.0
    for start in range(0, rows, batch_size):
        done, stop = start, min(start + batch_size, rows)
        while done < stop:
            features, is_first = next(pieces), done == start
            own_labels = labels[done : done + len(features)]
            loss += network.backpropagate(
                layers, features, own_labels, stop - start, gradients if is_first else addends
            )
            if not is_first:
                gradient += addend
            done += len(features)
            advance(len(features))
        if not math.isfinite(loss):
            break
        optimizer.step(gradient)
    trained = replace(
        state, parameters=optimizer.parameters, moments=optimizer.moments, steps=optimizer.steps
    )
    return trained, loss / rows


def _piece_rows(widths: tuple[int, ...]) -> int:
    return max(1, _PIECE_ELEMENTS // max(widths))


def _pieces(inputs: Inputs, view: View, batch_size: int, piece_rows: int) -> Iterator[np.ndarray]:
    """The features in order: small batches are read several at a time, and large ones in pieces."""
    if batch_size <= piece_rows:
        batches_per_block = max(1, BLOCK_ELEMENTS // (batch_size * len(inputs.feature_names)))
        for block in inputs.blocks(view, batches_per_block * batch_size):
            for start in range(0, len(block), batch_size):
                yield block[start : start + batch_size]
    else:
        for start in range(0, len(view), batch_size):
            yield from inputs.blocks(View(view.context, view.rows[start : start + batch_size]), piece_rows)


def log_probabilities(
    settings: Settings, state: State, data: View | np.ndarray
) -> Iterator[tuple[slice, np.ndarray]]:
    """Block by block, the positions of some rows and their (rows, classes) log probabilities."""
    widths = settings.widths(state.inputs)
    layers, blocks = (
        network.layers_of(state.parameters, widths),
        state.inputs.blocks(data, _piece_rows(widths)),
    )
    start = 0
    while start < len(data):
        with np.errstate(all="ignore"):
            values = network.log_probabilities(layers, next(blocks))
        if not np.isfinite(values).all():
            raise InputError(
                "the model's scores for these rows overflow.",
                found="the features are far larger than those it was fitted on, or training has diverged.",
                fix="check the features' units, or start a new model with a lower learning_rate.",
            )
        yield slice(start, start + len(values)), values
        start += len(values)


def score(settings: Settings, state: State, labelled: Labelled) -> Score:
    view, labels = labelled
    loss, right = 0.0, 0
    for positions, values in log_probabilities(settings, state, view):
        own_labels = labels[positions]
        loss -= float((values[np.arange(len(values)), own_labels] / len(view)).sum())
        right += int(np.count_nonzero(values.argmax(axis=1) == own_labels))
    return Score(loss, right / len(view))
