"""Makes Ctrl-C end a command quietly, wherever it lands."""

from __future__ import annotations

import atexit
import contextlib
import io
import signal
import sys
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def interruptible(*, ends_process: bool) -> Iterator[None]:
    """After Ctrl-C, the block ends in KeyboardInterrupt and writes no more to standard error.

    Python's own handler is not enough: an extension module that is being imported turns the interrupt into
    an ImportError, DuckDB into a RuntimeError, and a finalizer prints it and goes on.
    """
    if (
        threading.current_thread() is not threading.main_thread()
        or signal.getsignal(signal.SIGINT) is not signal.default_int_handler
    ):
        yield
        return
    stderr, interrupted = sys.stderr, False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted, sys.stderr = True, io.StringIO()
        raise KeyboardInterrupt

    try:
        signal.signal(signal.SIGINT, interrupt)
        yield
    finally:
        if ends_process:  # registered last, it runs first, and the other exit handlers are left in peace
            atexit.register(signal.signal, signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if interrupted:
            sys.stderr = stderr
            raise KeyboardInterrupt
