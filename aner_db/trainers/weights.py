"""Knows the weights that were trained in this process, so that a new history cannot pass them off as fresh.

The usual accident is a model that is made outside a loop over folds. Weights are known by their values, so
a copy, a new wrapper or a loaded file is known too, and a model that was initialised again is not.
"""

from __future__ import annotations

import hashlib
import weakref
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

import torch

_TENSORS = 16  # the largest that training changed
_SAMPLES = 256  # of each tensor
_MOST_STATES = 4096
_MOST_CHARACTERS = 1 << 27

Digests = Sequence[bytes]  # of a model's parameters, largest first


class Past(NamedTuple):
    """The uid of a fit, and its history as a checkpoint would hold it."""

    fit: str
    history: str


class _Training(NamedTuple):
    before: frozenset[bytes]
    past: Past


_running: weakref.WeakKeyDictionary[torch.nn.Module, _Training] = weakref.WeakKeyDictionary()
# Oldest first. Runs that are seeded alike reach the same weights, so each state has a history for each fit.
_states: dict[frozenset[bytes], dict[str, str]] = {}


def start(model: torch.nn.Module, present: Digests, past: Past) -> None:
    _running[model] = _Training(frozenset(present), past)


def update(model: torch.nn.Module, history: str) -> None:
    """The history of a model in training has grown."""
    if (training := _running.get(model)) is not None:
        _running[model] = training._replace(past=training.past._replace(history=history))


def remember(model: torch.nn.Module) -> None:
    """Keep the present weights of a model in training."""
    if model in _running:
        _keep(_running[model], list(_digests(model)))


def _keep(training: _Training, present: Digests) -> None:
    changed = [digest for digest in present if digest not in training.before]
    if state := frozenset(changed[:_TENSORS]):
        _states[state] = {**_states.pop(state, {}), training.past.fit: training.past.history}
        while len(_states) > _MOST_STATES or (len(_states) > 1 and _characters() > _MOST_CHARACTERS):
            del _states[next(iter(_states))]


def finish(model: torch.nn.Module) -> None:
    remember(model)
    _running.pop(model, None)


def read(model: torch.nn.Module) -> Digests:
    """Its present weights. Those of all models in training are kept, as a run may have been interrupted."""
    present = list(_digests(model))
    for other, training in list(_running.items()):
        _keep(training, present if other is model else list(_digests(other)))
    return present


def histories_of(digests: Digests, known: Set[str]) -> list[str]:
    """Those of the remembered states that a model has half of or more, but for the `known` fits."""
    present = set(digests)
    # Two runs that are seeded alike can agree in some weights, or in all.
    present.difference_update(*(state for state, fits in _states.items() if not known.isdisjoint(fits)))
    found = [fits for state, fits in _states.items() if 2 * len(state & present) >= len(state)]
    return list(dict.fromkeys(next(reversed(fits.values())) for fits in found))


def _digests(model: torch.nn.Module) -> Iterator[bytes]:
    """One for each parameter, largest first. Sharded, lazy and quantized ones are of other types."""
    plain = (own for own in model.parameters() if type(own) is torch.nn.Parameter)
    readable = [own for own in plain if own.layout == torch.strided and not own.is_meta and own.numel()]
    for parameter in sorted(readable, key=torch.numel, reverse=True):
        # An odd step, as one that divides the width would read a single column.
        sample = parameter.detach().flatten()[:: parameter.numel() // _SAMPLES | 1].cpu()
        values = (torch.view_as_real(sample) if sample.is_complex() else sample).float()
        if values.any() and values.isfinite().all():  # any model may reach zeros, or diverge
            yield hashlib.sha256(values.numpy().tobytes()).digest()


def _characters() -> int:
    return sum({id(text): len(text) for fits in _states.values() for text in fits.values()}.values())
