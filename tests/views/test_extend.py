import numpy as np
import pandas as pd
import pytest

import aner_db as ad


def table(ids, groups=None, **options):
    columns = {"k": list(ids), "x": [0.5] * len(list(ids))} | ({"g": list(groups)} if groups else {})
    return ad.load(columns, id="k", groups="g" if groups else None, **options)


def roles(parts):
    views = [parts.train(), parts.test()] + (
        [parts.validation()] if parts.provenance()["fractions"]["validation"] else []
    )
    return {key: view.role() for view in views for key in view.ids().tolist()}


@pytest.mark.slow
def test_growth_moves_no_old_row(db):
    old = table(range(20), registry=db).partition(test=0.2, seed=1, name="v1")
    new = db.split("v1").extend(table(range(24, -1, -1)), name="v2")
    assert roles(old).items() <= roles(new).items() and len(new.test()) == 5
    provenance = db.split("v2").test().provenance()
    assert (provenance["parent"], provenance["rows_added"], provenance["rows_removed"]) == ("v1", 5, 0)
    assert new.audit().ok and old.extend(table(range(24, -1, -1))).name == "v2"


@pytest.mark.slow
def test_rows_and_groups_that_were_dropped_come_back_in_their_old_part():
    first = table(range(40), [i // 2 for i in range(40)]).partition(test=0.5, seed=1)
    kept = [key for key in range(40) if key not in first.test().ids()[:16]]
    second = first.extend(table(kept, [i // 2 for i in kept]))
    assert (second.provenance()["rows_removed"], len(second.test())) == (16, 4)
    second = second.extend(
        table(kept + list(range(100, 140)), [i // 2 for i in kept + list(range(100, 140))])
    )
    with pytest.warns(ad.LeakageWarning, match="64 known rows now belong to groups"):
        returned_ids = second.extend(
            table([*range(40), *range(100, 140)], [f"new {i // 2}" for i in range(80)])
        )
    assert roles(first).items() <= roles(returned_ids).items()
    returned_groups = second.extend(
        table([kept[0], *range(200, 240)], [kept[0] // 2, *(i // 2 for i in range(40))])
    )
    assert {key - 200: role for key, role in roles(returned_groups).items() if key >= 200} == roles(first)


def test_folds_keep_their_rows_and_new_rows_join_their_group():
    old = table(range(30), [i // 3 for i in range(30)]).kfold(5, seed=2)
    new = old.extend(table(range(46), [i // 3 for i in range(45)] + [0]))
    for before, after in zip(old, new, strict=True):
        ids = set(after.validation().ids().tolist())
        assert (
            set(before.validation().ids().tolist()) <= ids
            and (0 in ids) == (45 in ids)
            and len(ids - {45}) == 9
        )


def test_a_group_that_would_span_two_parts_is_refused(db):
    groups = [i // 2 for i in range(8)]
    old = table(range(8), groups, registry=db).partition(test=0.5, seed=1)
    groups[old.test().ids()[0]] = joined = int(old.train().groups()[0])
    with pytest.raises(
        ad.LeakageError, match=f"1 group .*\n.*{joined}; the first has known rows in train and in test"
    ):
        old.extend(table(range(8), groups))
    assert db.splits().num_rows == 1


def test_a_renamed_group_is_followed_through_its_known_ids():
    old = table(range(8), "aabbccdd").partition(test=0.5, seed=1)
    with pytest.warns(ad.LeakageWarning, match="8 known rows"):
        new = roles(old.extend(table(range(16), "wwxxyyzz" * 2)))
    assert [new[key] for key in range(16)] == [roles(old)[key % 8] for key in range(16)]
    with (
        pytest.warns(ad.LeakageWarning),
        pytest.raises(ad.LeakageError, match='"z"; the first has known rows'),
    ):
        old.extend(table(range(8), "z" * 8))


def test_a_split_that_is_not_group_aware_ignores_groups_when_extended():
    old = table(range(8), "aaaabbbb").partition(test=0.25, seed=1, group_aware=False)
    new = old.extend(table(range(12), "aaaabbbbaabb"))
    assert roles(old).items() <= roles(new).items() and len(new.test()) == 3


def test_an_adopted_split_keeps_its_achieved_fractions():
    old = ad.load({"k": [1, 2, 3, 4], "s": ["train"] * 3 + ["test"]}, id="k").adopt("s")
    new = old.extend(table(range(1, 13)))
    assert roles(new)[4] == "test" and len(new.test()) == 3
    with pytest.warns(ad.LeakageWarning, match='whatever column "s" says'):
        assert (
            new.extend(ad.load({"k": list(range(1, 17)), "s": [1] * 16}, id="k")).train().feature_names()
            == []
        )


@pytest.mark.slow
def test_a_nested_split_cannot_take_in_what_is_held_out_around_it(db):
    outer = table(range(40), [i // 2 for i in range(40)], registry=db).partition(
        test=0.2, seed=1, name="outer"
    )
    outer.train().kfold(2, seed=1, name="middle").fold(0).train().partition(
        validation=0.3, seed=1, name="inner"
    )
    grown = table(range(60), [i // 2 for i in range(60)])
    for name in ("middle", "inner"):
        with pytest.raises(ad.LeakageError, match='inside "outer".* 8 ids and 4 groups .* as test'):
            db.split(name).extend(grown)
    known = outer.train()
    with pytest.raises(ad.LeakageError, match="1 group"):
        db.split("middle").extend(table([*known.ids(), 99], [*known.groups(), outer.test().groups()[0]]))
    with pytest.raises(ad.LeakageError, match="as fold 0"):
        db.split("inner").extend(known)
    middle = db.split("middle").extend(outer.extend(grown).train())
    ad.require_disjoint(db.split("inner").extend(middle.fold(0).train()).train(), outer.test())


def test_a_new_class_that_is_too_rare_needs_the_caller_to_give_up_stratification():
    old = ad.load({"k": list(range(10)), "y": [0, 1] * 5}, id="k", label="y").partition(test=0.2, seed=1)
    grown = ad.load({"k": list(range(11)), "y": [0, 1] * 5 + [2]}, id="k", label="y")
    with pytest.raises(ad.InfeasibleError):
        old.extend(grown)
    assert old.extend(grown, stratify=False).provenance()["stratify"] is False


def test_what_would_hide_old_rows_is_refused():
    old = table(range(8)).partition(test=0.5, seed=1)
    with pytest.raises(ad.InputError, match="needs ids"):
        old.extend(ad.load({"k": [1, 2]}))
    with pytest.raises(ad.InputError, match="needs ids"):
        ad.iris().split().extend(table(range(8)))
    with pytest.raises(ad.InputError, match="namespace"):
        old.extend(table(range(9), namespace="other"))
    with pytest.raises(ad.GroupError):
        old.extend(table(range(10), "aabbccddee"))
    with (
        pytest.warns(ad.LeakageWarning, match="differ only by type"),
        pytest.raises(ad.InputError, match="no id"),
    ):
        old.extend(table([str(key) for key in range(9)]))
    with pytest.warns(ad.LeakageWarning, match="no id"):
        old.extend(table(range(100, 104)))


@pytest.mark.slow
def test_ham10000_grown_in_ten_steps(real_data):
    frame = pd.read_csv(real_data / "groups/HAM10000_metadata.csv").sample(frac=1, random_state=0)
    views = [
        ad.load(frame[:size], label="dx", groups="lesion_id", id="image_id")
        for size in np.linspace(1000, len(frame), 11, dtype=int)
    ]
    parts = views[0].partition(validation=0.2, test=0.2, seed=42)
    for grown in views[1:]:
        before, parts = roles(parts), parts.extend(grown)
        assert before.items() <= roles(parts).items()
        assert frame[: len(grown)].image_id.map(roles(parts)).groupby(frame.lesion_id).nunique().max() == 1
    assert [part.achieved for part in parts.audit().require().parts] == pytest.approx(
        [0.6, 0.2, 0.2], abs=0.01
    )
    assert np.bincount(parts.test().labels()) / np.bincount(views[-1].labels()) == pytest.approx(
        0.2, abs=0.02
    )


@pytest.mark.slow
def test_ham10000_grown_in_file_order_where_a_class_starts_with_one_lesion(real_data):
    frame = pd.read_csv(real_data / "groups/HAM10000_metadata.csv")
    first, *middle, last = (
        ad.load(frame[:size], label="dx", groups="lesion_id", id="image_id")
        for size in (1000, 2000, 5000, len(frame))
    )
    with pytest.raises(ad.InfeasibleError, match='"nv"'):
        first.partition(validation=0.2, test=0.2, seed=42)
    start = parts = first.partition(validation=0.2, test=0.2, seed=42, stratify=False)
    for grown, stratify in zip((*middle, last), (None, True, None), strict=True):
        parts = parts.extend(grown, stratify=stratify)
    assert roles(start).items() <= roles(parts).items() and parts.provenance()["stratify"]
    assert [part.achieved for part in parts.audit().parts] == pytest.approx([0.6, 0.2, 0.2], abs=0.01)
