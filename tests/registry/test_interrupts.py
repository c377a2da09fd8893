"""Wherever Ctrl-C lands, it is a KeyboardInterrupt, the file is free, and nothing is half stored."""

import contextlib
import itertools
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import client

import aner_db as ad
from aner_db.store import creation, instances, interrupts, lock
from aner_db.store.session import Session

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

ENDLESS = "SELECT sum(hash(i)) FROM range(1000000000000000) t(i)"


@pytest.fixture(autouse=True)
def usual_handler():
    """A test run in the background starts with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def require_free(db):
    lock.take_turn(db.path, deadline=0).close()
    with client(db):
        pass
    with ThreadPoolExecutor(1) as pool:
        pool.submit(ad.connect, db.path, timeout=0).result()


def ctrl_c_soon():
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()


@contextlib.contextmanager
def ctrl_c_at_call(number):
    """Send the signal as the store enters its `number`th function. Yields a list that says if it was sent."""
    calls, sent = itertools.count(), []

    def trace(frame, event, argument):
        name = frame.f_code.co_filename
        # What a signal handler raises inside a trace function comes out in the traced frame.
        if (f"aner_db{os.sep}store" in name or name.endswith("contextlib.py")) and next(calls) == number:
            sent.append(frame.f_code.co_name)
            signal.raise_signal(signal.SIGINT)

    sys.settrace(trace)
    try:
        yield sent
    finally:
        sys.settrace(None)


@pytest.mark.slow
def test_ctrl_c_all_through_a_write(db):
    outcomes = set()
    for number in itertools.count(0, 3):
        name = f"model {number}"
        try:
            with ctrl_c_at_call(number) as sent:
                db.history(name)
        except KeyboardInterrupt as interrupt:
            kept = interrupt  # a notebook keeps the frames alive, and so must free the file without them
        else:
            assert not sent
            break
        lock.take_turn(db.path, deadline=0).close()
        with client(db) as connection:
            outcomes.add(
                connection.execute("SELECT count(*) FROM histories WHERE name = ?", [name]).fetchone()
            )
    assert outcomes == {(0,), (1,)} and kept
    require_free(db)


@pytest.mark.parametrize("step", ["attach", "detach"])
@pytest.mark.parametrize("action", ["connect", "create", "hold", "backup"])
def test_ctrl_c_as_the_file_opens_or_closes(db, tmp_path, monkeypatch, step, action):
    def interrupted(*arguments, work=getattr(instances, step), **options):  # noqa: B008
        result = work(*arguments, **options)
        signal.raise_signal(signal.SIGINT)
        return result

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(instances, step, interrupted)
        if action == "create":
            patch.setattr(creation, "_empty_files", {})
            ad.connect(tmp_path / "new.duckdb")
        elif action == "connect":
            ad.connect(db.path)
        elif action == "backup":
            db.backup(tmp_path / "backup.duckdb")
        else:
            with db:
                pass
    require_free(ad.connect(tmp_path / "new.duckdb") if action == "create" else db)
    assert list(tmp_path.glob("*.tmp*")) == []


def test_ctrl_c_stops_a_users_query(db):
    for registry in (db, ad.connect()):
        ctrl_c_soon()
        with pytest.raises(KeyboardInterrupt):
            registry.sql(ENDLESS + " WHERE i > ?", [0])
        assert registry.history("next").name == "next"
    require_free(db)


@pytest.mark.parametrize("swallowed", [False, True])
def test_what_duckdb_makes_of_ctrl_c_is_undone(db, monkeypatch, swallowed):
    def insert_as_duckdb_does(*arguments, insert=Session.insert, **options):
        insert(*arguments, **options)
        with contextlib.suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        if not swallowed:
            raise RuntimeError("Query interrupted")

    with db:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Session, "insert", insert_as_duckdb_does)
            db.history("interrupted")
        db.history("next")
    assert db.histories()["name"].to_pylist() == ["next"]


def test_ctrl_c_ends_the_wait_for_a_turn(db, monkeypatch):
    patient = ad.connect(db.path, timeout=2)
    monkeypatch.setattr(interrupts.time, "sleep", lambda _: signal.raise_signal(signal.SIGINT))
    with contextlib.closing(lock.take_turn(db.path, deadline=0)), pytest.raises(KeyboardInterrupt) as caught:
        patient.history("model")
    assert "held by" not in str(caught.value.__context__)  # it did not wait out the timeout
    require_free(db)


def test_a_programs_own_handler_is_called_and_kept(db, monkeypatch):
    def insert_and_signal(*arguments, insert=Session.insert, **options):
        insert(*arguments, **options)
        signal.raise_signal(signal.SIGINT)

    def handler(number, frame):
        heard.append(number)

    heard = []
    monkeypatch.setattr(Session, "insert", insert_and_signal)
    signal.signal(signal.SIGINT, handler)
    db.history("model")
    assert signal.signal(signal.SIGINT, signal.default_int_handler) is handler
    assert heard and db.histories().num_rows == 1
