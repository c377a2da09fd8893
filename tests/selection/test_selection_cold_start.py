import csv
import gzip
import hashlib
from itertools import product

import numpy as np
import pytest
from selection.helpers import SEEDS, groups_are_whole, renamed

from aner_db import InfeasibleError, InputError
from aner_db.selection.cold_start import COLD_START_ALGORITHM, assign_cold_start

both_ways = pytest.mark.parametrize("keep", ["random", "most"])


def split(keys, keep, *, validation=0.0, test=0.2, seed=0, **options):
    """A cold start, checked against what holds for every one."""
    parts = assign_cold_start(keys, validation=validation, test=test, seed=seed, keep=keep, **options)
    kept, seen_in = parts < 3, np.zeros((3, len(parts)), bool)
    assert parts.dtype == np.uint8
    assert set(parts[kept].tolist()) == {part for part, share in enumerate([1, validation, test]) if share}
    for key in keys:
        assert groups_are_whole(key[kept & (key >= 0)], parts[kept & (key >= 0)])
        seen_in |= [np.isin(key, key[(parts == part) & (key >= 0)]) for part in range(3)]
    assert (seen_in.sum(axis=0)[~kept] > 1).all()  # each row that is left out would join two parts
    return parts


def fractions(parts, weights=None):
    kept = np.bincount(parts, weights, minlength=4)[:3]
    return kept / kept.sum()


def grid(*shape):
    return list(np.indices(shape).reshape(len(shape), -1))


def skewed(rows, *value_counts, missing=0.0, seed=0):
    random = np.random.default_rng(seed)
    keys = [(count * random.random(rows) ** 2).astype(np.int64) for count in value_counts]
    return [np.where(random.random(rows) < missing, -1, key) for key in keys]


@both_ways
def test_a_grid_of_four_by_four_keeps_four_and_four(keep):
    results = [split(grid(4, 4), keep, test=0.5, seed=seed) for seed in SEEDS]
    assert all(np.bincount(parts).tolist() == [4, 0, 4, 8] for parts in results)
    assert len({parts.tobytes() for parts in results}) > 10


@both_ways
def test_keys_take_unequal_shares_where_only_that_meets_the_fractions(keep):
    assert fractions(split(grid(10, 10), keep))[2] == pytest.approx(0.2, abs=0.01)


