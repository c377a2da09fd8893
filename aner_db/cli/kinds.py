"""The kinds of split that `aner-db split` makes: the flags that ask for each, and those that it takes."""

from __future__ import annotations

from argparse import Namespace
from typing import Any, NamedTuple

from aner_db.api.views import Dataset, Split
from aner_db.cli import loading, names
from aner_db.errors import InputError, quoted


class Kind(NamedTuple):
    """Flags are spelled as the arguments of `method`, which is one of `Dataset`."""

    title: str
    method: str
    asked_by: tuple[str, ...]
    takes: tuple[str, ...]
    value_is: str | None = None  # the argument that gets the value of the flag that asks for it

    @property
    def flags(self) -> tuple[str, ...]:
        return (*self.asked_by, *self.takes)


_PARTS = ("validation", "test")
_DRAWING = ("seed", "stratify", "no_stratify", "order", "tolerance")

_RANDOM = Kind("a random partition", "partition", _PARTS, _DRAWING)
_BY_TIME = Kind("a partition by time", "time_partition", ("validation_from", "test_from"), (*_PARTS, "gap"))
_LAST = Kind("--leave-last", "leave_last", ("leave_last",), _PARTS, "per")
# The first that is asked for is made, so those that fractions alone ask for come last.
KINDS = (
    Kind("--adopt", "adopt", ("adopt",), ("map_role",), "column"),
    Kind("--adopt-folds", "adopt_folds", ("adopt_folds",), (), "column"),
    Kind("--leave-one-out", "leave_one_out", ("leave_one_out",), ("held_out",), "key"),
    _LAST,
    Kind("--rolling", "rolling", ("rolling",), ("size", "start", "window", "gap"), "count"),
    Kind("--cold-start", "cold_start", ("cold_start",), (*_PARTS, "seed", "keep")),
    Kind("--folds", "kfold", ("folds",), (*_DRAWING, "repeats", "held_out"), "count"),
    _BY_TIME,
    _RANDOM,
)
_FLAGS = tuple(dict.fromkeys(flag for kind in KINDS for flag in kind.flags))


def chosen(arguments: Namespace) -> Kind:
    """The kind that the flags ask for, unless it lacks one or would ignore one."""
    given = loading.given(arguments, _FLAGS)
    kind = next((kind for kind in KINDS if given.keys() & kind.asked_by), None)
    if kind is None:
        others = ", ".join(_spelled(flag) for kind in KINDS[-2::-1] for flag in kind.asked_by)
        raise InputError(
            "split needs to know which kind of split to make.",
            fix=f"give either --validation and --test (or one of them), or one of {others}.",
        )
    if kind is _RANDOM and _time_binds(arguments):
        kind = _BY_TIME
    if ignored := [flag for flag in given if flag not in kind.flags]:
        raise _ignored(ignored, kind, arguments)
    if "seed" in kind.takes and "seed" not in given:
        raise InputError(f"{kind.title} needs --seed.", fix="add any whole number, as in --seed 42.")
    return kind


def make(kind: Kind, view: Dataset, arguments: Namespace) -> Split:
    options = loading.given(arguments, kind.flags)
    if kind.asked_by[0] == kind.method or kind.value_is:
        value = options.pop(kind.asked_by[0])
        if kind.value_is and value is not True:  # which a flag without a value gives
            options[kind.value_is] = value
    if options.pop("no_stratify", None) or "stratify" in options:
        options["stratify"] = loading.stratify(arguments, view)
    if "map_role" in options:
        options["roles"] = loading.pairs(options.pop("map_role"), "--map-role")
    if kind is _LAST:
        options |= {role: _count_of_times(role, options[role]) for role in _PARTS if role in options}
    split: Split = getattr(view, kind.method)(
        **options, may_share=loading.may_share(arguments, view), name=arguments.name
    )
    return split


def _time_binds(arguments: Namespace) -> bool:
    time = arguments.time
    return time is not None and not names.is_among(time, names.among(arguments.may_share, [time]))


def _count_of_times(role: str, value: Any) -> int:
    if not value.is_integer():
        raise InputError(
            f"with --leave-last, --{role} is a number of times to hold out, not {quoted(value)}.",
            fix=f"give a whole number, as in --{role} 1.",
        )
    return int(value)


def _ignored(flags: list[str], kind: Kind, arguments: Namespace) -> InputError:
    """Names them all, and says where the first belongs."""
    homes = [other for other in KINDS if flags[0] in other.flags]
    fix = f"leave {'it' if len(flags) == 1 else 'them'} out."
    if kind is _BY_TIME and _RANDOM in homes:
        fix += f" For a random split of these rows, give fractions and --may-share {quoted(arguments.time)}."
    if kind is _RANDOM and _BY_TIME in homes:
        fix += " For a split by time, give --time, and do not name that column in --may-share."
    asks_for_one = any(home.title == _spelled(flags[0]) for home in homes)
    return InputError(
        f"{_joined([_spelled(flag) for flag in flags], 'and')} would have no effect with {kind.title}.",
        found=f"{_spelled(flags[0])} asks for another kind of split."
        if asks_for_one
        else f"{_spelled(flags[0])} is for {_joined([home.title for home in reversed(homes)], 'or')}.",
        fix=fix,
    )


def _spelled(flag: str) -> str:
    return "--" + flag.replace("_", "-")


def _joined(words: list[str], conjunction: str) -> str:
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
