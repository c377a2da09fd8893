"""Several writers, forks and crashes."""

import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest
import stress
from support import client, contents, lines, python

import aner_db as ad

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")


@pytest.mark.parametrize("processes", [True, False])
@pytest.mark.slow
def test_eight_writers_lose_nothing_and_racing_leaks_never_both_land(tmp_path, processes):
    assert stress.race(tmp_path / "study.duckdb", processes=processes) == []


@pytest.mark.slow
def test_a_killed_writer_loses_no_call_that_returned(tmp_path):
    faults, returned_calls = stress.crash(tmp_path, trials=6)
    assert faults == [] and returned_calls >= 15


@pytest.mark.slow
def test_writers_that_copy_the_folder_lose_nothing(tmp_path):
    assert stress.copy_folders(tmp_path, rounds=2) == []


@needs_fork
@pytest.mark.slow
def test_no_replacement_of_the_file_loses_a_use_in_silence(tmp_path):
    assert stress.replace_files(tmp_path, trials=8) == ([], 6)


@needs_fork
@pytest.mark.slow
def test_an_interrupted_writer_frees_the_file_and_loses_nothing(tmp_path):
    faults, _ = stress.interrupt(tmp_path, trials=8)
    assert faults == []


@pytest.mark.slow
def test_threads_share_a_held_registry_and_one_in_memory(db):
    for registry in (db, ad.connect()):
        data = stress.table(registry)
        with registry, ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda seed, data=data: data.partition(test=0.2, seed=seed), range(4)))
        assert registry.splits().num_rows == 4


@pytest.mark.slow
def test_a_held_registry_makes_other_processes_wait(db):
    code = """
import sys, aner_db as ad
try:
    ad.connect(sys.argv[1], timeout=0.1)
except ad.RegistryError as e:
    print(e)
"""
    with db:
        with db:
            pass
        assert "another aner_db process" in python(code, db.path)
    assert python(code, db.path) == ""


def test_a_busy_thread_makes_others_time_out(db):
    impatient = ad.connect(db.path, timeout=0.05)
    with (
        db._inner.reading(),
        ThreadPoolExecutor(1) as pool,
        pytest.raises(ad.RegistryError, match="another thread"),
    ):
        pool.submit(impatient.splits).result()


def in_fork(work):
    """Start `work` in a forked child, and return a function that waits for its result or error."""
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()

    def run():
        try:
            results.put(work())
        except Exception as error:
            results.put(error)

    child = context.Process(target=run)
    child.start()

    def finish():
        child.join(60)
        assert child.exitcode == 0
        return results.get()

    return finish


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.slow
def test_a_forked_child_records_into_a_file_and_leaves_the_parent_whole(parts, db):
    history = db.history("model")
    assert in_fork(lambda: history.record_fit(parts.train()).step)() == 1
    with db:
        history.record_selection(parts.validation())
        finish = in_fork(lambda: history.record_fit(parts.train()).step)
        history.record_test(parts.test())
    assert finish() == 4
    assert history.uses()["purpose"].to_pylist() == ["fit", "selection", "test", "fit"] and db.audit().ok


@needs_fork
def test_a_forked_child_that_exits_normally_leaves_a_held_registry_whole(db):
    python(
        """
import os, sys, aner_db as ad
db = ad.connect(sys.argv[1])
with db:
    db.history("before")
    if os.fork() == 0:
        sys.exit(0)
    assert os.wait()[1] == 0
    db.history("after")
    os._exit(0)
""",
        db.path,
    )
    assert db.histories()["name"].to_pylist() == ["before", "after"]


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_an_in_memory_history_refuses_another_process():
    db = ad.connect()
    train, history = ad.iris(registry=db).split().train(), db.history("model")
    assert "another process" in str(in_fork(lambda: history.record_fit(train))())
    code = """
import sys, pickle, aner_db as ad
h, v = pickle.loads(bytes.fromhex(sys.stdin.read()))
try:
    h.record_fit(v)
except ad.RegistryError as e:
    print(len(v.features()), e)
"""
    assert python(code, input=pickle.dumps((history, train)).hex()).startswith(
        "120 an in-memory registry cannot"
    )
    assert pickle.loads(pickle.dumps(history)).record_fit(train).step == history.uses().num_rows == 1


@needs_fork
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_view_without_a_registry_can_be_split_and_compared_in_a_child():
    parts = ad.iris().split()
    ad.require_disjoint(parts.train(), parts.test())

    def work():
        ad.require_disjoint(parts.train(), parts.test())
        return parts.train().kfold(3, seed=1).audit().ok

    assert in_fork(work)() is True


@pytest.mark.slow
def test_a_backup_made_while_others_write_is_whole_and_guarded(parts, db, tmp_path):
    code = """
import sys, aner_db as ad
db = ad.connect(sys.argv[1])
v = db.split('main').train()
h = db.history('busy')
while True:
    print(h.record_fit(v).step, flush=True)
"""
    with subprocess.Popen([sys.executable, "-c", code, db.path], stdout=subprocess.PIPE) as writer:
        try:
            recorded = [int(writer.stdout.readline()) for _ in range(2)][-1]
            copy = ad.connect(db.backup(tmp_path / "copy.duckdb"))
        finally:
            writer.kill()
    assert copy.history("busy").uses().num_rows >= recorded and lines(copy, "FROM violations") == []
    with client(copy) as connection, pytest.raises(duckdb.Error, match="append-only"):
        connection.execute("DELETE FROM uses")


def test_a_backup_holds_commits_that_a_crash_left_in_the_log(db, tmp_path):
    python(
        "import os, sys, aner_db as ad\nwith ad.connect(sys.argv[1]) as db: db.history('late'); os._exit(0)",
        db.path,
    )
    assert (tmp_path / "study.duckdb.wal").exists()
    db.backup(tmp_path / "copy.duckdb")
    assert [path.name for path in tmp_path.glob("*copy*")] == ["copy.duckdb"]
    assert ad.connect(tmp_path / "copy.duckdb").histories()["name"].to_pylist() == ["late"]


def test_a_backup_replaces_nothing_unasked(db, tmp_path):
    target = tmp_path / "copy.duckdb"
    target.write_text("precious")
    with pytest.raises(ad.InputError, match="already exists"):
        db.backup(target)
    with pytest.raises(ad.InputError, match="its own backup"):
        db.backup(db.path, overwrite=True)
    with pytest.raises(ad.RegistryError, match="could not be written"):
        db.backup(tmp_path / "nowhere" / "copy.duckdb")
    assert target.read_text() == "precious"
    with db:
        db.history("held")
        db.backup(target, overwrite=True)
        assert db.histories().num_rows == 1
    assert contents(ad.connect(target)) == contents(db)
