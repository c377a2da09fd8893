"""How well balance-v1 balances, how fairly it draws, and how far groups-v1 searches before it refuses."""

import itertools
import json

import numpy as np
import pytest
from selection.helpers import benchmark, by_class, by_label, grouped, groups_are_whole, labelled

from aner_db.selection import assign_folds, extend_assignment, group_presence
from aner_db.selection.balance import Stratum, assign_balanced
from aner_db.selection.listing import can_list, list_ways, parts_in


@pytest.mark.parametrize(("groups", "parts", "count"), [(6, 3, 90), (7, 5, 140), (9, 2, 255), (4, 4, 1)])
def test_each_division_into_folds_is_listed_once(groups, parts, count):
    ways = list_ways(groups, parts, symmetric=True)
    assert len({frozenset(way) for way in ways.T.tolist()}) == ways.shape[1] == count
    assert ways.all()
    assert (ways.sum(axis=0) == 2**groups - 1).all()
    assert parts_in(ways[:, 0], groups)[0] == 0


def test_how_many_groups_can_be_listed():
    for groups, parts, symmetric in [(20, 2, False), (13, 3, False), (14, 3, True), (12, 5, True)]:
        assert can_list(groups, parts, symmetric=symmetric)
        assert not can_list(groups + 1, parts, symmetric=symmetric)


@pytest.mark.parametrize("seed", range(4))
def test_few_groups_get_the_least_squared_error(seed):
    random = np.random.default_rng(seed)
    groups = np.arange(7).repeat(random.integers(6, 15, 7))
    matrix = np.column_stack([random.random((len(groups), 4)) < 0.6, np.ones(len(groups), bool)])
    shares, fractions = [(3, np.full(3, 1 / 3)), ((0.25, 0.25), np.array([0.5, 0.25, 0.25]))][seed % 2]
    targets, held = np.outer(fractions, matrix.sum(axis=0)), by_label(matrix, groups)
    ways = np.array(list(itertools.product(range(3), repeat=7)))
    least = (((ways[:, None] == np.arange(3)[:, None]) @ held - targets) ** 2).sum(axis=(1, 2)).min()
    parts = assign_balanced(len(groups), shares, seed=seed, strata=[labelled(matrix[:, :4])], groups=groups)[
        0
    ]
    assert ((by_label(matrix, parts) - targets) ** 2).sum() == pytest.approx(least)


@pytest.mark.slow
@pytest.mark.parametrize(("count", "folds", "has_groups", "gap"), [(40, 5, False, 0.01), (21, 2, True, 0.25)])
def test_the_search_comes_near_the_optimum(count, folds, has_groups, gap):
    pytest.importorskip("scipy")
    optimum, gaps = benchmark("optimum"), []
    for seed in range(5):
        request = optimum.small_request(seed, count, [1 / folds] * folds, grouped=has_groups)
        given = {"strata": [labelled(request.matrix)], "groups": request.groups}
        parts = assign_balanced(len(request.matrix), folds, seed=seed, **given).assignment
        gaps.append(optimum.error(request, parts) - optimum.least_error(request))
    assert min(gaps) > -1e-4
    assert np.mean(gaps) <= gap


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("enron", 0.34),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [("goemotions", None), ("delicious", 0.7), ("jamendo_mood", 5.5)]
        ),
    ],
)
def test_real_labels_are_balanced(real_data, name, target):
    sets = benchmark("label_sets")
    matrix, groups = sets.load_label_set(real_data, name)
    folds = assign_balanced(len(matrix), 5, seed=0, strata=[Stratum(*sets.as_sets(matrix))], groups=groups)[0]
    assert sets.label_error(matrix, folds) <= (target or sets.least_label_error(matrix) + 1e-9)
    assert np.ptp(np.bincount(folds)) <= 1 if groups is None else groups_are_whole(groups, folds)


def test_speeches_are_split_by_their_characters(real_data):
    lines = (real_data / "text" / "sotu_1790_1860.jsonl").read_text(encoding="utf-8").splitlines()
    weights = np.array([len(json.loads(line)["text"]) for line in lines])
    tests = np.array(
        [assign_balanced(len(lines), (0, 0.2), seed=s, weights=weights)[0] == 2 for s in range(5)]
    )
    assert tests @ weights / weights.sum() == pytest.approx([0.2] * 5, abs=0.001)
    assert len(np.unique(tests, axis=0)) == 5


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["labels", "weights", "groups", "folds"])
def test_each_row_and_group_reaches_test_as_often_as_its_share(kind):
    random, seeds = np.random.default_rng(7), 150
    sizes = random.integers(1, 20, 100)
    groups = np.arange(100).repeat(sizes)
    request = {
        "labels": {"strata": [labelled(random.random((200, 8)) < 0.25)]},
        "weights": {"weights": np.ceil(random.lognormal(4, 1, 200)).astype(int)},
        "groups": {"strata": [labelled(random.random((len(groups), 3)) < 0.3)], "groups": groups},
        "folds": {"weights": np.append(500, np.ones(7, int))},
    }[kind]
    count = {"groups": len(groups), "folds": 8}.get(kind, 200)
    shares = 5 if kind == "folds" else (0, 0.2)
    chances = np.mean(
        [assign_balanced(count, shares, seed=s, **request)[0] == 2 for s in range(seeds)], axis=0
    )
    # 4.3 standard deviations of a fair draw; more for a group that happens to make up a row that lacks.
    assert np.abs(chances - 0.2).max() < (0.18 if kind == "groups" else 0.14)
    if kind == "groups":
        for chosen in (sizes <= 4, sizes >= 16):
            assert chances[sizes.cumsum() - 1][chosen].mean() == pytest.approx(0.2, abs=0.025)


@pytest.mark.slow
@pytest.mark.parametrize("number", [17, 155])
def test_a_planted_allocation_is_found_after_the_quick_search_gives_up(number, monkeypatch):
    classes, groups, count = benchmark("planted").planted_request(number)
    gave_up = []

    def fill_gaps(*arguments):
        gave_up.append(not group_presence.fill_gaps(*arguments))
        return not gave_up[-1]

    monkeypatch.setattr("aner_db.selection.assign.fill_gaps", fill_gaps)
    folds = assign_folds(len(groups), count, seed=number, classes=classes, groups=groups)
    assert gave_up == [True]
    assert groups_are_whole(groups, folds)
    assert by_class(classes, folds, count).all()


def test_the_longer_search_counts_known_rows(monkeypatch):
    random = np.random.default_rng(8)
    table = np.zeros((24, 13), int)
    table[:, 0] = 1
    for column in table.T[1:]:  # one holder in each of four hidden folds of six groups
        column[np.arange(4) * 6 + random.integers(6, size=4)] = 1
    codes = grouped(*table)
    known = np.where(codes["groups"] < 6, 3, -1)
    monkeypatch.setattr("aner_db.selection.assign.fill_gaps", lambda *_: False)
    folds = extend_assignment(known, 4, seed=0, **codes)
    assert (folds[known == 3] == 3).all()
    assert by_class(codes["classes"], folds, 4).all()


@pytest.mark.slow
def test_a_planted_allocation_is_found_with_weights_too():
    classes, groups, count = benchmark("planted").planted_request(155)
    request = {"strata": [Stratum(classes)], "groups": groups, "weights": 1 + groups % 3}
    assert by_class(classes, assign_balanced(len(groups), count, seed=0, **request).assignment, count).all()
