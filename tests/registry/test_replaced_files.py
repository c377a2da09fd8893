"""A registry that is replaced, removed or rolled back under a live object is noticed."""

import os
import pickle
import shutil

import pytest
from support import lines, python

import aner_db as ad

pytestmark = pytest.mark.skipif(os.name != "posix", reason="an open file cannot be replaced")


def names(path):
    return ad.connect(path).histories()["name"].to_pylist()


def by_renaming(source, target):
    shutil.copyfile(source, target.with_name("incoming"))
    target.with_name("incoming").replace(target)


both_ways = pytest.mark.parametrize("put", [by_renaming, shutil.copyfile])


@both_ways
@pytest.mark.parametrize("wrote_first", [False, True])
@pytest.mark.slow
def test_a_held_file_that_is_replaced_takes_no_write(parts, db, tmp_path, put, wrote_first):
    other = ad.connect(tmp_path / "other.duckdb")
    other.history("stranger")
    history = db.history("model")
    with db:
        if wrote_first:
            history.record_fit(parts.train())
        put(other.path, db.path)
        for _ in range(2):
            with pytest.raises(ad.RegistryError, match="changed from outside"):
                history.record_fit(parts.train())
    assert db.path.read_bytes() == other.path.read_bytes() and names(db.path) == ["stranger"]
    assert len(list(tmp_path.glob("*.orphan"))) == wrote_first
    with pytest.raises(ad.RegistryError, match="rolled back or replaced"):
        history.record_fit(parts.train())


@both_ways
def test_a_replacement_just_before_the_block_ends_is_left_alone(db, tmp_path, put):
    other = ad.connect(tmp_path / "other.duckdb")
    with db:
        db.history("model")
        put(other.path, db.path)
    assert db.path.read_bytes() == other.path.read_bytes() and names(db.path) == []


@both_ways
def test_a_replacement_during_an_operation_is_noticed_before_the_commit(
    parts, db, tmp_path, put, monkeypatch
):
    other, history = ad.connect(tmp_path / "other.duckdb"), db.history("model")
    monkeypatch.setattr("aner_db.store.interrupts.allow", lambda: put(other.path, db.path))
    with pytest.raises(ad.RegistryError, match="changed from outside"):
        history.record_fit(parts.train())
    monkeypatch.undo()
    assert db.path.read_bytes() == other.path.read_bytes() and names(db.path) == []
    assert list(tmp_path.glob("*.wal*")) == []


@both_ways
def test_the_same_bytes_put_back_keep_the_commits_of_the_block(db, tmp_path, put):
    copy = db.backup(tmp_path / "copy.duckdb")
    with db:
        db.history("returned")
        put(copy, db.path)
        with pytest.raises(ad.RegistryError, match="changed from outside"):
            db.history("refused")
    assert db.histories()["name"].to_pylist() == ["returned"]


def test_a_replacement_after_a_backup_in_the_block(db, tmp_path):
    with db:
        db.backup(tmp_path / "copy.duckdb").replace(db.path)
        with pytest.raises(ad.RegistryError, match="changed from outside"):
            db.history("refused")
    assert db.history("later").name == "later"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_replacement_after_a_fork_in_the_block(db, tmp_path):
    copy = db.backup(tmp_path / "copy.duckdb")
    with db:
        if (child := os.fork()) == 0:  # which closes the file until the next operation
            os._exit(0)
        os.waitpid(child, 0)
        copy.replace(db.path)
        with pytest.raises(ad.RegistryError, match="changed from outside"):
            db.history("refused")


def test_a_held_file_that_is_renamed_takes_its_commits_along(db, tmp_path):
    with db:
        db.history("returned")
        moved = db.path.rename(tmp_path / "moved.duckdb")
        with pytest.raises(ad.RegistryError, match="removed or renamed"):
            db.history("refused")
    assert names(moved) == ["returned"] and not db.path.exists()


def test_a_held_file_that_is_removed_is_not_made_anew(db):
    with db:
        db.history("returned")
        db.path.unlink()
        with pytest.raises(ad.RegistryError, match="removed or renamed"):
            db.histories()
    with pytest.raises(ad.RegistryError, match="no registry at"):
        db.history("refused")
    assert names(db.path) == []


def test_a_removed_log_loses_nothing(db):
    with db:
        db.history("returned")
        db.path.with_suffix(".duckdb.wal").unlink()
        with pytest.raises(ad.RegistryError, match="log was removed"):
            db.history("refused")
    assert names(db.path) == ["returned"]


def test_a_folder_swapped_for_its_copy_harms_neither(tmp_path):
    (tmp_path / "study").mkdir()
    db = ad.connect(tmp_path / "study/study.duckdb")
    with db:
        db.history("first")
        shutil.copytree(tmp_path / "study", tmp_path / "copy")
        db.history("second")
        (tmp_path / "study").rename(tmp_path / "aside")
        (tmp_path / "copy").rename(tmp_path / "study")
        with pytest.raises(ad.RegistryError, match="changed from outside"):
            db.history("refused")
    assert names(db.path) == ["first"] and names(tmp_path / "aside/study.duckdb") == ["first", "second"]


