"""Work on columns, spread over the cores."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREADED_CELLS = 200_000


def thread_count(cells: int) -> int:
    return min(os.cpu_count() or 1, 8) if cells >= _THREADED_CELLS else 1


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], cells: int) -> list[Result]:
    """`map`, on several cores when the items hold enough cells to pay for the threads."""
    pending = list(enumerate(items))[::-1]
    results: dict[int, Result] = {}
    failures: list[BaseException] = []

    def drain() -> None:
        while not failures:
            try:
                index, item = pending.pop()
            except IndexError:
                return
            try:
                results[index] = work(item)
            except BaseException as error:
                failures.append(error)

    others = [threading.Thread(target=drain) for _ in range(min(thread_count(cells), len(pending)) - 1)]
    for thread in others:
        thread.start()
    drain()
    for thread in others:
        thread.join()
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(results))]
