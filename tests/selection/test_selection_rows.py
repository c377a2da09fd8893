from itertools import product

import numpy as np
import pytest
from selection.helpers import SEEDS, by_class, classes_of, exact_sizes, renamed

from aner_db.errors import InfeasibleError
from aner_db.selection import assign_folds, assign_parts
from aner_db.selection.parts import Parts
from aner_db.selection.quotas import balanced_quotas


def test_a_rare_class_is_not_rounded_away():
    classes = classes_of(38, 2)
    for seed in SEEDS:
        parts = assign_parts(40, validation=0, test=0.1, seed=seed, classes=classes)
        assert by_class(classes, parts, 3).T.tolist() == [[35, 1], [0, 0], [3, 1]]


@pytest.mark.parametrize(("rows", "test", "expected"), [(100, 0.07, 7), (10, 1 - 0.7, 3), (10, 0.25, 3)])
def test_float_noise_adds_no_row(rows, test, expected):
    for seed in SEEDS:
        assert (assign_parts(rows, validation=0, test=test, seed=seed) == 2).sum() == expected


def could_be_within_a_row(class_rows, sizes):
    """Whether any quotas with every class in every part are each less than a row off."""
    total, reachable = sum(sizes), {(0,) * len(sizes)}
    for rows in class_rows:
        near = [{rows * size // total, -(-rows * size // total)} - {0} for size in sizes]
        ways = [way for way in product(*near) if sum(way) == rows]
        reachable = {tuple(map(sum, zip(sums, way, strict=True))) for sums in reachable for way in ways}
    return tuple(sizes) in reachable


@pytest.mark.slow
def test_random_partitions():
    random = np.random.default_rng(1)
    for seed in range(700):
        class_rows = random.integers(2, random.choice([8, 30, 200]), random.integers(1, 8))
        classes = random.permutation(classes_of(*class_rows))
        validation, test = random.choice([0, 0.05, 0.1, 0.2, 1 / 3, 0.45], 2, replace=seed % 2)
        request = {"validation": validation, "test": test if validation + test else 0.5, "seed": seed}
        wanted = np.flatnonzero([1, validation, request["test"]])
        sizes = np.array(exact_sizes(len(classes), validation, request["test"]))
        if class_rows.min() < len(wanted) or sizes[wanted].min() < len(class_rows):
            with pytest.raises(InfeasibleError):
                assign_parts(len(classes), classes=classes, **request)
            continue
        parts = assign_parts(len(classes), classes=classes, **request)
        table = by_class(classes, parts, 3)
        assert table.sum(axis=0).tolist() == sizes.tolist()
        assert table[:, wanted].all()
        if np.abs(table * len(classes) - np.outer(class_rows, sizes)).max() >= len(classes):
            assert not could_be_within_a_row(class_rows.tolist(), sizes[wanted].tolist())
        assert np.array_equal(parts, assign_parts(len(classes), classes=renamed(classes, random), **request))


def test_random_folds():
    random = np.random.default_rng(2)
    for seed in range(300):
        count = int(random.choice([2, 3, 5, 10, 100]))
        class_rows = random.integers(count - 1, 4 * count, random.integers(1, 8))
        classes = random.permutation(classes_of(*class_rows))
        if class_rows.min() < count:
            with pytest.raises(InfeasibleError):
                assign_folds(len(classes), count, seed=seed, classes=classes)
            continue
        folds = assign_folds(len(classes), count, seed=seed, classes=classes)
        table = by_class(classes, folds, count)
        assert np.ptp(table.sum(axis=0)) <= 1
        assert np.ptp(table, axis=1).max() <= 1
        assert np.array_equal(
            folds, assign_folds(len(classes), count, seed=seed, classes=renamed(classes, random))
        )


def test_the_large_classes_share_the_cost_of_many_rare_ones():
    classes = classes_of(20_000, 20_000, *[3] * 2000)
    table = by_class(classes, assign_parts(46_000, validation=0.1, test=0.1, seed=0, classes=classes), 3)
    assert table[:2].tolist() == [[17_400, 1300, 1300]] * 2
    assert (table[2:] == 1).all()


def test_more_classes_than_16_bits_hold():
    classes = np.arange(140_000) % 70_000
    assert (by_class(classes, assign_folds(140_000, 2, seed=0, classes=classes), 2) == 1).all()


def test_quotas_do_not_overflow_at_the_most_rows():
    class_rows = np.array([2**27 + 1, 2**27 - 1008, 1000, 7])
    parts = Parts.from_fractions(0.3, 0.3)
    quotas = balanced_quotas(class_rows, np.ones((4, 3), np.int64), parts)
    assert quotas.sum(axis=0).tolist() == parts.sizes(2**28)
    assert np.abs(quotas - np.outer(class_rows, parts.sizes(2**28)) / 2**28).max() < 1


def test_each_row_is_as_likely_to_be_held_out():
    classes = classes_of(5, 5, 5)  # one class must give a second row, and none is favoured
    tested = sum(
        assign_parts(15, validation=0, test=4 / 15, seed=seed, classes=classes) / 2 for seed in range(900)
    )
    assert np.abs(tested - 240).max() < 50


@pytest.mark.parametrize(
    ("class_rows", "fractions", "message"),
    [
        (
            (9, 2, 9),
            (0.2, 0.2),
            'class "b" has 2 rows, too few to be in each of 3 parts.\n'
            "  Found: 1 of 3 classes with fewer than 3 rows.\n"
            "  Fix: ask for fewer parts, merge or drop the rare classes, "
            "or split with stratify=False (--no-stratify).",
        ),
        (
            (7, 7, 6),
            (0, 0.1),
            "test would have 2 rows, too few for 3 classes.\n"
            "  Found: 20 rows divide into train 18, test 2.\n"
            "  Fix: raise the test fraction, or split with stratify=False (--no-stratify).",
        ),
        (
            (4,),
            (0.45, 0.45),
            "train would have no rows.\n"
            "  Found: 4 rows divide into train 0, validation 2, test 2.\n"
            "  Fix: lower the held-out fractions.",
        ),
    ],
)
def test_a_refusal_names_the_cause_and_the_remedy(class_rows, fractions, message):
    with pytest.raises(InfeasibleError) as refusal:
        assign_parts(
            sum(class_rows),
            validation=fractions[0],
            test=fractions[1],
            seed=3,
            classes=classes_of(*class_rows) * 1000,
            describe_class=lambda code: f'"{"abc"[code // 1000]}"',
        )
    assert str(refusal.value) == message


def test_a_class_is_also_within_a_row_of_the_requested_fractions():
    random = np.random.default_rng(10)
    for seed in range(600):
        class_rows = random.integers(12, 100, random.integers(2, 5))
        validation, test = random.choice([0.1, 0.15, 0.2, 0.25, 0.3], 2)
        classes = classes_of(*class_rows)
        parts = assign_parts(len(classes), validation=validation, test=test, seed=seed, classes=classes)
        requested = np.outer(class_rows, [1 - validation - test, validation, test])
        assert np.abs(by_class(classes, parts, 3) - requested).max() <= 1 + 1e-9
