"""Whatever makes a check doubtful shows in the audit, its JSON, later audits and the report."""

import json
import warnings
import zlib

import numpy as np
import pandas as pd
import pytest
from support import lines

import aner_db as ad
from aner_db.cli import main
from aner_db.facade import unwrap
from aner_db.store.overlap import comparing

pytestmark = pytest.mark.filterwarnings("ignore::aner_db.errors.LeakageWarning")

ALIKE = [
    (0, "0"),
    ("p7", "P7"),
    ("007", 7),
    ("Straße", "STRASSE"),
    ("P1", "\uff30\uff11"),
    *(
        (1500, other)
        for other in ("1500.00", "1500,0", "1,500", "1.500", "1 500", "1'500", "+1500", "1,500.0")
    ),
    ("1.50", "1,5"),
    ("-07", "-7.0"),
    *(
        ("imgs/7.png", other)
        for other in ("/data/imgs/7.png", "./imgs/7.png", "imgs\\7.png", "7.png", "imgs//7.png")
    ),
    ("C:\\scans\\p7", "p7"),
]
UNLIKE = [
    ("cats/7.png", "dogs/7.png"),
    ("/a/cats/7.png", "/a/dogs/7.png"),
    ("2024/1", "1"),
    ("1500", "15"),
    ("1500", "150.0"),
    ("1,50", "150"),
    ("1.2.3", "123"),
    ("-7", "7"),
    ("p7", "p7.0"),
]


def keyed(key, kind="groups", **options):
    values = np.array([key] * (2 if kind == "groups" else 1), object)
    return ad.from_tensors(np.full(len(values), zlib.crc32(repr(key).encode())), **{kind: values}, **options)


def everywhere(db, tmp_path, capsys):
    """What a reader finds a week later: the JSON of the registry's audit, the view and the report."""
    later = ad.connect(db.path, read_only=True)
    status = main(["audit", str(db.path), "--json", "--strict"])
    page = later.report(tmp_path / "report.html", overwrite=True).read_text(encoding="utf-8")
    printed = json.loads(capsys.readouterr().out)
    assert status == (not printed["conclusive"])
    return printed, lines(later, "SELECT subject, check_name FROM doubts"), page


@pytest.mark.parametrize("one_source", [False, True])
@pytest.mark.slow
def test_which_keys_look_alike(one_source):
    def sides(ours, theirs):
        if not one_source:
            return keyed(theirs), keyed(ours)
        both = ad.from_tensors(np.arange(4), groups=np.array([ours, ours, theirs, theirs], object))
        return both.select([0, 1]), both.select([2, 3])

    with comparing() as comparer:  # all at once, as a check for each would take long
        pairs = {
            tuple(comparer.stage([unwrap(view).keyed_set() for view in sides(*keys)])): keys
            for keys in ALIKE + UNLIKE
        }
        assert {pairs[found.subject] for found in comparer.doubts(pairs)} == set(ALIKE)


def test_check_names_the_keys_that_look_alike():
    audit = ad.check(train=keyed("1,500"), test=keyed(1500))
    check = audit.checks["shared_groups"]
    assert audit.ok and not audit.conclusive and (check.status, check.samples) == ("not checked", [1500])
    assert ad.check(train=keyed("15"), test=keyed(1500)).conclusive


@pytest.mark.parametrize(("kind", "check"), [("groups", "shared_groups"), ("id", "shared_rows")])
@pytest.mark.slow
def test_keys_that_look_alike_stay_in_every_later_verdict(kind, check, db, tmp_path, capsys):
    history = db.history("model")
    history.record_fit(keyed(0, kind))
    with pytest.warns(ad.LeakageWarning, match="differ only by type"):
        history.record_test(keyed("0", kind))
    printed, view, page = everywhere(db, tmp_path, capsys)
    for found in (history.audit(), ad.connect().restore_history(history.to_bytes()).audit()):
        assert (found.checks[check].status, found.checks[check].samples) == ("not checked", ["0"])
        assert found.ok and not found.conclusive and found.verdict().startswith("DOUBTFUL")
        assert "Found but allowed" not in found.verdict() and '0 and "0"' in str(found)
    assert printed["checks"][check]["samples"] == ["0"] and printed["doubts"][0]["check"] == check
    assert view == [("model", check)] and not printed["conclusive"]
    assert "DOUBTFUL" in page and "The audit passed" not in page and "0 and &#34;0&#34;" in page