def test_a_value_that_would_have_no_kept_row_follows_its_rows():
    assert 3 not in split([np.arange(200), np.arange(200) // 4], "random", validation=0.3, test=0.4)
    split(skewed(400, 200, 200, 200, missing=0.3), "random", validation=0.1)


SHAPES = {
    "one key": skewed(3000, 200),
    "two keys": skewed(3000, 300, 80),
    "three keys, partly missing": skewed(3000, 300, 80, 40, missing=0.3),
    "a few sites": skewed(3000, 6, 300),
    "sparse": skewed(3000, 3000, 3000),
    "no two rows linked": [np.arange(3000)] * 4,
    "a key that no row has": [*skewed(3000, 300), np.full(3000, -1)],
    "repeated rows": skewed(3000, 25, 25),
}


@pytest.mark.slow
@both_ways
@pytest.mark.parametrize("shape", SHAPES)
def test_fractions_count_the_kept_rows(shape, keep):
    for validation, test in [(0.35, 0.35), (0.3, 0), (0.1, 0.2)][: 3 if keep == "random" else 1]:
        parts = split(SHAPES[shape], keep, validation=validation, test=test)
        assert fractions(parts) == pytest.approx([1 - validation - test, validation, test], abs=0.01)


@pytest.mark.parametrize("keep", ["random", pytest.param("most", marks=pytest.mark.slow)])
@pytest.mark.parametrize("scale", [1, 2**48])
def test_fractions_count_weights(keep, scale):
    keys = skewed(2000, 200, 60)
    weights = keys[0] % 7 * 1000 * (keys[0] % 5 == 0) + keys[1] % 2
    parts = split(keys, keep, weights=weights * scale)
    assert fractions(parts, weights)[2] == pytest.approx(0.2, abs=0.01)


@both_ways
def test_neither_codes_nor_the_order_of_the_keys_matter(keep):
    keys, random = skewed(60, 4, 3, 3, missing=0.3), np.random.default_rng(0)
    others = [np.where(key < 0, -1, renamed(np.maximum(key, 0), random)) for key in keys]
    expected = split(keys, keep).tolist()
    assert split(others[::-1], keep).tolist() == expected
    assert split([keys[1].astype(np.int8), keys[0], keys[2]], keep).tolist() == expected
    wide = [key.astype(np.uint64) for key in grid(4, 4)]
    assert split(wide, keep).tolist() == split(grid(4, 4), keep).tolist()


@pytest.mark.slow
def test_random_gives_large_and_small_values_the_same_chance():
    keys = skewed(4000, 100, 100)
    drawn = np.zeros(100)
    for seed in range(200):
        drawn[np.unique(keys[0][split(keys, "random", seed=seed) == 2])] += 1 / 200
    assert 0.2 < drawn.min() < drawn.max() < 0.47  # a third of each key gives a fifth of the kept rows
    assert drawn[:10].mean() == pytest.approx(drawn[-10:].mean(), abs=0.04)


def test_most_leaves_nothing_out_if_whole_chains_meet_the_fractions():
    blocks = [(3, 10), (5, 4), (6, 5), (2, 5), (2, 5)]
    keys = np.concatenate(
        [np.array(grid(*shape)) + 10 * number for number, shape in enumerate(blocks)], axis=1
    )
    for seed in range(5):
        parts = split(list(keys), "most", validation=0.1, test=0.3, seed=seed)
        assert np.bincount(parts).tolist() == [60, 10, 30]


@pytest.mark.slow
def test_most_finds_the_weak_links():
    random, steps = np.random.default_rng(0), np.arange(20_000)
    path = [key[order] for order in [random.permutation(steps)] for key in (steps // 2, (steps + 1) // 2)]
    assert (split(path, "most") == 3).sum() < 10
    towns = random.integers(20, size=len(steps))
    visited = np.where(random.random(len(steps)) < 0.03, random.integers(20, size=len(steps)), towns)
    keys = [place * 30 + random.integers(30, size=len(steps)) for place in (towns, visited)]
    assert (split(keys, "most") == 3).mean() < 0.03


def test_most_is_the_best_choice_of_a_small_table():
    for seed in range(4):
        users, items = skewed(30, 5, 5, seed=seed)
        sides = np.array(list(product((0, 1), repeat=10)))
        train, test = (((sides[:, users] == p) & (sides[:, 5 + items] == p)).sum(axis=1) for p in (0, 1))
        best = (train + test)[abs(test - train) * 64 <= train + test].max()
        parts = split([users, items], "most", test=0.5)
        assert fractions(parts)[2] == 0.5 and (parts < 3).sum() == best


@both_ways
def test_a_part_with_no_rows_or_far_too_few_is_refused(keep):
    with pytest.raises(
        InfeasibleError, match=r'(?s)gives test even half of its 20%.*"site" has 1 value.*may_share'
    ):
        split(grid(1, 8), keep, names=["site", "device"])
    hub = [np.array([0] * 19 + [1]), np.array([0] * 19 + [1])]
    with pytest.raises(InfeasibleError, match="train 19, test 1, with 0 rows left out; key 1 has 2 values"):
        split(hub, keep)
    assert np.bincount(split(hub, keep, test=0.1)).tolist() == [19, 0, 1]
    with pytest.raises(InfeasibleError, match="3 parts cannot be made from 0 rows"):
        split([np.arange(0)], keep, validation=0.1)


@pytest.mark.parametrize("options", [{"keep": "all"}, {"keep": None}, {"seed": -1}, {"test": 1}])
def test_a_bad_cold_start_request_is_refused(options):
    with pytest.raises(InputError):
        split(grid(4, 4), **{"keep": "random", **options})


def test_cold_starts_are_pinned():
    assert COLD_START_ALGORITHM == "cold-start-v1"
    small = [np.arange(24) % 5, np.arange(24) * 7 % 11 // 2]
    assert "".join(map(str, split(small, "random", test=0.3, seed=42))) == "002333330200332032033030"
    assert "".join(map(str, split(small, "most", test=0.3, seed=7))) == "320033330023300230303203"


@pytest.mark.slow
@pytest.mark.parametrize(("keep", "digest"), [("random", "c93546a3fbe5"), ("most", "307f119f4d27")])
def test_larger_cold_starts_are_pinned(keep, digest):
    rows = np.arange(6000)
    keys = [rows**2 % 997 // 3, rows * 31 % 211, np.where(rows % 4, -1, rows % 53)]
    parts = split(keys, keep, validation=0.1, seed=2**64 - 1, weights=rows % 5)
    assert hashlib.sha256(parts.tobytes()).hexdigest()[:12] == digest


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "columns", "most"),
    [("groups/InstEval.csv", ("s", "d"), 0.88), ("time/movielens.csv.gz", ("userId", "movieId"), 0.75)],
)
def test_cold_starts_of_real_pairs(real_data, file, columns, most):
    with (gzip.open if file.endswith(".gz") else open)(real_data / file, "rt", newline="") as lines:
        keys = list(np.array([[int(row[name]) for name in columns] for row in csv.DictReader(lines)]).T)
    for seed in range(2):
        drawn, searched = (split(keys, keep, seed=seed) for keep in ("random", "most"))
        assert [fractions(drawn)[2], fractions(searched)[2]] == pytest.approx([0.2, 0.2], abs=0.01)
        assert 0.53 < (drawn < 3).mean() < 0.61 and (searched < 3).mean() >= most
