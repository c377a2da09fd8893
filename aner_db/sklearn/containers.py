"""Finds estimators, whatever holds them."""

from __future__ import annotations

import contextlib
import functools
import numbers
import types
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, MappingView, Set
from typing import Any

import numpy as np

_HOLD_NO_ESTIMATOR = (str, bytes, numbers.Number, np.generic, type, types.ModuleType, types.NoneType)


def estimators_in(value: Any) -> Iterator[Any]:
    """An estimator and all those among its parameters: steps, members and candidates."""
    return _search(value, into_parameters=True)


def outermost_estimators_in(value: Any) -> Iterator[Any]:
    return _search(value, into_parameters=False)


def _search(start: Any, *, into_parameters: bool) -> Iterator[Any]:
    pending = [start]
    visited: dict[int, Any] = {}  # keeps each alive, so that its id is not given to another
    while pending:
        value = pending.pop()
        if isinstance(value, _HOLD_NO_ESTIMATOR) or id(value) in visited:
            continue
        visited[id(value)] = value
        if hasattr(type(value), "get_params"):
            yield value
            if into_parameters:
                pending.append(value.get_params(deep=False))
        else:
            pending += reversed(list(_contents(value)))


def _contents(value: Any) -> Iterable[Any]:
    """Iterators are left alone, as looking would use them up."""
    if isinstance(value, Mapping):
        return [*value, *value.values()]
    if isinstance(value, list | tuple | Set | deque | MappingView):
        return value  # type: ignore[return-value]
    if isinstance(value, np.ndarray) or hasattr(type(value), "to_numpy"):
        array = np.asarray(value)
        return array.ravel().tolist() if array.dtype.hasobject else ()
    if isinstance(value, types.MethodType):
        return [value.__self__, value.__func__]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, types.FunctionType):
        return [value.__defaults__, value.__kwdefaults__, value.__closure__]
    if isinstance(value, types.CellType):
        with contextlib.suppress(ValueError):  # the variable has no value yet
            return [value.cell_contents]
    if str(type(value).__module__).startswith(
        "aner_db."
    ):  # a CV leads to a whole source, and to no estimator
        return ()
    return [object.__getstate__(value)]  # its attributes and slots, without running any code of its own
