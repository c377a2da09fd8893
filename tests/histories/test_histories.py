import json

import numpy as np
import pytest
from support import contents, lines

import aner_db as ad


def purposes(history):
    return history.uses()["purpose"].to_pylist()


@pytest.mark.slow
def test_train_validate_refit_and_test(parts, db):
    history = db.history("model")
    history.reserve(parts.test())
    history.record_preprocessing(parts.train().fit_standardizer())
    history.record_fit(parts.train())
    history.record_selection(parts.validation())
    history.record_fit(parts.train_and_validation())
    history.record_test(parts.test())
    history.record_test(parts.test())
    assert purposes(db.history("model")) == [
        "reserve",
        "preprocessing",
        "fit",
        "selection",
        "fit",
        "test",
        "test",
    ]
    seen = lines(db, "SELECT row_id, id, group_key FROM history_rows WHERE step = 4 ORDER BY 1")
    validation = parts.validation()
    assert seen == list(zip(validation.row_ids(), validation.ids(), validation.groups(), strict=True))
    assert lines(db, "FROM test_uses") == [("main", 2, 1, 0, 0, 0, 0)]


@pytest.mark.slow
def test_cross_validate_refit_and_test_once(parts, db):
    folds = parts.train().kfold(3, seed=1, name="cv")
    for fold in folds:
        history = db.history(f"fold {fold.index}")
        history.record_fit(fold.train())
        history.record_selection(fold.validation())
    final = db.history("final")
    final.record_cv(folds)
    final.record_fit(parts.train())
    final.record_test(parts.test())
    assert final.uses().select(["purpose", "view_name", "row_count"]).to_pylist()[0] == {
        "purpose": "cv",
        "view_name": "cv",
        "row_count": 144,
    }

    reused = db.history("fold 0")
    reused.record_fit(folds.fold(1).train())
    with pytest.raises(ad.LeakageError):
        reused.record_selection(folds.fold(1).validation())


def test_a_refusal_names_the_culprits_and_changes_nothing(visits, db):
    history = db.history("mlp")
    patient = np.flatnonzero(visits.groups() == "p19")
    history.record_fit(visits.select(patient[:1]))
    before = contents(db)
    with pytest.raises(ad.LeakageError) as caught:
        history.record_test(visits.select(patient[1:2]))
    assert str(caught.value) == (
        'the test rows share 1 group with rows that "mlp" was fitted on.\n'
        '  Found: also in step 1 (fit): groups "p19" (1 row).\n'
        "  Fix: take all parts from one split of the grouped data, "
        "and start a new history for each fold and rerun. "
        'If "patient" may be on both sides, give the split or load may_share=.'
    )
    assert contents(db) == before


def test_a_standardizer_fitted_before_the_split_is_a_leak(visits, parts, db):
    history = db.history("model")
    history.record_preprocessing(visits.fit_standardizer())
    with pytest.raises(ad.LeakageError, match="fitted its preprocessing on"):
        history.record_test(parts.test())


@pytest.mark.slow
def test_validation_rows_cannot_come_back_as_test_under_another_seed(visits, parts, db):
    db.history("tuned").record_selection(parts.validation())
    other = visits.partition(test=0.5, seed=7, name="other")
    with pytest.raises(ad.LeakageError, match="was selected on"):
        db.history("tuned").record_test(other.test())
    with pytest.warns(ad.LeakageWarning, match='1 other history selected on.\n.*step 1 of "tuned"'):
        db.history("fresh").record_test(other.test())
    db.history("clean").record_test(parts.test())
    assert lines(
        db, "SELECT split, times_tested, history_count, times_selected FROM test_uses ORDER BY 1"
    ) == [("main", 2, 2, 0), ("other", 2, 2, 1)]


@pytest.mark.parametrize("purpose", ["fit", "selection"])
@pytest.mark.slow
def test_testing_again_after_more_work_warns(parts, db, purpose):
    history, test = db.history("model"), parts.test()
    first_patient = test.groups() == test.groups()[0]
    history.record_test(test.select(first_patient))
    getattr(history, f"record_{purpose}")(parts.train() if purpose == "fit" else parts.validation())
    history.record_test(test.select(~first_patient))
    with pytest.raises(
        ad.LeakageWarning, match="tested on these rows before"
    ):  # the tests make warnings errors
        history.record_test(test)
    assert len(purposes(history)) == 3
    with pytest.warns(ad.LeakageWarning):
        assert history.record_test(test).step == 4


