"""Concurrency and crash trials. The tests run them small, and benchmarks/durability.py runs them large."""

import multiprocessing
import os
import random
import signal
import threading
import time

import numpy as np

import aner_db as ad

ROWS = 400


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
