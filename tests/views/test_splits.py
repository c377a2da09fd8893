import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import contents

import aner_db as ad

SHARED = ad.connect()


def rows(view):
    return view.row_ids().tolist()


@settings(max_examples=15)
@given(st.integers(0, 2**64 - 1), st.booleans(), st.booleans(), st.integers(2, 4))
@pytest.mark.slow
def test_parts_and_folds_of_any_subset_cover_it_with_whole_groups_and_every_class(
    seed, grouped, folded, classes
):
    random = np.random.default_rng(seed)
    labels, groups = random.integers(0, classes, 300), random.integers(0, 40, 300)
    positions = random.permutation(300)[:200]

    def split(labels, groups):
        view = ad.from_tensors(
            np.arange(300), labels, groups=groups if grouped else None, registry=SHARED
        ).select(positions)
        if folded:
            return [fold.validation() for fold in view.kfold(3, seed=seed)]
        made = view.partition(validation=0.15, test=0.25, seed=seed)
        return [made.train(), made.validation(), made.test()]

    parts = split(labels, groups)
    assert sorted(row for part in parts for row in rows(part)) == sorted(positions)
    assert all(rows(part) == sorted(rows(part)) and len(set(labels[rows(part)])) == classes for part in parts)
    if grouped:
        assert sum(len(set(groups[rows(part)])) for part in parts) == len(set(groups[positions]))
    else:
        assert sorted(map(len, parts)) == ([66, 67, 67] if folded else [30, 50, 120])
    renamed = split([f"class {9 - label}" for label in labels], [f"g{-group}" for group in groups])
    assert list(map(rows, renamed)) == list(map(rows, parts))


def test_provenance(parts, visits):
    test = parts.test()
    assert test.provenance() == {
        "source_sha256": visits.source_sha256(),
        "fingerprint": test.fingerprint(),
        "group_fingerprint": visits.provenance()["group_fingerprint"],
        "role": "test",
        "rows": 48,
        "split": "main",
        "seed": 42,
        "fractions": {"validation": 0.2, "test": 0.2},
        "fold": None,
        "fold_count": None,
        "stratify": True,
        "group_aware": True,
        "algorithm": "groups-v1",
        "parent": None,
    }
    assert visits.provenance().keys() == test.provenance().keys()
    assert (
        repr(parts)
        == f"<Partition main: train 144, validation 48, test 48, fingerprint {parts.fingerprint()[:8]}>"
    )


def test_nested_folds_stay_inside_their_parent(parts):
    folds = parts.train().kfold(3, seed=1)
    assert folds.count() == len(list(folds)) == 3 and folds.audit().ok
    for fold in folds:
        assert sorted(rows(fold.train()) + rows(fold.validation())) == rows(parts.train())
        assert (fold.train().role(), fold.validation().role()) == ("train", "validation")
    provenance = folds.fold(2).train().provenance()
    assert (provenance["fold"], provenance["fold_count"], provenance["parent"]) == (2, 3, "main/train")
    inner = folds.fold(0).train().partition(validation=0.3, seed=1)
    ad.require_disjoint(inner.train(), inner.validation(), folds.fold(0).validation(), parts.test())
    for index in (3, -1, True):
        with pytest.raises(ad.InputError):
            folds.fold(index)


def test_train_and_validation(parts, visits):
    both = parts.train_and_validation()
    assert rows(both) == sorted(rows(parts.train()) + rows(parts.validation()))
    assert (both.role(), both.provenance()["derived"]) == ("train", "train_and_validation")
    assert len(visits.partition(validation=0.2, seed=1).train_and_validation()) == 240


def test_a_part_that_was_not_requested(visits):
    no_validation = visits.partition(test=0.2, seed=1)
    for part in (
        no_validation.validation,
        no_validation.train_and_validation,
        visits.partition(validation=0.2, seed=1).test,
    ):
        with pytest.raises(ad.RoleError, match="has no (validation|test) part"):
            part()


@pytest.mark.slow
def test_stratify_by_a_column():
    random = np.random.default_rng(0)
    price = np.exp(random.normal(size=200))
    table = {
        "site": ["a"] * 180 + ["b"] * 20,
        "price": price,
        "whole": np.arange(200.0),
        "flag": [0.0] * 190 + [1.0] * 10,
    }
    view = ad.load(table, registry=SHARED)
    assert (
        view.partition(test=0.25, seed=3, stratify="site").test().to_arrow()["site"].to_pylist().count("b")
        == 5
    )
    assert view.partition(test=0.2, seed=3, stratify="flag").test().features(names=["flag"]).sum() == 2
    for column, values in (("price", price), ("whole", table["whole"])):
        parts = view.partition(test=0.25, seed=3, stratify=column)
        deciles = values.argsort().argsort() // 20
        assert np.bincount(deciles[rows(parts.test())]).tolist() == [5] * 10
        assert (
            parts.audit().checks["classes"].status == "ok" and parts.test().provenance()["stratify"] == column
        )


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"test": 0.0}, ad.InputError, "more than 0"),
        ({"test": 0.6, "validation": 0.4}, ad.InputError, "less than 1"),
        ({"test": float("nan")}, ad.InputError, "test"),
        ({"seed": -1}, ad.InputError, "seed"),
        ({"seed": None}, ad.InputError, "seed"),
        ({"name": ""}, ad.InputError, "name"),
        ({"name": "\ud800"}, ad.InputError, "name"),
        ({"stratify": 1}, ad.InputError, "True or False"),
        ({"stratify": "nope"}, ad.InputError, "no column"),
        ({"stratify": "patient"}, ad.InfeasibleError, '"p\\d\\d"'),
        ({"group_aware": "yes"}, ad.InputError, "True or False"),
        ({"test": 0.001, "group_aware": False}, ad.InfeasibleError, "test"),
    ],
)
@pytest.mark.slow
def test_a_bad_request_stores_nothing(visits, db, options, error, message):
    before = contents(db)
    with pytest.raises(error, match=message):
        visits.partition(**{"test": 0.2, "seed": 1, **options})
    assert contents(db) == before


