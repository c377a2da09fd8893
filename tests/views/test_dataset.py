import pickle

import numpy as np
import pandas as pd
import pytest
from support import contents, python

import aner_db as ad

TABLE = {
    "a": [0.5, 1.5, None, 3.5],
    "b": [1, 2, 3, 4],
    "note": list("wxyz"),
    "y": ["dog", "cat", "dog", "ant"],
    "t": [9.5, 8, 7, 6],
    "g": [7, 7, 8, 8],
    "k": [10, 11, 12, 13],
}


@pytest.fixture
def view():
    return ad.load(TABLE, label="y", target="t", groups="g", id="k")


def test_what_a_view_gives(view):
    picked = view.select([3, 2, 0])
    assert (picked.rows(), len(picked), picked.role()) == (3, 3, "unassigned")
    assert picked.feature_names() == ["a", "b"]
    np.testing.assert_array_equal(picked.features(), [[3.5, 4], [np.nan, 3], [0.5, 1]])
    assert picked.features("float32").dtype == np.float32 and picked.features(
        "uint8", names=["b"]
    ).tolist() == [[4], [3], [1]]
    assert picked.classes().tolist() == ["ant", "cat", "dog"]
    assert (
        picked.labels().tolist() == [0, 2, 2] and picked.labels().dtype == picked.row_ids().dtype == np.int64
    )
    assert picked.one_hot().tolist() == [[1, 0, 0], [0, 0, 1], [0, 0, 1]]
    assert (picked.targets().tolist(), picked.groups().tolist(), picked.ids().tolist()) == (
        [6, 7, 9.5],
        [8, 8, 7],
        [13, 12, 10],
    )
    assert picked.to_arrow()["note"].to_pylist() == ["z", "y", "w"]
    assert view.select([2, 0, 1, 3]).positions(picked).tolist() == [3, 0, 1]
    assert (
        repr(picked)
        == f"<Dataset unassigned: 3 of 4 rows, 2 groups, 3 classes, fingerprint {picked.fingerprint()[:8]}>"
    )


def test_a_fingerprint_is_of_the_source_and_the_set_of_rows(view):
    same = [view.select([2, 0]), view.select([True, False, True, False]), ad.load(TABLE).select([0, 2])]
    assert len({v.fingerprint() for v in same}) == 1
    assert same[0].fingerprint() not in (
        view.select([0, 1]).fingerprint(),
        ad.load(TABLE | {"b": [0] * 4}).select([0, 2]).fingerprint(),
    )


def test_a_view_cannot_be_changed_through_what_it_gives_or_was_given():
    features, labels, groups, positions = (
        np.arange(8.0).reshape(4, 2),
        np.array([0, 1, 0, 1]),
        np.array([1, 1, 2, 2]),
        np.array([0, 1]),
    )
    view = ad.from_tensors(features, labels, groups=groups).select(positions)
    for array in (
        features,
        labels,
        groups,
        positions,
        view.features(),
        view.labels(),
        view.groups(),
        view.classes(),
    ):
        array += 1
    view.provenance()["role"] = "test"
    with pytest.raises(ValueError):
        view.row_ids().flags.writeable = True
    assert (view.features().tolist(), view.labels().tolist(), view.groups().tolist()) == (
        [[0, 1], [2, 3]],
        [0, 1],
        [1, 1],
    )
    assert view.classes().tolist() == [0, 1]


def test_keys_given_as_arrays_are_not_part_of_the_digest():
    features = np.arange(4.0)
    assert (
        ad.from_tensors(features, groups=[1, 1, 2, 2], id=[5, 6, 7, 8]).source_sha256()
        == ad.from_tensors(features).source_sha256()
    )


def test_with_groups(view):
    shuffled = view.select([3, 0, 2]).with_groups(["p", "q", "p"])
    assert shuffled.groups().tolist() == ["p", "q", "p"] and shuffled.select([1]).groups().tolist() == ["q"]
    assert shuffled.feature_names() == ["a", "b"]
    by_column = ad.load(TABLE).with_groups("G")
    assert by_column.groups().tolist() == TABLE["g"] and "g" not in by_column.feature_names()


def test_held_out_roles_survive_every_operation(parts):
    assert parts.train().require_training().role() == "train"
    for held_out in (parts.validation(), parts.test()):
        derived = [
            held_out,
            held_out.select([0, 1, 2]),
            held_out.batches(5, seed=0).batch(0),
            held_out.with_groups("site"),
            pickle.loads(pickle.dumps(held_out)),
        ]
        for view in derived:
            assert view.role() == held_out.role()
            for action in (
                view.require_training,
                view.fit_standardizer,
                lambda view=view: view.partition(test=0.5, seed=0),
                lambda view=view: view.kfold(2, seed=0),
                lambda view=view: view.split(test=0.5, seed=0),
                lambda view=view: view.adopt("site"),
                lambda view=view: parts.extend(view),
            ):
                with pytest.raises(ad.RoleError, match=f"{view.role()} rows cannot be"):
                    action()


