"""Keeps the processes of one run in step: one writes to the registry, and all share a refusal."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import torch.distributed as distributed

from aner_db.errors import AnerError, LeakageWarning

Result = TypeVar("Result")


def is_first() -> bool:
    return not _are_several() or distributed.get_rank() == 0


def on_each(work: Callable[[], Result]) -> list[Result]:
    """The result of every process. If one fails they all do, or the others would wait for it."""
    if not _are_several():
        return [work()]
    result, failure, told = None, None, None
    try:
        result = work()
    except Exception as error:
        failure = error
        told = error if isinstance(error, AnerError | LeakageWarning) else RuntimeError(repr(error))
    outcomes: list = [None] * distributed.get_world_size()
    distributed.all_gather_object(outcomes, (result, told))
    if failure is not None:
        raise failure
    for rank, (_, theirs) in enumerate(outcomes):
        if theirs is not None:
            theirs.add_note(f"This was raised in process {rank}.")
            raise theirs
    return [own for own, _ in outcomes]


def on_first(work: Callable[[], object]) -> None:
    def first_only() -> None:
        if is_first():
            work()

    on_each(first_only)


def _are_several() -> bool:
    return distributed.is_available() and distributed.is_initialized() and distributed.get_world_size() > 1
