from fractions import Fraction

import numpy as np
import pytest

from aner_db.errors import InfeasibleError, InputError, LimitError
from aner_db.limits import Limits
from aner_db.selection import (
    assign_folds,
    assign_parts,
    check_fold_count,
    check_fractions,
    check_seed,
    extend_assignment,
    permutation,
)


@pytest.mark.parametrize("seed", [0, 42, 2**64 - 1, np.uint64(2**64 - 1), np.int8(3)])
def test_a_seed_becomes_a_python_integer(seed):
    assert type(check_seed(seed)) is int
    assert check_seed(seed) == seed


@pytest.mark.parametrize("seed", [-1, 2**64, [10**5000], True, np.True_, 1.0, None, "1", np.array([1])])
def test_other_seeds_are_refused(seed):
    seed = seed[0] if isinstance(seed, list) else seed  # pytest cannot print the huge one
    known = np.full(9, -1, np.int16)
    for call in (
        lambda: permutation(0, seed),
        lambda: assign_parts(9, validation=0, test=0.5, seed=seed),
        lambda: assign_folds(9, 3, seed=seed),
        lambda: extend_assignment(known, 3, seed=seed),
    ):
        with pytest.raises(InputError, match="the seed must be an integer"):
            call()


def test_fractions_become_python_floats():
    assert repr(check_fractions(-0.0, np.float32(0.25))) == "(0.0, 0.25)"
    assert repr(check_fractions(Fraction(1, 2), 0)) == "(0.5, 0.0)"


@pytest.mark.parametrize(
    "fractions",
    [
        (0, 0),
        (0.5, 0.5),
        (0.7, 0.3),
        (-0.1, 0.3),
        (0, 1),
        (0, 20),
        (0, np.nan),
        (np.inf, 0),
        (False, 0.2),
        (0, "0.2"),
    ],
)
def test_other_fractions_are_refused(fractions):
    with pytest.raises(InputError, match="fraction"):
        assign_parts(100, validation=fractions[0], test=fractions[1], seed=0)
    with pytest.raises(InputError, match="fraction"):
        extend_assignment(np.full(100, -1, np.int16), fractions, seed=0)


def test_folds_number_2_to_100():
    assert [check_fold_count(count) for count in (2, np.int64(100))] == [2, 100]
    for count in (1, 101, 5.0, True, None):
        with pytest.raises(InputError, match="from 2 to 100"):
            assign_folds(1000, count, seed=0)


@pytest.mark.parametrize("name", ["classes", "groups"])
def test_codes_must_match_the_rows(name):
    with pytest.raises(InputError, match="3 .* codes for 4 rows"):
        assign_folds(4, 2, seed=0, **{name: np.arange(3)})


@pytest.mark.parametrize("names", [(), ("classes",), ("groups",), ("classes", "groups")])
def test_no_rows_are_infeasible(names):
    codes = dict.fromkeys(names, np.zeros(0, np.int32))
    with pytest.raises(InfeasibleError, match="2 parts cannot be made from 0"):
        assign_parts(0, validation=0, test=0.2, seed=0, **codes)
    with pytest.raises(InfeasibleError, match="2 folds cannot be made from 0"):
        extend_assignment(np.zeros(0, np.int16), 2, seed=0, **codes)


def test_scoring_units_are_groups_by_parts_by_classes():
    codes = {"classes": np.arange(40) % 2 * 7, "groups": np.arange(40) // 4 * 3}
    assign_folds(40, 3, seed=0, **codes, limits=Limits(scoring_units=60))
    with pytest.raises(LimitError, match="scoring_units=59"):
        assign_folds(40, 3, seed=0, **codes, limits=Limits(scoring_units=59))


def test_more_rows_than_the_arithmetic_allows_are_refused():
    with pytest.raises(LimitError, match="268,435,456 rows"):
        assign_folds(2**28 + 1, 2, seed=0)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.int64])
def test_the_type_of_the_codes_changes_nothing_and_they_are_only_read(dtype):
    def splits(classes, groups):
        known = np.where(groups < 50, groups.astype(np.int16) % 3, -1)
        for array in (classes, groups, known):
            array.setflags(write=False)
        return [
            assign_folds(len(groups), 3, seed=1, classes=groups),
            assign_folds(len(groups), 3, seed=1, classes=classes, groups=groups),
            extend_assignment(known, (0.2, 0.2), seed=1, classes=classes, groups=groups),
        ]

    classes, groups = np.arange(1024) % 5 + 251, np.arange(1024) % 256
    narrow = splits(classes.astype(dtype), groups.astype(dtype))
    assert {split.dtype for split in narrow} == {np.dtype(np.uint8)}
    assert np.array_equal(narrow, splits(classes, groups))
