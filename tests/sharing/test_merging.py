import gzip
import json
import random
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import pytest
from released_formats import digest
from sharing.tools import VISITS, load_visits, names, quietly, views
from support import Tamper, contents, lines

import aner_db as ad
from aner_db.facade import unwrap
from aner_db.store import merging


def written_apart(number, start):
    """As by one job. All make the split "main", and two go on with the history that `start` holds."""
    db = ad.connect()
    visits = load_visits(db)
    main = visits.partition(validation=0.2, test=0.2, seed=42, name="main")
    history = db.restore_history(start) if number < 2 else db.history(f"job {number}")
    if number == 2:
        history = db.history("heir", parents=[db.restore_history(start)])
    if number == 3:
        history.record_cv(main.train().kfold(2, seed=0, name="inner"))
    if number in (4, 5):  # both find a use for one name
        visits.partition(test=0.3, seed=number, name="other").retire(f"the seed {number} was a typo")
    if number:
        history.record_test(main.test()).log({"accuracy": number / 8})
    if number == 6:
        history.retire("it diverged")
    return db


@pytest.mark.slow
def test_eight_registries_merge_in_any_order(small_study):
    start = small_study.db.history("mlp", create=False).to_bytes()
    jobs = [written_apart(number, start) for number in range(8)]
    seen = []
    for order in (jobs, random.Random(0).sample(jobs, 8)):
        db = ad.connect()
        for job in order:
            db.merge(job)
        seen.append(views(db, but=["violations"]))

    assert seen[0] == seen[1] and lines(db, "FROM violations") == []
    assert lines(db, "SELECT times_tested, history_count FROM test_uses WHERE split = 'main'") == [(8, 7)]
    assert set(lines(jobs[2], "FROM history_uses")) <= set(seen[0]["history_uses"])
    assert len(seen[0]["retirements"]) == 3


def test_a_merged_history_guards(ours, small_study):
    with pytest.raises(ad.LeakageError):
        ours.history("mlp").record_fit(small_study.visits)
    assert ours.split("main").test().features().shape == (48, 4)


@pytest.mark.slow
def test_a_split_that_both_made_is_one_and_a_second_merge_adds_nothing(small_study, parts, db):
    assert str(db.merge(small_study.db)) == "Added 1 history, 3 uses, 1 metric."
    assert db.splits() == small_study.db.splits()  # with the earlier time
    before = contents(db)

    assert str(db.merge(small_study.db)) == str(db.merge(db.path)) == "Added no split, history or use."
    assert contents(db) == before


@pytest.mark.slow
def test_a_name_that_means_two_things_needs_a_prefix(small_study, db):
    mine = load_visits(db).partition(test=0.2, seed=1, name="main")
    before = contents(db)
    with pytest.raises(ad.RegistryError, match=r'(?s)"main" would belong to two different splits.*prefix'):
        db.merge(small_study.db)
    assert contents(db) == before

    mine.retire("theirs is better")
    db.history("mlp")
    with pytest.raises(ad.RegistryError, match=r'(?s)"mlp" would belong to two different histories.*prefix'):
        db.merge(small_study.db)
    merged = db.merge(small_study.db, prefix="ann's/")

    assert (merged.splits, merged.histories) == (["ann's/main"], ["ann's/mlp"])
    assert db.split("ann's/main").uid == small_study.parts.uid
    assert db.history("ann's/mlp").uses()["view_name"][2].as_py() == "ann's/main/test"
    before = contents(db)
    for prefix in ("ann's/", "again/", None):
        db.merge(small_study.db, prefix=prefix)
    assert contents(db) == before


@pytest.mark.slow
def test_a_history_that_has_diverged_needs_a_prefix_and_counts_once(ours, small_study):
    theirs, test = ad.connect(), small_study.parts.test()
    theirs.merge(ours)
    for db in (ours, theirs):
        db.history("mlp").record_test(test)
    theirs.history("heir", parents=["mlp"])
    with pytest.raises(ad.RegistryError, match=r'(?s)"mlp" has diverged.*step 4.*prefix'):
        ours.merge(theirs)
    assert names(ours.histories()) == ["mlp"]

    assert ours.merge(theirs, prefix="b/").histories == ["b/mlp", "b/heir"]
    theirs.history("mlp").record_test(test)
    assert [ours.merge(theirs, prefix="b/").uses for _ in range(2)] == [1, 0]

    assert ours.history("b/mlp").uses()["inherited_from"].to_pylist() == ["mlp"] * 3 + [None] * 2
    assert ours.history("b/heir").uses()["inherited_from"].to_pylist() == ["mlp"] * 3 + ["b/mlp"]
    assert lines(ours, "SELECT times_tested, history_count, times_fitted FROM test_uses") == [(4, 2, 0)]


