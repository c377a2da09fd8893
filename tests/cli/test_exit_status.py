"""Status 1 means leakage and nothing else, whatever happens to the streams or the process."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import aner_db as ad
from aner_db.cli import loading

SOUND = "check --train a.csv --test b.csv --groups g"
LEAKY = "check --train a.csv --test a.csv --groups g"
WARNS = "check --train a.csv --test b.csv --json"
NEEDS_FULL_DEVICE = pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")


@pytest.fixture(autouse=True)
def files(run, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    Path("a.csv").write_text("g,x\np,1\np,2\n")
    Path("b.csv").write_text("g,x\nq,3\nq,4\n")


@pytest.fixture
def ctrl_c():
    """A test run in the background inherits an ignored SIGINT."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda *_, **__: signal.raise_signal(signal.SIGINT)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def shell(command, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    script = ["sh", "-c", f'exec "$0" -m aner_db {command}', sys.executable]
    return subprocess.run(script, text=True, timeout=120, **streams)


@NEEDS_FULL_DEVICE
@pytest.mark.parametrize(("command", "status"), [(SOUND, 2), (LEAKY, 1), ("--help", 2)])
@pytest.mark.slow
def test_output_to_a_full_disk(command, status):
    done = shell(f"{command} > /dev/full")
    assert done.returncode == status and "could not be written" in done.stderr
    assert "Traceback" not in done.stderr and "Exception" not in done.stderr


@pytest.mark.parametrize(("command", "status"), [(WARNS, 0), (LEAKY, 1), ("check --help", 0), ("show", 2)])
@pytest.mark.slow
def test_a_closed_pipe_leaves_the_status(command, status):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        assert shell(command, stdout=pipe, stderr=pipe).returncode == status


@pytest.mark.parametrize("redirection", ["2>&-", pytest.param("2> /dev/full", marks=NEEDS_FULL_DEVICE)])
@pytest.mark.slow
def test_a_lost_message_changes_neither_output_nor_status(redirection):
    done = shell(f"{WARNS} {redirection}")
    assert done.returncode == 0 and json.loads(done.stdout)["ok"]
    done = shell(f"show nowhere.duckdb {redirection}")
    assert (done.returncode, done.stdout) == (2, "")


@pytest.mark.slow
def test_closed_streams_leave_the_status():
    assert shell(f"{LEAKY} <&- >&- 2>&-").returncode == 1
    assert shell("split visits.csv --test 0.2 --seed 1 --seed 2 <&- >&- 2>&-").returncode == 0
    assert ad.connect("aner.duckdb").audit().ok


def test_a_fault_while_printing_is_no_verdict(run, monkeypatch):
    monkeypatch.setattr(json, "dumps", None)
    assert run(f"{SOUND} --json").status == 3


def python(prelude, command):
    code = f"import atexit, signal, sys\n{prelude}\nfrom aner_db.cli import main\nsys.exit(main())"
    return subprocess.run([sys.executable, "-c", code, *command.split()], capture_output=True, text=True)


def test_a_broken_installation_is_no_verdict():
    assert python("sys.modules['pyarrow'] = None", SOUND).returncode == 3


@pytest.mark.parametrize("module", ["aner_db.errors", "argparse", "numpy", "duckdb"])
def test_ctrl_c_during_an_import(ctrl_c, module):
    hook = f"lambda event, of: event == 'import' and of[0] == {module!r} and signal.raise_signal(2)"
    done = python(f"sys.addaudithook({hook})", SOUND)
    assert (done.returncode, done.stdout, done.stderr) == (130, "", "")


def test_ctrl_c_after_the_end_changes_nothing(ctrl_c):
    done = python("atexit.register(lambda: signal.raise_signal(2))", "--version")
    assert (done.returncode, done.stderr) == (0, "")


def test_ctrl_c_while_printing_to_a_pipe_that_nobody_reads(ctrl_c):
    ad.connect("aner.duckdb")
    command = [sys.executable, "-m", "aner_db", "sql", "aner.duckdb", "SELECT repeat('x', 2000000)"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(1)
        process.send_signal(signal.SIGINT)
        assert (process.wait(120), process.stderr.read()) == (130, b"")


@pytest.mark.parametrize("disguise", [RuntimeError, ImportError, ad.LeakageError, None])
def test_ctrl_c_that_a_library_disguises_or_swallows(run, monkeypatch, ctrl_c, disguise):
    def load(*arguments, real=loading.load, **options):
        try:
            ctrl_c()
        except KeyboardInterrupt:
            if disguise:
                raise disguise("Query interrupted") from None
        return real(*arguments, **options)

    monkeypatch.setattr(loading, "load", load)
    done = run(SOUND)
    assert (done.status, done.err) == (130, "")
