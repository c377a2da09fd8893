"""`check` and `require_disjoint`, across loads, sources and registries."""

import json

import numpy as np
import pytest
from support import contents

import aner_db as ad


def source(groups=None, ids=None, x=None, **options):
    count = len(groups or ids or x)
    columns = {"x": x or [0.5] * count, "g": groups, "k": ids}
    columns = {name: values for name, values in columns.items() if values}
    return ad.load(columns, groups="g" if groups else None, id="k" if ids else None, **options)


def statuses(audit):
    return {name: check.status for name, check in audit.checks.items()}


def test_disjoint_parts_pass_and_nothing_is_stored(parts, db):
    before = contents(db)
    ad.require_disjoint(parts.train(), parts.validation(), parts.test(), parts.test().select([]))
    audit = ad.check(train=parts.train(), validation=parts.validation(), test=parts.test(), duplicates=True)
    assert [name for name, status in statuses(audit).items() if status != "ok"] == ["fingerprints"]
    assert contents(db) == before


def test_a_shared_row_is_found_across_independent_loads(fixtures):
    first, second = ad.load(fixtures / "visits.csv"), ad.load(fixtures / "visits.csv", registry=ad.connect())
    with pytest.raises(ad.LeakageError) as caught:
        ad.require_disjoint(first.select([1]), first.select([0, 200]), second.select([200, 7]))
    assert str(caught.value) == (
        "view 3 (unassigned) shares 1 row with view 2 (unassigned).\n"
        "  Found: row IDs 200.\n"
        "  Fix: take all parts from one split of the grouped data."
    )
    audit = ad.check(
        train=first.select([0, 200]), validation=first.select([200]), test=second.select([200, 7])
    )
    assert (audit.checks["shared_rows"].count, audit.checks["shared_rows"].samples) == (1, [200])
    assert audit.checks["coverage"].samples == [200] and audit.shared("test", "train").affected.tolist() == [
        200
    ]


def test_a_view_overlaps_itself(parts):
    with pytest.raises(ad.LeakageError):
        ad.require_disjoint(parts.test(), parts.test())


def test_shared_ids_and_groups_across_sources():
    train, test = source(["a", "a", "b"], [1, 2, 3]), source(["c", "b", "b", "c"], [2, 7, 8, 9])
    with pytest.raises(ad.LeakageError, match='shares 1 id and 1 group.*\n.*ids 2; groups "b" \\(2 rows\\)'):
        ad.require_disjoint(train, test)
    audit = ad.check(train=train, test=test)
    assert (audit.checks["shared_rows"].samples, audit.checks["shared_groups"].samples) == ([2], ["b"])
    shared, back = audit.shared("train", "test"), audit.shared("test", "train")
    assert (shared.rows, shared.groups, shared.affected.tolist(), back.affected.tolist()) == (
        1,
        1,
        [0, 1, 2],
        [1, 2],
    )
    assert json.loads(json.dumps(audit.to_dict()))["shared"] == [
        {"a": "train", "b": "test", "rows": 1, "groups": 1, "duplicates": None, "affected_rows": 3}
    ]
    with pytest.raises(ad.LeakageError, match="shared_rows, shared_groups"):
        audit.require()
    ad.require_disjoint(train.select([0]), test.select([1, 2, 3]))


def test_groups_are_traced_whatever_their_codes_on_each_side():
    """The codes that a side holds are gathered 64 to a word."""
    first = source([*range(300)] * 2, [*range(600)])
    second = source([*range(1_000, 1_200), 70, 71, 134] * 2, [*range(1_000, 1_406)])
    train = first.select([0, 70, 298])
    assert ad.check(train=train, test=second).shared("train", "test").affected.tolist() == [200, 403]
    assert ad.check(train=train, test=first.select([1, 64, 370])).checks["shared_groups"].samples == [70]


def test_single_keys_compare_whatever_their_names():
    train = ad.load({"patient": ["a", "a"]}, groups="patient")
    with pytest.raises(ad.LeakageError, match='groups "a"'):
        ad.require_disjoint(train, ad.load({"person": ["a", "a", "b"]}, groups="person"))