def test_a_link_in_the_place_of_the_file_is_refused(db, tmp_path):
    db.path.symlink_to(db.path.rename(tmp_path / "moved.duckdb"))
    with pytest.raises(ad.RegistryError, match="replaced by a link"):
        db.history("refused")
    assert names(db.path) == []


@both_ways
@pytest.mark.parametrize("kind", [ad.Classifier, ad.FullBatchClassifier])
@pytest.mark.slow
def test_a_model_refuses_a_registry_that_has_forgotten_its_fit(visits, parts, db, tmp_path, put, kind):
    history = db.history("model")
    backup = db.backup(tmp_path / "backup.duckdb")
    model = kind(seed=0, history=history).fit(visits, epochs=1)
    model.save(tmp_path / "model.aner")
    put(backup, db.path)
    for action in (
        lambda: model.evaluate(visits),
        lambda: model.save(tmp_path / "damaged.aner"),
        history.to_bytes,
        history.uses,
        parts.audit,
        db.splits,
        db.__enter__,
        lambda: db.backup(backup, overwrite=True),
    ):
        with pytest.raises(ad.RegistryError, match=r"rolled back(.|\n)*2 uses(.|\n)*connect\(path\) again"):
            action()
    assert db.path.read_bytes() == backup.read_bytes() and not (tmp_path / "damaged.aner").exists()

    assert lines(ad.connect(db.path), "FROM history_uses") == []
    kind.load(tmp_path / "model.aner")  # which brings the uses back
    with pytest.raises(ad.LeakageError):
        history.record_test(visits)


@pytest.mark.parametrize("lost", ["1 history", "1 use", "1 split", "1 metric"])
@pytest.mark.slow
def test_each_kind_of_record_is_missed(visits, db, tmp_path, lost):
    history = db.history("model")
    use = history.record_fit(visits)
    backup = db.backup(tmp_path / "backup.duckdb")
    {
        "1 history": lambda: db.history("other"),
        "1 use": lambda: history.record_fit(visits),
        "1 split": lambda: visits.partition(test=0.2, seed=1),
        "1 metric": lambda: use.log({"loss": 1}),
    }[lost]()
    backup.replace(db.path)
    with pytest.raises(ad.RegistryError, match=f": {lost}\\."):
        db.histories()


def test_a_registry_that_has_caught_up_with_other_uses_is_still_refused(visits, parts, db, tmp_path):
    first, second = db.history("first"), db.history("second")
    backup = db.backup(tmp_path / "backup.duckdb")
    first.record_fit(visits)
    second.record_fit(visits)
    newest = second.to_bytes()

    rolled_back = ad.connect(backup)
    rolled_back.history("first").record_fit(parts.train())
    rolled_back.restore_history(newest)
    backup.replace(db.path)
    with pytest.raises(ad.RegistryError, match="1 use"):
        first.record_test(parts.test())


def test_a_handle_knows_what_another_handle_wrote(visits, db, tmp_path):
    history = db.history("model")
    backup = db.backup(tmp_path / "backup.duckdb")
    ad.connect(db.path).history("model").record_fit(visits)
    backup.replace(db.path)
    assert names(db.path) == ["model"]
    with pytest.raises(ad.RegistryError, match="rolled back"):
        history.record_test(visits)


@both_ways
@pytest.mark.slow
def test_a_copy_that_holds_everything_goes_on_working(parts, db, tmp_path, put):
    history = db.history("model")
    old = db.backup(tmp_path / "old.duckdb")
    history.record_fit(parts.train())
    newer = ad.connect(db.backup(tmp_path / "newer.duckdb"))
    newer.history("model").record_selection(parts.validation())
    put(old, db.path)
    with pytest.raises(ad.RegistryError, match="rolled back"):
        history.uses()
    put(newer.path, db.path)
    assert history.record_test(parts.test()).step == 3


@pytest.mark.slow
def test_pickles_carry_what_they_have_seen_both_ways(visits, db, tmp_path):
    history = db.history("model")
    backup = db.backup(tmp_path / "backup.duckdb")
    start = "import pickle, sys, aner_db as ad\nhistory, view = pickle.loads(bytes.fromhex(input()))\n"
    fitted = python(
        start + "history.record_fit(view); print(pickle.dumps((history, view)).hex())",
        input=pickle.dumps((history, visits)).hex(),
    )
    backup.replace(db.path)
    test = "try: history.record_test(view)\nexcept ad.RegistryError as error: print(error)"
    assert "rolled back" in python(start + test, input=fitted)
    with pytest.raises(ad.RegistryError, match="rolled back"):
        pickle.loads(bytes.fromhex(fitted))[0].record_test(visits)

    db.path.unlink()
    assert "no registry at" in python(start + test, input=fitted) and not db.path.exists()
