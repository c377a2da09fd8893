"""Nothing that the holder of a registry ordinarily does lets a second writer in."""

import contextlib
import gc
import os
import shutil
import subprocess
import sys
import time

import pytest
from support import python

import aner_db as ad
from aner_db.store import lock

pytestmark = pytest.mark.skipif(not lock.has_descriptor_locks(), reason="needs the locks of Linux")

WRITER = """
import sys, aner_db as ad
try:
    ad.connect(sys.argv[1], timeout=0).history("second")
except ad.RegistryError as error:
    print(error)
"""
# As release 1 takes its turn.
LOCKF = """
import fcntl, sys
file = open(sys.argv[1] + ".lock", "r+")
try:
    fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, 1)
    print("entered", flush=True)
    sys.stdin.read()
except OSError:
    print("kept out")
"""
PLAIN_CLIENT = """
import sys, duckdb
for read_only in (False, True):
    try:
        duckdb.connect(sys.argv[1], read_only=read_only).close()
        print("entered")
    except duckdb.IOException:
        print("kept-out")
"""


def read_every_file(folder):
    for path in folder.iterdir():
        path.read_bytes()


@contextlib.contextmanager
def running(code, *arguments):
    """A process that has printed its first line, and runs until its input is closed."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline()
        yield process


@pytest.mark.slow
def test_copying_the_folder_lets_nobody_in(db, tmp_path, tmp_path_factory):
    with db:
        db.history("first")
        copy = shutil.copytree(tmp_path, tmp_path_factory.mktemp("copy") / "study")
        with contextlib.suppress(ad.InputError):
            ad.load(tmp_path)
        db.sql("FROM read_blob(?)", [f"{tmp_path}/*"])
        assert "another aner_db process" in python(WRITER, db.path)
        assert python(LOCKF, db.path, input="") == "kept out"
        assert python(PLAIN_CLIENT, db.path).split() == ["kept-out", "kept-out"]
        db.history("third")
    assert db.histories()["name"].to_pylist() == ["first", "third"]
    assert ad.connect(copy / "study.duckdb").histories()["name"].to_pylist() == ["first"]
    assert python(PLAIN_CLIENT, db.path).split() == ["entered", "entered"]


def test_a_reader_keeps_out_only_writers(db, tmp_path):
    with ad.connect(db.path, read_only=True):
        read_every_file(tmp_path)
        assert python(PLAIN_CLIENT, db.path).split() == ["kept-out", "entered"]


def test_a_holder_that_is_dropped_frees_the_file(tmp_path):
    ad.connect(tmp_path / "study.duckdb").__enter__().history("kept")
    gc.collect()
    assert ad.connect(tmp_path / "study.duckdb", timeout=0).histories().num_rows == 1


def test_a_process_of_the_first_release_is_waited_for(db):
    with running(LOCKF, db.path), pytest.raises(ad.RegistryError, match="another aner_db process"):
        ad.connect(db.path, timeout=0)


def test_a_deleted_lock_file_lets_nobody_in(db, tmp_path):
    with db:
        db.history("first")
        read_every_file(tmp_path)
        db.path.with_suffix(".duckdb.lock").unlink()
        assert "held by someone else" in python(WRITER, db.path)
        db.history("third")
    assert db.histories()["name"].to_pylist() == ["first", "third"]


def test_a_lock_file_that_is_replaced_as_it_is_taken_is_taken_again(db, monkeypatch):
    try_lock, calls = lock.OpenFile.try_lock, []

    def lock_and_delete(file, byte, **options):
        calls.append(byte)
        if len(calls) == 2:  # the first is the gate
            db.path.with_suffix(".duckdb.lock").unlink()
        return try_lock(file, byte, **options)

    monkeypatch.setattr(lock.OpenFile, "try_lock", lock_and_delete)
    with db:
        assert db.path.with_suffix(".duckdb.lock").exists()
        assert python(LOCKF, db.path, input="") == "kept out"


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_another_name_of_the_file_lets_nobody_in(db, tmp_path, link):
    alias = tmp_path / "alias.duckdb"
    with db:
        db.history("first")
        link(db.path, alias)
        read_every_file(tmp_path)
        assert "held by someone else" in python(WRITER, alias)
        if link is os.link:
            with pytest.raises(ad.RegistryError, match="held by someone else"):
                ad.connect(alias, timeout=0)
        db.history("third")
    assert ad.connect(alias).histories()["name"].to_pylist() == ["first", "third"]


def test_a_forked_child_does_not_keep_the_lock_of_a_dead_parent(db):
    code = """
import os, sys, aner_db as ad
with ad.connect(sys.argv[1]) as db:
    db.history("parent")
    if os.fork() == 0:
        print("forked", flush=True)
        sys.stdin.read()
    os._exit(0)
"""
    with running(code, db.path) as parent:
        parent.wait()
        assert ad.connect(db.path, timeout=0).histories().num_rows == 1


def test_a_forked_child_does_not_release_the_lock_of_its_parent(db):
    code = """
import os, sys, aner_db as ad
with ad.connect(sys.argv[1]) as db:
    if os.fork() == 0:
        sys.exit(0)
    print(os.wait(), flush=True)
    sys.stdin.read()
"""
    with running(code, db.path), pytest.raises(ad.RegistryError, match="another aner_db process"):
        ad.connect(db.path, timeout=0)


@pytest.mark.parametrize("descriptor_locks", [True, False], ids=["linux", "flock"])
def test_one_who_waits_comes_before_the_holder_comes_again(tmp_path, monkeypatch, descriptor_locks):
    monkeypatch.setattr(lock, "has_descriptor_locks", lambda: descriptor_locks)
    registry, later = tmp_path / "study.duckdb", time.monotonic() + 60
    holder = lock.take_turn(registry, later)
    read_every_file(tmp_path)

    def while_waiting(seconds):
        holder.close()
        with pytest.raises(TimeoutError):
            lock.take_turn(registry, deadline=0)

    monkeypatch.setattr(lock.interrupts, "sleep", while_waiting)
    with contextlib.closing(lock.take_turn(registry, later)), pytest.raises(TimeoutError):
        lock.take_turn(registry, deadline=0)
    lock.take_turn(registry, deadline=0).close()
