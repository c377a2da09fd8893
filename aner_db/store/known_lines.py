"""Remembers what a registry held, so that a file that has gone back in time is noticed.

A registry only ever gains lines. If one that was seen is missing, the file is another or an older one.
"""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
from duckdb import DuckDBPyConnection

from aner_db.errors import counted
from aner_db.store.session import parsed
from aner_db.store.sql_files import query

_TABLES = ("histories", "uses", "splits", "metrics")
_NOUNS = ("history", "use", "split", "metric")
_USE = _NOUNS.index("use")
_LINE = np.dtype([("kind", np.uint8), ("history_id", np.int32), ("digest", np.uint64)])


class KnownLines:
    """A digest of each history, use, split and metric of a registry.

    All handles that agree with the file share one of these, so each knows what the others wrote.
    """

    def __init__(self) -> None:
        self._lines = np.empty(0, _LINE)
        self._next_rowids = [0] * len(_NOUNS)

    @classmethod
    def read(cls, connection: DuckDBPyConnection) -> KnownLines:
        known = cls()
        known.add_new(connection, _TABLES)
        return known

    def add_new(self, connection: DuckDBPyConnection, tables: Collection[str]) -> None:
        """Take in the lines that this process has just committed to these tables."""
        for kind, table in enumerate(_TABLES):
            if table not in tables:
                continue
            statement = parsed(connection, query(f"{table}_since"))
            found = connection.execute(statement, [self._next_rowids[kind]]).fetchnumpy()
            lines = np.empty(len(found["rowid"]), _LINE)
            lines["kind"], lines["history_id"], lines["digest"] = kind, found["history_id"], found["digest"]
            self._lines = np.concatenate([self._lines, lines])
            self._next_rowids[kind] = int(found["rowid"].max(initial=self._next_rowids[kind] - 1)) + 1

    def become(self, other: KnownLines) -> None:
        vars(self).update(vars(other))

    def missing_from(self, other: KnownLines) -> str:
        """Such as "1 history, 2 uses", or nothing."""
        lines = self._lines
        missing = ~other.has(lines["digest"])
        if not missing.any():
            return ""
        # A gap before a history's last use is an edit, not an older file. The audits must get to report it.
        uses = np.flatnonzero(lines["kind"] == _USE)
        last_uses = dict(zip(lines["history_id"][uses].tolist(), uses.tolist(), strict=True))
        whole = [history for history, last in last_uses.items() if not missing[last]]
        missing[uses[np.isin(lines["history_id"][uses], whole)]] = False
        counts = np.bincount(lines["kind"][missing], minlength=len(_NOUNS)).tolist()
        return ", ".join(counted(count, noun) for count, noun in zip(counts, _NOUNS, strict=True) if count)

    def has(self, digests: np.ndarray) -> np.ndarray:
        own = np.sort(self._lines["digest"])
        if len(own) == 0:
            return np.zeros(len(digests), bool)
        return own.take(np.searchsorted(own, digests), mode="clip") == digests