def test_keys_compare_only_within_a_namespace():
    train, test = source(["a", "a"], [1, 2], namespace="oslo"), source(["a", "a"], [2, 3], namespace="bergen")
    ad.require_disjoint(train, test)
    assert "INCONCLUSIVE" in str(ad.check(train=train, test=test))
    with pytest.raises(ad.LeakageError):
        ad.require_disjoint(train, source(["a", "a"], [4, 5], namespace="oslo"))
    with pytest.raises(
        ad.LeakageError, match="1 group"
    ):  # within one source, the name of the namespace changes nothing
        ad.require_disjoint(train.select([0]), source(["a", "a"], [1, 2], namespace="bergen").select([1]))


def test_keys_of_a_delimited_file_match_any_key_with_their_text(tmp_path):
    (tmp_path / "train.csv").write_text("patient,x\n7,1\n7,2\n8,3\n")
    (tmp_path / "test.csv").write_text("patient,x\n7,4\nA12,5\nA12,6\n")
    train = ad.load(tmp_path / "train.csv", groups="patient")
    for test in (ad.load(tmp_path / "test.csv", groups="patient"), source([7, 7]), source(["7", "7"])):
        assert [str(key) for key in ad.check(train=train, test=test).checks["shared_groups"].samples] == ["7"]
        with pytest.raises(ad.LeakageError):
            ad.require_disjoint(test, train)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(7, "7"), ("p7", "P7"), ("007", 7), ("7.0", "7"), (" a", "a\xa0"), ("P1", "\uff30\uff11")],
)
@pytest.mark.slow
def test_keys_that_only_look_alike_are_distinct_but_warn(ours, theirs):
    first, second = source([ours, ours, ours * 2]), source([theirs, theirs], x=[1, 2])
    with pytest.warns(ad.LeakageWarning, match="differ only by"):
        ad.require_disjoint(first, second)
    ad.require_disjoint(first.select([2]), second)


@pytest.mark.parametrize("compare", [ad.require_disjoint, lambda a, b: ad.check(train=a, test=b)])
@pytest.mark.slow
def test_what_cannot_be_compared_is_not_passed(compare):
    grouped, bare = source(["a", "a", "b", "b"]), ad.load({"x": [0.5] * 4, "g": ["a", "a", "b", "b"]})
    for pair in ((grouped.select([0]), bare.select([2])), (bare.select([2]), grouped.select([0]))):
        with pytest.raises(ad.GroupError, match="only one side has groups"):
            compare(*pair)
    with pytest.raises(ad.GroupError, match='row 3 is in group "b".* "c"'):
        compare(grouped.select([0]), bare.with_groups(["a", "a", "b", "c"]).select([2]))
    with pytest.raises(ad.GroupError, match=r"\(integer\) and in .*\(string\)"):
        compare(bare.with_groups([1, 1, 2, 2]).select([0]), bare.with_groups(list("1122")).select([2]))
    for pair in ((source(ids=[1, 2]), source(x=[1, 2])), (source(x=[1, 2]), source(ids=[1, 2]))):
        with pytest.raises(ad.InputError, match="only one side has ids"):
            compare(*pair)
    with pytest.warns(ad.LeakageWarning, match="neither ids nor groups"):
        compare(source(x=[1, 2], role="train"), source(x=[3, 4]))
    compare(source(x=[1, 2], role="train"), source(x=[3, 4], role="test"))
    compare(source(ids=[1, 2]).select([0]), ad.load({"x": [0.5] * 2, "k": [1, 2]}).select([1]))
    with pytest.raises(ad.InputError, match="must be a Dataset"):
        compare(grouped, np.zeros((2, 2)))


