"""Repeats, folds to test on, a fold for each value, and folds that were made elsewhere."""

import numpy as np
import pytest
from support import contents, lines, rows

import aner_db as ad

pytestmark = pytest.mark.filterwarnings("ignore:every group has one row")

SITES = {
    "k": list(range(12)),
    "site": [s for s in (10, 9, 2) for _ in range(4)],
    "patient": list("aabbccddeeff"),
}


def sites(table=SITES, **options):
    return ad.load(table, **{"groups": ["site", "patient"], "id": "k", **options})


def held_out(folds):
    return [rows(fold.validation()) for fold in folds]


def test_the_first_repeat_is_the_plain_folds_and_the_others_differ():
    data = ad.load({"x": np.arange(4)})
    folds = data.kfold(2, seed=7, repeats=3)
    assert [fold.repeat for fold in folds] == [0, 0, 1, 1, 2, 2] and held_out(folds)[:2] == held_out(
        data.kfold(2, seed=7)
    )
    assert len(set(map(tuple, held_out(folds)))) == 6  # every way to halve four rows
    assert all(sorted(rows(fold.train()) + rows(fold.validation())) == [0, 1, 2, 3] for fold in folds)
    assert folds.audit().ok and data.kfold(2, seed=7, repeats=1).name == data.kfold(2, seed=7).name
    with pytest.raises(ad.InfeasibleError, match="4 repeats that differ(.|\n)*only 3 ways(.|\n)*tolerance="):
        data.kfold(2, seed=7, repeats=4)


def test_folds_to_test_on():
    fold = sites(groups="patient").kfold(2, seed=0, held_out="test").fold(1)
    assert fold.test().role() == "test" and len(fold.test()) == len(fold.train()) == 6
    with pytest.raises(ad.RoleError, match=r"no validation part.\n.*call test\(\)"):
        fold.validation()
    with pytest.raises(ad.RoleError, match='held_out="test"'):
        sites().kfold(2, seed=0).fold(0).test()


def test_a_fold_for_each_value_or_row():
    by_site = sites().leave_one_out("site")
    assert [fold.value for fold in by_site] == [2, 9, 10] and held_out(by_site)[0] == [8, 9, 10, 11]
    assert held_out(sites(groups="patient").leave_one_out("site")) == held_out(by_site)  # a plain column
    assert len(sites(groups="patient").leave_one_out()) == 6
    assert held_out(sites(groups=None).select([7, 3, 5]).leave_one_out()) == [[3], [5], [7]]
    assert len(sites().leave_one_out("patient", may_share="site")) == 6


@pytest.mark.slow
def test_folds_by_value_claim_their_keys():
    audit = sites().leave_one_out("patient", may_share="site").audit()
    assert audit.checks["shared_groups"].note.startswith('no value of "patient" is on two sides; "site" may')


