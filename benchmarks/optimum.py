"""Small random requests with several labels, and their least possible error by an integer program."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, LinearConstraint, milp


class SmallRequest(NamedTuple):
    matrix: NDArray[np.bool_]  # rows by labels
    groups: NDArray[np.int64] | None
    fractions: NDArray[np.float64]  # of each part

    def lines(self) -> NDArray[np.int64]:
        """The labels, and a last column that every row has."""
        return np.column_stack([self.matrix, np.ones(len(self.matrix), np.int64)])


def small_request(number: int, count: int, fractions: list[float], *, grouped: bool) -> SmallRequest:
    """`count` rows, or groups of 1 to 19 rows, with six labels that are each on 10% to 50% of the rows."""
    random = np.random.default_rng(number)
    groups = np.arange(count).repeat(random.integers(1, 20, count) if grouped else 1)
    matrix = random.random((len(groups), 6)) < random.uniform(0.1, 0.5, 6)
    return SmallRequest(matrix, groups if grouped else None, np.array(fractions))


def error(request: SmallRequest, parts: NDArray[Any]) -> float:
    """The mean, over the parts and over the labels and the size, of |rows - their share|."""
    lines = request.lines()
    counts = np.array([lines[parts == part].sum(axis=0) for part in np.unique(parts)])
    return float(np.abs(counts - np.outer(request.fractions, lines.sum(axis=0))).mean())


def least_error(request: SmallRequest) -> float:
    """The least `error` of any allocation, whatever labels it leaves out of a part."""
    held = request.lines()
    if request.groups is not None:
        held = np.add.reduceat(held, np.unique(request.groups, return_index=True)[1])
    (group_count, line_count), part_count = held.shape, len(request.fractions)
    # The variables: whether each part has each group, then the error of each part on each line.
    counts, errors = np.kron(np.eye(part_count), held.T), np.eye(part_count * line_count)
    targets = np.outer(request.fractions, held.sum(axis=0)).ravel()
    once = np.hstack([np.tile(np.eye(group_count), part_count), np.zeros((group_count, len(errors)))])
    # Counts are whole, so an error is also above the line through its values either side of the target.
    down = np.floor(targets)
    slope = 1 - 2 * (targets - down)
    constraints = [
        LinearConstraint(once, 1, 1),
        LinearConstraint(np.hstack([counts, -errors]), ub=targets),
        LinearConstraint(np.hstack([counts, errors]), lb=targets),
        LinearConstraint(np.hstack([slope[:, None] * counts, -errors]), ub=slope * down - (targets - down)),
    ]
    is_choice = np.arange(once.shape[1]) < part_count * group_count
    bounds = Bounds(0, np.where(is_choice, 1, np.inf))
    solved = milp(~is_choice / len(errors), constraints=constraints, integrality=is_choice, bounds=bounds)
    assert solved.success, solved.message
    return float(solved.fun)
