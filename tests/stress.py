"""Concurrency and crash trials. The tests run them small, and benchmarks/durability.py runs them large."""

import contextlib
import gzip
import itertools
import multiprocessing
import os
import random
import shutil
import signal
import threading
import time
from pathlib import Path

import duckdb
import numpy as np

import aner_db as ad
from aner_db.store import schema
from aner_db.store.sql_files import literal

ROWS = 400
FORMAT_1 = Path(__file__).resolve().parent.parent / "fixtures/format_1/study.duckdb.gz"


def table(db):
    rows = np.arange(ROWS)
    features = np.column_stack([rows % 7, rows % 2 + rows / ROWS])
    return ad.from_tensors(features, rows % 2, groups=rows // 4, id=rows, registry=db)


def _write_and_race(path, worker, rounds, barrier):
    db = ad.connect(path, timeout=120)
    data = table(db)
    for number in range(rounds):
        parts = data.partition(test=0.2, seed=worker * 1000 + number, name=f"split {worker} {number}")
        db.history(f"own {worker}").record_fit(parts.train())
        contested = db.history(f"race {number}")
        barrier.wait(120)
        try:
            (contested.record_fit if worker % 2 else contested.record_test)(data)
        except ad.LeakageError:
            continue


def race(path, *, processes, workers=8, rounds=2):
    """All workers store splits and uses; then half fit and half test the same rows.

    Returns what went wrong.
    """
    context = multiprocessing.get_context("spawn")
    worker_type, barrier = (
        (context.Process, context.Barrier(workers))
        if processes
        else (threading.Thread, threading.Barrier(workers))
    )
    running = [
        worker_type(target=_write_and_race, args=(path, worker, rounds, barrier)) for worker in range(workers)
    ]
    for worker in running:
        worker.start()
    for worker in running:
        worker.join()

    db = ad.connect(path)
    uses = db.sql(
        "SELECT history, count(*) AS uses, count(DISTINCT purpose) AS purposes FROM history_uses GROUP BY 1"
    )
    found = {line["history"]: (line["uses"], line["purposes"]) for line in uses.to_pylist()}
    expected = {f"own {worker}": (rounds, 1) for worker in range(workers)}
    expected |= {f"race {number}": (workers // 2, 1) for number in range(rounds)}
    faults = [f"{name}: {found.get(name)}" for name in expected if found.get(name) != expected[name]]
    if db.splits().num_rows != workers * rounds:
        faults.append(f"{db.splits().num_rows} splits")
    return faults + db.sql("FROM violations").to_pylist()


def _work_until_killed(folder, trial, pipe):
    db = ad.connect(folder / "study.duckdb")
    data = table(db)
    model = ad.Classifier(seed=trial, hidden=(256, 256), batch_size=ROWS, history=f"model {trial}")
    pipe.send(("ready", None))
    for number in range(10_000):
        name = f"{trial} {number}"
        parts = data.partition(test=0.2, seed=trial * 10_000 + number, name=name)
        pipe.send(("split", name))
        db.history(name).record_fit(parts.train())
        pipe.send(("use", name))
        model.fit(data, epochs=1)
        for _ in range(3):
            model.save(folder / f"{trial}.checkpoint")
            pipe.send(("epochs", model.completed_epochs))


def crash(folder, trials, seed=0):
    """Kill a writer at a random moment, again and again.

    Returns what went wrong, and how many calls had returned.
    """
    context, dice = multiprocessing.get_context("spawn"), random.Random(seed)
    faults, returned_calls = [], 0
    for trial in range(trials):
        reader, writer = context.Pipe(duplex=False)
        worker = context.Process(target=_work_until_killed, args=(folder, trial, writer))
        worker.start()
        writer.close()
        # Waiting for a number of calls first spreads the kills over all kinds of call on any machine.
        returned = [reader.recv() for _ in range(1 + trial % 6)]
        time.sleep(dice.uniform(0, 0.01 if trial % 6 in (4, 5) else 0.15))
        os.kill(worker.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
        worker.join()
        try:
            while True:
                returned.append(reader.recv())
        except (EOFError, OSError):
            returned_calls += len(returned) - 1
        faults += [f"trial {trial}: {fault}" for fault in _losses(folder, trial, returned)]
    return faults, returned_calls


def _losses(folder, trial, returned):
    db = ad.connect(folder / "study.duckdb")
    stored = {("split", name) for name in db.splits()["name"].to_pylist()}
    stored |= {("use", name) for name in db.sql("SELECT history FROM history_uses")["history"].to_pylist()}
    yield from (call for call in returned if call[0] in ("split", "use") and call not in stored)
    yield from db.sql("FROM violations").to_pylist()
    saved = max((epochs for kind, epochs in returned if kind == "epochs"), default=0)
    checkpoint = folder / f"{trial}.checkpoint"
    if (saved or checkpoint.exists()) and ad.Classifier.load(checkpoint).completed_epochs < saved:
        yield "the checkpoint is older than a save that returned"


def _names(path):
    return set(ad.connect(path).histories()["name"].to_pylist())


def _write_and_copy(folder, worker, rounds, barrier):
    db = ad.connect(folder / "study/study.duckdb", timeout=120)
    for number in range(rounds):
        barrier.wait(120)
        with db:
            db.history(f"before {worker} {number}")
            shutil.copytree(folder / "study", folder / f"copy {worker} {number}")
            time.sleep(0.05)  # long enough for another writer to get in, if it could
            db.history(f"after {worker} {number}")


def copy_folders(folder, rounds, workers=3):
    """Each process copies the study's folder while it holds the registry. Returns what went wrong."""
    (folder / "study").mkdir()
    context = multiprocessing.get_context("spawn")
    barrier = context.Barrier(workers)
    running = [
        context.Process(target=_write_and_copy, args=(folder, worker, rounds, barrier))
        for worker in range(workers)
    ]
    for worker in running:
        worker.start()
    for worker in running:
        worker.join()

    faults, stored = [], _names(folder / "study/study.duckdb")
    for worker, number in itertools.product(range(workers), range(rounds)):
        turn = f"{worker} {number}"
        faults += [f"lost: {name}" for name in {f"before {turn}", f"after {turn}"} - stored]
        if f"before {turn}" not in _names(folder / f"copy {turn}/study.duckdb"):
            faults.append(f"copy {turn} lacks a call that had returned")
    return faults


def replace_files(folder, trials, seed=0):
    """Put an older or a current copy in the registry's place, in each way, while it is held or not.

    A live history must either refuse, or still have every use. Returns what went wrong, and the refusals.
    """
    dice, path, faults, refusals = random.Random(seed), folder / "study.duckdb", [], 0
    ways = list(itertools.product((os.replace, shutil.copyfile), (True, False), (True, False)))
    for trial in range(trials):
        put, held, outdated = ways[trial % len(ways)]
        db = ad.connect(path)
        data, history = table(db), db.history(f"model {trial}")
        returned = [history.record_fit(data) for _ in range(dice.randrange(2))]
        copy = db.backup(folder / "copy.duckdb", overwrite=True)
        try:
            with db if held else contextlib.nullcontext():
                returned += [history.record_fit(data) for _ in range(outdated)]
                put(copy, path)
                returned.append(history.record_fit(data))
        except ad.RegistryError:
            refusals += 1
            if not (held or outdated):
                faults.append(f"trial {trial}: a copy that holds everything was refused")
        else:
            if ad.connect(path).history(history.name).uses().num_rows != len(returned):
                faults.append(f"trial {trial}: a use was lost in silence")
    return faults + ad.connect(path).sql("FROM violations").to_pylist(), refusals


def _work_until_interrupted(path, trials, pipe):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    db = ad.connect(path)
    data = table(db)
    db.history("warm").record_fit(data.partition(test=0.2, seed=0).train())  # so that no import is cut short
    db.sql("FROM split_rows")
    for trial in range(trials):
        returned = []
        try:
            pipe.send("ready")
            for number in range(10_000):
                name = f"{trial} {number}"
                with db if trial % 2 else contextlib.nullcontext():
                    parts = data.partition(test=0.2, seed=1 + trial * 10_000 + number, name=name)
                    returned.append(("split", name))
                    db.history(name).record_fit(parts.train())
                    returned.append(("use", name))
                    db.sql("FROM split_rows")
        except BaseException as error:
            pipe.send((repr(error), returned))
            pipe.recv()  # with the exception still alive, as in a notebook


def interrupt(folder, trials, seed=0):
    """Press Ctrl-C at a random moment, again and again, in one process that goes on working.

    Returns what went wrong, and how many calls had returned.
    """
    context, dice, path = multiprocessing.get_context("spawn"), random.Random(seed), folder / "study.duckdb"
    pipe, other_end = context.Pipe()
    worker = context.Process(target=_work_until_interrupted, args=(path, trials, other_end))
    worker.start()
    other_end.close()
    faults, returned = [], []
    try:
        for trial in range(trials):
            pipe.recv()
            time.sleep(dice.uniform(0.001, 0.4))
            os.kill(worker.pid, signal.SIGINT)
            if not pipe.poll(60):
                return [*faults, f"trial {trial}: Ctrl-C was lost"], len(returned)
            error, calls = pipe.recv()
            returned += calls
            if error != "KeyboardInterrupt()":
                faults.append(f"trial {trial}: {error}")
            try:
                ad.connect(path, timeout=0)
            except ad.RegistryError as refusal:
                faults.append(f"trial {trial}: {refusal}")
            pipe.send("go on")
    finally:
        worker.kill()
        worker.join()
    return faults + list(_losses(folder, None, returned)), len(returned)


def migrations_past_format_1():
    migrations = schema.migrations()
    return migrations if len(migrations) > 1 else (*migrations, "ALTER TABLE parts ADD COLUMN note VARCHAR")


def _plain_client(path):
    """The log of a migration needs the JSON extension, which connect(path) loads too late for it."""
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    return connection.execute(f"ATTACH {literal(str(path))} AS study; USE study")


def stored_format(path):
    with _plain_client(path) as connection:
        return connection.execute("SELECT max(version) FROM format_versions").fetchone()[0]


def _migrate_and_report(path, pipe):
    migrations, migrate = migrations_past_format_1(), schema.migrate

    def reporting(*arguments):
        pipe.send("started")
        migrate(*arguments)
        pipe.send("committed")

    schema.migrations, schema.migrate = lambda: migrations, reporting
    ad.connect(path)


def _summary(path):
    """The format, the whole catalogue, and the lines of some public views."""
    queries = (
        "SELECT max(version) FROM format_versions",
        "SELECT sql FROM duckdb_tables() UNION ALL SELECT sql FROM duckdb_triggers() ORDER BY 1",
        "SELECT sql FROM duckdb_views() WHERE NOT internal ORDER BY 1",
        "SELECT split, fold, role, row_id FROM split_rows ORDER BY ALL",
        "SELECT history, step, purpose, fingerprint FROM history_uses ORDER BY ALL",
    )
    with _plain_client(path) as connection:
        return [connection.execute(query).fetchall() for query in queries]


def crash_while_migrating(folder, trials, seed=0):
    """Kill a process that upgrades a registry of format 1.

    Returns what went wrong, and how many upgrades got through.
    """
    context, dice = multiprocessing.get_context("spawn"), random.Random(seed)

    def start(path):
        path.write_bytes(gzip.decompress(FORMAT_1.read_bytes()))
        reader, writer = context.Pipe(duplex=False)
        worker = context.Process(target=_migrate_and_report, args=(path, writer))
        worker.start()
        writer.close()
        reader.recv()
        return worker, reader

    worker, reader = start(folder / "new.duckdb")
    began = time.monotonic()
    reader.recv()
    duration = time.monotonic() - began
    worker.join()
    (folder / "old.duckdb").write_bytes(gzip.decompress(FORMAT_1.read_bytes()))
    old, new = _summary(folder / "old.duckdb"), _summary(folder / "new.duckdb")

    faults, upgraded = [] if old[-2:] == new[-2:] else ["the migration changed the public views"], 0
    for trial in range(trials):
        worker, reader = start(path := folder / f"{trial}.duckdb")
        if trial % 3 == 2:  # in the checkpoint that follows
            reader.recv()
            time.sleep(dice.uniform(0, 0.01))
        elif trial:
            time.sleep(dice.uniform(0, 1.1 * duration))
        worker.kill()
        worker.join()
        found = _summary(path)
        upgraded += found == new
        if found != new and (found != old or trial % 3 == 2):
            faults.append(f"trial {trial}: the file is of neither format, or lost its upgrade")
    return faults, upgraded