def test_true_is_never_weakened():
    view = ad.load({"x": [1, 2, 3, 4]})
    with pytest.raises(ad.InputError, match="needs a label"):
        view.partition(test=0.5, seed=0, stratify=True)
    with pytest.raises(ad.InputError, match="needs groups"):
        view.kfold(2, seed=0, group_aware=True)


@pytest.mark.parametrize(("load", "test_classes"), [(ad.iris, [10, 10, 10]), (ad.wine, [12, 14, 10])])
def test_the_pinned_splits(load, test_classes):
    data = load()
    pinned = data.split()
    assert np.bincount(pinned.test().labels()).tolist() == test_classes and pinned.audit().ok
    assert data.split(test=0.2, seed=1).fingerprint() != pinned.fingerprint()
    for action in (
        pinned.train().split,
        lambda: data.split(test=0.3),
        lambda: data.split(seed=1),
        ad.from_tensors([1, 2]).split,
    ):
        with pytest.raises(ad.InputError, match="needs both"):
            action()


def test_mnist_has_one_test_source(tmp_path, db):
    for prefix, count in (("train", 20), ("t10k", 6)):
        (tmp_path / f"{prefix}-images-idx3-ubyte").write_bytes(
            struct.pack(">4I", 0x803, count, 2, 2) + bytes(range(count * 4))
        )
        (tmp_path / f"{prefix}-labels-idx1-ubyte").write_bytes(
            struct.pack(">2I", 0x801, count) + bytes([0, 1] * (count // 2))
        )
    train, test = ad.mnist(tmp_path, "train", registry=db), ad.mnist(tmp_path, "test", registry=db)
    history = db.history("digits")
    history.record_fit(train.partition(validation=0.2, seed=0, name="digits").train())
    history.record_test(test)
    reopened = db.split("digits").train()
    assert reopened.features("uint8").shape == (16, 4)
    for action in (
        lambda: train.partition(test=0.2, seed=0),
        lambda: reopened.split(test=0.2, seed=0),
        lambda: test.partition(validation=0.5, seed=0),
        lambda: test.kfold(2, seed=0),
        lambda: db.history("other").record_fit(test),
    ):
        with pytest.raises(ad.RoleError):
            action()


def test_a_mapped_value_that_is_spelled_another_way_is_not_ignored_in_silence():
    view = ad.load({"s": ["train", "train", "dev", "Test"]})
    with pytest.warns(ad.LeakageWarning, match='"dev" in column "s" marks validation rows') as caught:
        parts = view.adopt("s", roles={"Dev": "test", "TEST": "test"})
    assert len(caught) == 1 and rows(parts.validation()) == [2]


def test_adopt(db):
    table = {
        "x": list(range(6)),
        "g": list("aabbcd"),
        "s": ["Training", "train", "val", " DEV", "test", "later"],
        "n": [0, 1, 0, 0, 1, 1],
    }
    view = ad.load(table, groups="g", registry=db)
    with pytest.raises(ad.InputError, match='no role: "later"'):
        view.adopt("s")
    with pytest.raises(ad.InputError, match="roles must map"):
        view.adopt("s", roles={"later": "holdout"})
    with pytest.raises(ad.InputError, match="at least one other part"):
        view.select([0, 1]).adopt("s")
    with pytest.raises(ad.LeakageError, match='1 group in several parts.\n.*"a"'):
        view.adopt("n", roles={0: "train", 1: "test"})
    assert db.splits().num_rows == 0

    parts = view.select([5, 4, 3, 2, 1, 0]).adopt("s", roles={"later": "test"}, name="theirs")
    assert [rows(part) for part in (parts.train(), parts.validation(), db.split("theirs").test())] == [
        [0, 1],
        [2, 3],
        [4, 5],
    ]
    assert parts.audit().ok and parts.test().provenance()["seed"] is None
    leaky = view.adopt("n", roles={0: "train", 1: "test"}, group_aware=False)
    assert leaky.audit().checks["shared_groups"].samples == ["a"] and leaky.train().feature_names() == ["x"]
