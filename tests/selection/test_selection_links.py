import numpy as np
import pytest

from aner_db import InputError
from aner_db.selection.links import chains


def members(codes):
    rows = {}
    for row, code in enumerate(codes.tolist()):
        rows.setdefault(code, []).append(row)
    return sorted(rows.values())


def flooded(keys):
    left, found = set(range(len(keys[0]))), []
    while left:
        chain = [left.pop()]
        for row in chain:
            linked = {other for other in left if any(0 <= key[row] == key[other] for key in keys)}
            left -= linked
            chain += linked
        found.append(sorted(chain))
    return sorted(found)


def test_rows_that_share_either_key_are_one_chain():
    patients, devices = np.array([0, 1, 1, 2, 3, 4], np.uint8), np.array([1, 1, 2, 2, 3, 4], np.uint64)
    assert members(chains([patients, devices])) == [[0, 1, 2, 3], [4], [5]]


def test_a_missing_key_links_nothing():
    keys = [np.array([-1, -1, 0, 0, -1, -1]), np.array([-1, -1, -1, 5, 5, 0])]
    assert members(chains(keys)) == [[0], [1], [2, 3, 4], [5]]


def test_chains_are_those_that_a_flood_fill_finds():
    random = np.random.default_rng(0)
    for _ in range(150):
        rows = random.integers(0, 40)
        keys = [random.integers(-1, random.integers(1, 80), rows) for _ in range(random.integers(1, 5))]
        keys = [np.where(key < 0, -1, key * random.choice([1, 2**40])) for key in keys]
        given = [key.copy() for key in keys]
        codes = chains(keys)
        assert members(codes) == flooded([key.tolist() for key in keys]) and (codes >= 0).all()
        assert np.array_equal(keys, given)


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_long_path_is_one_chain_until_it_is_cut(shuffle):
    steps, random = np.arange(70_000), np.random.default_rng(1)
    keys = [steps // 2, (steps + 1) // 2]
    if shuffle:
        steps = random.permutation(steps)
        keys = [random.permutation(len(steps))[key[steps]] for key in keys]
    assert np.ptp(chains(keys)) == 0
    keys[0][steps == 5_000] = -1
    assert members(chains(keys)) == members(steps <= 5_000)


@pytest.mark.parametrize("keys", [[], [np.arange(3), np.arange(4)]])
def test_keys_must_cover_the_same_rows(keys):
    with pytest.raises(InputError, match="a code for each row"):
        chains(keys)
