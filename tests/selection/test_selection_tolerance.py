import itertools
from collections import Counter

import numpy as np
import pytest
from selection.helpers import by_class, division, grouped, lumpy

from aner_db.selection import assign_folds, assign_parts
from aner_db.selection.balance import Stratum, assign_balanced
from aner_db.selection.forced import is_forced

SIZES = np.array([83, 118, 97, 104, 91, 112, 80, 120, 88, 107])


def test_a_tolerance_gives_ten_groups_a_choice_of_test_sets():
    groups = np.arange(10).repeat([83, 118, 95, 104, 91, 112, 80, 119, 86, 107])
    request = {"groups": groups, "tolerance": 0.02}
    drawn = [assign_balanced(995, (0, 0.2), seed=seed, **request) for seed in range(30)]
    assert len({parts.tobytes() for parts, _ in drawn}) >= 10
    assert all(abs((parts == 2).mean() - 0.2) <= 0.02 and not forced for parts, forced in drawn)


@pytest.mark.slow
def test_every_allocation_within_the_tolerance_is_as_likely():
    pairs = {pair for pair in itertools.combinations(range(10), 2) if abs(SIZES[list(pair)].sum() - 200) <= 3}
    drawn = Counter(
        tuple(np.flatnonzero(assign_balanced(10, (0, 0.2), seed=seed, weights=SIZES, tolerance=0.003)[0]))
        for seed in range(60 * len(pairs))
    )
    assert set(drawn) == pairs
    assert 35 < min(drawn.values()) <= max(drawn.values()) < 85


@pytest.mark.parametrize(("tolerance", "forced"), [(0.01, True), (0.05, False)])
def test_a_tolerance_may_be_too_small_to_give_a_choice(tolerance, forced):
    weights = np.array([20, 24, 56])
    assert assign_balanced(3, (0, 0.2), seed=0, weights=weights, tolerance=tolerance).is_forced == forced


@pytest.mark.parametrize(
    ("group_count", "shares", "seeds"),
    [(12, (0, 0.25), 6), (9, 3, 6), (40, (0, 0.25), 1), pytest.param(40, 3, 3, marks=pytest.mark.slow)],
)
def test_a_tolerance_bounds_sizes_and_classes_and_keeps_presence(group_count, shares, seeds):
    classes, groups = lumpy(group_count, 3, 1)
    classes[np.unique(groups, return_index=True)[1][:3]] = 3
    fractions = np.array([0.75, 0.25] if shares != 3 else [1 / 3] * 3)

    def errors(seed, tolerance):
        request = {"strata": [Stratum(classes)], "groups": groups, "tolerance": tolerance}
        parts = assign_balanced(len(groups), shares, seed=seed, **request).assignment
        table = by_class(classes, np.unique(parts, return_inverse=True)[1], len(fractions))
        assert table.all()
        size_errors = np.abs(table.sum(axis=0) / len(groups) - fractions)
        class_errors = np.abs(table / table.sum(axis=1, keepdims=True) - fractions).mean(axis=0)
        return np.array([size_errors.max(), class_errors.max()])

    given_up = np.array([errors(seed, 0.08) - errors(seed, 0) for seed in range(seeds)])
    assert 0 < given_up.max() <= 0.08 + 1e-8


@pytest.mark.slow
def test_the_walk_does_not_drift_to_the_edge_of_the_tolerance():
    request = {"groups": np.arange(400), "tolerance": 0.1}
    fractions = [(assign_balanced(400, (0, 0.2), seed=seed, **request)[0] == 2).mean() for seed in range(8)]
    assert np.mean(fractions) == pytest.approx(0.2, abs=0.025)
    assert np.ptp(fractions) > 0.01


@pytest.mark.parametrize("seeds", [range(6), pytest.param(range(6, 36), marks=pytest.mark.slow)], ids=str)
def test_a_released_request_is_forced_exactly_if_no_seed_matters(seeds):
    answers = set()
    for seed in seeds:
        random = np.random.default_rng(seed)
        codes = grouped(*random.integers(1, random.choice([3, 30]), (random.integers(4, 8), 2)))
        count, shares = len(codes["groups"]), [(0, 0.3), 3, (0.2, 0.3)][seed % 3]
        if shares == 3:
            results = {division(assign_folds(count, 3, seed=s, **codes)) for s in range(12)}
        else:
            fractions = {"validation": shares[0], "test": shares[1]}
            results = {assign_parts(count, seed=s, **fractions, **codes).tobytes() for s in range(12)}
        assert is_forced(count, shares, **codes) == (len(results) == 1)
        answers.add(len(results) == 1)
    assert answers == {False, True}


def test_one_best_allocation_proves_nothing_where_not_all_are_tried():
    groups = np.arange(15).repeat(2 ** np.arange(15))
    assert not is_forced(len(groups), (0, 0.2), groups=groups)
    assert is_forced(len(groups), (0, 0.2), groups=groups, or_worse=True)
    assert not is_forced(10**5, 5, groups=np.arange(10**5), or_worse=True)
    assert is_forced(60, 30, groups=np.arange(60) // 2)
    assert (is_forced(5, 5), is_forced(6, 5)) == (True, False)


def test_a_class_in_few_groups_can_force_the_allocation():
    codes = grouped((2, 3, 0), (0, 1, 2), (2, 0, 0), (0, 1, 1))
    assert len({assign_parts(12, validation=0, test=0.25, seed=s, **codes).tobytes() for s in range(12)}) == 1
    assert is_forced(12, (0, 0.25), **codes)
