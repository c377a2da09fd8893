"""A public object wraps an inner one. Users get the documented methods, and aner_db's modules unwrap it."""

from __future__ import annotations

from typing import Generic, TypeVar

Inner = TypeVar("Inner")
Inner_co = TypeVar("Inner_co", covariant=True)


class Facade(Generic[Inner_co]):
    __slots__ = ("_inner",)

    def __init__(self, inner: Inner_co) -> None:
        self._inner = inner


def unwrap(facade: Facade[Inner]) -> Inner:
    return facade._inner  # noqa: SLF001 (a method for this would be public)


def inner_of(value: object, kind: type[Inner]) -> Inner | None:
    """What a caller's argument wraps, if that is of this kind."""
    inner = unwrap(value) if isinstance(value, Facade) else value
    return inner if isinstance(inner, kind) else None
