"""Duplicates as a key, and in the audits of given parts, stored splits and histories."""

import gc
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from support import Tamper, contents, lines

import aner_db as ad

BY = ad.Similar.text("text")
ROLES = ["train"] * 8 + ["validation"] * 2 + ["test"] * 2


def sentence(seed):
    return " ".join("".join(word) for word in np.random.default_rng(seed).choice(list("abcdefghij"), (9, 6)))


def table(copies=((10, 1),), start=0, count=12):
    """Unrelated texts, but for each (row, original) of `copies`."""
    texts = [sentence(start + row) for row in range(count)]
    for row, original in copies:
        texts[row] = sentence(original).upper() + "!"
    ids = list(range(start, start + count))
    return {"id": ids, "text": texts, "patient": [n // 2 for n in ids], "part": (ROLES * 9)[:count]}


def parts_of(data):
    return {"train": data.select(range(8)), "test": data.select([10, 11])}


def test_find_duplicates_lists_each_pair_once():
    data = ad.load(table([(10, 1), (11, 1)]))
    assert ad.find_duplicates(data, by=BY).to_pydict() == {
        "row_id": [1, 1, 10],
        "other_row_id": [10, 11, 11],
        "score": [1.0, 1.0, 1.0],
    }
    across = ad.find_duplicates(data.select([11]), data.select([0, 1]), by=BY)
    assert across.to_pylist() == [{"row_id": 11, "other_row_id": 1, "score": 1.0}]


def test_the_key_is_named_by_first_rows_and_is_not_the_one_key():
    data = ad.load(table([(10, 1), (5, 1)]), groups="patient").select(range(11, 0, -1)).with_duplicates(BY)
    assert data.group_names() == ["patient", "duplicates"]
    assert data.groups("duplicates").tolist() == [11, 1, 9, 8, 7, 6, 1, 4, 3, 2, 1]
    assert data.groups().tolist() == data.groups("patient").tolist()
    assert data.with_groups("part").group_names() == ["part", "duplicates"]
    assert pickle.loads(pickle.dumps(data)).groups("duplicates")[1] == 1


def test_a_second_search_joins_the_first():
    columns = table([(10, 1)]) | {"code": [*range(10), 3, 11]}
    data = ad.load(columns).with_duplicates(BY).with_duplicates(["code"])
    assert data.groups().tolist() == [0, 1, 2, 1, 4, 5, 6, 7, 8, 9, 1, 11]


def test_a_column_of_that_name_is_a_key_like_any_other():
    data = ad.load(table() | {"duplicates": [0, 1] * 6}, groups="duplicates")
    with pytest.raises(ad.GroupError):
        ad.check(train=data.select([0]), test=ad.load(table() | {"duplicates": [0, 1] * 6}).select([1]))
    with pytest.raises(ad.InputError, match="another name"):
        data.with_duplicates(BY)


def test_splits_keep_duplicates_whole():
    copies = [(row, row - 20) for row in range(20, 40)]
    data = ad.load(table(copies, count=40)).with_duplicates(BY)
    for seed in range(5):
        parts = data.partition(test=0.3, seed=seed)
        assert not ad.find_duplicates(parts.test(), parts.train(), by=BY)
    checks = parts.audit().checks
    assert checks["duplicates"].status == "ok" and BY.describe() in checks["duplicates"].note
    assert "no other groups were given" in checks["shared_groups"].note
    assert data.kfold(2, seed=1).name != ad.load(table(copies, count=40)).kfold(2, seed=1).name


def test_a_key_that_may_be_shared_proves_nothing():
    data = ad.load(table()).with_duplicates(BY)
    with pytest.raises(ad.LeakageError, match='of "duplicates"'):
        data.adopt("part")
    for options in ({"may_share": "duplicates"}, {"group_aware": False}):
        assert data.adopt("part", **options).audit().checks["duplicates"].status == "not checked"


@pytest.mark.slow
def test_a_reopened_split_has_the_key_and_an_audit_guards_it(db):
    data = ad.load(table([(10, 1), (11, 2)]), registry=db).with_duplicates(BY)
    data.partition(test=0.2, seed=1, name="main")
    reopened = db.split("main")
    inner = reopened.train().kfold(2, seed=1)
    assert inner.audit().checks["duplicates"].status == "ok"
    assert not inner.audit().doubts
    assert lines(db, "SELECT key FROM split_keys WHERE split = 'main' AND row_id = 10") == [("1",)]

    tamper = Tamper(db)
    for part in ("train", "test"):
        tamper.add(10, part)  # flips it
    assert db.split("main").audit().checks["shared_groups"].samples == [1]


def test_the_key_is_compared_only_with_that_of_the_same_search():
    plain = ad.load(table(), groups="patient")
    found = plain.with_duplicates(BY)
    assert ad.check(**parts_of(found)).checks["shared_groups"].status == "failed"

    train, test = parts_of(plain).values()
    for a, b in ((train.with_duplicates(BY), test.with_duplicates(BY)), (train.with_duplicates(BY), test)):
        check = ad.check(train=a, test=b).checks["shared_groups"]
        assert check.status == "not checked" and '"duplicates" is on one side only' in check.note


def test_the_key_does_not_stand_for_a_declared_one():
    train = ad.load(table([]), id="id", groups={"person": "patient"}).with_duplicates(BY)
    test = ad.load(table([], start=11) | {"id": list(range(50, 62))}, id="id", groups="patient")
    assert ad.check(train=train, test=test).checks["shared_groups"].samples == [5]
    with pytest.raises(ad.GroupError, match="only one side has groups"):
        ad.check(train=ad.load(table([]), id="id").with_duplicates(BY), test=test)


def test_sources_with_only_that_key_cannot_be_compared():
    train, test = (ad.load(table([], start)).with_duplicates(BY) for start in (0, 50))
    with pytest.warns(ad.LeakageWarning, match="neither ids nor groups"):
        assert not ad.check(train=train, test=test).conclusive


@pytest.mark.slow
def test_an_extension_keeps_new_copies_with_their_originals():
    parts = ad.load(table([]), id="id").with_duplicates(BY).partition(test=0.25, seed=1)
    held = parts.test().row_ids().tolist()
    grown = ad.load(table(list(zip(range(12, 15), held, strict=True)), count=20), id="id")
    with pytest.raises(ad.InputError, match="was not searched"):
        parts.extend(grown)
    extended = parts.extend(grown.with_duplicates(BY))
    assert {*held, 12, 13, 14} <= set(extended.test().row_ids())
    assert extended.audit().checks["duplicates"].status == "ok"


def test_an_extension_needs_each_search_of_its_split():
    old, grown = (ad.load(table([], count=count), id="id") for count in (12, 20))
    parts = old.with_duplicates(BY).with_duplicates(["id"]).partition(test=0.25, seed=1)
    with pytest.raises(ad.InputError, match=r'not searched for them.\s+Found: it went by text\("text"'):
        parts.extend(grown.with_duplicates(["id"]))


@pytest.mark.slow
def test_a_grown_table_has_its_own_matrix_of_vectors():
    old, grown = (
        ad.load(table([], count=count), id="id").with_duplicates(ad.Similar.vectors(np.eye(count)))
        for count in (12, 20)
    )
    assert len(old.partition(test=0.25, seed=1).extend(grown).test()) == 5


@pytest.mark.slow
@pytest.mark.parametrize("keys", [{}, {"groups": "patient", "may_share": "patient"}])
def test_an_extension_keeps_copies_together_though_its_split_was_not_searched(keys):
    old = ad.load(table([]), id="id", **keys)
    parts = old.partition(test=0.25, seed=1)
    held = parts.test().row_ids().tolist()
    grown = ad.load(table(list(zip(range(12, 15), held, strict=True)), count=20), id="id", **keys)
    extended = parts.extend(grown.with_duplicates(BY))
    assert {*held, 12, 13, 14} <= set(extended.test().row_ids())
    assert extended.audit().checks["duplicates"].status == "ok"
    with pytest.raises(ad.InfeasibleError, match="a fold for each row has 3 groups in several parts"):
        old.leave_one_out().extend(grown.with_duplicates(BY))


@pytest.mark.slow
def test_an_extension_of_a_split_that_ignores_its_groups_ignores_them_too():
    old, grown = (ad.load(table([], count=count), id="id", groups="patient") for count in (12, 20))
    extended = old.partition(test=0.25, seed=1, group_aware=False).extend(grown)
    assert extended.provenance()["group_aware"] is False


def test_check_finds_near_copies():
    audit = ad.check(**parts_of(ad.load(table([(10, 1), (2, 1)]))), duplicates=BY)
    assert (audit.checks["duplicates"].status, audit.checks["duplicates"].samples) == ("failed", [10])
    assert audit.shared("train", "test").affected.tolist() == [10]
    assert audit.shared("test", "train").duplicates == 2
    assert ad.check(**parts_of(ad.load(table([(2, 1)]))), duplicates=BY).checks["duplicates"].status == "ok"


def test_check_folds_finds_them_between_any_two():
    audit = ad.check_folds(ad.load(table([(10, 1), (3, 2)])), np.arange(12) // 4, duplicates=BY)
    assert audit.checks["duplicates"].samples == [1, 10]
    assert [audit.shared("fold 0", other).duplicates for other in ("fold 1", "fold 2")] == [0, 1]


def test_a_column_of_roles_hides_duplicates():
    columns = {"x": [1, 1, 2, 2, 2, 3, 3], "part": ["train"] * 4 + ["test"] * 3}
    data = ad.load(columns)
    audit = ad.check(train=data.select(range(4)), test=data.select(range(4, 7)), duplicates=True)
    assert '"part" is different from part to part' in audit.checks["duplicates"].note
    assert not audit.conclusive


def test_bad_requests_for_duplicates():
    parts = ad.load(table()).adopt("part")
    with pytest.raises(ad.InputError, match="a Similar, not NoneType"):
        parts.audit(duplicates=None)
    with pytest.raises(ad.InputError, match="txt"):
        parts.audit(duplicates=ad.Similar.text("txt"))


def test_a_split_keeps_what_was_found(db):
    parts = ad.load(table([(10, 1), (8, 3)]), registry=db).adopt("part", name="main")
    assert parts.audit().checks["duplicates"].status == "not checked"
    assert parts.audit(duplicates=["text"]).checks["duplicates"].status == "ok"
    parts.audit(duplicates=BY)

    audit = db.split("main").audit()
    assert (audit.checks["duplicates"].status, audit.checks["duplicates"].samples) == ("failed", [8, 10])
    assert audit.shared("train", "test").affected.tolist() == [10]
    assert audit.shared("validation", "test").unchecked == ("groups",)
    assert "duplicates" in audit.shared("test", "train").unchecked
    with pytest.raises(ad.LeakageError, match="row 8 of validation is like one of train"):
        audit.require()
    assert lines(db, "SELECT check_name, count(*) FROM violations GROUP BY ALL") == [("duplicates", 2)]


@pytest.mark.slow
def test_a_read_only_registry_shows_a_search_and_keeps_nothing(db):
    ad.load(table(), registry=db).adopt("part", name="main")
    before = contents(db)
    split = ad.connect(db.path, read_only=True).split("main", data=table())
    assert split.audit(duplicates=BY).checks["duplicates"].samples == [10]
    assert split.audit(duplicates=["text"]).checks["duplicates"].status == "ok"
    assert contents(db) == before


@pytest.mark.slow
def test_every_kind_of_fold_is_searched():
    data = ad.load(table([(10, 1), (3, 2)]) | {"fold": np.arange(12) // 4})
    audit = data.adopt_folds("fold").audit(duplicates=BY)
    assert audit.checks["duplicates"].samples == [1, 10]
    assert audit.shared("train", "validation").duplicates == 2
    timed = ad.load(table([(10, 1), (3, 2)]), time="id")
    assert timed.rolling(2, size=2).audit(duplicates=BY).checks["duplicates"].samples == [10]
    assert timed.rolling(2, size=2, window=4).audit(duplicates=BY).checks["duplicates"].status == "ok"


@pytest.mark.slow
def test_a_registry_is_clean_only_if_all_was_searched(db):
    data = ad.load(table([]), registry=db)
    first, second = (data.partition(test=0.25, seed=seed) for seed in (1, 2))
    first.audit(duplicates=BY)
    assert db.audit().checks["duplicates"].note == "1 of 2 were searched, and have none"
    second.audit(duplicates=BY)
    assert db.audit().checks["duplicates"].status == "ok"
    history = db.history("model")
    history.record_fit(first.train())
    history.record_test(first.test())
    assert db.audit().checks["duplicates"].status == "not checked"


@pytest.mark.slow
def test_a_row_number_hides_duplicates_of_a_stored_split():
    parts = ad.load({"n": range(12), "x": [0, 1] * 6, "part": ROLES}).adopt("part")
    assert '"n" is unique in every row' in parts.audit(duplicates=True).checks["duplicates"].note
    assert parts.audit().checks["duplicates"].status == "not checked"


@pytest.mark.parametrize(
    "record",
    [
        "record_fit",
        *(pytest.param(n, marks=pytest.mark.slow) for n in ("record_selection", "record_preprocessing")),
    ],
)
def test_a_test_that_is_like_learnt_rows_is_refused(db, record):
    train, test = parts_of(ad.load(table())).values()
    history = db.history("model")
    getattr(history, record)(train)
    before = contents(db)
    with pytest.raises(ad.LeakageError, match='1 test row is like rows that "model" has learnt from'):
        history.record_test(test, duplicates=BY)
    assert contents(db) == before


@pytest.mark.slow
def test_a_history_keeps_its_search_until_it_learns_more(db):
    data = ad.load(table([]))
    history = db.history("model")
    history.record_fit(data.select(range(8)))
    history.record_test(data.select([10, 11]), key="final", duplicates=BY)
    assert history.audit().checks["duplicates"].status == "ok"
    assert ad.connect().restore_history(history.to_bytes()).audit().checks["duplicates"].status == "ok"

    history.record_fit(data.select([8]))
    assert "not every test was compared" in history.audit().checks["duplicates"].note
    with pytest.warns(ad.LeakageWarning, match="earlier score"):
        history.record_test(data.select([10, 11]), key="final", duplicates=BY)
    assert history.audit().checks["duplicates"].status == "ok"
    history.record_test(data.select([9]))
    assert history.audit().checks["duplicates"].status == "not checked"


@pytest.mark.slow
def test_a_history_reads_files_and_live_sources_and_says_what_it_could_not(db, tmp_path):
    pyarrow.csv.write_csv(pa.table(table([])), tmp_path / "train.csv")
    history = db.history("model")
    history.record_fit(ad.load(tmp_path / "train.csv", id="id"))
    in_memory = ad.load(table([], start=20), id="id")
    history.record_fit(in_memory)
    gc.collect()
    for original in (1, 21):
        with pytest.raises(ad.LeakageError, match=f"step {1 + original // 20} "):
            history.record_test(ad.load(table([(0, original)], start=50), id="id"), duplicates=BY)

    del in_memory
    gc.collect()
    with pytest.warns(ad.LeakageWarning, match="step 2 .fit. are neither loaded nor in a file"):
        history.record_test(ad.load(table([(0, 21)], start=50), id="id"), duplicates=BY)
    check = history.audit().checks["duplicates"]
    assert check.status == "not checked" and "step 2" in check.note


@pytest.mark.slow
def test_rows_without_the_column_are_not_checked(db):
    history, corpus = db.history("model"), ad.load({"id": [90, 91], "body": ["a", "b"]}, id="id")
    history.record_fit(corpus)
    with pytest.raises(ad.InputError, match="txt"):
        history.record_test(ad.load(table(), id="id"), duplicates=ad.Similar.text("txt"))
    with pytest.warns(ad.LeakageWarning, match="another source than the matrix"):
        history.record_test(ad.load(table(), id="id"), duplicates=ad.Similar.vectors(np.eye(12)))
    with pytest.warns(ad.LeakageWarning, match='have no column "text"'):
        history.record_test(ad.load(table(), id="id"), duplicates=BY)
    assert history.audit().checks["duplicates"].status == "not checked"


@pytest.mark.slow
def test_a_history_guards_the_key(db):
    data = ad.load(table()).with_duplicates(BY)
    history = db.history("model")
    history.record_fit(data.select(range(8)))
    with pytest.raises(ad.LeakageError, match="1 group"):
        history.record_test(data.select([10]))
    history.record_test(data.select([11]))
    for copy in (history, ad.connect().restore_history(history.to_bytes())):
        assert copy.audit().checks["duplicates"].status == "ok"
        assert not copy.audit().doubts
    history.record_test(ad.load(table()).select([9]).with_duplicates(BY))
    assert history.audit().checks["duplicates"].status == "not checked"


@pytest.mark.slow
def test_banking77(real_data):
    data = ad.load(real_data / "text" / "banking77.csv.gz", label="label")
    audit = data.adopt("split").audit(duplicates=BY)
    assert (audit.checks["duplicates"].count, audit.shared("train", "test").duplicates) == (151, 151)
    parts = data.with_duplicates(BY).partition(test=0.2, seed=1)
    assert parts.audit(duplicates=BY).checks["duplicates"].status == "ok"