@pytest.fixture
def tampered(small_study, tmp_path):
    theirs = ad.connect(tmp_path / "theirs.duckdb")
    theirs.merge(small_study.db)
    return Tamper(theirs)


@pytest.mark.slow
def test_a_merge_goes_through_the_triggers_and_a_failed_one_changes_nothing(tampered, db):
    db.history("mine")
    before = contents(db)
    fitted = "(SELECT keyed_set_id FROM uses WHERE step = 1)"
    tampered.run(f"UPDATE uses SET keyed_set_id = {fitted} WHERE step = 3")
    with pytest.raises(ad.LeakageError, match='rows that "mlp" was fitted on'):
        db.merge(tampered.db)

    tampered.run("DELETE FROM uses WHERE step = 1")
    with pytest.raises(ad.RegistryError, match='"mlp" has lost a step'):
        db.merge(tampered.db)
    assert contents(db) == before


@pytest.mark.slow
def test_two_copies_of_one_record_must_agree(tampered, ours):
    for edit, found in [
        ("UPDATE metrics SET value = '0.99'", 'the metric "accuracy"'),
        ("UPDATE uses SET purpose = 'reserve' WHERE step = 3", 'step 3 of "mlp"'),
    ]:
        tampered.run(edit)
        with pytest.raises(ad.RegistryError, match=f"(?s)two copies of one record differ.*{found}"):
            ours.merge(tampered.db)

    theirs = merging.read_all(unwrap(ours))
    [split] = theirs.splits
    other = split._replace(header=replace(split.header, request="another"))
    with pytest.raises(ad.RegistryError, match='the split "main" has other rows or settings there'):
        merging.merge(unwrap(ours), replace(theirs, splits=[other]))


KILLED = """
import os, signal, sys
import aner_db as ad
from aner_db.store import merging
# By then the split, the history and its uses have been written.
merging._Merge._earlier_times = lambda self: os.kill(os.getpid(), signal.SIGKILL)
ad.connect(sys.argv[1]).merge(sys.argv[2])
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
@pytest.mark.slow
def test_a_killed_merge_changes_nothing(tampered, db):
    db.history("mine")
    before = contents(db)

    done = subprocess.run([sys.executable, "-c", KILLED, db.path, tampered.db.path], timeout=120)

    assert done.returncode == -signal.SIGKILL and contents(db) == before
    assert db.merge(tampered.db).uses == 3


@pytest.mark.slow
def test_a_registry_of_format_1_merges_and_publishes_and_is_left_as_it_is(fixtures, db, tmp_path):
    released, old = fixtures / "format_1", tmp_path / "old.duckdb"
    old.write_bytes(content := gzip.decompress((released / "study.duckdb.gz").read_bytes()))
    shutil.copy(VISITS, tmp_path)

    with db:
        db.merge(old)
        for view, stored in json.loads((released / "expected.json").read_text())["views"].items():
            assert digest(db, view, stored["columns"].split()) == stored["digest"], view
        with pytest.raises(ad.LeakageError), quietly():
            db.history("child").record_fit(load_visits(db))
        db.publish(tmp_path / "published", names=["main", "model"])

    assert old.read_bytes() == content
    assert ad.verify(tmp_path / "published", data=VISITS).verdict().startswith("OK")


def test_what_cannot_be_merged(small_study, tmp_path):
    db = small_study.db
    (tmp_path / "notes.txt").write_text("no registry")
    for other, options, error, message in [
        (tmp_path / "absent.duckdb", {}, ad.RegistryError, "absent.duckdb"),
        (tmp_path / "notes.txt", {}, ad.RegistryError, "notes.txt"),
        (tmp_path, {}, ad.InputError, "holds no published split or history"),
        (7, {}, ad.InputError, "what is merged"),
        (db, {"prefix": ""}, ad.InputError, "prefix"),
        (db, {"data": VISITS}, ad.InputError, "are for a published folder"),
    ]:
        with pytest.raises(error, match=message):
            db.merge(other, **options)
    assert not (tmp_path / "absent.duckdb").exists()