def test_rows_without_the_key_are_left_out_of_every_fold():
    folds = ad.load({"g": ["a", None, "b", "b"]}, groups="g", missing_groups="alone").leave_one_out()
    assert rows(folds.fold(0).train(), folds.fold(0).left_out()) == [[2, 3], [1]]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: sites().leave_one_out(), ad.InputError, 'which key(.|\n)*"site", "patient"'),
        (
            lambda: sites().leave_one_out("patient"),
            ad.InfeasibleError,
            '3 groups in several(.|\n)*of "site"(.|\n)*may_share=',
        ),
        (lambda: sites().leave_one_out("site", may_share="site"), ad.InputError, "cannot be shared"),
        (lambda: sites().select([0, 1]).leave_one_out("site"), ad.InfeasibleError, "needs two folds"),
        (lambda: sites().leave_one_out("site", held_out="train"), ad.InputError, "held_out must be"),
        (lambda: ad.load({"x": np.arange(20_001)}).leave_one_out(), ad.LimitError, "at most 20,000 folds"),
        (lambda: sites(id=None, time="k").leave_one_out("site"), ad.InputError, "leave_one_out.*time"),
        (lambda: sites().kfold(2, seed=0, repeats=0), ad.InputError, "at least 1"),
        (lambda: sites().kfold(2, seed=0, repeats=101), ad.InputError, "at most 100"),
        (lambda: sites().select([]).adopt_folds([]), ad.InputError, "no rows"),
        (lambda: sites().adopt("site", roles={2: np.zeros(2)}), ad.InputError, "roles must map"),
        (lambda: sites().adopt_folds([1] * 12), ad.InputError, "at least two folds"),
        (lambda: sites().adopt_folds([1, 2]), ad.InputError, "for each of 12 rows, and got 2"),
        (lambda: sites().adopt(["train"] * 8 + ["left_out"] * 4), ad.InputError, "at least one other part"),
        (lambda: ad.check_folds(ad.load({"x": np.arange(101)}), "x"), ad.LimitError, "at most 100 folds"),
    ],
)
def test_bad_requests_for_folds(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.slow
def test_sites_outside_and_patients_inside():
    db = ad.connect()
    outer = sites(registry=db).leave_one_out("site", held_out="test").fold(0)
    inner = outer.train().kfold(4, seed=0, may_share="site")
    history = db.history("nested")
    history.record_cv(inner)
    history.record_fit(inner.fold(0).train())
    history.record_selection(inner.fold(0).validation())
    with pytest.raises(ad.LeakageError, match=r"1 row and 1 group"):
        history.record_selection(inner.fold(1).validation().select([0]))
    history.record_fit(outer.train())
    history.record_test(outer.test())
    assert history.audit().ok


RECORDINGS = {"fold": [1, 2, 2, 3], "recording": list("abcc"), "at": [1, 2, 3, 4], "x": [5, 6, 7, 5]}


def test_published_folds_that_divide_a_recording(db):
    data = ad.load(RECORDINGS, groups="recording", registry=db)
    before, audit = contents(db), ad.check_folds(data, "fold")
    assert audit.checks["shared_groups"].samples == ["c"] and not audit.ok
    assert audit.shared("fold 2", "fold 3").groups == 1
    with pytest.raises(ad.LeakageError, match='groups "c"'):
        data.adopt_folds("fold")
    assert contents(db) == before and ad.check_folds(data, "fold", may_share="recording").ok
    folds = data.adopt_folds("fold", group_aware=False)
    assert held_out(folds) == [[0], [1, 2], [3]] and [fold.value for fold in folds] == [1, 2, 3]
    assert "fold" not in folds.fold(0).train().feature_names()


def test_each_given_fold_is_held_out_from_all_the_others():
    assert ad.check_folds(ad.load(RECORDINGS, time="at"), "fold").checks["time_order"].count == 3
    assert ad.check_folds(ad.load(RECORDINGS), "fold", duplicates=["x"]).checks["duplicates"].samples == [
        0,
        3,
    ]


def grown(site, patient):
    return sites(
        {"k": [*SITES["k"], 12], "site": [*SITES["site"], site], "patient": [*SITES["patient"], patient]}
    )


@pytest.mark.filterwarnings("ignore:this extension and")
@pytest.mark.slow
def test_an_extension_gives_each_new_value_a_fold():
    folds = sites().leave_one_out("site")
    assert held_out(folds.extend(grown(9, "g")))[1] == [4, 5, 6, 7, 12]
    wider = folds.extend(grown(1, "g"))
    assert [fold.value for fold in wider] == [2, 9, 10, 1] and held_out(wider) == [*held_out(folds), [12]]
    with pytest.raises(ad.LeakageError, match="would span two parts"):
        folds.extend(grown(1, "a"))
    with pytest.raises(ad.InfeasibleError, match='no rows for "fold 0"'):
        folds.extend(sites().select(np.arange(8)))


def test_an_extension_of_a_fold_for_each_row_follows_the_ids():
    folds = ad.load({"k": ["a", "b"]}, id="k").leave_one_out()
    grown = folds.extend(ad.load({"k": ["c", "b", "a"]}, id="k"))
    assert held_out(grown) == [[2], [1], [0]] and [fold.value for fold in grown] == [2, 1, 0]


def test_rows_that_were_left_out_stay_so_in_an_extension():
    old, new = (ad.load({"k": list(range(count))}, id="k") for count in (5, 9))
    folds = old.adopt_folds(["b", "left_out", "a", "a", "b"]).extend(new)
    assert rows(folds.fold(0).left_out()) == [1] and list(map(len, held_out(folds))) == [4, 4]
    assert {2, 3} < set(held_out(folds)[0]) and folds.fold(0).value is None


@pytest.mark.slow
def test_hundreds_of_folds_are_stored_reopened_and_audited(db):
    groups = np.random.default_rng(0).permutation(1200) % 400
    ad.load({"g": groups, "y": groups % 2}, groups="g", label="y", registry=db).leave_one_out(name="each")
    folds = db.split("each")
    assert (
        len(folds) == 400
        and set(folds.fold(399).validation().groups()) == {399}
        and len(folds.fold(300).train()) == 1197
    )
    audit = folds.audit()
    assert audit.ok and len(str(audit)) < 20_000 and "fewest in a part" in str(audit)
    assert lines(db, "SELECT count(*) FROM row_set_words")[0][0] < 1300


@pytest.mark.slow
def test_a_nested_cross_validation_is_no_doubt_but_a_selection_on_all_rows_is():
    data = sites(registry=(db := ad.connect()))
    first, second, third = data.leave_one_out("site", held_out="test")
    inner = first.train().kfold(2, seed=0, may_share="site")
    db.history("first").record_cv(inner)
    db.history("first").record_selection(inner.fold(0).validation())
    db.history("second").record_test(second.test())
    db.history("all").record_cv(data.kfold(3, seed=0))
    with pytest.warns(ad.LeakageWarning, match="1 other history cross-validated on"):
        db.history("third").record_test(third.test())


def test_numbered_folds_may_stand_beside_rows_that_are_left_out():
    folds = ad.load({"x": [0, 1, 2]}).select([2, 0, 1]).adopt_folds([10, "left_out", 2])
    assert held_out(folds) == [[1], [2]] and rows(folds.fold(0).left_out()) == [0]
    assert len(ad.iris().split().left_out()) == 0
