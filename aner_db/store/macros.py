"""Prepares the macros of sql/audits for storing.

DuckDB reads the syntax tree of every stored macro at each attach, and writes it at each checkpoint, which
would be half the cost of a small operation. So a macro is stored as its text, and parsed when it is used,
unless a trigger that runs all the time needs it.
"""

from __future__ import annotations

import functools
import re

from aner_db.store.sql_files import literal, scripts_in

_TABLE_MACRO = re.compile(
    r"^CREATE OR REPLACE MACRO (\w+)\(([\w, ]*)\) AS TABLE\s(.*?);$", re.DOTALL | re.MULTILINE
)
# What recording a use needs, and what every other macro is built from.
_KEPT_PARSED = (
    "live",
    "titled",
    "step_faults",
    "opposed_uses",
    "rival_uses",
    "words_of",
    "lines_of",
    "values_of",
)


@functools.cache
def audit_macros() -> str:
    text = "\n".join(scripts_in("audits"))
    callees = "|".join(["query_table", *(name for name, _, _ in _TABLE_MACRO.findall(text))])

    def as_text(macro: re.Match[str]) -> str:
        name, parameters, body = macro.groups()
        if name in _KEPT_PARSED:
            return macro[0]
        spelled = literal(body)
        for parameter in re.findall(r"\w+", parameters):  # each names a table, and is only ever passed on
            spelled = re.sub(rf"\b({callees})\({parameter}\)", rf"\1(''' || {parameter} || ''')", spelled)
        return f"CREATE OR REPLACE MACRO {name}({parameters}) AS TABLE FROM query({spelled});"

    return _TABLE_MACRO.sub(as_text, text)
