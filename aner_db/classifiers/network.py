"""A ReLU network with a softmax output. Its parameters are one vector, so an update is a few NumPy calls."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from aner_db.selection.generator import SplitMix64

Layers = list[tuple[np.ndarray, np.ndarray]]

_WEIGHT_STREAM = int.from_bytes(b"weights", "big")  # keeps these draws apart from the shuffles'
_LEVELS = 2**24


def parameter_count(widths: Sequence[int]) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in pairwise(widths))


def layers_of(vector: np.ndarray, widths: Sequence[int]) -> Layers:
    """Each layer's (inputs, outputs) weights and its biases, as views of `vector`."""
    layers, start = [], 0
    for inputs, outputs in pairwise(widths):
        middle = start + inputs * outputs
        layers.append((vector[start:middle].reshape(inputs, outputs), vector[middle : middle + outputs]))
        start = middle + outputs
    return layers


def initial_parameters(widths: Sequence[int], seed: int) -> np.ndarray:
    """Glorot-uniform weights and zero biases."""
    generator = SplitMix64(SplitMix64(seed ^ _WEIGHT_STREAM).output())
    vector = np.zeros(parameter_count(widths))
    for weights, _ in layers_of(vector, widths):
        # Softmax regression has no symmetry to break, and would only have to unlearn large weights.
        bound = 0.01 if len(widths) == 2 else math.sqrt(6 / sum(weights.shape))
        levels = generator.draws(np.full(weights.size, _LEVELS)).reshape(weights.shape)
        weights[:] = ((2 * levels + 1) / _LEVELS - 1) * bound
    return vector


def _forward(layers: Layers, features: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Each layer's input, and the logits less their maximum.

    The logits are (classes, rows), since NumPy reduces a few long rows much faster than many short ones.
    """
    inputs = [features]
    for weights, biases in layers[:-1]:
        hidden = np.dot(inputs[-1], weights)
        hidden += biases
        inputs.append(np.maximum(hidden, 0.0, out=hidden))
    weights, biases = layers[-1]
    logits = np.dot(weights.T, inputs[-1].T)
    logits += biases[:, None]
    logits -= np.maximum.reduce(logits)
    return inputs, logits


def log_probabilities(layers: Layers, features: np.ndarray) -> np.ndarray:
    """Of shape (rows, classes)."""
    _, logits = _forward(layers, features)
    logits -= np.log(np.add.reduce(np.exp(logits)))
    return logits.T


def backpropagate(
    layers: Layers, features: np.ndarray, labels: np.ndarray, batch_rows: int, gradients: Layers
) -> float:
    """Return these rows' summed cross-entropy, and write the gradient of that sum / `batch_rows`."""
    inputs, logits = _forward(layers, features)
    flat = logits.reshape(-1)
    right = labels * len(labels)
    right += np.arange(len(labels))
    right_logits = flat[right]
    totals = np.add.reduce(np.exp(logits, out=logits))
    loss = np.add.reduce(np.log(totals) - right_logits)
    logits /= totals * batch_rows
    flat[right] -= 1 / batch_rows

    errors = logits.T
    for index in range(len(layers) - 1, -1, -1):
        np.dot(inputs[index].T, errors, out=gradients[index][0])
        np.add.reduce(errors, out=gradients[index][1])
        if index:
            errors = np.dot(errors, layers[index][0].T)
            errors *= inputs[index] > 0.0
    return float(loss)
