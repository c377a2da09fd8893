import numpy as np
import pytest
from selection.helpers import SEEDS, by_class, grouped, groups_are_whole, lumpy, renamed

from aner_db.errors import InfeasibleError
from aner_db.selection import assign_folds, assign_parts
from aner_db.selection.generator import SplitMix64
from aner_db.selection.group_deal import deal
from aner_db.selection.group_search import even_out_counts, improve
from aner_db.selection.group_table import Allocation, GroupTable
from aner_db.selection.parts import Parts


def fold_table(codes, count, seed):
    folds = assign_folds(len(codes["groups"]), count, seed=seed, **codes)
    assert groups_are_whole(codes["groups"], folds)
    return by_class(codes["classes"], folds, count)


def test_no_fold_is_empty():
    codes = grouped((2, 0), (3, 0), (0, 4), (0, 5), (0, 5))
    for seed in SEEDS:
        folds = assign_folds(19, 5, seed=seed, groups=codes["groups"])
        assert sorted(np.bincount(folds)) == [2, 3, 4, 5, 5]
        with pytest.raises(InfeasibleError, match="class 0 has 2 groups, too few to be in each of 5 folds"):
            assign_folds(19, 5, seed=seed, **codes)


def test_no_class_is_lost_from_a_fold():
    codes = grouped((0, 1, 1), (0, 2, 0), (3, 0, 1), (1, 0, 1))
    for seed in SEEDS:
        folds = sorted(fold_table(codes, 2, seed).T.tolist())
        assert folds in ([[1, 2, 1], [3, 1, 2]], [[1, 1, 2], [3, 2, 1]])


@pytest.mark.parametrize("copies", [1, 5])
def test_a_grouped_hold_out_is_stratified(copies):
    codes = grouped(*[(4, 0), (0, 1)] * 4 * copies)
    for seed in SEEDS:
        parts = assign_parts(20 * copies, validation=0, test=0.25, seed=seed, **codes)
        assert by_class(codes["classes"], parts, 3)[:, 2].tolist() == [4 * copies, copies]


@pytest.mark.parametrize("copies", [1, 5])
def test_fractions_count_rows(copies):
    groups = np.arange(5 * copies).repeat([12, 2, 2, 2, 2] * copies)
    for seed in SEEDS:
        parts = assign_parts(len(groups), validation=0, test=0.2, seed=seed, groups=groups)
        assert (parts == 2).sum() == 4 * copies


def test_more_folds_than_groups():
    for seed in SEEDS:
        with pytest.raises(InfeasibleError, match="3 folds cannot be made from 2 groups"):
            assign_folds(12, 3, seed=seed, **grouped((3, 3), (3, 3)))


def is_feasible(table, count):
    """Brute force: can the groups form `count` disjoint sets that each hold every class?"""
    everything = 2 ** table.shape[1] - 1
    states = {(0,) * count}
    for held in ((table > 0) @ 2 ** np.arange(table.shape[1])).tolist():
        states = {
            tuple(sorted((*state[:part], state[part] | held, *state[part + 1 :])))
            for state in states
            for part in range(count)
        }
    return (everything,) * count in states


@pytest.mark.slow
def test_only_infeasible_requests_are_refused():
    random, refused = np.random.default_rng(3), 0
    for seed in range(200):
        count, class_count = random.integers(2, 5), random.integers(2, 6)
        group_count = random.integers(count, 3 * count + 1)
        table = np.zeros((group_count, class_count), int)
        for column in table.T:  # barely enough groups for each class
            holders = random.permutation(group_count)[: count + (random.random() < 0.3)]
            column[holders] = random.integers(1, 9, len(holders))
        if is_feasible(table, count):
            assert fold_table(grouped(*table), count, seed).all()
        else:
            refused += 1
            with pytest.raises(InfeasibleError, match="no allocation of whole groups"):
                fold_table(grouped(*table), count, seed)
    assert refused > 3