@pytest.mark.slow
def test_what_cannot_be_compared_is_refused_or_warned_of(parts, db, fixtures):
    history = db.history("model")
    history.record_fit(parts.train())
    bare = ad.load(fixtures / "visits.csv")
    with pytest.raises(ad.GroupError, match="only one side has groups"):
        history.record_test(bare.select(parts.test().row_ids()))
    with pytest.raises(ad.GroupError, match="differently"):
        history.record_test(parts.test().with_groups("site"))
    with pytest.raises(ad.InputError, match="only one side has ids"):
        history.record_test(ad.from_tensors([1, 2], groups=["new", "new"]))
    with pytest.warns(ad.LeakageWarning, match='"P19" in the test rows and "p19"|differ only'):
        history.record_test(
            ad.from_tensors([1, 2], groups=[parts.train().groups()[0].upper()] * 2, id=[1, 2])
        )

    blind = db.history("blind")
    blind.record_fit(ad.from_tensors([1, 2], role="train"))
    blind.record_test(ad.from_tensors([3, 4], role="test"))
    with pytest.warns(ad.LeakageWarning, match="neither ids nor groups"):
        blind.record_test(ad.from_tensors([5, 6]))


@pytest.mark.slow
def test_a_child_inherits_what_its_parents_saw(parts, visits, db):
    base, probe = db.history("base"), ad.connect().history("probe")
    base.record_fit(parts.train(), key="run").log({"loss": 0.5})
    probe.record_test(visits.select(parts.train().row_ids()[:1]))
    child = db.history("child", parents=[base, probe, "base"])  # the parents' uses overlap, which is allowed
    assert child.uses().select(["step", "purpose", "inherited_from", "metrics"]).to_pylist() == [
        {"step": 1, "purpose": "fit", "inherited_from": "base", "metrics": '{"loss": 0.5}'},
        {"step": 2, "purpose": "test", "inherited_from": "probe", "metrics": None},
    ]
    with pytest.raises(ad.LeakageError, match='inherited from "base"'):
        db.history("grandchild", parents=["child"]).record_test(visits.select(parts.train().row_ids()))
    assert child.record_test(parts.test(), key="run").step == 3 and db.audit().ok
    db.history("copy", parents=[child])
    assert lines(db, "SELECT times_tested, history_count FROM test_uses") == [(1, 1)]
    with pytest.raises(ad.RegistryError, match='no history named "typo"'):
        db.history("orphan", parents=["typo"])


@pytest.mark.slow
def test_reopening_with_parents_adds_only_what_they_saw_since(parts, visits, db):
    base = db.history("base")
    base.record_fit(parts.train())
    db.history("tuned", parents=[base]).record_test(parts.test())
    base.record_selection(parts.validation())
    assert purposes(db.history("tuned", parents=[base])) == ["fit", "test", "selection"]
    base.record_fit(visits)
    with pytest.raises(ad.LeakageError):
        db.history("tuned", parents=[base])


def test_the_same_key_gives_the_same_use(parts, db):
    history = db.history("model")
    use = history.record_selection(parts.validation(), key="tune")
    history.record_fit(parts.train_and_validation(), key="refit")
    assert ad.connect(db.path).history("model").record_selection(parts.validation(), key="tune") == use
    for record in (
        lambda: history.record_fit(parts.train(), key="tune"),
        lambda: history.record_selection(parts.validation().select([0]), key="tune"),
    ):
        with pytest.raises(ad.RegistryError, match='key "tune" already'):
            record()
    assert purposes(history) == ["selection", "fit"]


def test_a_key_stands_for_its_rows_and_keys_whatever_their_names():
    """Format 1 kept no names, so a rerun on a migrated registry may bring another."""
    table, history = {"g": list("aabb"), "other": list("abab")}, ad.connect().history("model")
    view = ad.load(table, groups="g")
    use = history.record_fit(view, key="fit")
    assert history.record_fit(ad.load(table, groups=table["g"]), key="fit") == use
    for other in (view.select([0, 1]), view.with_groups("other"), ad.load(table, groups="g", namespace="n")):
        with pytest.raises(ad.RegistryError, match='key "fit" already'):
            history.record_fit(other, key="fit")
    with pytest.raises(ad.RegistryError, match='key "fit" already'):
        history.record_preprocessing(view, key="fit")