def test_ids_are_compared_within_one_source_too():
    first, second = (ad.from_tensors([0, 0, 0], id=list(ids)) for ids in ("abc", "bac"))
    assert ad.check(train=first.select([0, 2]), test=second.select([1, 2])).shared("train", "test").rows == 2
    with pytest.raises(ad.LeakageError, match='ids "a"'):
        ad.require_disjoint(first.select([0]), second.select([1]))


def test_a_test_part_is_not_vouched_for_by_the_role_of_its_source():
    parts = source(x=[1, 2, 3, 4], role="train").partition(test=0.5, seed=0)
    with pytest.warns(ad.LeakageWarning, match="neither ids nor groups"):
        ad.require_disjoint(source(x=[1, 2, 3], role="train"), parts.test())


def test_groupings_of_separate_rows_compare_by_key():
    data = source(x=[1, 2, 3, 4])
    first = data.select([0, 1]).with_groups(["a", "a"])
    ad.require_disjoint(first, data.select([2, 3]).with_groups(["b", "b"]))
    with pytest.raises(ad.LeakageError, match='groups "a"'):
        ad.require_disjoint(first, data.select([2, 3]).with_groups(["a", "a"]))


def test_duplicates():
    train = ad.load(
        {"a": [1, 2, None], "b": ["x", "y", "z"], "y": [0, 0, 0], "k": [1, 2, 3]}, label="y", id="k"
    )
    test = ad.load(
        {"B": ["z", "q", "x", "x"], "a": [None, 2.0, 1.0, 1.0], "y": [1] * 4, "k": [4, 5, 6, 7]},
        label="y",
        id="k",
    )
    assert ad.check(train=train, test=test).checks["duplicates"].status == "not checked"
    audit = ad.check(train=train, test=test, duplicates=True)
    assert (audit.ok, audit.checks["duplicates"].count, audit.shared("train", "test").affected.tolist()) == (
        False,
        3,
        [0, 2, 3],
    )
    assert audit.shared("test", "train").duplicates == 2
    assert ad.check(train=train, test=test, duplicates=["a"]).shared("train", "test").duplicates == 4
    assert (audit.checks["classes"].status, audit.checks["classes"].samples) == ("not checked", [0, 1])
    for columns in (["nope"], [], "yes"):
        with pytest.raises(ad.InputError):
            ad.check(train=train, test=test, duplicates=columns)


def test_swapped_roles_and_missing_columns_fail(parts):
    assert ad.check(train=parts.test(), test=parts.train()).checks["distinct_roles"].samples == [
        "test as train",
        "train as test",
    ]
    audit = ad.check(
        train=ad.load({"k": [1], "a": [1], "b": [1]}, id="k"), test=ad.load({"k": [2], "a": [1]}, id="k")
    )
    assert (audit.checks["schema"].status, audit.checks["schema"].samples) == ("failed", ["b"])
    assert ad.check(train=parts.train(), test=parts.test()).checks["coverage"].status == "not checked"
    with pytest.raises(ad.InputError, match="needs a validation or a test"):
        ad.check(train=parts.train())


def test_text_stays_text_in_a_notebook_and_a_terminal():
    hostile = "<img src=x>\x1b[2J"
    parts = ad.load(
        {"y": [hostile, "b"] * 4, "g": [hostile] * 4 + list("cdef")}, label="y", groups="g"
    ).partition(test=0.5, seed=0, name=hostile, group_aware=False)
    for html in (parts._repr_html_(), parts.view().kfold(2, seed=0)._repr_html_()):
        assert "<img" not in html and "&lt;img src=x&gt;" in html and "<table" in html
    assert "\x1b" not in str(parts.audit()) + repr(parts) + repr(parts.test())


@pytest.mark.parametrize(("key", "keys"), [("id", "ab"), ("groups", "aabb")])
def test_ids_alone_or_groups_alone_make_two_sources_overlap(key, keys):
    first, second = (ad.load({"k": list(keys), "x": [x] * len(keys)}, **{key: "k"}) for x in (1, 2))
    with pytest.raises(ad.LeakageError, match='"a", "b"'):
        ad.require_disjoint(first, second)
