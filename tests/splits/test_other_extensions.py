"""Two extensions that place the same new rows are each sound, and leak when mixed."""

import pytest

import aner_db as ad


def table(ids, **options):
    return ad.load({"k": list(ids), "x": [0.5] * len(ids)}, id="k", **options)


def shared(a, b):
    return len(set(a.ids().tolist()) & set(b.ids().tolist()))


@pytest.mark.slow
def test_a_second_extension_of_one_split_names_the_first(db):
    first = table(range(200), registry=db).partition(test=0.2, seed=1, name="v1")
    small = first.extend(table(range(300)), name="to 300")
    with pytest.warns(ad.LeakageWarning) as caught:
        large = first.extend(table(range(400)), name="to 400")
    count = shared(small.test(), large.train())
    assert count > 0 and '"to 300"' in str(caught[0].message)
    assert f"Found: {count} rows in its test part, and in train here; " in str(caught[0].message)
    assert "to 300" in db.split("to 400").audit().doubts[0].detail and db.audit().ok

    with pytest.raises(ad.LeakageWarning, match='"to 300"'):  # the tests make warnings errors
        large.extend(table(range(500)))
    assert db.splits().num_rows == 3


@pytest.mark.slow
def test_a_chain_of_extensions_and_a_repeat_are_silent(db):
    first = table(range(20), registry=db).kfold(2, seed=1)
    second = first.extend(table(range(30)))
    assert first.extend(table(range(30))).name == second.name
    assert not second.extend(table(range(40))).audit().doubts


def test_folds_that_are_extended_twice():
    first = table(range(20)).kfold(2, seed=1)
    small = first.extend(table(range(40)))
    with pytest.warns(ad.LeakageWarning) as caught:
        large = first.extend(table(range(60)))
    moved = sum(shared(a.validation(), b.train()) for a, b in zip(small, large, strict=True))
    assert f"{moved} rows in another fold there" in str(caught[0].message)


@pytest.mark.parametrize("outer_first", [True, False])
@pytest.mark.slow
def test_inner_folds_that_take_the_new_test_rows_of_the_outer_split(db, outer_first):
    outer = table(range(100), registry=db).partition(test=0.2, seed=1, name="outer")
    inner = outer.train().kfold(2, seed=1, name="inner")
    steps = [
        lambda: outer.extend(table(range(150)), name="outer 2"),
        lambda: inner.extend(table([*outer.train().ids(), *range(100, 150)]), name="inner 2"),
    ][:: 1 if outer_first else -1]
    earlier = steps[0]()
    with pytest.warns(ad.LeakageWarning, match=f'"{earlier.name}"(.|\n)*Found: 10 rows'):
        steps[1]()
    assert shared(db.split("outer 2").test(), db.split("inner 2").view()) == 10


def test_a_doubt_about_an_extension_does_not_pass_to_its_parts():
    first = table(range(20)).partition(test=0.2, seed=1)
    with pytest.warns(ad.LeakageWarning, match="no id"):
        unrelated = first.extend(table(range(100, 120)))
    assert unrelated.audit().doubts and not unrelated.train().kfold(2, seed=0).audit().doubts


@pytest.mark.slow
def test_extending_the_outer_split_and_the_inner_by_its_part_is_silent():
    outer = table(range(20)).partition(test=0.2, seed=1)
    inner = outer.train().kfold(2, seed=1)
    grown = outer.extend(table(range(30)))
    inner.extend(grown.train())
    assert not grown.extend(table(range(40))).audit().doubts
