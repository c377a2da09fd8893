"""balance-v1: what it always does, whatever the options."""

import hashlib
import itertools
import tracemalloc

import numpy as np
import pytest
from selection.helpers import by_class, by_label, division, exact_sizes, groups_are_whole, labelled, renamed

from aner_db.errors import InfeasibleError, InputError, LimitError
from aner_db.limits import Limits
from aner_db.selection.balance import Stratum, assign_balanced
from aner_db.selection.generator import SplitMix64


def arithmetic_request(row_count, options):
    """Inputs that owe nothing to NumPy's generators, which may change."""
    rows = np.arange(row_count)
    mixed = (rows * rows * 7919 + rows * 104_729) % 10_007
    request = {
        "strata": [labelled(mixed[:, None] % np.array([2, 3, 5, 7, 11, 37]) == 0), Stratum(mixed % 13 % 3)]
    }
    choices = {
        "groups": (mixed % 101) ** 2 % (row_count // 3),
        "weights": mixed % 50 * (mixed % 9) ** 3,
        "known": np.where(rows < row_count // 3, mixed % 3, -1),
        "tolerance": 0.05,
    }
    return request | {option: choices[option] for option in options.split()}


PINNED = [
    (12, 3, "", "201002210211"),
    (24, (0, 0.25), "", "020000020220000002002000"),
    (24, (0.2, 0.3), "groups", "120000202202202202200020"),
    (24, 2, "groups weights tolerance", "001111010010010010011101"),
    (15, (0.2, 0.3), "known weights", "000212220010110"),
    (300, 5, "", "2b69853898aa1050"),
    (300, (0.1, 0.2), "known", "f488467e83b5d8bf"),
    (300, (0, 0.2), "groups", "32c70b6793efed00"),
    (60, 2, "weights", "bb01d3db8ed1fbff"),
    (30, (0, 0.2), "weights tolerance", "4fd9d742e2d719ab"),
]


def summary(assignment):
    digits = "".join(map(str, assignment))
    return digits if len(digits) <= 24 else hashlib.sha256(digits.encode()).hexdigest()[:16]


@pytest.mark.parametrize(("row_count", "shares", "options", "result"), PINNED)
def test_balanced_results_are_pinned(row_count, shares, options, result):
    request = arithmetic_request(row_count, options)
    assert summary(assign_balanced(row_count, shares, seed=42, **request).assignment) == result


def test_outputs_by_the_array_are_the_same_stream():
    one, many = SplitMix64(9), SplitMix64(9)
    assert [*many.outputs(2**14 + 3).tolist(), many.output()] == [one.output() for _ in range(2**14 + 4)]


def random_request(seed):
    random = np.random.default_rng(seed)
    count = int(random.choice([11, 40, 120]))
    request = {
        "matrix": random.random((count, random.integers(8))) < random.random() / 2,
        "classes": random.integers(random.integers(1, 6), size=count),
        "groups": random.permutation(count) % (count * 2 // 3) if seed & 1 else None,
        "weights": random.integers(2 ** random.integers(2, 45), size=count) if seed & 2 else None,
        "tolerance": 0.03 if seed % 5 == 4 else 0,
    }
    return count, [(0, 0.2), 3, (0.15, 0.25), 5, (0.3, 0), 2, (0.1, 0.1)][seed % 7], request


def assign(count, shares, seed, matrix, classes, **request):
    return assign_balanced(count, shares, seed=seed, strata=[labelled(matrix), Stratum(classes)], **request)[
        0
    ]


@pytest.mark.parametrize("seeds", [range(2), pytest.param(range(2, 24), marks=pytest.mark.slow)], ids=str)
def test_balanced_parts_are_whole_and_owe_nothing_to_names(seeds):
    for seed in seeds:
        count, shares, request = random_request(seed)
        parts, groups = assign(count, shares, seed, **request), request["groups"]
        are_folds = isinstance(shares, int)
        sizes = np.bincount(parts, minlength=shares if are_folds else 3)
        assert parts.dtype == np.uint8
        assert (sizes > 0).tolist() == ([True] * shares if are_folds else [True, *map(bool, shares)])
        if groups is not None:
            assert groups_are_whole(groups, parts)
        elif request["weights"] is None:
            assert np.ptp(sizes) <= 1 if are_folds else sizes.tolist() == exact_sizes(count, *shares)

        random = np.random.default_rng(seed)
        request["matrix"] = random.permutation(
            np.column_stack([request["matrix"], np.zeros(count, bool)]), axis=1
        )
        request["classes"] = renamed(request["classes"], random)
        request["groups"] = None if groups is None else renamed(groups, random)
        assert np.array_equal(parts, assign(count, shares, seed, **request))


def test_equally_rare_labels_are_not_ordered_by_name():
    matrix = np.random.default_rng(0).permuted(np.tile(np.arange(90)[:, None] < 20, 6), axis=0)
    first, second = (
        assign_balanced(90, 3, seed=0, strata=[labelled(m)])[0] for m in (matrix, matrix[:, ::-1])
    )
    assert np.array_equal(first, second)


def test_each_stratum_is_balanced_on_its_own():
    random = np.random.default_rng(1)
    columns = [random.integers(count, size=600) for count in (2, 7, 12)]  # too many combinations for the rows
    folds = assign_balanced(600, 5, seed=0, strata=[Stratum(codes) for codes in columns]).assignment
    assert [np.ptp(by_class(codes, folds, 5), axis=1).max() for codes in columns] == [1, 1, 1]


@pytest.mark.parametrize("count", [10, 200])
def test_a_rare_label_reaches_as_many_parts_as_it_has_rows(count):
    matrix = np.zeros((count, 2), bool)
    matrix[:3, 0] = matrix[3:5, 1] = True
    for seed in range(3):
        parts = assign_balanced(
            count, (0.2, 0.2) if count == 10 else (0.02, 0.02), seed=seed, strata=[labelled(matrix)]
        )[0]
        assert np.count_nonzero(by_label(matrix, parts), axis=0).tolist() == [3, 2]


def test_rare_labels_do_not_drag_the_sizes_from_their_fractions():
    pairs = np.array(list(itertools.combinations(range(10), 2)))  # an even split would part the most
    matrix = (np.arange(10)[:, None, None] == pairs).any(axis=2).repeat(20, axis=0)
    matrix[np.arange(200) % 20 > 0] = False
    parts = assign_balanced(200, (0, 0.2), seed=0, strata=[labelled(matrix)], groups=np.arange(200) // 20)[0]
    assert (parts == 2).sum() == 40


def test_one_column_of_classes_is_in_every_part_at_any_price():
    groups = np.arange(6).repeat([400, 400, 50, 50, 50, 50])
    request = {"strata": [Stratum(np.isin(np.arange(1000), [0, 400]).astype(int))], "groups": groups}
    for seed in range(6):
        parts = assign_balanced(1000, (0, 0.1), seed=seed, tolerance=seed / 10, **request).assignment
        assert parts[0] != parts[400]


@pytest.mark.parametrize("scale", [1, 2**37])
def test_weights_are_what_fractions_and_classes_count(scale):
    random = np.random.default_rng(2)
    classes = random.integers(2, size=200)
    weights = np.ceil(random.lognormal(3 + classes, 1)).astype(np.int64) * scale
    parts = assign_balanced(200, (0.1, 0.3), seed=0, strata=[Stratum(classes)], weights=weights).assignment
    table = by_label(np.eye(2, dtype=int)[classes] * weights[:, None], parts)
    assert np.abs(table / table.sum(axis=0) - [[0.6], [0.1], [0.3]]).max() < 0.002


@pytest.mark.parametrize("count", [6, 40])
def test_no_part_is_empty_though_that_would_cost_less(count):
    weights = np.append(10**6, np.zeros(count - 1, int))
    assert set(assign_balanced(count, 5, seed=0, weights=weights).assignment) == set(range(5))
    assert set(assign_balanced(count, (1e-9, 1e-9), seed=0, weights=weights + 1).assignment) == {0, 1, 2}
    known = np.append(-1, np.zeros(count - 1, int))
    assert assign_balanced(count, (0, 0.01), seed=0, weights=weights, known=known).assignment[0] == 2


@pytest.mark.parametrize(("giant", "sizes"), [(700, [1400, 200, 400]), (1820, [1820, 60, 120])])
def test_a_group_too_heavy_for_test_goes_to_train(giant, sizes):
    weights = np.append(giant, np.ones(2000 - giant, int))
    for seed in range(8):
        parts = assign_balanced(len(weights), (0.1, 0.2), seed=seed, weights=weights).assignment
        assert np.bincount(parts, weights).tolist() == sizes


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("count", [20, 4000])
def test_new_rows_restore_the_balance_of_known_ones(count, grouped):
    rows = np.arange(count)
    matrix = np.column_stack([rows % 2 == 0, rows % 5 < 2])
    known = np.where(rows < count * 2 // 5, rows % 2 * 2, -1)  # the first label is all in train
    request = {"strata": [labelled(matrix)], "groups": rows if grouped else None, "known": known}
    parts = assign_balanced(count, (0, 0.5), seed=0, **request).assignment
    assert np.array_equal(parts[known >= 0], known[known >= 0])
    assert by_label(matrix, parts).tolist() == [[count // 4, count // 5]] * 2


def test_known_rows_of_a_part_that_is_not_requested_count_for_nothing():
    known = np.array([1, 1, 1, 1, 0, -1, -1, -1])
    parts = assign_balanced(8, (0, 0.5), seed=0, weights=np.array([9, 9, 9, 9, 3, 1, 2, 4]), known=known)
    assert (parts.assignment.tolist(), parts.is_forced) == ([1, 1, 1, 1, 0, 2, 0, 2], True)
    assert assign_balanced(3, 2, seed=0, known=np.array([1, 0, 1])).assignment.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("sizes", "shares", "forced"),
    [([5, 7, 20, 31, 37], (0, 0.2), True), ([5, 15, 20, 30, 30], (0, 0.2), False), ([1, 2, 3, 4], 2, True),
     ([2, 2, 2, 2], 2, False), (range(1, 31), 30, True)],
)  # fmt: skip
def test_forced_means_that_no_seed_matters(sizes, shares, forced):
    results = [assign_balanced(len(sizes), shares, seed=seed, weights=np.array(sizes)) for seed in range(12)]
    assert {result.is_forced for result in results} == {forced}
    assert (len({division(result.assignment) for result in results}) == 1) == forced
    if isinstance(shares, int):
        assert len({result.assignment[0] for result in results}) > 1


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"groups": np.array([0, 0, 1, 1])}, InfeasibleError, "3 folds cannot be made from 2 groups"),
        ({"shares": 5}, InfeasibleError, "5 folds cannot be made from 4 rows"),
        ({"shares": (0, 0.1)}, InfeasibleError, "test would have no rows"),
        ({"known": np.array([0, 0, 0, -1])}, InfeasibleError, "cannot have rows in every fold"),
        ({"known": np.array([0, 1, 3, -1])}, InputError, "a known fold must be from 0 to 2"),
        ({"limits": Limits(scoring_units=50)}, LimitError, "scoring_units=50"),
        *(
            ({"tolerance": bad}, InputError, "tolerance must be")
            for bad in (-0.1, 1, float("nan"), "0", True)
        ),
    ],
)
def test_balanced_refusals(options, error, words):
    with pytest.raises(error, match=words):
        assign_balanced(4, **{"shares": 3, "seed": 0, **options})


@pytest.mark.slow
def test_memory_follows_the_labels_that_are_set():
    rows = np.arange(50_000)
    stratum = Stratum(
        rows, np.append(2 * rows, 100_000), np.column_stack([rows % 5000, 5000 + rows // 10]).ravel()
    )
    tracemalloc.start()
    try:
        assign_balanced(len(rows), 2, seed=0, strata=[stratum])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 25e6  # a bit for each row and label would be 62 MB
