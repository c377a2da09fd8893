"""Makes Ctrl-C safe for an operation on a registry.

Left alone, it can land between taking a lock and noting that it was taken, and DuckDB turns it into a
RuntimeError. Here it waits while an operation opens or closes, and always comes out as itself.
"""

from __future__ import annotations

import signal
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from types import FrameType, TracebackType
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class _Relay:
    """Stands in for the program's handler of SIGINT while an operation runs in the main thread."""

    def __init__(self) -> None:
        self.depth = 0
        self.handler: Any = None
        self.waiting = False
        self.raised: BaseException | None = None

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self.waiting = True
        caller = frame
        while caller is not None:
            if caller.f_code in _SHIELDED_CODE:
                return
            caller = caller.f_back
        self.deliver(frame)

    def deliver(self, frame: FrameType | None = None) -> None:
        if self.waiting:
            self.waiting = False
            try:
                self.handler(signal.SIGINT, frame)
            except BaseException as error:
                self.raised = error
                raise

    def start(self) -> None:
        if self.depth == 0:
            handler = signal.getsignal(signal.SIGINT)
            if callable(handler) and handler is not self:
                self.handler = handler
                signal.signal(signal.SIGINT, self)
        self.depth += 1

    def stop(self) -> None:
        self.depth -= 1
        is_installed = signal.getsignal(signal.SIGINT) is self
        if self.depth == 0 and is_installed:
            signal.signal(signal.SIGINT, self.handler)
        try:
            self.deliver()
        finally:
            if self.depth == 0:
                self.raised = None


class _Relays(threading.local):
    """Only the main thread gets signals, so only it has a relay."""

    def __init__(self) -> None:
        self.relay = _Relay() if threading.current_thread() is threading.main_thread() else None


_local = _Relays()


class Shielded(Generic[Value]):
    """A context manager whose block Ctrl-C can stop, but not its entry or its exit."""

    def __init__(self, inner: AbstractContextManager[Value]) -> None:
        self._inner = inner

    def __enter__(self) -> Value:
        if (relay := _local.relay) is None:
            return self._inner.__enter__()
        relay.start()
        try:
            value = self._inner.__enter__()
        except BaseException:
            relay.stop()
            raise
        try:
            relay.deliver()
        except BaseException as interrupt:
            self.__exit__(type(interrupt), interrupt, interrupt.__traceback__)
            raise
        return value

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if (relay := _local.relay) is None:
            self._inner.__exit__(kind, error, trace)
            return
        try:
            interrupt = relay.raised
            if interrupt is None or interrupt is error:
                self._inner.__exit__(kind, error, trace)
            else:  # DuckDB swallowed it, or raised something else in its place
                self._inner.__exit__(type(interrupt), interrupt, interrupt.__traceback__)
                raise interrupt from None
        finally:
            relay.stop()


def call_shielded(work: Callable[[], object]) -> None:
    """Run `work`, and let Ctrl-C take effect afterwards."""
    if (relay := _local.relay) is None:
        work()
        return
    relay.start()
    try:
        work()
    finally:
        relay.stop()


_SHIELDED_CODE = {Shielded.__enter__.__code__, Shielded.__exit__.__code__, call_shielded.__code__}


def allow() -> None:
    """Mark a place in shielded code where it is safe to stop."""
    if _local.relay is not None:
        _local.relay.deliver()


def sleep(seconds: float) -> None:
    time.sleep(seconds)
    allow()