def test_a_refusal_says_whether_it_is_proven():
    triangle = [(1, 1, 0, 1), (0, 1, 1, 1), (1, 0, 1, 1)]
    with pytest.raises(InfeasibleError, match=r"(?s)groups puts every class in each of 2 folds.*Fix: ask"):
        fold_table(grouped(*triangle), 2, 0)
    with pytest.raises(InfeasibleError, match=r"(?s)one may exist.*in 2 groups.*Fix: try another seed"):
        fold_table(grouped(*triangle, *[(0, 0, 0, 1)] * 20), 2, 0)


def test_rare_classes_that_share_a_few_large_groups_reach_every_fold():
    random = np.random.default_rng(4)
    for seed in SEEDS:
        table = np.zeros((500, 10), int)
        table[np.arange(500), random.integers(2, size=500)] = random.integers(1, 5, 500)
        table[:15, 0] = random.integers(1, 150, 15)
        for rare in range(2, 10):  # one holder in each of five hidden folds of three groups
            table[np.arange(5) * 3 + random.integers(3, size=5), rare] = random.integers(1, 20, 5)
        assert fold_table(grouped(*table), 5, seed).all()


def test_random_grouped_partitions():
    random = np.random.default_rng(5)
    for seed in range(40):
        classes, groups = lumpy(random.integers(15, 300), random.integers(1, 6), seed)
        validation, test = [(0, 0.2), (0.3, 0), (0.1, 0.1), (1e-12, 0.5)][seed % 4]
        request = {"validation": validation, "test": test, "seed": seed}
        parts = assign_parts(len(groups), classes=classes, groups=groups, **request)
        assert groups_are_whole(groups, parts)
        assert (by_class(classes, parts, 3).astype(bool) == [True, validation > 0, test > 0]).all()
        other_names = {"classes": renamed(classes, random), "groups": renamed(groups, random)}
        assert np.array_equal(parts, assign_parts(len(groups), **other_names, **request))


def test_large_and_small_groups_have_a_fair_chance_of_each_part():
    sizes = np.concatenate([[60, 50, 40], np.arange(200) % 12 + 1])
    groups, firsts = np.arange(len(sizes)).repeat(sizes), sizes.cumsum() - sizes
    parts = np.array(
        [assign_parts(len(groups), validation=0.2, test=0.2, seed=seed, groups=groups) for seed in range(200)]
    )[:, firsts]
    for chosen in (sizes >= 40, sizes == 12, sizes == 1):
        chances = np.bincount(parts[:, chosen].ravel()) / parts[:, chosen].size
        assert chances == pytest.approx([0.6, 0.2, 0.2], abs=0.05)


@pytest.mark.parametrize(("giant", "sizes"), [(5000, [7000, 1000, 2000]), (9100, [9100, 300, 600])])
def test_a_group_too_large_for_test_goes_to_train(giant, sizes):
    groups = np.maximum(np.arange(10_000), giant - 1)
    for seed in range(5):
        parts = assign_parts(10_000, validation=0.1, test=0.2, seed=seed, groups=groups)
        assert np.bincount(parts).tolist() == sizes


@pytest.mark.parametrize(
    ("group_count", "class_count", "count"), [(3000, 300, 3), (1500, 3, 100), (20_000, 10, 5)]
)
def test_many_classes_folds_or_groups_stay_balanced(group_count, class_count, count):
    classes, groups = lumpy(group_count, class_count, 6)
    table = fold_table({"classes": classes, "groups": groups}, count, 0)
    assert table.all()
    assert np.median(np.abs(table - np.median(table, axis=1, keepdims=True))) <= 1
    assert np.median(np.abs(table.sum(axis=0) / len(groups) * count - 1)) < 0.02


def test_costs_do_not_overflow_at_the_most_rows():
    sizes = np.array([2**27, *[2**21] * 64])
    table = GroupTable(np.arange(65), 65, np.zeros(65, np.uint8), 1)
    table.cell_rows, table.sizes = sizes.astype(np.int32), sizes
    allocation = Allocation(
        table, np.array([2**28]), np.zeros((1, 2), np.int64), Parts.from_fractions(0, 0.25)
    )
    for step in (deal, even_out_counts, improve):
        step(allocation, SplitMix64(0))
    assert allocation.rows[0].tolist() == [3 * 2**26, 2**26]
