"""Checks, without running anything, that a break still fits its code and its test."""

from __future__ import annotations

import ast
import functools
import re
from collections import defaultdict

from breaks.notation import ROOT, Break, NamedTest


@functools.cache
def _files_by_function() -> dict[str, list[str]]:
    files = defaultdict(list)
    for file in sorted(ROOT.glob("tests/**/test_*.py")):
        for function in re.findall(r"^def (test_\w+)", file.read_text(encoding="utf-8"), re.MULTILINE):
            files[function].append(file.relative_to(ROOT).as_posix())
    return files


def _files_with(test: str) -> list[str]:
    return _files_by_function()[test.partition("[")[0]]


def find_test(test: str) -> NamedTest:
    [file] = _files_with(test)
    return NamedTest.parse(file, test)


def why_stale(change: Break) -> str | None:
    file = ROOT / change.file
    if not file.is_file():
        return "there is no such file"
    text = file.read_text(encoding="utf-8")
    if (count := text.count(change.old)) != 1:
        return f"the file holds that text {count} times"
    if (count := len(_files_with(change.test))) != 1:
        return f"{count} tests are named {change.test!r}"
    if file.suffix == ".py":
        try:
            ast.parse(change.applied_to(text))
        except SyntaxError as error:
            return f"it leaves no Python: {error}"
    return None
