"""SGD and Adam. Each updates its arrays in place, and uses the gradient as scratch space."""

from __future__ import annotations

import math

import numpy as np

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8
_FLUSH_STEPS, _NEGLIGIBLE = 256, 1e-200


class SGD:
    moment_count = 0

    def __init__(self, learning_rate: float, parameters: np.ndarray, moments: np.ndarray, steps: int) -> None:
        self.learning_rate = learning_rate
        self.parameters = parameters
        self.moments = moments
        self.steps = steps

    def step(self, gradient: np.ndarray) -> None:
        self.steps += 1
        gradient *= self.learning_rate
        self.parameters -= gradient


class Adam(SGD):
    """Keeps the moments as decayed sums, without their factors 1 - beta, which saves two passes a step."""

    moment_count = 2

    def step(self, gradient: np.ndarray) -> None:
        self.steps += 1
        first, second = self.moments[0], self.moments[1]
        first *= _BETA_1
        first += gradient
        second *= _BETA_2
        gradient *= gradient
        second += gradient

        first_scale = (1 - _BETA_1) / (1 - _BETA_1**self.steps)
        root_scale = math.sqrt((1 - _BETA_2) / (1 - _BETA_2**self.steps))
        change = np.sqrt(second, out=gradient)
        change += _EPSILON / root_scale
        np.divide(first, change, out=change)
        change *= self.learning_rate * first_scale / root_scale
        self.parameters -= change

        if self.steps % _FLUSH_STEPS == 0:
            # The moments of a dead unit would decay into subnormal numbers, which are many times slower.
            self.moments[np.abs(self.moments) < _NEGLIGIBLE] = 0.0


OPTIMIZERS: dict[str, type[SGD]] = {"adam": Adam, "sgd": SGD}