@pytest.mark.parametrize(("kind", "check"), [("groups", "shared_groups"), ("id", "shared_rows")])
@pytest.mark.slow
def test_a_split_is_in_doubt_only_if_it_divides_keys_that_look_alike(kind, check):
    keys = ["p1", "P1", "p2", "p3"] + (["p3"] if kind == "groups" else ["p4"])
    for roles, status in (("ABBBB", "not checked"), ("AABBB", "ok")):
        view = ad.load({"k": keys, "s": list(roles)}, **{kind: "k"})
        parts = view.adopt("s", roles={"A": "train", "B": "test"})
        assert parts.audit().checks[check].status == status
        assert ad.check(train=parts.train(), test=parts.test()).checks[check].status == status


@pytest.mark.parametrize("keys", [("x\u00b2", "x2"), ("\ufb01x", "fix"), ("\uff71", "\u30a2")])
@pytest.mark.slow
def test_keys_that_only_unicode_calls_alike_stay_in_doubt(keys):
    parts = ad.load({"g": [*keys, *keys]}, groups="g").partition(test=0.5, seed=0)
    assert parts.audit().checks["shared_groups"].status == "not checked"


def test_keys_that_look_alike_outside_the_regrouped_view_are_not_cleared():
    data = ad.load({"g": ["a", "a", "b", "b", "A", "A"]})
    first = data.select([0, 1, 2, 3]).with_groups("g")
    ad.check(train=first.select([0, 1]), test=first.select([2, 3])).require()
    history = ad.connect().history("model")
    history.record_fit(first)
    history.record_test(data.select([4, 5]).with_groups("g"))
    assert history.audit().checks["shared_groups"].samples == ["A"]


@pytest.mark.slow
def test_keys_that_look_alike_stay_in_a_restored_history():
    data, history = ad.load({"g": ["a", "a", "A", "A"]}, groups="g"), ad.connect().history("model")
    history.record_fit(data.select([0, 1]))
    history.record_test(data.select([2, 3]))
    assert ad.connect().restore_history(history.to_bytes()).audit().checks["shared_groups"].samples == ["A"]


def test_keys_that_look_alike_hide_no_failure():
    data = ad.load({"g": ["a", "b", "A", "b"]}, groups="g")
    audit = ad.check(train=data.select([0, 1]), test=data.select([2, 3]))
    assert audit.doubts and not audit.ok and audit.checks["shared_groups"].samples == ["b"]


def test_groups_of_one_row_prove_nothing():
    parts = ad.from_tensors(np.arange(10), groups=np.arange(10)).partition(test=0.5, seed=0)
    for audit in (parts.audit(), ad.check(train=parts.train(), test=parts.test())):
        assert audit.checks["shared_groups"].status == "not checked" and "one row" in audit.doubts[0].detail
    across = ad.check(train=parts.view(), test=ad.from_tensors([20, 21], groups=[20, 21]))
    assert across.conclusive and "one row" in across.doubts[0].detail


@pytest.mark.slow
def test_a_doubt_does_not_hide_what_was_found_and_allowed(visits, db):
    shared = visits.partition(test=0.3, seed=1, group_aware=False).audit().checks["shared_groups"].count
    ad.from_tensors(np.arange(10), groups=np.arange(10), registry=db).partition(test=0.5, seed=0)
    assert f"Found but allowed: shared_groups ({shared})" in db.audit().verdict()