def test_a_view_works_in_another_process(parts):
    code = """
import sys, pickle
v = pickle.loads(bytes.fromhex(sys.stdin.read()))
print(v.role(), v.features().sum(), v.groups()[0], v.provenance())
"""
    test = parts.test()
    assert (
        python(code, input=pickle.dumps(test).hex())
        == f"test {test.features().sum()} {test.groups()[0]} {test.provenance()}"
    )


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda v: v.select([0, 0]), "repeat"),
        (lambda v: v.select([4]), "from 0 to 3"),
        (lambda v: v.select([-1]), "from 0 to 3"),
        (lambda v: v.select([True, False]), "each of 4 rows"),
        (lambda v: v.select([0.5]), "integer positions"),
        (lambda v: v.select([[0], [1, 2]]), "integer positions"),
        (lambda v: v.select([0]).positions(v), "lacks 3 rows"),
        (lambda v: v.positions(ad.iris()), "different sources"),
        (lambda v: v.with_groups([1, 1]), "each of 4 rows"),
        (lambda v: v.features("int64"), "do not fit"),
        (lambda v: v.features("text"), "dtype"),
        (lambda v: v.features(names=["t"]), 'lacks 1 feature: "t"'),
        (lambda v: v.select([]).partition(test=0.5, seed=0), "no rows"),
        (lambda v: ad.load(TABLE).labels(), "label="),
        (lambda v: ad.load(TABLE).targets(), "target="),
    ],
)
def test_bad_requests(view, action, message):
    with pytest.raises(ad.InputError, match=message):
        action(view)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "nope"}, 'no column "nope"'),
        ({"label": 3}, "name of a column"),
        ({"label": "a"}, "missing|fraction"),
        ({"groups": "t"}, "float"),
        ({"groups": [1, 2]}, "2 groups for 4 rows"),
        ({"id": "g"}, "unique|repeat"),
        ({"target": "note"}, "not numeric"),
        ({"features": ["note"]}, "not numeric"),
        ({"features": ["a", "a"]}, "twice"),
        ({"features": ["b"], "label": "b"}, "cannot be a feature"),
        ({"exclude": ["nope"]}, "no column"),
        ({"role": "holdout"}, "role must be"),
        ({"namespace": ""}, "namespace"),
        ({"limits": 5}, "Limits"),
    ],
)
def test_a_bad_load_stores_nothing(tmp_path, options, message):
    with pytest.raises(ad.InputError, match=message):
        ad.load(TABLE, registry=tmp_path / "study.duckdb", **options)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("gap", [None, float("nan"), pd.NA])
def test_missing_keys_name_their_rows(gap):
    with pytest.raises(ad.InputError, match=r"rows.*4.*5"):
        ad.load({"x": list(range(6)), "g": [1, 1, 2, 2, gap, gap]}, groups="g")


def test_doubtful_keys_warn(db):
    with pytest.warns(ad.LeakageWarning, match="every group has one row") as caught:
        ad.load(TABLE, groups="k")
    assert caught[0].filename == __file__
    with pytest.warns(ad.LeakageWarning, match="type"):
        view = ad.from_tensors(np.arange(6), groups=[7, "7", "007"] * 2, registry=db)
    view.kfold(3, seed=0, name="typed")
    assert sorted(repr(fold.validation().groups()[0]) for fold in db.split("typed")) == ["'007'", "'7'", "7"]
    assert len(contents(db)["annotation_values"]) == 3
    with pytest.warns(ad.LeakageWarning, match="case"):
        ad.from_tensors(np.arange(2), id=["a", "A"])


def test_limits_are_checked_before_the_memory_is_taken():
    view = ad.load({"x": [1.0] * 8, "y": list(range(8))}, label="y", limits=ad.Limits(tensor_elements=20))
    for action in (view.one_hot, lambda: view.batches(3, seed=0)):
        with pytest.raises(ad.LimitError, match="tensor_elements=20"):
            action()
    assert view.batches(2, seed=0).batch(0).one_hot().shape == (2, 8)
    wide = ad.load({name: [1.0] * 8 for name in "abc"}, limits=ad.Limits(tensor_elements=20))
    for action in (wide.features, lambda: wide.batches(8, seed=0)):
        with pytest.raises(ad.LimitError):
            action()


@pytest.mark.slow
def test_importing_loads_no_heavy_library():
    code = """
import sys, aner_db as ad
ad.from_tensors([1.0, 2, 3, 4], [0, 1, 0, 1]).partition(test=0.5, seed=0).audit()
print(*sys.modules)
"""
    assert not {"pandas", "sklearn", "torch", "matplotlib", "jinja2", "polars"} & set(python(code).split())