@pytest.mark.slow
def test_a_test_counts_once_for_the_history_that_made_it():
    """Even if that history lives elsewhere, and is known only through its heirs."""
    db = ad.connect()
    test = ad.from_tensors(np.arange(4), registry=db).partition(test=0.5, seed=0).test()
    for name in ("first", "second"):
        namesake = ad.connect().history("model")
        namesake.record_test(test)
        db.restore_history(ad.connect().history(name, parents=[namesake]).to_bytes())
    db.history("heir", parents=["first"])
    assert lines(db, "SELECT times_tested, history_count FROM test_uses") == [(2, 2)]


def test_metrics(parts, db):
    use = db.history("model").record_fit(parts.train())
    use.log({"loss": 1.0, 'it\'s "odd"': [np.int64(1), None]})
    use.log({"loss": np.float32(0.5)})
    for bad in ({"x": object()}, {3: 1}, [1], {"x": "\ud800"}):
        with pytest.raises(ad.InputError):
            use.log(bad)
    assert json.loads(db.history("model").uses()["metrics"][0].as_py()) == {
        "loss": 0.5,
        'it\'s "odd"': [1, None],
    }
    assert lines(db, "SELECT count(*) FROM metrics") == [(3,)]


@pytest.mark.slow
def test_a_history_travels_as_bytes_and_forgets_nothing(parts, visits, db):
    history = db.history("model")
    history.record_fit(parts.train()).log({"loss": 1})
    early = history.to_bytes()
    history.record_test(parts.test())
    assert (
        purposes(db.restore_history(early))
        == purposes(ad.connect(db.path, read_only=True).restore_history(early))
        == ["fit", "test"]
    )

    elsewhere = ad.connect()
    restored = elsewhere.restore_history(early)
    with pytest.raises(ad.LeakageError):
        restored.record_test(visits)
    assert elsewhere.restore_history(history.to_bytes()).uses() == history.uses()

    restored.record_selection(parts.validation())
    history.record_test(parts.test())
    with pytest.raises(ad.RegistryError, match="diverged"):
        db.restore_history(restored.to_bytes())
    taken = ad.connect()
    taken.history("model")
    with pytest.raises(ad.RegistryError, match="belongs to another history"):
        taken.restore_history(early)


def test_only_views_can_be_recorded(parts, db):
    history = db.history("model")
    for action in (
        lambda: history.record_fit(parts.train().features()),
        lambda: history.record_fit(parts.train().select([])),
        lambda: history.record_cv(parts),
        lambda: history.record_test(parts.test(), key=7),
        lambda: db.history(""),
    ):
        with pytest.raises(ad.InputError):
            action()


def test_a_history_in_a_private_registry_can_be_read():
    model = ad.Classifier(seed=0).fit(ad.iris().split().train(), epochs=1)
    assert purposes(model.history) == ["preprocessing", "fit"] and model.history.audit().ok


@pytest.mark.slow
def test_test_uses_finds_an_overlap_wherever_it_is(db):
    rows = np.arange(1000)
    data = ad.load(
        {"s": ["train", "test"] * 500, "g": np.minimum(rows, 998)}, groups="g", id=rows, registry=db
    )
    data.adopt("s", group_aware=False, name="odd")
    db.history("elsewhere").record_fit(ad.from_tensors([1, 2], groups=[2000, 2000], id=[2000, 997]))
    for row in (0, 1, 996, 997, 998):  # 1 and 997 are test rows, and 998 shares its group with one
        db.history(f"row {row}").record_fit(data.select([row]))
    assert lines(db, "SELECT times_fitted FROM test_uses") == [(4,)]


def test_a_key_does_not_hide_a_new_score(parts, db):
    history = db.history("model")
    scores = [
        lambda: history.record_selection(parts.validation(), key="validation"),
        lambda: history.record_test(parts.test(), key="test"),
    ]
    first = [score() for score in scores]
    history.record_fit(parts.train())
    assert scores[0]() == first[0]
    history.record_fit(parts.train_and_validation())
    for score, use in zip(scores, first, strict=True):
        with pytest.warns(ad.LeakageWarning, match="stands for an earlier score"):
            assert score() == use
