"""What the paths in a folder say of their files: role, class and groups."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from aner_db.arguments import name_text
from aner_db.errors import InputError, counted, listed, quoted
from aner_db.sources import arrays
from aner_db.sources.columns import Column
from aner_db.sources.roles import ROLE_SPELLINGS
from aner_db.sources.values import from_objects

PATH, SHA256, LABEL, SPLIT = "path", "sha256", "label", "split"
BY_FOLDER = "folder"

_FLAGS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x", re.ASCII: "a"}


@dataclass(frozen=True)
class FolderOptions:
    """The arguments of `from_folder` that decide the table, checked. `groups` has an expression by key."""

    label: str | None
    groups: Mapping[str, str]
    pattern: Sequence[str]

    @classmethod
    def checked(cls, label: Any, groups: Any, pattern: Any) -> FolderOptions:
        label = None if label is None else _expression(label, "label")
        if label not in (None, BY_FOLDER) and re.compile(label).groups != 1:
            raise InputError(
                f'label must be "folder", None, or an expression with one bracket, not {quoted(label)}.',
                fix=r'for names such as cat.1.jpg, pass label=r"(\w+)\.\d+".',
            )
        patterns = [] if pattern is None else pattern if isinstance(pattern, list | tuple) else [pattern]
        return cls(label, _keys(groups), [name_text(text, "pattern") for text in patterns])


def _expression(given: Any, what: str) -> str:
    if isinstance(given, re.Pattern) and isinstance(given.pattern, str):
        flags = "".join(letter for flag, letter in _FLAGS.items() if given.flags & flag)
        given = f"(?{flags})" * bool(flags) + given.pattern
    if not isinstance(given, str) or not given:
        raise InputError(
            f"{what} must be a regular expression on the path, not {quoted(given, 60)}.",
            fix="for keys from elsewhere, call with_groups() on the result." if what == "groups" else None,
        )
    try:
        re.compile(given)
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(
            f"{what} is not a regular expression: {quoted(given)}.", found=f"{quoted(error)}."
        ) from None
    return given


def _keys(groups: Any) -> dict[str, str]:
    """Each named bracket is a key. An expression without one is a key named by the dict, or "group"."""
    if groups is None:
        return {}
    if isinstance(groups, Mapping):
        entries = [(name_text(name, "the name of a key"), given) for name, given in groups.items()]
    else:
        entries = [("", given) for given in (groups if isinstance(groups, list | tuple) else [groups])]
    keys: dict[str, str] = {}
    for own_name, given in entries:
        compiled = re.compile(text := _expression(given, "groups"))
        for name in [own_name] if own_name else list(compiled.groupindex) or ["group"]:
            if compiled.groups > 1 and name not in compiled.groupindex:
                raise InputError(
                    f"groups has {compiled.groups} brackets, and any could be the key: {quoted(text)}.",
                    fix="name each that is one, as in (?P<patient>...), or write the others as (?:...).",
                )
            if name in (*keys, PATH, SHA256, LABEL, SPLIT):
                raise InputError(
                    f"two columns would be called {quoted(name)}.",
                    fix="give each key its own name, as in (?P<patient>...).",
                )
            keys[name] = text
    return keys


def columns_of_paths(paths: Sequence[str], options: FolderOptions, *, may_lack: bool) -> dict[str, Column]:
    """`may_lack` accepts a path that has no key."""
    folders = [path.rpartition("/")[0] for path in paths]
    steps = {folder: folder.split("/") if folder else [] for folder in folders}
    depth = _depth_of_roles(list(steps.values()))
    columns = {}
    if options.label == BY_FOLDER:
        by_folder = _classes(steps, depth)
        if any(by_folder.values()):
            classes = [by_folder[folder] for folder in folders]
            _require_each(paths, classes, "no folder gives a class to", "label=None (--no-label)")
            columns[LABEL] = _class_column(classes)
    elif options.label is not None:
        classes = _captured(paths, options.label, LABEL)
        _require_each(paths, classes, f"the label {quoted(options.label)} finds no class for", "another")
        columns[LABEL] = _class_column(classes)
    if depth is not None:
        roles = {f: own[depth] if len(own) > depth else None for f, own in steps.items()}
        roles = {folder: name and (role_of(name) or name) for folder, name in roles.items()}
        columns[SPLIT] = from_objects([roles[folder] for folder in folders])
    for name, expression in options.groups.items():
        keys = _captured(paths, expression, name)
        if not (may_lack and any(keys)):
            other = 'missing_groups="alone" (--missing-groups)' if any(keys) else "another expression"
            _require_each(paths, keys, f"groups {quoted(expression)} finds no key for", other)
        columns[name] = Column(from_objects(keys).values, untyped=True)
    return columns


def role_of(folder: str) -> str | None:
    """The one role among the words of a name, as in "val", "train2017" or "seg_test"."""
    roles = {ROLE_SPELLINGS.get(word) for word in re.findall("[a-z]+", folder.lower())} - {None}
    return roles.pop() if len(roles) == 1 else None


def _depth_of_roles(folders: Sequence[list[str]]) -> int | None:
    """Where the folders are named for roles. A lone "train" among "bus" and "car" is a class."""
    for depth in range(max(map(len, folders))):
        names = {steps[depth] for steps in folders if len(steps) > depth}
        roles = [role_of(name) for name in names]
        is_divided = "train" in roles and len(set(roles) - {None}) > 1
        if all(name.lower() in ROLE_SPELLINGS for name in names) or (
            is_divided and roles.count(None) < len(roles) / 2
        ):
            return depth
    return None


def _classes(steps: Mapping[str, list[str]], depth_of_roles: int | None) -> dict[str, str | None]:
    """The first folder below that of the role, or below the root. In cat/train/1.png it is the one above."""
    depth = 0 if depth_of_roles is None else depth_of_roles + 1
    if depth > 1 and all(len(own) <= depth for own in steps.values()):
        depth -= 2
        if len({own[depth] for own in steps.values() if len(own) > depth}) == 1:
            return dict.fromkeys(steps)
    return {folder: own[depth] if len(own) > depth else None for folder, own in steps.items()}


def _captured(paths: Sequence[str], expression: str, name: str) -> list[str | None]:
    compiled = re.compile(expression)
    bracket = compiled.groupindex.get(name, compiled.groups)
    return [(match and match[bracket]) or None for match in map(compiled.search, paths)]


def _require_each(paths: Sequence[str], values: Sequence[str | None], problem: str, other: str) -> None:
    if lacking := [path for path, value in zip(paths, values, strict=True) if value is None]:
        raise InputError(
            f"{problem} {len(lacking):,} of {counted(len(paths), 'file')}.",
            found=f"{listed(lacking)}.",
            fix=f'choose the files with pattern= (--pattern), such as "*.png", or pass {other}.',
        )


def _class_column(classes: Sequence[Any]) -> Column:
    if all(re.fullmatch("0|[1-9][0-9]{0,17}", name) for name in set(classes)):
        return from_objects(list(map(int, classes)))
    return Column(arrays.from_strings(classes))
