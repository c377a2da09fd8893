"""Runs tests on copies of the checkout, in forks of a process that has imported the dependencies once."""

from __future__ import annotations

import contextlib
import gc
import importlib
import itertools
import multiprocessing
import os
import re
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Literal, NamedTuple

from breaks.notation import ROOT, Break, NamedTest

_COPIED = ("aner_db", "sql", "tests", "fixtures")
_DEPENDENCIES = (
    "duckdb",
    "hypothesis.strategies",
    "jinja2",
    "matplotlib.figure",
    "openpyxl",
    "pandas",
    "pyarrow.compute",
    "pyarrow.dataset",
    "pyarrow.parquet",
    "pytest",
    "sklearn.ensemble",
    "sklearn.linear_model",
    "sklearn.pipeline",
    "tqdm",
)
_PATIENCE_SECONDS = 600

# A failure of these kinds shows that the broken code cannot run, not that a test watches what it did.
_CANNOT_RUN = re.compile(
    r"((Binder|Parser|Catalog) Error(?!.*storage version)"  # that one is about the file, not the SQL
    r"|Parameter argument/count mismatch"
    r"|\b(Name|UnboundLocal|Syntax|Import|ModuleNotFound|Attribute|Type)Error:).*"
)


class Outcome(NamedTuple):
    kind: Literal["passed", "failed", "invalid"]
    test: str = ""
    reason: str = ""

    def __str__(self) -> str:
        return f"{self.test}: {self.reason}"


class _Observer:
    """A pytest plugin that picks the named tests, and keeps the first thing that goes wrong."""

    def __init__(self, tests: Sequence[NamedTest]) -> None:
        self.tests = tests
        self.outcome = Outcome("passed")

    def note(self, kind: Literal["failed", "invalid"], test: str, reason: str) -> None:
        if self.outcome.kind == "passed":
            self.outcome = Outcome(kind, test, reason[:200])

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self.note("invalid", report.nodeid, report.longreprtext.strip().rpartition("\n")[2])

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if any(test.matches(item.name) for test in self.tests)]
        for test in self.tests:
            if not any(test.matches(item.name) for item in items):
                self.note("invalid", test.function, f"it has no case {test.case!r}")

    def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
        if call.excinfo is None:
            return
        reason = call.excinfo.exconly().partition("\n")[0]
        if call.excinfo.typename == "Skipped":
            if self.tests[0].function:
                self.note("invalid", item.name, reason)
        elif found := _CANNOT_RUN.search(_evidence(item, call.excinfo.value)):
            self.note("invalid", item.name, found[0])
        elif call.when == "setup":
            self.note("invalid", item.name, f"a fixture failed: {reason}")
        else:
            self.note("failed", item.name, reason)


def _evidence(item: Any, error: BaseException | None) -> str:
    """What a test printed, and its error with all that led to it."""
    texts = [text for _, _, text in item._report_sections]  # noqa: SLF001
    while error is not None:
        texts.append(f"{type(error).__name__}: {error}")
        error = error.__cause__ or error.__context__
    return "\n".join(texts)


class Copy:
    """A copy of the checkout, for one worker to break and mend."""

    def __init__(self, original: Path) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=original.parent))
        for folder in (original.parent, self.folder):
            folder.chmod(0o755)  # some tests go on as another user
        self.root = Path(shutil.copytree(original, self.folder / "checkout", symlinks=True))
        self._moments = itertools.count(1_000_000_000)

    @contextlib.contextmanager
    def broken_by(self, change: Break) -> Iterator[None]:
        file = self.root / change.file
        whole = file.read_text(encoding="utf-8")
        self._write(file, change.applied_to(whole))
        try:
            yield
        finally:
            self._write(file, whole)

    def _write(self, file: Path, text: str) -> None:
        file.write_text(text, encoding="utf-8")
        moment = next(self._moments)  # Python trusts its bytecode for a file of the same size and second
        os.utime(file, (moment, moment))

    def run(self, tests: Sequence[NamedTest]) -> Outcome:
        """Run tests of one file, until one fails."""
        receiver, sender = multiprocessing.Pipe(duplex=False)
        if (child := os.fork()) == 0:
            try:
                self._run_here(tests, sender)
            finally:
                os._exit(0)
        sender.close()
        try:
            if receiver.poll(_PATIENCE_SECONDS):
                return receiver.recv()
            return Outcome("invalid", tests[0].function, "it hangs")
        except EOFError:
            return Outcome("invalid", tests[0].function, "it crashes")
        finally:
            receiver.close()
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child, signal.SIGKILL)  # with whatever a failed test left running
            os.waitpid(child, 0)

    def _run_here(self, tests: Sequence[NamedTest], sender: Connection) -> None:
        import pytest
        from hypothesis import Phase, settings

        # Any failing example will do, and shrinking one can take minutes. The tests' profile inherits this.
        settings.register_profile("unshrunk", phases=[Phase.explicit, Phase.generate])
        settings.load_profile("unshrunk")
        os.setsid()
        os.chdir(self.root)
        os.environ["PYTHONPATH"] = sys.path[0] = str(self.root)
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        observer = _Observer(tests)
        options = ["-x", "--tb=no", "-p", "no:cacheprovider", f"--basetemp={self.folder / 'temporary'}"]
        status = pytest.main([*options, tests[0].file], plugins=[observer])
        if status != pytest.ExitCode.OK:
            observer.note("invalid", tests[0].function, f"pytest ended with {status!r}")
        sender.send(observer.outcome)


_own_copies: list[Copy] = []


def own_copy() -> Copy:
    """That of the worker which calls."""
    return _own_copies[0]


@contextlib.contextmanager
def workers(count: int) -> Iterator[ProcessPoolExecutor]:
    """Processes that each have a copy of the checkout as it is now."""
    _import_dependencies()
    with tempfile.TemporaryDirectory() as folder:
        original = Path(folder, "original")
        for name in _COPIED:
            shutil.copytree(ROOT / name, original / name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", original)
        (original / "aner_db" / "sql").symlink_to("../sql")  # or an installed aner_db would supply its own
        pool = ProcessPoolExecutor(
            count, multiprocessing.get_context("fork"), lambda: _own_copies.append(Copy(original))
        )
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def _import_dependencies() -> None:
    """Never aner_db itself, which each fork must read from its copy."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    for name in _DEPENDENCIES:
        importlib.import_module(name)
    assert "aner_db" not in sys.modules
    gc.freeze()  # or each fork would copy all these pages in its first collection
