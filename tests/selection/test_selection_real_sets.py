import runpy
from pathlib import Path

import numpy as np
import pytest
from selection.helpers import SEEDS, by_class, groups_are_whole

from aner_db.selection import assign_folds, assign_parts, extend_assignment

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "real_sets.py"))

# scikit-learn 1.9.1's StratifiedGroupKFold(5, shuffle=True) over seeds 0 to 4, and how many times better we
# must be. On Musk and HAM10000 it reaches the optimum, which None stands for.
PEER = {
    "Parkinsons": (3.599, 1),
    "Musk": None,
    "VerbAgg": (0.168, 1),
    "HAM10000": None,
    "InstEval by lecturer": (0.0115, 2),
    "InstEval by student": (0.0097, 2),
    "HAR": (0.760, 2),
}


@pytest.fixture(scope="module")
def real_sets(real_data):
    return BENCHMARK["load_real_sets"](real_data)


@pytest.mark.parametrize("name", PEER)
@pytest.mark.slow
def test_grouped_folds_are_balanced_and_differ_by_seed(real_sets, name):
    classes, groups = real_sets[name]
    partitions = set()
    for seed in SEEDS:
        folds = assign_folds(len(groups), 5, seed=seed, classes=classes, groups=groups)
        assert groups_are_whole(groups, folds)
        if PEER[name] is None:
            assert np.ptp(by_class(classes, folds, 5), axis=1).max() <= 1
        else:
            peer, factor = PEER[name]
            assert BENCHMARK["imbalance"](classes, folds) * factor <= peer
        partitions.add(frozenset((folds == fold).tobytes() for fold in range(5)))
    assert len(partitions) == len(SEEDS)


@pytest.mark.parametrize("name", ["HAM10000", "InstEval by lecturer"])
@pytest.mark.parametrize("held_out", [0.1, 0.2])
@pytest.mark.slow
def test_parts_have_their_fractions_and_ordinary_groups(real_sets, name, held_out):
    classes, groups = real_sets[name]
    firsts = np.unique(groups, return_index=True)[1]
    for seed in SEEDS:
        parts = assign_parts(
            len(groups), validation=held_out, test=held_out, seed=seed, classes=classes, groups=groups
        )
        sizes = np.bincount(parts)
        assert sizes / len(groups) == pytest.approx([1 - 2 * held_out, held_out, held_out], abs=0.001)
        assert sizes / np.bincount(parts[firsts]) == pytest.approx([len(groups) / len(firsts)] * 3, rel=0.1)


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_ham10000_grows_in_ten_steps(real_sets, shuffle, seed):
    order = np.random.default_rng(seed).permutation(10_015) if shuffle else np.arange(10_015)
    classes, groups = (codes[order] for codes in real_sets["HAM10000"])
    part_of_group = np.full(groups.max() + 1, -1, np.int16)
    for end in np.linspace(1000, 10_015, 11).astype(int):
        # In file order the class nv starts with under three lesions, and so has to wait for more.
        lesions = np.bincount(classes[np.unique(groups[:end], return_index=True)[1]])
        rows = np.flatnonzero(lesions[classes[:end]] >= 3)
        known, request = part_of_group[groups[rows]], {"classes": classes[rows], "groups": groups[rows]}
        if end == 1000:
            parts = assign_parts(len(rows), validation=0.2, test=0.2, seed=seed, **request)
        else:
            parts = extend_assignment(known, (0.2, 0.2), seed=seed, **request)
        assert np.array_equal(parts[known >= 0], known[known >= 0])
        assert groups_are_whole(groups[rows], parts)
        part_of_group[groups[rows]] = parts
    table = by_class(classes, parts, 3)
    assert np.abs(table.sum(axis=0) / 10_015 - [0.6, 0.2, 0.2]).max() < 0.001
    assert np.abs(table / table.sum(axis=1, keepdims=True) - [0.6, 0.2, 0.2]).max() < 0.02