def test_a_series_that_may_predate_the_order_of_its_frame_is_a_doubt():
    frame = pd.DataFrame({"x": np.arange(20.0), "p": np.arange(20) // 2})[4:]
    groups, shuffled = frame.p.reset_index(drop=True), ad.load(frame.sample(frac=1, random_state=0))
    assert not shuffled.with_groups(groups).partition(test=0.5, seed=0).audit().conclusive
    assert (
        not shuffled.select(slice(8)).with_groups(groups[:8]).partition(test=0.5, seed=0).audit().conclusive
    )


@pytest.mark.slow
def test_a_doubt_of_loading_follows_the_rows(db, tmp_path, capsys):
    frame = pd.DataFrame({"x": np.arange(12.0), "y": [0, 1] * 6})
    groups = pd.Series(np.arange(12) // 2, index=np.arange(100, 112))
    data = ad.load(frame, label="y", groups=groups, registry=db)
    data.partition(test=0.33, seed=1, name="main")
    parts = db.split("main", data=frame)
    model = ad.Classifier(seed=0, history="model").fit(parts.train(), epochs=1)
    model.evaluate(parts.test())
    model.save(tmp_path / "model", remember_registry=False)
    for audit in (
        parts.audit(),
        parts.train().kfold(2, seed=0, name="inner").audit(),
        ad.check(train=parts.train(), test=parts.test()),
        db.history("child", parents=["model"]).audit(),
        ad.Classifier.load(tmp_path / "model").history.audit(),
    ):
        assert audit.checks["shared_groups"].status == "not checked" and not audit.conclusive
        assert [(check, "pandas index" in detail) for check, detail in audit.doubts] == [
            ("shared_groups", True)
        ]
    _, view, page = everywhere(db, tmp_path, capsys)
    assert {name for name, _ in view} == {"main", "inner", "model", "child"} and "pandas index" in page

    regrouped = data.with_groups(np.arange(12) // 3).partition(test=0.5, seed=1).audit()
    assert regrouped.conclusive and not regrouped.doubts


def test_a_doubt_reaches_a_split_that_was_stored_without_it(db):
    frame, keys = pd.DataFrame({"x": np.arange(8.0)}), np.arange(8) // 2
    first = ad.load(frame, groups=keys, registry=db).partition(test=0.5, seed=1)
    assert first.audit().conclusive
    for _ in range(2):
        ad.load(frame, registry=db).with_groups(pd.Series(keys, index=list("abcdefgh"))).partition(
            test=0.5, seed=1
        )
    assert len(first.audit().doubts) == 1 and db.splits().num_rows == 1


def test_a_doubt_about_ids_outlasts_new_groups():
    ids = pd.Series(range(4), index=list("abcd"))
    data = ad.load(pd.DataFrame({"x": np.arange(4.0)}), id=ids).with_groups([0, 0, 1, 1])
    history = ad.connect().history("model")
    history.record_fit(data)
    assert [doubt.check for doubt in history.audit().doubts] == ["shared_rows"]


@pytest.mark.slow
def test_one_declared_role_vouches_for_nothing():
    db, data = ad.connect(), ad.from_tensors([1, 2])
    declared = ad.from_tensors([3], role="train")
    for name, fitted, tested, is_doubted in (
        ("one role", declared, data, True),
        ("both roles", declared, ad.from_tensors([4], role="test"), False),
        ("one source", data.select([0]), data.select([1]), False),
    ):
        db.history(name).record_fit(fitted)
        db.history(name).record_test(tested)
        assert lines(db, "SELECT count(*) FROM doubts WHERE subject = ?", [name]) == [(is_doubted,)]


def test_sources_that_nothing_can_compare_stay_in_doubt():
    history, data = ad.connect().history("model"), ad.from_tensors(np.arange(4))
    history.record_fit(data.select([0, 1]))
    history.record_selection(data.select([2, 3]))
    history.record_test(ad.from_tensors([8, 9]))
    assert history.audit().verdict().startswith("DOUBTFUL")
    assert "neither ids nor groups" in ad.check(train=data, test=ad.from_tensors([8, 9])).doubts[0].detail


@pytest.mark.slow
def test_a_keyed_test_whose_score_changes_shows_every_score(parts, db, tmp_path, capsys):
    def run(score):
        history = db.history("model")
        history.record_fit(parts.train(), key="fit").log({"loss": 1 - score})
        history.record_test(parts.test(), key="test").log({"accuracy": score})

    with warnings.catch_warnings(action="error"):
        run(0.71), run(0.71)
        assert not db.audit().doubts
        with pytest.raises(ad.LeakageWarning, match='"accuracy" was 0.71, and is now 0.83'):
            run(0.83)  # a score that has been seen is stored even so
    run(0.97)
    scores = lines(db, "SELECT value FROM history_metrics WHERE purpose = 'test' ORDER BY logged_at")
    assert scores == [("0.71",), ("0.71",), ("0.83",), ("0.97",)]
    printed, view, page = everywhere(db, tmp_path, capsys)
    assert "0.71, 0.71, 0.83, 0.97" in printed["doubts"][0]["detail"] and view == [("model", None)]
    assert "logged: <bdi>0.71, 0.71, 0.83, 0.97" in page and "1 doubt to weigh" in printed["verdict"]


def test_a_score_that_is_only_spelled_otherwise_has_not_changed(parts, db):
    use = db.history("model").record_test(parts.test(), key="test")
    with warnings.catch_warnings(action="error"):
        use.log({"accuracy": 1, "loss": float("nan")}), use.log({"accuracy": 1.0, "loss": float("nan")})
    assert not use.history.audit().doubts


def test_an_unkeyed_use_may_be_logged_again(parts, db):
    use = db.history("model").record_test(parts.test())
    with warnings.catch_warnings(action="error"):
        use.log({"accuracy": 0.5}), use.log({"accuracy": 0.6})
    assert not db.audit().doubts


@pytest.mark.slow
def test_a_clean_ensemble_is_ok(parts, db, tmp_path):
    for fold in parts.train().kfold(2, seed=0):
        member = db.history(f"fold {fold.index}")
        member.reserve(parts.test())
        member.record_fit(fold.train())
        member.record_selection(fold.validation())
    ensemble = db.history("ensemble", parents=["fold 0", "fold 1"])
    assert ensemble.audit().verdict().startswith("INCONCLUSIVE") and db.audit().verdict().startswith("OK: 7")
    ensemble.record_test(parts.test())
    assert ensemble.audit().verdict().startswith("OK: 6") and db.audit().verdict().startswith("OK: 7")
    assert "could not be fully checked" not in db.report(tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_only_a_subject_of_which_nothing_could_be_checked_is_inconclusive(parts, visits, db):
    blind = db.history("blind")
    blind.record_fit(ad.from_tensors([1, 2], role="train"))
    blind.record_test(ad.from_tensors([3, 4], role="test"))
    assert not blind.audit().conclusive
    assert db.audit().conclusive and "Not checked: shared_rows, shared_groups" in db.audit().verdict()

    db.history("tested").record_test(parts.test())
    db.history("greedy").record_fit(visits)
    joined = db.history("joined", parents=["tested", "greedy"])
    joined.record_fit(parts.train())
    assert "another parent saw" in joined.audit().checks["shared_rows"].note
    assert db.audit().verdict().startswith("DOUBTFUL")


def test_a_failure_is_conclusive_and_so_is_a_history_that_is_partly_compared():
    data = ad.from_tensors([1, 2], role="train")
    failed = ad.check(train=data, test=data)
    assert not failed.ok and failed.conclusive

    history, rows = ad.connect().history("model"), ad.from_tensors([3, 4], role="train")
    history.record_fit(data)
    parts = rows.partition(validation=0.5, seed=0)
    history.record_fit(parts.train())
    history.record_selection(parts.validation())
    audit = history.audit()
    assert audit.checks["shared_rows"].status == "not checked" and audit.conclusive


def test_parents_clash_in_either_order_and_only_where_they_overlap():
    db, data = ad.connect(), ad.from_tensors(np.arange(3))
    db.history("tested").record_test(data.select([0]))
    db.history("greedy").record_fit(data.select([0, 1]))
    db.history("modest").record_fit(data.select([2]))
    for parents in (["tested", "greedy"], ["greedy", "tested"], ["tested", "modest"]):
        audit = db.history(" and ".join(parents), parents=parents).audit()
        assert ("another parent saw" in audit.checks["shared_rows"].note) == ("greedy" in parents)
        assert bool(audit.doubts) == ("greedy" in parents)


@pytest.mark.parametrize("purpose", ["selected", "cross-validated"])
@pytest.mark.slow
def test_testing_what_another_history_tuned_on_is_remembered(purpose, visits, parts, db):
    search = db.history("search")
    search.record_selection(visits) if purpose == "selected" else search.record_cv(visits.kfold(2, seed=0))
    final = db.history("final")
    with pytest.warns(ad.LeakageWarning, match=f'1 other history {purpose} on.\n.*step 1 of "search"'):
        final.record_test(parts.test())
    [(check, detail)] = ad.connect().restore_history(final.to_bytes()).audit().doubts
    assert check is None and detail.startswith("step 1: ") and purpose in detail


def test_testing_again_after_more_work_is_remembered(parts, db):
    history = db.history("model")
    history.record_test(parts.test(), key="first")
    history.record_fit(parts.train())
    history.record_test(parts.test())
    history.record_test(parts.test(), key="first")
    replay, retest = (doubt.detail for doubt in history.audit().doubts)
    assert "stands for an earlier score" in replay and "tested on these rows before" in retest


def test_what_guarded_warns_of_is_remembered(parts, db):
    pytest.importorskip("sklearn")
    from sklearn.linear_model import RidgeClassifierCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from aner_db.sklearn import Guarded

    Guarded(RidgeClassifierCV(cv=3), db.history("search")).fit(parts.train())
    assert "without the groups" in db.history("search").audit().doubts[0].detail

    scaler = StandardScaler().fit(parts.view().features())
    Guarded(make_pipeline(scaler), db.history("scaled"), fitted_on=parts.train())
    [(check, detail)] = db.history("scaled").audit().doubts
    assert check == "shared_rows" and "has seen 240 rows" in detail

    frame = pd.DataFrame({"x": np.arange(8.0), "y": [0, 1] * 4})
    with pytest.raises(ad.InputError, match="index of sample_weight .* another order"):
        Guarded(RidgeClassifierCV(), db.history("weighted")).fit(
            ad.load(frame[::-1], label="y"), sample_weight=frame.x
        )


def test_guarded_keeps_the_doubts_of_its_view():
    pytest.importorskip("sklearn")
    from sklearn.preprocessing import StandardScaler

    from aner_db.sklearn import Guarded

    groups, history = pd.Series([0, 0, 1, 1], index=list("abcd")), ad.connect().history("model")
    Guarded(StandardScaler(), history).fit(ad.load(pd.DataFrame({"x": np.arange(4.0)}), groups=groups))
    assert "pandas index" in history.audit().doubts[0].detail
