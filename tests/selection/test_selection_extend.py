import numpy as np
import pytest
from selection.helpers import SEEDS, by_class, classes_of, exact_sizes, groups_are_whole, lumpy, renamed

from aner_db.errors import InfeasibleError, InputError
from aner_db.selection import assign_folds, assign_parts, extend_assignment


def grown(known, new_rows):
    return np.concatenate([known, np.full(new_rows, -1)]).astype(np.int16)


def test_growth_moves_no_old_row():
    for seed in SEEDS:
        before = assign_parts(20, validation=0, test=0.2, seed=seed)
        after = extend_assignment(grown(before, 5), (0, 0.2), seed=seed)
        assert np.array_equal(after[:20], before)
        assert np.bincount(after).tolist() == [20, 0, 5]


def test_random_extensions():
    random = np.random.default_rng(7)
    for seed in range(400):
        row_count = random.integers(5, 80)
        classes = random.integers(random.integers(1, 5), size=row_count)
        shares = [(0.2, 0.2), (0, 0.3), (0.1, 0), 2, 5][seed % 5]
        are_folds = isinstance(shares, int)
        wanted = np.arange(shares) if are_folds else np.flatnonzero([1, *shares])
        known = np.where(random.random(row_count) < random.random(), random.choice(wanted, row_count), -1)
        known = known.astype(np.int16)
        floors = by_class(classes, known, 6)[:, wanted].clip(min=1)
        if (floors.sum(axis=1) > np.unique_counts(classes).counts).any():
            with pytest.raises(InfeasibleError):
                extend_assignment(known, shares, seed=seed, classes=classes)
            continue
        after = extend_assignment(known, shares, seed=seed, classes=classes)
        assert np.array_equal(after[known >= 0], known[known >= 0])
        table = by_class(classes, after, 6)[:, wanted]
        sizes, lowest = table.sum(axis=0), floors.sum(axis=0)
        assert table.all()
        assert sizes.sum() == row_count
        if are_folds:  # only a fold that could not be smaller is two rows larger than another
            assert ((sizes <= sizes.min() + 1) | (sizes == lowest)).all()
        elif (lowest <= (exact := np.array(exact_sizes(row_count, *shares))[wanted])).all():
            assert np.array_equal(sizes, exact)
        else:
            assert (sizes == lowest)[lowest > exact].all()
        assert np.array_equal(
            after, extend_assignment(known, shares, seed=seed, classes=renamed(classes, random))
        )


@pytest.mark.parametrize("count", [3, 10])
def test_folds_stay_even_as_they_grow(count):
    classes = np.random.default_rng(8).integers(6, size=1000)
    for seed in range(5):
        folds = assign_folds(200, count, seed=seed, classes=classes[:200])
        for rows in range(297, 1000, 97):
            folds = extend_assignment(grown(folds, 97), count, seed=seed, classes=classes[:rows])
            table = by_class(classes[:rows], folds, count)
            assert np.ptp(table.sum(axis=0)) <= 1
            assert np.ptp(table, axis=1).max() <= 1


def test_new_rows_repair_a_lopsided_split():
    classes = np.concatenate([classes_of(10_000, 10_000), classes_of(40_000, 40_000)])
    known = grown(classes[:20_000] * 2, 80_000)
    after = extend_assignment(known, (0.1, 0.2), seed=0, classes=classes)
    assert by_class(classes, after, 3).tolist() == [[35_000, 5000, 10_000]] * 2


@pytest.mark.parametrize("groups", [None, np.arange(100)])
def test_an_overfull_part_gets_nothing_and_the_others_share(groups):
    after = extend_assignment(grown([2] * 60, 40), (0.2, 0.2), seed=0, groups=groups)
    assert np.bincount(after).tolist() == [30, 10, 60]


@pytest.mark.parametrize("groups", [None, np.arange(13)])
def test_a_part_that_is_not_requested_keeps_its_rows_and_gets_no_more(groups):
    after = extend_assignment(grown([1, 1, 1, 0, 2], 8), (0, 0.3), seed=0, groups=groups)
    assert after[:5].tolist() == [1, 1, 1, 0, 2]
    assert np.bincount(after).tolist() == [7, 3, 3]


@pytest.mark.parametrize("groups", [None, np.arange(3)])
def test_nothing_new_changes_nothing(groups):
    assert extend_assignment(grown([2, 0, 1], 0), 3, seed=0, groups=groups).tolist() == [2, 0, 1]
    with pytest.raises(InfeasibleError, match="fold 1 is the first"):
        extend_assignment(grown([2, 0, 0], 0), 3, seed=0, groups=groups)


def test_a_new_class_needs_a_group_for_each_part():
    codes = {"classes": classes_of(3, 4), "groups": np.array([0, 1, 2, 3, 3, 4, 4])}
    with pytest.raises(InfeasibleError, match="(?s)class 1 in every part.*none in 3 parts.*2 new groups"):
        extend_assignment(grown([0, 1, 2], 4), (0.2, 0.2), seed=0, **codes)


@pytest.mark.parametrize(("known", "shares"), [([0, 3], (0.2, 0.2)), ([0, 2], 2), ([-2, 0], 2)])
def test_an_unknown_part_is_refused(known, shares):
    with pytest.raises(InputError, match="must be from 0"):
        extend_assignment(grown(known, 9), shares, seed=0)


@pytest.mark.parametrize(("shares", "fractions"), [((0.1, 0.2), [0.7, 0.1, 0.2]), (4, [0.25] * 4)])
def test_new_groups_restore_the_balance(shares, fractions):
    for seed in range(10):
        classes, groups = lumpy(600, 4, seed)
        known = np.where(groups < 100, groups % 2 * 2, -1).astype(np.int16)
        after = extend_assignment(known, shares, seed=seed, classes=classes, groups=groups)
        assert np.array_equal(after[known >= 0], known[known >= 0])
        assert groups_are_whole(groups, after)
        table = by_class(classes, after, len(fractions))
        assert np.abs(table.sum(axis=0) / len(groups) - fractions).max() < 0.002
        assert np.abs(table / table.sum(axis=1, keepdims=True) - fractions).mean() < 0.01
