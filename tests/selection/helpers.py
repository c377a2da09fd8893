"""Tables for the selection tests, written as row counts."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from aner_db.selection.balance import Stratum

SEEDS = [*range(19), 2**64 - 1]


def grouped(*groups):
    """Class and group codes for groups that are each given as their rows of every class."""
    table = np.array(groups)
    group, class_ = np.indices(table.shape).reshape(2, -1)
    return {"classes": class_.repeat(table.ravel()), "groups": group.repeat(table.ravel())}


def classes_of(*class_rows):
    return np.arange(len(class_rows)).repeat(class_rows)


def by_class(classes, assigned, part_count):
    """Rows of each class that occurs (axis 0) in each part (axis 1)."""
    numbers = np.unique(classes, return_inverse=True)[1]
    table = np.zeros((numbers.max() + 1, part_count), np.int64)
    np.add.at(table, (numbers, assigned), 1)
    return table


def exact_sizes(row_count, validation, test):
    held_out = [int(row_count * fraction + 0.5) for fraction in (validation, test)]
    return [row_count - sum(held_out), *held_out]


def groups_are_whole(groups, assigned):
    return len(np.unique(groups.astype(np.int64) * 256 + assigned)) == len(np.unique(groups))


def renamed(codes, random):
    """The same classes or groups under other codes, some of them unused."""
    return (random.permutation(codes.max() + 5) * random.choice([1, 3, 10**12]))[codes]


def lumpy(group_count, class_count, seed):
    """Groups of very different sizes that lean to one class each, in mixed order."""
    random = np.random.default_rng(seed)
    groups = np.arange(group_count).repeat(np.ceil(random.lognormal(1, 1, group_count)).astype(int))
    random.shuffle(groups)
    strays = random.integers(class_count, size=len(groups))
    return np.where(random.random(len(groups)) < 0.3, strays, groups % class_count), groups


def benchmark(name):
    """The names in a module of benchmarks/."""
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / f"{name}.py")))


def labelled(matrix):
    """The stratum of a table of rows by labels."""
    sets, codes = np.unique(matrix, axis=0, return_inverse=True)
    return Stratum(codes.ravel(), np.append(0, sets.sum(axis=1).cumsum()), sets.nonzero()[1])


def by_label(matrix, assigned):
    """The sums of the columns (axis 1) in each part that occurs (axis 0)."""
    return np.array([matrix[assigned == part].sum(axis=0) for part in np.unique(assigned)])


def division(assigned):
    """Which rows are together, whatever the numbers of their parts."""
    return frozenset((assigned == part).tobytes() for part in np.unique(assigned))
